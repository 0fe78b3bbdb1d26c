"""Values that are passed directly, and not as columns of a table. Each is refused by its argument's name."""

from typing import Any

import numpy as np
import pandas as pd

from countfit.data.columns import Column, Factor, from_series
from countfit.data.frames import PandasTable
from countfit.data.table import Selection
from countfit.design.values import MAX_COUNT
from countfit.errors import CountfitError, counted
from countfit.numerics.arrays import Array


def as_series(name: str, values: Any) -> "pd.Series[Any]":
    """A single value makes one row, and a dict's keys name its rows."""
    try:
        if hasattr(values, "__array__") and not isinstance(values, pd.Series | pd.Index | pd.Categorical):
            values = np.atleast_1d(values)
        series = pd.Series([None] if values is None else values)
    except (TypeError, ValueError):
        raise CountfitError(f"{name} must be one column of values, such as a list or data['column'].") from None
    if series.empty:
        raise CountfitError(f"{name} is empty. Give at least one value.")
    return series


def rows_of(series: "pd.Series[Any]") -> Selection:
    return Selection(PandasTable(pd.DataFrame(index=series.index)))


def require(name: str, series: "pd.Series[Any]", column: Column, broken: Array, demand: str) -> None:
    if not broken.any():
        return
    if len(series) == 1:
        raise CountfitError(f"{name} must be {demand}, not {series.tolist()[0]!r}.")
    raise CountfitError(
        f"{name} must be {demand}, but is not in {rows_of(series).cite(broken, column)}.\n"
        "Correct those rows, or leave them out."
    )


def numbers(name: str, values: Any, *, may_be_missing: bool = False) -> "pd.Series[float]":
    series = as_series(name, values)
    column = from_series(series, name)
    if isinstance(column, Factor) and column.is_boolean and len(series) > 1:
        column = column.mapped([0.0, 1.0], np.nan)
    if isinstance(column, Factor) or column.dtype.kind not in "fiu":
        raise CountfitError(f"{name} must hold numbers, not values such as {series.iloc[:1].tolist()[0]!r:.60}.")
    require(name, series, column, np.isinf(column) if may_be_missing else ~np.isfinite(column), "a finite number")
    return pd.Series(column.astype(float), series.index, name=series.name)


def counts_in(name: str, values: Any) -> "pd.Series[float]":
    series = numbers(name, values)
    y, whole = series.to_numpy(), series.round()
    # A count rebuilt as rate times exposure is off in its last digits.
    broken = (y < 0) | (y > MAX_COUNT) | (np.abs(y - whole.to_numpy()) > 1e-12 * y)
    require(name, series, y, broken, "a whole number that is not negative")
    return whole


def beside(name: str, given: Any, first: "pd.Series[Any]") -> "pd.Series[Any]":
    """One value for each row of `first`. Where both name their rows, they are matched by those names."""
    series = as_series(name, given)
    if len(series) == 1 and not pd.api.types.is_list_like(given):
        return series
    if len(series) != len(first):
        raise CountfitError(
            f"{name} has {counted(len(series), 'value')} where {len(first):,} are needed, one for each row."
        )
    if series.index.equals(first.index) or not (has_names(series) and has_names(first)):
        if isinstance(given, pd.Series) and not series.index.equals(first.index) and _is_shuffled(series, first):
            raise CountfitError(f"{name} has its rows in another order. Take all the columns from one table.")
        return series
    if not series.index.is_unique or not first.index.isin(series.index).all():
        raise CountfitError(
            f"The index of {name} names other rows than the first argument's does. Give both the same index or, to "
            f"match them by position, pass {name}.to_numpy()."
        )
    return series.loc[first.index]


def _is_shuffled(series: "pd.Series[Any]", first: "pd.Series[Any]") -> bool:
    return first.name is not None and bool(first.index.isin(series.index).all())


def has_names(series: "pd.Series[Any]") -> bool:
    return not series.index.equals(pd.RangeIndex(len(series)))


def amounts(name: str, given: Any, first: "pd.Series[Any]", *, may_be_zero: bool = False) -> Array:
    series = numbers(name, beside(name, given, first))
    values = series.to_numpy()
    broken = values < 0 if may_be_zero else values <= 0
    require(name, series, values, broken, "0 or more" if may_be_zero else "positive")
    return np.broadcast_to(values, len(first))
