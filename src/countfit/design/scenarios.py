"""The fitted rows as they would be if some columns held other values."""

from collections.abc import Callable, Container, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from countfit.data.columns import Column, Factor, Level, as_factor, level_name
from countfit.data.progress import with_progress
from countfit.data.sums import Smallest
from countfit.data.table import Selection
from countfit.design.encoding import Encoding, Variable
from countfit.design.levels import match_levels
from countfit.design.options import is_number
from countfit.design.rows import Rows
from countfit.design.streamed import values_in
from countfit.errors import CountfitError, suggest
from countfit.formula import bases, operators
from countfit.formula.evaluate import Interpreter
from countfit.formula.tree import Call, Name, Node, names_in
from countfit.numerics.arrays import Array

_MOST_VALUES = 50
# A century. Dates in nanoseconds overflow not far beyond.
_MOST_DAYS = 36_525


@dataclass(frozen=True)
class Input:
    """Something that a user may set: a column, or a category that the formula makes, such as `cut(age, 3)`."""

    name: str
    # Its name among the coefficients.
    label: str
    # The texts of the variables that it moves.
    keys: frozenset[str]
    levels: tuple[Level, ...] | None = None
    is_column: bool = True

    def kind_in(self, rows: Rows) -> str | None:
        """NumPy's letter for its type, "M" for dates and "m" for durations; None for a category."""
        return np.asarray(rows.selection.table.specimen(self.name)).dtype.kind if self.levels is None else None


@dataclass(frozen=True)
class _Edited(Selection):
    edits: Mapping[str, Column] = field(default_factory=dict)

    def column(self, name: str) -> Column:
        return self.edits[name] if name in self.edits else super().column(name)


def category_column(variable: Variable) -> str | None:
    """The column of which a variable is just the levels."""
    node = variable.node
    while isinstance(node, Call) and node.function in ("factor", "C", "as.factor", "I") and node.arguments:
        node = node.arguments[0]
    return node.name if isinstance(node, Name) and variable.levels is not None else None


class Scenarios:
    def __init__(self, encoding: Encoding, rows: Rows) -> None:
        self.encoding, self.rows = encoding, rows
        self.inputs: dict[str, Input] = {}
        selection, variables = rows.selection, encoding.variables
        self._group_columns = encoding.formula.group_columns
        readers: dict[str, dict[str, Variable]] = {}
        for key, variable in variables.items():
            for read in names_in(variable.node):
                readers.setdefault(read.name, {})[key] = variable
        for name in (name for name in encoding.formula.inputs if name not in self._group_columns):
            moved = readers.get(name, {})
            label, levels = name, None
            if own := [each for each in moved.values() if category_column(each) is not None]:
                label, levels = own[0].label, own[0].levels
            elif isinstance(column := selection.table.specimen(name), Factor):
                present = rows.over(partial(_levels_present, name), (), [name])
                levels = tuple(level for level in column.levels if level in present)
            self.inputs[name] = Input(name, label, frozenset(moved), levels)
        for key, variable in variables.items():
            if variable.levels is not None and category_column(variable) is None:
                self.inputs[key] = Input(key, variable.label, frozenset([key]), variable.levels, is_column=False)

    @property
    def predictors(self) -> list[Input]:
        """The inputs that have an effect of their own, in the formula's order. The exposure is not one."""
        parts, variables = self.encoding.formula.parts, self.encoding.variables
        in_count = {node.text for node in parts["count"].variables}
        chosen = [
            each
            for each in self.inputs.values()
            if each.keys
            and (not each.is_column or not self._only_makes_categories(each))
            and (each.keys & in_count or not any(_reads(node, [each.name]) for node in parts["count"].offsets))
        ]
        order = list(variables)
        return sorted(chosen, key=lambda each: min(map(order.index, each.keys)))

    def _only_makes_categories(self, column: Input) -> bool:
        return bool(column.keys) and all(key in self.inputs and not self.inputs[key].is_column for key in column.keys)

    def find(self, name: Any, option: str, *, by_level: bool = True) -> Input:
        """With `by_level`, a column that serves only to make one category stands for that category."""
        folded = {
            str(text).strip().casefold(): each for each in self.inputs.values() for text in (each.label, each.name)
        }
        found = self.inputs.get(name) if isinstance(name, str) else None
        if (found := found or folded.get(str(name).strip().casefold())) is None:
            if name in self._group_columns:
                raise CountfitError(
                    f"{option} names {name!r}, whose groups have effects and no coefficients. See random_effects() or "
                    "absorbed_effects(), or use predict(new) for one group."
                )
            known = [each.name for each in self.predictors]
            raise CountfitError(
                f"{option} names {name!r}, which the model does not use. {suggest(str(name), known, 'predictors')}"
            )
        if by_level and found.is_column and len(found.keys) == 1 and self._only_makes_categories(found):
            return replace(self.inputs[min(found.keys)], name=found.name)
        return found

    def values(self, chosen: Input) -> list[Any]:
        """Every level, or every value of a number that takes few."""
        if chosen.levels is not None:
            return list(chosen.levels)
        name = chosen.name
        distinct = self.rows.over(
            lambda part: Smallest.of(pd.unique(part.selection.column(name)), _MOST_VALUES + 1), (), [name]
        ).values
        if len(distinct) > _MOST_VALUES:
            quartiles = self.rows.on_pool(
                lambda pool: np.sort(pool.selection.column(name))[[len(pool) // 4, -len(pool) // 4]]  # type: ignore[arg-type]
            )
            examples = [float(f"{each:.3g}") if distinct.dtype.kind != "M" else str(each)[:10] for each in quartiles]
            raise CountfitError(
                f"{chosen.name!r} takes more than {_MOST_VALUES} values, too many for a line each. Pick some, as in "
                f"at={{{chosen.name!r}: {examples}}}."
            )
        return list(distinct)

    def is_date(self, chosen: Input) -> bool:
        return chosen.kind_in(self.rows) == "M"

    def checked(self, chosen: Input, value: Any) -> Any:
        """A user's value as the level, number or date that it stands for."""
        if isinstance(value, timedelta | np.timedelta64) and chosen.kind_in(self.rows) == "m":
            value = pd.Timedelta(value) / pd.Timedelta(days=1)
        value = value.item() if isinstance(value, np.number | np.bool_) else value
        if chosen.levels is not None:
            names = [level_name(level) for level in chosen.levels]
            if level_name(value) not in names:
                raise CountfitError(
                    f"The fit has not seen {value!r} in {chosen.name!r}. {suggest(level_name(value), names, 'levels')}"
                )
            return chosen.levels[names.index(level_name(value))]
        if self.is_date(chosen):
            try:
                return operators.dates(str(value))[()]
            except (TypeError, ValueError):
                raise CountfitError(
                    f"{chosen.name!r} holds dates, so give one such as '2020-06-01', not {value!r}."
                ) from None
        if isinstance(value, str) and value in ("mean", "median"):
            return self._centre(chosen.name, value)
        if not is_number(value):
            raise CountfitError(
                f"{chosen.name!r} holds numbers, so it cannot be set to {value!r}. Give one, 'mean' or 'median'."
            )
        return value

    def _centre(self, name: str, kind: str) -> float:
        values = values_in(self.rows, lambda part: (operators.numbers(part.selection.column(name)), part.freq), [name])
        return float(bases.mean(values) if kind == "mean" else bases.quantiles(values, np.array([0.5]))[0])

    def setting(self, values: Mapping[Input, Any]) -> "Scenarios":
        """Every row with these inputs at these values."""
        n_rows, rows = len(self.rows), self.rows
        edits = {chosen.name: self._constant(chosen, value) for chosen, value in values.items() if chosen.is_column}
        rows = self._edited(edits, categories_too=True)
        for chosen, value in values.items():
            for key in chosen.keys if not chosen.is_column and chosen.levels is not None else ():
                rows.codes[key] = np.full(n_rows, (chosen.levels or ()).index(value), dtype=rows.codes[key].dtype)
        _require_possible(rows, values)
        return self.on(rows)

    def shifting(self, chosen: Input, step: Any, *, categories_too: bool) -> Rows:
        """Every row with a number raised by `step`, which for dates is in days."""
        column = np.asarray(self.rows.selection.column(chosen.name))
        if column.dtype.kind in "mM":
            if abs(step) > _MOST_DAYS:
                raise CountfitError(
                    f"{chosen.name!r} moves in days, at most {_MOST_DAYS:,} of them. Use a smaller step."
                )
            moved = column + np.timedelta64(round(step * 86_400), "s")
        else:
            moved = np.add(column, step, dtype=float)
        return self._edited({chosen.name: moved}, categories_too=categories_too)

    def on(self, rows: Rows) -> "Scenarios":
        moved = copy(self)
        moved.rows = rows
        return moved

    def averages(
        self, jobs: Sequence[Callable[["Scenarios"], Array]], label: str, progress: bool | None
    ) -> list[Array]:
        """What each job averages over rows in memory, over all the rows. A stream does them all in one pass."""
        progress = False if self.rows.is_streamed else progress
        share = 1.0 / self.rows.fact("weight")

        def of_part(part: Rows) -> list[Array]:
            return [job(self.on(part)) * (part.fact("weight") * share) for job in with_progress(jobs, label, progress)]

        return self.rows.over(of_part)

    def _constant(self, chosen: Input, value: Any) -> Column:
        column, n_rows = self.rows.selection.table.column(chosen.name), len(self.rows)
        names = [level_name(level) for level in column.levels] if isinstance(column, Factor) else []
        if isinstance(column, Factor) and level_name(value) in names:
            return replace(column, codes=np.full(n_rows, names.index(level_name(value)), dtype=column.codes.dtype))
        if isinstance(value, str) or names:
            return Factor(np.zeros(n_rows, dtype=np.int8), (value,))
        return np.full(n_rows, value)

    def _edited(self, edits: dict[str, Column], *, categories_too: bool) -> Rows:
        before, formula = self.rows.selection, self.encoding.formula
        selection = _Edited(before.table, before.positions, {**getattr(before, "edits", {}), **edits})
        interpreter = Interpreter(selection, self.encoding.learned, fitting=False)
        rows = replace(
            self.rows,
            selection=selection,
            numbers=dict(self.rows.numbers),
            codes=dict(self.rows.codes),
            offsets=dict(self.rows.offsets),
        )
        for key, variable in self.encoding.variables.items():
            if _reads(variable.node, edits) and variable.levels is None:
                rows.numbers[key] = list(np.atleast_2d(operators.numbers(interpreter.value(variable.node))))
            elif _reads(variable.node, edits) and variable.levels is not None and categories_too:
                rows.codes[key] = match_levels(as_factor(interpreter.value(variable.node)), variable.levels).codes
                if rows.codes[key].min() < 0:
                    raise CountfitError(
                        f"At those values {key} has no level that the fit has seen. Keep to the range that was fitted."
                    )
        for part, terms in formula.parts.items():
            if any(_reads(node, edits) for node in terms.offsets):
                rows.offsets[part] = sum(operators.numbers(interpreter.value(node)) for node in terms.offsets)
        if formula.trials is not None and _reads(formula.trials, edits):
            rows = replace(rows, trials=operators.numbers(interpreter.value(formula.trials)))
        return rows


def _levels_present(name: str, rows: Rows) -> dict[Level, int]:
    factor = as_factor(rows.selection.column(name))
    return {factor.levels[code]: 1 for code in np.flatnonzero(np.bincount(factor.codes))}


def _reads(node: Node, names: Container[str]) -> bool:
    return any(name.name in names for name in names_in(node))


def _require_possible(rows: Rows, values: Mapping[Input, Any]) -> None:
    for chosen, value in values.items():
        if chosen.levels is None:
            columns = [column[:] for key in chosen.keys & rows.numbers.keys() for column in rows.numbers[key]]
            is_finite = all(np.isfinite(np.sum(each)) for each in (*columns, *rows.offsets.values()))
            if not is_finite or (rows.trials is not None and np.any((rows.trials < 0) | (rows.trials % 1 > 0))):
                raise CountfitError(
                    f"The model is undefined where {chosen.name} is {value}. Keep to the range that was fitted."
                )
