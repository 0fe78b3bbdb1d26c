"""Tail areas and quantiles of test statistics, from scipy.special: scipy.stats takes 0.3 s to import."""

import math

import numpy as np
from scipy import special

from countfit.numerics.arrays import Reals


def two_sided_p(statistic: Reals, df: float) -> Reals:
    """On Student's t, or the normal where `df` is infinite."""
    below = -np.abs(statistic)
    return 2.0 * (special.ndtr(below) if math.isinf(df) else special.stdtr(df, below))


def critical_value(level: float, df: float) -> float:
    """The half-width, in standard errors, of a two-sided interval."""
    tail = (1.0 - level) / 2.0
    return -float(special.ndtri(tail) if math.isinf(df) else special.stdtrit(df, tail))


def chi_squared_p(statistic: float, df: float) -> float:
    return float(special.chdtrc(df, max(statistic, 0.0)))


def f_p(statistic: float, df: float, df_residual: float) -> float:
    return float(special.fdtrc(df, df_residual, max(statistic, 0.0)))


def boundary_p(statistic: float, df: int) -> float:
    """Where one of `df` parameters is tested on its edge: half the time it stays there, and gains nothing."""
    return (chi_squared_p(statistic, df) + (chi_squared_p(statistic, df - 1) if df > 1 else 0.0)) / 2
