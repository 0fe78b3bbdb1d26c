"""Tail areas by summation and quantiles by bisection, for all rows at once. Any family can use them."""

from collections.abc import Callable

import numpy as np
from scipy import special

from countfit.errors import CountfitError
from countfit.families.inputs import Counts, Predictors
from countfit.numerics.arrays import Array, Reals

_MAX_TERMS = 20_000_000

LogDensity = Callable[[Counts, Predictors], Reals]


def summed_tails(
    log_density: LogDensity, k: Array, moments: tuple[Array, Array], predictors: Predictors
) -> tuple[Array, Array]:
    """Sum one tail, and take the other as the rest."""
    mean, variance = moments
    # A long upper tail is summed only where the rest of the short lower one would lose digits.
    is_lower = (k + 0.5 < mean) | ((variance > 4 * mean) & (k < mean + 10 * variance / mean))
    tail = _tail_sum(log_density, k, is_lower, predictors)
    if len(again := np.flatnonzero(is_lower & (tail > 1 - 1e-5))):
        is_lower[again] = False
        tail[again] = _tail_sum(log_density, k[again], is_lower[again], predictors.take(again))
    return np.where(is_lower, tail, 1.0 - tail), np.where(is_lower, 1.0 - tail, tail)


def _tail_sum(log_density: LogDensity, k: Array, is_lower: Array, predictors: Predictors) -> Array:
    """From k outwards, until the terms vanish."""
    first, outwards = np.where(is_lower, k, k + 1), np.where(is_lower, -1.0, 1.0)
    top = np.broadcast_to(np.inf if predictors.trials is None else predictors.trials, k.shape)
    tail = np.zeros(len(k))
    rows, done, width = np.arange(len(k)), 0, 16
    while len(rows):
        if done > _MAX_TERMS:
            raise CountfitError('This distribution is too wide to sum. For such large counts, use family="negbin".')
        y = first[rows] + outwards[rows] * np.arange(done, done + width)[:, None]
        is_possible = (y >= 0) & (y <= top[rows])
        terms = np.exp(log_density(Counts(np.where(is_possible, y, 0.0)), predictors.take(rows))) * is_possible
        tail[rows] += terms.sum(axis=0)
        # A bounded distribution may rise again at its end, so it is summed whole.
        matters = np.isfinite(top[rows]) | (terms[-1] > 1e-17 * tail[rows])
        rows = rows[is_possible[-1] & matters]
        done += width
        width = min(2 * width, max(16, 500_000 // max(len(rows), 1)))
    return np.minimum(tail, 1.0)


def quantiles(
    tails: Callable[[Array, Predictors], tuple[Array, Array]],
    below: Array,
    above: Array,
    moments: tuple[Array, Array],
    predictors: Predictors,
) -> Array:
    """Start at the normal approximation, widen by doubling until the quantile is enclosed, then halve."""
    mean, spread = moments[0], np.sqrt(moments[1])
    z = np.clip(np.where(below < 0.5, special.ndtri(below), -special.ndtri(above)), -8.0, 8.0)
    # The quantile lies above `low` and no higher than `high`.
    low = np.full(len(below), -1.0)
    # Markov's inequality spares the search a long upper tail.
    high = np.fmin(np.floor(1.1 * mean / above), np.inf if predictors.trials is None else predictors.trials)
    probe, stride = np.rint(mean + z * spread), np.ceil(spread / 4 + 0.01)
    rows = np.flatnonzero((high > 0) & (above > 0) & np.isfinite(probe))
    while len(rows):
        k = np.clip(probe[rows], low[rows] + 1, high[rows] - 1)
        lower, upper = tails(k, predictors.take(rows))
        # The slack makes the quantile of a cdf value that very count, despite rounding.
        slack = 1e-12 * np.minimum(below[rows], above[rows])
        reached = np.where(
            below[rows] < 0.5, (lower >= below[rows] - slack) & (lower > 0), upper <= above[rows] + slack
        ) | ((lower >= below[rows]) & (above[rows] > 1e-13))
        high[rows[reached]], low[rows[~reached]] = k[reached], k[~reached]
        widened = np.where(reached, k - stride[rows], k + stride[rows])
        middle = np.floor((low[rows] + high[rows]) / 2)
        probe[rows] = np.where(reached, np.maximum(widened, middle), np.minimum(widened, middle))
        stride[rows] *= 2
        rows = rows[(high[rows] - low[rows] > np.maximum(1.0, 1e-15 * k)) & (k < 1e300)]
    return high
