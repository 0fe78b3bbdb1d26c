"""Turn a table into Rows: learning an Encoding while fitting, and following it for new rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from countfit.data.columns import Factor, Numbers, as_factor
from countfit.data.passes import usable_cores
from countfit.data.table import Selection, Table
from countfit.design.encoding import Encoding, Grouping, Variable, part_layouts
from countfit.design.grouping import find_groups, learn_groups, unseen_group
from countfit.design.levels import learn_levels, match_levels, unseen_level
from countfit.design.model_formula import ModelFormula, read_formula
from countfit.design.rows import Rows
from countfit.design.selection import (
    Dropped,
    filter_rows,
    missing_values,
    require_some_rows,
    require_something_to_fit,
    select_rows,
    without_empty_groups,
)
from countfit.design.spec import ModelSpec
from countfit.design.values import not_finite, offset_values, subject, text_error, trial_values
from countfit.errors import CountfitError
from countfit.families.base import Family
from countfit.formula import operators
from countfit.formula.bases import Learned
from countfit.formula.evaluate import Interpreter, columns_in
from countfit.formula.parser import parse
from countfit.formula.tree import Call, Name, Node, names_in
from countfit.numerics.arrays import Array


@dataclass(frozen=True)
class FittedData:
    rows: Rows
    # The rows that passed `where`, whether or not they could be fitted.
    filtered: Selection


def encode_for_fit(spec: ModelSpec, family: Family, table: Table) -> tuple[Encoding, FittedData, Dropped]:
    formula = read_formula(spec, family, table)
    nodes = formula.variables
    declared = declared_categories(spec, nodes, table)
    learned: dict[str, Learned] = {}
    data, dropped = select_for_fit(spec, formula, family, table, learned)
    learned_groups = [learn_groups(grouped, data.rows.selection, spec) for grouped in formula.groups]
    rows = replace(data.rows, groups=tuple(codes for _, codes in learned_groups)) if learned_groups else data.rows
    if formula.absorbs:
        rows, dropped = without_empty_groups(rows, formula, dropped)
    interpreter = Interpreter(rows.selection, learned, rows.freq)
    variables = {}
    for key, node in nodes.items():
        variables[key], value = evaluated(node, key in declared, interpreter)
        if isinstance(value, Factor):
            factor = learn_levels(node, value, rows.selection, rows.freq, declared.get(key))
            variables[key] = Variable(node, levels=factor.levels)
            rows.codes[key], rows.n_levels[key] = factor.codes, len(factor.levels)
        else:
            rows.numbers[key] = value
    groupings = tuple(
        Grouping.of(
            grouped, labels, variables, spec.neighbours.adjacency if spec.neighbours and grouped.is_map else None
        )
        for grouped, (labels, _) in zip(formula.groups, learned_groups, strict=True)
    )
    encoding = Encoding(formula, variables, learned, part_layouts(formula, variables), groupings)
    return encoding, FittedData(rows, data.filtered), dropped


def evaluated(node: Node, is_declared: bool, interpreter: Interpreter) -> tuple[Variable, Factor | list[Numbers]]:
    """A variable as the rows show it, with its categories or its columns of numbers."""
    if not is_declared and (plain := _plain_column(node, interpreter.rows)) is not None:
        return Variable(node), [plain]
    value = _per_row(node, interpreter)
    if isinstance(value, Factor) or is_declared:
        if isinstance(value, np.ndarray) and value.dtype.kind == "f":
            _finite_columns(node, value, interpreter.rows)
        return Variable(node), value if isinstance(value, Factor) and not is_declared else as_factor(value)
    variable = Variable(node, None, len(value) if value.ndim == 2 else None, value.dtype.kind == "M")
    return variable, _finite_columns(node, operators.numbers(value), interpreter.rows)


def filter_columns(where: str | None, table: Table) -> list[str]:
    return [] if where is None else list(map(table.require, columns_in(parse(where, "filter"), table)))


def select_for_fit(
    spec: ModelSpec, formula: ModelFormula, family: Family, table: Table, learned: dict[str, Learned]
) -> tuple[FittedData, Dropped]:
    table.prepare([*formula.used, *filter_columns(spec.where, table)])
    filtered = filter_rows(table, spec.where) if table.n_rows else Selection(table)
    require_some_rows(table.n_rows or getattr(table.source, "expected_rows", 0), len(filtered), spec.where)
    rows, dropped = select_rows(filtered, formula, family, learned, spec.threads or usable_cores())
    require_something_to_fit(formula, family, rows.fact, dropped)
    return FittedData(rows, filtered), dropped


def encode_again(spec: ModelSpec, encoding: Encoding, family: Family, table: Table) -> FittedData:
    """The rows of an earlier fit, under its levels and knots."""
    data = select_for_fit(spec, encoding.formula, family, table, encoding.learned)[0]
    rows = replace(
        data.rows, groups=tuple(find_groups(grouping, data.rows.selection) for grouping in encoding.groupings)
    )
    for grouping, codes in zip(encoding.groupings, rows.groups, strict=True):
        if codes.min() < 0:
            raise CountfitError(
                f"These are not the data that the model was fitted to: {grouping.grouped.name} has other groups."
            )
    if encoding.formula.absorbs:
        rows = without_empty_groups(rows, encoding.formula, Dropped())[0]
    interpreter = Interpreter(rows.selection, encoding.learned, fitting=False)
    for key, variable in encoding.variables.items():
        encode_variable(key, variable, interpreter, rows, strict=True)
    return replace(data, rows=rows)


def encode_new(
    encoding: Encoding,
    family: Family,
    selection: Selection,
    threads: int,
    *,
    strict: bool = True,
    with_groups: bool = True,
) -> tuple[Rows, Array | None]:
    """The rows that can be predicted and, unless that is all of them, a mask of which they are.

    A row with a missing input cannot be. One with an impossible input is refused, or if not
    `strict` treated as missing.
    """
    formula = encoding.formula
    for column in formula.inputs:
        if column not in selection.table and column in _offset_columns(formula):
            raise CountfitError(
                f"The new rows need the column {column!r}, since an expected count depends on the exposure. "
                "For a rate per unit, fill it with 1."
            )
    inputs = tuple(name for name in formula.inputs if with_groups or name not in formula.group_columns)
    selection.table.prepare(inputs)
    gaps = missing_values(selection, inputs, threads)
    usable = ~np.logical_or.reduce(list(gaps.values())) if gaps else None
    rows = Rows(selection if usable is None else selection[usable], threads)
    if len(rows) == 0:
        return rows, np.zeros(len(selection), dtype=bool)

    interpreter = Interpreter(rows.selection, encoding.learned, fitting=False)
    impossible = np.zeros(len(rows), dtype=bool)
    for key, variable in encoding.variables.items():
        # Most give no mask, and a pass over the rows for each would be half the work of a wide model.
        if (own := encode_variable(key, variable, interpreter, rows, strict)) is not False:
            impossible |= own
    for part, terms in formula.parts.items():
        for node in terms.offsets:
            if strict:
                values = offset_values(node, interpreter, part, family, None)[0]
            else:
                values = operators.numbers(interpreter.value(node))
                impossible |= np.isnan(values) | (values == np.inf)
            rows.offsets[part] = rows.offsets.get(part, 0.0) + values
    if formula.trials is not None:
        trials = (
            trial_values(formula.trials, rows.selection)
            if strict
            else operators.numbers(interpreter.value(formula.trials))
        )
        rows = replace(rows, trials=trials)
        impossible |= ~(np.isfinite(trials) & (trials >= 0))
    for grouping in encoding.groupings:
        codes = find_groups(grouping, rows.selection) if with_groups else np.full(len(rows), -1)
        rows = replace(rows, groups=(*rows.groups, codes))
        if formula.absorbs and strict and codes.min() < 0:
            raise unseen_group(grouping, codes < 0, rows.selection)
        impossible |= formula.absorbs & (codes < 0)
    if impossible.any():
        usable = np.ones(len(selection), dtype=bool) if usable is None else usable
        usable[np.flatnonzero(usable)[impossible]] = False
        rows = rows.take(np.flatnonzero(~impossible))
    return rows, usable


def encode_variable(key: str, variable: Variable, interpreter: Interpreter, rows: Rows, strict: bool) -> Any:
    """Add one variable to `rows`, and return the rows in which its value is impossible."""
    node = variable.node
    if variable.levels is not None:
        factor = as_factor(_per_row(node, interpreter))
        rows.codes[key], rows.n_levels[key] = (
            match_levels(factor, variable.levels).codes,
            len(variable.levels),
        )
        unseen = rows.codes[key] < 0
        if strict and unseen.any():
            raise unseen_level(node, factor, unseen, variable.levels, rows.selection)
        return unseen
    if not variable.is_date and (column := _plain_column(node, rows.selection)) is not None:
        rows.numbers[key] = [column]
        return False
    value = _per_row(node, interpreter)
    if variable.is_date and (value := operators.dates(value)) is None:
        raise CountfitError(f"{subject(node)} held dates in the fit, so it must here too. Write them as '2020-06-01'.")
    try:
        values = operators.numbers(value)
    except ValueError:
        raise text_error(node, rows.selection, value, "numbers, as it did in the fit") from None
    rows.numbers[key] = _finite_columns(node, values, rows.selection) if strict else list(np.atleast_2d(values))
    return not strict and ~np.isfinite(np.atleast_2d(values)).all(axis=0)


def _plain_column(node: Node, selection: Selection) -> Numbers | None:
    """The table's own memory, where the variable is just a column of numbers with none infinite."""
    if not isinstance(node, Name) or node.name not in selection.table:
        return None
    if (indicator := selection.table.indicator(node.name)) is not None:
        return indicator.at(selection.positions)
    column = selection.table.column(node.name)
    if isinstance(column, Factor) or column.dtype.kind not in "fiu":
        return None
    return selection.lazily(column) if selection.table.is_complete(node.name) or not np.isinf(column).any() else None


def _per_row(node: Node, interpreter: Interpreter) -> Any:
    value = interpreter.value(node)
    if not isinstance(value, Factor) and (not isinstance(value, np.ndarray) or value.ndim == 0):
        raise node.place.error(f"{node.text} must give a value for each row, so it needs a column in it.")
    return value


def _finite_columns(node: Node, values: Array, selection: Selection) -> list[Numbers]:
    columns = np.atleast_2d(values)
    if not np.isfinite(columns.sum()) and (broken := ~np.isfinite(columns).all(axis=0)).any():
        raise not_finite(node, selection, broken, columns[0])
    return list(columns)


def declared_categories(spec: ModelSpec, nodes: dict[str, Node], table: Table) -> dict[str, Any]:
    """The reference level, or None, of each variable that `categorical` or `reference` names."""
    declared: dict[str, Any] = {}
    for column, reference in (dict.fromkeys(spec.categorical) | dict(spec.reference)).items():
        keys = [key for key, node in nodes.items() if _stands_for(node, column, table)]
        if not keys:
            table.require(column)
            option = "reference" if column in spec.reference else "categorical"
            raise CountfitError(
                f"{option} names {column!r}, which is not a term of the formula on its own. "
                f"Add it to the formula, or take it out of {option}."
            )
        declared.update(dict.fromkeys(keys, reference))
    return declared


def _stands_for(node: Node, column: str, table: Table) -> bool:
    if isinstance(node, Call) and node.function in ("factor", "C", "as.factor", "cut") and node.arguments:
        return node.text == column or _stands_for(node.arguments[0], column, table)
    return isinstance(node, Name) and table.find(node.name) == table.find(column)


def _offset_columns(formula: ModelFormula) -> set[str]:
    return {name.name for node in formula.offsets for name in names_in(node)}
