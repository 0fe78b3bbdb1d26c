"""Arithmetic, comparison and logic on columns and constants. A missing value stays missing, as in R.

A value is a column, a matrix with a row per basis function, a number, a truth value, text or a list.
A value of the wrong kind raises ValueError.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from countfit.data.columns import ISO_DATE, Factor, boolean_factor, level_name
from countfit.data.names import lookalikes
from countfit.data.reading.dates import DATE_ADVICE, date_parts
from countfit.errors import listed, suggest
from countfit.numerics.arrays import Reals

ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "%%": np.mod,
    "%/%": np.floor_divide,
}
COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class NotNumbersError(ValueError):
    """Categories or text where numbers are needed."""


def numbers(value: Any) -> Reals:
    """The value in floating point, so that no product overflows. Dates and durations count days."""
    if isinstance(value, Factor):
        if value.numbers is not None:
            return value.mapped(np.array(value.numbers), np.nan)
        if value.has_text:
            raise NotNumbersError("it holds text where numbers are needed")
        return value.mapped(np.array(value.levels, dtype=float), np.nan)
    if isinstance(value, str | list):
        raise NotNumbersError(f"{value!r} is not a number")
    if not isinstance(value, np.ndarray):
        return np.float64(value)
    if value.dtype.kind == "M":
        value = value - np.datetime64("1970-01-01")
    return value / np.timedelta64(1, "D") if value.dtype.kind == "m" else value.astype(float, copy=False)


def truth(value: Any) -> Reals:
    """1, 0 or NaN."""
    flags = numbers(value)
    if ((flags != 0) & (flags != 1) & (flags == flags)).any():
        raise ValueError("it needs true or false values. Write a comparison, such as x > 0")
    return flags


def from_truth(flags: Any, missing: Any) -> Factor | bool:
    if np.ndim(flags) > 1:
        raise ValueError("a curve has several columns, so it cannot be true or false")
    return boolean_factor(flags, missing) if np.ndim(flags) else bool(flags)


def both(left: Any, right: Any) -> Factor | bool:
    first, second = truth(left), truth(right)
    return from_truth(first * second == 1, np.isnan(first + second) & (first != 0) & (second != 0))


def either(left: Any, right: Any) -> Factor | bool:
    return negate(both(negate(left), negate(right)))


def negate(value: Any) -> Factor | bool:
    flags = truth(value)
    return from_truth(flags == 0, np.isnan(flags))


def dates(value: Any) -> Any:
    """Dates as they are, and text in ISO form as dates; None for anything else."""
    if isinstance(value, np.ndarray):
        return value if value.dtype.kind == "M" else None
    texts = value.levels if isinstance(value, Factor) else [value]
    if not texts or not all(isinstance(text, str) and ISO_DATE.match(text) for text in texts):
        return None
    parsed = pd.to_datetime(list(texts), format="ISO8601", utc=True).tz_localize(None).to_numpy()
    return value.mapped(parsed, np.datetime64("NaT", "s")) if isinstance(value, Factor) else parsed.reshape(())


def _is_dates(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind == "M"


def _comparable(column: Any, other: Any) -> tuple[Reals, Reals]:
    """Both as numbers, in a way that keeps equal things equal."""
    if _is_dates(column) or _is_dates(other):
        column, other = dates(column), dates(other)
        if column is None or other is None:
            raise ValueError("a date is compared with a date in quotes, such as '2020-06-01'")
        return numbers(column), numbers(other)
    if isinstance(column, np.ndarray) and isinstance(other, int | float):
        # 0.1 in single precision must equal the 0.1 that the user wrote, and long identifiers stay apart.
        if column.dtype == np.float32:
            return column, np.float32(other)
        if column.dtype.kind in "iu" and isinstance(other, int):
            return column, other
    return numbers(column), numbers(other)


def compare(symbol: str, left: Any, right: Any, *, known_levels: bool) -> Factor | bool:
    """With `known_levels`, text that a column never holds is taken for a typing mistake."""
    relation, is_ordering = COMPARISONS[symbol], symbol not in ("==", "!=")
    if not isinstance(left, Factor | np.ndarray) and isinstance(right, Factor | np.ndarray):
        return compare(symbol.translate(str.maketrans("<>", "><")), right, left, known_levels=known_levels)
    if isinstance(left, Factor) and dates(right) is not None and (as_dates := dates(left)) is not None:
        left = as_dates
    if isinstance(left, Factor) and isinstance(right, str):
        if is_ordering and not left.declared:
            if any(map(date_parts, left.levels[:50])) and dates(right) is not None:
                raise ValueError(f"its dates were left as text. {DATE_ADVICE}".rstrip("."))
            raise ValueError("text has no order. List the levels that you want, as in x in ['a', 'b']")
        names = [level_name(level) for level in left.levels]
        if known_levels or is_ordering:
            _require_level(right, names)
        if known_levels:
            _refuse_lookalikes(left, [right])
        place = names.index(right) if right in names else -2
        return boolean_factor(relation(left.codes, place), left.codes < 0)
    if isinstance(left, Factor) and all(isinstance(level, int) for level in left.levels) and isinstance(right, int):
        return boolean_factor(left.mapped([relation(level, right) for level in left.levels], False), left.codes < 0)
    if isinstance(left, Factor) and isinstance(right, Factor) and not is_ordering:
        places = {level_name(level): code for code, level in enumerate(left.levels)}
        as_left = right.mapped([places.get(level_name(level), -2) for level in right.levels], -1)
        return boolean_factor(relation(left.codes, as_left), (left.codes < 0) | (right.codes < 0))
    first, second = _comparable(left, right)
    return from_truth(relation(first, second), (first != first) | (second != second))


def is_among(value: Any, choices: Any, *, known_levels: bool) -> Factor | bool:
    choices = choices if isinstance(choices, list) else [choices]
    if not choices or any(isinstance(choice, np.ndarray | Factor) for choice in choices):
        raise ValueError("it needs a list of plain values, such as c(1, 2)")
    if isinstance(value, Factor) and all(isinstance(choice, str) for choice in choices):
        names = [level_name(level) for level in value.levels]
        for choice in sorted(set(choices).difference(names)) if known_levels else ():
            _require_level(choice, names)
        if known_levels:
            _refuse_lookalikes(value, choices)
        return boolean_factor(value.mapped(np.isin(names, choices), False), value.codes < 0)
    if _is_dates(value):
        x, wanted = _comparable(value, Factor(np.arange(len(choices)), tuple(choices)))
    elif isinstance(value, Factor) and value.numbers is None:
        if value.has_text:
            raise NotNumbersError("it holds text where numbers are needed")
        among = set(choices)
        return boolean_factor(value.mapped([level in among for level in value.levels], False), value.codes < 0)
    else:
        x = value if isinstance(value, np.ndarray) and value.dtype.kind in "iuf" else numbers(value)
        wanted = [_comparable(x[:0] if np.ndim(x) else x, choice)[1] for choice in choices]
    return from_truth(np.isin(x, wanted), x != x)


def _refuse_lookalikes(text: Factor, wanted: list[str]) -> None:
    """Asking for 'north' must not silently pass over the rows of 'North'."""
    for group in () if text.declared else lookalikes(text.levels):
        if 0 < len(set(group).intersection(wanted)) < len(group):
            raise ValueError(
                f"the column holds {listed([repr(level) for level in group])}. List them all, put tolower() or "
                "trimws() around the column to make them one, or put factor() around it to keep them apart"
            )


def _require_level(text: str, names: list[str]) -> None:
    if text not in names:
        raise ValueError(f"no row holds {text!r}. {suggest(text, names, 'levels')}".rstrip("."))
