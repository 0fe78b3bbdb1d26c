"""The automatic choice of a family. Robust errors follow it, so a wrong choice costs precision and not validity."""

from dataclasses import replace

import numpy as np

from countfit.design.encoding import INTERCEPT_ONLY
from countfit.diagnostics.dispersion import chance
from countfit.estimation.estimate import Estimate, estimate
from countfit.estimation.search import find_peak
from countfit.families import FAMILIES, build_family
from countfit.findings import Finding
from countfit.inference.likelihoods import log_likelihood
from countfit.numerics.rounding import times
from countfit.prediction.predict import Target

# The plain family is left only on evidence that chance would give this rarely, by each test.
_CHANCE = 0.01
_SCORE = 2.6
# The negative binomial has a likelihood, so it yields only to a clear lead of a linear variance.
_LEAD = 1.0
_SAMPLE = 4_000


def choose_family(first: Estimate) -> tuple[Estimate, Finding]:
    """`first` is the fit of the simplest family that the options allow."""
    fit, reason = _choose(first)
    spec, title = first.result.spec, fit.result.family.title
    is_robust = not (spec.cov or spec.cluster or fit.result.encoding.formula.is_mixed)
    errors = " The standard errors are robust, so they do not rest on that choice." if is_robust else ""
    return fit, Finding("family_chosen", "note", f"Chose the {title} family: {reason}.{errors}")


def _choose(first: Estimate) -> tuple[Estimate, str]:
    result, family, rows = first.result, first.result.family, first.model.rows
    if family.dispersion is not None:
        return (
            first,
            f"{'dispersion' if result.spec.theta is None else 'theta'} was given, which is a parameter of this one",
        )
    if result.encoding.formula.absorbs:
        return first, "its ratios stay right with absorbed effects, however short the panel and however the counts vary"
    if result.encoding.formula.is_mixed and (
        not rows.whole or result.is_binary or (family.is_bounded and rows.most_trials < 2)
    ):
        return first, "no other family with a likelihood suits this outcome"
    if family.zeros is not None or result.encoding.formula.is_mixed:
        return _by_likelihood(first)
    if result.pearson_df < 1 or not result.converged:
        return first, "the fit leaves nothing by which to measure how the counts vary"
    if not rows.whole:
        return _as_quasi(first), "the outcome has fractions, so no distribution of counts applies"
    if result.is_binary:
        return _as_quasi(first), "the outcome is 0 or 1, so without an exposure the ratios are risk ratios"
    if family.is_bounded and rows.most_trials < 2:
        return first, "each row is one trial"
    fitted = Target(result, rows)
    by_chance = chance(fitted)
    evidence = (
        f"the counts vary {times(by_chance.ratio)} times as much as {family.title} counts (chance alone would give "
        f"{by_chance.range_phrase})"
    )
    if by_chance.p_under < _CHANCE and 0 < by_chance.ratio < 0.9:
        return _as_quasi(first), evidence
    if by_chance.p_over > _CHANCE:
        if family.is_bounded or not by_chance.score > _SCORE:
            return first, evidence
        evidence = "the larger counts vary more than Poisson counts would by chance"
    if family.is_bounded:
        return _as_quasi(first), evidence
    if fitted.on_pool(_linear_variance_leads):
        return _as_quasi(first), evidence + ", and their variance grows in step with the mean, not with its square"
    wider = _widened(first)
    if not wider.result.converged or wider.result.parts["dispersion"].irregular:
        return _as_quasi(first), evidence
    return wider, evidence + ", and a variance that grows with the square of the mean describes that well"


def _by_likelihood(first: Estimate) -> tuple[Estimate, str]:
    result, wider = first.result, _widened(first)
    plain, wide = (log_likelihood(fit.result, fit.model.rows) for fit in (first, wider))
    statistic = max(2 * (wide - plain) / result.mean_weight, 0.0)
    # On the boundary, this is the 2.5% point.
    is_wider = statistic > 3.84 and wider.result.converged
    allowed = " and ".join(["the zeros"] * bool(result.family.zeros) + ["the groups"] * bool(result.effects))
    return wider if is_wider else first, (
        f"with {allowed} allowed for, the counts vary {'more' if is_wider else 'no more'} than "
        f"{result.family.untreated.title} counts would by chance (likelihood-ratio statistic {statistic:,.1f})"
    )


def _as_quasi(plain: Estimate) -> Estimate:
    """The same estimates, with the variance measured."""
    result = plain.result
    family = build_family("quasi" + result.family.name, result.spec.link)
    covariance = result.covariance * (result.pearson / result.pearson_df)
    quasi = replace(result, family=family, covariance=covariance, test_df=result.pearson_df)
    return replace(plain, result=quasi, model=replace(plain.model, family=family))


def _widened(plain: Estimate) -> Estimate:
    result = plain.result
    family = build_family("betabinomial" if result.family.is_bounded else "negbin", result.spec.link, result.spec.zeros)
    return estimate(result.spec, family, result.encoding.with_dispersion(), plain.model.rows, result.n_dropped)


def _linear_variance_leads(fitted: Target) -> bool:
    """NB1 against NB2 on a sample, with the Poisson fit's means held but for their level."""
    sample = fitted.sample(_SAMPLE)
    means = sample.per_row(lambda block, given: sample.result.family.moments(given)[0])
    rows = replace(sample.rows, offsets={"count": np.log(np.maximum(means, 1e-30))})
    if not rows.y.any():
        return False
    layouts = dict.fromkeys(("count", "dispersion"), INTERCEPT_ONLY)
    linear, quadratic = (find_peak(FAMILIES[name], rows, layouts)[0].value for name in ("negbin1", "negbin"))
    return linear > quadratic + _LEAD
