"""The rows of a series in time order, with none missing, and the periods that follow them."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from countfit.data.columns import Factor, to_series
from countfit.data.sources import as_table
from countfit.data.table import Selection
from countfit.design.encode import FittedData
from countfit.design.groups import periods
from countfit.design.rows import Rows
from countfit.design.values import one_per_row, subject
from countfit.errors import CountfitError, counted
from countfit.findings import Finding
from countfit.formula import operators, tree
from countfit.formula.evaluate import Interpreter
from countfit.formula.tree import Name, Node
from countfit.numerics.arrays import Array
from countfit.rates.periods import first_days

_NUMBERED = re.compile(r"year|quarter|month|week|day|period|time|t", re.IGNORECASE)
_MOST_COLUMNS = 30


def positions_of(rows: Rows) -> Array:
    return np.arange(len(rows)) if rows.selection.positions is None else rows.selection.positions


def in_time_order(data: FittedData, time: Node | None, dropped: tuple[Finding, ...]) -> Rows:
    rows = data.rows
    if time is None:
        if ((steps := np.diff(positions_of(rows))) == 1).all():
            _require_time_order(rows)
    else:
        ticks = _ticks(labels_of(rows, time))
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
        labels = labels_of(rows, time)
        if labels.dtype.kind in "fiu" and labels.min() > 190_000 and labels.max() < 210_000:
            remedy = "If 202403 means a month or a week, write it as 2024-03 or 2024-W03. " + remedy
    raise CountfitError(
        "\n".join(
            [
                f"{problem} Each period builds on the last, so none may be missing.",
                *(each.message for each in dropped),
                remedy,
            ]
        )
    )


def _ticks(labels: "pd.Index[Any]") -> Array:
    name = str(labels.name or "index")
    return periods(tree.name(name), Selection(as_table({name: labels})))


def _require_time_order(rows: Rows) -> None:
    """Without `time` the table's order is taken for time's, which dates in its index or its columns can belie."""
    selection, index = rows.selection, rows.selection.index
    if isinstance(index, pd.DatetimeIndex | pd.PeriodIndex) and len(index) > 2:
        dates = index.to_timestamp() if isinstance(index, pd.PeriodIndex) else index
        if dates.hasnans or (np.diff(_ticks(dates)) != 1).any():
            raise CountfitError(
                "The table's index holds dates that are out of order, repeated, or have gaps. Make them a column with "
                "data.reset_index() and give it as time=, or drop them if the rows are consecutive as they stand."
            )
        return
    names, clocks = selection.table.names[:_MOST_COLUMNS], []
    selection.table.prepare(names)
    for name in names:
        # A column that the model does not use need not be fit for use.
        with suppress(ValueError):
            labels = labels_of(rows, tree.name(name))
            if not labels.hasnans and (isinstance(labels, pd.DatetimeIndex) or _numbers_periods(name, labels)):
                clocks.append(labels)
    clocks.sort(key=lambda each: not isinstance(each, pd.DatetimeIndex))
    if clocks and not any(len(each) < 3 or (each.is_unique and (np.diff(_ticks(each)) == 1).all()) for each in clocks):
        raise CountfitError(
            f"The periods in {clocks[0].name!r} are out of order, repeated, or have gaps, so the rows are not "
            f'consecutive periods as they stand. Give time="{clocks[0].name}", or number the periods in a column.'
        )


def _numbers_periods(name: str, labels: "pd.Index[Any]") -> bool:
    """Weeks and months may start again from 1, so they tell against the order only if they run backwards."""
    if not _NUMBERED.fullmatch(name.strip()) or labels.dtype.kind not in "iu" or not labels.is_unique:
        return False
    return name.strip().lower() == "year" or labels.is_monotonic_decreasing


def labels_of(rows: Rows, time: Node | None) -> "pd.Index[Any]":
    """What each period is called. Weeks, months and quarters become their first days."""
    if time is None:
        return rows.selection.index
    value = one_per_row(time, Interpreter(rows.selection).value(time))
    name = time.name if isinstance(time, Name) else time.text
    if (dates := operators.dates(value)) is not None:
        value = dates
    elif isinstance(value, Factor) and not value.has_text:
        value = operators.numbers(value)
    elif isinstance(value, Factor) and (firsts := first_days(value.levels)) is not None:
        value = value.mapped(firsts.to_numpy(), np.datetime64("NaT", "us"))
    return pd.Index(to_series(value), name=name)


@dataclass(frozen=True)
class Calendar:
    """How the labels of the periods go on."""

    name: str
    # "month_ends", "months", "microseconds", "whole" or "fractions": what the stride counts.
    unit: str
    # A number, or a date as text.
    last: Any
    stride: float

    @classmethod
    def of(cls, labels: "pd.Index[Any]") -> "Calendar | None":
        """None where the next labels cannot be told, as for categories."""
        name = str(labels.name)
        if isinstance(labels, pd.DatetimeIndex):
            months = (labels.year * 12 + labels.month).to_numpy()
            stride, is_end, last = int(months[-1] - months[-2]), labels.is_month_end.all(), labels[-1].isoformat()
            if stride and (is_end or (labels.day == labels.day[0]).all()):
                return cls(name, "month_ends" if is_end else "months", last, stride)
            return cls(name, "microseconds", last, (labels[-1] - labels[-2]) // pd.Timedelta(microseconds=1))
        if labels.dtype.kind not in "fiu":
            return None
        first, last = labels[[0, -1]].tolist()
        return cls(name, "fractions" if labels.dtype.kind == "f" else "whole", last, (last - first) / (len(labels) - 1))

    def following(self, steps: int) -> "pd.Index[Any]":
        ahead = np.arange(1, steps + 1)
        if self.unit in ("whole", "fractions"):
            stride = round(self.stride) if self.unit == "whole" else self.stride
            return pd.Index(self.last + ahead * stride, name=self.name)
        units: dict[str, Any] = {
            "month_ends": pd.offsets.MonthEnd(),
            "months": pd.DateOffset(months=1),
            "microseconds": pd.Timedelta(microseconds=1),
        }
        last, unit = pd.Timestamp(self.last), units[self.unit]
        return pd.DatetimeIndex([last + unit * (int(self.stride) * int(step)) for step in ahead], name=self.name)
