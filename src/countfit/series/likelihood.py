"""The likelihood of a series with past means, whose every log mean depends on all earlier ones."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from countfit.families.base import Family
from countfit.families.inputs import Counts, Predictors
from countfit.numerics.arrays import Array, Reals
from countfit.series.recursion import is_stable, recursive
from countfit.solver.newton import Evaluation, Need


@dataclass(frozen=True)
class Feedback:
    """The parameters are those of `columns`, one for each of `lags` and, unless it is held, log theta.

    A *level* is a log mean less `shift`, and follows level = columns'b + offset + sum a * earlier levels.
    """

    family: Family
    counts: Counts
    columns: Array
    offset: Reals
    shift: Reals
    lags: tuple[int, ...]
    first_level: float
    column_reach: Array
    # Log theta where it is held; None where it is a parameter, or the family has none.
    held: float | None = None
    curvature_cost = 0
    has_edges = True

    @property
    def n_mean_parameters(self) -> int:
        return len(self.columns) + len(self.lags)

    @cached_property
    def reach(self) -> Array:
        is_free = self.family.dispersion is not None and self.held is None
        return np.concatenate([self.column_reach, np.full(len(self.lags), 3.0), np.ones(int(is_free))])

    def with_family(self, family: Family, held: float | None) -> "Feedback":
        return replace(self, family=family, held=held)

    def weights(self, point: Array) -> Array:
        return point[len(self.columns) : self.n_mean_parameters]

    def levels(self, point: Array) -> Array:
        inputs = point[: len(self.columns)] @ self.columns + self.offset
        return recursive(inputs[None], self.lags, self.weights(point), self.first_level)[0]

    def earlier(self, levels: Array) -> Array:
        """A row for each lag."""
        return np.array([np.append(np.full(lag, self.first_level), levels)[: len(levels)] for lag in self.lags])

    def slopes(self, point: Array, levels: Array) -> Array:
        """The derivatives of each log mean, a row for each parameter. They obey the same recursion."""
        return recursive(np.concatenate([self.columns, self.earlier(levels)]), self.lags, self.weights(point))

    def evaluate(self, point: Array, need: Need) -> Evaluation:
        gradient, size = np.zeros(len(point)), self.n_mean_parameters
        if not is_stable(self.lags, self.weights(point)):
            # There the means would depend ever more on how the recursion was started.
            return Evaluation(-math.inf, gradient)
        levels = self.levels(point)
        predictors = Predictors(levels + self.shift, point[size] if len(point) > size else self.held)
        rows = self.family.derivatives(self.counts, predictors, 0 if need is Need.VALUE else 2)
        value = float(rows.value.sum())
        if need is Need.VALUE or not math.isfinite(value):
            return Evaluation(value, gradient)

        slopes, score = self.slopes(point, levels), rows.score["count"]
        gradient[:size] = slopes @ score
        # The second derivatives are the recursion of the lagged first ones. Run backwards over the scores, it
        # gives their weighted sums without making them.
        echoes = recursive(score[None, ::-1], self.lags, self.weights(point))[0, ::-1].copy()
        curvature = np.zeros((len(point), len(point)))
        for place, lag in enumerate(self.lags, start=len(self.columns)):
            curvature[:size, place] = -slopes[:, :-lag] @ echoes[lag:]
        if len(point) > size:
            gradient[size] = rows.score["dispersion"].sum()
            curvature[:size, size] = slopes @ rows.curvature["count", "dispersion"]
            curvature[size, size] = rows.curvature["dispersion", "dispersion"].sum() / 2
        curvature = curvature + curvature.T
        curvature[:size, :size] += (slopes * rows.curvature["count", "count"]) @ slopes.T
        return Evaluation(value, gradient, curvature)
