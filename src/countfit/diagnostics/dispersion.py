"""Whether the counts vary more, or less, than the family says."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from countfit.design.rows import POOL
from countfit.errors import CountfitError
from countfit.families.inputs import Predictors
from countfit.findings import Finding
from countfit.numerics.arrays import Array, Reals
from countfit.numerics.rounding import number, p_phrase, times
from countfit.prediction.predict import Target
from countfit.structures.likelihood import TINY
from countfit.structures.plain import Block, Model


@dataclass(frozen=True)
class Chance:
    """Pearson's ratio, and the scaled chi-squared that it would follow if the family were right."""

    ratio: float
    df: float
    # The chance that one event in a row with a tiny mean makes the whole excess.
    p_fluke: float
    # The score test against the negative binomial, which sparse data give more power than Pearson's.
    score: float

    @property
    def p_over(self) -> float:
        return min(float(special.chdtrc(self.df, self.ratio * self.df)) + self.p_fluke, 1.0)

    @property
    def p_under(self) -> float:
        return float(special.chdtr(self.df, self.ratio * self.df))

    @property
    def range(self) -> tuple[float, float]:
        low, high = special.chdtri(self.df, [0.975, 0.025]) / self.df
        return float(low), float(high)

    @property
    def range_phrase(self) -> str:
        low, high = self.range
        digits = 2 if high - low > 0.04 else 3
        return f"{low:.{digits}f} to {high:.{digits}f}"


def chance(fitted: Target, *, as_poisson: bool = False, exact: bool = False) -> Chance:
    """The variance of Pearson's statistic is McCullagh's, which allows for small means and for the estimates.

    Unless `exact`, it comes from a sample of large data, if that leaves no doubt of an excess.
    """
    result, family, n_rows = fitted.result, fitted.result.family, len(fitted.rows)
    df = max(result.pearson_df, 1)

    def moments(predictors: Predictors) -> tuple[Reals, Reals]:
        mean, variance = family.moments(predictors)
        return mean, (mean if as_poisson else variance) + TINY

    def pearson(block: Block, predictors: Predictors) -> float:
        mean, variance = moments(predictors)
        return float(block.sum((block.counts.y - mean) ** 2 / variance))

    ratio = fitted.total(pearson) / df / result.mean_weight if as_poisson else result.variance_ratio
    is_simple = family.is_canonical and result.spec.weights is None and result.effects is None

    def of_block(model: Model, block: Block, predictors: Predictors) -> list[Any]:
        mean, variance = moments(predictors)
        is_usual = variance * max(ratio - 1, 0.5) * df > 2
        if family.is_bounded:
            kurtosis, skew = 1 / variance - 6 / predictors.trials, 1 - 2 * mean / predictors.trials
        else:
            # Exact for the Poisson and both negative binomials.
            kurtosis, skew = 1 / variance + 6 * np.maximum(variance / mean - 1, 0.0) / mean, 1.0
        relative = block.own_weight / result.mean_weight
        return [
            block.sum(np.where(is_usual, 2 + kurtosis, 0.0) * relative) / result.mean_weight,
            np.sum(np.minimum(mean, variance) * block.frequency, where=~is_usual),
            model.summed(block, {"count": is_usual * skew * block.frequency} if is_simple else {}),
            block.sum((block.counts.y - mean) ** 2 - block.counts.y),
            block.sum(2 * mean * mean * block.own_weight),
        ]

    def judged(on: Target) -> Chance:
        sums = on.total(partial(of_block, on.model))
        variance, p_fluke, pull, excess, excess_variance = (each * (n_rows / len(on.rows)) for each in sums)
        absorbed = pull @ result.inverse_information @ pull if is_simple else 0.0
        variance = np.fmax((variance - absorbed) * df / result.nobs, df)
        return Chance(ratio, float(2 * df * df / variance), float(p_fluke), float(excess / np.sqrt(excess_variance)))

    if not exact and n_rows > POOL and ratio > 1.2 and result.effects is None:
        rough = fitted.on_pool(lambda pool: judged(Target(result, pool.rows.sample(POOL // 4))))
        if rough.p_over < 1e-12:
            return rough
    return judged(fitted)


@dataclass(frozen=True, repr=False)
class DispersionTest:
    """Cameron and Trivedi's test, and the range that Pearson's ratio has by chance in data of this size."""

    estimate: float
    statistic: float
    p_value: float
    pearson: float
    chance_low: float
    chance_high: float
    # The distribution that the variance is measured against.
    against: str

    def __repr__(self) -> str:
        return (
            f"The counts vary {number(self.estimate, 3)} times as much as {self.against} counts do.\n"
            f"Test of overdispersion (Cameron and Trivedi): z = {self.statistic:.2f}, {p_phrase(self.p_value)}\n"
            f"Pearson's ratio is {number(self.pearson, 3)}. True {self.against} data of this size give "
            f"{number(self.chance_low, 3)} to {number(self.chance_high, 3)} (95% of the time)."
        )


def dispersion_test(fitted: Target) -> DispersionTest:
    """A family that only widens the Poisson is tested against that, at the fit's means; any other against itself."""
    result, family = fitted.result, fitted.result.family
    if result.pearson_df < 1 or (family.is_bounded and fitted.rows.most_trials < 2):
        raise CountfitError("These data cannot show a dispersion: each row has one trial, or a coefficient of its own.")
    as_poisson = family.zeros is None and not family.is_bounded

    def of_block(block: Block, predictors: Predictors) -> Array:
        y, (mean, variance) = block.counts.y, family.moments(predictors)
        is_live = variance > 1e-30
        excess = np.where(is_live, ((y - mean) ** 2 - y) / mean if as_poisson else (y - mean) ** 2 / variance - 1, 0.0)
        weight = block.own_weight * is_live
        return np.array(
            [
                np.sum(block.frequency * is_live),
                *(block.sum(each) for each in (1.0 * is_live, excess, weight, weight * excess, weight * excess**2)),
            ]
        )

    n, weight, total, *squared = fitted.total(of_block)
    if not result.variance_ratio > 1e-20:
        raise CountfitError("The model fits every count exactly, so there is no dispersion to test.")
    mean = total / weight
    error = np.sqrt((squared[2] - 2 * mean * squared[1] + mean**2 * squared[0]) * n / (n - 1)) / weight
    by_chance = chance(fitted, as_poisson=as_poisson, exact=True)
    against = "Poisson" if as_poisson else family.title.removeprefix("quasi-")
    statistic = float(mean / error)
    return DispersionTest(
        float(mean + 1), statistic, float(special.ndtr(-statistic)), by_chance.ratio, *by_chance.range, against
    )


def _can_show_dispersion(fitted: Target) -> bool:
    result = fitted.result
    is_yes_or_no = fitted.rows.most_trials < 2 if result.family.is_bounded else result.is_binary
    return result.family.has_likelihood and result.pearson_df > 0 and not is_yes_or_no and result.has_whole_counts


def overdispersion(fitted: Target, above: float = 1.5, p_value: float = 0.01) -> Iterator[Finding]:
    result, family = fitted.result, fitted.result.family
    if not result.variance_ratio > above or not _can_show_dispersion(fitted):
        return
    if family.zeros is not None and "dispersion" in result.parts and result.parts["dispersion"].irregular:
        # The log-series limit has its own finding, and a tail too long for Pearson's statistic.
        return
    by_chance = chance(fitted)
    if not by_chance.p_over < p_value:
        return
    evidence = (
        f"The counts vary {times(by_chance.ratio)} times as much as a {family.title} model allows (chance alone would "
        f"give {by_chance.range_phrase})"
    )
    if result.robustness is None:
        harm = (
            f"its intervals should be about {times(math.sqrt(by_chance.ratio))} times as wide and its p-values are "
            "too small"
        )
    else:
        harm = "its probabilities of single counts are too sure, although the robust errors allow for it"
    remedy: dict[str, Any] = {}
    if family.dispersion is None and not result.spec.is_auto:
        names = ["betabinomial", "quasibinomial"] if family.is_bounded else ["negbin", "quasipoisson"]
        names = names[: 1 if family.zeros or result.encoding.formula.is_mixed else 2]
        advice, remedy = (
            "Use " + " or ".join(f'family="{name}"' for name in names) + ".",
            {"family": names[0]},
        )
    elif result.spec.theta is not None:
        advice, remedy = "Leave theta out, so that it is estimated.", {"theta": None}
    elif result.robustness is None and not result.encoding.formula.is_mixed:
        advice, remedy = 'Use cov="HC3", and check() for outliers and missing terms.', {"cov": "HC3"}
    else:
        advice = "Look at check() for outliers and missing terms."
    is_widest = family.dispersion is not None and result.spec.theta is None
    is_handled = (result.spec.is_auto or is_widest) and result.robustness is not None
    yield Finding("overdispersion", "note" if is_handled else "warning", f"{evidence}, so {harm}. {advice}", remedy)


def mild_overdispersion(fitted: Target) -> Iterator[Finding]:
    """What is too slight to interrupt a fit for."""
    result = fitted.result
    if result.family.dispersion is None and result.variance_ratio <= 1.5 and result.robustness is None:
        yield from overdispersion(fitted, above=1.15, p_value=0.004)


def underdispersion(fitted: Target) -> Iterator[Finding]:
    result, family = fitted.result, fitted.result.family
    is_free = family.dispersion is not None and not family.dispersion.plain_side
    if is_free or not result.variance_ratio < 0.85 or not _can_show_dispersion(fitted):
        return
    by_chance = chance(fitted)
    if by_chance.p_under < 0.004:
        name = "quasibinomial" if family.is_bounded else "compoisson"
        harm = (
            "its intervals are too wide"
            if result.robustness is None
            else "its probabilities of single counts are too spread out"
        )
        yield Finding(
            "underdispersion",
            "warning" if result.robustness is None else "note",
            f"The counts vary only {by_chance.ratio:.2f} times as much as a {family.title} model expects (chance alone "
            f'would give {by_chance.range_phrase}), so {harm}. Use family="{name}".',
            {"family": name, "theta": None},
        )
