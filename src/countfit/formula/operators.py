"""Arithmetic, comparison and logic on columns and constants. A missing value stays missing, as in R.

A value is a column, a matrix with a row per basis function, a number, a truth value, text or a list.
A value of the wrong kind raises ValueError.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from countfit.data.columns import Factor, boolean_factor, level_name
from countfit.errors import suggest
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
        if any(isinstance(level, str) for level in value.levels):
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
    return boolean_factor(flags, missing) if np.ndim(flags) else bool(flags)


def both(left: Any, right: Any) -> Factor | bool:
    first, second = truth(left), truth(right)
    return from_truth(first * second == 1, np.isnan(first + second) & (first != 0) & (second != 0))


def either(left: Any, right: Any) -> Factor | bool:
    return negate(both(negate(left), negate(right)))


def negate(value: Any) -> Factor | bool:
    flags = truth(value)
    return from_truth(flags == 0, np.isnan(flags))


def compare(symbol: str, left: Any, right: Any, *, known_levels: bool) -> Factor | bool:
    """With `known_levels`, text that a column never holds is taken for a typing mistake."""
    relation = COMPARISONS[symbol]
    if isinstance(left, str) and not isinstance(right, str):
        mirrored = symbol.translate(str.maketrans("<>", "><"))
        return compare(mirrored, right, left, known_levels=known_levels)
    if isinstance(right, str) and isinstance(left, np.ndarray) and left.dtype.kind == "M":
        right = np.array(pd.Timestamp(right).tz_localize(None).to_datetime64())
    if isinstance(left, Factor) and isinstance(right, str):
        names = [level_name(level) for level in left.levels]
        by_order = left.declared and symbol not in ("==", "!=")
        if right not in names and (by_order or (known_levels and symbol in ("==", "!="))):
            raise ValueError(f"no row holds {right!r}. {suggest(right, names, 'levels')}".rstrip("."))
        holds = (
            relation(np.arange(len(names)), names.index(right))
            if by_order
            else [relation(name, right) for name in names]
        )
        return boolean_factor(left.mapped(holds, False), left.codes < 0)
    if isinstance(left, Factor) and isinstance(right, Factor) and symbol in ("==", "!="):
        places = {level_name(level): code for code, level in enumerate(left.levels)}
        as_left = right.mapped([places.get(level_name(level), -2) for level in right.levels], -1)
        return boolean_factor(relation(left.codes, as_left), (left.codes < 0) | (right.codes < 0))
    first, second = numbers(left), numbers(right)
    if isinstance(left, np.ndarray) and left.dtype == np.float32 and not np.ndim(second):
        # 0.1 in single precision must still equal the 0.1 that the user wrote.
        second = np.float32(second)
    return from_truth(relation(first, second), np.isnan(first) | np.isnan(second))


def is_among(value: Any, choices: Any, *, known_levels: bool) -> Factor | bool:
    choices = choices if isinstance(choices, list) else [choices]
    if isinstance(value, Factor) and all(isinstance(choice, str) for choice in choices):
        names = [level_name(level) for level in value.levels]
        if known_levels and (absent := sorted(set(choices).difference(names))):
            raise ValueError(f"no row holds {absent[0]!r}. {suggest(absent[0], names, 'levels')}".rstrip("."))
        return boolean_factor(value.mapped(np.isin(names, choices), False), value.codes < 0)
    x = numbers(value)
    if any(isinstance(choice, np.ndarray | Factor) for choice in choices):
        raise ValueError("it needs a list of plain values, such as c(1, 2)")
    return from_truth(np.isin(x, [numbers(choice) for choice in choices]), np.isnan(x))
