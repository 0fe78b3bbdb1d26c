"""Rows that sum up other rows, told by their arithmetic as well as by their label.

A label alone is not enough: a knee replacement may be Total or Partial.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from countfit.data.columns import Column, Factor, is_missing
from countfit.data.reading.cells import lenient_numbers
from countfit.data.reading.layout import Row, filled
from countfit.data.reading.notes import Note, note, quoted
from countfit.data.reading.numbers import as_number
from countfit.data.reading.overrides import how_to_say
from countfit.errors import CountfitError, listed
from countfit.numerics.arrays import Array

_TOTAL = r"(?:grand |sub-? ?)?tota(?:ls?|le|al|ux)|sum|summe|somme|suma|(?:ins)?gesamt|gesamtergebnis|合计|合計|итого"
_SUMMARY = r"mean|average|median"
_SURELY = re.compile(rf"\W*(?:{_TOTAL})\W*", re.IGNORECASE)
_STATISTIC = re.compile(rf"\W*(?:{_SUMMARY})\W*", re.IGNORECASE)
_PERHAPS = re.compile(rf"\b(?:{_TOTAL}|{_SUMMARY}|all|overall|both)\b", re.IGNORECASE)
# Without a label, a cell must be the sum of so many others before chance is ruled out.
CONVINCING = 8
# Decimals may have been rounded after they were summed.
ROUNDING = 1e-4
# A total may be followed by a mean and a median.
_EDGE = 3


def telling_positions(first: Sequence[Row], last: Sequence[Row], seen: Sequence[int]) -> list[int]:
    """Where, beyond the positions `seen`, some of a table's first and last rows have what may be totals.

    All columns would cost more to read and, in a wide table, would show sums by chance.
    """
    labels: dict[int, None] = {}
    numbers: dict[int, None] = {}
    edge = list(islice((row for row in reversed(last) if any(map(_is_amount, row))), _EDGE))
    for row, is_last in [*((row, True) for row in edge), *((row, False) for row in first)]:
        is_label = _PERHAPS.match if is_last else _SURELY.fullmatch
        own = [at for at, cell in enumerate(row) if isinstance(cell, str) and is_label(cell.strip())]
        if own or (is_last and not set(seen) <= set(filled(row))):
            labels |= dict.fromkeys(at for at in own if at > seen[-1])
            numbers |= dict.fromkeys(at for at, cell in enumerate(row) if at > seen[-1] and _is_amount(cell))
    return [*list(labels)[:_EDGE], *list(numbers)[: len(seen)]]


def _is_amount(cell: str | float) -> bool:
    number = as_number(cell.strip() if isinstance(cell, str) else cell)
    return number is not None and bool(number.by_point or number.by_comma)


@dataclass
class Totals:
    """Clears `keep` for each row of totals."""

    columns: Sequence[Column]
    keep: Array
    decimal: str | None
    # "drop" if the user has said that rows in doubt are totals.
    override: str | None
    name_row: Callable[[int], str]
    notes: list[Note] = field(default_factory=list)

    def leave_out(self) -> None:
        converted = [lenient_numbers(column, self.decimal) for column in self.columns]
        self._numbers = [values for values in converted if values is not None]
        self._texts = [c for c, values in zip(self.columns, converted, strict=True) if values is None]
        factors = [column for column in self.columns if isinstance(column, Factor)]
        self._labelled = [(c, mask) for c in factors if (mask := _labelled_rows(c)) is not None]
        self._plain = self.keep.copy()
        for _, mask in self._labelled:
            self._plain &= ~mask
        found: list[int] = []
        for is_last in (True, False):
            while np.count_nonzero(self.keep) > 2:
                row = int(len(self.keep) - 1 - self.keep[::-1].argmax() if is_last else self.keep.argmax())
                if not self._is_grand_total(row):
                    break
                self.keep[row] = self._plain[row] = False
                found.append(row)
                if not self._label(row):
                    break
        margins = [np.flatnonzero(mask & self.keep) for c, mask in self._labelled if self._is_margin(c, mask)]
        for rows in margins:
            self.keep[rows] = False
        found = sorted({*found, *(row for rows in margins for row in rows.tolist())})
        if found:
            self.notes.append(left_out(self._cite(found), warn=not all(map(self._label, found))))

    def _is_grand_total(self, row: int) -> bool:
        label = self._label(row)
        if label and any(mask[row] and _recurs(column, row) for column, mask in self._labelled):
            return False
        others = self._plain.copy()
        others[row] = False
        terms = sum(_terms_summed(values, row, others) for values in self._numbers)
        gaps = [c for c in self.columns if is_missing(c[row : row + 1])[0] and not is_missing(c[others]).any()]
        lacks_text = any(gap is text for gap in gaps for text in self._texts)
        if terms >= (2 if lacks_text or label else CONVINCING):
            return True
        if not (_SURELY.fullmatch(label) or _STATISTIC.fullmatch(label)):
            return False
        among_numbers = not any(mask[row] and c is text for c, mask in self._labelled for text in self._texts)
        if gaps or among_numbers or any(_is_statistic(values, row, others) for values in self._numbers):
            return True
        return bool(_SURELY.fullmatch(label)) and self._in_doubt([row], "it is not the sum of the other rows")

    def _is_margin(self, column: Column, mask: Array) -> bool:
        """Whether the rows that this column labels are subtotals, as a level `Total` beside `Men` and `Women` is."""
        own = mask & self.keep
        for other, other_mask in self._labelled:
            if other is not column:
                own &= ~other_mask
        rows = np.flatnonzero(own)
        # Two levels of a balanced design have equal sums too, but a total stands for more rows than its own.
        if not len(rows) or np.count_nonzero(self._plain) < 1.5 * len(rows):
            return False
        is_near = False
        for values in self._numbers:
            parts, sums = np.nan_to_num(np.where(self._plain, values, 0)), np.nan_to_num(values[rows])
            if parts.min() < 0 or not 0 < (whole := parts.sum()) < np.inf or sums.max() < parts.max():
                continue
            running = np.cumsum(parts)[rows]
            before, after = np.diff(running, prepend=0), np.diff(running, append=whole)
            if len(rows) > 1 and (np.allclose(sums, before) or np.allclose(sums, after)):
                return True
            is_near |= abs(sums.sum() - whole) <= 0.02 * whole
        is_sure = any(_SURELY.fullmatch(self._label(row)) for row in rows[:100])
        if is_near and (is_sure or len(rows) > 1):
            return self._in_doubt(rows.tolist(), "the counts come to as much as those of all other rows")
        if is_sure and self.override is None:
            message = f"Kept as data, since the numbers are not the sums of other rows: {self._cite(rows.tolist())}."
            self.notes.append(note(f"{message} If they are totals, use {how_to_say('totals', 'drop')}."))
        return is_sure and self.override == "drop"

    def _in_doubt(self, rows: list[int], reason: str) -> bool:
        if self.override != "drop":
            raise CountfitError(
                f"The label of {self._cite(rows)} suggests totals, and {reason}. Say whether to leave such rows out, "
                f"with {how_to_say('totals', 'drop')} or {how_to_say('totals', 'keep')}."
            )
        return True

    def _label(self, row: int) -> str:
        return next((str(column.levels[column.codes[row]]) for column, mask in self._labelled if mask[row]), "")

    def _cite(self, rows: list[int]) -> str:
        labels = [f" ({quoted(label.strip())})" if (label := self._label(row)) else "" for row in rows[:3]]
        names = [self.name_row(row) + label for row, label in zip(rows, labels, strict=False)]
        return listed(names + [""] * (len(rows) - 3), most=3)


def left_out(rows: str, *, warn: bool) -> Note:
    return note(f"Left out as totals: {rows}. To fit such rows, use {how_to_say('totals', 'keep')}.", warn=warn)


def _labelled_rows(column: Factor) -> Array | None:
    hits = [isinstance(cell, str) and len(cell) < 80 and bool(_PERHAPS.search(cell)) for cell in column.levels]
    return column.mapped(hits, False) if any(hits) else None


def _recurs(column: Factor, row: int) -> bool:
    return int(np.count_nonzero(column.codes == column.codes[row])) > 1


def _terms_summed(values: Array, row: int, others: Array) -> int:
    """How many cells that are not 0 add up to the one in `row`; 0 if they do not."""
    total = float(values[row])
    # Most last rows are ruled out by their neighbours, without a pass over the column.
    near = slice(max(0, row - 500), row + 500)
    neighbours = values[near][others[near]]
    if not 0 < total < np.inf or (neighbours < 0).any() or np.nansum(neighbours) > 1.01 * total:
        return 0
    parts = values[others & (values == values)]
    slack = 0 if (parts == np.rint(parts)).all() else ROUNDING * total
    return int(np.count_nonzero(parts)) if parts.min(initial=0) >= 0 and abs(parts.sum() - total) <= slack else 0


def _is_statistic(values: Array, row: int, others: Array) -> bool:
    parts = values[others & np.isfinite(values)]
    if len(parts) < CONVINCING or parts.min() == parts.max():
        return False
    return bool(values[row] != np.rint(values[row]) and np.isclose(values[row], parts.mean(), rtol=1e-3))
