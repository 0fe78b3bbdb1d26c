"""What scale, poly and the splines may ask of a column: sums, extremes and quantiles."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from countfit.numerics.arrays import Array

# Of the finite values and of how often each stands in the data.
Question = Callable[[Array, Array | None], Any]


@dataclass(frozen=True)
class Values:
    """`over` adds up the answers of any parts in which the values come."""

    over: Callable[[Question], Any]
    # Whether they come at once, and so can be sorted.
    are_together: bool

    @classmethod
    def of(cls, x: Array, freq: Array | None = None) -> "Values":
        return cls(lambda question: question(x, freq), True)

    def sums(self, *functions: Callable[[Array], Array]) -> list[float]:
        """The number of values, and the sum of each function of them."""

        def question(x: Array, freq: Array | None) -> list[float]:
            totals = (np.sum(each(x)) if freq is None else each(x) @ freq for each in functions)
            return [float(len(x) if freq is None else freq.sum()), *map(float, totals)]

        return self.over(question)

    def between(self, low: float, high: float) -> "Values":
        def narrowed(question: Question) -> Any:
            def within(x: Array, freq: Array | None) -> Any:
                inside = (x >= low) & (x <= high)
                return question(x[inside], None if freq is None else freq[inside])

            return self.over(within)

        return Values(narrowed, self.are_together)

    def at_ranks(self, ranks: Array) -> Array:
        """The values at these places, from 0, in the order of size."""
        return self.over(lambda x, freq: _sorted_at(x, freq, ranks)) if self.are_together else self._by_digits(ranks)

    def _by_digits(self, ranks: Array) -> Array:
        """Each pass counts the values by their next few bits, among those that agree with an answer so far."""
        width = 16 if len(ranks) <= 32 else 8
        found, ranks = np.zeros(len(ranks), dtype=np.uint64), ranks.astype(float)
        for shift in range(64 - width, -1, -width):
            starts, which = np.unique(found, return_inverse=True)

            def counts(x: Array, freq: Array | None, starts: Array = starts, shift: int = shift) -> Array:
                keys = _in_order(x.view(np.uint64)) >> np.uint64(shift)
                leading = keys >> np.uint64(width)
                places = np.minimum(np.searchsorted(starts, leading), len(starts) - 1)
                cells = (places << width) + (keys & np.uint64(2**width - 1)).astype(np.intp)
                weights = (starts[places] == leading) * (1.0 if freq is None else freq)
                return np.bincount(cells, weights, len(starts) << width).reshape(len(starts), -1)

            reached = np.cumsum(self.over(counts), axis=1)[which]
            digits = np.count_nonzero(reached <= ranks[:, None], axis=1)
            ranks = ranks - np.where(digits > 0, reached[np.arange(len(ranks)), digits - 1], 0.0)
            found = (found << np.uint64(width)) + digits.astype(np.uint64)
        return np.where(found >= _SIGN, found ^ _SIGN, ~found).view(float)


_SIGN = np.uint64(1 << 63)


def _in_order(bits: Array) -> Array:
    """The bits of floating-point numbers, changed so that they sort as the numbers do."""
    return np.where(bits >= _SIGN, ~bits, bits | _SIGN)


def _sorted_at(x: Array, freq: Array | None, ranks: Array) -> Array:
    if freq is None:
        return np.partition(x, ranks)[ranks]
    order = np.argsort(x)
    return x[order[np.searchsorted(np.cumsum(freq[order]) - 1, ranks)]]
