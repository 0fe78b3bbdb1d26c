"""Dates in their usual spellings."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from countfit.data.reading.overrides import how_to_say
from countfit.numerics.arrays import Array

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:size]: month for month, name in enumerate(_MONTH_NAMES.split(), 1) for size in (3, 4, 9)}
_YEAR = r"(?P<year>\d{4}|\d\d)"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}\.?,? )?"
_TIME = (
    r"(?:(?:[T:]|,? )(?P<hour>\d\d?)(?P<clock>:\d\d(?::\d\d(?:\.\d+)?)?)"
    r"(?: ?(?P<half>[ap])m| ?(?P<zone>Z|[-+]\d\d(?::?\d\d)?)| UTC)?)?"
)
_SPELLINGS = [
    re.compile(_WEEKDAY + date + _TIME, re.IGNORECASE | re.ASCII)
    for date in (
        r"(?P<year>\d{4})([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)",
        # With points the day comes first everywhere. 1.2.10 is more likely a version or a code.
        r"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?(?P<year>\d{4}|(?<=\d\d\.\d\d\.)\d\d)",
        r"(?P<first>\d\d?)([-/])(?P<second>\d\d?)\2" + _YEAR,
        r"(?P<day>\d\d?)(?:st|nd|rd|th)?[- /]?(?P<name>[a-z]{3,9})[.,]?[- /]?" + _YEAR,
        r"(?P<name>[a-z]{3,9})\.? (?P<day>\d\d?)(?:st|nd|rd|th)?,? (?P<year>\d{4})",
    )
]

DATE_ADVICE = (
    "Where a date such as 01/02/2024 can be read in two ways, give the order with "
    f'{how_to_say("dates", "dmy")} or with "mdy"; otherwise write them all as 2024-02-01.'
)

Parts = dict[str, str]


def date_parts(cell: object) -> Parts | None:
    if isinstance(cell, str) and len(cell) >= 6:
        for spelling in _SPELLINGS:
            if match := spelling.fullmatch(cell):
                parts = match.groupdict()
                return parts if "name" not in parts or parts["name"].lower() in _MONTHS else None
    return None


def possible_orders(dates: Sequence[Parts]) -> list[str]:
    """Which of "dmy" and "mdy" suit every date. Where the order changes nothing, one is given."""
    pairs = {(int(parts["first"]), int(parts["second"])) for parts in dates if "first" in parts}
    orders = [order for order, month in (("dmy", 1), ("mdy", 0)) if all(pair[month] <= 12 for pair in pairs)]
    return orders[:1] if all(first == second for first, second in pairs) else orders


def to_dates(dates: Sequence[Parts], order: str) -> Array:
    """NaT for a day that does not exist. A time with a zone is moved to UTC."""
    texts = [_iso(parts, order) for parts in dates]
    parsed = pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce")
    return np.asarray(parsed.tz_localize(None), dtype="datetime64[us]")


def _iso(parts: Parts, order: str) -> str:
    if "first" in parts:
        day, month = (parts["first"], parts["second"])[:: 1 if order == "dmy" else -1]
    else:
        day, month = parts["day"], parts.get("month") or str(_MONTHS[parts["name"].lower()])
    year = parts["year"]
    if len(year) == 2:
        year = ("19" if year >= "69" else "20") + year
    date = f"{year}-{month:0>2}-{day:0>2}"
    if not parts["hour"]:
        return date
    hour = int(parts["hour"])
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"].lower() == "p")
    return f"{date}T{hour:02}{parts['clock']}{(parts['zone'] or '').upper()}"
