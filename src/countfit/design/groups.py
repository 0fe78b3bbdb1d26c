"""The clusters and the periods that the fitted rows belong to."""

from typing import Any

import numpy as np
import pandas as pd

from countfit.data.columns import Factor
from countfit.data.table import Selection
from countfit.design.values import subject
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


def periods(node: Node, selection: Selection) -> Array:
    """Each row's period, counted from 0 in the longest steps that reach every row, so that gaps count too."""
    value = _column(node, selection)
    if (dates := operators.dates(value)) is not None:
        codes, distinct = pd.factorize(dates, sort=True)
        ticks = _date_ticks(pd.DatetimeIndex(distinct))
    elif isinstance(value, Factor) and any(isinstance(level, str) for level in value.levels):
        if not value.declared:
            raise CountfitError(
                f"{subject(node)} holds text such as {value.levels[0]!r}, which has no order in time. Make it dates, "
                "numbers, or a categorical column whose levels are in order."
            )
        codes, ticks = pd.factorize(value.codes, sort=True)
    else:
        codes, distinct = pd.factorize(operators.numbers(value), sort=True)
        ticks = _number_ticks(node, distinct)
    ticks = np.asarray(ticks - ticks[0], dtype=np.int64)
    if len(ticks) < 3:
        raise CountfitError(
            f"{subject(node)} has fewer than three periods, so it cannot serve as time. Leave time out."
        )
    return (ticks // np.gcd.reduce(ticks))[codes]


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
    value = Interpreter(selection).value(node)
    if not isinstance(value, Factor) and np.ndim(value) != 1:
        raise node.place.error(f"{node.text} must give one value for each row.")
    return value
