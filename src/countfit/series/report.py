"""A fitted series as one HTML page that needs no network and runs no script."""

from collections.abc import Sequence
from html import escape

from countfit.errors import counted, listed
from countfit.findings import Finding
from countfit.present import plots as general
from countfit.present.display import Display
from countfit.present.html import grid_html, pairs_html
from countfit.present.methods import methods_paragraph
from countfit.present.report import gallery, image, page
from countfit.series import checks, plots
from countfit.series.fitting import Series
from countfit.series.telling import explanation


def report_html(series: Series, display: Display, found: Sequence[Finding], code: str, level: float) -> str:
    fitted, dynamics, findings = series.fitted, series.dynamics, [finding.without_rows() for finding in found]
    memory = checks.autocorrelation(fitted, dynamics, checks.usual_lags(dynamics, len(series.rows)))
    pictures = [
        plots.autocorrelation(memory, None).axes[0],
        general.frequencies(fitted, None, hanging=True),
        general.residuals(fitted, None),
        general.qq(fitted, None),
    ]
    sections = {
        "In plain language": explanation(series, findings, level).html + image(plots.fitted(series, None).axes[0]),
        "Estimates": "".join(f'<div class="wide">{grid_html(grid)}</div>' for grid in display.grids if grid.rows),
        "How well the model fits": pairs_html(display.summary) + gallery(iter(pictures)),
        "Methods": f"<p>{escape(_methods(series, level))}</p>",
    }
    return page(display, findings, sections, code)


def _methods(series: Series, level: float) -> str:
    dynamics, meanings = series.dynamics, []
    each = ", over its exposure" * (dynamics.feedback == "rates")
    if dynamics.season:
        meanings.append("season_sin[h/p] and season_cos[h/p] are harmonic h of a cycle of p periods")
    if dynamics.past_counts:
        meanings.append(f"past_count[k] is the log of one plus the count k periods earlier{each}")
    if dynamics.past_means:
        meanings.append(f"past_mean[k] is the log of the expected count k periods earlier{each}")
    sentences = [methods_paragraph(series.result, level), "The rows were consecutive periods."]
    if meanings:
        sentences.append(f"Of the terms, {listed(meanings)}.")
    if dynamics.depth:
        sentences.append(f"The likelihood was conditional on the first {counted(dynamics.depth, 'period')}.")
    return " ".join(sentences)
