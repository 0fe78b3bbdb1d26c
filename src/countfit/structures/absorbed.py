"""A likelihood with absorbed effects, as an objective in the coefficients, any log theta, and the rest effects.

The effects of the first grouping are no parameters: each evaluation maximises over them, group by group.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from countfit.data import passes
from countfit.design.rows import part_of
from countfit.families.base import Family
from countfit.families.inputs import Counts, Predictors
from countfit.numerics.arrays import Array, Reals
from countfit.numerics.derivatives import Derivatives
from countfit.numerics.linalg import uphill_solver
from countfit.solver.newton import Evaluation, Need
from countfit.structures.likelihood import TINY
from countfit.structures.sweep import Dummies, Regression, Run, Sweep

# The rest effects can all move a long way together, while no row's mean moves at all.
_REST_REACH = 0.05
# Newton's method forgives a rough solution of each step's equations.
_ROUGH = 1e-3


@dataclass(frozen=True)
class Sorted:
    """The rows in the order of their dummies. `columns` has a line for each coefficient."""

    dummies: Dummies
    columns: Array
    y: Array
    whole: bool
    offset: Reals
    weight: Array | None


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
        stride = max(len(rows.y) // 4_000, 1)
        spread = np.abs(rows.columns[:, ::stride]).max(axis=1, initial=0.0)
        self.reach = np.concatenate(
            [np.where(spread > 0, spread, 1.0), np.ones(int(self.has_theta)), np.full(rows.dummies.n_rest, _REST_REACH)]
        )
        self.curvature_is_costly = len(rows.y) > 50_000
        self._counts = {run.rows.start: Counts(rows.y[run.rows], whole=rows.whole) for run in rows.dummies.runs}
        self.regression: Regression | None = None
        self._last: tuple[Array, Evaluation] | None = None

    def evaluate(self, point: Array, need: Need) -> Evaluation:
        if self._last is not None and self._last[0] is point:
            return self._last[1]
        standing = self.standing(point)
        result = Evaluation(standing.value / self.unit, standing.gradient / self.unit)
        if need is Need.CURVATURE and np.isfinite(standing.value):
            result.solver = self._solver(standing)
            self._last = point, result
        return result

    def _solver(self, standing: Standing) -> Any:
        sweep, columns, n_dense = Sweep(self.rows.dummies, standing.information), self.rows.columns, self.n_dense
        if self.has_theta:
            # As far as the effects go, log theta acts like one more column.
            pull = standing.cross / (standing.information + TINY)
            columns = np.vstack([columns, pull])
        self.regression = regression = sweep.regress(
            columns, _ROUGH, None if self.regression is None else self.regression.rest
        )
        gram = regression.gram.copy()
        if self.has_theta:
            gram[-1, -1] += standing.dispersion_curvature - pull @ standing.cross
        solve_dense, is_concave = uphill_solver(gram, self.reach[:n_dense]) if n_dense else (np.positive, True)
        # Below this, a gradient is rounding error.
        floor = max(1e-19 * self.unit, 1e-28 * standing.information.sum())

        def solve(gradient: Array) -> Array:
            dense, rest = gradient[:n_dense] * self.unit, gradient[n_dense:] * self.unit
            step = solve_dense(dense - regression.rest @ rest)
            enough = np.array([max(_ROUGH**2 * sweep.size(rest), floor)])
            return np.concatenate([step, sweep.solve(rest[None], enough)[0][0] - step @ regression.rest])

        return solve, is_concave

    def standing(self, point: Array, *, closing: bool = False) -> Standing:
        """With `closing`, the information is the expected one."""
        rows, dummies, n_columns = self.rows, self.rows.dummies, len(self.rows.columns)
        log_theta = point[n_columns] if self.has_theta else self.log_theta
        first, information = self.first.copy(), np.empty(len(rows.y))
        cross = np.empty(len(rows.y)) if self.has_theta else None

        def of_run(run: Run) -> list[Any]:
            columns, weight = rows.columns[:, run.rows], part_of(rows.weight, run.rows)
            eta = (
                point[:n_columns] @ columns
                + part_of(rows.offset, run.rows)
                + dummies.rest_values(run.rows, point[self.n_dense :])
            )
            each, predictors = self._profiled(run, eta, log_theta, first[run.groups])
            score, pearson, dispersion = each.score["count"], 0.0, np.zeros(2)
            information[run.rows] = each.curvature["count", "count"]
            if closing:
                mean, variance = self.family.moments(predictors)
                shares = (1.0 if weight is None else weight) / (variance + TINY)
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

    def _profiled(self, run: Run, eta: Array, log_theta: Any, effects: Array) -> tuple[Derivatives, Predictors]:
        """Move `effects` to their maximum, in place. For the Poisson the first step is exact."""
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
            if largest > 0.3 and not self.family.is_canonical:
                # Far from its maximum, the negative binomial's observed curvature overshoots.
                mean, variance = self.family.moments(predictors)
                expected = run.totals(mean * mean / variance * (1.0 if weight is None else weight))
                step = np.where(np.abs(step) > 0.3, score / expected, step)
            effects += np.log1p(np.clip(step, -1 + 1e-13, 1e13))
        return each, predictors
