"""Whatever a user gives as data, as a Table."""

import io
import os
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from countfit.data.frames import ArrowTable, PandasTable, PolarsTable
from countfit.data.parts.files import table_at
from countfit.data.parts.lazy import ArrowDataset, LazyFrame
from countfit.data.reading.overrides import Overrides
from countfit.data.reading.table import FileTable
from countfit.data.table import Table
from countfit.errors import CountfitError, listed

# Whoever holds such a table has imported its library, so none is imported here.
_FOREIGN = (
    ("polars", "DataFrame", PolarsTable),
    ("polars", "LazyFrame", LazyFrame),
    ("pyarrow", "Table", ArrowTable),
    ("pyarrow", "RecordBatch", ArrowTable),
    ("pyarrow.dataset", "Dataset", ArrowDataset),
)


def as_table(data: Any) -> Table:
    if isinstance(data, Table):
        return data
    if isinstance(data, pd.DataFrame):
        return PandasTable(data)
    if isinstance(data, str | os.PathLike):
        return table_at(data, Overrides())
    if isinstance(data, io.IOBase):
        return FileTable(data, Overrides())
    if isinstance(data, Mapping):
        return PandasTable(_frame_from_columns(data))
    for library, name, table in _FOREIGN:
        if _is_a(data, library, name):
            return table(data)
    if _is_a(data, "dask.dataframe", "DataFrame"):
        from countfit.data.parts.cluster import DaskTable

        return DaskTable(data)
    raise CountfitError(
        "The data must be a pandas, Polars, Arrow or Dask table, a dict of columns, or the path of a file or folder, "
        f"not a {type(data).__name__}."
    )


def _is_a(data: Any, library: str, name: str) -> bool:
    return library in sys.modules and isinstance(data, getattr(sys.modules[library], name))


def _frame_from_columns(columns: Mapping[Any, Any]) -> pd.DataFrame:
    """A single value stands for a column that repeats it, and single values alone make one row."""
    try:
        lengths = {name: len(values) for name, values in columns.items() if pd.api.types.is_list_like(values)}
        if len(set(lengths.values())) > 1:
            sizes = listed([f"{name!r} has {length:,}" for name, length in lengths.items()], most=8)
            raise ValueError(f"they differ in length: {sizes}")
        return pd.DataFrame(dict(columns), index=None if lengths else np.arange(min(1, len(columns))))
    except (TypeError, ValueError) as error:
        raise CountfitError(f"The columns do not make a table: {error}.") from None
