"""A curvature for an objective that has only a gradient."""

from collections.abc import Callable

import numpy as np

from countfit.numerics.arrays import Array
from countfit.solver.newton import Evaluation, Need

_STEP = 1e-4


def bfgs_update(curvature: Array, step: Array, fall: Array) -> Array:
    """The curvature mended so that it explains this `fall` of the gradient over this `step`."""
    predicted = curvature @ step
    expected = predicted @ step
    if not expected > 0:
        return curvature
    if fall @ step < 0.2 * expected:
        # Powell's damping keeps it positive definite where the objective is flat or convex.
        share = 0.8 * expected / (expected - fall @ step)
        fall = share * fall + (1 - share) * predicted
    return curvature + np.outer(fall, fall) / (fall @ step) - np.outer(predicted, predicted) / expected


class Secant:
    """An objective whose curvature starts as differences of the gradient, and then learns from each step."""

    curvature_cost, has_edges = 0, False

    def __init__(self, function: Callable[[Array], tuple[float, Array]], reach: Array) -> None:
        self.function, self.reach = function, reach
        self._last: tuple[Array, Evaluation] | None = None

    def differenced(self, point: Array, gradient: Array) -> Array:
        steps = _STEP / self.reach
        falls = np.array([gradient - self.function(point + move)[1] for move in np.diag(steps)]) / steps[:, None]
        return (falls + falls.T) / 2

    def evaluate(self, point: Array, need: Need) -> Evaluation:
        value, gradient = self.function(point)
        if not np.isfinite(value + gradient.sum()):
            return Evaluation(-np.inf, gradient)
        if self._last is None:
            scale = np.outer(self.reach, self.reach)
            sizes, ways = np.linalg.eigh(np.nan_to_num(self.differenced(point, gradient)) / scale)
            curvature = (ways * np.maximum(np.abs(sizes), 1e-3)) @ ways.T * scale
        else:
            before, known = self._last
            assert known.curvature is not None
            if value < known.value - 1e-6:
                # A step that the solver will take back says little about the way to the top.
                return Evaluation(value, gradient, known.curvature)
            curvature = bfgs_update(known.curvature, point - before, known.gradient - gradient)
        self._last = point, Evaluation(value, gradient, curvature)
        return self._last[1]
