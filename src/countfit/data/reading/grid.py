"""What every format offers: names, and the cells of chosen columns."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from countfit.data.columns import Column, Factor
from countfit.data.reading.layout import Layout, Row, filled, is_remark
from countfit.data.reading.notes import Note, note, quoted
from countfit.data.reading.totals import telling_positions
from countfit.errors import counted
from countfit.numerics.arrays import Array

# Numbers, cells that are yet to be interpreted, or a column whose type the format has settled.
Cells: TypeAlias = "Column | pd.Series[Any]"

# So many columns are always read at first, so that which rows count as data does not depend on the formula.
WITNESSES = 8


class Grid(ABC):
    """An open file. Columns go by their place among `names`."""

    names: list[str]
    # Whether the format stores types, so that text was meant as text.
    is_typed = True
    # The number, from 1, that the file gives its first row of data.
    first_row = 1
    decimal: str | None = None

    def __init__(self) -> None:
        # The value of each override that applies to the format, whether given or detected.
        self.decisions: dict[str, Any] = {}
        # Phrases for what is not as in a plain file.
        self.unusual: list[str] = []
        self.notes: list[Note] = []

    @abstractmethod
    def read(self, places: Sequence[int]) -> dict[int, Cells]: ...

    def witnesses(self) -> list[int]:
        return list(range(min(WITNESSES, len(self.names))))

    def data_rows(self, witnesses: Sequence[Column], n_rows: int) -> Array:
        """A mask of the rows that are neither empty nor remarks."""
        return np.ones(n_rows, dtype=bool)


class LooseGrid(Grid):
    """Text or a sheet, in which anything may stand anywhere."""

    is_typed = False

    def __init__(self, layout: Layout, decimal: str | None) -> None:
        super().__init__()
        self.layout, self.decimal = layout, decimal
        self.names, self.positions = list(layout.names.values()), list(layout.names)
        self.first_row = layout.start + 1
        self.decisions |= {"header": layout.header + 1, "decimal": decimal}
        if layout.header:
            self.unusual.append(f"the names in row {layout.header + 1}")
        if layout.start > layout.header + 1:
            self.unusual.append(f"the data from row {layout.start + 1}, since what is above holds units or labels")
        if decimal == ",":
            self.unusual.append("decimal commas")

    @abstractmethod
    def rows_at(self, mask: Array) -> Iterator[Row]:
        """Some rows below the header, cell for cell as the file has them."""

    @abstractmethod
    def last_rows(self) -> Sequence[Row]:
        """Enough of them to reach above any remarks. They serve only as a hint."""

    def witnesses(self) -> list[int]:
        first = super().witnesses()
        if len(first) == len(self.names):
            return first
        places = {position: place for place, position in enumerate(self.positions)}
        later = telling_positions(self.layout.sample, self.last_rows(), self.positions[: len(first)])
        return sorted({*first, *(places[position] for position in later if position in places)})

    def data_rows(self, witnesses: Sequence[Column], n_rows: int) -> Array:
        keep = np.ones(n_rows, dtype=bool)
        n_filled = sum((_is_filled(column).view(np.uint8) for column in witnesses), np.zeros(n_rows, np.uint8))
        # Looking at a row is slow. Only one with next to nothing in it can be empty, or a remark at the end.
        suspect = n_filled == 0
        if n_rows and len(self.names) > 1:
            is_full = n_filled > min(2, len(witnesses) - 1)
            suspect[n_rows - is_full[::-1].argmax() if is_full.any() else 0 :] = True
        rows = dict(zip(np.flatnonzero(suspect).tolist(), self.rows_at(suspect), strict=False)) if suspect.any() else {}
        keep[[at for at, row in rows.items() if not filled(row)]] = False

        remarks = []
        for at in range(n_rows - 1, -1, -1):
            if keep[at]:
                if at not in rows or not is_remark(rows[at], len(self.names)):
                    break
                remarks.append(at)
        if remarks:
            keep[remarks] = False
            top = rows[remarks[-1]]
            self.notes.append(
                note(
                    f"Left out {counted(len(remarks), 'row')} of remarks below the table, from row "
                    f"{self.first_row + remarks[-1]:,} ({quoted(top[filled(top)[0]])})."
                )
            )
        return keep


def settled_decimal(given: str | None, shown: Iterable[str]) -> str | None:
    marks = list(shown)
    return given or (marks[0] if len(marks) == 1 else None)


def _is_filled(column: Column) -> Array:
    if not isinstance(column, Factor):
        return column == column
    blank = [isinstance(cell, str) and not cell.strip() for cell in column.levels]
    return ~column.mapped(blank, True) if any(blank) else column.codes >= 0
