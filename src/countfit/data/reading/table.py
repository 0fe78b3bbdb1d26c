"""A file as a Table: its names are read at once, and its columns when they are needed."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from countfit.data.columns import Column, Factor, from_series, to_series
from countfit.data.names import lookalikes
from countfit.data.reading.cells import CellReader
from countfit.data.reading.grid import Cells, Grid
from countfit.data.reading.notes import Note, as_findings, note, quoted
from countfit.data.reading.overrides import Overrides
from countfit.data.reading.source import Source
from countfit.data.reading.totals import Totals
from countfit.data.table import Origin, Table
from countfit.errors import CountfitError, listed
from countfit.findings import Finding
from countfit.numerics.arrays import Array

_LOOSE = ("decimal", "header", "dates")
# Beside `missing` and `totals`, which apply to all.
_OVERRIDES = {
    "text": (*_LOOSE, "sep", "encoding"),
    "Excel": (*_LOOSE, "sheet"),
    "Stata": ("encoding",),
    "SPSS": ("encoding",),
}


class FileTable(Table):
    def __init__(self, file: Any, overrides: Overrides) -> None:
        self._overrides = overrides
        with refusing(str(getattr(file, "name", file))):
            self._source = Source(file)
        self.origin = Origin(
            self._source.name, {name: value for name, value in vars(overrides).items() if value is not None}
        )
        self._loaded: dict[int, Cells] = {}
        self._notes: list[Note] = []
        # Which of the file's rows are data; None until the first columns are read.
        self._keep: Array | None = None
        self._waiting: Grid | None = None
        with self._open() as grid:
            super().__init__(grid.names, 0)
            self._first_row, self._decisions = grid.first_row, grid.decisions
            if grid.unusual:
                self._notes.append(note(f"Read {self._source.name} with {listed(grid.unusual)}."))
            # Opening text or a workbook is much of the work, and the first columns are about to be asked for.
            self._waiting = None if grid.is_typed else grid

    @property
    def n_rows(self) -> int:
        self._load([])
        return self._n_rows

    @property
    def paths(self) -> list[Path]:
        return self._source.paths

    def prepare(self, names: Iterable[str]) -> None:
        self._load([self._places[found] for name in names if (found := self.find(name)) is not None])

    def series(self, place: int) -> "pd.Series[Any]":
        self._load([place])
        cells = self._loaded[place]
        return cells if isinstance(cells, pd.Series) else to_series(cells)

    def convert(self, place: int) -> Column:
        self._load([place])
        cells: Any = self._loaded[place]
        return from_series(cells, self.names[place]) if isinstance(cells, pd.Series) else cells

    def to_pandas(self) -> pd.DataFrame:
        self._load(range(len(self.names)))
        # Pandas warns at each new column of a frame that has over 100 separate ones. A copy joins them.
        return super().to_pandas().copy(deep=len(self.names) > 90)

    def as_written(self) -> pd.DataFrame:
        from countfit.data.reading.delimited import TextGrid
        from countfit.data.reading.typed import ArrowGrid

        self._load([])
        with self._open() as grid:
            if isinstance(grid, ArrowGrid):
                return grid.as_written()[self._keep].reset_index(drop=True)
            columns: list[Any] = grid.as_written() if isinstance(grid, TextGrid) else []
        if not columns:
            return self.to_pandas()
        return pd.concat([to_series(cells[self._keep]) for cells in columns], axis=1, keys=self.names)

    def row_name(self, position: int) -> str:
        """Where the table is not all there is, the row as a spreadsheet would number it."""
        assert self._keep is not None
        if self._format != "Excel" and self._first_row <= 2 and self._keep[: position + 1].all():
            return f"data row {position + 1}"
        return self._file_row(np.flatnonzero(self._keep)[position])

    def findings(self, names: Iterable[str]) -> list[Finding]:
        used = {None, *map(self.find, names), *self._columns}
        return as_findings(each for each in self._notes if each["column"] in used)

    def describe(self) -> dict[str, Any]:
        """How the file was read, as plain data."""
        self._load(range(len(self.names)))
        columns = {name: self._loaded[place] for place, name in enumerate(self.names)}
        repeated = [
            note(f"{count} columns are called {name!r}, so no formula can use that name.", name, warn=True)
            for name, count in Counter(self.names).items()
            if count > 1
        ]
        return {
            "file": self._source.name,
            "format": self._format,
            **dict.fromkeys(["sheet", "sheets", "encoding", "sep", "decimal", "header"]),
            **self._decisions,
            "types": {name: _type_name(cells) for name, cells in columns.items()},
            "codes": {
                name: dict(zip(cells.levels, cells.numbers, strict=True))
                for name, cells in columns.items()
                if isinstance(cells, Factor) and cells.numbers
            },
            "notes": self._notes + repeated,
        }

    def _file_row(self, row: int) -> str:
        return f"row {row + self._first_row} of the {'sheet' if self._format == 'Excel' else 'file'}"

    @contextmanager
    def _open(self) -> Iterator[Grid]:
        with refusing(self._source.name):
            if (grid := self._waiting) is not None:
                self._waiting = None
                self._source.check_unchanged()
                yield grid
                return
            with self._source.open() as file:
                self._format = self._source.format_of(file)
                applicable = ("missing", "totals", *_OVERRIDES.get(self._format, ()))
                self._overrides.allow_only(applicable, f"{self._source.name}, whose format is {self._format}")
                yield self._grid(file)

    def _grid(self, file: IO[bytes]) -> Grid:
        # Each format's library loads on first use.
        if self._format == "text":
            from countfit.data.reading.delimited import TextGrid

            return TextGrid(self._source.path_of(file) or self._source.whole(file), self._overrides)
        if self._format == "Excel":
            from countfit.data.reading.excel import SheetGrid

            return SheetGrid(file, self._overrides)
        from countfit.data.reading.typed import ArrowGrid, LabelledGrid

        if self._format in ("Stata", "SPSS"):
            return LabelledGrid(self._source.whole(file), self._format, self._overrides)
        return ArrowGrid(file, self._format)

    def _load(self, places: Iterable[int]) -> None:
        wanted = sorted(set(places) - self._loaded.keys())
        if not wanted and self._keep is not None:
            return
        with self._open() as grid:
            if not grid.names:
                raise ValueError("it has no columns")
            witnesses = grid.witnesses() if self._keep is None else []
            cells = grid.read(sorted({*wanted, *witnesses}))
            if self._keep is None:
                self._settle_rows(grid, [cells[place] for place in witnesses])
            for place in wanted:
                self._loaded[place] = self._interpret(cells.pop(place), self.names[place], grid)
            self._notes += [each for each in grid.notes if each not in self._notes]

    def _settle_rows(self, grid: Grid, witnesses: list[Cells]) -> None:
        first = witnesses[0]
        n_rows = len(first.codes if isinstance(first, Factor) else first)
        columns = [column for cells in witnesses if (column := _as_witness(cells)) is not None]
        keep = grid.data_rows(columns, n_rows)
        if self._overrides.totals != "keep":
            totals = Totals(columns, keep, grid.decimal, self._overrides.totals, self._file_row)
            totals.leave_out()
            grid.notes += totals.notes
        self._n_rows, self._keep = int(np.count_nonzero(keep)), keep

    def _interpret(self, cells: Any, name: str, grid: Grid) -> Cells:
        assert self._keep is not None
        if has_lost_rows := self._n_rows < len(self._keep):
            cells = cells[self._keep]
        reader = CellReader(name, self._overrides, grid.decimal, grid.notes, has_lost_rows)
        if isinstance(cells, pd.Series):
            cells = cells.reset_index(drop=True)
            if not _is_simple(cells) or (cells.dtype.kind in "fiu" and not self._overrides.missing):
                return cells
            cells = from_series(cells, name)
        if not isinstance(cells, Factor) or not cells.declared:
            return reader.read(cells, is_typed=grid.is_typed)
        for group in lookalikes(cells.levels)[:1]:
            message = f"Column {name!r} has the separate levels {listed([quoted(level) for level in group])}."
            grid.notes.append(note(message, name, warn=True, level=group[-1]))
        return reader.without_missing_levels(cells)


def _is_simple(series: "pd.Series[Any]") -> bool:
    """Whether it holds numbers, text or categories, and not such as dates or lists."""
    return series.dtype.kind in "fiu" or pd.api.types.infer_dtype(series) in ("string", "categorical")


def _as_witness(cells: Any) -> Column | None:
    if not isinstance(cells, pd.Series):
        return cells
    is_identifier = (
        len(cells) > 100_000 and cells.dtype.kind == "O" and _is_simple(cells) and cells[:1000].nunique() > 500
    )
    return from_series(cells, "") if _is_simple(cells) and not is_identifier else None


def _type_name(cells: Any) -> str:
    if isinstance(cells, Factor):
        return "boolean" if cells.is_boolean else "category" if cells.declared else "text"
    return {"f": "number", "i": "number", "u": "number", "M": "date", "b": "boolean"}.get(cells.dtype.kind, "other")


@contextmanager
def refusing(name: str) -> Iterator[None]:
    """Each library has its own exceptions for a damaged file, and some have no base class but Exception."""
    try:
        yield
    except (CountfitError, MemoryError):
        raise
    except Exception as error:
        reason = str(error).strip().rstrip(".")
        if isinstance(error, OSError) and error.strerror:
            is_named = not error.filename or Path(str(error.filename)).name == Path(name).name
            reason = error.strerror.rstrip(".") if is_named else f"{error.strerror}: {error.filename}"
        raise CountfitError(f"{name} cannot be read as a table: {reason}.") from error
