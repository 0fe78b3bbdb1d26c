"""The look that all plots share. No Matplotlib setting is changed, and text from the data is never mathematics."""

import io
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import get_font_names
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter, NullLocator
from matplotlib.transforms import Bbox

from countfit.errors import CountfitError, counted
from countfit.present.text import plain, text_width

# Okabe and Ito's colours, which stay apart under every common colour blindness.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
BLUE, ORANGE = COLOURS[:2]
PALE, GREY, INK = "#b9d5e8", "#777777", "#222222"
MARKERS = "osD^vPX"
_WIDE_FONTS = ("Noto Sans CJK JP", "Arial Unicode MS", "Microsoft YaHei", "Malgun Gothic", "Nirmala UI")


class Picture(Figure):
    """A figure that pyplot does not keep alive, and that a notebook shows all the same."""

    def _repr_png_(self) -> bytes:
        out = io.BytesIO()
        self.savefig(out, format="png", dpi=110)
        return out.getvalue()


def axes_for(given: Any, height: float = 4.0) -> Axes:
    if given is not None and not isinstance(given, Axes):
        raise CountfitError(f"ax must be one Matplotlib Axes, not a {type(given).__name__}.")
    ax = given or Picture(figsize=(6.4, height), layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(which="both", color=GREY, labelcolor=INK, labelsize=9)
    ax.set_axisbelow(True)
    return ax


def figure_of(ax: Axes) -> Figure:
    """The finished figure, whose text falls back on any installed font for scripts that Matplotlib's own lacks."""
    for text in ax.findobj(Text):
        if not text.get_text().isascii():
            installed = [name for name in _WIDE_FONTS if name in get_font_names()]
            text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *installed])))
    return ax.figure.figure


def short(text: str, most: int = 48) -> str:
    text = plain(text)
    return text if len(text) <= most else text[: most - 1] + "\N{HORIZONTAL ELLIPSIS}"


def label(ax: Axes, title: str, x: str, y: str, key: str = "") -> None:
    # Matplotlib's own wrapping would read dollar signs as mathematics.
    title = textwrap.fill(short(title, 90), 48)
    ax.set_title(
        title, loc="left", fontsize=11, fontweight="bold", color=INK, parse_math=False, pad=20 if key else None
    )
    if key:
        ax.annotate(key, (0, 1), (0, 6), xycoords="axes fraction", textcoords="offset points", fontsize=9, color=GREY)
    ax.set_xlabel(short(x, 80), fontsize=10, color=INK, parse_math=False)
    ax.set_ylabel(short(y, 52), fontsize=10, color=INK, parse_math=False)


def legend(ax: Axes, handles: Sequence[Any], names: Sequence[str], title: str | None = None, **place: Any) -> None:
    key = ax.legend(
        handles,
        ["-"] * len(names),
        edgecolor="none",
        framealpha=0.85,
        fontsize=9,
        title_fontsize=9,
        alignment="left",
        **place,
    )
    # Given to the constructor, a name that starts with an underscore would be dropped.
    for text, name in zip(key.get_texts(), names, strict=True):
        text.set(text=short(name), parse_math=False)
    if title:
        key.set_title(short(title, 40))
        key.get_title().set_parse_math(False)


def name_points(ax: Axes, x: Any, y: Any, names: Sequence[str]) -> None:
    """Each name goes to the nearest place that is clear of the other names and their points. Set the limits first."""
    limits = np.array([ax.get_xlim(), ax.get_ylim()])
    size = np.array(ax.bbox.size) * 72 / ax.figure.dpi
    points = (np.column_stack([x, y]) - limits[:, 0]) / (limits[:, 1] - limits[:, 0]) * size
    taken = [Bbox.from_bounds(across - 6, up - 6, 12, 12) for across, up in points]
    if (key := ax.get_legend()) is not None:
        on_axes = key.get_window_extent().transformed(ax.transAxes.inverted())
        taken.append(Bbox(on_axes.get_points() * size))
    for name, place, (across, up) in zip(names, zip(x, y, strict=True), points, strict=True):
        name = short(name, 24)
        width = 4 + 5.2 * text_width(name)
        boxes = {
            (side, rise): Bbox.from_bounds(across + side * (9 + width / 2) - width / 2, up + rise - 6, width, 12)
            for rise in sorted(range(-78, 79, 13), key=abs)
            for side in (1, -1)
        }
        faults = {
            spot: box.count_overlaps(taken) + (min(box.min) < 0) + any(size < box.max) for spot, box in boxes.items()
        }
        side, rise = min(faults, key=faults.__getitem__)
        taken.append(boxes[side, rise])
        line = {"arrowstyle": "-", "color": GREY, "linewidth": 0.6, "relpos": (side < 0, 0.5), "shrinkA": 0}
        ax.annotate(
            name,
            place,
            (9 * side, rise),
            textcoords="offset points",
            arrowprops=line if rise else None,
            ha="left" if side > 0 else "right",
            va="center",
            fontsize=8,
            color=INK,
            parse_math=False,
        )


def name_levels(ax: Axes, levels: Sequence[str]) -> None:
    names = [short(level, 24) for level in levels]
    tilt: dict[str, Any] = {"rotation": 45, "ha": "right"} if len(names) * (max(map(len, names)) + 2) > 64 else {}
    ax.set_xticks(range(len(names)), names, parse_math=False, **tilt)
    ax.set_xlim(-0.6, len(names) - 0.4)


def fit_tail(ax: Axes, which: str, values: Any) -> str:
    """Where a long tail would squash the rest, a scale that is even near 0 and then a log. Gives a label's end."""
    axis, values = ax.xaxis if which == "x" else ax.yaxis, np.asarray(values)
    # Long numbers side by side would run into each other.
    n_bins: Any = 4 if which == "x" and np.abs(values).max() >= 1e6 else "auto"
    axis.set_major_locator(MaxNLocator(n_bins, steps=[1, 2, 5, 10], integer=not (values % 1).any(), min_n_ticks=1))
    positive, words = values[values > 0], ""
    if len(positive) and values.min() >= 0 and values.max() > 12 * np.quantile(positive, 0.75):
        even = 10 ** np.floor(np.log10(np.quantile(positive, 0.1)))
        (ax.set_xscale if which == "x" else ax.set_yscale)("asinh", linear_width=even)
        decades = even * 10 ** np.arange(np.log10(values.max() / even) + 1)
        ticks = np.outer(decades, [1, 2, 5] if len(decades) < 5 else [1]).ravel()
        axis.set_ticks([0, *ticks[ticks < 1.2 * values.max()]])
        if which == "x" and values.max() > 9999:
            ax.tick_params(axis="x", labelrotation=30)
        axis.set_minor_locator(NullLocator())
        words = " (compressed scale)"
    # A year takes no comma.
    form = ",.10g" if values.max() > 9999 else ".10g"
    axis.set_major_formatter(FuncFormatter(lambda value, _: format(value, form)))
    return words


def along_x(ax: Axes, kind: str, rows: Any, line: Any) -> tuple[str, Any, Any]:
    """For numbers of NumPy's `kind`, where dates count days: a label's end, and where to draw the rows and a line."""
    if kind != "M":
        # Rounding errors must not be magnified.
        if np.ptp(rows) <= 1e-12 * abs(rows[0]):
            ax.set_xlim(rows[0] - 1, rows[0] + 1)
        return " (days)" * (kind == "m") + fit_tail(ax, "x", rows), apart(rows, 1), line
    ax.tick_params(axis="x", labelrotation=30)
    return "", pd.to_datetime(rows, unit="D").to_numpy(), pd.to_datetime(line, unit="D").to_numpy()


def axis_name(name: str, scale: str, n_unplaced: int) -> str:
    end = scale + f" (not drawn: {counted(n_unplaced, 'row')} without a value)" * (n_unplaced > 0)
    return short(name, 80 - len(end)) + end


def apart(values: Any, seed: int) -> Any:
    """Whole numbers moved a little, so that ties can be seen. None could be taken for its neighbour."""
    return values if (values % 1).any() else values + np.random.default_rng(seed).uniform(-0.18, 0.18, len(values))


def scatter(ax: Axes, x: Any, y: Any, sizes: Any = None, colour: Any = BLUE) -> Any:
    is_crowd = len(x) > 500
    sizes = (9 if is_crowd else 18) if sizes is None else sizes
    return ax.scatter(x, y, sizes, color=colour, alpha=0.35 if is_crowd else 0.6, linewidths=0, rasterized=is_crowd)


def log_scale(ax: Axes, which: str, values: Any) -> None:
    """A log axis with plain numbers at round places, however narrow or wide its range."""
    (ax.set_xscale if which == "x" else ax.set_yscale)("log")
    axis, shown = ax.xaxis if which == "x" else ax.yaxis, np.asarray(values, dtype=float)
    shown = shown[np.isfinite(shown) & (shown > 0)]
    span = shown.max() / shown.min() if len(shown) else 1.0
    steps = (1.0,) if span > 1000 else (1.0, 2.0, 5.0) if span > 12 else (1.0, 1.5, 2.0, 3.0, 5.0, 7.0)
    axis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10]) if span < 3 else LogLocator(subs=steps))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.6g}"))
    axis.set_minor_formatter(NullFormatter())
    ax.tick_params(axis="x" if which == "x" else "y", which="minor", length=0)
