"""The first passes over a table in parts: its rows, types, knots and levels, as if it were whole."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from countfit.data.columns import Column, Factor, level_name
from countfit.data.parts.joining import Piece, joined
from countfit.data.parts.part import Gathered, Part, Picks, Place, distinct_findings
from countfit.data.parts.partitioned import Partitioned, Work
from countfit.data.sums import Citation, Collected
from countfit.data.table import Selection
from countfit.design.encode import FittedData, declared_categories, evaluated, filter_columns
from countfit.design.encoding import MAX_COLUMNS, Encoding, Variable, part_layouts
from countfit.design.levels import learn_levels, require_levels
from countfit.design.model_formula import ModelFormula
from countfit.design.rows import Rows
from countfit.design.selection import Dropped, filter_rows, require_some_rows, require_something_to_fit, select_rows
from countfit.design.spec import ModelSpec
from countfit.design.streamed import Recipe, Stream, Streamed, UnheldSelection, described, outline, values_in
from countfit.families.base import Family
from countfit.formula import operators
from countfit.formula.bases import Learned
from countfit.formula.evaluate import LEARNING_FUNCTIONS, Interpreter, columns_in, finite_values
from countfit.formula.tree import Call, Node
from countfit.formula.values import Values
from countfit.numerics.arrays import Array


@dataclass(frozen=True)
class _Tally:
    """A variable and, for a category, a row for each level with its number of rows."""

    variable: Variable
    levels: Piece | None = None
    sizes: Any = None

    def __add__(self, other: "_Tally") -> "_Tally":
        if self.levels is None or other.levels is None or self.levels.is_crowded:
            return self
        both = joined([self.levels, other.levels])
        assert isinstance(both.values, Factor)
        sizes = np.bincount(both.values.codes, np.append(self.sizes, other.sizes), len(both.values.levels))
        return _Tally(self.variable, replace(both, values=replace(both.values, codes=np.arange(len(sizes)))), sizes)


def encode_streamed(
    spec: ModelSpec, formula: ModelFormula, family: Family, table: Partitioned, known: Encoding | None = None
) -> tuple[Encoding, FittedData, Dropped]:
    """With `known`, the levels and knots are those of an earlier fit."""
    survey = _Survey(spec, formula, family, table, known)
    return table.settled(survey.run, survey.columns, survey.work)


class _Survey:
    def __init__(
        self, spec: ModelSpec, formula: ModelFormula, family: Family, table: Partitioned, known: Encoding | None
    ) -> None:
        self.spec, self.formula, self.family, self.table, self.known = spec, formula, family, table, known
        self.declared = {} if known else declared_categories(spec, formula.variables, table)
        self.filtering = filter_columns(spec.where, table)
        self.columns = list(dict.fromkeys([*map(table.require, formula.used), *self.filtering]))
        self.work = Work(spec.threads, spec.progress)

    def run(self) -> tuple[Encoding, FittedData, Dropped]:
        # Afresh, since an earlier run may have misread a column.
        self.learned: dict[str, Learned] = {} if self.known is None else self.known.learned
        formula, table, width = self.formula, self.table, len(self.columns)
        found = table.total(self._first_look, self.columns, self.work, width) or {"n_rows": 0}
        require_some_rows(found["n_rows"], 1, None)
        specimens = Gathered(self.columns, [Picks(Place(), 0, None, dict(found["specimens"]), [])])
        table.specimens |= {name: specimens.column(name) for name in self.columns}
        if not any(piece.is_crowded for piece in found["specimens"].values()):
            # Only all the levels together show a typing mistake.
            filter_rows(specimens, self.spec.where)
            for node in formula.amounts:
                Interpreter(Selection(specimens)).value(node)
        dropped, (facts, shapes) = found["dropped"], found["described"]
        dropped = replace(dropped, gaps={name: dropped.gaps[name] for name in formula.used if name in dropped.gaps})
        require_some_rows(found["n_rows"], dropped.n_rows, self.spec.where)
        require_something_to_fit(formula, self.family, (facts or {"n_rows": 0}).__getitem__, dropped)

        whole, gappy = not found["n_with_fractions"], replace(formula, used=tuple(dropped.gaps))
        complete = tuple(name for name, n_parts in found["incomplete"].items() if not n_parts)
        recipe = Recipe(self.spec.where, gappy, self.family, {}, self.learned, whole, complete)
        stream = Stream(table, recipe, self.work, width, found["sizes"])
        shape = shapes.items[0] | {"others": shapes.items[0]["others"] | {"whole": whole}}
        bare = Streamed(stream, facts, outline(shape, table))
        variables = self.known.variables if self.known else self._variables(bare, specimens, found["tallies"])
        shape["numbers"] = {key: each.width or 1 for key, each in variables.items() if each.levels is None}
        shape["n_levels"] = {key: len(each.levels) for key, each in variables.items() if each.levels is not None}
        rows = Streamed(replace(stream, recipe=replace(recipe, variables=variables)), facts, outline(shape, table))
        encoding = self.known or Encoding(formula, variables, self.learned, part_layouts(formula, variables))
        dropped = dropped + Dropped(others=tuple(distinct_findings(found["findings"].items)))
        return encoding, FittedData(rows, UnheldSelection(table, None, dropped.n_rows)), dropped

    def _first_look(self, part: Part) -> dict[str, Any] | None:
        if not part.n_rows:
            return None
        selection = filter_rows(part, self.spec.where, fitting=False)
        rows, dropped = select_rows(selection, self.formula, self.family, self.learned, 1)
        plain = [] if self.known else [key for key, node in self.formula.variables.items() if not _learns(node)]
        return {
            "specimens": part.specimens(self.columns),
            "n_rows": part.n_rows,
            "dropped": dropped,
            "sizes": {part.number: len(rows)},
            "described": described(rows),
            "incomplete": {name: int(not part.is_complete(name)) for name in self.formula.used},
            "n_with_fractions": int(not rows.whole),
            "tallies": self._tallies(rows, plain) if len(rows) else {},
            "findings": Collected(tuple(part.findings(self.columns)), 1_000),
        }

    def _evaluated(self, rows: Rows, key: str) -> Any:
        interpreter = Interpreter(rows.selection, self.learned, fitting=False)
        return evaluated(self.formula.variables[key], key in self.declared, interpreter)

    def _tallies(self, rows: Rows, keys: list[str]) -> dict[str, _Tally]:
        tallies = {}
        for key in keys:
            variable, factor = self._evaluated(rows, key)
            tallies[key] = _Tally(variable)
            if isinstance(factor, Factor):
                require_levels(variable.node, factor, rows.selection)
                sizes = np.bincount(factor.codes, rows.freq, len(factor.levels))
                if np.count_nonzero(sizes) > MAX_COLUMNS:
                    # This is refused, and here the rows at fault are at hand.
                    learn_levels(variable.node, factor, rows.selection, rows.freq, None)
                origin = getattr(rows.selection.table, "description", "")
                tallies[key] = _Tally(variable, Piece(key, replace(factor, codes=np.arange(len(sizes))), origin), sizes)
        return tallies

    def _variables(self, bare: Rows, specimens: Gathered, tallies: dict[str, _Tally]) -> dict[str, Variable]:
        nodes = self.formula.variables
        learner = Interpreter(Selection(specimens), self.learned, values_of=lambda node: self._values(bare, node))
        for node in nodes.values():
            learner.value(node)
        if later := [key for key in nodes if key not in tallies]:
            columns = [name for key in later for name in columns_in(nodes[key], self.table)]
            tallies = tallies | bare.over(lambda rows: self._tallies(rows, later), (), columns)
        variables = {}
        for key, node in nodes.items():
            variables[key], levels = tallies[key].variable, tallies[key].levels
            if levels is not None and isinstance(factor := levels.values, Factor):
                by_level = _ByLevel(
                    self.table, None, lambda chosen, key=key: self._rows_with(bare, key, chosen), factor
                )
                factor = learn_levels(node, factor, by_level, tallies[key].sizes, self.declared.get(key))
                variables[key] = Variable(node, levels=factor.levels)
        return variables

    def _values(self, bare: Rows, node: Node) -> Values:
        def of_part(rows: Rows) -> tuple[Array, Array | None]:
            value = Interpreter(rows.selection, self.learned, fitting=False).value(node)
            return finite_values(operators.numbers(value), rows.freq)

        values = values_in(bare, of_part, columns_in(node, self.table))
        if not values.sums()[0]:
            raise ValueError("it has no finite values to work on")
        return values

    def _rows_with(self, bare: Rows, key: str, levels: set[str]) -> Citation:
        def of_part(rows: Rows) -> Citation:
            factor = self._evaluated(rows, key)[1]
            chosen = factor.mapped([level_name(level) in levels for level in factor.levels], False)
            return rows.selection.citation(chosen, factor)

        return bare.over(of_part, (), columns_in(self.formula.variables[key], self.table))


@dataclass(frozen=True)
class _ByLevel(Selection):
    """A row for each level. To cite some, the table is searched for the rows that they stand for."""

    find: Any = None
    factor: Any = None

    def citation(self, at_fault: Array, values: Column | None = None) -> Citation:
        return self.find({level_name(self.factor.levels[code]) for code in np.flatnonzero(at_fault)})


def _learns(node: Node) -> bool:
    return (isinstance(node, Call) and node.function in LEARNING_FUNCTIONS) or any(map(_learns, node.children))
