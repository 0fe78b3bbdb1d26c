"""The library's plots as pictures for the page."""

import io
import textwrap
import threading
from base64 import b64encode
from collections.abc import Mapping

import countfit as cf

_NARROW_INCHES = 4.0
# Matplotlib's settings and caches are shared by all threads.
_DRAWING = threading.Lock()


def drawn(fit: "cf.Fit", kind: str, of: Mapping[str, str], *, is_narrow: bool) -> dict[str, str]:
    """The title comes apart, so that the page can wrap it and a screen reader can read it."""
    with _DRAWING:
        return _drawn(fit, kind, of, is_narrow)


def _drawn(fit: "cf.Fit", kind: str, of: Mapping[str, str], is_narrow: bool) -> dict[str, str]:
    from matplotlib import rc_context

    figure, out = fit.plot(kind, variable=of.get("variable"), by=of.get("by")), io.BytesIO()
    axes = figure.axes[0]
    title = axes.get_title("left")
    axes.set_title("", loc="left")
    if is_narrow:
        figure.set_size_inches(_NARROW_INCHES, figure.get_figheight() * (1.2 if kind == "coefficients" else 0.8))
    if is_narrow and kind == "coefficients":
        names = [textwrap.fill(name.get_text(), 24) for name in axes.get_yticklabels()]
        axes.set_yticks(axes.get_yticks(), names, parse_math=False)
        axes.set_xlabel(axes.get_xlabel(), loc="right", parse_math=False)
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(out, format="svg", dpi=170)
    return {"title": title, "image": "data:image/svg+xml;base64," + b64encode(out.getvalue()).decode()}
