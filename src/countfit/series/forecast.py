"""The counts to come."""

from typing import Any

import numpy as np
import pandas as pd

from countfit.data.columns import to_series
from countfit.data.sources import as_table
from countfit.data.table import Selection
from countfit.design.options import check_whole
from countfit.design.rows import Rows
from countfit.errors import CountfitError, counted, listed
from countfit.formula.tree import Name
from countfit.series.outlook import Outlook
from countfit.series.paths import Course, central
from countfit.series.timeline import labels_of

MAX_STEPS = 10_000


def forecast(
    outlook: Outlook, steps: Any, new: Any, level: float, paths: int, generator: np.random.Generator
) -> pd.DataFrame:
    steps = check_whole("steps", steps, 1, MAX_STEPS)
    inputs, labels = _future(outlook, steps, new)
    course = Course.through(outlook, inputs)
    # Each path's mean, and not its count, is averaged: that is steadier, and exact for the first step.
    expected = [means.mean() for means, _ in course.run(paths, generator, uncertain=False)]
    low, high = np.transpose([central(counts, level) for _, counts in course.run(paths, generator, uncertain=True)])
    table = pd.DataFrame({"step": np.arange(1, steps + 1), "estimate": expected, "low": low, "high": high})
    if labels is not None:
        table.insert(1, labels.name + "_" * (labels.name in table.columns), labels)
    return table


def _future(outlook: Outlook, steps: int, new: Any) -> tuple[Selection, "pd.Index[Any] | None"]:
    """The predictors of the periods to come, in order, and those periods' labels."""
    formula = outlook.encoding.formula
    time, labels = formula.time, None if outlook.calendar is None else outlook.calendar.following(steps)
    given = None if new is None else Selection(as_table(new))
    if given is not None and not any(name in given.table for name in (*formula.inputs, *outlook.time_columns)):
        needs = f"It needs {listed([repr(name) for name in formula.inputs])}" if formula.inputs else "Leave new out"
        raise CountfitError(f"new holds no column that this model uses. {needs}.")
    if given is not None and len(given) not in (1, steps):
        raise CountfitError(
            f"new has {counted(len(given), 'row')} for {counted(steps, 'step')}. Give a row for each step, or one "
            "row to hold for all."
        )
    if given is not None and len(given) == steps and labels is not None and time is not None:
        if all(name in given.table for name in outlook.time_columns):
            given = _in_order(given, labels_of(Rows(given, 1), time), labels)
    elif given is not None and labels is not None and isinstance(time, Name) and time.name in given.table:
        raise CountfitError(f"One row of new stands for all steps, so it cannot hold {time.name!r}. Leave that out.")

    columns: dict[str, Any] = {}
    for name in formula.inputs:
        if given is not None and name in given.table:
            columns[name] = to_series(given.column(name)).array.repeat(steps // len(given))
        elif labels is not None and name in outlook.time_inputs:
            columns[name] = labels
    if lacking := [name for name in formula.inputs if name not in columns]:
        raise CountfitError(
            f"A forecast needs the future values of {listed([repr(name) for name in lacking])}. Give them as new, "
            f"with a row for each step or one for all: new={{{lacking[0]!r}: ...}}."
        )
    index = given.index if given is not None and len(given) == steps else pd.RangeIndex(steps)
    return Selection(as_table(pd.DataFrame(columns, pd.RangeIndex(steps)).set_axis(index))), labels


def _in_order(given: Selection, found: "pd.Index[Any]", wanted: "pd.Index[Any]") -> Selection:
    order = found.argsort()
    if found.dtype.kind in "fiu" and wanted.dtype.kind == "f":
        # Fractions of a year are rounded in files.
        stride = wanted[1] - wanted[0] if len(wanted) > 1 else 0.01
        is_next = np.allclose(found[order], wanted, rtol=0, atol=0.3 * stride)
    else:
        is_next = list(found[order]) == list(wanted)
    if not is_next:
        first, last = wanted[[0, -1]].astype(str)
        raise CountfitError(
            f"In new, {wanted.name!r} must run from {first} to {last}, the periods that follow the fitted ones. "
            "Correct it, or leave that column out."
        )
    return given[order]
