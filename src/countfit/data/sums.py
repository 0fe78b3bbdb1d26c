"""Results that add up, so that a question about all the rows can be put to some of them at a time."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from countfit.errors import counted
from countfit.numerics.arrays import Array

Item = TypeVar("Item")


def add(left: Any, right: Any) -> Any:
    """Of numbers, arrays, the types below, or nested lists and dicts of them. None is nothing."""
    if left is None or right is None:
        return right if left is None else left
    if isinstance(left, dict):
        return {key: add(left.get(key), right.get(key)) for key in left | right}
    if isinstance(left, list | tuple):
        return [add(first, second) for first, second in zip(left, right, strict=True)]
    return left + right


@dataclass(frozen=True)
class Extremes:
    low: Any
    high: Any

    @classmethod
    def of(cls, values: Any) -> "Extremes":
        values = np.asarray(values)
        return cls(float(values.min()), float(values.max())) if values.size else cls(np.inf, -np.inf)

    def __add__(self, other: "Extremes") -> "Extremes":
        return Extremes(np.minimum(self.low, other.low), np.maximum(self.high, other.high))


@dataclass(frozen=True)
class Collected(Generic[Item]):
    """The first `most` items."""

    items: tuple[Item, ...]
    most: int | None = None

    def __add__(self, other: "Collected[Item]") -> "Collected[Item]":
        return Collected((self.items + other.items)[: self.most], self.most)


@dataclass(frozen=True)
class Smallest:
    """The smallest distinct values, in order."""

    values: Array
    most: int

    @classmethod
    def of(cls, distinct: Array, most: int) -> "Smallest":
        return cls(np.sort(distinct if len(distinct) <= most else np.partition(distinct, most)[:most]), most)

    def __add__(self, other: "Smallest") -> "Smallest":
        return Smallest(np.union1d(self.values, other.values)[: self.most], self.most)


@dataclass(frozen=True)
class Keyed:
    """Sums by key, with a column for each. Runs are merged only as they double, which keeps the work near linear."""

    runs: tuple[tuple[Array, Array], ...]

    @classmethod
    def of(cls, keys: Array, sums: Array) -> "Keyed":
        return cls(((keys, sums),))

    def __add__(self, other: "Keyed") -> "Keyed":
        both = Keyed(self.runs + other.runs)
        first, *others = (len(keys) for keys, _ in both.runs)
        return Keyed.of(*both.merged()) if sum(others) >= first else both

    def merged(self) -> tuple[Array, Array]:
        """The keys in order, and their sums."""
        if len(self.runs) == 1 and (self.runs[0][0][1:] > self.runs[0][0][:-1]).all():
            return self.runs[0]
        keys, places = np.unique(np.concatenate([keys for keys, _ in self.runs]), return_inverse=True)
        lines = zip(*(sums for _, sums in self.runs), strict=True)
        return keys, np.array([np.bincount(places, np.concatenate(line), len(keys)) for line in lines])


@dataclass(frozen=True)
class Citation:
    """Rows at fault: how many, of how many, and the names of the first."""

    count: int
    n_rows: int
    first: tuple[str, ...]

    def __add__(self, other: "Citation") -> "Citation":
        return Citation(self.count + other.count, self.n_rows + other.n_rows, (self.first + other.first)[:3])

    def __bool__(self) -> bool:
        return self.count > 0

    def __str__(self) -> str:
        return f"{self.count:,} of {counted(self.n_rows, 'row')}: {self.names}"

    @property
    def names(self) -> str:
        return ", ".join(self.first) + (" and others" if self.count > 3 else "")
