"""The studentised range, on which Tukey's comparisons of all pairs rest. SciPy's takes 10 ms for each value."""

import math

import numpy as np
from scipy import special

from countfit.numerics.arrays import Array

# The trapezoid rule is as good as exact for a smooth function that vanishes at both ends.
_Z = np.arange(-8.0, 14.0, 0.2)


def range_p(t: Array, n_groups: int, df: float) -> Array:
    """The chance that some pair among `n_groups` equal means has a t statistic beyond |t|."""
    scales, weights = _scale_nodes(df)
    distinct, places = np.unique(np.abs(t), return_inverse=True)
    below, height = special.ndtr(_Z), 0.2 * np.exp(-0.5 * _Z**2) / math.sqrt(2 * math.pi)

    def tail(size: float) -> float:
        share = special.ndtr(_Z - math.sqrt(2) * size * scales[:, None]) / below
        beyond = -np.expm1((n_groups - 1) * np.log1p(-np.minimum(share, 1 - 1e-16)))
        return float(n_groups * weights @ beyond @ (height * below ** (n_groups - 1)))

    return np.minimum([tail(size) for size in distinct], 1.0)[places]


def range_critical(level: float, n_groups: int, df: float) -> float:
    """The half-width, in standard errors, of intervals that hold for all pairs at once."""
    low, high = 0.0, 1e4
    for _ in range(45):
        middle = (low + high) / 2
        low, high = (middle, high) if range_p(np.array([middle]), n_groups, df)[0] > 1 - level else (low, middle)
    return high


def _scale_nodes(df: float) -> tuple[Array, Array]:
    """Nodes and weights for an estimated standard deviation, sqrt(chi-squared / df)."""
    if df > 1e7:
        return np.ones(1), np.ones(1)
    spread = 1 / math.sqrt(2 * df)
    logs = np.arange(-7 * spread - 25 / df, 7 * spread, min(0.6 * spread, 0.12))
    weights = np.exp(df * (logs - np.expm1(2 * logs) / 2))
    return np.exp(logs), weights / weights.sum()
