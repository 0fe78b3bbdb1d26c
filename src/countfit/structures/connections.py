"""How many of a set of dummies are not collinear: the degrees of freedom that absorbed effects cost."""

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse.csgraph import connected_components

from countfit.numerics.arrays import Array
from countfit.structures.sweep import Dummies, Sweep

# Up to this many levels outside the largest grouping, three or more groupings are counted exactly.
_EXACT = 2_000
_ENTRIES = 30_000_000


def rank(dummies: Dummies) -> int:
    """Exact for two groupings. Beyond the limit it counts only what pairs of groupings share, and may be too high."""
    n_levels = dummies.n_levels
    if len(n_levels) == 1:
        return n_levels[0]
    sizes = np.diff(dummies.bounds)
    if (
        len(n_levels) > 2
        and dummies.n_rest <= _EXACT
        and np.minimum(sizes, dummies.n_rest) @ sizes.astype(float) < _ENTRIES
    ):
        sweep = Sweep(dummies, np.ones(len(dummies.order)))
        scale = np.sqrt(sweep.rest_weights)
        matrix = sweep.assembled.toarray() / scale / scale[:, None]
        return n_levels[0] + (lapack.dpstrf(matrix, tol=1e-11)[2] if matrix.diagonal().max() > 1e-11 else 0)
    codes = [np.repeat(np.arange(n_levels[0]), sizes), *(dummies.rest - dummies.rest_bounds[:-1, None])]
    shared = [
        max(_n_components(codes[earlier], codes[later], n_levels[earlier], n_levels[later]) for earlier in range(later))
        for later in range(1, len(codes))
    ]
    return sum(n_levels) - sum(shared)


def _n_components(first: Array, second: Array, n_first: int, n_second: int) -> int:
    """Levels of the second grouping are joined where they share a level of the first."""
    delegate = np.empty(n_first, dtype=np.intp)
    delegate[first] = second
    # Well-connected data show it in their first rows.
    for n_rows in sorted({min(30 * n_second, len(first)), len(first)}):
        ends = delegate[first[:n_rows]], second[:n_rows]
        count = connected_components(
            sparse.coo_array((np.ones(n_rows, dtype=bool), ends), (n_second, n_second)), directed=False
        )[0]
        if count == 1:
            break
    return int(count)
