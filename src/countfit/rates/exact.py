"""Exact intervals and tests for one Poisson rate, and for the ratio of two."""

import math
from bisect import bisect_left
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from countfit.api.calling import numerical
from countfit.design.options import check_level, check_positive
from countfit.errors import CountfitError, counted
from countfit.families import FAMILIES
from countfit.families.base import Family
from countfit.families.inputs import Counts, Predictors
from countfit.numerics.arrays import Array, Reals
from countfit.numerics.rounding import number, p_phrase
from countfit.present.display import Display
from countfit.rates.inputs import amounts, counts_in
from countfit.rates.shown import Shown, per_phrase, ranged


@dataclass(frozen=True, repr=False)
class Rate(Shown):
    estimate: float
    conf_low: float
    conf_high: float
    level: float
    count: int
    exposure: float
    per: float

    def _display(self) -> Display:
        lines = [
            ("Rate", ranged(self.estimate, self.conf_low, self.conf_high, self.level)),
            ("From", _events_in(self.count, self.exposure)),
        ]
        return Display(f"Exact Poisson rate {per_phrase(self.per)}", lines, [])


@dataclass(frozen=True, repr=False)
class RateRatio(Shown):
    estimate: float
    conf_low: float
    conf_high: float
    p_value: float
    level: float
    counts: tuple[int, int]
    exposures: tuple[float, float]

    def _display(self) -> Display:
        lines = [
            (name, f"{number(count / exposure)} ({_events_in(count, exposure)})")
            for name, count, exposure in zip(("First rate", "Second rate"), self.counts, self.exposures, strict=True)
        ]
        ratio = ranged(self.estimate, self.conf_low, self.conf_high, self.level, is_ratio=True)
        lines.append(("Ratio", f"{ratio}, {p_phrase(self.p_value)}"))
        return Display("Exact comparison of two Poisson rates", lines, [])


def _events_in(count: float, exposure: float) -> str:
    return f"{counted(count, 'event')} in an exposure of {exposure:,.10g}"


@numerical
def interval(count: Any, exposure: Any = 1, level: float = 0.95, *, per: float = 1) -> Any:
    """A rate `per` so many units of exposure, with its exact interval. A column of counts gives a table."""
    y, level, per = counts_in("count", count), check_level(level), check_positive("per", per)
    watched = amounts("exposure", exposure, y)
    estimate, low, high = np.array([y, *mean_limits(y.to_numpy(), level)]) * per / watched
    if pd.api.types.is_list_like(count):
        columns = {"count": y.to_numpy(int), "exposure": watched, "estimate": estimate}
        return pd.DataFrame(columns | {"conf_low": low, "conf_high": high}, y.index)
    return Rate(estimate.item(), low.item(), high.item(), level, int(y.item()), watched.item(), per)


@numerical
def compare(count1: float, exposure1: float, count2: float, exposure2: float, level: float = 0.95) -> RateRatio:
    """The first rate over the second, with the exact interval and test that follow from the total count."""
    first, second = _one_count("count1", count1), _one_count("count2", count2)
    exposures = check_positive("exposure1", exposure1), check_positive("exposure2", exposure2)
    tail, scale = (1 - check_level(level)) / 2, exposures[1] / exposures[0]
    estimate = float(np.float64(first) / second) * scale
    low, high = _least_odds(first, second, tail) * scale, float(scale / np.float64(_least_odds(second, first, tail)))
    split = Predictors(np.array([-math.log(scale)]), trials=float(first + second))
    p_value = two_sided_exact(FAMILIES["binomial"], first, split) if first + second else 1.0
    return RateRatio(estimate, low, high, p_value, level, (first, second), exposures)


def _one_count(name: str, value: Any) -> int:
    if pd.api.types.is_list_like(value):
        raise CountfitError(f"{name} must be one number. Add the counts up or, for many rows, use cf.fit.")
    return int(counts_in(name, value).item())


def _least_odds(successes: float, failures: float, tail: float) -> float:
    """Clopper and Pearson's lower limit. Each share comes from its own tail, so that neither loses digits near 1."""
    if not successes:
        return 0.0
    return float(special.betaincinv(successes, failures + 1, tail) / special.betainccinv(failures + 1, successes, tail))


def mean_limits(y: Reals, level: float) -> tuple[Array, Array]:
    """Garwood's limits for the mean of a Poisson count."""
    tail = (1 - level) / 2
    return np.where(y > 0, special.gammaincinv(y, tail), 0.0), special.gammainccinv(y + 1, tail)


def two_sided_exact(family: Family, observed: int, predictors: Predictors) -> float:
    """The chance of all counts that are no likelier than the one observed, under a distribution with one mode."""

    def log_density(k: int) -> float:
        return float(family.log_density(Counts([k]), predictors)[0])

    def tails(k: int) -> tuple[float, float]:
        if not 0 <= k < top:
            return (0.0, 1.0) if k < 0 else (1.0, 0.0)
        lower, upper = family.tails(np.array([float(k)]), predictors)
        return float(lower[0]), float(upper[0])

    mean = float(family.moments(predictors)[0][0])
    top = int(min(4 * mean + observed + 1000, 2**62) if predictors.trials is None else predictors.trials)
    # As in R, counts that only rounding makes likelier are included.
    bar = log_density(observed) + 1e-7
    if observed < mean:
        above = range(math.ceil(mean), top + 1)
        below_end, above_start = observed, above.start + bisect_left(above, True, key=lambda k: log_density(k) <= bar)
    else:
        below = range(math.floor(mean) + 1)
        below_end, above_start = bisect_left(below, True, key=lambda k: log_density(k) > bar) - 1, observed
    return min(tails(below_end)[0] + tails(above_start - 1)[1], 1.0)
