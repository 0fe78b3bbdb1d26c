"""One linear predictor: a model matrix seen in the solver's coordinates."""

from copy import copy
from typing import Any

import numpy as np

from countfit.design.blocks import MatrixBlock, Pieces, assemble
from countfit.design.coordinates import Coordinates
from countfit.design.matrix import ModelMatrix
from countfit.design.rows import Rows, Unheld
from countfit.families.inputs import FAR
from countfit.numerics.arrays import Array, Reals

# A direction to infinity moves the rows it separates by about 1, and the others by rounding error.
_MOVED = 1e-6
# Blocks of a matrix with up to this many entries are kept between passes.
_CACHED_ENTRIES = 1 << 20


class Design:
    def __init__(self, matrix: ModelMatrix, coordinates: Coordinates, offset: Reals = None) -> None:
        self.matrix, self.coordinates, self.offset = matrix, coordinates, offset
        self.size = len(coordinates.kept)
        n_dense, n_spare = len(matrix.dense_columns), len(coordinates.replaced)
        self.width = n_dense + n_spare + len(matrix.group_sizes)
        self.slot_ranges = [slice(0, n_dense + n_spare)]
        for n_cells in matrix.group_sizes:
            self.slot_ranges.append(slice(self.slot_ranges[-1].stop, self.slot_ranges[-1].stop + n_cells))
        self._columns_to_slots = self._parameters_to_slots = None
        if matrix.group_sizes or not coordinates.is_plain:
            self._columns_to_slots, self._parameters_to_slots = self._slot_maps()
        self._replacements = [self.column_slots(vector) for vector in coordinates.replaced.values()]
        self._directions = [self.column_slots(direction) for direction in coordinates.directions]
        self._cache: dict[tuple[int, int], MatrixBlock] | None = None
        if len(matrix.rows) * self.width <= _CACHED_ENTRIES:
            self._cache = {}

    def with_coordinates(self, coordinates: Coordinates) -> "Design":
        return Design(self.matrix, coordinates, self.offset)

    def on(self, part: Rows) -> "Design":
        """On a part of a stream."""
        design = copy(self)
        design.matrix, design._cache = self.matrix.on(part), None
        if isinstance(offset := self.offset, Unheld):
            design.offset = part.offsets[offset.key]
        return design

    def _slot_maps(self) -> tuple[Any, Any]:
        """Matrices that spread centred coefficients, and parameters, over the slots."""
        matrix, coordinates = self.matrix, self.coordinates
        n_dense, n_columns = len(matrix.dense_columns), len(coordinates.centres)
        entries = [(np.arange(n_dense), np.array(matrix.dense_columns, dtype=int), np.ones(n_dense))]
        if matrix.group_sizes:
            cells, columns = matrix.cell_columns()
            # Codes have no centre. That of a column which was fitted as numbers comes off the intercept.
            centred = np.intersect1d(columns, np.flatnonzero(coordinates.centres))
            entries.append((self.slot_ranges[0].stop + cells, columns, np.ones(len(cells))))
            entries.append((np.zeros_like(centred), centred, -coordinates.centres[centred]))
        slots, columns, values = map(np.concatenate, zip(*entries, strict=True))
        replaced = np.array(list(coordinates.replaced), dtype=int)
        own = ~np.isin(columns, replaced)
        spares = n_dense + np.arange(len(replaced)), replaced, np.ones(len(replaced))
        shape = (self.slot_ranges[-1].stop, n_columns)
        with_spares = _matrix(*map(np.append, (slots[own], columns[own], values[own]), spares), shape=shape)
        return _matrix(slots, columns, values, shape=shape), with_spares[:, coordinates.kept]

    def column_slots(self, centred: Array) -> Array:
        return centred if self._columns_to_slots is None else self._columns_to_slots @ centred

    def slots(self, parameters: Array) -> Array:
        return parameters if self._parameters_to_slots is None else self._parameters_to_slots @ parameters

    def gathered(self, by_slot: Array) -> Array:
        """Totals by slot as totals by parameter."""
        return by_slot if self._parameters_to_slots is None else self._parameters_to_slots.T @ by_slot

    def crossed(self, other: "Design", pieces: Pieces) -> Array:
        """X'WZ by parameter, from its pieces summed over the blocks."""
        return other.gathered(self.gathered(assemble(pieces, self.slot_ranges, other.slot_ranges)).T).T

    def spread(self, other: "Design", matrix: Array) -> Array:
        """A matrix by the parameters of both designs as one by their slots."""
        return other.slots(self.slots(matrix).T).T

    def block(self, span: slice) -> MatrixBlock:
        if self._cache is not None and (span.start, span.stop) in self._cache:
            return self._cache[span.start, span.stop]
        block = self.matrix.block(span, self.coordinates.centres, len(self._replacements))
        if self._replacements:
            spare = block.dense[len(self.matrix.dense_columns) :]
            spare[:] = 0.0
            spare[:] = [block.times(slots) for slots in self._replacements]
        if self._cache is not None:
            self._cache[span.start, span.stop] = block
        return block

    def sides(self, block: MatrixBlock, pushes: Array | None = None) -> Reals:
        """-1 or 1 for a row whose predictor is infinite, else 0; None if no estimate is infinite."""
        sides = None
        for place, direction in enumerate(self._directions):
            move = block.times(direction) + (0.0 if pushes is None else pushes[place])
            side = np.sign(move) * (np.abs(move) > _MOVED)
            sides = side if sides is None else np.where(sides == 0, side, sides)[()]
        return sides

    def predictor(self, block: MatrixBlock, offset: Reals, slots: Array, sides: Reals) -> Reals:
        eta = block.times(slots)
        if offset is not None:
            eta += offset
        return eta if sides is None else np.where(sides == 0, eta, FAR * sides)[()]


def _matrix(slots: Array, columns: Array, values: Array, *, shape: tuple[int, int]) -> Any:
    if shape[0] * shape[1] > 10_000:
        from scipy.sparse import csc_array  # Small models should not wait for its import.

        return csc_array((values, (slots, columns)), shape=shape)
    matrix = np.zeros(shape)
    matrix[slots, columns] = values
    return matrix
