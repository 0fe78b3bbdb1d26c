"""A likelihood with absorbed effects, as an objective in the coefficients, any log theta, and the rest effects.

The effects of the first grouping are no parameters: each evaluation maximises over them, group by group.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from countfit.data import passes
from countfit.design.rows import part_of
from countfit.families.base import Family
from countfit.families.inputs import Counts, Predictors
from countfit.numerics.arrays import Array, Reals
from countfit.numerics.derivatives import Derivatives
from countfit.numerics.linalg import strong_columns, uphill_solver
from countfit.solver.newton import Evaluation, Need
from countfit.structures.likelihood import TINY
from countfit.structures.sweep import Dummies, Regression, Run, Sweep

# The rest effects can all move a long way together, while no row's mean moves at all.
_REST_REACH = 0.05
# Newton's method forgives a rough solution of each step's equations.
_ROUGH, _FINE = 1e-3, 1e-9
# A rough solution leaves less than this share of a collinear column.
_DOUBT = 3e-3
# A Newton step that moves some row's log mean further than this has left the region that its curvature describes.
_WILD = 3.0


@dataclass(frozen=True)
class Sorted:
    """The rows in the order of their dummies. `columns` has a line for each coefficient."""

    dummies: Dummies
    columns: Array
    # Each column's largest size, and the variance between groups that was taken out of it.
    reach: Array
    between: Array
    y: Array
    whole: bool
    offset: Reals
    weight: Array | None

    @cached_property
    def events(self) -> Array:
        return self.y if self.weight is None else self.y * self.weight

    @cached_property
    def group_events(self) -> Array:
        return np.add.reduceat(self.events, self.dummies.bounds[:-1])


@dataclass(frozen=True)
class Standing:
    """The rows at one point. The arrays are weighted."""

    value: float
    gradient: Array
    information: Any
    # The cross curvature with log theta in each row, and log theta's own.
    cross: Any
    dispersion_curvature: float
    pearson: float


class Absorbed:
    has_edges = False

    def __init__(self, family: Family, rows: Sorted, first: Array, log_theta: float | None, unit: float) -> None:
        """`first` starts the first grouping's effects. A `log_theta` of None is a parameter."""
        self.family, self.rows, self.first, self.log_theta, self.unit = family, rows, first, log_theta, unit
        self.has_theta = family.dispersion is not None and log_theta is None
        self.n_dense = len(rows.columns) + self.has_theta
        self.reach = np.concatenate(
            [rows.reach, np.ones(int(self.has_theta)), np.full(rows.dummies.n_rest, _REST_REACH)]
        )
        self.curvature_cost = int(len(rows.y) > 50_000)
        self._counts = {run.rows.start: Counts(rows.y[run.rows], whole=rows.whole) for run in rows.dummies.runs}
        self.regression: Regression | None = None
        # Whether the effects and the other columns have ever left next to nothing of a column.
        self.is_doubtful = False
        self._last: tuple[Array, Evaluation] | None = None

    def evaluate(self, point: Array, need: Need) -> Evaluation:
        if self._last is not None and self._last[0] is point:
            return self._last[1]
        # Fresh memory is slow, and only a solver holds on to the information.
        standing = self.standing(point, out=None if need is Need.CURVATURE else self._scratch)
        result = Evaluation(standing.value / self.unit, standing.gradient / self.unit)
        if need is Need.CURVATURE and np.isfinite(standing.value):
            result.solver = self._solver(standing)
            if not self.family.is_canonical and self._is_wild(result, standing):
                result.solver = self._solver(self._cautious(point, standing))
            self._last = point, result
        return result

    @cached_property
    def _scratch(self) -> Array:
        return np.empty(len(self.rows.y))

    def _is_wild(self, evaluation: Evaluation, standing: Standing) -> bool:
        """Far above its count, a negative binomial row has hardly any observed curvature."""
        assert evaluation.solver is not None
        solve, is_concave = evaluation.solver
        if not is_concave:
            return True
        step, n_columns = solve(evaluation.gradient), len(self.rows.columns)
        moves = step[:n_columns] @ self.rows.columns + self.rows.dummies.rest_values(slice(None), step[self.n_dense :])
        moves = moves - self.rows.dummies.spread(self.rows.dummies.means(moves, standing.information + TINY))
        return not np.abs(moves).max() < _WILD or not step @ evaluation.gradient > 0

    def _cautious(self, point: Array, standing: Standing) -> Standing:
        """With a curvature as in Fisher's scoring, under which theta and the means do not interact."""
        information = np.maximum(standing.information, self.standing(point, closing=True).information)
        slope = np.abs(standing.gradient[len(self.rows.columns) : self.n_dense]).sum()
        return replace(
            standing,
            information=information,
            cross=np.zeros_like(information),
            dispersion_curvature=max(standing.dispersion_curvature, slope),
        )

    def _solver(self, standing: Standing) -> Any:
        sweep, columns, n_dense = Sweep(self.rows.dummies, standing.information), self.rows.columns, self.n_dense
        if self.has_theta:
            # As far as the effects go, log theta acts like one more column.
            pull = standing.cross / (standing.information + TINY)
            columns = np.vstack([columns, pull])
        regression = self._regress(sweep, columns)
        gram = regression.gram.copy()
        if self.has_theta:
            gram[-1, -1] += standing.dispersion_curvature - pull @ standing.cross
        solve_dense, is_concave = uphill_solver(gram, self.reach[:n_dense]) if n_dense else (np.positive, True)
        # Below this, a gradient is rounding error.
        floor = max(1e-19 * self.unit, 1e-28 * sweep.group_weights.sum())
        # `self` holds the solver, so one that held `self` would keep all the rows alive after the fit.
        unit, tolerance = self.unit, _FINE if self.is_doubtful else _ROUGH
        known: list[Array] = []

        def solve(gradient: Array) -> Array:
            if known and known[0] is gradient:
                return known[1]
            dense, rest = gradient[:n_dense] * unit, gradient[n_dense:] * unit
            step = solve_dense(dense - regression.rest @ rest)
            own = sweep.solve(rest[None], np.array([max(tolerance**2 * sweep.size(rest), floor)]))[0][0]
            # A step that gains nothing only moves the effects against each other, and would never end.
            known[:] = gradient, np.concatenate([step, own * (own @ rest > 1e4 * floor) - step @ regression.rest])
            return known[1]

        return solve, is_concave

    def _regress(self, sweep: Sweep, columns: Array) -> Regression:
        """Roughly, until the error of that could be most of what is left of some column."""
        guess, n_columns = None if self.regression is None else self.regression.rest, len(self.rows.columns)
        self.regression = found = sweep.regress(columns, _FINE if self.is_doubtful else _ROUGH, guess)
        if n_columns and not self.is_doubtful:
            # Of a column that is constant within groups, only rounding error is left even before the rest.
            squares = (found.squares + found.means**2 @ sweep.group_weights)[:n_columns]
            squares += 1e-5 * self.rows.between * sweep.group_weights.sum()
            if not strong_columns(found.gram[:n_columns, :n_columns], _DOUBT * squares)[0].all():
                self.is_doubtful = True
                return self._regress(sweep, columns)
        return found

    def standing(self, point: Array, *, closing: bool = False, out: Array | None = None) -> Standing:
        """With `closing`, the information is the expected one. It is written to `out`."""
        rows, dummies, n_columns = self.rows, self.rows.dummies, len(self.rows.columns)
        log_theta = point[n_columns] if self.has_theta else self.log_theta
        first, information = self.first.copy(), np.empty(len(rows.y)) if out is None else out
        cross = np.empty(len(rows.y)) if self.has_theta else None

        def of_run(run: Run) -> list[Any]:
            columns, pearson, dispersion = rows.columns[:, run.rows], 0.0, np.zeros(2)
            eta = point[:n_columns] @ columns
            if np.ndim(rows.offset) or rows.offset:
                eta += part_of(rows.offset, run.rows)
            eta += dummies.rest_values(run.rows, point[self.n_dense :])
            if self.family.is_canonical:
                value, score = self._matched(run, eta, first[run.groups], information[run.rows])
                pearson = float(score @ (score / (information[run.rows] + TINY))) if closing else 0.0
                return [value, columns @ score, dispersion, dummies.rest_totals(run, score), pearson]
            each, predictors = self._profiled(run, eta, log_theta, first[run.groups])
            score, information[run.rows] = each.score["count"], each.curvature["count", "count"]
            if closing:
                mean, variance = self.family.moments(predictors)
                shares = (1.0 if rows.weight is None else rows.weight[run.rows]) / (variance + TINY)
                information[run.rows], pearson = mean * mean * shares, (rows.y[run.rows] - mean) ** 2 @ shares
            if cross is not None:
                cross[run.rows] = each.curvature["count", "dispersion"]
                dispersion = np.array(
                    [each.score["dispersion"].sum(), each.curvature["dispersion", "dispersion"].sum()]
                )
            return [each.value.sum(), columns @ score, dispersion, dummies.rest_totals(run, score), pearson]

        value, dense, dispersion, rest, pearson = passes.total(of_run, dummies.runs, dummies.threads)
        if np.isfinite(value):
            self.first = first
        gradient = np.concatenate([dense, dispersion[: int(self.has_theta)], rest])
        return Standing(float(value), gradient, information, cross, float(dispersion[1]), float(pearson))

    def _matched(self, run: Run, eta: Array, effects: Array, means: Array) -> tuple[float, Array]:
        """The Poisson's best `effects` make each group's weighted `means` add up to its events. Both are set in
        place; the value and the rows' scores are returned."""
        events, totals = self.rows.events[run.rows], self.rows.group_events[run.groups]
        eta += run.spread(effects)
        np.exp(eta, out=means)
        if self.rows.weight is not None:
            means *= self.rows.weight[run.rows]
        ratios = totals / run.totals(means)
        means *= run.spread(ratios)
        steps = np.log(ratios)
        effects += steps
        return events @ eta + totals @ (steps - 1), np.subtract(events, means, out=eta)

    def _profiled(self, run: Run, eta: Array, log_theta: Any, effects: Array) -> tuple[Derivatives, Predictors]:
        """Move `effects` to their maximum, in place."""
        weight = part_of(self.rows.weight, run.rows)
        for _ in range(60):
            predictors = Predictors(eta + run.spread(effects), log_theta)
            each = self.family.derivatives(self._counts[run.rows.start], predictors, 2)
            if weight is not None:
                each = each.mapped(weight.__mul__)
            score = run.totals(each.score["count"])
            step = score / run.totals(each.curvature["count", "count"])
            largest = np.abs(step).max()
            if not largest > 1e-9:
                if largest > 1e-14:
                    # The other effects' equations are solvable only if these scores sum to 0 in each group.
                    each.score["count"] = each.score["count"] - each.curvature["count", "count"] * run.spread(step)
                break
            if largest > 0.3:
                # Far from its maximum, the negative binomial's observed curvature overshoots.
                mean, variance = self.family.moments(predictors)
                expected = run.totals(mean * mean / variance * (1.0 if weight is None else weight))
                step = np.where(np.abs(step) > 0.3, score / expected, step)
            effects += np.log1p(np.clip(step, -1 + 1e-13, 1e13))
        return each, predictors
