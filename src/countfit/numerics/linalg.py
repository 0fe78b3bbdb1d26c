"""Cholesky factorisations that report weak directions instead of failing on them."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from countfit.numerics.arrays import Array


def cholesky(matrix: Array, weak: float = 0.0) -> Array | None:
    """The lower factor; None unless each column keeps over `weak` of its diagonal after the earlier ones."""
    factor, failed = lapack.dpotrf(matrix, lower=1)
    pivots = factor.diagonal()
    if failed or np.count_nonzero(pivots * pivots > weak * matrix.diagonal()) < len(pivots):
        return None
    return factor


def solve_factored(factor: Array, right: Array) -> Array:
    return lapack.dpotrs(factor, right, lower=1)[0]


def inverse(matrix: Array) -> Array:
    """The inverse of a positive definite matrix; NaN throughout if it is not."""
    if not matrix.size:
        return matrix
    factor = cholesky(matrix)
    if factor is None:
        return np.full_like(matrix, np.nan)
    half = lapack.dtrtri(factor, lower=1)[0]
    return half.T @ half


def uphill_solver(curvature: Array, reach: Array) -> tuple[Callable[[Array], Array], bool]:
    """A function from a gradient to an uphill step, and whether that is Newton's own step.

    Where the curvature is not positive definite its eigenvalues are replaced by their sizes, which
    keeps Newton's sense of scale in each direction and turns the step uphill.
    """
    factor = cholesky(curvature, weak=1e-15)
    if factor is not None:
        return lambda gradient: solve_factored(factor, gradient), True
    scale = np.maximum(np.sqrt(np.abs(curvature.diagonal())), 1e-12 * reach)
    values, vectors = np.linalg.eigh(np.clip(np.nan_to_num(curvature / scale / scale[:, None]), -1e12, 1e12))
    sizes = np.maximum(np.abs(values), 1e-13)
    return lambda gradient: vectors @ (vectors.T @ (gradient / scale) / sizes) / scale, False


def strong_columns(gram: Array, floors: Array) -> tuple[Array, Array]:
    """Eliminate columns in order, passing over each that keeps no more than its floor.

    Returns a mask of the columns that were kept, and the Cholesky factor of their Gram matrix.
    """
    n = len(gram)
    factor = cholesky(gram) if n else None
    if factor is not None and (factor.diagonal() ** 2 > floors).all():
        return np.ones(n, dtype=bool), factor
    if n <= 1:
        return np.zeros(n, dtype=bool), np.zeros((0, 0))
    half = n // 2
    early, upper = strong_columns(gram[:half, :half], floors[:half])
    across = gram[:half, half:][early]
    if early.any():
        across = lapack.dtrtrs(upper, across, lower=1)[0]
    late, lower = strong_columns(gram[half:, half:] - across.T @ across, floors[half:])
    corner = np.zeros((len(upper), len(lower)))
    return np.concatenate([early, late]), np.block([[upper, corner], [across[:, late].T, lower]])
