"""The linear recursion that past means make, and whether it forgets its start."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import lapack

from countfit.numerics.arrays import Array

_STRETCH = 4_096


def recursive(inputs: Array, lags: Sequence[int], weights: Array, before: float = 0.0) -> Array:
    """out[t] = inputs[t] + the sum of weights * out[t - lags] in each row, where out was `before` until the start.

    That is a banded triangular system. SciPy's own filter would import scipy.stats.
    """
    depth, n = max(lags), inputs.shape[1]
    band = np.zeros((depth + 1, min(n, _STRETCH)), order="F")
    band[list(lags)] = -weights[:, None]
    out = np.full((len(inputs), depth + n), float(before))
    for start in range(0, n, _STRETCH):
        stretch = np.array(inputs[:, start : start + _STRETCH], order="C")
        size = stretch.shape[1]
        for lag, weight in zip(lags, weights, strict=True):
            stretch[:, :lag] += weight * out[:, depth + start - lag :][:, : min(lag, size)]
        solved = lapack.dtbtrs(band[:, :size], stretch.T, uplo="L", diag="U", overwrite_b=1)[0]
        out[:, depth + start : depth + start + size] = solved.T
    return out[:, depth:]


def is_stable(lags: Sequence[int], weights: Array) -> bool:
    """Whether a shock to that recursion fades: all its partial autocorrelations are within 1. A lag may repeat."""
    by_lag = np.bincount(np.array(lags, dtype=int), weights, minlength=1)[1:]
    if np.abs(by_lag).sum() < 1:
        return True
    while len(by_lag):
        if not abs(last := by_lag[-1]) < 1:
            return False
        by_lag = (by_lag[:-1] + last * by_lag[:-1][::-1]) / (1 - last * last)
    return True
