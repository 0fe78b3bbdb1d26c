"""A fitted series as a printed table, in plain language, and as code."""

import math
from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np

from countfit.design.encoding import Variable
from countfit.errors import counted, listed
from countfit.findings import Finding
from countfit.inference.glance import Statistics
from countfit.inference.story import story
from countfit.inference.wald import contrast
from countfit.numerics.rounding import number, with_interval
from countfit.present import prose
from countfit.present.display import Display, capitalised, display_of
from countfit.present.methods import literal
from countfit.present.text import plain
from countfit.series.checks import past_weights
from countfit.series.fitting import Series
from countfit.series.outlook import Outlook

_CARE = "Take care: "
# The general caveats for these speak of independent rows.
_CAVEATS = {
    "explosive": "by this model a shock would never fade, so forecasts may run away",
    "autocorrelation": "some dependence on the past is still missing from the model, so the ranges may be too narrow",
}


def display(outlook: Outlook, statistics: Statistics, level: float) -> Display:
    """Ratios for the predictors, and coefficients for the season and the past."""
    result, dynamics, own = outlook.result, outlook.dynamics, outlook.encoding.layouts["count"]
    ratios, coefficients = (display_of(result, statistics, each, level) for each in (True, False))
    first, n_own, rows = int(own.has_intercept), len(own.names), coefficients.grids[0].rows
    caption = "Predictors: the effect in the same period, before the past carries it on." * bool(dynamics.past_counts)
    grids = [
        replace(ratios.grids[0], caption=caption, rows=ratios.grids[0].rows[first:n_own]),
        replace(coefficients.grids[0], rows=rows[:first] + rows[n_own:]),
    ]
    periods = f"{result.nobs:,}" + (f", after {dynamics.depth:,} used only as a past" if dynamics.depth else "")
    if result.n_dropped:
        periods += f" ({counted(result.n_dropped, 'row')} left out)"
    lines = [("Periods", periods)]
    if dynamics.past_counts:
        lines.append(("Persistence", f"{past_weights(result, dynamics).sum():.3f} (shocks fade if it is below 1)"))
    title = capitalised(ratios.title.replace(" regression of ", " autoregression of ", 1))
    return replace(ratios, title=title, grids=grids, summary=lines + ratios.summary[1:])


def explanation(series: Series, findings: Sequence[Finding], level: float) -> prose.Prose:
    result, has_past = series.result, bool(series.dynamics.past_counts)
    told = story(result, series.rows, level)
    general = tuple(each for each in findings if each.code not in _CAVEATS)
    opening, *rest = prose.explanation(replace(result, findings=general), told, level).split("\n\n")
    opening = opening.replace(f"fitted to {counted(result.nobs, 'row')}", f"fitted to {result.nobs:,} periods", 1)
    if has_past:
        opening = opening.replace(" model of ", " autoregression of ", 1)
        opening += " It is the difference within a period, before the past carries it on." * bool(told.accounts)
    warned = [_CAVEATS[each.code] for each in findings if each.code in _CAVEATS and each.severity == "warning"]
    # The general caveats come last.
    closing = rest.pop() if told.accounts or (rest and rest[-1].startswith(_CARE)) else ""
    if warned and closing.startswith(_CARE):
        closing = closing.replace(_CARE, f"{_CARE}{'; '.join(warned)}; ", 1)
    elif warned:
        closing = f"{_CARE}{'; '.join(warned)}. {closing}".strip()
    own = map(plain, [_past(series, bool(told.accounts), level), _season(series)])
    return prose.Prose("\n\n".join(filter(None, [opening, *rest, *own, closing])))


def _past(series: Series, has_predictors: bool, level: float) -> str:
    result, dynamics = series.result, series.dynamics
    if not dynamics.past_counts:
        return ""
    names, coefficients = dynamics.count_terms + dynamics.mean_terms, result.coefficients("count")
    if not np.isfinite(coefficients[-len(names) :]).all():
        return "The data cannot tell how strongly a period depends on the ones before it."
    direct, whole = (
        contrast(result, dict.fromkeys(terms, 1.0), "count", False, level) for terms in (dynamics.count_terms, names)
    )
    outcome, lags = Variable(result.encoding.formula.outcome).label, dynamics.past_counts
    earlier = listed([f"{lag:,}" for lag in lags], most=8)
    when = "in the period before" if lags == (1,) else f"{'at each of ' * (len(lags) > 1)}{earlier} periods earlier"
    doubled = np.exp2([direct.estimate, direct.conf_low, direct.conf_high]).tolist()
    ratio, low, high = with_interval(doubled, is_ratio=True)
    sentences = [
        f"If {outcome} + 1 was twice as high {when}, the expected count is {ratio} times as high "
        f"(interval {low} to {high})."
    ]
    if dynamics.past_means:
        sentences.append("Through the past means, older periods count too.")
    if direct.conf_low <= 0 <= direct.conf_high:
        sentences.append("The data do not settle the direction of that dependence.")
    elif has_predictors and 0 < whole.estimate < 1 and not any(each.code == "explosive" for each in result.findings):
        sentences.append(
            f"A lasting change in a predictor therefore builds up, to about {number(1 / (1 - whole.estimate), 2)} "
            "times its first effect on the log scale where counts are large, and to less where they are small."
        )
    return " ".join(sentences)


def _season(series: Series) -> str:
    result, dynamics = series.result, series.dynamics
    if not dynamics.season:
        return ""
    periods = np.arange(dynamics.depth, len(series.periods))
    coefficients = dict(zip(result.parts["count"].names, result.coefficients("count"), strict=True))
    wave = sum(np.nan_to_num(coefficients[name]) * column for name, column in dynamics.waves(periods).items())
    if not (swing := float(np.ptp(wave))) < 50:
        return ""
    cycles = listed([f"{length:g}" for length in dynamics.season])
    given = " Given the same past, the" if dynamics.past_counts else " The"
    return (
        f"The model has a season of {cycles} periods.{given} expected count at its peak is "
        f"{number(math.exp(swing), 3)} times that at its trough."
    )


def code(outlook: Outlook, source: str) -> str:
    spec, defaults = outlook.result.spec, (None, (), "counts")
    own = {name: value for name, value in asdict(outlook.dynamics).items() if value not in defaults}
    options = {"past_counts": ()} | own | spec.options
    arguments = [literal(spec.formula), "data", *(f"{name}={literal(value)}" for name, value in options.items())]
    lines = "".join(f"    {argument},\n" for argument in arguments)
    return f"import countfit as cf\n\n{source}\nfit = cf.fit_series(\n{lines})\nprint(fit)\n"
