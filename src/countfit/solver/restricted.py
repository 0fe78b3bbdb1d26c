"""An objective with some of its parameters held."""

import numpy as np

from countfit.numerics.arrays import Array
from countfit.solver.newton import Evaluation, Need, Objective


class Restricted:
    """The objective over `origin + basis @ point`."""

    def __init__(self, objective: Objective, origin: Array, basis: Array) -> None:
        self.objective, self.origin, self.basis = objective, origin, basis
        self.reach = np.abs(basis.T * objective.reach).max(axis=1)
        self.curvature_cost, self.has_edges = objective.curvature_cost, objective.has_edges

    def whole(self, point: Array) -> Array:
        return self.origin + self.basis @ point

    def evaluate(self, point: Array, need: Need) -> Evaluation:
        result = self.objective.evaluate(self.whole(point), need)
        curvature = None if result.curvature is None else self.basis.T @ result.curvature @ self.basis
        return Evaluation(result.value, result.gradient @ self.basis, curvature)
