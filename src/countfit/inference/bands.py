"""Any column as a few labelled groups of rows, found by sums so that a stream gives the same ones."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from countfit.data.columns import Column, Factor, Level, as_factor, level_name
from countfit.data.sums import Extremes, Smallest
from countfit.design.options import check_whole
from countfit.design.rows import Rows
from countfit.errors import CountfitError
from countfit.formula import operators
from countfit.numerics.arrays import Array

MISSING = "(missing)"
_FEW_VALUES = 20
_USUAL_BANDS = 10
_MOST_BANDS = 200
# Quantiles are read from a histogram whose bins widen away from the smallest value, to suit a long tail.
_BINS, _STRETCH = 20_000, 1e7

# Adds up a function of some rows over all of them.
Over = Callable[[Callable[[Rows], Any]], Any]


@dataclass(frozen=True)
class Banding:
    """Without `edges`, each value is a group. A band holds its lower edge and not its upper one."""

    name: str
    edges: Array | None = None
    is_date: bool = False
    # Levels that have an order of their own.
    order: tuple[Level, ...] = ()

    def groups(self, rows: Rows) -> Factor:
        column = rows.selection.column(self.name)
        if self.edges is None:
            return as_factor(column)
        values = operators.numbers(column)
        codes = np.where(np.isnan(values), -1, np.searchsorted(self.edges, values, side="right"))
        return Factor(codes, tuple(range(len(self.edges) + 1)))

    def labelled(self, found: Any) -> dict[Level | None, str]:
        """The groups that were found, in order, with None for the rows that lack a value."""
        present = [level for level in found if level is not None]
        if self.edges is None:
            places = {level: place for place, level in enumerate(self.order)}
            present.sort(key=lambda level: (places.get(level, len(places)), isinstance(level, str), level))
            labels = {level: level_name(level) for level in present}
        else:
            edges = list(map(self._shown, self.edges))
            below, above = ("before {}", "from {}") if self.is_date else ("under {}", "{} and over")
            inner = [f"{low} to <{high}" for low, high in pairwise(edges)]
            names = [below.format(edges[0]), *inner, above.format(edges[-1])] if edges else ["any value"]
            labels = {place: names[place] for place in sorted(present)}
        return labels | ({None: MISSING} if None in found else {})

    def _shown(self, edge: float) -> str:
        if self.is_date:
            return str(pd.Timestamp(round(edge * 86_400), unit="s")).removesuffix(" 00:00:00")
        return f"{edge:.12g}"


def banding(name: str, specimen: Column, is_category: bool, bands: Any, over: Over) -> Banding:
    """`bands` is None, how many bands of about equally many rows to make, or their edges."""
    if isinstance(specimen, Factor):
        return Banding(name, order=specimen.levels if specimen.declared else ())
    is_date = specimen.dtype.kind == "M"
    if pd.api.types.is_list_like(bands):
        return Banding(name, _given_edges(name, bands, is_date), is_date)
    count = _USUAL_BANDS if bands is None else check_whole("bands", bands, 2, _MOST_BANDS)
    if bands is None and is_category:
        return Banding(name)
    few = _FEW_VALUES if bands is None else count

    def survey(rows: Rows) -> list[Any]:
        values = operators.numbers(rows.selection.column(name))
        values = values[np.isfinite(values)]
        # A few rows nearly always show that there are many values.
        distinct = head if len(head := pd.unique(values[:2_000])) > few else pd.unique(values)
        return [Smallest.of(distinct, few + 1), Extremes.of(values)]

    distinct, ends = over(survey)
    if len(distinct.values) <= few:
        return Banding(name)
    unit = (ends.high - ends.low) / _STRETCH
    step = math.log1p(_STRETCH) / (_BINS - 1)

    def histogram(rows: Rows) -> Array:
        values = operators.numbers(rows.selection.column(name))
        known = np.isfinite(values)
        bins = (np.log1p((values[known] - ends.low) / unit) / step).astype(np.intp)
        return np.bincount(bins, None if rows.freq is None else rows.freq[known], _BINS)

    shares = np.cumsum(over(histogram))
    targets = (np.arange(1, count)[:, None] + [-0.1, 0.1]) / count * shares[-1]
    ranges = ends.low + unit * np.expm1(step * (np.searchsorted(shares, targets) + np.array([0, 1])))
    edges = np.unique([_roundest(low, high) for low, high in ranges])
    return Banding(name, edges[(edges > ends.low) & (edges <= ends.high)], is_date)


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits between two others."""
    if low <= 0 <= high:
        return 0.0
    middle = (low + high) / 2
    return next((each for digits in range(17) if low <= (each := float(f"{middle:.{digits}e}")) <= high), middle)


def _given_edges(name: str, bands: Any, is_date: bool) -> Array:
    try:
        edges = operators.numbers(np.array(list(bands), dtype="datetime64[s]" if is_date else float))
    except (TypeError, ValueError):
        edges = np.empty(0)
    if edges.ndim != 1 or not 0 < len(edges) <= _MOST_BANDS or not (np.diff(edges, prepend=-np.inf) > 0).all():
        example = "['2020-01-01', '2021-01-01']" if is_date else "[25, 40, 65]"
        raise CountfitError(f"The edges for {name!r} must rise, as in bands={example}, and be at most {_MOST_BANDS}.")
    return edges
