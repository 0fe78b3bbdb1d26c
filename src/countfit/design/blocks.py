"""A block of rows of a model matrix: dense columns side by side, and categories kept as cell codes.

Its products are laid out in *slots*: the dense columns first, then each cell of each coded group.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from countfit.numerics.arrays import Array, Reals

# X'WZ in pieces, by the dense part and each coded group of X and of Z. Pieces of blocks add up.
Pieces: TypeAlias = dict[tuple[int, int], Array]
_NARROW, _SHORT = 24, 512


@dataclass(slots=True)
class Coded:
    """One indicator column per cell, each times `multiplier` where a number interacts with the category."""

    cells: Array
    slots: slice
    multiplier: Array | None

    @property
    def n_cells(self) -> int:
        return self.slots.stop - self.slots.start

    def scaled(self, values: Array) -> Array:
        return values if self.multiplier is None else values * self.multiplier

    def totals(self, values: Array) -> Array:
        return np.bincount(self.cells, self.scaled(values), self.n_cells)


@dataclass(slots=True)
class MatrixBlock:
    # One row per column, so that each column is contiguous.
    dense: Array
    coded: list[Coded]
    # True where there is no column but the intercept: products are then single numbers and plain sums.
    is_constant: bool
    has_intercept: bool

    @property
    def _suits_panels(self) -> bool:
        n_columns, n_rows = self.dense.shape
        return n_rows > 8 * _SHORT and 9 < n_columns <= _NARROW and not self.coded

    def times(self, slots: Array) -> Reals:
        """Xb."""
        if self.is_constant:
            return slots.sum()
        eta = np.dot(slots[: len(self.dense)], self.dense)
        for group in self.coded:
            eta += group.scaled(slots[group.slots].take(group.cells, mode="clip"))
        return eta

    def totals(self, values: Array) -> Array:
        """X'v."""
        dense = np.dot(self.dense, values)
        if not self.coded:
            return dense
        return np.concatenate([dense, *(group.totals(values) for group in self.coded)])

    def totals_and_square(self, values: Array, weights: Array) -> tuple[Array, Pieces]:
        """X'v and X'WX."""
        if not self._suits_panels:
            return self.totals(values), self.cross(self, weights)
        totals, square = _by_panels(self.dense, values, weights)
        return totals, {(0, 0): square}

    def cross(self, other: "MatrixBlock", weights: Array) -> Pieces:
        """X'WZ. With itself, only the upper pieces."""
        if other.is_constant:
            pieces = [np.dot(self.dense, weights), *(group.totals(weights) for group in self.coded)]
            return {(place, 0): piece[:, None] for place, piece in enumerate(pieces)}
        if other is self and self._suits_panels:
            return self.totals_and_square(weights, weights)[1]
        if other is self and not self.coded and len(self.dense) > _NARROW and weights.min() >= 0:
            return {(0, 0): _weighted_square(self.dense, np.sqrt(weights))}

        weighted = self.dense * weights
        result = {(0, 0): _product(weighted, other.dense)}
        if not self.coded and not other.coded:
            return result
        result |= {(0, right): sums.T for right, sums in enumerate(_by_cell(weighted, other.coded), start=1)}
        if other is not self and self.coded:
            result |= {
                (left, 0): sums for left, sums in enumerate(_by_cell(other.dense * weights, self.coded), start=1)
            }
        for left, first in enumerate(self.coded, start=1):
            scaled = first.scaled(weights)
            for right, second in enumerate(other.coded, start=1):
                if second is first:
                    is_known = self.has_intercept and first.multiplier is None
                    result[left, right] = result[0, right][0] if is_known else first.totals(scaled)
                elif other is not self or right > left:
                    pairs = first.cells * second.n_cells + second.cells
                    table = np.bincount(pairs, second.scaled(scaled), first.n_cells * second.n_cells)
                    result[left, right] = table.reshape(first.n_cells, second.n_cells)
        return result

    def between(self, middle: Array, other: "MatrixBlock") -> Array:
        """x'Mz for each row, with M in slots."""
        n_left, n_right = len(self.dense), len(other.dense)
        result = np.einsum("ij,ij->j", np.dot(middle[:n_left, :n_right], other.dense), self.dense)
        for second in other.coded:
            picked = middle[:n_left, second.slots].take(second.cells, axis=1)
            result += second.scaled(np.einsum("ij,ij->j", picked, self.dense))
        for first in self.coded:
            picked = middle[first.slots, :n_right].T.take(first.cells, axis=1)
            result += first.scaled(np.einsum("ij,ij->j", picked, other.dense))
            for second in other.coded:
                result += first.scaled(second.scaled(middle[first.slots, second.slots][first.cells, second.cells]))
        return result

    def totals_by(self, groups: Array, n_groups: int, values: Array) -> Array:
        """X'v within each group: a row for each slot, and a column for each group."""
        totals = [_by_cell(self.dense, [Coded(groups, slice(0, n_groups), values)])[0].T]
        for coded in self.coded:
            table = np.bincount(coded.cells * n_groups + groups, coded.scaled(values), coded.n_cells * n_groups)
            totals.append(table.reshape(coded.n_cells, n_groups))
        return np.concatenate(totals)


def _weighted_square(columns: Array, roots: Array) -> Array:
    """BLAS halves the work for a matrix times its own transpose. Scaling in strips keeps the copy in cache."""
    strip = max(140_000 // len(columns), 2_000)
    square = np.zeros((len(columns), len(columns)))
    for start in range(0, len(roots), strip):
        rooted = columns[:, start : start + strip] * roots[start : start + strip]
        square += np.dot(rooted, rooted.T)
    return square


def _by_panels(columns: Array, values: Array, weights: Array) -> tuple[Array, Array]:
    """The upper triangle, a few columns at a time, so that their weighted copy stays in cache.

    `values` ride along in the first panel, which spares a reading of the block.
    """
    n_columns = len(columns)
    panel = 8 if n_columns > 12 else 6
    square, lines = np.empty((n_columns, n_columns)), np.empty((panel, len(weights)))
    lines[-1] = values
    for start, stop in pairwise([0, *range(panel - 1, n_columns, panel), n_columns]):
        weighted = np.multiply(columns[start:stop], weights, out=lines[: stop - start])
        product = _product(weighted if start else lines, columns[start:])
        if not start:
            product, totals = product[:-1], product[-1]
        square[start:stop, start:], square[start:, start:stop] = product, product.T
    return totals, square


def _product(left: Array, right: Array) -> Array:
    """BLAS multiplies small matrices without copying them first, so narrow ones are cut into many short pieces."""
    end = left.shape[1] // _SHORT * _SHORT
    if end < 8 * _SHORT or not 0 < len(left) * len(right) <= _NARROW**2:
        return np.dot(left, right.T)
    first, second = (each[:, :end].reshape(len(each), -1, _SHORT).transpose(1, 0, 2) for each in (left, right))
    product = np.add.reduce(first @ second.transpose(0, 2, 1))
    return product if end == left.shape[1] else product + np.dot(left[:, end:], right[:, end:].T)


def _by_cell(columns: Array, groups: list[Coded]) -> list[Array]:
    """For each group, the columns' totals with a row for each cell."""
    n_rows = columns.shape[1]
    if not groups or columns.size < 100_000:
        return [np.array([group.totals(each) for each in columns]).reshape(-1, group.n_cells).T for group in groups]
    from scipy.sparse import csc_array  # Small models should not wait for its import.

    by_row, starts, ones = np.ascontiguousarray(columns.T), np.arange(n_rows + 1), np.ones(n_rows)
    return [csc_array((group.scaled(ones), group.cells, starts), (group.n_cells, n_rows)) @ by_row for group in groups]


def assemble(pieces: Pieces, left: list[slice], right: list[slice]) -> Array:
    """The whole product in slots, given the slots of each side's dense part and groups."""
    if len(left) == len(right) == 1:
        return pieces[0, 0]
    whole = np.zeros((left[-1].stop, right[-1].stop))
    for (row, column), piece in pieces.items():
        if piece.ndim == 1:
            np.fill_diagonal(whole[left[row], right[column]], piece)
        else:
            whole[left[row], right[column]] = piece
            if left is right and row != column:
                whole[left[column], right[row]] = piece.T
    return whole
