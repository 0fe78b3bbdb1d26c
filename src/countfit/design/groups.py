"""The clusters and the periods that the fitted rows belong to."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from countfit.data.columns import Column, Factor, level_name
from countfit.data.table import Selection
from countfit.design.levels import match_levels
from countfit.design.values import one_per_row, subject
from countfit.errors import CountfitError
from countfit.formula import operators
from countfit.formula.evaluate import Interpreter
from countfit.formula.tree import Node
from countfit.numerics.arrays import Array


def cluster_codes(nodes: tuple[Node, ...], selection: Selection) -> Array:
    """Numbers from 0, with none unused, for the combinations of these columns."""
    values = [_column(node, selection) for node in nodes]
    return combined([numbered(value.codes if isinstance(value, Factor) else value)[0] for value in values])


def numbered(values: Array) -> tuple[Array, Array]:
    """Each row's place among the sorted distinct values, and those."""
    if values.dtype.kind not in "iu" or int(values.max()) - int(low := values.min()) >= 2 * len(values) or low > 2**62:
        return pd.factorize(values, sort=True, use_na_sentinel=False)
    # Identifiers are mostly small whole numbers, which need no hash table.
    shifted = np.subtract(values, low, dtype=np.intp, casting="unsafe")
    is_present = np.bincount(shifted) > 0
    return shifted if is_present.all() else (np.cumsum(is_present) - 1)[shifted], np.flatnonzero(is_present) + int(low)


def combined(codes: list[Array]) -> Array:
    result = codes[0]
    for more in codes[1:]:
        result = pd.factorize(result * (int(more.max()) + 1) + more)[0]
    return result


def levels_in_one_cluster(codes: Array, n_levels: int, clusters: Array) -> list[int]:
    # A thin sample nearly always shows every level in two clusters.
    for stride in (len(codes) // 5_000 + 1, 1):
        levels, theirs = codes[::stride], clusters[::stride]
        one_of_each = np.zeros(n_levels, dtype=clusters.dtype)
        one_of_each[levels] = theirs
        is_lone = np.bincount(levels[theirs != one_of_each[levels]], minlength=n_levels) == 0
        if not is_lone.any():
            break
    return np.flatnonzero(is_lone).tolist()


def cluster_keys(nodes: Iterable[Node], selection: Selection) -> Array:
    """A 64-bit hash of each row's cluster, which is the same in any part of a stream."""
    keys = np.zeros(len(selection), dtype=np.uint64)
    for node in nodes:
        value = _column(node, selection)
        if isinstance(value, Factor):
            is_text = any(isinstance(level, str) or abs(level) > 2**62 for level in value.levels)
            own = _hashed(np.array([*map(level_name, value.levels)], object) if is_text else np.array(value.levels))[
                value.codes
            ]
        else:
            own = _hashed(value)
        keys = pd.util.hash_array(keys) ^ own
    return keys


def _hashed(values: Array) -> Array:
    """One missing value makes a part's identifiers floats, and 7.0 must still be 7."""
    if values.dtype.kind == "f":
        values = values.astype(float)
        values = np.where(
            (values == np.rint(values)) & (abs(values) < 2**63), values.astype(np.int64), values.view(np.int64)
        )
    elif values.dtype.kind != "O":
        values = (values.astype("datetime64[us]") if values.dtype.kind == "M" else values).astype(np.int64)
    return pd.util.hash_array(values, categorize=False)


def periods(node: Node, selection: Selection) -> Array:
    codes, distinct = pd.factorize(times(node, selection), sort=True)
    return as_periods(node, distinct)[codes]


def times(node: Node, selection: Selection, order: Column | None = None) -> Array:
    """Dates or numbers. The levels of a category count by their place, in `order` if that has them all."""
    value = _column(node, selection)
    if (dates := operators.dates(value)) is not None:
        return dates
    if not isinstance(value, Factor) or not value.has_text:
        return operators.numbers(value)
    if not value.declared:
        raise unordered_text(node, value)
    return (match_levels(value, order.levels) if isinstance(order, Factor) else value).codes.astype(float)


def unordered_text(node: Node, value: Factor) -> CountfitError:
    return CountfitError(
        f"{subject(node)} holds text such as {value.levels[0]!r}, which has no order in time. Make it dates, "
        "numbers, or a categorical column whose levels are in order."
    )


def as_periods(node: Node, distinct: Array) -> Array:
    """Sorted `times`, counted from 0 in the longest steps that reach every one, so that gaps count too."""
    ticks = _date_ticks(pd.DatetimeIndex(distinct)) if distinct.dtype.kind == "M" else _number_ticks(node, distinct)
    ticks = np.asarray(ticks - ticks[0], dtype=np.int64)
    if len(ticks) < 3:
        raise CountfitError(
            f"{subject(node)} has fewer than three periods, so it cannot serve as time. Leave time out."
        )
    return ticks // np.gcd.reduce(ticks)


def _date_ticks(dates: pd.DatetimeIndex) -> Array:
    months = (dates.year * 12 + dates.month).to_numpy()
    # Months differ in length, yet one date in each makes a monthly series.
    is_monthly = (dates.day == dates.day[0]).all() or dates.is_month_end.all()
    return months if is_monthly and (np.diff(months) > 0).all() else dates.asi8


def _number_ticks(node: Node, distinct: Array) -> Array:
    if len(distinct) < 2 or ((distinct == np.rint(distinct)).all() and np.isfinite(distinct).all()):
        return distinct
    steps = np.diff(distinct) / np.diff(distinct).min()
    if not (np.abs(steps - np.rint(steps)) < 0.05 * steps).all():
        raise CountfitError(
            f"{subject(node)} does not move in equal steps, so it has no periods. Round it to whole periods, "
            f'as in time="floor({node.text})".'
        )
    return np.append(0, np.cumsum(np.rint(steps)))


def _column(node: Node, selection: Selection) -> Any:
    return one_per_row(node, Interpreter(selection).value(node))
