"""A model matrix that is never held whole: it decides how to store each column, and builds blocks."""

import math
from copy import copy
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from countfit.data.sums import Extremes
from countfit.design.blocks import Coded, MatrixBlock
from countfit.design.encoding import Layout, Members
from countfit.design.indicators import with_indicators_coded
from countfit.design.rows import Centring, Rows, spread_positions
from countfit.errors import CountfitError
from countfit.numerics.arrays import Array, adjacent_lines

# Small categories share one code while their combinations fit in this many cells.
_SHARED_CELLS = 256
# Up to this many columns, indicators are cheaper dense than coded.
_DENSE_COLUMNS = 6
# Below this many multiplications for X'X, the bookkeeping of codes costs more than it saves.
_DENSE_WORK = 2e7
_STACKED_FROM = 20_000


@dataclass
class _Product:
    """The columns that multiply the same numbers by the levels of the same categories."""

    numbers: Members
    factors: tuple[str, ...]
    columns: list[int] = field(default_factory=list)
    levels: list[list[int]] = field(default_factory=list)

    @property
    def is_one_category(self) -> bool:
        return len(self.factors) == 1 and not self.numbers


@dataclass
class _Group:
    """Products that share one cell code, over all of `factors`."""

    numbers: Members
    factors: tuple[str, ...]
    products: list[_Product]


@dataclass
class _Flags:
    """The dense columns that are each one level of one category. A block fills them all at once."""

    keys: list[str]
    levels: Array
    columns: Array
    slots: Array


class ModelMatrix:
    def __init__(self, layout: Layout, rows: Rows, centring: tuple[Centring, ...] = (), *, dense: bool = False) -> None:
        is_coded = not dense and not centring and len(rows) * len(layout.columns) ** 2 > _DENSE_WORK
        self._columns = list(layout.columns)
        if is_coded and not rows.is_streamed and len(layout.columns) > _DENSE_COLUMNS:
            rows, self._columns = with_indicators_coded(layout, rows, _DENSE_COLUMNS)
        self.layout, self.rows, self._centring = layout, rows, centring
        products: dict[tuple[Members, tuple[str, ...]], _Product] = {}
        for column, members in enumerate(self._columns):
            numbers = tuple(member for member in members if member[0] not in rows.codes)
            factors = tuple(key for key, _ in members if key in rows.codes)
            product = products.setdefault((numbers, factors), _Product(numbers, factors))
            product.columns.append(column)
            product.levels.append([level for key, level in members if key in rows.codes])
        self._products = list(products.values())

        self._groups = self._coded_groups() if is_coded else []
        coded = {id(product) for group in self._groups for product in group.products}
        uncoded = [product for product in self._products if id(product) not in coded]
        self.dense_columns = sorted(column for product in uncoded for column in product.columns)
        self._slot_of = {column: slot for slot, column in enumerate(self.dense_columns)}
        self._dense = [product for product in uncoded if not product.is_one_category]
        self._flags = self._as_flags([product for product in uncoded if product.is_one_category])
        self.group_sizes = [self._n_cells(group.factors) for group in self._groups]
        self._group_cells, self._stacked = self._all_cells(), self._stacks()

    def _as_flags(self, products: list[_Product]) -> _Flags | None:
        if not products:
            return None
        columns = np.array([column for product in products for column in product.columns])
        keys = [product.factors[0] for product in products for _ in product.columns]
        levels = np.array([level for product in products for level in product.levels])
        return _Flags(keys, levels, columns, np.searchsorted(self.dense_columns, columns))

    def on(self, part: Rows) -> "ModelMatrix":
        """On a part of a stream, stored as for the whole so that their sums add up."""
        matrix = copy(self)
        matrix.rows = part
        matrix._group_cells, matrix._stacked = matrix._all_cells(), matrix._stacks()
        return matrix

    def _stacks(self) -> tuple[list[tuple[slice, Array]], list[_Product]]:
        """Neighbouring columns that are lines of one array, as pandas holds them, and the other dense products.

        A block copies such a run in one call. With a call for each column, threads spend their time on the GIL.
        """
        if len(self.rows) < _STACKED_FROM:
            return [], self._dense
        plain = {
            product.columns[0]: self.rows.numbers[product.numbers[0][0]][product.numbers[0][1]]
            for product in self._dense
            if len(product.numbers) == 1 and not product.factors
        }
        stacks = list(adjacent_lines(plain))
        taken = {column for columns, _ in stacks for column in range(columns.start, columns.stop)}
        return stacks, [product for product in self._dense if product.columns[0] not in taken]

    def _all_cells(self) -> list[Array]:
        return [
            self._cells(group.factors, slice(None), np.min_scalar_type(-size))
            for group, size in zip(self._groups, self.group_sizes, strict=True)
            if not self.rows.is_streamed
        ]

    def _n_cells(self, factors: tuple[str, ...]) -> int:
        return math.prod(self.rows.n_levels[key] for key in factors)

    def _coded_groups(self) -> list[_Group]:
        groups: list[_Group] = []
        with_factors = [product for product in self._products if product.factors]
        for product in sorted(with_factors, key=lambda product: -self._n_cells(product.factors)):
            if self._n_cells(product.factors) > max(_SHARED_CELLS, 8 * len(product.columns)):
                # A high-order interaction of two-level categories has many cells, and one column.
                continue
            for group in groups:
                factors = tuple(dict.fromkeys(group.factors + product.factors))
                if group.numbers == product.numbers and (
                    factors == group.factors or self._n_cells(factors) <= _SHARED_CELLS
                ):
                    group.factors = factors
                    group.products.append(product)
                    break
            else:
                groups.append(_Group(product.numbers, product.factors, [product]))
        widths = [sum(len(each.columns) for each in group.products) for group in groups]
        # Every two groups cost a table, which for many narrow ones is dearer than multiplying their columns.
        fewest = _DENSE_COLUMNS * (2 if sum(width <= 2 * _DENSE_COLUMNS for width in widths) > 4 else 1)
        return [group for group, width in zip(groups, widths, strict=True) if width > fewest]

    def _cells(self, factors: tuple[str, ...], span: slice, dtype: Any) -> Array:
        cells = self.rows.codes[factors[0]][span].astype(dtype, copy=len(factors) > 1)
        for key in factors[1:]:
            cells *= np.array(self.rows.n_levels[key]).astype(dtype)
            cells += self.rows.codes[key][span]
        return cells

    def block(self, span: slice, centres: Array, spare: int) -> MatrixBlock:
        """The rows in `span`, with `spare` dense columns after the others left for the caller to fill."""
        n_dense = len(self.dense_columns)
        dense = np.empty((n_dense + spare, span.stop - span.start))
        stacked, others = self._stacked
        for columns, values in stacked:
            first = self._slot_of[columns.start]
            np.subtract(values[:, span], centres[columns, None], out=dense[first : first + len(values)], dtype=float)
        if flags := self._flags:
            codes = np.array([self.rows.codes[key][span] for key in flags.keys])
            dense[flags.slots] = codes == flags.levels.astype(codes.dtype)
            if (shifts := centres[flags.columns]).any():
                dense[flags.slots] -= shifts[:, None]
        for product in others:
            multiplier = _multiplier(self.rows, product.numbers, span)
            if product.factors:
                for column, levels in zip(product.columns, product.levels, strict=True):
                    chosen = self.rows.codes[product.factors[0]][span] == levels[0]
                    for key, level in zip(product.factors[1:], levels[1:], strict=True):
                        chosen &= self.rows.codes[key][span] == level
                    dense[self._slot_of[column]] = chosen if multiplier is None else chosen * multiplier
            elif multiplier is None:
                dense[0] = 1.0
            else:
                column = product.columns[0]
                np.subtract(multiplier, centres[column], out=dense[self._slot_of[column]], dtype=float)

        for centring in self._centring:
            dense[:n_dense] -= centring.of(span)
        coded, start = [], n_dense + spare
        for group, cells, size in zip(self._groups, self._group_cells, self.group_sizes, strict=True):
            multiplier = _multiplier(self.rows, group.numbers, span)
            coded.append(Coded(cells[span].astype(np.intp), slice(start, start + size), multiplier))
            start += size
        return MatrixBlock(
            dense, coded, self.layout.is_constant and not (self._centring and n_dense), self.layout.has_intercept
        )

    def cell_columns(self) -> tuple[Array, Array]:
        """Pairs of a cell, counted through all groups, and a column that is non-zero in it."""
        cells, columns, start = [], [], 0
        for group, size in zip(self._groups, self.group_sizes, strict=True):
            shape = [self.rows.n_levels[key] for key in group.factors]
            levels_of = dict(zip(group.factors, np.unravel_index(np.arange(size), shape), strict=True))
            for product in group.products:
                table = np.full([self.rows.n_levels[key] for key in product.factors], -1)
                table[tuple(np.array(product.levels).T)] = product.columns
                column = table[tuple(levels_of[key] for key in product.factors)]
                cells.append(start + np.flatnonzero(column >= 0))
                columns.append(column[column >= 0])
            start += size
        return np.concatenate(cells), np.concatenate(columns)

    @property
    def categories(self) -> list[list[int]]:
        """The columns of each category on its own, no two of which are 1 in the same row."""
        return [product.columns for product in self._products if product.is_one_category]

    @property
    def indicators(self) -> Array:
        """Which columns hold only 0 and 1 by construction."""
        flags = [all(key in self.rows.codes for key, _ in members) for members in self._columns]
        return np.array(flags, dtype=bool)

    def measure(self) -> tuple[Array, Array]:
        """A centre for each column, and how far its values reach from there. A sample is good enough."""
        n_columns = len(self.layout.columns)
        centres, reach = np.zeros(n_columns), np.ones(n_columns)
        products = [product for product in self._products if product.numbers]
        if not products:
            return centres, reach

        def on_sample(rows: Rows) -> Array:
            sample = slice(None) if len(rows) < 8192 else spread_positions(len(rows), 2048)
            values = np.array([_multiplier(rows, product.numbers, sample) for product in products], dtype=float)
            sums, lows, highs = (each.reduce(values, axis=1) for each in (np.add, np.minimum, np.maximum))
            return np.array([sums / values.shape[1], lows, highs])

        def on_all(rows: Rows) -> dict[int, Extremes]:
            return {place: Extremes.of(_multiplier(rows, products[place].numbers, slice(None))) for place in flat}

        sampled = self.rows.on_pool(on_sample).T.tolist()
        flat = [place for place, (_, low, high) in enumerate(sampled) if low == high]
        extremes = self.rows.over(on_all, self.layout.variables) if flat else {}
        for place, (product, (mean, low, high)) in enumerate(zip(products, sampled, strict=True)):
            # Only an intercept can take up the shift.
            centre = min(max(mean, low), high) if self.layout.has_intercept and not product.factors else 0.0
            if place in extremes:
                low, high = extremes[place].low, extremes[place].high
            distance = max(high - centre, centre - low) or 1.0
            if not 1e-120 < distance < 1e120:
                raise CountfitError(
                    f"The values of {self.layout.names[product.columns[0]]} vary by about {distance:.0e}, and "
                    "squares of such numbers cannot be held. Change the column's unit."
                )
            for column in product.columns:
                centres[column], reach[column] = centre, distance
        return centres, reach


def _multiplier(rows: Rows, numbers: Members, span: Array | slice) -> Any:
    if not numbers:
        return None
    first, *others = (rows.numbers[key][place][span] for key, place in numbers)
    for other in others:
        first = np.multiply(first, other, dtype=float)
    return first


def dense_columns(layout: Layout, rows: Rows) -> Array:
    """The whole matrix, with a line for each column."""
    return ModelMatrix(layout, rows, dense=True).block(slice(0, len(rows)), np.zeros(len(layout.columns)), 0).dense
