"""The rows of a series in time order, with none missing, and the periods that follow them."""

from typing import Any

import numpy as np
import pandas as pd

from countfit.data.columns import Factor, to_series
from countfit.design.encode import FittedData
from countfit.design.groups import periods
from countfit.design.rows import Rows
from countfit.design.values import subject
from countfit.errors import CountfitError, counted
from countfit.findings import Finding
from countfit.formula import operators
from countfit.formula.evaluate import Interpreter
from countfit.formula.tree import Name, Node
from countfit.numerics.arrays import Array


def positions_of(rows: Rows) -> Array:
    return np.arange(len(rows)) if rows.selection.positions is None else rows.selection.positions


def in_time_order(data: FittedData, time: Node | None, dropped: tuple[Finding, ...]) -> Rows:
    rows = data.rows
    if time is None:
        _require_time_order(rows)
        steps = np.diff(positions_of(rows))
    else:
        ticks = periods(time, rows.selection)
        order = np.argsort(ticks, kind="stable")
        rows, steps = rows.take(order), np.diff(ticks[order])
        if not steps.all():
            raise CountfitError(
                f"{subject(time)} repeats a period in {rows.selection.cite(np.append(False, steps == 0))}.\n"
                "A series has one row for each period. Add the counts up by period, or pick one series with where=."
            )
    if (steps == 1).all():
        return rows
    where = rows.selection.cite(np.append(False, steps > 1))
    if time is None:
        problem = f"Rows were left out just before {where}."
        remedy = "Fill them in, or fit a stretch without gaps. If those that remain are consecutive, give time=."
    else:
        problem = f"{subject(time)} skips {counted((steps - 1).sum(), 'period')}, just before {where}."
        remedy = (
            "Add those rows (with a count of 0 if nothing happened), or fit a stretch without gaps with where=. If "
            "such periods do not exist, as on weekends, number the periods 1, 2, 3 and give that column as time."
        )
    raise CountfitError(
        "\n".join(
            [
                f"{problem} Each period builds on the last, so none may be missing.",
                *(each.message for each in dropped),
                remedy,
            ]
        )
    )


def _require_time_order(rows: Rows) -> None:
    """Without `time` the table's order is taken for time's, which an index of dates can belie."""
    index = rows.selection.index
    if isinstance(index, pd.DatetimeIndex | pd.PeriodIndex) and not (index.is_monotonic_increasing and index.is_unique):
        raise CountfitError(
            "The table's index holds dates that are out of order or repeated. Use data.sort_index(), or make them "
            "a column and give it as time=."
        )


def labels_of(rows: Rows, time: Node | None) -> "pd.Index[Any]":
    """What each period is called."""
    if time is None:
        return rows.selection.index
    value = Interpreter(rows.selection).value(time)
    dates = operators.dates(value)
    if dates is None and isinstance(value, Factor) and not any(isinstance(level, str) for level in value.levels):
        value = operators.numbers(value)
    return pd.Index(
        to_series(value if dates is None else dates), name=time.name if isinstance(time, Name) else time.text
    )


def following(labels: "pd.Index[Any]", steps: int) -> "pd.Index[Any] | None":
    """The next labels; None where they cannot be told, as for categories."""
    ahead = np.arange(1, steps + 1)
    if isinstance(labels, pd.DatetimeIndex):
        months = (labels.year * 12 + labels.month).to_numpy()
        stride, is_end = int(months[-1] - months[-2]), labels.is_month_end.all()
        if stride and (is_end or (labels.day == labels.day[0]).all()):
            offset = pd.offsets.MonthEnd(stride) if is_end else pd.DateOffset(months=stride)
            return pd.DatetimeIndex([labels[-1] + offset * int(step) for step in ahead], name=labels.name)
        return pd.Index(labels[-1] + (labels[-1] - labels[-2]) * pd.Index(ahead), name=labels.name)
    if labels.dtype.kind not in "fiu":
        return None
    values = labels.to_numpy(float if labels.dtype.kind == "f" else np.int64)
    stride = (values[-1] - values[0]) / (len(values) - 1)
    return pd.Index((values[-1] + ahead * stride).astype(values.dtype), name=labels.name)
