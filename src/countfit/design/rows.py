"""Rows in the form that models read: numbers, level codes, offsets, counts and weights."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from countfit.data.columns import Picked
from countfit.data.table import Selection
from countfit.numerics.arrays import Array, Reals


@dataclass(frozen=True)
class Centring:
    """What to take off the count part's columns: `table`'s entries for the row's group, times any multiplier."""

    codes: Array
    table: Array
    multiplier: Array | None = None

    def of(self, rows: Array | slice) -> Array:
        values = self.table.take(self.codes[rows], axis=1)
        return values if self.multiplier is None else values * self.multiplier[rows]


@dataclass(frozen=True)
class Rows:
    selection: Selection
    threads: int
    # By the text of each variable: a column for each basis function, or codes with their number of levels.
    numbers: dict[str, list[Array | Picked]] = field(default_factory=dict)
    codes: dict[str, Array] = field(default_factory=dict)
    n_levels: dict[str, int] = field(default_factory=dict)
    # By part; absent where a part has none.
    offsets: dict[str, Reals] = field(default_factory=dict)
    trials: Reals = None
    # None for rows that are only to be predicted.
    y: Any = None
    whole: bool = True
    freq: Array | None = None
    # `weights` times `freq`.
    weight: Array | None = None
    # For each grouping with absorbed or random effects: each row's level, or -1 for a new one.
    groups: tuple[Array, ...] = ()
    # What those effects add to the count predictor, take off its columns, and add to each direction to infinity.
    shift: Array | None = None
    centring: tuple[Centring, ...] = ()
    pushes: Array | None = None

    def __len__(self) -> int:
        return len(self.selection)

    @property
    def nobs(self) -> int:
        return len(self) if self.freq is None else round(self.freq.sum())

    @cached_property
    def mean_weight(self) -> float:
        return 1.0 if self.weight is None else float(self.weight.sum()) / len(self)

    def average(self, values: Array) -> float:
        total = values.sum(dtype=float) if self.weight is None else np.dot(values, self.weight)
        return float(total) / (len(self) * self.mean_weight)

    @cached_property
    def mean_count(self) -> float:
        return self.average(self.y)

    @property
    def unit(self) -> float:
        """How much log-likelihood one typical row carries, as weights or a tiny outcome scale it."""
        return self.mean_weight * (1.0 if self.whole else min(1.0, self.mean_count or 1.0))

    def take(self, positions: Array) -> "Rows":
        def cut(values: Any) -> Any:
            return part_of(values, positions)

        return replace(
            self,
            selection=self.selection[positions],
            numbers={key: [column[positions] for column in columns] for key, columns in self.numbers.items()},
            codes={key: cut(codes) for key, codes in self.codes.items()},
            offsets={part: cut(offset) for part, offset in self.offsets.items()},
            trials=cut(self.trials),
            y=cut(self.y),
            freq=cut(self.freq),
            weight=cut(self.weight),
            groups=tuple(map(cut, self.groups)),
            shift=cut(self.shift),
            centring=tuple(Centring(cut(each.codes), each.table, cut(each.multiplier)) for each in self.centring),
            pushes=None if self.pushes is None else self.pushes[:, positions],
        )


def part_of(values: Any, rows: Array | slice) -> Any:
    """Some rows of an array. A single number, or None, is the same for all of them."""
    return values[rows] if isinstance(values, np.ndarray) else values


def spread_positions(n_rows: int, size: int) -> Array:
    """About `size` rows from all over the table, so that neither its order nor a period in it can mislead.

    They come in runs of eight, which cost no more to fetch than one.
    """
    n_runs = size // 8
    stride = n_rows // n_runs
    run = np.arange(n_runs)
    jitter = (run * 0.6180339887498949 % 1.0 * (stride - 7)).astype(np.intp)
    return ((run * n_rows // n_runs + jitter)[:, None] + np.arange(8)).ravel()
