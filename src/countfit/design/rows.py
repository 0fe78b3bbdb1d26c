"""Rows in the form that models read: numbers, level codes, offsets, counts and weights."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any, ClassVar, NoReturn, TypeVar

import numpy as np

from countfit.data.columns import Indicator, Numbers, is_missing
from countfit.data.passes import each
from countfit.data.sums import Extremes
from countfit.data.table import Selection
from countfit.numerics.arrays import Array, Reals

Total = TypeVar("Total")

POOL = 200_000


@dataclass(frozen=True)
class Centring:
    """What to take off the count part's columns: `table`'s entries for the row's group, times any multiplier."""

    codes: Array
    table: Array
    multiplier: Array | None = None

    def of(self, rows: Array | slice) -> Array:
        values = self.table.take(self.codes[rows], axis=1)
        return values if self.multiplier is None else values * self.multiplier[rows]


@dataclass(frozen=True, eq=False)
class Unheld:
    """Stands for a column of a stream, so that the model knows that there is one. Any use of its values is refused."""

    table: Any
    key: str = ""

    def _refuse(self, *arguments: Any, **options: Any) -> NoReturn:
        raise self.table.needs_rows("This")

    __array__ = __getitem__ = __len__ = __eq__ = __gt__ = __lt__ = __add__ = __radd__ = _refuse


@dataclass(frozen=True)
class Rows:
    selection: Selection
    threads: int
    # By the text of each variable: a column for each basis function, or codes with their number of levels.
    numbers: dict[str, list[Numbers]] = field(default_factory=dict)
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

    is_streamed: ClassVar[bool] = False

    def __len__(self) -> int:
        return len(self.selection)

    def over(
        self,
        function: Callable[["Rows"], Total],
        variables: Collection[str] | None = None,
        columns: Collection[str] = (),
    ) -> Total:
        """`function` of rows in memory or, where they are streamed, its sum over their parts.

        A part has the outcome, weights and offsets, the `variables` (by default all) and these further `columns`.
        """
        return function(self)

    def mapped(self, function: Callable[["Rows"], "Rows"], variables: Collection[str] | None = None) -> "Rows":
        """With other offsets or numbers, which `function` makes from these `variables`, row by row."""
        return function(self)

    def with_offset(self, part: str, offset: Reals) -> "Rows":
        return replace(self, offsets=self.offsets | {part: offset})

    def columns(self) -> list[str]:
        """What `over` of another fit's rows must read for `beside`."""
        return []

    def beside(self, part: "Rows") -> "Rows":
        """These rows where they coincide with a part of another fit's."""
        return self

    def on_pool(self, function: Callable[["Rows"], Total], columns: Collection[str] = ()) -> Total:
        """`function` of rows in memory that hold every sample: these, or a stream's POOL of them."""
        return function(self)

    def sample(self, most: int) -> "Rows":
        return self if len(self) <= most else self.take(spread_positions(len(self), most))

    def lacks_values(self, column: str) -> bool:
        return bool(is_missing(self.selection.table.column(column)).any())

    def require_in_memory(self, what: str, instead: str = "") -> None:
        """Refuse a stream."""

    def fact(self, name: str) -> Any:
        if name not in self._facts:
            self._facts[name] = FACTS[name](self)
        return self._facts[name]

    @cached_property
    def _facts(self) -> dict[str, Any]:
        return {}

    @property
    def nobs(self) -> int:
        return round(self.fact("nobs"))

    @property
    def mean_weight(self) -> float:
        return self.fact("weight") / len(self)

    @property
    def mean_count(self) -> float:
        return self.fact("count") / self.fact("weight")

    @property
    def most_trials(self) -> float:
        return self.fact("trials").high

    def total(self, values: Reals) -> float:
        if np.ndim(values) == 0:
            return float(values * self.fact("weight"))
        return float(values.sum(dtype=float) if self.weight is None else np.dot(values, self.weight))

    def average(self, values: Reals) -> float:
        return self.total(values) / self.fact("weight")

    @property
    def unit(self) -> float:
        """How much log-likelihood one typical row carries, as weights or a tiny outcome scale it."""
        return self.mean_weight * (1.0 if self.whole else min(1.0, self.mean_count or 1.0))

    def take(self, positions: Array) -> "Rows":
        def cut(values: Any) -> Any:
            return part_of(values, positions)

        taken = iter(
            _taken([column for columns in self.numbers.values() for column in columns], positions, self.threads)
        )
        return replace(
            self,
            selection=self.selection[positions],
            numbers={key: list(islice(taken, len(columns))) for key, columns in self.numbers.items()},
            codes={key: cut(codes) for key, codes in self.codes.items()},
            offsets={part: cut(offset) for part, offset in self.offsets.items()},
            trials=cut(self.trials),
            y=cut(self.y),
            freq=cut(self.freq),
            weight=cut(self.weight),
            groups=tuple(map(cut, self.groups)),
            shift=cut(self.shift),
            centring=tuple(Centring(cut(one.codes), one.table, cut(one.multiplier)) for one in self.centring),
            pushes=None if self.pushes is None else self.pushes[:, positions],
        )


# What is asked so often that a stream works it out on its first pass. Each adds up over parts.
FACTS: dict[str, Callable[[Rows], Any]] = {
    "n_rows": len,
    "nobs": lambda rows: len(rows) if rows.freq is None else float(rows.freq.sum()),
    "weight": lambda rows: float(len(rows) if rows.weight is None else rows.weight.sum()),
    "count": lambda rows: rows.total(rows.y),
    "zeros": lambda rows: rows.total(rows.y == 0),
    "counts": lambda rows: Extremes.of(rows.y),
    "weighted_counts": lambda rows: rows.fact("counts") if rows.weight is None else Extremes.of(rows.y * rows.weight),
    "trials": lambda rows: Extremes.of([] if rows.trials is None else rows.trials),
    "all_trials": lambda rows: 0.0 if rows.trials is None else rows.total(rows.trials),
}


def _taken(columns: list[Numbers], positions: Array, threads: int) -> list[Numbers]:
    """Floats go into one array, which the system hands over in fewer pages and a block copies in one call."""
    floats = [place for place, column in enumerate(columns) if column[:0].dtype == float]
    lines = dict(zip(floats, np.empty((len(floats), len(positions))), strict=True))

    def take(place: int) -> Numbers:
        column = columns[place]
        if place not in lines:
            return column.at(positions) if isinstance(column, Indicator) else column[positions]
        lines[place][:] = column[positions]
        return lines[place]

    return list(each(take, range(len(columns)), threads if len(positions) > 10_000 else 1))


def part_of(values: Any, rows: Array | slice) -> Any:
    """Some rows of an array. A single number, or None, is the same for all of them."""
    return values[rows] if isinstance(values, np.ndarray) else values


def spread_positions(n_rows: int, size: int) -> Array:
    """About `size` rows from all over the table, so that neither its order nor a period in it can mislead.

    They come in runs of eight, which cost no more to fetch than one. Every smaller sample lies within that of POOL
    rows, so a stream fetches only that one.
    """
    if size < POOL < n_rows:
        runs, within = np.divmod(spread_positions(POOL, size), 8)
        return _run_starts(n_rows, POOL // 8, runs) + within
    return (_run_starts(n_rows, size // 8, np.arange(size // 8))[:, None] + np.arange(8)).ravel()


def _run_starts(n_rows: int, n_runs: int, runs: Array) -> Array:
    return runs * n_rows // n_runs + (runs * 0.6180339887498949 % 1.0 * (n_rows // n_runs - 7)).astype(np.intp)
