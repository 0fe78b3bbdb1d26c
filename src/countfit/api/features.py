"""scikit-learn's X as a table with named columns."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import validate_data

from countfit.data.columns import Column, Indicator
from countfit.data.parts.partitioned import memory_budget
from countfit.data.sources import as_table
from countfit.data.table import Table
from countfit.design.indicators import as_indicators, exclusive_runs
from countfit.errors import CountfitError
from countfit.inference.averages import names_beside
from countfit.numerics.arrays import Array

_ROWS_IN_CACHE = 2_000

Source: TypeAlias = Array | Indicator | Callable[[], "pd.Series[Any]"]


class Features(Table):
    """Arrays stay out of pandas, which would take longer over a small one than the fit does."""

    def __init__(self, names: list[str], sources: list[Source], index: "pd.Index[Any]") -> None:
        super().__init__(names, len(index))
        self._sources, self._index = sources, index

    @property
    def index(self) -> "pd.Index[Any]":
        return self._index

    def series(self, place: int) -> "pd.Series[Any]":
        source = self._sources[place]
        return source() if callable(source) else pd.Series(source[:], self._index)

    def convert(self, place: int) -> Column:
        source = self._sources[place]
        return super().convert(place) if callable(source) else source[:]

    def column(self, name: str) -> Column:
        """An indicator is written out afresh each time: all of them at once may not fit in memory."""
        return super().column(name) if (indicator := self.indicator(name)) is None else indicator[:]

    def indicator(self, name: str) -> Indicator | None:
        source = self._sources[self._places[self.require(name)]]
        return source if isinstance(source, Indicator) else None

    def with_values(self, added: Mapping[str, Any]) -> "Features":
        """Further columns, each in place of any of its name."""
        kept = [place for place, name in enumerate(self.names) if name not in added]
        further = [_per_row(name, values, self.n_rows) for name, values in added.items()]
        names, sources = [self.names[place] for place in kept], [self._sources[place] for place in kept]
        wider = Features([*names, *added], [*sources, *further], self._index)
        # scikit-learn has checked an array already.
        wider.take_as_complete(name for name, source in zip(names, sources, strict=True) if not callable(source))
        return wider

    def unused_name(self, wanted: str) -> str:
        return names_beside([wanted], self._places)[0]


def as_features(estimator: Any, X: Any, *, fitting: bool) -> Features:
    """A table keeps its categories and its names. Columns without names are x0, x1 and so on."""
    sources: list[Source]
    if hasattr(X, "columns") and hasattr(X, "shape"):
        validate_data(estimator, X, reset=fitting, skip_check_array=True)
        table = as_table(X if isinstance(X, pd.DataFrame) else as_table(X).to_pandas())
        sources, index = [partial(table.series, place) for place in range(len(table.names))], table.index
    else:
        X = validate_data(estimator, X, reset=fitting, accept_sparse=("csc", "csr"), ensure_min_samples=1 + fitting)
        sources, index = _from_sparse(X) if sparse.issparse(X) else _from_dense(X, fitting), pd.RangeIndex(X.shape[0])
    names = getattr(estimator, "feature_names_in_", None)
    return Features([f"x{place}" for place in range(len(sources))] if names is None else list(names), sources, index)


def _from_dense(X: Any, is_kept: bool) -> list[Source]:
    """A fit keeps a copy, with each column contiguous. Turning it block by block stays in cache, unlike NumPy's way."""
    X = X.view(np.int8) if X.dtype == bool else X
    if not is_kept:
        return list(X.T)
    columns = np.empty_like(X, order="F")
    for start in range(0, len(X), _ROWS_IN_CACHE):
        columns[start : start + _ROWS_IN_CACHE] = X[start : start + _ROWS_IN_CACHE]
    return list(columns.T)


def _from_sparse(X: Any) -> list[Source]:
    """Most sparse columns are the indicators of a few categories, which go back to being codes."""
    X = X.tocsc(copy=True)
    X.sum_duplicates()
    X.eliminate_zeros()
    n_rows, ends = X.shape[0], X.indptr[1:-1]
    rows, values = np.split(X.indices, ends), np.split(X.data, ends)
    runs = list(exclusive_runs(((at, rows[at]) for at, own in enumerate(values) if (own == 1).all()), n_rows))
    n_plain = X.shape[1] - sum(map(len, runs))
    size = n_rows * (n_plain * X.dtype.itemsize + sum(np.min_scalar_type(len(run)).itemsize for run in runs))
    if size > max(memory_budget(), 1e8):
        raise CountfitError(
            f"X would take {size / 1e6:,.0f} MB with its zeros written out, which is beyond the memory budget. Give "
            "it fewer columns, or raise COUNTFIT_MEMORY_MB."
        )
    sources: dict[int, Source] = {}
    for number, run in enumerate(runs):
        sources |= as_indicators(run, n_rows, f"sparse {number}")
    for place in set(range(X.shape[1])) - sources.keys():
        sources[place] = column = np.zeros(n_rows, X.dtype)
        column[rows[place]] = values[place]
    return [sources[place] for place in range(X.shape[1])]


def _per_row(name: str, values: Any, n_rows: int) -> Array:
    """By position, whatever their index, as everywhere in scikit-learn. One number stands for all rows."""
    try:
        numbers = np.array(values, dtype=float)
    except (TypeError, ValueError):
        raise CountfitError(f"{name} must hold a number for each row of X.") from None
    if numbers.ndim and numbers.shape != (n_rows,):
        raise CountfitError(f"X has {n_rows:,} rows, but {name} has the shape {numbers.shape}. Give a value for each.")
    return numbers if numbers.ndim else np.full(n_rows, numbers)
