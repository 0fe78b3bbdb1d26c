"""How many of a set of dummies are not collinear: the degrees of freedom that absorbed effects cost."""

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse.csgraph import connected_components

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
    return sum(n_levels) - sum(
        max(_n_components(dummies, earlier, later) for earlier in range(later)) for later in range(1, len(n_levels))
    )


def _n_components(dummies: Dummies, earlier: int, later: int) -> int:
    """Levels of the later grouping are joined where they share a level of the earlier."""
    size, n_groups = dummies.n_levels[later], dummies.n_levels[0]
    # Well-connected data show it in their first groups.
    for stop in sorted({min(int(np.searchsorted(dummies.bounds, 30 * size)), n_groups), n_groups}):
        codes = [
            np.repeat(np.arange(stop), np.diff(dummies.bounds[: stop + 1])),
            *(dummies.rest[:, : dummies.bounds[stop]] - dummies.rest_bounds[:-1, None]),
        ]
        delegate = np.empty(dummies.n_levels[earlier], dtype=np.intp)
        delegate[codes[earlier]] = codes[later]
        ends = delegate[codes[earlier]], codes[later]
        links = sparse.coo_array((np.ones(len(codes[0]), dtype=bool), ends), (size, size))
        if (count := connected_components(links, directed=False)[0]) == 1:
            break
    return int(count)
