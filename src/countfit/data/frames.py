"""pandas, Polars and Arrow tables in memory, each as a Table."""

import sys
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import pandas as pd

from countfit.data.columns import Column, Factor, arrow_series
from countfit.data.reading.notes import ATTRIBUTE, Note, as_findings
from countfit.data.table import Table
from countfit.findings import Finding


class PandasTable(Table):
    def __init__(self, frame: pd.DataFrame) -> None:
        # Under copy-on-write this shares the memory, yet later edits to the user's table leave it alone.
        self._frame = frame.copy(deep=False)
        # By number, a column is found in half the time.
        self._labels, self._frame.columns = self._frame.columns, pd.RangeIndex.from_range(range(frame.shape[1]))
        # Pandas would copy the record of `cf.read` along with every column.
        self._reading = self._frame.attrs.pop(ATTRIBUTE, {})
        self.index_names = list(frame.index.names)
        super().__init__(frame.columns.tolist(), len(frame))

    def series(self, place: int) -> "pd.Series[Any]":
        return self._frame[place]

    def convert(self, place: int) -> Column:
        column = super().convert(place)
        codes = self._reading.get("codes", {}).get(self.names[place])
        if codes and isinstance(column, Factor) and codes.keys() >= set(column.levels):
            return replace(column, numbers=tuple(codes[level] for level in column.levels))
        return column

    def findings(self, names: Iterable[str]) -> list[Finding]:
        used = {None, *map(self.find, names), *self._columns}
        return as_findings(
            note for note in self._reading.get("notes", ()) if note["column"] in used and self._holds(note)
        )

    def _holds(self, note: Note) -> bool:
        if note["level"] is None or note["column"] is None:
            return True
        column = self.column(note["column"])
        return isinstance(column, Factor) and note["level"] in column.levels

    @property
    def index(self) -> "pd.Index[Any]":
        return self._frame.index

    def to_pandas(self) -> pd.DataFrame:
        return self._frame.set_axis(self._labels.view(), axis=1)


class ArrowTable(Table):
    def __init__(self, table: Any) -> None:
        self._table = table
        super().__init__(table.schema.names, table.num_rows)

    def series(self, place: int) -> "pd.Series[Any]":
        return arrow_series(self._table.column(place))

    def convert(self, place: int) -> Column:
        types, column = sys.modules["pyarrow"].types, self._table.column(place)
        is_plain = types.is_floating(column.type) or (types.is_integer(column.type) and not column.null_count)
        # A stream converts thousands of columns, and pandas takes longer over each than the fit does.
        return column.to_numpy(zero_copy_only=False) if is_plain else super().convert(place)


class PolarsTable(Table):
    """Converts by way of NumPy, since Polars' own `to_pandas` needs pyarrow."""

    def __init__(self, frame: Any) -> None:
        self._frame = frame.clone()
        super().__init__(frame.columns, frame.height)

    def series(self, place: int) -> "pd.Series[Any]":
        polars = sys.modules["polars"]
        column = self._frame.to_series(place)
        if column.dtype in (polars.String, polars.Categorical):
            text = column.cast(polars.String)
            column = text.cast(polars.Enum(text.drop_nulls().unique().sort()))
        if column.dtype == polars.Enum:
            codes = column.to_physical().cast(polars.Int32).fill_null(-1).to_numpy()
            return pd.Series(pd.Categorical.from_codes(codes, column.dtype.categories.to_list()))
        if column.dtype == polars.Datetime:
            # The time on the clock, as for pandas and Arrow.
            column = column.dt.replace_time_zone(None)
        if column.dtype in (polars.Int64, polars.UInt64) and column.has_nulls():
            return pd.Series(pd.arrays.IntegerArray(column.fill_null(0).to_numpy(), column.is_null().to_numpy()))
        if column.dtype.is_nested() or column.dtype == polars.Int128:
            return pd.Series(column.to_list())
        return pd.Series(column.to_numpy(), copy=False)

    def convert(self, place: int) -> Column:
        column = super().convert(place)
        is_text = self._frame.dtypes[place] == sys.modules["polars"].String
        return replace(column, declared=False) if is_text and isinstance(column, Factor) else column
