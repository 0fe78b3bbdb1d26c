"""A sparse positive definite matrix, factored front by front: solves, the determinant, and part of the inverse.

SciPy's sparse factorisation gives no entries of the inverse, which the gradient of a determinant needs.
"""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import lapack

from countfit.numerics.arrays import Array
from countfit.numerics.fronts import Plan


class SparseCholesky:
    """Raises LinAlgError unless the matrix is positive definite."""

    def __init__(self, plan: Plan, matrix: Any) -> None:
        self.plan, entries, flat = plan, matrix.tocoo(), np.zeros(plan.n_entries)
        is_lower = entries.row >= entries.col
        flat[plan.locate(entries.row[is_lower], entries.col[is_lower])] = entries.data[is_lower]
        self._blocks, pivots = [front.blocks(flat) for front in plan.fronts], np.empty(plan.size)
        # In place: each diagonal block becomes its factor's inverse, and the one beneath it the factor's own.
        for front, (top, beneath) in zip(plan.fronts, self._blocks, strict=True):
            factor, failed = lapack.dpotrf(top.T, overwrite_a=1)
            if failed:
                raise np.linalg.LinAlgError
            pivots[front.own] = factor.diagonal()
            top[:] = lapack.dtrtri(factor, overwrite_c=1)[0].T
            beneath[:] = beneath @ top.T
            # A pair and its mirror image share a place, and both write the same value there.
            flat[front.pairs] -= beneath @ beneath.T
        self.log_determinant = 2 * float(np.log(pivots).sum())
        if not np.isfinite(self.log_determinant):
            raise np.linalg.LinAlgError

    def solve(self, right: Array) -> Array:
        x, steps = right[self.plan.order], list(zip(self.plan.fronts, self._blocks, strict=True))
        for front, (top, beneath) in steps:
            x[front.own] = own = top @ x[front.own]
            x[front.border] -= beneath @ own
        for front, (top, beneath) in reversed(steps):
            x[front.own] = (x[front.own] - x[front.border] @ beneath) @ top
        return x[self.plan.places]

    def inverse_at(self, rows: Array, columns: Array) -> Array:
        """Only for entries of the pattern."""
        return self._inverse[self.plan.locate(rows, columns)]

    @cached_property
    def _inverse(self) -> Array:
        """Takahashi's recursion, from the last front back."""
        flat = np.empty(self.plan.n_entries)
        for front, (top, beneath) in zip(self.plan.fronts[::-1], self._blocks[::-1], strict=True):
            own, across = front.blocks(flat)
            np.matmul(top.T, top, out=own)
            if len(beneath):
                link = -(beneath @ top)
                np.matmul(flat[front.pairs], link, out=across)
                own += link.T @ across
        return flat
