"""The levels of a grouping: collected from the fitted rows, and found again in new ones."""

from typing import Any

import numpy as np
import pandas as pd

from countfit.data.columns import Factor, as_factor
from countfit.data.table import Selection
from countfit.design.bars import Grouped
from countfit.design.encoding import Grouping
from countfit.design.groups import numbered
from countfit.design.levels import match_levels
from countfit.errors import CountfitError
from countfit.formula.evaluate import Interpreter
from countfit.formula.tree import Node
from countfit.numerics.arrays import Array


def learn_groups(grouped: Grouped, selection: Selection) -> tuple[tuple[Array, ...], Array]:
    """For each column, its value in each group; and each row's group. Groups are in sorted order."""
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


def _coded(column: Any) -> tuple[Array, Array]:
    if not isinstance(column, Factor) and column.dtype.kind not in "iu" and column.dtype != float:
        column = as_factor(column)
    codes, distinct = numbered(column.codes if isinstance(column, Factor) else column)
    return codes, np.array(column.levels, dtype=object)[distinct] if isinstance(column, Factor) else distinct


def find_groups(grouping: Grouping, selection: Selection) -> Array:
    """Each row's group, or -1 for one that the fit has not seen."""
    theirs, ours = np.zeros(len(selection), dtype=np.intp), np.zeros(len(grouping), dtype=np.intp)
    for node, labels in zip(grouping.grouped.nodes, grouping.labels, strict=True):
        own, distinct = pd.factorize(labels)
        found = match_levels(as_factor(_column(node, selection)), tuple(distinct.tolist())).codes
        ours, pairs = pd.factorize(ours * len(distinct) + own)
        theirs = np.where((theirs < 0) | (found < 0), -1, pd.Index(pairs).get_indexer(theirs * len(distinct) + found))
    return theirs


def unseen_group(grouping: Grouping, unseen: Array, selection: Selection) -> CountfitError:
    value = as_factor(_column(grouping.grouped.nodes[0], selection)) if len(grouping.labels) == 1 else None
    return CountfitError(
        f"Column {grouping.grouped.name!r} has a group that the fit has not seen in {selection.cite(unseen, value)}.\n"
        "An absorbed effect exists only for the fitted groups. To predict new ones, use a random effect."
    )


def _column(node: Node, selection: Selection) -> Any:
    value = Interpreter(selection, fitting=False).value(node)
    if not isinstance(value, Factor) and np.ndim(value) != 1:
        raise node.place.error(f"{node.text} must give a group for each row.")
    if (value.codes < 0 if isinstance(value, Factor) else np.isnan(value)).any():
        raise node.place.error(f"{node.text} gives some rows no group. Put the groups in a column first.")
    return value
