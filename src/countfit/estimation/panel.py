"""Rows made ready for absorbing effects, and the questions about them that least squares can answer."""

from dataclasses import dataclass, replace

import numpy as np

from countfit.data import passes
from countfit.design.encoding import Layout
from countfit.design.matrix import dense_columns
from countfit.design.rows import Rows, part_of
from countfit.numerics.arrays import Array
from countfit.numerics.linalg import solve_factored, strong_columns
from countfit.structures.absorbed import Sorted
from countfit.structures.sweep import Dummies, Sweep

EXACT = 1e-12
# A column is collinear where it keeps less than this share of its sum of squares.
_COLLINEAR = 1e-13


@dataclass(frozen=True)
class Direction:
    """A move of the coefficients and of the effects, the latter by grouping in the dummies' order."""

    coefficients: Array
    effects: list[Array]


@dataclass(frozen=True)
class Panel:
    """`rows.columns` are the count part's, less their `centres`: their means in each group of the first grouping."""

    rows: Sorted
    centres: Array
    # For each grouping in the dummies' order: its place in the formula, and the levels that these rows have.
    groupings: list[tuple[int, Array]]

    @classmethod
    def of(cls, rows: Rows, layout: Layout) -> "Panel":
        present = [np.flatnonzero(np.bincount(codes)) for codes in rows.groups]
        order = sorted(range(len(present)), key=lambda which: -len(present[which]))
        codes = [_renumbered(rows.groups[which], present[which]) for which in order]
        dummies = Dummies(codes, [len(present[which]) for which in order], rows.threads)
        columns = dense_columns(layout, rows)
        centres, reach = np.empty((len(columns), dummies.n_levels[0])), np.zeros(len(columns))

        def sort(lines: range) -> None:
            spare = np.empty(len(rows))
            for line in lines:
                columns[line].take(dummies.order, mode="clip", out=spare)
                for run in dummies.runs:
                    centres[line, run.groups] = means = run.totals(spare[run.rows]) / run.sizes
                    within = np.subtract(spare[run.rows], run.spread(means), out=columns[line, run.rows])
                    reach[line] = max(reach[line], within.max(), -within.min())

        threads = min(rows.threads if len(rows) > 50_000 else 1, max(len(columns), 1))
        list(passes.each(sort, [range(first, len(columns), threads) for first in range(threads)], threads))
        offset, weight = (part_of(values, dummies.order) for values in (rows.offsets.get("count", 0.0), rows.weight))
        y = rows.y.take(dummies.order).astype(float, copy=False)
        shares = np.diff(dummies.bounds) / len(rows)
        between = (centres - (centres @ shares)[:, None]) ** 2 @ shares
        return cls(
            Sorted(dummies, columns, np.where(reach > 0, reach, 1.0), between, y, rows.whole, offset, weight),
            centres,
            [(which, present[which]) for which in order],
        )

    def with_columns(self, kept: Array) -> Sorted:
        rows = self.rows
        if len(kept) == len(self.centres):
            return rows
        return replace(rows, columns=rows.columns[kept], reach=rows.reach[kept], between=rows.between[kept])

    def identify(self, kept: Array) -> tuple[Array, dict[int, Array]]:
        """The `kept` columns of which the effects and earlier columns leave something, and the others' nulls."""
        columns = self.rows.columns[kept]
        within = columns - self._fitted(columns)[0]
        squares = np.einsum("ij,ij->i", columns, columns) + len(self.rows.y) * self.rows.between[kept]
        gram, rounding = within @ within.T, (1e-14 * self.centres[kept]) ** 2 @ np.diff(self.rows.dummies.bounds)
        strong, factor = strong_columns(gram, _COLLINEAR * squares + rounding)
        nulls, lengths = {}, np.sqrt(squares)
        for place in np.flatnonzero(~strong):
            null, earlier = np.zeros(len(self.centres)), np.flatnonzero(strong[:place])
            if len(earlier):
                shares = solve_factored(factor[: len(earlier), : len(earlier)], gram[earlier, place])
                null[kept[earlier]] = -shares * (np.abs(shares) * lengths[earlier] > 1e-7 * lengths[place])
            null[kept[place]] = 1.0
            nulls[int(kept[place])] = null
        return kept[strong], nulls

    def _fitted(self, columns: Array, weights: Array | None = None) -> tuple[Array, Array, Array]:
        """The columns' least-squares fit by the dummies, with its first effects and the rest."""
        sweep = Sweep(self.rows.dummies, np.ones(len(self.rows.y)) if weights is None else weights)
        regression = sweep.regress(columns, EXACT)
        first = sweep.first_effects(regression)
        return self.rows.dummies.values(first, regression.rest), first, regression.rest

    def separation(self, kept: Array, step: Array, rest_step: Array, weights: Array) -> tuple[Array, Direction] | None:
        """Rows of zeros that a drifting step sends to a mean of 0, with a direction that moves them and no others."""
        dummies, columns = self.rows.dummies, self.rows.columns[kept]
        move = step @ columns + dummies.rest_values(slice(None), rest_step)
        first_step = -dummies.means(move, weights)
        move = move + dummies.spread(first_step)
        falls = (move < -0.2) & (self.rows.y == 0)
        for _ in range(5):
            if not falls.any():
                return None
            # Take out of the step whatever it does to the other rows.
            stays, both = 1.0 * ~falls, np.vstack([columns, move])
            fitted, first, rest = self._fitted(both, stays)
            within = (both - fitted) * stays
            lengths = np.sqrt(np.einsum("ij,ij->i", columns, columns)) + 1e-300
            scaled = within[:-1] / lengths[:, None]
            sizes, ways = np.linalg.eigh(scaled @ scaled.T)
            ways = ways[:, sizes > _COLLINEAR] / np.sqrt(sizes[sizes > _COLLINEAR])
            mix = np.append(-ways @ (ways.T @ (scaled @ within[-1])) / lengths, 1.0)
            left = mix @ (both - fitted)
            if left[falls].max() < -0.01 and np.abs(left[~falls]).max() < 1e-7:
                coefficients = np.zeros(len(self.centres))
                coefficients[kept] = step + mix[:-1]
                effects = dummies.by_grouping(
                    first_step - mix @ first - coefficients @ self.centres, rest_step - mix @ rest
                )
                return falls, Direction(coefficients, effects)
            if left[falls].max() < -0.01:
                return None
            falls &= left < -0.01
        return None

    def probe(self) -> list[Array]:
        """An arbitrary mix of effects that sums to 0 in every row."""
        dummies = self.rows.dummies
        arbitrary = np.random.default_rng(0).uniform(1.0, 2.0, dummies.n_rest)
        _, first, rest = self._fitted(dummies.rest_values(slice(None), arbitrary)[None])
        return dummies.by_grouping(-first[0], arbitrary - rest[0])


def _renumbered(codes: Array, present: Array) -> Array:
    if present[-1] + 1 == len(present):
        return codes
    numbers = np.zeros(present[-1] + 1, dtype=np.intp)
    numbers[present] = np.arange(len(present))
    return numbers[codes]
