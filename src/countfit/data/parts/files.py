"""A path as a table: one file, or a folder or pattern of files with the same columns."""

import glob
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas as pd

from countfit.data.columns import Column, from_series, to_series
from countfit.data.parts import text
from countfit.data.parts.joining import MixedTypesError
from countfit.data.parts.parquet import ParquetBatches
from countfit.data.parts.part import Opener, Part, Place
from countfit.data.parts.partitioned import Partitioned, Total, Work, memory_budget
from countfit.data.parts.spellings import Spellings
from countfit.data.parts.totals import LastRows, WithoutLastRow
from countfit.data.reading.notes import ATTRIBUTE, note
from countfit.data.reading.overrides import Overrides
from countfit.data.reading.source import Source, stamp, unpacking
from countfit.data.reading.table import FileTable, refusing
from countfit.data.table import Origin, Table
from countfit.errors import CountfitError, listed
from countfit.findings import Finding


def table_at(given: Any, overrides: Overrides, *, may_stream: bool = True) -> "Files | FileTable":
    """A file that is sure to fit the budget is an ordinary table."""
    path = Path(os.path.expanduser(given)).absolute()
    if path.is_dir():
        return Files(_found([path], path, given), path, overrides, path.name)
    if not path.exists() and glob.has_magic(pattern := os.path.expanduser(given)):
        matches = (Path(each).absolute() for each in glob.glob(pattern, recursive=True))
        fixed = next(each for each in Path(pattern).parents if not glob.has_magic(str(each))).absolute()
        return Files(_found(matches, fixed, given), fixed, overrides, path.name)
    if may_stream and path.is_file() and _kind(path) is not _SmallFile:
        table = Files([path], path.parent, overrides, path.name)
        if not table.fits(len(table.names)):
            return table
    return FileTable(given, overrides)


def _is_hidden(name: str) -> bool:
    """Writers leave markers, checksums and lock files among the data."""
    return name.startswith((".", "_", "~$")) and "=" not in name


def _found(matches: Iterable[Path], folder: Path, given: Any) -> list[Path]:
    """In the order in which they were numbered: part 2 comes before part 10. A broken link is kept, to be refused."""
    paths = {each for match in matches for each in (match.rglob("*") if match.is_dir() else [match])}
    shown = (each for each in paths if not any(map(_is_hidden, each.relative_to(folder).parts)))
    files = [each for each in shown if each.is_file() or not each.exists()]
    for parent in {folder, *(parent for each in files for parent in each.parents if parent.is_relative_to(folder))}:
        if (parent / "_delta_log").is_dir():
            raise CountfitError(
                f"{parent.name} is a Delta table, whose files may hold rows that were since changed or deleted. "
                "Give polars.scan_delta(path) as the data."
            )
    if not files:
        raise CountfitError(f"There is no file in {str(given)!r}. Check the path, which starts from {Path.cwd()}.")
    return sorted(files, key=lambda each: (re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(each)), each))


def _kind(path: Path) -> Any:
    with refusing(path.name), path.open("rb") as raw, unpacking(raw) as file:
        form, is_packed = Source(path).format_of(file), file is not raw
    if form == "Parquet" and not is_packed and find_spec("pyarrow"):
        return ParquetBatches
    is_long = path.stat().st_size > text.CHUNK_BYTES / (4 if is_packed else 1)
    return text.LongText if form == "text" and is_long else _SmallFile


class Files(Partitioned):
    def __init__(self, paths: list[Path], folder: Path, overrides: Overrides, name: str) -> None:
        self._overrides, self._spellings = overrides, Spellings(overrides)
        # The columns that some pass has read to the end.
        self._seen = set[str]()
        # Totals are looked for once, before any rows are handed on.
        self._seeks_totals, self._totals = overrides.totals != "keep", set[str]()
        self._last_rows: LastRows | None = None
        self._stamps = {path: stamp(path) for path in paths}
        self._files: dict[Path, Any] = {}
        self._names = {path: path.relative_to(folder).as_posix() for path in paths}
        for path, own in self._names.items():
            with refusing(own):
                self._files[path] = _kind(path)(path, own, overrides)
        stored = self._files[paths[0]].names
        self._keys, self._written_keys = (each.set_axis(paths) for each in _folder_keys(self._names.values(), stored))
        for path, file in self._files.items():
            _require_same_columns(self._names[paths[0]], stored, self._names[path], file.names)
        super().__init__([*stored, *self._keys.columns])
        self.expected_rows = sum(file.n_rows for file in self._files.values())
        self.infers_types = all(file.is_text for file in self._files.values())
        self.origin = Origin(name, {key: value for key, value in vars(overrides).items() if value is not None})

    @property
    def paths(self) -> list[Path]:
        return list(self._files)

    def fits(self, n_columns: int) -> bool:
        """Whether it is one file that can be read at once, as one that is not streamed is."""
        (file, *others), budget = self._files.values(), memory_budget()
        n_bytes = max(8 * n_columns * file.n_rows, file.n_bytes if isinstance(file, text.LongText) else 0)
        return not others and self._keys.empty and n_bytes <= budget

    def _all_rows(self, columns: Sequence[str], work: Work, most_rows: float) -> Table | None:
        if self.fits(len(columns)):
            self._require_unchanged(path := next(iter(self._files)))
            return _WholeFile(path, self._overrides, self)
        return super()._all_rows(columns, work, most_rows)

    def everything(self) -> pd.DataFrame:
        """Whatever the budget, with a record of what was decided."""
        whole = self.gather(lambda part: None, self.names, Work(), len(self.names))
        frame = whole.to_pandas() if whole.n_rows else pd.DataFrame(columns=self.names)
        notes = [note(each.message, warn=each.severity == "warning") for each in whole.findings(())]
        frame.attrs = {ATTRIBUTE: {"file": self.origin and self.origin.name, "notes": notes}}
        return frame

    def each(
        self, function: Callable[[Part], Total], columns: Sequence[str], work: Work, width: int
    ) -> Iterator[Total]:
        last_rows = LastRows() if self._seeks_totals and self._last_rows is None else None
        yield from super().each(partial(last_rows.noting, function) if last_rows else function, columns, work, width)
        self._last_rows = self._last_rows or last_rows
        self._seen.update(columns)

    def settled(self, attempt: Callable[[], Total], columns: Sequence[str], work: Work) -> Total:
        """`attempt`, again for as long as the other parts show that some part was misread."""
        first_error = None
        while True:
            self._last_rows = None
            try:
                result = attempt()
            except CountfitError as error:
                if not self._mends(error, columns, work):
                    # With the column as text, chunks fail that do not have the word to show.
                    raise (first_error if first_error and self._spellings.has_stray_words else error) from None
                first_error = first_error or (None if isinstance(error, MixedTypesError) else error)
            else:
                if not self._settles(name for name in columns if name in self._seen) and not self._finds_totals(work):
                    return result

    def settle(self, columns: Sequence[str], work: Work) -> None:
        if self._seeks_totals or (self.infers_types and self._spellings.unsettled(columns)):
            self.settled(
                lambda: self.total(lambda part: part.specimens(columns), columns, work, len(columns)), columns, work
            )

    def _settles(self, columns: Iterable[str]) -> bool:
        return self.infers_types and sum(map(self._spellings.settle, self._spellings.unsettled(columns))) > 0

    def _finds_totals(self, work: Work) -> bool:
        if (last_rows := self._last_rows) is None:
            return False
        self._seeks_totals, self._last_rows = False, None
        self._totals = last_rows.totals(lambda function, columns: self.total(function, columns, work, len(columns)))
        return bool(self._totals)

    def _mends(self, error: CountfitError, columns: Sequence[str], work: Work) -> bool:
        if not self.infers_types:
            return False
        if unseen := [name for name in columns if name not in self._seen]:
            self.total(lambda part: None, unseen, work, len(unseen))
        return self._settles(columns) or (
            isinstance(error, MixedTypesError) and self._spellings.as_text(error.column, self._names.values())
        )

    def _finds_types(self, names: Sequence[str]) -> bool:
        """Text has no types until its spellings are settled."""
        return not self.infers_types and super()._finds_types(names)

    def parts(self, columns: Sequence[str], part_rows: int) -> Iterator[Callable[[], Part]]:
        def opened(number: int, path: Path, opener: Opener) -> Part:
            table, place = opener()
            if self._totals and table.n_rows and (last := place.row_name(table.n_rows - 1)) in self._totals:
                table = WithoutLastRow(table, last)
            keys = self._keys.loc[[path], [name for name in columns if name in self._keys]]
            return Part(table if keys.empty else _WithKeys(table, keys, self._written_keys.loc[[path]]), number, place)

        stored = [name for name in columns if name not in self._keys] or self.names[:1]
        numbers = count()
        for path, file in self._files.items():
            self._require_unchanged(path)
            try:
                with refusing(self._names[path]):
                    for opener in file.pieces(stored, part_rows, self._spellings):
                        yield partial(opened, next(numbers), path, opener)
            except CountfitError:
                self._require_unchanged(path)
                raise
            self._require_unchanged(path)

    def _require_unchanged(self, path: Path) -> None:
        require_unchanged(path, self._stamps[path], self._names[path])


def require_unchanged(path: Path, first_stamp: Any, name: str) -> None:
    if (now := stamp(path)) != first_stamp:
        raise CountfitError(
            f"{name} has {'changed' if now else 'gone'} since it was first read, and its rows are needed again. Fit "
            "afresh once nothing is writing to it."
        )


def _require_same_columns(first: str, names: list[str], other: str, theirs: list[str]) -> None:
    differences = [
        f"{verb} {listed([repr(name) for name in odd])}"
        for verb, these, those in (("lacks", names, set(theirs)), ("also has", theirs, set(names)))
        if (odd := [name for name in these if name not in those])
    ]
    if differences:
        raise CountfitError(
            f"The columns of {other} differ from those of {first}: it {' and '.join(differences)}. Give all the files "
            "the same columns, or leave that one out with a pattern such as folder/part-*.parquet."
        )


def _folder_keys(names: Iterable[str], stored: list[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Folders such as year=2020 hold a column that their files lack: as it is read, and with 007 as it is written."""
    lines = [dict(unquote(part).split("=", 1) for part in name.split("/")[:-1] if "=" in part) for name in names]
    keys = pd.DataFrame(lines, index=range(len(lines))).drop(columns=stored, errors="ignore")
    keys = keys.mask(keys == "__HIVE_DEFAULT_PARTITION__")
    numbers = keys.apply(pd.to_numeric, errors="coerce")
    read = keys.assign(**{name: numbers[name] for name in keys if numbers[name].count() == keys[name].count()})
    return read, read.assign(**{name: keys[name] for name in keys if keys[name].astype(str).str.match(r"0\d").any()})


class _WholeFile(FileTable):
    """Held for the columns of one model. All of them together may not fit."""

    def __init__(self, path: Path, overrides: Overrides, files: Files) -> None:
        super().__init__(path, overrides)
        self._files = files

    @property
    def source(self) -> Table:
        return self._files


class _WithKeys(Table):
    def __init__(self, table: Table, keys: pd.DataFrame, written: pd.DataFrame) -> None:
        self._table, self._keys, self._written = table, keys, written
        super().__init__([*table.names, *keys.columns], table.n_rows)

    def series(self, place: int) -> "pd.Series[Any]":
        return self._table.series(place) if place < len(self._table.names) else to_series(self.convert(place))

    def convert(self, place: int) -> Column:
        if (name := self.names[place]) not in self._keys:
            return self._table.column(name)
        return from_series(self._keys[name], name)[np.zeros(self.n_rows, dtype=np.intp)]

    def as_written(self) -> pd.DataFrame:
        keys = self._written.iloc[np.zeros(self.n_rows, dtype=np.intp)].reset_index(drop=True)
        return pd.concat([self._table.as_written(), keys], axis=1)

    def findings(self, names: Iterable[str]) -> list[Finding]:
        return self._table.findings(names)


class _SmallFile:
    """One part, in any format."""

    def __init__(self, path: Path, name: str, overrides: Overrides) -> None:
        self._path, self._name, self._overrides = path, name, overrides
        self.names = FileTable(path, overrides).names
        with path.open("rb") as raw, unpacking(raw) as file:
            self.is_text = Source(path).format_of(file) == "text"
        # No more than a guess, and a low one, so that holding the rows is tried.
        self.n_rows = path.stat().st_size // (20 * len(self.names) or 1)

    def pieces(self, columns: Sequence[str], part_rows: int, spellings: Spellings) -> Iterator[Opener]:
        def opened() -> tuple[Table, Place]:
            table = text.Chunk(self._path, self._overrides, self._name, spellings)
            table.prepare(columns)
            return table, Place(0, self._name, table.lines)

        yield opened
