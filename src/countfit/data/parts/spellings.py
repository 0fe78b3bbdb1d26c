"""What the chunks of text show about each column, so that every chunk reads it as the whole would be read.

A chunk alone cannot tell that 1,250 has a decimal comma, that 01/02/2020 is in February or that NA is a region. So
each reports one cell of every form that it holds, and is read again beside the others' if those change its meaning.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from countfit.data.columns import Column, Factor, level_name, to_series
from countfit.data.names import trimmed
from countfit.data.reading.cells import MOST_DIGITS, NEVER_A_LEVEL, TRUTH_VALUES, CellReader
from countfit.data.reading.dates import date_parts, possible_orders
from countfit.data.reading.notes import quoted
from countfit.data.reading.numbers import MISSING, are_mostly_numbers, as_number
from countfit.data.reading.overrides import Overrides
from countfit.errors import CountfitError

# One word makes a column text, so of its identifiers no more than these are looked at.
_ENOUGH_CELLS = 1_000


@dataclass(frozen=True)
class Shown:
    """A cell of each form in one chunk's column, and the rows of each kind."""

    cells: tuple[str, ...]
    sizes: Counter[str]
    decimal: str | None

    @classmethod
    def of(cls, column: Column, decimal: str | None, overrides: Overrides) -> "Shown":
        if not isinstance(column, Factor):
            known = column[column == column]
            cell = "0" if not known.any() else f"1{decimal}500" if decimal and column.dtype.kind == "f" else "1"
            return cls((cell,) if len(known) else ("NA",), Counter(number=len(known)), decimal)
        absent, sizes = {*NEVER_A_LEVEL, *(overrides.missing or ())}, Counter[str]()
        cells: dict[Any, str] = {}
        counts = np.bincount(column.codes[column.codes >= 0], minlength=len(column.levels))
        for seen, code in enumerate(np.flatnonzero(counts)):
            if seen > _ENOUGH_CELLS and sizes["word"] > sizes["number"]:
                break
            if (cell := trimmed(str(column.levels[code]))) not in absent:
                cells.setdefault(form := _form(cell), cell)
                sizes[form[0]] += counts[code]
        return cls(tuple(cells.values()), sizes, decimal)


def _form(cell: str) -> tuple[Any, ...]:
    """All that a cell contributes to the reading of its column."""
    if cell in MISSING:
        return ("missing",)
    if (number := as_number(cell)) is not None:
        point, comma = number[:2]
        is_long = cell.isdecimal() and len(cell) > MOST_DIGITS
        return "number", point is None, comma is None, point == comma, point == 0, cell.isdecimal(), is_long, number[2:]
    if (parts := date_parts(cell)) is not None:
        return "date", *possible_orders([parts]), parts.get("first") == parts.get("second")
    return ("truth" if cell.lower() in TRUTH_VALUES else "word",)


@dataclass(frozen=True)
class Reading:
    """As text, or else beside these cells from other chunks."""

    beside: tuple[str, ...] = ()
    is_text: bool = False
    # Among numbers with a stray word, NA is missing.
    has_gaps: bool = False

    def read(self, reader: CellReader, cells: Factor) -> Column:
        if self.is_text:
            missing = (*(reader.overrides.missing or ()), *MISSING) if self.has_gaps else reader.overrides.missing
            return replace(reader, overrides=replace(reader.overrides, missing=missing)).read(cells, is_typed=True)
        n_rows, n_levels, own = len(cells.codes), len(cells.levels), replace(reader, notes=[])
        codes = np.append(cells.codes, n_levels + np.arange(len(self.beside)))
        column = own.read(Factor(codes, cells.levels + self.beside, declared=False))
        foreign = [quoted(cell) for cell in self.beside if cell not in cells.levels]
        reader.notes += [each for each in own.notes if not any(cell in each["message"] for cell in foreign)]
        return column[:n_rows]


class Spellings:
    def __init__(self, overrides: Overrides) -> None:
        self._overrides = overrides
        # By column, and then by file and first row.
        self._shown: dict[str, dict[tuple[str, int], Shown]] = defaultdict(dict)
        self._settled: set[str] = set()
        # By file and column, where chunks cannot be left to themselves.
        self.readings: dict[str, dict[str, Reading]] = defaultdict(dict)

    def note(self, name: str, file: str, n_before: int, cells: Column, decimal: str | None) -> None:
        if name not in self._settled and (file, n_before) not in self._shown[name]:
            self._shown[name][file, n_before] = Shown.of(cells, decimal, self._overrides)

    def unsettled(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if name not in self._settled]

    def settle(self, name: str) -> bool:
        """Once every chunk has been noted. Whether any of them must be read again."""
        self._settled.add(name)
        chunks = self._shown.pop(name, {})
        by_file: dict[str, set[tuple[tuple[str, ...], str | None]]] = defaultdict(set)
        for (file, _), shown in chunks.items():
            by_file[file].add((shown.cells, shown.decimal))
        # Each file has its own decimal mark.
        everywhere = _one_of_each(_without_marks(cell) for shown in chunks.values() for cell in shown.cells)
        if len(chunks) < 2 or not everywhere:
            return False
        sizes = sum((shown.sizes for shown in chunks.values()), Counter[str]())
        has_gaps = are_mostly_numbers(np.array([True, False]), np.array([sizes["number"], sizes["word"]]))
        for file, kinds in by_file.items():
            beside = _one_of_each([*sorted(cell for cells, _ in kinds for cell in cells), *everywhere])
            for cells, decimal in kinds:
                whole = self._read(cells + beside, decimal)
                is_text = isinstance(whole, Factor) and not whole.declared
                if _meaning(self._read(cells, decimal), len(cells)) != _meaning(whole, len(cells)) or (
                    is_text and sizes["number"] and sizes["missing"]
                ):
                    self.readings[file][name] = Reading(beside, is_text, has_gaps)
        return any(name in own for own in self.readings.values())

    @property
    def has_stray_words(self) -> bool:
        return any(each.is_text and each.has_gaps for own in self.readings.values() for each in own.values())

    def as_text(self, name: str, files: Iterable[str]) -> bool:
        """The last resort, as for a day that does not exist. Whether it is news."""
        readings = [self.readings[file] for file in files]
        if all(own.get(name, Reading()).is_text for own in readings):
            return False
        for own in readings:
            own[name] = Reading(is_text=True)
        return True

    def _read(self, cells: Sequence[str], decimal: str | None) -> Column | None:
        try:
            return CellReader("", self._overrides, decimal, [], False).read(
                Factor(np.arange(len(cells)), tuple(cells), declared=False)
            )
        except CountfitError:
            return None


def _one_of_each(cells: Iterable[str]) -> tuple[str, ...]:
    first: dict[Any, str] = {}
    for cell in dict.fromkeys(cells):
        first.setdefault(_form(cell), cell)
    return tuple(first.values())


def _without_marks(cell: str) -> str:
    number = as_number(cell)
    is_marked = number is not None and number.by_point != number.by_comma
    return re.sub(r"[\d.,](?:.*[\d.,])?", "1" if any(number[:2]) else "0", cell) if number and is_marked else cell


def _meaning(column: Column | None, n_rows: int) -> Any:
    if column is None:
        return None
    kind = (column.declared, column.is_boolean) if isinstance(column, Factor) else column.dtype.kind == "M"
    return kind, list(map(level_name, to_series(column[:n_rows])))
