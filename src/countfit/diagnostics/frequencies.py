"""How often each count occurs, against how often the model expects it: zeros above all."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from countfit.errors import CountfitError
from countfit.families.inputs import Counts, Predictors
from countfit.findings import Finding
from countfit.numerics.arrays import Array
from countfit.numerics.rounding import number, p_phrase
from countfit.prediction.distribution import require_whole_counts, with_distribution, with_stand_in
from countfit.prediction.predict import Target
from countfit.structures.plain import Block

MAX_COUNT = 10_000
_MOST_SHOWN, _SAMPLE = 100, 5_000


def frequencies(fitted: Target, max_count: int | None) -> pd.DataFrame:
    fitted = with_distribution(fitted, "expected frequencies")
    require_whole_counts(fitted, "expected frequencies")
    family, rows = fitted.result.family, fitted.rows
    most = _MOST_SHOWN if max_count is None else max_count
    observed = rows.over(lambda part: np.bincount(np.minimum(part.y, most).astype(np.intp), part.freq, most + 1), ())
    top = most
    if max_count is None:
        centile = np.searchsorted(np.cumsum(observed), math.ceil(0.99 * (rows.nobs - 1)), side="right")
        top = int(min(int(centile) + 1, fitted.result.largest_count, most))
    observed = np.append(observed[:top], observed[top:].sum()).astype(np.int64)

    def of_block(block: Block, predictors: Predictors) -> Array:
        expected = np.zeros(top + 1)
        for count in range(top):
            chances = np.exp(family.log_density(_everywhere(fitted, block, count), predictors))
            if predictors.trials is not None:
                chances = np.where(count <= predictors.trials, chances, 0.0)
            expected[count] = chances.sum() if rows.freq is None else chances @ block.frequency
        return expected

    expected = fitted.total(of_block)
    expected[top] = max(rows.nobs - expected.sum(), 0.0)
    return pd.DataFrame({"count": np.arange(top + 1), "observed": observed, "expected": expected})


def _everywhere(fitted: Target, block: Block, count: float) -> Counts:
    """One number is much quicker, but a treatment of zeros sorts the rows by their counts."""
    return Counts(count if fitted.result.family.zeros is None else np.full(len(block), count))


@dataclass(frozen=True, repr=False)
class ZerosTest:
    """Zeros observed and expected. `ratio` is expected over observed, and the p-value is two-sided."""

    observed: int
    expected: float
    ratio: float
    p_value: float

    def __repr__(self) -> str:
        verdict = (
            "Chance could explain the gap."
            if self.p_value > 0.05
            else f"There are {'more' if self.ratio < 1 else 'fewer'} zeros than the model explains."
        )
        return (
            f"Zeros: {self.observed:,} observed, {self.expected:,.1f} expected (ratio {number(self.ratio, 3)}), "
            f"{p_phrase(self.p_value)}\n{verdict}"
        )


def zeros_test(fitted: Target) -> ZerosTest:
    """The estimates chase the zeros, so the gap varies less than a sum of coin flips would (van den Broek)."""
    if fitted.result.family.smallest_count:
        raise CountfitError("A truncated model has no zeros to test. For the number never seen, use population_size().")
    is_likelihood = (
        fitted.result.family.has_likelihood and fitted.result.spec.weights is None and not fitted.result.effects
    )
    fitted = with_distribution(fitted, "an expected number of zeros")
    require_whole_counts(fitted, "an expected number of zeros")

    def of_block(block: Block, predictors: Predictors) -> list[Any]:
        log_p = fitted.result.family.derivatives(_everywhere(fitted, block, 0), predictors, 1 if is_likelihood else 0)
        share = np.exp(log_p.value) * block.frequency
        slopes = fitted.model.summed(block, {part: share * score for part, score in log_p.score.items()})
        return [np.sum((block.counts.y == 0) * block.frequency), share.sum(), -share @ np.expm1(log_p.value), slopes]

    observed, expected, flips, slopes = fitted.total(of_block)
    variance = np.fmax(flips - slopes @ fitted.result.inverse_information @ slopes, 0.01 * flips)
    p_value = 2 * special.ndtr(-max(abs(observed - expected) - 0.5, 0.0) / math.sqrt(variance + 1e-300))
    if expected < 10 and observed > expected:
        # So few zeros are nearly Poisson, whose upper tail is longer than the normal's.
        p_value = max(p_value, min(2 * special.gammainc(observed, expected), 1.0))
    return ZerosTest(
        round(observed), float(expected), float(expected / observed) if observed else math.inf, float(p_value)
    )


def _has_plain_zeros(fitted: Target) -> bool:
    result = fitted.result
    # Effects that rest on a few rows each follow those rows' zeros too closely, or not closely enough.
    if result.effects is not None and (not result.effects.are_random or result.pearson_df < 0.9 * result.nobs):
        return False
    return result.family.zeros is None and result.has_whole_counts and result.largest_count > 1


def too_many_zeros(fitted: Target) -> Iterator[Finding]:
    result, family = fitted.result, fitted.result.family
    is_narrow_quasi = not family.has_likelihood and result.variance_ratio < 1
    if not _has_plain_zeros(fitted) or is_narrow_quasi or fitted.rows.fact("counts").low > 0:
        return
    test = zeros_test(fitted if family.has_likelihood else _as_if_chosen(fitted))
    if test.p_value > 0.008 or test.observed - test.expected < max(0.04 * test.expected, 0.005 * result.nobs, 3):
        return
    remedy: dict[str, Any] = {"zeros": "inflated"}
    advice = (
        'If some rows can have no events at all, use zeros="inflated"; if the first event is a decision of its own, '
        'zeros="hurdle".'
    )
    if family.is_bounded:
        remedy, advice = {}, "Look for a predictor that singles them out"
        advice += ', or try family="betabinomial".' if family.dispersion is None else "."
    elif not result.spec.is_auto and not family.has_likelihood:
        remedy, advice = remedy | {"family": "negbin1"}, advice + ' Either needs family="negbin1".'
    elif family.dispersion is None and not result.spec.is_auto and result.variance_ratio > 1.5:
        advice = 'Overdispersion alone can do that, so try family="negbin" first. ' + advice
    yield Finding(
        "excess_zeros",
        "warning",
        f"There are {test.observed:,} zeros where the {family.title} model expects {test.expected:,.0f}. Its ratios "
        f"still describe the average, but it misjudges the chance of no events. {advice}",
        remedy,
    )


def _as_if_chosen(fitted: Target) -> Target:
    """A check may assume a distribution for a quasi family where a result may not."""
    return Target(replace(fitted.result, spec=replace(fitted.result.spec, family="auto")), fitted.rows)


def no_zeros(fitted: Target) -> Iterator[Finding]:
    result = fitted.result
    if not _has_plain_zeros(fitted) or result.family.is_bounded or fitted.rows.fact("counts").low == 0:
        return

    def zeros_under(reference: Target) -> float:
        family = reference.result.family
        return float(
            reference.total(
                lambda block, given: np.sum(np.exp(family.derivatives(Counts(0.0), given, 0).value) * block.frequency)
            )
        )

    def share_in_sample(pool: Target) -> float:
        return zeros_under(with_stand_in(sample := pool.sample(_SAMPLE))) / sample.rows.nobs

    # Missing zeros look like underdispersion, so that can only soften the finding.
    is_narrow = result.variance_ratio < 1
    expected = zeros_under(fitted if is_narrow else with_stand_in(fitted))
    if expected > 5:
        is_sure = not is_narrow or fitted.on_pool(share_in_sample) * result.nobs > 4
        keeps_family = result.family.has_likelihood or result.spec.is_auto
        yield Finding(
            "no_zeros",
            "warning" if is_sure else "note",
            f"No count is 0, although a model like this expects about {expected:,.0f} zeros. If rows without events "
            f'could not be recorded, the ratios are biased towards 1: use zeros="truncated"'
            + ("." if keeps_family else ' with family="negbin".'),
            {"zeros": "truncated"} | ({} if keeps_family else {"family": "negbin"}),
        )
