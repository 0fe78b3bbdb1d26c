"""A display as HTML. It takes its colours from the page, so it suits a notebook's light and dark themes."""

from collections.abc import Callable, Iterable
from html import escape
from pathlib import Path
from typing import Any

from countfit.errors import CountfitError
from countfit.findings import Finding
from countfit.present.display import Display, Grid
from countfit.writing import as_path, write_atomically

STYLE = """<style>
.countfit { font: 14px/1.45 system-ui, sans-serif; max-width: 56em; }
.countfit h4 { font-size: 1.15em; margin: .4em 0 .2em; }
.countfit table { border-collapse: collapse; margin: .3em 0 1em; font-size: 1em;
  font-variant-numeric: tabular-nums; table-layout: auto; }
.countfit table tr { background: none !important; }
.countfit table th, .countfit table td { padding: .2em 1.4em .2em 0; border: 0; text-align: left; }
.countfit table th { font-weight: normal; }
.countfit caption { caption-side: top; text-align: left; padding: .3em 0; color: inherit; }
.countfit .estimates { border-bottom: 1px solid #8888; }
.countfit .estimates thead th { border-bottom: 1px solid #888; font-weight: 600; }
.countfit .estimates .number { text-align: right; white-space: nowrap; padding: .2em 0 .2em 1.6em; }
.countfit .estimates .heading { font-style: italic; padding-top: .7em; }
.countfit .facts th { opacity: .7; white-space: nowrap; vertical-align: top; }
.countfit p.note, .countfit p.warning { margin: .5em 0; padding: .4em .8em; border-left: 3px solid #0072b2;
  background: #0072b214; }
.countfit p.warning { border-color: #d55e00; background: #d55e0014; }
.countfit .small { font-size: .9em; opacity: .8; margin: .3em 0; }
</style>"""


def as_html(display: Display) -> str:
    return framed(
        [
            f"<h4>{escape(display.title)}</h4>" if display.title else "",
            pairs_html(display.setting),
            *(grid_html(grid) for grid in display.grids if grid.rows),
            pairs_html(display.summary),
            *(f'<p class="small">{escape(note)}</p>' for note in display.notes),
            findings_html(display.findings),
        ]
    )


def framed(body: Iterable[str]) -> str:
    # The last two classes keep a notebook's MathJax from reading a dollar sign as mathematics.
    return "\n".join(['<div class="countfit tex2jax_ignore mathjax_ignore">', STYLE, *filter(None, body), "</div>"])


def findings_html(findings: Iterable[Finding]) -> str:
    return "\n".join(
        f'<p class="{escape(finding.severity)}"><b>{escape(f"{finding.severity.capitalize()} ({finding.code})")}.</b> '
        f"{escape(finding.message)}</p>"
        for finding in findings
    )


def pairs_html(pairs: list[tuple[str, str]]) -> str:
    rows = "".join(f'<tr><th scope="row">{escape(name)}</th><td>{escape(text)}</td></tr>' for name, text in pairs)
    return rows and f'<table class="facts">{rows}</table>'


def grid_html(grid: Grid) -> str:
    def line(cells: list[str], tags: Iterable[str]) -> str:
        return "".join(
            f"<{tag}{' class=number' if place >= grid.n_labels else ''}>{escape(cell)}</{tag[:2]}>"
            for place, (cell, tag) in enumerate(zip(cells, tags, strict=True))
        )

    width = len(grid.header)
    caption = f"<caption>{escape(grid.caption)}</caption>" if grid.caption else ""
    header = line(grid.header, ['th scope="col"'] * width)
    rows = "".join(
        f"<tr>{line(row, ['th scope=row'] + ['td'] * (width - 1))}</tr>"
        if any(row[1:])
        else f'<tr><th class="heading" colspan="{width}">{escape(row[0])}</th></tr>'
        for row in grid.rows
    )
    return f'<table class="estimates">{caption}<thead><tr>{header}</tr></thead><tbody>{rows}</tbody></table>'


def write_report(path: Any, page: Callable[[], str]) -> Path:
    if (suffix := as_path(path).suffix.lower()) in (".pdf", ".doc", ".docx", ".md", ".tex", ".xlsx"):
        raise CountfitError(f"A report is HTML, not {suffix}. End its name in .html; a browser can print it to PDF.")
    return write_atomically(path, page())
