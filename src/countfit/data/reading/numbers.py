"""Numbers as people write them, and which of the point and the comma marks the decimals."""

import re
from collections.abc import Iterable
from string import ascii_lowercase
from typing import NamedTuple

from countfit.numerics.arrays import Array

STATA_CODES = frozenset(f".{letter}" for letter in ascii_lowercase)
# These mean "missing" among numbers and dates only: in a column of text, NA may be North America.
# A dash and None are not among them, since in a table of counts they often mean 0.
MISSING = STATA_CODES | frozenset(
    [
        *("", ".", "..", "?", "#N/A", "#NULL!", "<NA>", "\\N"),
        *("NA", "na", "N/A", "n/a", "N.A.", "n.a.", "NaN", "nan", "NAN", "NaT", "NULL", "null"),
    ]
)

_PLAIN_FORMS = str.maketrans(
    {"\N{MINUS SIGN}": "-", "\N{NO-BREAK SPACE}": " ", "\N{NARROW NO-BREAK SPACE}": " ", "\N{THIN SPACE}": " "}
    | {"\N{RIGHT SINGLE QUOTATION MARK}": "'"}
    | {chr(ord(sign) + 0xFEE0): sign for sign in "0123456789+-.,%"}  # Full-width forms.
)
_DRESSED = re.compile(
    r"(?P<open>\()?(?P<sign>[-+])?(?P<before>[$€£¥₹] ?)?(?P<inner>-)?"
    r"(?P<digits>[\d.,](?:[\d.,' ]{0,400}[\d.,])?(?:[eE][-+]?\d{1,4})?|(?i:inf|infinity))"
    r"(?P<after> ?[$€£¥₹%])?(?(open)\)|(?P<trailing>-)?)"
)
_DIGITS = {
    mark: re.compile(
        rf"(?:(?:[1-9]\d{{0,2}}([{other}' ])\d{{3}}(?:\1\d{{3}})*|[1-9]\d?(?:{other}\d\d)+{other}\d{{3}}|\d+)"
        rf"(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?|(?i:inf|infinity)"
    )
    for mark, other in ((".", ","), (",", r"\."))
}


class Number(NamedTuple):
    """A cell's value if the point marks the decimals, and if the comma does; None where that makes no sense."""

    by_point: float | None
    by_comma: float | None
    # A currency sign or %.
    unit: str = ""
    # Negative by brackets or a trailing minus, as accountants write.
    is_bookkeeping: bool = False

    def under(self, decimal: str) -> float | None:
        return self.by_point if decimal == "." else self.by_comma


def as_number(cell: object) -> Number | None:
    if not isinstance(cell, str):
        return Number(cell, cell) if isinstance(cell, int | float) else None
    match = _DRESSED.fullmatch(cell if cell.isascii() else cell.translate(_PLAIN_FORMS))
    if match is None:
        return None
    unit = (match["before"] or match["after"] or "").strip()
    is_bookkeeping = bool(match["open"] or match["trailing"])
    sign = -1 if is_bookkeeping or match["sign"] == "-" or match["inner"] else 1
    scale = sign * (100 if unit == "%" else 1)
    by_point, by_comma = (_value(match["digits"], mark, scale) for mark in ".,")
    return None if by_point is None and by_comma is None else Number(by_point, by_comma, unit, is_bookkeeping)


def _value(digits: str, decimal: str, divisor: int) -> float | None:
    if not _DIGITS[decimal].fullmatch(digits):
        return None
    for grouping in ("," if decimal == "." else ".", " ", "'"):
        digits = digits.replace(grouping, "")
    return float(digits.replace(",", ".")) / divisor


def are_mostly_numbers(is_number: Array, sizes: Array) -> bool:
    """Whether distinct cells, each in `sizes` rows, are numbers with stray words, and not categories."""
    n_numbers = int(is_number.sum())
    n_words = len(is_number) - n_numbers
    fill_most_rows = bool(sizes[is_number].sum() > sizes.sum() / 2)
    return fill_most_rows or n_numbers >= 2 * max(n_words, 1) or n_numbers > max(10, n_words / 2)


def marks_shown(numbers: Iterable[Number | None]) -> set[str]:
    """The decimal marks that these numbers prove: 12,5 proves the comma, and 1.250 proves nothing."""
    return {"." if number.by_comma is None else "," for number in numbers if number is not None and None in number[:2]}
