"""A fit as HTML for a notebook. It takes its colours from the page, so it suits light and dark themes."""

from html import escape

from countfit.present.display import Display, Grid

_STYLE = """<style>
.countfit { font: 14px/1.45 system-ui, sans-serif; max-width: 52em; }
.countfit h4 { font-size: 1.15em; margin: .4em 0 .2em; }
.countfit table { border-collapse: collapse; margin: .3em 0 1em; font-size: 1em;
  font-variant-numeric: tabular-nums; table-layout: auto; }
.countfit table tr { background: none !important; }
.countfit table th, .countfit table td { padding: .2em 1.4em .2em 0; border: 0; text-align: left; }
.countfit table th { font-weight: normal; }
.countfit caption { caption-side: top; text-align: left; font-weight: 600; padding: .3em 0; color: inherit; }
.countfit .estimates { border-bottom: 1px solid #8888; }
.countfit .estimates thead th { border-bottom: 1px solid #888; font-weight: 600; }
.countfit .estimates td, .countfit .estimates thead th { text-align: right; white-space: nowrap;
  padding: .2em 0 .2em 1.6em; }
.countfit .estimates td:first-of-type { font-weight: 600; }
.countfit .facts th { opacity: .7; white-space: nowrap; vertical-align: top; }
.countfit p { margin: .5em 0; padding: .4em .8em; border-left: 3px solid #0072b2; background: #0072b214; }
.countfit p.warning { border-color: #d55e00; background: #d55e0014; }
</style>"""


def as_html(display: Display) -> str:
    findings = [
        f'<p class="{finding.severity}"><b>{finding.severity.capitalize()} ({finding.code}).</b> '
        f"{escape(finding.message)}</p>"
        for finding in display.findings
    ]
    body = [
        f"<h4>{escape(display.title)}</h4>",
        _pairs(display.setting),
        *(_grid(grid) for grid in display.grids if grid.rows),
        _pairs(display.summary),
        *findings,
    ]
    # The last two classes keep a notebook's MathJax from reading a dollar sign as mathematics.
    return "\n".join(['<div class="countfit tex2jax_ignore mathjax_ignore">', _STYLE, *body, "</div>"])


def _pairs(pairs: list[tuple[str, str]]) -> str:
    rows = "".join(f'<tr><th scope="row">{name}</th><td>{escape(text)}</td></tr>' for name, text in pairs)
    return f'<table class="facts">{rows}</table>'


def _grid(grid: Grid) -> str:
    caption = f"<caption>{escape(grid.caption)}</caption>" if grid.caption else ""
    header = "".join(f'<th scope="col">{escape(cell)}</th>' for cell in grid.header)
    rows = "".join(
        f'<tr><th scope="row">{escape(label)}</th>{"".join(f"<td>{escape(cell)}</td>" for cell in cells)}</tr>'
        for label, *cells in grid.rows
    )
    return f'<table class="estimates">{caption}<thead><tr>{header}</tr></thead><tbody>{rows}</tbody></table>'
