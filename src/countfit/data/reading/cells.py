"""A column of cells as the numbers, dates, truth values or text that it holds.

Each distinct cell is looked at once, so the work does not grow with the rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from countfit.data.columns import Column, Factor, level_name, sorted_factor
from countfit.data.names import trimmed
from countfit.data.reading.dates import date_parts, possible_orders, to_dates
from countfit.data.reading.notes import Note, note, quoted
from countfit.data.reading.numbers import MISSING, STATA_CODES, Number, are_mostly_numbers, as_number, marks_shown
from countfit.data.reading.overrides import Overrides, how_to_say
from countfit.errors import CountfitError
from countfit.numerics.arrays import Array

NEVER_A_LEVEL = ("", "#N/A", "#NULL!")
_DOUBTFUL_LEVELS = MISSING - {"na", "?"} - STATA_CODES
TRUTH_VALUES = {"false": 0, "true": 1}
# Floating point would merge identifiers that are longer.
MOST_DIGITS = 15


@dataclass
class CellReader:
    """Reads the column `name`, and collects `notes` on what it decided."""

    name: str
    overrides: Overrides
    # The decimal mark that the rest of the file shows, if any.
    decimal: str | None
    notes: list[Note]
    # Whether rows were left out, and with them perhaps the only `Total` in a column of numbers.
    has_lost_rows: bool

    def read(self, cells: Column, *, is_typed: bool = False) -> Column:
        """In a format that `is_typed`, text was meant as text."""
        if not isinstance(cells, Factor):
            numbers = self._without_missing_codes(cells)
            return _whole_if_possible(numbers) if self.has_lost_rows and not is_typed else numbers
        absent = {*NEVER_A_LEVEL, *(self.overrides.missing or ())}
        tidy = [trimmed(cell) if isinstance(cell, str) else cell for cell in cells.levels]
        occurs = np.isin(np.arange(len(tidy)), cells.codes) if self.has_lost_rows else [True] * len(tidy)
        cells = _relabelled(
            cells,
            [
                cell if used and level_name(cell) not in absent else None
                for cell, used in zip(tidy, occurs, strict=True)
            ],
        )
        if not is_typed:
            values = _relabelled(cells, [None if cell in MISSING else cell for cell in cells.levels])
            for attempt in (self._as_numbers, self._as_truth, self._as_dates):
                if (column := attempt(values)) is not None:
                    return column
        return self._as_text(cells)

    def without_missing_levels(self, factor: Factor) -> Factor:
        absent = self.overrides.missing or ()
        labels = [None if level_name(level) in absent else level for level in factor.levels]
        return _relabelled(factor, labels) if None in labels else factor

    def _as_numbers(self, cells: Factor) -> Column | None:
        if not _mostly(cells.levels, as_number):
            return None
        numbers = [as_number(cell) for cell in cells.levels]
        found = [number for number in numbers if number is not None]
        units = {number.unit for number in found if number.by_point != 0} - {""}
        if len(units) > 1 or (found and all(number.is_bookkeeping for number in found)):
            return None
        if len(found) < len(numbers):
            # It stays text and is refused where it is used, by a message that should cite only the words.
            mark = next(iter(marks_shown(found) & {","}), self.decimal or ".")
            plain = [_respelled(cell, number, mark) for cell, number in zip(cells.levels, numbers, strict=True)]
            # Among codes such as 1, A and B, NA is a level like any other.
            sizes = np.bincount(cells.codes[cells.codes >= 0], minlength=len(numbers))
            is_numeric = are_mostly_numbers(np.array([number is not None for number in numbers]), sizes)
            return sorted_factor(cells.codes, plain, declared=False) if is_numeric else None
        if any(isinstance(cell, str) and cell.isdecimal() and len(cell) > MOST_DIGITS for cell in cells.levels):
            texts = [level_name(cell) for cell in cells.levels]
            if all(text.isdecimal() and len(text) < 40 for text in texts):
                return sorted_factor(cells.codes, np.array([int(text) for text in texts], dtype=object), declared=True)
        mark = self._decimal_mark(cells.levels, found)
        values = np.array([number.under(mark) for number in found], dtype=float)
        if "%" in units and any(not number.unit and number.by_point for number in found):
            return None
        self._note_spelling(cells.levels, found, values, mark)
        return _whole_if_possible(self._without_missing_codes(cells.mapped(values, np.nan)))

    def _decimal_mark(self, cells: Sequence[Any], numbers: list[Number]) -> str:
        """The user's word comes first, then the column's own evidence, then the rest of the file."""
        shown = marks_shown(numbers)
        proof = {
            mark: next(c for c, n in zip(cells, numbers, strict=True) if marks_shown([n]) == {mark}) for mark in shown
        }
        if len(shown) > 1:
            raise CountfitError(
                f"Column {self.name!r} mixes decimal points, as in {quoted(proof['.'])}, with decimal commas, as in "
                f"{quoted(proof[','])}. Write them all in one way."
            )
        if (given := self.overrides.decimal) is not None:
            for other in shown - {given}:
                raise CountfitError(
                    f"Column {self.name!r} holds {quoted(proof[other])}, which is no number if the decimal mark is "
                    f"{given!r}. Leave decimal out, or correct the file."
                )
            return given
        if shown or self.decimal:
            return shown.pop() if shown else str(self.decimal)
        for cell, number in zip(cells, numbers, strict=True):
            if number.by_point != number.by_comma:
                raise CountfitError(
                    f"Column {self.name!r} holds {quoted(cell)}, which is {number.by_point:g} if the decimal mark is "
                    f"a point and {number.by_comma:g} if it is a comma, and the file does not show which. "
                    f"Say so with {how_to_say('decimal', '.')} or {how_to_say('decimal', ',')}."
                )
        return "."

    def _note_spelling(self, cells: Sequence[Any], numbers: list[Number], values: Array, mark: str) -> None:
        """One example, unless every cell is plain or the note on the whole file covers it."""
        odd = "," if mark == "." else "." if mark == self.decimal else ".,"
        for cell, number, value in zip(cells, numbers, values, strict=True):
            if number.unit or number.is_bookkeeping or (isinstance(cell, str) and any(sign in cell for sign in odd)):
                self._note(f"{quoted(cell)} was read as {value:.15g}, and others like it.")
                return

    def _without_missing_codes(self, column: Array) -> Array:
        numbers = (as_number(mark) for mark in self.overrides.missing or ())
        codes = [n.under(self.decimal or ".") or n.by_point or n.by_comma or 0.0 for n in numbers if n is not None]
        if not codes or column.dtype.kind not in "fiu" or not (coded := np.isin(column, codes)).any():
            return column
        return np.where(coded, np.nan, column)

    def _as_truth(self, cells: Factor) -> Factor | None:
        if not all(str(cell).lower() in TRUTH_VALUES for cell in cells.levels):
            return None
        return Factor(
            cells.recoded([TRUTH_VALUES[str(cell).lower()] for cell in cells.levels], ()).codes, (False, True)
        )

    def _as_dates(self, cells: Factor) -> Array | None:
        """Dates that are ambiguous or impossible stay text, which a formula refuses with the cause."""
        if not _mostly(cells.levels, date_parts):
            return None
        dates = [parts for cell in cells.levels if (parts := date_parts(cell)) is not None]
        orders = [self.overrides.dates] if self.overrides.dates else possible_orders(dates)
        if len(dates) < len(cells.levels) or len(orders) != 1 or np.isnat(values := to_dates(dates, orders[0])).any():
            return None
        for cell, parts, value in zip(cells.levels, dates, values, strict=True):
            if (lacks_century := len(parts["year"]) == 2) or parts.get("first") != parts.get("second"):
                century = " Years of two digits are taken to lie from 1969 to 2068." if lacks_century else ""
                self._note(f"{quoted(cell)} was read as {value.astype('M8[D]')}, and others like it.{century}")
                break
        return cells.mapped(values, np.datetime64("NaT", "s"))

    def _as_text(self, cells: Factor) -> Factor:
        text = sorted_factor(cells.codes, [level_name(cell) for cell in cells.levels], declared=False)
        for level in sorted(_DOUBTFUL_LEVELS.intersection(text.levels)) if self.overrides.missing is None else ():
            advice = f"{level!r} was read as a level. If it means missing, say so with {how_to_say('missing', level)}."
            self.notes.append(note(f"In column {self.name!r}, {advice}", self.name, warn=True, level=level))
        return text

    def _note(self, message: str) -> None:
        self.notes.append(note(f"In column {self.name!r}, {message}", self.name))


def lenient_numbers(cells: Column, decimal: str | None) -> Array | None:
    """The column's numbers with NaN for its words, or None if it is not mostly numbers."""
    if not isinstance(cells, Factor):
        return cells if cells.dtype.kind in "fiu" else None
    tidy = [cell.strip() if isinstance(cell, str) else cell for cell in cells.levels]
    if cells.declared or not _mostly([cell for cell in tidy if cell not in MISSING], as_number):
        return None
    numbers = [as_number(cell) for cell in tidy]
    mark = next(iter(marks_shown(numbers) & {","}), decimal or ".")
    return cells.mapped(np.array([number and number.under(mark) for number in numbers], dtype=float), np.nan)


def _whole_if_possible(column: Array) -> Array:
    is_whole = (column == np.rint(column)).all() and np.abs(column).max(initial=0) < 2**53
    return column.astype(np.int64) if is_whole else column


def _mostly(cells: Sequence[Any], parse: Any) -> bool:
    """Whether a fair share of the cells parse, judged by a sample."""
    sample = cells[:: 1 + len(cells) // 200]
    return 4 * sum(parse(cell) is not None for cell in sample) >= len(sample)


def _relabelled(cells: Factor, labels: Sequence[Any]) -> Factor:
    """With a new label for each level. Equal labels merge, and None is missing."""
    places: dict[Any, int] = {}
    codes = [-1 if label is None else places.setdefault(label, len(places)) for label in labels]
    if len(places) == len(labels):
        return Factor(cells.codes, tuple(places), cells.declared)
    return cells.recoded(codes, tuple(places))


def _respelled(cell: Any, number: Number | None, mark: str) -> str:
    value = None if number is None else number.under(mark)
    return level_name(cell) if value is None or "," not in str(cell) else level_name(value)
