"""One HTML page that needs no network, runs no script, and names no single row."""

import io
from base64 import b64encode
from collections.abc import Iterator
from dataclasses import replace
from html import escape

from matplotlib.axes import Axes

from countfit.design.scenarios import Scenarios
from countfit.diagnostics.checks import all_findings
from countfit.errors import CountfitError
from countfit.findings import Finding
from countfit.inference.glance import Statistics
from countfit.inference.ratios import varies_with
from countfit.inference.story import story
from countfit.prediction.predict import Target
from countfit.present import plots
from countfit.present.canvas import figure_of
from countfit.present.display import Display, display_of
from countfit.present.html import STYLE, findings_html, grid_html, pairs_html
from countfit.present.methods import methods_paragraph
from countfit.present.prose import explanation

_MOST_EFFECTS = 6
# Two abreast, with their text still as large as small print.
_SMALL = (5.2, 3.5)
POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
PAGE_STYLE = """<style>
body { margin: 0; color: #1d2329; background: #fff; }
main.countfit { font-size: 15px; line-height: 1.55; max-width: 58em; margin: 0 auto; padding: 2.5em 1.5em 4em;
  overflow-wrap: anywhere; }
h1 { font-size: 1.75em; line-height: 1.2; margin: 0 0 .5em; }
h2 { font-size: 1.2em; margin: 1.8em 0 .6em; padding-top: .7em; border-top: 1px solid #d8dde2; break-after: avoid; }
li { margin: .3em 0; }
.wide { overflow-x: auto; }
.wide table.estimates { width: 100%; overflow-wrap: normal; }
.plots { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(24em, 100%), 1fr)); gap: 1.2em 1.5em; }
img { max-width: 100%; break-inside: avoid; }
pre { background: #f4f6f8; padding: 1em; border-radius: 4px; white-space: pre-wrap; font-size: .9em; }
@media screen and (max-width: 36em) {
  main.countfit { padding: 1.5em .8em; }
  h1 { font-size: 1.4em; }
  .wide table.estimates { font-size: .75em; }
  .wide .estimates .number { padding-left: .7em; white-space: normal; }
  .wide table.estimates th { padding-right: 0; }
}
@media print {
  .wide { overflow-x: visible; }
  main.countfit { font-size: 10.5pt; padding: 0; max-width: none; }
  .plots { grid-template-columns: 1fr 1fr; }
  p.note, p.warning, tr, pre { break-inside: avoid; print-color-adjust: exact; }
}
</style>"""


def report_html(fitted: Target, statistics: Statistics, code: str, level: float) -> str:
    result = fitted.result
    display = display_of(result, statistics, True, level)
    findings = [finding.without_rows() for finding in all_findings(fitted)]
    # The prose then has the caveats of the costly checks too.
    checked = replace(result, findings=tuple(findings))
    sections = {
        "In plain language": explanation(checked, story(result, fitted.rows, level), level).html,
        "Estimates": "".join(f'<div class="wide">{grid_html(grid)}</div>' for grid in display.grids if grid.rows)
        + image(plots.coefficients(fitted.result, None, level)),
        "Expected counts": gallery(_effects(fitted, level)),
        "How well the model fits": pairs_html(display.summary) + gallery(_diagnostics(fitted, level)),
        "Methods": f"<p>{escape(methods_paragraph(result, level))}</p>",
    }
    return page(display, findings, sections, code)


def page(display: Display, findings: list[Finding], sections: dict[str, str], code: str) -> str:
    """The findings come first and the code last."""
    is_clean = all(finding.severity != "warning" for finding in findings)
    first = "<p>No check raised a warning.</p>" * is_clean + findings_html(findings)
    sections = {"Findings": first, **sections, "Code": f"<pre>{escape(code)}</pre>"}
    return "\n".join(
        [
            '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">',
            f"<title>{escape(display.title)}</title>\n{STYLE}\n{PAGE_STYLE}\n</head>",
            f'<body><main class="countfit">\n<h1>{escape(display.title)}</h1>\n{pairs_html(display.setting)}',
            *(f"<h2>{title}</h2>\n{body}" for title, body in sections.items() if body),
            "</main></body>\n</html>\n",
        ]
    )


def image(ax: Axes, inches: tuple[float, float] | None = None) -> str:
    """As pixels, from which no row's values can be read back."""
    out, figure = io.BytesIO(), figure_of(ax)
    if inches is not None:
        figure.set_size_inches(inches)
    figure.savefig(out, format="png", dpi=170, metadata={"Software": None})
    source, title = b64encode(out.getvalue()).decode(), escape(ax.get_title("left"))
    return f'<img width="{figure.get_figwidth() * 96:.0f}" alt="{title}" src="data:image/png;base64,{source}">'


def gallery(pictures: Iterator[Axes]) -> str:
    images = "\n".join(image(ax, _SMALL) for ax in pictures)
    return images and f'<div class="plots">{images}</div>'


def _effects(fitted: Target, level: float) -> Iterator[Axes]:
    scenarios = Scenarios(fitted.result.encoding, fitted.rows)
    for chosen in scenarios.predictors[:_MOST_EFFECTS]:
        partners = [
            each.name
            for each in varies_with(fitted.result, scenarios, chosen, {}, None)
            if not each.keys <= chosen.keys
        ]
        try:
            yield plots.effect(fitted, None, chosen.name, next(iter(partners), None), level)
        except CountfitError:
            # Too many levels to draw. The table has them.
            continue


def _diagnostics(fitted: Target, level: float) -> Iterator[Axes]:
    if fitted.rows.whole:
        yield plots.frequencies(fitted, None)
        yield plots.frequencies(fitted, None, hanging=True)
    if fitted.result.encoding.formula.is_mixed:
        yield plots.random_effects(fitted.result, None, None, level, name_groups=False)
    yield plots.residuals(fitted, None)
    yield plots.qq(fitted, None)
    yield plots.variance(fitted, None)
    yield plots.influence(fitted, None, name_rows=False)
