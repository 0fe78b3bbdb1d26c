"""Where the table stands among a file's first rows: its names, and which columns hold numbers."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile
from typing import TypeAlias

from countfit.data.columns import level_name
from countfit.data.names import trimmed
from countfit.data.reading.dates import date_parts
from countfit.data.reading.numbers import MISSING, as_number, marks_shown
from countfit.data.reading.overrides import how_to_say

Row: TypeAlias = Sequence[str | float]

MAX_COLUMNS = 100_000
# The header is sought in this many rows.
HEADER_ROWS = 200
_PREAMBLE = re.compile(r"# (?!of ).*|.*:")
_SAMPLE_ROWS, _SAMPLE_CELLS = 1_000, 2_000


@dataclass(frozen=True)
class Layout:
    """Rows and columns count from 0."""

    header: int
    # The first row of data. Rows between it and the header hold units.
    start: int
    # By position in the row. Columns that are empty or only number the rows are absent.
    names: dict[int, str]
    # The decimal marks that the first rows prove.
    marks: set[str]
    sample: list[Row]


def find_layout(rows: Sequence[Row], header: int | None) -> Layout:
    """`header` counts from 1, as the user does."""
    width = max(map(len, rows), default=0)
    if width > MAX_COLUMNS:
        raise ValueError(f"it has {width:,} columns, and the limit is {MAX_COLUMNS:,}")
    first = 0 if header is None else header - 1
    tidy = [[trimmed(cell) if isinstance(cell, str) else cell for cell in row] for row in rows[first:][:HEADER_ROWS]]
    if header is not None and not (tidy and filled(tidy[0])):
        raise ValueError(f"its row {header} holds no names. Rows count from 1, empty ones included")
    if not any(map(filled, tidy)):
        raise ValueError("it is empty" if len(rows) <= HEADER_ROWS else f"its first {HEADER_ROWS} rows are empty")
    numeric = _numeric_columns(tidy)
    at = _find_header(tidy, numeric) if header is None else 0
    start = at + 1
    while start < min(at + 3, len(tidy)) and _holds_units(tidy[start], tidy[start + 1 :], numeric):
        start += 1
    sample = [row for row in rows[first + start :][: max(50, min(_SAMPLE_ROWS, _SAMPLE_CELLS // width))] if filled(row)]
    marks = marks_shown(
        as_number(cell.strip())
        for row in sample
        for place, cell in enumerate(row)
        if place in numeric and isinstance(cell, str)
    )
    return Layout(first + at, first + start, _names(tidy[at], rows[first + start :]), marks, sample)


def filled(row: Row) -> list[int]:
    return [place for place, cell in enumerate(row) if not isinstance(cell, str) or cell.strip()]


def is_value(cell: str | float) -> bool:
    """Whether a cell can stand among numbers or dates."""
    cell = cell.strip() if isinstance(cell, str) else cell
    return cell in MISSING or as_number(cell) is not None or date_parts(cell) is not None


def is_remark(row: Row, n_columns: int) -> bool:
    """Whether a row below the data reads like `Source: ...`, and not like an observation with gaps."""
    cells = [row[place] for place in filled(row)]
    if n_columns < 2 or is_value(cells[0]):
        return False
    first = str(cells[0]).strip()
    if len(cells) > 1:
        return first.endswith(":") and not any(map(as_number, cells))
    return len(row) == 1 or " " in first or not (first[0].isalnum() and first[-1] != ":")


def _numeric_columns(rows: Sequence[Row]) -> set[int]:
    """Those that hold mostly numbers or dates, judged by the last rows, which are surely below any title."""
    body = _table_rows(rows)
    votes: Counter[int] = Counter()
    for row in body[len(body) // 2 :][-20:]:
        for place in filled(row):
            if row[place] not in MISSING:
                votes[place] += 1 if is_value(row[place]) else -1
    return {place for place, vote in votes.items() if vote > 0}


def _table_rows(rows: Sequence[Row]) -> list[Row]:
    """Without empty rows and, unless the table has one column, without those of one cell."""
    some = [row for row in rows if filled(row)]
    several = [row for row in some if len(filled(row)) > 1]
    return several if 4 * len(several) > len(some) else some


def _find_header(rows: Sequence[Row], numeric: set[int]) -> int:
    """The row of words above the data that has the most names; of equals, the first below a gap or comment."""
    body = _table_rows(rows)
    fill = Counter(place for row in body for place in filled(row))
    used = {place for place, count in fill.items() if 2 * count >= len(body)}
    least = max(min(2, len(used)), len(used) / 2)
    wide = [at for at, row in enumerate(rows) if filled(row) and len(filled(row)) >= least]
    if not wide:
        return next(at for at, row in enumerate(rows) if filled(row))

    def is_data(at: int) -> bool:
        values = [is_value(rows[at][place]) for place in numeric.intersection(filled(rows[at]))]
        return 2 * sum(values) > len(values) or not values

    above = [pair[0] for pair in takewhile(lambda pair: not all(map(is_data, pair)), pairwise([*wide, wide[-1]]))]
    if wordy := [at for at in above if not is_data(at)]:
        gaps = [at for at, row in enumerate(rows) if not filled(row) or _PREAMBLE.fullmatch(str(row[0]))]
        return max(wordy, key=lambda at: (len(set(rows[at]) - {""}), sum(gap < at for gap in gaps), -at))
    # The names may be numbers, as years are. Then they are whole, and none recurs in its column.
    at = next((at for at in wide if len(filled(rows[at])) >= len(used) - 1), wide[0])
    cells = [rows[at][place] for place in filled(rows[at])]
    if numeric and (_recurs(rows[at], rows[at + 1 :]) or all(map(is_value, cells))):
        raise ValueError(
            f"it seems to have no row of column names, since row {at + 1} looks like data. Add one or, if that row "
            f"does hold the names, say so with {how_to_say('header', at + 1)}"
        )
    return at


def _recurs(row: Row, below: Sequence[Row]) -> bool:
    return any(place < len(other) and other[place] == row[place] for place in filled(row) for other in below)


def _holds_units(row: Row, below: Sequence[Row], numeric: set[int]) -> bool:
    """One word among numbers may be a slip, which must not vanish. Words across the row, or in brackets, are not."""
    cells = [row[place] for place in numeric.intersection(filled(row)) if row[place] not in MISSING]
    words = [cell for cell in cells if isinstance(cell, str) and not is_value(cell) and cell[0] not in "<>#"]
    if not words or len(words) < len(cells) or _recurs(row, below):
        return False
    is_a_rule = len(row) > 1 and all(set(str(row[place])) <= set("-=_: ") for place in filled(row))
    return len(set(words)) > 1 or is_a_rule or all(word[0] in "([" for word in words)


def _names(header: Row, body: Sequence[Row]) -> dict[int, str]:
    names = {}
    for place, cell in enumerate(header):
        if cell != "":
            # A name that wraps within its cell is typed on one line.
            names[place] = " ".join(line.strip() for line in level_name(cell).splitlines())
            continue
        cells = [text for row in body[:HEADER_ROWS] if place < len(row) and (text := level_name(row[place]).strip())]
        # R and pandas write row numbers under no name, and a dot in a formula must not make them a predictor.
        numbers_rows = place == 0 and all(map(str.isdecimal, cells)) and len(set(cells)) == len(cells)
        if cells and not numbers_rows:
            names[place] = f"column_{place + 1}"
    return names
