"""Rows that are never in memory together. Each pass encodes the parts afresh, and adds up what they answer."""

import math
from collections.abc import Callable, Collection, Iterable
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from countfit.data.columns import Column
from countfit.data.parts.part import Part, changed_rows
from countfit.data.parts.partitioned import Partitioned, Work
from countfit.data.passes import usable_cores
from countfit.data.sums import Collected
from countfit.data.table import Selection, Table
from countfit.design.encode import encode_variable, filter_columns
from countfit.design.encoding import Variable
from countfit.design.model_formula import ModelFormula
from countfit.design.rows import FACTS, POOL, Rows, Total, Unheld, spread_positions
from countfit.design.selection import filter_rows, select_rows
from countfit.families.base import Family
from countfit.formula.bases import Learned
from countfit.formula.evaluate import Interpreter, columns_in
from countfit.formula.tree import Node
from countfit.formula.values import Values
from countfit.numerics.arrays import Array

# The pool of a very wide model has fewer rows, so that it holds no more cells than this.
_POOL_CELLS = 20_000_000


@dataclass(frozen=True)
class Recipe:
    """How a part of the table becomes Rows. The formula's `used` are only the columns that lack values."""

    where: str | None
    formula: ModelFormula
    family: Family
    variables: dict[str, Variable]
    learned: dict[str, Learned]
    whole: bool
    complete: tuple[str, ...]

    def rows_of(self, table: Table, keys: Collection[str], threads: int = 1) -> Rows:
        table.take_as_complete(self.complete)
        selection = filter_rows(table, self.where, fitting=False)
        rows = replace(select_rows(selection, self.formula, self.family, self.learned, threads)[0], whole=self.whole)
        interpreter = Interpreter(rows.selection, self.learned, fitting=False)
        for key, variable in self.variables.items():
            if key in keys and len(rows):
                encode_variable(key, variable, interpreter, rows, strict=True)
        return rows

    def columns(self, table: Table, keys: Collection[str]) -> list[str]:
        formula = self.formula
        nodes = [*formula.amounts, *(variable.node for key, variable in self.variables.items() if key in keys)]
        read = [name for node in nodes for name in columns_in(node, table)]
        return [*read, *formula.used, *filter_columns(self.where, table)]


@dataclass(frozen=True)
class UnheldSelection(Selection):
    table: Partitioned
    n_rows: int = 0

    def __len__(self) -> int:
        return self.n_rows

    def column(self, name: str) -> Column:
        raise self.table.needs_rows("This")


@dataclass(frozen=True)
class Stream:
    table: Partitioned
    recipe: Recipe
    work: Work
    # The number of columns that the fit uses, and each part's number of fitted rows.
    width: int
    sizes: dict[int, int]

    def total(self, function: Callable[[Part], Total], columns: Collection[str]) -> Total:
        wanted = set(map(self.table.require, columns))
        return self.table.total(function, [name for name in self.table.names if name in wanted], self.work, self.width)

    def columns(self, keys: Collection[str] | None = None) -> list[str]:
        return list(dict.fromkeys(self.recipe.columns(self.table, self.recipe.variables if keys is None else keys)))

    def columns_of(self, nodes: Iterable[Node]) -> list[str]:
        return [name for node in nodes for name in columns_in(node, self.table)]

    def pool(self, columns: Collection[str] = ()) -> Table:
        n_rows, size = sum(self.sizes.values()), min(POOL, max(_POOL_CELLS // self.width, 24_000))
        positions = np.arange(n_rows) if n_rows <= size else spread_positions(n_rows, size)
        starts = dict(zip(self.sizes, np.cumsum([0, *self.sizes.values()]).tolist(), strict=False))

        def pick(part: Part) -> Array:
            rows, start = self.recipe.rows_of(part, ()), starts.get(part.number, 0)
            if len(rows) != self.sizes.get(part.number, 0):
                raise changed_rows()
            own = positions[slice(*np.searchsorted(positions, [start, start + len(rows)]))] - start
            return own if rows.selection.positions is None else rows.selection.positions[own]

        clusters = self.columns_of(node for way in self.recipe.formula.clusters for node in way)
        wanted = list(dict.fromkeys(map(self.table.require, [*self.columns(), *clusters, *columns])))
        return self.table.gather(pick, wanted, self.work, self.width)

    @cached_property
    def usual_pool(self) -> Table:
        return self.pool()

    def __getstate__(self) -> dict[str, Any]:
        """A sample is no part of a question that is sent to a cluster."""
        return {name: value for name, value in vars(self).items() if name != "usual_pool"}


class Streamed(Rows):
    """`edits` change each part once it is encoded, each reading some variables."""

    is_streamed: ClassVar[bool] = True
    stream: Stream
    edits: tuple[tuple[Callable[[Rows], Rows], Collection[str] | None], ...]

    def __init__(self, stream: Stream, facts: dict[str, Any], shape: Rows, edits: Any = ()) -> None:
        vars(self).update(vars(shape), stream=stream, edits=edits, _facts=facts)
        vars(self)["selection"] = UnheldSelection(stream.table, None, facts["n_rows"])

    @classmethod
    def of(cls, stream: Stream, edits: Any = ()) -> "Streamed":
        """With one pass for its facts."""
        keys = stream.recipe.variables
        facts, shapes = stream.total(
            lambda part: described(_edited(stream.recipe.rows_of(part, keys), edits)), stream.columns()
        )
        return cls(stream, facts, outline(shapes.items[0], stream.table), edits)

    def columns(self, variables: Collection[str] | None = None) -> list[str]:
        return self.stream.columns(self._keys(variables))

    def _keys(self, variables: Collection[str] | None) -> Collection[str]:
        needs = [variables, *(own for _, own in self.edits)]
        if any(own is None for own in needs):
            return self.stream.recipe.variables
        return {key for own in needs for key in own or ()}

    def beside(self, part: Rows) -> Rows:
        return self.of_part(part.selection.table)

    def of_part(self, table: Table, variables: Collection[str] | None = None) -> Rows:
        return _edited(self.stream.recipe.rows_of(table, self._keys(variables)), self.edits)

    def over(
        self, function: Callable[[Rows], Total], variables: Collection[str] | None = None, columns: Collection[str] = ()
    ) -> Total:
        def of_part(part: Part) -> list[Any]:
            rows = self.of_part(part, variables)
            return [len(rows), rows.fact("count"), function(rows)] if len(rows) else [0, 0.0, None]

        n_rows, count, result = self.stream.total(of_part, [*self.columns(variables), *columns]) or [0, 0.0, None]
        # Checksums see more, but not on Dask, nor in a column that a filter spares some part from reading.
        if n_rows != len(self) or not math.isclose(count, self.fact("count"), rel_tol=1e-9):
            raise changed_rows()
        return result

    def mapped(self, function: Callable[[Rows], Rows], variables: Collection[str] | None = None) -> Rows:
        edits = (*self.edits, (function, variables))
        shape = self.on_pool(lambda pool: shape_of(function(pool.take(np.arange(1)))))
        return Streamed(self.stream, self._facts, outline(shape, self.stream.table), edits)

    def with_offset(self, part: str, offset: Any) -> Rows:
        """Only a constant can be given for all the parts at once."""
        edits = (*self.edits, (lambda rows: rows.with_offset(part, offset), ()))
        changed = copy(self)
        vars(changed).update(offsets=self.offsets | {part: float(offset)}, edits=edits)
        return changed

    def on_pool(self, function: Callable[[Rows], Total], columns: Collection[str] = ()) -> Total:
        """Where the pool stays on a cluster, further `columns` must be named now."""
        pool = self.stream.pool(columns) if columns else self.stream.usual_pool
        if isinstance(pool, Partitioned):
            return pool.total(lambda part: function(self.of_part(part.inner)), pool.names, Work(progress=False), 0)
        if "_pool" not in vars(self):
            vars(self)["_pool"] = replace(self.of_part(pool), threads=self.stream.work.threads or usable_cores())
        return function(vars(self)["_pool"])

    def sample(self, most: int) -> Rows:
        if not isinstance(pool := self.stream.usual_pool, Partitioned):
            return self.on_pool(lambda held: held.sample(most))
        stream = replace(self.stream, table=pool, work=Work(progress=False))
        vars(stream)["usual_pool"] = pool
        return Streamed.of(stream, (*self.edits, (lambda held: held.sample(most), ())))

    def take(self, positions: Array) -> Rows:
        raise self.stream.table.needs_rows("This")

    def lacks_values(self, column: str) -> bool:
        return column in self.stream.recipe.formula.used

    def require_in_memory(self, what: str, instead: str = "") -> None:
        raise self.stream.table.needs_rows(what, instead)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_pool"}


def values_in(rows: Rows, of_part: Callable[[Rows], tuple[Array, Array | None]], columns: Collection[str]) -> Values:
    """`of_part` makes some values and their frequencies from these columns."""
    return Values(lambda question: rows.over(lambda part: question(*of_part(part)), (), columns), not rows.is_streamed)


def _edited(rows: Rows, edits: Any) -> Rows:
    for edit, _ in edits if len(rows) else ():
        rows = edit(rows)
    return rows


def described(rows: Rows) -> list[Any]:
    """The facts of a part, and its shape."""
    return [{name: rows.fact(name) for name in FACTS}, Collected((shape_of(rows),), 1)] if len(rows) else [None, None]


def shape_of(rows: Rows) -> dict[str, Any]:
    """Which columns there are, without their values."""

    def blank(values: Any) -> Any:
        return ... if np.ndim(values) else values

    return {
        "numbers": {key: len(columns) for key, columns in rows.numbers.items()},
        "n_levels": dict(rows.n_levels),
        "offsets": {part: blank(offset) for part, offset in rows.offsets.items()},
        "others": {name: blank(getattr(rows, name)) for name in ("trials", "y", "freq", "weight", "whole")},
    }


def outline(shape: dict[str, Any], table: Partitioned) -> Rows:
    unheld: Any = Unheld(table)
    return Rows(
        Selection(table),
        1,
        {key: [unheld] * width for key, width in shape["numbers"].items()},
        dict.fromkeys(shape["n_levels"], unheld),
        shape["n_levels"],
        {part: Unheld(table, part) if offset is ... else offset for part, offset in shape["offsets"].items()},
        **{name: unheld if value is ... else value for name, value in shape["others"].items()},
    )
