"""Independent rows, each with one linear predictor per part of its family."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from countfit.data import passes
from countfit.data.sums import Citation
from countfit.design.blocks import MatrixBlock
from countfit.design.coordinates import Coordinates
from countfit.design.design import Design
from countfit.design.encoding import NO_COLUMNS, Layout
from countfit.design.matrix import ModelMatrix
from countfit.design.rows import Rows, part_of
from countfit.families.base import Family
from countfit.families.inputs import FAR, Counts, Predictors
from countfit.numerics.arrays import Array, Reals

Total = TypeVar("Total")

# A block's dense columns should stay in cache, yet each NumPy call should outlast a hand-over of the GIL.
_BLOCK_ENTRIES = 500_000
_BLOCK_ROWS = (2_000, 50_000)


@dataclass(slots=True)
class Block:
    """Some rows, ready for a family."""

    span: slice
    matrices: dict[str, MatrixBlock]
    # For the parts with an infinite estimate: the side, -1, 0 or 1, to which each row has gone.
    sides: dict[str, Reals]
    counts: Any
    weight: Array | None
    # How many rows of the data each row stands for.
    frequency: Reals
    offsets: dict[str, Reals]
    trials: Reals

    def __len__(self) -> int:
        return self.span.stop - self.span.start

    @property
    def own_weight(self) -> Reals:
        """The weight of one row of the data, without its `freq`."""
        return 1.0 if self.weight is None else self.weight / self.frequency

    def filled(self, values: Reals) -> Array:
        return values if isinstance(values, np.ndarray) and values.ndim else np.full(len(self), values)

    def weighted(self, values: Reals) -> Array:
        return self.filled(values) if self.weight is None else values * self.weight

    def sum(self, values: Reals) -> Reals:
        """The weighted sum over the rows, which are the last axis."""
        values = self.filled(values)
        return np.add.reduce(values, axis=-1) if self.weight is None else np.dot(values, self.weight)


@dataclass(frozen=True)
class Model:
    """A family, the rows, and a design for each part. The parameters are those of each design in turn."""

    family: Family
    rows: Rows
    designs: dict[str, Design]
    # The weight of a log barrier that keeps the count predictor positive, under the links that need one.
    barrier: float = 0.0

    @classmethod
    def build(
        cls,
        family: Family,
        rows: Rows,
        layouts: dict[str, Layout],
        coordinates: dict[str, Coordinates] | None = None,
    ) -> "Model":
        designs = {}
        for part in family.parts:
            matrix = ModelMatrix(layouts[part], rows, rows.centring if part == "count" else ())
            offset = rows.offsets.get(part)
            if part == "count" and rows.shift is not None:
                offset = rows.shift if offset is None else offset + rows.shift
            chosen = Coordinates.plain(*matrix.measure()) if coordinates is None else coordinates[part]
            designs[part] = Design(matrix, chosen, offset)
        return cls(family, rows, designs)

    @property
    def coordinates(self) -> dict[str, Coordinates]:
        return {part: design.coordinates for part, design in self.designs.items()}

    def with_coordinates(self, changed: dict[str, Coordinates]) -> "Model":
        designs = {part: self.designs[part].with_coordinates(chosen) for part, chosen in changed.items()}
        return replace(self, designs=self.designs | designs)

    def with_family(self, family: Family) -> "Model":
        """The same designs under a family that has some or all of their parts."""
        return replace(self, family=family, designs={part: self.designs[part] for part in family.parts})

    def with_weight(self, weight: Array) -> "Model":
        return replace(self, rows=replace(self.rows, weight=weight))

    def holding_dispersion(self, point: Array) -> "Model":
        """For a GLM: the model whose only parameters are the count part's, which come first in `point`."""
        design = self.designs.get("dispersion")
        if design is None or not design.matrix.layout.columns or not self.is_glm:
            return self
        directions = design.coordinates.directions
        value = FAR * np.sign(directions[0][0]) if directions else point[self.places["dispersion"]][0]
        if design.offset is None:
            rows = self.rows.with_offset("dispersion", value)
        else:
            rows = self.rows.mapped(lambda part: part.with_offset("dispersion", value + part.offsets["dispersion"]), ())
        nothing = Coordinates.plain(np.zeros(0), np.zeros(0))
        held = Design(ModelMatrix(NO_COLUMNS, rows), nothing, rows.offsets["dispersion"])
        return replace(self, rows=rows, designs=self.designs | {"dispersion": held})

    @property
    def layouts(self) -> dict[str, Layout]:
        return {part: design.matrix.layout for part, design in self.designs.items()}

    def on_rows(self, positions: Array) -> "Model":
        return Model.build(self.family, self.rows.take(positions), self.layouts, self.coordinates)

    def on_sample(self, most: int) -> "Model":
        return Model.build(self.family, self.rows.sample(most), self.layouts, self.coordinates)

    def on(self, part: Rows) -> "Model":
        """On what `Rows.over` gives. A design may be that of another fit, with rows of its own."""
        if not self.rows.is_streamed:
            return self
        designs = {
            name: design.on(design.matrix.rows.beside(part) if self._is_foreign(design) else part)
            for name, design in self.designs.items()
        }
        return replace(self, rows=part, designs=designs)

    def _is_foreign(self, design: Design) -> bool:
        return getattr(design.matrix.rows, "stream", None) is not getattr(self.rows, "stream", None)

    def over(self, function: Callable[["Model"], Total], columns: Collection[str] = ()) -> Total:
        """`function` of this model on rows in memory or, where they are streamed, its sum over their parts."""
        if not self.rows.is_streamed:
            return function(self)
        variables = set().union(*(layout.variables for layout in self.layouts.values()))
        foreign = (design.matrix.rows for design in self.designs.values() if self._is_foreign(design))
        columns = [*columns, *(name for rows in foreign for name in rows.columns())]
        return self.rows.over(lambda part: function(self.on(part)), variables, columns)

    def citation(self, at_fault: Callable[[Block], Reals]) -> Citation:
        return self.over(lambda part: part.rows.selection.citation(part.per_row(at_fault)))

    @cached_property
    def places(self) -> dict[str, slice]:
        """Where each part's parameters lie among all of them."""
        places, start = {}, 0
        for part, design in self.designs.items():
            places[part] = slice(start, start + design.size)
            start += design.size
        return places

    @property
    def size(self) -> int:
        return sum(design.size for design in self.designs.values())

    @property
    def is_glm(self) -> bool:
        """As in R, a GLM's standard errors use the expected information, and hold any dispersion as it is."""
        dispersion = self.designs.get("dispersion")
        return self.family.is_glm and (dispersion is None or dispersion.matrix.layout.is_constant)

    def lifted(self, simpler: "Model", point: Array) -> Array:
        """A point of a model with fewer parts as a point of this one, the other parts at 0."""
        lifted = np.zeros(self.size)
        for part, place in simpler.places.items():
            lifted[self.places[part]] = point[place]
        return lifted

    def lowered(self, simpler: "Model", point: Array) -> Array:
        """The inverse of `lifted`."""
        return np.concatenate([point[self.places[part]] for part in simpler.places])

    def centred(self, point: Array) -> dict[str, Array]:
        return {part: self.designs[part].coordinates.centred(point[place]) for part, place in self.places.items()}

    def point(self, centred: dict[str, Array]) -> Array:
        """The inverse of `centred`, which carries a point from one set of coordinates to another."""
        return np.concatenate([design.coordinates.parameters(centred[part]) for part, design in self.designs.items()])

    @cached_property
    def spans(self) -> list[slice]:
        width = sum(design.width for design in self.designs.values())
        fewest, most = _BLOCK_ROWS
        # Each block pays for a table of every two categories, whatever its length.
        stretch = 2 if sum(len(design.matrix.group_sizes) for design in self.designs.values()) > 2 else 1
        return passes.spans(len(self.rows), stretch * min(max(_BLOCK_ENTRIES // max(width, 1), fewest), most))

    @cached_property
    def _only_block(self) -> Block:
        return self._block(self.spans[0])

    def _block(self, span: slice) -> Block:
        matrices = {part: design.block(span) for part, design in self.designs.items()}
        rows = self.rows
        pushes = None if rows.pushes is None else rows.pushes[:, span]
        sides = {
            part: design.sides(matrices[part], pushes)
            for part, design in self.designs.items()
            if design.coordinates.directions
        }
        counts = None if rows.y is None else Counts(rows.y[span], whole=rows.whole)
        frequency = 1.0 if rows.freq is None else rows.freq[span]
        offsets = {part: part_of(design.offset, span) for part, design in self.designs.items()}
        return Block(
            span, matrices, sides, counts, part_of(rows.weight, span), frequency, offsets, part_of(rows.trials, span)
        )

    def total(self, function: Callable[[Block], Total]) -> Total:
        """One pass over the data: the sum of `function` over the blocks."""
        if self.rows.is_streamed:
            return self.over(lambda part: part.total(function))
        if len(self.spans) == 1:
            return function(self._only_block)
        return passes.total(lambda span: function(self._block(span)), self.spans, self.rows.threads)

    def each(self, function: Callable[[Block], Total]) -> Iterator[Total]:
        self.rows.require_in_memory("A value for every row")
        return passes.each(lambda span: function(self._block(span)), self.spans, self.rows.threads)

    def per_row(self, function: Callable[[Block], Reals]) -> Array:
        """One value for each row, along the last axis."""
        return np.concatenate(list(self.each(lambda block: block.filled(function(block)))), axis=-1)

    def sides(self, part: str) -> Array:
        """For each row, the side to which a part's predictor has run off: -1, 0 or 1."""
        return self.per_row(lambda block: block.sides.get(part, 0.0))

    def at(self, point: Array) -> Callable[[Block], Predictors]:
        """The function that gives a block's predictors at `point`."""
        slots = {part: self.designs[part].slots(point[place]) for part, place in self.places.items()}

        def predictors(block: Block) -> Predictors:
            etas = {
                part: design.predictor(block.matrices[part], block.offsets[part], slots[part], block.sides.get(part))
                for part, design in self.designs.items()
            }
            etas["count"] = block.filled(etas["count"])
            return Predictors(**etas, trials=block.trials)

        return predictors

    def quadratic(self, matrix: Array, own: Array | None = None) -> Callable[[Block, str, str], Array]:
        """The function that gives x'Mz in each row of a block, for two parts and their corner of `matrix`.

        `own` is added for the count part: the variance of each row's group effects.
        """
        middles = {
            (left, right): first.spread(second, matrix[self.places[left], self.places[right]])
            for left, first in self.designs.items()
            for right, second in self.designs.items()
        }

        def of_block(block: Block, left: str, right: str) -> Array:
            values = block.matrices[left].between(middles[left, right], block.matrices[right])
            return values + own[block.span] if own is not None and left == right == "count" else values

        return of_block

    def summed(self, block: Block, by_part: dict[str, Reals]) -> Array:
        """X'v of a block over all the parameters. A part without values gets zeros."""
        return np.concatenate(
            [
                design.gathered(block.matrices[part].totals(block.filled(by_part[part])))
                if part in by_part
                else np.zeros(design.size)
                for part, design in self.designs.items()
            ]
        )

    def gram(self, part: str, weights: Callable[[Block], Reals]) -> tuple[Array, float]:
        """X'WX of one part, and the sum of the weights."""

        def of_block(block: Block) -> list[Any]:
            row_weights = block.filled(weights(block)).astype(float, copy=False)
            matrix = block.matrices[part]
            return [matrix.cross(matrix, row_weights), row_weights.sum()]

        pieces, weight = self.total(of_block)
        return self.designs[part].crossed(self.designs[part], pieces), float(weight)
