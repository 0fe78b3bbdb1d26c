"""CSV, TSV and their kin."""

import csv
import io
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import compress, islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from countfit.data.columns import Column, Factor
from countfit.data.reading.dialect import BLOCK, ENCODINGS, encoding_of, separator_of
from countfit.data.reading.grid import Cells, LooseGrid, settled_decimal
from countfit.data.reading.layout import Row, find_layout
from countfit.data.reading.notes import note
from countfit.data.reading.numbers import MISSING
from countfit.data.reading.overrides import Overrides, how_to_say, separator_name
from countfit.errors import counted
from countfit.numerics.arrays import Array

_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\t|]*[\r\n]', re.IGNORECASE)
_SAMPLE_ROWS = 1_200
_PLAIN_NUMBER = re.compile(r"[-+]?(?:\d{1,15}(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d+)?", re.ASCII)
_WORD = re.compile(r"(?!true|false|inf|nan)[^\W\d]", re.IGNORECASE)
_QUOTED_WORDS = re.compile(r'(?:""[,;\t ])?"[\w.]+"[,;\t ]"[\w.]+"')
_MARKUP = re.compile(r"\s*<(?:!doctype|\?xml|html|head|meta|style|table)[\s>]", re.IGNORECASE)
# Less than the longest cell that the csv module allows, and a multiple of any encoding's unit.
_TAIL_BYTES = 1 << 16
# The first byte of each cell: enough to see that a row has the right number of them.
_SKIPPED = "S1"
_LARGE = 5_000_000


class TextGrid(LooseGrid):
    def __init__(self, content: Path | bytes, overrides: Overrides) -> None:
        """A path is better than its bytes, since pandas then reads on several cores."""
        self._content = content
        with self._bytes() as file:
            self._encoding = overrides.encoding or encoding_of(file)
            self._size = file.seek(0, io.SEEK_END)
        with self._text() as text:
            start = text.read(csv.field_size_limit())
            self._has_usual_ends = text.newlines in ("\n", "\r\n")
        if "\0" in start[:100].partition("\n")[0].rstrip("\0\r"):
            raise ValueError(
                f"it is not text, or its encoding must be named, as in {how_to_say('encoding', 'utf-16-le')}"
            )
        if _MARKUP.match(start):
            raise ValueError("it is a web page or XML. Open it in a spreadsheet, and save it as CSV or xlsx")
        hint = _EXCEL_HINT.match(start)
        self._sep = overrides.sep or (hint[1] if hint else separator_of(start))
        # Skipping spaces slows the parser by a quarter. It matters only before quotes, as cells are trimmed anyway.
        self._is_padded = f"{self._sep} " in start or start.startswith(" ") or "\n " in start
        rows: list[Row] = list(islice(self._rows(), min(overrides.header or 0, self._size) + _SAMPLE_ROWS))
        if hint:
            rows[0] = []
        self._quotes_all_text = bool(_QUOTED_WORDS.match(start))
        if has_row_names := overrides.header in (None, 1) and self._has_row_names(rows, start):
            rows[0] = ["", *rows[0]]
        layout = find_layout(rows, overrides.header)
        decimal = settled_decimal(overrides.decimal, layout.marks)
        super().__init__(layout, decimal or ("." if self._sep == "," else None))
        self._width = len(rows[layout.header])
        self._room = max(map(len, rows[layout.header :]))
        self._last_is_blank: Array = np.zeros(0, dtype=bool)
        self.decisions |= {"sep": self._sep, "encoding": self._encoding.replace("_", "-")}
        if has_row_names:
            self.unusual.append("row names in the first column, as R writes them")
        if self._sep not in ",\t":
            self.unusual.insert(0, f"{separator_name(self._sep)} between the columns")
        if self._encoding != "utf_8":
            self.unusual.insert(0, f"the encoding {ENCODINGS.get(self._encoding, self._encoding)}")

    def _has_row_names(self, rows: list[Row], start: str) -> bool:
        """R's `write.table` gives them no place in the header. A stray comma in every row must not pass for that."""
        names, *body = [row for row in rows if row] or [[]]
        if not body or names is not rows[0] or any(len(row) != len(names) + 1 for row in body):
            return False
        is_like_r = self._sep == "\t" or (self._quotes_all_text and start.partition("\n")[2].startswith('"'))
        return is_like_r and len({row[0] for row in body}) == len(body) and any(row[-1] for row in body)

    def witnesses(self) -> list[int]:
        """Without identifiers and free text, which in a large file cost more than all the rest."""
        if self._size < _LARGE:
            return super().witnesses()
        most = len(self.layout.sample) / 2
        return [p for p in super().witnesses() if self._is_plain(p) or len(self._sampled(p)) < most] or [0]

    def read(self, places: Sequence[int]) -> dict[int, Cells]:
        """Pandas converts the columns of plain numbers. Any that turns out to hold more is read again, as text."""
        plain = [place for place in places if self._is_plain(place)]
        columns = self._parse(plain, [place for place in places if place not in set(plain)])
        failed = [place for place in plain if place not in columns]
        columns |= self._parse([], failed) if failed else {}
        return {place: self._without_bare_na(place, cells) for place, cells in columns.items()}

    def as_written(self) -> list[Cells]:
        """Every column as text, although it may look like numbers."""
        columns = self._parse([], range(len(self.names)))
        return [columns[place] for place in range(len(self.names))]

    def as_text(self, places: Sequence[int]) -> dict[int, Cells]:
        return {place: self._without_bare_na(place, cells) for place, cells in self._parse([], places).items()}

    def _without_bare_na(self, place: int, cells: Cells) -> Cells:
        """R quotes all text, so that an NA without quotes is missing and no level."""
        if not self._quotes_all_text or not isinstance(cells, Factor) or "NA" not in cells.levels:
            return cells
        if self._quotes_na:
            # No parser says which cells had quotes, so those get a space that tells them apart.
            with self._text() as text:
                rows = islice(self._split(line.replace('"NA"', '"NA "') for line in text), self.layout.start, None)
                is_level = np.fromiter((row[self.positions[place] :][:1] != ["NA"] for row in rows), bool)
            if (is_level & (cells.codes == cells.levels.index("NA"))).any():
                return replace(cells, codes=np.where(is_level, cells.codes, -1))
        return replace(cells, levels=tuple("" if level == "NA" else level for level in cells.levels))

    @cached_property
    def _quotes_na(self) -> bool:
        with self._text() as text:
            return any('"NA"' in line for line in text)

    def rows_at(self, mask: Array) -> Iterator[Row]:
        return compress(islice(self._rows(), self.layout.start, None), mask.tolist())

    def last_rows(self) -> Sequence[Row]:
        with self._bytes() as file:
            # The first bytes tell the order of UTF-16. They join the first line, which is cut anyway.
            content = file.read(4)
            file.seek(max(self._size // 4 * 4 - _TAIL_BYTES, len(content)))
            content += file.read()
        text = io.StringIO(content.decode(self._encoding, "replace"), newline=None)
        text.readline()
        return list(self._split(text))

    def data_rows(self, witnesses: Sequence[Column], n_rows: int) -> Array:
        keep = super().data_rows(witnesses, n_rows)
        suspect = self._last_is_blank & keep
        if suspect.any() and self._count_separators() != (n_rows + 1) * (self._width - 1):
            lengths = np.fromiter(map(len, self.rows_at(suspect)), int)
            if len(short := np.flatnonzero(suspect)[: len(lengths)][lengths <= self.positions[-1]]):
                message = (
                    f"There are fewer cells than names in {counted(len(short), 'row')} of the file, first in row "
                    f"{short[0] + self.first_row:,}. The last cells were taken to be the empty ones; if another "
                    "was left out, values stand in the wrong columns."
                )
                self.notes.append(note(message, warn=True))
        return keep

    def _bytes(self) -> IO[bytes]:
        return io.BytesIO(self._content) if isinstance(self._content, bytes) else self._content.open("rb")

    def _count_separators(self) -> int:
        with self._bytes() as file:
            blocks = iter(lambda: file.read(BLOCK), b"")
            return sum(int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(self._sep))) for block in blocks)

    @contextmanager
    def _text(self) -> Iterator[io.TextIOWrapper]:
        with self._bytes() as file, io.TextIOWrapper(file, self._encoding) as text:
            if text.read(1) != "\ufeff":
                text.seek(0)
            yield text

    def _split(self, lines: Iterable[str]) -> Iterator[list[str]]:
        return csv.reader(lines, delimiter=self._sep, skipinitialspace=self._is_padded)

    def _rows(self) -> Iterator[list[str]]:
        with self._text() as text:
            yield from self._split(text)

    @contextmanager
    def _body(self) -> Iterator[tuple[Any, int]]:
        """What pandas is to read, and how many rows of that to skip. It miscounts empty rows that end in CR."""
        if self._has_usual_ends and self.layout.start == 1:
            yield io.BytesIO(self._content) if isinstance(self._content, bytes) else self._content, 1
            return
        with self._text() as text:
            list(islice(self._split(text), self.layout.start))
            yield text, 0

    def _sampled(self, place: int) -> set[str]:
        position = self.positions[place]
        return {str(row[position]) for row in self.layout.sample if position < len(row)}

    def _is_plain(self, place: int) -> bool:
        return all(map(_PLAIN_NUMBER.fullmatch, self._sampled(place) - MISSING))

    def _has_word(self, place: int) -> bool:
        """Categories are the quickest way to read text, but without a word among them pandas makes them numbers."""
        return any(_WORD.match(cell) for cell in self._sampled(place) - MISSING)

    def _parse(self, numbers: Sequence[int], texts: Sequence[int]) -> dict[int, Cells]:
        """The `texts`, and those of the `numbers` that are nothing else."""
        # `usecols` would overlook a row with too many cells, whose values may all have shifted.
        types: dict[int, Any] = dict.fromkeys(range(self._room + 1), _SKIPPED)
        types |= {self.positions[place]: "category" if self._has_word(place) else object for place in texts}
        for place in numbers:
            del types[self.positions[place]]
        missing = {self.positions[place]: sorted(MISSING) for place in numbers}
        frame = self._frame(types, missing | {self.positions[place]: [""] for place in texts})

        for position in range(self._width, self._room + 1):
            if (extra := _first_bytes(frame[position])).any():
                raise self._too_long(int(extra.nonzero()[0][0]) + self.first_row)
        last, is_skipped = frame[self.positions[-1]], types.get(self.positions[-1]) == _SKIPPED
        self._last_is_blank = _first_bytes(last) == 0 if is_skipped else last.isna().to_numpy()
        columns: dict[int, Cells] = {}
        for place in numbers:
            if (values := frame[self.positions[place]]).dtype.kind in "if":
                columns[place] = values.to_numpy()
        for place in texts:
            cells = frame[self.positions[place]].array
            codes, distinct = (cells.codes, cells.categories) if cells.dtype == "category" else pd.factorize(cells)
            columns[place] = Factor(codes, tuple(distinct.tolist()), declared=False)
        return columns

    def _frame(self, types: dict[int, Any], missing: dict[int, list[str]]) -> pd.DataFrame:
        with warnings.catch_warnings(), self._body() as (body, n_skipped):
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            try:
                return pd.read_csv(
                    body,
                    compression=None,
                    encoding=self._encoding if n_skipped else None,
                    sep=self._sep,
                    # While the mark is in doubt, a number with either must fail here and be looked at as text.
                    decimal=self.decimal if self.decimal not in (None, self._sep) else "\a",
                    names=range(self._room + 1),
                    skiprows=n_skipped,
                    index_col=False,
                    dtype=types,
                    na_values=missing,
                    keep_default_na=False,
                    skipinitialspace=self._is_padded,
                    skip_blank_lines=False,
                )
            except pd.errors.ParserError as error:
                if line := re.search(r"fields in line (\d+)", str(error)):
                    raise self._too_long(int(line[1]) + self.first_row - 1 - n_skipped) from None
                if line := re.search(r"inside string starting at row (\d+)", str(error)):
                    row = int(line[1]) + self.first_row - n_skipped
                    raise ValueError(f"a quotation mark in row {row:,} is never closed") from None
                raise

    def _too_long(self, row: int) -> ValueError:
        return ValueError(
            f"row {row:,} has more fields than the {self._width} in the row of names, row {self.layout.header + 1}. "
            f"Name every column and put quotes around cells that hold {separator_name(self._sep)} or, if those do "
            f"not separate the columns, say what does, as in {how_to_say('sep', ',' if self._sep == ';' else ';')}"
        )


def _first_bytes(skipped: "pd.Series[Any]") -> Array:
    return np.asarray(skipped, dtype=_SKIPPED).view(np.uint8)
