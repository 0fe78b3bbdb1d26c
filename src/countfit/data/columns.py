"""One column of a table, as numbers, dates or category codes."""

import re
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from countfit.errors import CountfitError
from countfit.numerics.arrays import Array

Level: TypeAlias = str | int | float | bool

# Only this spelling of a date has one meaning everywhere.
ISO_DATE = re.compile(r"\d{4}-\d{1,2}-\d{1,2}(?:$|[ T]\d)")


@dataclass(frozen=True)
class Factor:
    """Categories as integer codes into `levels`; -1 is missing."""

    codes: Array
    levels: tuple[Level, ...]
    # False for plain text, which nobody has said is meant as categories.
    declared: bool = True
    # The number behind each level, where the levels are Stata's or SPSS's value labels.
    numbers: tuple[float, ...] | None = None

    @property
    def is_boolean(self) -> bool:
        return len(self.levels) == 2 and self.levels[0] is False and self.levels[1] is True

    @property
    def has_text(self) -> bool:
        return any(isinstance(level, str) for level in self.levels)

    def __getitem__(self, rows: Array | slice) -> "Factor":
        return replace(self, codes=self.codes[rows])

    def mapped(self, per_level: Any, missing: Any) -> Array:
        """Each row's entry in `per_level`."""
        return np.append(per_level, missing)[self.codes]

    def recoded(self, new_codes: Any, levels: tuple[Level, ...]) -> "Factor":
        table = np.append(new_codes, -1).astype(np.min_scalar_type(-len(levels) - 1))
        return replace(self, codes=table.take(self.codes), levels=levels, numbers=None)


Column: TypeAlias = Array | Factor


@dataclass(frozen=True)
class Picked:
    """Some rows of a column, gathered only block by block, so that dropping a row copies no table."""

    values: "Array | Picked"
    positions: Array

    def __getitem__(self, rows: Array | slice) -> Array:
        return self.values[self.positions[rows]]


@dataclass(frozen=True)
class Indicator:
    """A column of 0 and 1 that is held as one level of codes. All the indicators of a `group` share them."""

    group: str
    codes: Array | Picked
    n_levels: int
    level: int

    def __getitem__(self, rows: Array | slice) -> Array:
        return (self.codes[rows] == self.level).view(np.int8)

    def at(self, positions: Array | None) -> "Indicator":
        return self if positions is None else replace(self, codes=Picked(self.codes, positions))


# A column of numbers as a model reads it, some rows at a time.
Numbers: TypeAlias = Array | Picked | Indicator


def level_name(level: object) -> str:
    """How a level is written in a term: `2` for the code 2.0."""
    if isinstance(level, float) and level.is_integer() and abs(level) < 1e16:
        return str(int(level))
    return str(level)


def moment_name(moment: pd.Timestamp | pd.Timedelta) -> str:
    """A day has one name, whatever the other values of its column are."""
    return str(moment).removesuffix(" 00:00:00")


def boolean_factor(truth: Array, missing: Array | None = None) -> Factor:
    codes = np.asarray(truth).astype(np.int8)
    return Factor(codes if missing is None else np.where(missing, np.int8(-1), codes), (False, True))


def as_factor(column: Column) -> Factor:
    """The column's distinct values as sorted levels."""
    if isinstance(column, Factor):
        return replace(column, declared=True)
    return sorted_factor(*pd.factorize(column), declared=True)


def is_missing(column: Column) -> Array:
    return column.codes < 0 if isinstance(column, Factor) else np.isnan(column)


def from_series(series: "pd.Series[Any]", name: str) -> Column:
    """Plain numbers keep their type and are not copied."""
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "fiumM":
        return series.to_numpy()
    if isinstance(dtype, np.dtype) and dtype.kind == "b":
        return boolean_factor(series.to_numpy())
    if isinstance(dtype, pd.CategoricalDtype):
        return Factor(series.array.codes, _plain_levels(dtype.categories))
    if isinstance(dtype, pd.ArrowDtype):
        return from_series(arrow_series(series.array.__arrow_array__()), name)
    if isinstance(dtype, pd.DatetimeTZDtype):
        return series.dt.tz_localize(None).to_numpy()

    kind = pd.api.types.infer_dtype(series, skipna=True)
    if kind == "boolean":
        return boolean_factor(series.to_numpy(dtype=bool, na_value=False), series.isna().to_numpy())
    if kind == "integer" and (series.dropna().astype(float).abs() > 2**53).any():
        # Floating point would merge such identifiers.
        return sorted_factor(*pd.factorize(series), declared=True)
    if kind in ("integer", "floating", "mixed-integer-float", "decimal"):
        return series.to_numpy(dtype=float, na_value=np.nan)
    if kind in ("date", "datetime", "datetime64"):
        return from_series(pd.to_datetime(series, utc=True), name)
    try:
        if kind == "complex":
            raise TypeError
        return sorted_factor(*pd.factorize(series), declared=False)
    except TypeError:
        raise CountfitError(
            f"Column {name!r} holds values such as {series.iloc[0]!r}, which are neither numbers nor "
            "categories. Give each row one plain value."
        ) from None


def arrow_series(column: Any) -> "pd.Series[Any]":
    series = column.to_pandas(date_as_object=False)
    if str(column.type).endswith("int64") and column.null_count and series.abs().max() >= 2**53:
        # One gap has made floats of them, which merges long identifiers.
        return column.to_pandas(integer_object_nulls=True)
    return series


def to_series(column: Column) -> "pd.Series[Any]":
    if not isinstance(column, Factor):
        return pd.Series(column)
    if column.is_boolean:
        truth = pd.Series(column.codes == 1)
        return truth if column.codes.min(initial=0) >= 0 else truth.astype("boolean").mask(column.codes < 0)
    categories = pd.Series(pd.Categorical.from_codes(column.codes, pd.Index(column.levels)))
    return categories if column.declared else categories.astype("str")


def sorted_factor(codes: Array, distinct: Any, *, declared: bool) -> Factor:
    found = _plain_levels(distinct)
    if len({type(level) for level in found}) > 1:
        found = tuple(level_name(level) for level in found)
    levels = tuple(sorted(set(found)))
    place = {level: index for index, level in enumerate(levels)}
    return Factor(codes, found, declared).recoded([place[level] for level in found], levels)


def _plain_levels(distinct: Any) -> tuple[Level, ...]:
    """Levels as Python's own numbers and text, which print plainly and can be saved."""
    index = pd.Index(distinct)
    if index.dtype.kind in "mM":
        index = index.map(moment_name)
    if index.dtype == np.float32:
        index = index.astype(str).astype(float)
    values = (value.item() if isinstance(value, np.generic) else value for value in index.tolist())
    return tuple(value if isinstance(value, str | int | float) else str(value) for value in values)
