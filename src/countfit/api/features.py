"""scikit-learn's X as a table with named columns."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import validate_data

from countfit.data.parts.partitioned import memory_budget
from countfit.data.sources import as_table
from countfit.data.table import Table
from countfit.errors import CountfitError

_ROWS_IN_CACHE = 2_000


def as_frame(estimator: Any, X: Any, *, fitting: bool) -> pd.DataFrame:
    """A table keeps its categories and its names. Columns without names are x0, x1 and so on."""
    if hasattr(X, "columns") and hasattr(X, "shape"):
        validate_data(estimator, X, reset=fitting, skip_check_array=True)
        frame = as_table(X).to_pandas()
    else:
        X = validate_data(estimator, X, reset=fitting, accept_sparse="csc", ensure_min_samples=1 + fitting)
        frame = _from_sparse(X) if sparse.issparse(X) else _from_dense(X)
    names = getattr(estimator, "feature_names_in_", None)
    return frame.set_axis([f"x{place}" for place in range(frame.shape[1])] if names is None else list(names), axis=1)


def _from_dense(X: Any) -> pd.DataFrame:
    """A copy in which each column is contiguous. Turning it block by block stays in cache, unlike NumPy's own way."""
    columns = np.empty(X.shape, dtype=np.int8 if X.dtype == bool else X.dtype, order="F")
    for start in range(0, len(X), _ROWS_IN_CACHE):
        columns[start : start + _ROWS_IN_CACHE] = X[start : start + _ROWS_IN_CACHE]
    return pd.DataFrame(columns, copy=False)


def _from_sparse(X: Any) -> pd.DataFrame:
    """Most sparse columns are indicators, which need one byte a row."""
    columns = [X[:, place : place + 1] for place in range(X.shape[1])]
    columns = [column.astype(np.int8) if (column.data == 1).all() else column for column in columns]
    if (size := X.shape[0] * sum(column.dtype.itemsize for column in columns)) > max(memory_budget(), 1e8):
        raise CountfitError(
            f"X would take {size / 1e6:,.0f} MB with its zeros written out, which is beyond the memory budget. Give a "
            "DataFrame with the categories themselves in place of their indicators, or raise COUNTFIT_MEMORY_MB."
        )
    return pd.DataFrame({place: column.toarray()[:, 0] for place, column in enumerate(columns)}, copy=False)


def with_values(frame: pd.DataFrame, added: dict[str, Any]) -> Table:
    """Further columns, each in place of any of its name."""
    columns = pd.DataFrame({name: _per_row(name, values, len(frame)) for name, values in added.items()}, frame.index)
    return as_table(pd.concat([frame.drop(columns=list(added), errors="ignore"), columns], axis=1) if added else frame)


def _per_row(name: str, values: Any, n_rows: int) -> Any:
    """By position, whatever their index, as everywhere in scikit-learn. One number stands for all rows."""
    try:
        numbers = np.array(values, dtype=float)
    except (TypeError, ValueError):
        raise CountfitError(f"{name} must hold a number for each row of X.") from None
    if numbers.ndim and numbers.shape != (n_rows,):
        raise CountfitError(f"X has {n_rows:,} rows, but {name} has the shape {numbers.shape}. Give a value for each.")
    return numbers if numbers.ndim else np.full(n_rows, numbers)


def unused_name(wanted: str, frame: pd.DataFrame) -> str:
    while wanted in frame.columns:
        wanted += "_"
    return wanted
