"""A table that converts its columns on first use, and a selection of its rows."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from countfit.data.columns import Column, Factor, Indicator, Picked, from_series, level_name
from countfit.data.names import CONSTANT_NAMES, folded
from countfit.data.sums import Citation
from countfit.errors import CountfitError, counted, listed, suggest
from countfit.findings import Finding
from countfit.numerics.arrays import Array


@dataclass(frozen=True)
class Origin:
    """The file or bundled data set that a table came from, by name and without its folder."""

    name: str
    overrides: dict[str, Any] = field(default_factory=dict)
    is_bundled: bool = False


class Table(ABC):
    origin: Origin | None = None
    index_names: Sequence[Any] = ()
    # Whether it is one of the many pieces in which a larger table is read.
    is_part = False

    def __init__(self, names: Sequence[Any], n_rows: int) -> None:
        self.names = [str(name) for name in names]
        self._n_rows = n_rows
        self._places = {name: place for place, name in enumerate(self.names)}
        self._columns: dict[str, Column] = {}
        self._complete: dict[str, bool] = {}

    @abstractmethod
    def series(self, place: int) -> "pd.Series[Any]": ...

    def convert(self, place: int) -> Column:
        return from_series(self.series(place), self.names[place])

    @property
    def n_rows(self) -> int:
        return self._n_rows

    @property
    def index(self) -> "pd.Index[Any]":
        return pd.RangeIndex(self.n_rows)

    def row_name(self, position: int) -> str:
        return f"row {self.index[position]}"

    def to_pandas(self) -> pd.DataFrame:
        columns = [self.series(place) for place in range(len(self.names))]
        return pd.concat(columns, axis=1, keys=self.names)

    def as_written(self) -> pd.DataFrame:
        """For passing rows on: an identifier such as 007 in a file stays as it is."""
        return self.to_pandas()

    def prepare(self, names: Iterable[str]) -> None:  # noqa: B027  Only a table that is read lazily needs it.
        """Say which columns are about to be used, so that a file can be read once for all of them."""

    @property
    def source(self) -> "Table":
        """The table of which these may be only the rows that a filter kept."""
        return self

    @property
    def paths(self) -> list[Path]:
        """The files that it reads."""
        return [] if self.source is self else self.source.paths

    def specimen(self, name: str) -> Column:
        """A column that shows the type and the levels of this one, and may lack its rows."""
        return self.column(name)

    def indicator(self, name: str) -> Indicator | None:
        """The column, if it is held as one."""
        return None

    def findings(self, names: Iterable[str]) -> list[Finding]:
        """What was decided in reading these columns."""
        return []

    def find(self, name: str) -> str | None:
        """The column of this name or else, if there is just one, that whose name differs only in case or padding."""
        if name in self._places:
            return name
        alike = self._alike(name)
        return alike[0] if len(alike) == 1 else None

    def _alike(self, name: str) -> list[str]:
        return [] if name in CONSTANT_NAMES else self._by_folded_name.get(folded(name), [])

    @cached_property
    def _by_folded_name(self) -> dict[str, list[str]]:
        groups: dict[str, list[str]] = {}
        for name in self._places:
            groups.setdefault(folded(name), []).append(name)
        return groups

    def __contains__(self, name: str) -> bool:
        return self.find(name) is not None

    def require(self, name: str) -> str:
        """The table's own name for the column."""
        found = self.find(name)
        if found is None:
            if alike := [repr(other) for other in self._alike(name)]:
                raise CountfitError(f"{name!r} could mean the columns {listed(alike)}. Spell it as one of them.")
            if name in self.index_names:
                raise CountfitError(f"{name!r} is the table's index, not a column. Use data.reset_index().")
            raise CountfitError(f"The data have no column {name!r}. {suggest(name, self.names, 'columns')}")
        if len(self._places) < len(self.names) and self.names.count(found) > 1:
            raise CountfitError(
                f"The data have {self.names.count(found)} columns called {found!r}. Rename or drop all but one."
            )
        return found

    def column(self, name: str) -> Column:
        if name not in self._columns:
            name = self.require(name)
        if name not in self._columns:
            self._columns[name] = self.convert(self._places[name])
        return self._columns[name]

    def is_complete(self, name: str) -> bool:
        """Whether the column surely holds nothing missing or infinite."""
        if name not in self._complete:
            self._complete[name] = _is_complete(self.column(name))
        return self._complete[name]

    def take_as_complete(self, names: Iterable[str]) -> None:
        """Spares the scan, where an earlier pass has made it."""
        self._complete.update(dict.fromkeys(names, True))


def _is_complete(column: Column) -> bool:
    if isinstance(column, Factor):
        return bool(column.codes.min(initial=0) >= 0)
    if column.dtype.kind == "f":
        # One NaN or infinity spoils the sum, and no scan is quicker than BLAS's.
        return math.isfinite(np.dot(column, column))
    return column.dtype.kind in "iu"


@dataclass(frozen=True)
class Selection:
    """Some rows of a table: those at `positions`, or all of them."""

    table: Table
    positions: Array | None = None

    def __len__(self) -> int:
        return self.table.n_rows if self.positions is None else len(self.positions)

    def __getitem__(self, rows: Array) -> "Selection":
        """The rows that a mask, or positions within this selection, pick."""
        if self.positions is not None:
            return Selection(self.table, self.positions[rows])
        return Selection(self.table, np.flatnonzero(rows) if rows.dtype == bool else rows)

    def column(self, name: str) -> Column:
        column = self.table.column(name)
        return column if self.positions is None else column[self.positions]

    def lazily(self, values: Array) -> Array | Picked:
        """These rows of a full-length array, without a copy."""
        return values if self.positions is None else Picked(values, self.positions)

    @property
    def index(self) -> "pd.Index[Any]":
        return self.table.index if self.positions is None else self.table.index[self.positions]

    def to_pandas(self) -> pd.DataFrame:
        frame = self.table.to_pandas()
        return frame if self.positions is None else frame.iloc[self.positions]

    def citation(self, at_fault: Array, values: Column | None = None) -> Citation:
        rows = np.flatnonzero(at_fault)
        first = []
        for row in rows[:3]:
            name = self.table.row_name(row if self.positions is None else self.positions[row])
            first.append(name if values is None else f"{name} ({_shown(values, row)})")
        return Citation(len(rows), len(self), tuple(first))

    def cite(self, at_fault: Array, values: Column | None = None) -> str:
        """`3 of 5,190 rows: row 12 (-99), row 40 (-99), row 977 (-99)`, for an error or a finding."""
        cited = self.citation(at_fault, values)
        return f"at least {counted(cited.count, 'row')}: {cited.names}" if self.table.is_part else str(cited)


def _shown(values: Column, row: int) -> str:
    if isinstance(values, Factor):
        return "missing" if values.codes[row] < 0 else repr(values.levels[values.codes[row]])[:60]
    if values.dtype.kind == "M":
        return str(np.datetime_as_string(values[row], unit="auto"))
    return level_name(float(f"{values[row]:.10g}")) if values.dtype.kind == "f" else str(values[row])
