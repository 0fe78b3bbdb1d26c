"""A'WA + Q, where each row of A has a few entries: one for each effect of each group that the row is in.

The groups of the largest grouping share no row, so their part is block-diagonal and is eliminated in closed
form. Its unknowns come first, effect by effect. What is left is sparse, or small.
"""

from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
from scipy import sparse

from countfit.numerics.arrays import Array
from countfit.numerics.fronts import MAX_DENSE, Plan, TooDenseError
from countfit.numerics.sparse_cholesky import SparseCholesky

_ENTRIES = 4_000_000


class Pattern:
    """`places` has a line for each entry of a row. The first `width` lines belong to the `n_groups` largest."""

    def __init__(self, places: Array, width: int, n_groups: int, size: int, prior: Any = None) -> None:
        self.places, self.width, self.n_groups, self.size = places, width, n_groups, size
        self.n_first = width * n_groups
        self.n_rest = size - self.n_first
        self.rest = places[width:] - self.n_first
        if not self.n_rest:
            return
        # A cell is a group of the first grouping with an unknown of the rest that it shares a row with.
        keys, cells = np.unique(places[0] * self.n_rest + self.rest if width else self.rest[:0], return_inverse=True)
        self.cells = cells.reshape(-1, places.shape[1])
        self.cell_groups, self.cell_columns = divmod(keys, self.n_rest)
        if np.bincount(self.cell_groups, minlength=1).max() > MAX_DENSE:
            raise TooDenseError
        linked = self.by_cell(np.ones((width, len(keys))))
        filled = self.among_rest(np.ones(self.rest.shape), 1.0) + linked.T @ linked + sparse.eye_array(self.n_rest)
        self.filled = (filled if prior is None else filled + abs(prior)).tocoo()
        self.plan = Plan(self.filled)

    def by_cell(self, values: Array) -> Any:
        """Values for each first effect and cell, as a sparse matrix from the first unknowns to the rest."""
        sizes = np.tile(np.bincount(self.cell_groups, minlength=self.n_groups), self.width)
        parts = values.ravel(), np.tile(self.cell_columns, self.width), np.append(0, np.cumsum(sizes))
        return sparse.csr_array(parts, shape=(self.n_first, self.n_rest))

    def among_rest(self, entries: Array, weights: Any) -> Any:
        shape = (self.n_rest, self.n_rest)
        matrix = sparse.diags_array(
            sum(np.bincount(at, weights * each**2, self.n_rest) for at, each in zip(self.rest, entries, strict=True))
        )
        for left, right in product(range(len(entries)), repeat=2):
            if left < right:
                half = sparse.coo_array(
                    (weights * entries[left] * entries[right], (self.rest[left], self.rest[right])), shape
                ).tocsr()
                matrix = matrix + half + half.T
        return matrix

    def times(self, entries: Array, vector: Array) -> Array:
        return np.einsum("ij,ij->j", entries, vector[self.places])

    def totals(self, entries: Array, values: Array) -> Array:
        return np.bincount(self.places.ravel(), (entries * values).ravel(), self.size)


class Elimination:
    """Raises LinAlgError unless the matrix is positive definite. Q is `ridge` for the first unknowns."""

    def __init__(self, pattern: Pattern, entries: Array, weights: Array, prior: Any, ridge: float = 1.0) -> None:
        self.pattern, self.entries = pattern, entries
        width, n_groups = pattern.width, pattern.n_groups
        weighted = entries[:width] * weights
        blocks = np.empty((n_groups, width, width))
        for left, right in zip(*np.triu_indices(width), strict=True):
            blocks[:, left, right] = blocks[:, right, left] = np.bincount(
                pattern.places[0], weighted[left] * entries[right], n_groups
            )
        blocks += ridge * np.eye(width)
        roots = np.sqrt(blocks) if width < 2 else np.linalg.cholesky(blocks)
        self.log_determinant = 2 * float(np.log(roots.diagonal(axis1=1, axis2=2)).sum())
        if not np.isfinite(self.log_determinant):
            raise np.linalg.LinAlgError
        self._inverses = 1 / blocks if width < 2 else np.linalg.inv(blocks)
        if not pattern.n_rest:
            return
        n_cells = len(pattern.cell_groups)
        across = np.array(
            [np.bincount(pattern.cells.ravel(), (entries[width:] * each).ravel(), n_cells) for each in weighted]
        ).reshape(width, n_cells)
        self._shares = np.einsum("cij,jc->ic", self._inverses[pattern.cell_groups], across)
        self._share_matrix = pattern.by_cell(self._shares)
        remainder = (
            pattern.among_rest(entries[width:], weights) + prior - pattern.by_cell(across).T @ self._share_matrix
        )
        self.rest = SparseCholesky(pattern.plan, remainder)
        self.log_determinant += self.rest.log_determinant

    def solve(self, right: Array) -> Array:
        pattern = self.pattern
        first = np.einsum(
            "gij,jg->ig", self._inverses, right[: pattern.n_first].reshape(pattern.width, pattern.n_groups)
        ).ravel()
        if not pattern.n_rest:
            return first
        rest = self.rest.solve(right[pattern.n_first :] - right[: pattern.n_first] @ self._share_matrix)
        return np.concatenate([first - self._share_matrix @ rest, rest])

    @cached_property
    def _across(self) -> Array:
        """The inverse's entry for each first effect and cell."""
        pattern = self.pattern
        if not pattern.width:
            return self._shares
        filled = pattern.filled
        inverse = sparse.csr_array(
            (self.rest.inverse_at(filled.row, filled.col), (filled.row, filled.col)), filled.shape
        )
        if filled.nnz > pattern.n_rest**2 / 8:
            inverse = inverse.toarray()
        shares, found = self._share_matrix, []
        for start in range(0, pattern.n_first, step := max(_ENTRIES * pattern.n_rest // (8 * filled.nnz), 1)):
            some = shares[start : start + step]
            rows = np.repeat(np.arange(some.shape[0]), np.diff(some.indptr))
            found.append((some @ inverse)[rows, some.indices])
        return -np.concatenate(found).reshape(self._shares.shape)

    @cached_property
    def first_blocks(self) -> Array:
        """The inverse's block for each group of the first grouping."""
        pattern, blocks = self.pattern, self._inverses.copy()
        for left, right in product(range(pattern.width if pattern.n_rest else 0), repeat=2):
            blocks[:, left, right] -= np.bincount(
                pattern.cell_groups, self._across[left] * self._shares[right], pattern.n_groups
            )
        return blocks

    def at_own_places(self) -> Array:
        """The inverse times each row of A, at that row's own entries."""
        pattern, width = self.pattern, self.pattern.width
        result = np.zeros_like(self.entries)
        if width:
            result[:width] = np.einsum("nij,jn->in", self.first_blocks[pattern.places[0]], self.entries[:width])
        for line, (places, entries) in enumerate(zip(pattern.rest, self.entries[width:], strict=True)):
            for other, others in enumerate(pattern.rest):
                result[width + other] += self.rest.inverse_at(others, places) * entries
            if width:
                across = self._across[:, pattern.cells[line]]
                result[:width] += across * entries
                result[width + line] += np.einsum("in,in->n", across, self.entries[:width])
        return result
