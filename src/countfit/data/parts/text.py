"""A large text file, cut between its rows into chunks that are each read as a small file is."""

import codecs
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from countfit.data.columns import Column, Factor, to_series
from countfit.data.parts.part import Opener, Place
from countfit.data.parts.spellings import Spellings
from countfit.data.reading.cells import CellReader
from countfit.data.reading.dialect import separator_of
from countfit.data.reading.grid import Cells, Grid
from countfit.data.reading.overrides import Overrides, how_to_say
from countfit.data.reading.source import unpacking
from countfit.data.reading.table import FileTable
from countfit.data.table import Table
from countfit.errors import CountfitError
from countfit.numerics.arrays import Array

CHUNK_BYTES = 16_000_000
_HEAD_BYTES = 1 << 18


class LongText:
    is_text = True

    def __init__(self, path: Path, name: str, overrides: Overrides) -> None:
        self._path, self._name, self._encodings = path, name, set[str]()
        with path.open("rb") as packed, unpacking(packed) as text:
            given, has_mark = overrides.encoding or "", text.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
        # In UTF-16 a line end cannot be found byte by byte, so that is turned into UTF-8 first.
        self._wide = given if "16" in given else "utf-16" if has_mark else None
        self._overrides = replace(overrides, encoding=None) if self._wide else overrides
        with self._opened() as (raw, text):
            start = text.read(_HEAD_BYTES)
            sep = overrides.sep or separator_of(start.decode("latin-1"))
            self._line_end = b"\n" if len(_row_ends(start, b"\n", sep)) else b"\r"
            ends = _row_ends(start, self._line_end, sep)
            if not len(ends):
                raise ValueError(f"its first row is longer than {_HEAD_BYTES >> 10} kB, too long to be streamed")
            # An unpacker reads ahead, which after a few chunks no longer matters.
            n_bytes = len(start) + len(text.read(_HEAD_BYTES * 15))
            self.n_bytes = n_bytes * path.stat().st_size // raw.tell()
        self.n_rows = self.n_bytes * len(ends) // int(ends[-1])
        head = self._chunk(start[: ends[-1]], Spellings(overrides))
        self.names, self._n_above = head.names, head.n_above
        self._above = start[: ends[self._n_above - 1]]
        self._overrides, self._decimal = replace(self._overrides, **head.layout), head.decimal

    @contextmanager
    def _opened(self) -> Iterator[tuple[IO[bytes], Any]]:
        with self._path.open("rb") as raw, unpacking(raw) as text:
            yield raw, codecs.EncodedFile(text, "utf-8", self._wide) if self._wide else text

    def pieces(self, columns: Sequence[str], part_rows: int, spellings: Spellings) -> Iterator[Opener]:
        n_before, left_over = -self._n_above, b""
        with self._opened() as (_, text):
            while content := left_over + (more := text.read(CHUNK_BYTES)):
                ends = _row_ends(content, self._line_end, str(self._overrides.sep))
                if more and not len(ends):
                    raise ValueError(
                        f"row {n_before + self._n_above + 1:,} is longer than {CHUNK_BYTES:,} bytes, or has a "
                        "quotation mark that is never closed"
                    )
                end = int(ends[-1]) if more else len(content)
                body, left_over = content[:end] if n_before < 0 else self._above + content[:end], content[end:]
                yield partial(self._piece, body, columns, max(n_before, 0), spellings)
                n_before += len(ends)

    def _piece(
        self, content: bytes, columns: Sequence[str], n_before: int, spellings: Spellings
    ) -> tuple[Table, Place]:
        chunk = self._chunk(content, spellings, n_before, self._decimal)
        chunk.prepare(columns)
        return chunk, Place(n_before, self._name, chunk.lines)

    def _chunk(self, content: bytes, spellings: Spellings, n_before: int = 0, decimal: str | None = None) -> "Chunk":
        """Chunks that agree on their encoding have that of the whole file. ASCII agrees with any."""
        chunk = Chunk(_named(content, self._name), self._overrides, self._name, spellings, n_before, decimal)
        if not content.isascii():
            self._encodings.add(chunk.encoding)
        if len(self._encodings) > 1:
            raise CountfitError(
                f"{self._name} mixes the encodings UTF-8 and Windows-1252, so one word could become two levels. Save "
                f"it all as UTF-8, or name one encoding for every row, as in {how_to_say('encoding', 'cp1252')}."
            )
        return chunk


def _row_ends(content: bytes, line_end: bytes, sep: str) -> Array:
    """Where each row stops. A line end between quotation marks is part of a cell."""
    codes = np.frombuffer(content, np.uint8)
    ends = np.flatnonzero(codes == line_end[0])
    if b'"' in content:
        quotes, before = np.flatnonzero(codes == ord('"')), sep.encode()[-1:] + b"\r\n"
        opening = quotes[::2]
        if not np.isin(codes[opening[opening > 0] - 1], list(before + b'"')).all():
            # A mark opens a cell only at its start, and not in 5" nail. The last cell may be cut short.
            cell = rb'(?:^(?:\xef\xbb\xbf)?|[%s]) *("[^"]*(?:""[^"]*)*(?:"|\Z))' % re.escape(before)
            quotes = np.array([match.span(1) for match in re.finditer(cell, content)]).reshape(-1, 2) - [0, 1]
            quotes = quotes.ravel()
        ends = ends[np.searchsorted(quotes, ends) % 2 == 0]
    return ends + 1


def _named(content: bytes, name: str) -> IO[bytes]:
    file = io.BytesIO(content)
    file.name = name
    return file


class Chunk(FileTable):
    """The rows above the data, and then those that follow the first `n_before` rows of data."""

    def __init__(
        self,
        file: Any,
        overrides: Overrides,
        name: str,
        spellings: Spellings,
        n_before: int = 0,
        decimal: str | None = None,
    ) -> None:
        """`decimal` is the mark that the start of the file shows."""
        self._name, self._spellings, self._n_before, self.decimal = name, spellings, n_before, decimal
        super().__init__(file, overrides)
        self.n_above = self._first_row - 1 - n_before
        self.layout = {key: self._decisions.get(key) for key in ("sep", "header")}
        self.encoding = self._decisions.get("encoding", "")

    @property
    def lines(self) -> Array | None:
        assert self._keep is not None
        return None if self._keep.all() else np.flatnonzero(self._keep)

    def _grid(self, file: IO[bytes]) -> Grid:
        grid = super()._grid(file)
        grid.first_row += self._n_before
        if self.decimal == "," != grid.decimal:
            grid.unusual.append("decimal commas")
        self.decimal = grid.decimal = self.decimal or grid.decimal
        return grid

    def _interpret(self, cells: Any, name: str, grid: Grid) -> Cells:
        """Text waits for `convert`, so that a chunk can show its cells even if it cannot read them alone."""
        if self._format != "text":
            return super()._interpret(cells, name, grid)
        cells = cells if self.lines is None else cells[self._keep]
        self._spellings.note(name, self._name, self._n_before, cells, self.decimal)
        return cells

    def series(self, place: int) -> "pd.Series[Any]":
        return to_series(self.convert(place)) if self._format == "text" else super().series(place)

    def convert(self, place: int) -> Column:
        cells = super().convert(place)
        if self._format != "text":
            return cells
        reader = CellReader(self.names[place], self._overrides, self.decimal, self._notes, self.lines is not None)
        if (reading := self._spellings.readings[self._name].get(reader.name)) is None:
            return reader.read(cells)
        if not isinstance(cells, Factor):
            with self._open() as grid:
                cells = grid.as_text([place])[place][self._keep]  # type: ignore[attr-defined]
        return reading.read(reader, cells)
