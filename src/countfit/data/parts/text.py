"""A large text file, cut between its rows into chunks that are each read as a small file is."""

import codecs
import io
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from countfit.data.columns import Column
from countfit.data.parts.part import Opener, Place
from countfit.data.reading.cells import CellReader
from countfit.data.reading.grid import Grid
from countfit.data.reading.overrides import Overrides
from countfit.data.reading.source import unpacking
from countfit.data.reading.table import FileTable
from countfit.data.table import Table
from countfit.numerics.arrays import Array

CHUNK_BYTES = 16_000_000
_HEAD_BYTES = 1 << 18
# A quotation mark that stays open for so many lines stands in a cell, as in 5" nail.
_LONGEST_CELL = 1_000


class LongText:
    is_text = True

    def __init__(self, path: Path, name: str, overrides: Overrides) -> None:
        self._path, self._name = path, name
        with path.open("rb") as packed, unpacking(packed) as text:
            given, has_mark = overrides.encoding or "", text.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
        # In UTF-16 a line end cannot be found byte by byte, so that is turned into UTF-8 first.
        self._wide = given if "16" in given else "utf-16" if has_mark else None
        self._overrides = replace(overrides, encoding=None) if self._wide else overrides
        with self._opened() as (raw, text):
            start = text.read(_HEAD_BYTES)
            self._line_end = b"\n" if b"\n" in start else b"\r"
            ends = _row_ends(start, self._line_end)
            if not len(ends):
                raise ValueError(f"its first row is longer than {_HEAD_BYTES >> 10} kB, too long to be streamed")
            # An unpacker reads ahead, which after a few chunks no longer matters.
            n_bytes = len(start) + len(text.read(_HEAD_BYTES * 15))
            self.n_bytes = n_bytes * path.stat().st_size // raw.tell()
        self.n_rows = self.n_bytes * len(ends) // int(ends[-1])
        head = Chunk(_named(start[: ends[-1]], name), self._overrides, 0, ())
        self.names, self._n_above = head.names, head.n_above
        self._above = start[: ends[self._n_above - 1]]
        self._overrides = replace(self._overrides, **head.layout)

    @contextmanager
    def _opened(self) -> Iterator[tuple[IO[bytes], Any]]:
        with self._path.open("rb") as raw, unpacking(raw) as text:
            yield raw, codecs.EncodedFile(text, "utf-8", self._wide) if self._wide else text

    def pieces(self, columns: Sequence[str], part_rows: int, as_text: Collection[str]) -> Iterator[Opener]:
        n_before, left_over = -self._n_above, b""
        with self._opened() as (_, text):
            while content := left_over + (more := text.read(CHUNK_BYTES)):
                ends = _row_ends(content, self._line_end)
                if more and not len(ends):
                    raise ValueError(f"one of its rows is longer than {CHUNK_BYTES:,} bytes")
                end = int(ends[-1]) if more else len(content)
                body, left_over = content[:end] if n_before < 0 else self._above + content[:end], content[end:]
                yield partial(self._piece, body, columns, max(n_before, 0), as_text)
                n_before += len(ends)

    def _piece(
        self, content: bytes, columns: Sequence[str], n_before: int, as_text: Collection[str]
    ) -> tuple[Table, Place]:
        chunk = Chunk(_named(content, self._name), self._overrides, n_before, as_text)
        chunk.prepare(columns)
        return chunk, Place(n_before, self._name, chunk.lines)


def _row_ends(content: bytes, line_end: bytes) -> Array:
    """Where each row stops. A line end between quotation marks is part of a cell."""
    codes = np.frombuffer(content, np.uint8)
    ends = np.flatnonzero(codes == line_end[0])
    if b'"' in content:
        is_outside = np.searchsorted(np.flatnonzero(codes == ord('"')), ends) % 2 == 0
        if is_outside[-_LONGEST_CELL:].any() or len(ends) <= _LONGEST_CELL:
            ends = ends[is_outside]
    return ends + 1


def _named(content: bytes, name: str) -> IO[bytes]:
    file = io.BytesIO(content)
    file.name = name
    return file


class Chunk(FileTable):
    """The rows above the data, and then those that follow the first `n_before` rows of data."""

    def __init__(self, file: Any, overrides: Overrides, n_before: int, as_text: Collection[str]) -> None:
        self._n_before, self._as_text = n_before, as_text
        super().__init__(file, overrides)
        self.n_above = self._first_row - 1 - n_before
        self.layout = {key: self._decisions.get(key) for key in ("sep", "header")}

    @property
    def lines(self) -> Array | None:
        assert self._keep is not None
        return None if self._keep.all() else np.flatnonzero(self._keep)

    def _grid(self, file: IO[bytes]) -> Grid:
        grid = super()._grid(file)
        grid.first_row += self._n_before
        return grid

    def convert(self, place: int) -> Column:
        """Codes that are all digits here may have letters elsewhere, and then 007 is not 7."""
        if (name := self.names[place]) not in self._as_text:
            return super().convert(place)
        self._load([])
        with self._open() as grid:
            cells: Any = grid.as_text([place])[place]  # type: ignore[attr-defined]
        return CellReader(name, self._overrides, None, self._notes, True).read(cells[self._keep], is_typed=True)
