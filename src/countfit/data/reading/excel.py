"""A sheet of a workbook: xlsx, xlsm, xlsb, xls or ods."""

import datetime
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import IO, Any

import numpy as np
import pandas as pd
from python_calamine import CalamineWorkbook, CellError, MergedCellsNotSupported, SheetTypeEnum, SheetVisibleEnum

from countfit.data.columns import Factor
from countfit.data.names import folded
from countfit.data.reading.grid import Cells, LooseGrid, settled_decimal
from countfit.data.reading.layout import HEADER_ROWS, Row, filled, find_layout, is_value
from countfit.data.reading.notes import note
from countfit.data.reading.overrides import Overrides, how_to_say
from countfit.errors import CountfitError, listed, suggest
from countfit.numerics.arrays import Array

MAX_CELLS = 100_000_000
_SAMPLE_ROWS = 1_200


class SheetGrid(LooseGrid):
    def __init__(self, file: IO[bytes], overrides: Overrides) -> None:
        with CalamineWorkbook.from_filelike(file) as book:
            sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
            names = [sheet.name for sheet in sheets]
            if overrides.sheet is None:
                visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
                name, *rivals = _sheets_with_data(book, visible or names)
            else:
                name, rivals = _named_sheet(overrides.sheet, names), []
            rows = _rows(book, name)
        layout = find_layout(rows[: (overrides.header or 0) + _SAMPLE_ROWS], overrides.header)
        super().__init__(layout, settled_decimal(overrides.decimal, layout.marks))
        self._body = rows[layout.start :]
        self.decisions |= {"sheet": name, "sheets": names}
        if len(names) > 1:
            self.unusual.insert(0, f"the sheet {name!r}")
        if rivals:
            message = (
                f"More than one sheet holds a table. {name!r} was read, and not {listed([repr(n) for n in rivals])}. "
                f"Choose with {how_to_say('sheet', rivals[0])}."
            )
            self.notes.append(note(message, warn=True))

    def read(self, places: Sequence[int]) -> dict[int, Cells]:
        return {place: _column([row[self.positions[place]] for row in self._body]) for place in places}

    def rows_at(self, mask: Array) -> Iterator[Row]:
        return compress(self._body, mask.tolist())

    def last_rows(self) -> Sequence[Row]:
        return self._body[-_SAMPLE_ROWS:]


def _named_sheet(wanted: str | int, names: list[str]) -> str:
    """A name comes before a number, since the command line cannot tell the sheet 2024 from the 2024th."""
    for name in names:
        if folded(name) == folded(str(wanted)) and isinstance(wanted, str):
            return name
    for number, name in enumerate(names, 1):
        if str(number) == str(wanted):
            return name
    if str(wanted) in names:
        return str(wanted)
    raise CountfitError(f"The workbook has no sheet {wanted!r}. {suggest(str(wanted), names, 'sheets')}")


def _sheets_with_data(book: CalamineWorkbook, names: list[str]) -> list[str]:
    """In the workbook's order. A sheet of notes has few rows that hold a number beside another cell."""
    if not names:
        raise ValueError("it has no sheet with cells")
    if len(names) == 1:
        return names
    sizes = {}
    for name in names:
        rows = [[row[place] for place in filled(row)] for row in _rows(book, name, HEADER_ROWS)]
        sizes[name] = sum((len(cells) > 1) + 0.01 for cells in rows if any(map(is_value, cells))) + 1e-5 * len(rows)
    most = max(sizes.values())
    return [name for name in names if sizes[name] >= min(10, most)] + [
        name for name in names if max(2, most / 2) <= sizes[name] < min(10, most)
    ]


def _rows(book: CalamineWorkbook, name: str, most: int | None = None) -> list[Row]:
    """From A1, so that rows keep the numbers that the user sees."""
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        sheet, merged = book.get_sheet_by_name(name, load_merged_cells=False), []
    if sheet.end is None:
        return []
    if (sheet.end[0] + 1) * (sheet.end[1] + 1) > MAX_CELLS:
        raise ValueError(f"its sheet {name!r} spans more than {MAX_CELLS:,} cells. Save the table as CSV")
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, nrows=most, preserve_errors=True)
    # A label that is merged down several rows belongs to each of them.
    for (top, left), (bottom, _) in merged:
        if top < len(rows) and left < len(rows[top]) and isinstance(label := rows[top][left], str):
            for row in rows[top + 1 : bottom + 1]:
                row[left] = label
    return [[cell if type(cell) in (str, float) else _plain(cell) for cell in row] for row in rows]


def _plain(cell: Any) -> str | float:
    """As a CSV file would have it, so that one set of rules serves both."""
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, datetime.timedelta):
        return cell / datetime.timedelta(days=1)
    return float(cell) if type(cell) is int else str(cell)


def _column(cells: list[str | float]) -> Cells:
    codes, distinct = pd.factorize(np.array(cells, dtype=object))
    return Factor(codes, tuple(distinct), declared=False)
