"""Weeks, months and quarters as people label them."""

import re
from collections.abc import Sequence
from datetime import date
from typing import Any

import pandas as pd

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_YEAR = r"(?P<year>[12]\d{3})"
_SPELLINGS = [
    re.compile(spelling, re.IGNORECASE | re.ASCII)
    for spelling in (
        _YEAR + r"(?:[-/](?=\d\d)|m)(?P<month>\d\d?)",
        _YEAR + r"[- ]?Q(?P<quarter>[1-4])",
        r"Q(?P<quarter>[1-4])[- ]" + _YEAR,
        _YEAR + r"[- ]?W(?P<week>\d\d)",
        rf"(?P<name>{'|'.join(_MONTHS)})[a-z]*[- ](?P<year>[12]\d{{3}}|\d\d)",
        # As pandas writes a week.
        _YEAR + r"-(?P<month>\d\d)-(?P<day>\d\d)/[-\d]{10}",
    )
]


def first_days(labels: Sequence[Any]) -> pd.DatetimeIndex | None:
    """None unless all are periods in one spelling, such as 2024-03, Mar 2024, 2024Q1 or the ISO week 2024-W09."""
    for spelling in _SPELLINGS:
        if len(labels) and all(spelling.fullmatch(str(label)) for label in labels):
            try:
                return pd.DatetimeIndex([_first_day(spelling, str(label)) for label in labels]).as_unit("us")
            except ValueError:
                return None
    return None


def _first_day(spelling: re.Pattern[str], label: str) -> date:
    parts = next(spelling.finditer(label)).groupdict()
    year = int(parts["year"])
    year += 0 if year > 99 else 1900 if year >= 69 else 2000
    if "week" in parts:
        return date.fromisocalendar(year, int(parts["week"]), 1)
    if "quarter" in parts:
        return date(year, 3 * int(parts["quarter"]) - 2, 1)
    month = _MONTHS.index(parts["name"].lower()) + 1 if "name" in parts else int(parts["month"])
    return date(year, month, int(parts.get("day", 1)))
