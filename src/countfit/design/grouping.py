"""The levels of a grouping: collected from the fitted rows, and found again in new ones."""

import json
from typing import Any

import numpy as np
import pandas as pd

from countfit.data.columns import Factor, as_factor, from_series, is_missing, level_name
from countfit.data.table import Selection
from countfit.design.bars import Grouped
from countfit.design.encoding import Grouping
from countfit.design.groups import numbered
from countfit.design.levels import match_levels
from countfit.design.spec import ModelSpec
from countfit.design.values import one_per_row, subject
from countfit.errors import CountfitError, counted, listed
from countfit.formula.evaluate import Interpreter
from countfit.formula.tree import Chain, Node, names_in
from countfit.numerics.arrays import Array


def learn_groups(grouped: Grouped, selection: Selection, spec: ModelSpec) -> tuple[tuple[Array, ...], Array]:
    """For each column, its value in each group; and each row's group. Groups are in sorted order."""
    if grouped.is_map:
        assert spec.neighbours is not None
        names = (
            np.arange(len(spec.neighbours))
            if spec.neighbours.names is None
            else np.fromiter(spec.neighbours.names, object)
        )
        return (names,), _areas(grouped, names, selection)
    if not grouped.sets:
        refuse_arithmetic(grouped.nodes, "absorb")
    labels: list[Array] = []
    codes = None
    for node in grouped.nodes:
        own, values = _coded(_column(node, selection))
        if codes is None:
            codes, labels = own, [values]
        else:
            codes, pairs = pd.factorize(codes * len(values) + own, sort=True)
            labels = [*(each[pairs // len(values)] for each in labels), values[pairs % len(values)]]
    assert codes is not None
    if grouped.sets and len(labels[0]) < 2:
        raise CountfitError(
            f"Every fitted row has the same {grouped.name}, so it can have no random effect. Leave it out."
        )
    return tuple(labels), codes


def refuse_arithmetic(nodes: tuple[Node, ...], option: str) -> None:
    """Elsewhere `firm + year` means two groupings and `firm^year` their combination. Computed, both would be wrong."""
    for node in nodes:
        if not isinstance(node, Chain) or not set(node.operators) <= {"+", "*", "^", "**", "/"}:
            continue
        columns = [operand.text for operand in node.operands if any(names_in(operand))]
        if len(columns) > 1:
            each = f"absorb={json.dumps(columns, ensure_ascii=False)} for the effects of each, " * (option == "absorb")
            raise CountfitError(
                f'{option}="{node.text}" would do arithmetic on the columns. Write {each}'
                f'{option}="{":".join(columns)}" for their combinations, or I({node.text}) if you mean the arithmetic.'
            )


def _areas(grouped: Grouped, names: Array, selection: Selection) -> Array:
    """Without a column of areas, the table has a row for each, in the map's order or under the map's names."""
    table, is_numbered = selection.table, np.array_equal(names, np.arange(len(names)))
    if not grouped.nodes and is_numbered:
        if table.n_rows != len(names):
            raise CountfitError(
                f"The map has {counted(len(names), 'area')}, but the table has {counted(table.n_rows, 'row')}. Give "
                "one row for each area, or fit with area=, the column that says which area each row is in."
            )
        return np.arange(len(names)) if selection.positions is None else selection.positions
    factor = as_factor(
        _column(grouped.nodes[0], selection) if grouped.nodes else from_series(selection.index.to_series(), "index")
    )
    codes = match_levels(factor, tuple(names.tolist())).codes.astype(np.intp)
    if codes.min() < 0:
        where = f"Column {grouped.nodes[0].text!r}" if grouped.nodes else "The table's index"
        raise CountfitError(
            f"{where} names an area that is not on the map in {selection.cite(codes < 0, factor)}.\nThe map's "
            "areas are "
            f"{listed([repr(name) for name in names.tolist()], most=3)}. Give the column that holds such names "
            "as area=."
        )
    return codes


def _coded(column: Any) -> tuple[Array, Array]:
    if not isinstance(column, Factor) and column.dtype.kind not in "iu" and column.dtype != float:
        column = as_factor(column)
    codes, distinct = numbered(column.codes if isinstance(column, Factor) else column)
    return codes, np.array(column.levels, dtype=object)[distinct] if isinstance(column, Factor) else distinct


def find_groups(grouping: Grouping, selection: Selection) -> Array:
    """Each row's group, or -1 for one that the fit has not seen."""
    if grouping.grouped.is_map:
        return _areas(grouping.grouped, grouping.labels[0], selection)
    theirs, ours = np.zeros(len(selection), dtype=np.intp), np.zeros(len(grouping), dtype=np.intp)
    for node, labels in zip(grouping.grouped.nodes, grouping.labels, strict=True):
        own, distinct = pd.factorize(labels)
        found = match_levels(as_factor(_column(node, selection)), tuple(distinct.tolist())).codes
        ours, pairs = pd.factorize(ours * len(distinct) + own)
        theirs = np.where((theirs < 0) | (found < 0), -1, pd.Index(pairs).get_indexer(theirs * len(distinct) + found))
    return theirs


def unseen_group(grouping: Grouping, unseen: Array, selection: Selection) -> CountfitError:
    columns = [as_factor(_column(node, selection)) for node in grouping.grouped.nodes]
    value, first = columns[0] if len(columns) == 1 else None, np.argmax(unseen)
    named = ":".join(level_name(column.levels[column.codes[first]]) for column in columns)
    example = f" The first is {named[:60]!r}." * (value is None)
    return CountfitError(
        f"Column {grouping.grouped.name!r} has a group that the fit has not seen in {selection.cite(unseen, value)}."
        f"{example}\nAn absorbed effect exists only for the fitted groups. To predict new ones, use a random effect."
    )


def _column(node: Node, selection: Selection) -> Any:
    value = one_per_row(node, Interpreter(selection, fitting=False).value(node), "a group")
    if is_missing(value).any():
        raise node.place.error(f"{node.text} gives some rows no group. Put the groups in a column first.")
    if not isinstance(value, Factor) and value.dtype.kind == "f" and (endless := np.isinf(value)).any():
        raise CountfitError(
            f"{subject(node)} is infinite in {selection.cite(endless)}.\nGive that group a number or a name."
        )
    return value
