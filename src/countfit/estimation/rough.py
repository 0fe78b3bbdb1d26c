"""Starts, and the cheap climbs that show which of them deserve an exact one."""

import math
from dataclasses import dataclass

import numpy as np

from countfit.design.rows import spread_positions
from countfit.estimation.climb import PATIENCE, objective
from countfit.numerics.arrays import Array
from countfit.solver.newton import Evaluation, Need, Solution, maximise
from countfit.structures.plain import Model

# A sample pays for itself from this many rows.
PILOT_FROM = 24_000
# A lead in log-likelihood, on a sample, that the other rows will not overturn.
DECISIVE = 12.0


@dataclass(frozen=True)
class Start:
    point: Array
    # How far the log-likelihood there lies above that of the plain family.
    lead: float = math.inf
    patience: float = PATIENCE
    # A guess at the curvature there.
    curvature: Array | None = None


def pilot_of(model: Model) -> Model | None:
    """A sample of the rows, where there are enough to make one worth fitting first."""
    n_rows = len(model.rows)
    size = max(n_rows // 32, 6_000, 40 * model.size)
    if n_rows < max(PILOT_FROM, 4 * size):
        return None
    return model.on_rows(spread_positions(n_rows, min(size, 200_000)))


def rough_climb(model: Model, start: Array, anchor: Array | None = None, *, gain: float | None = None) -> Solution:
    """Climb until a step gains less than `gain`. A sample needs an `anchor`, and less care."""
    if anchor is None:
        return maximise(objective(model, stage=0), start, rough=gain or 0.3)
    return maximise(_Anchored(model, anchor), start, rough=gain or 5.0)


def start_from_pilot(model: Model, pilot: Model, top: Solution) -> Start:
    curvature = top.evaluation.curvature
    return Start(top.point, curvature=None if curvature is None else curvature * len(model.rows) / len(pilot.rows))


class _Anchored:
    """A sample's likelihood with a mild pull to `anchor`, so that a level it barely holds stays put."""

    def __init__(self, model: Model, anchor: Array) -> None:
        self.likelihood, self.anchor = objective(model), anchor
        self.reach = self.likelihood.reach
        self.curvature_is_costly = False
        # In the predictor's units, a prior standard deviation of 1 for a slope and 1/3 for a level.
        # The other parts' effects are larger and less well determined.
        pulls = [
            np.where(design.matrix.indicators[design.coordinates.kept], 9.0, 1.0) * (1.0 if part == "count" else 0.03)
            for part, design in model.designs.items()
        ]
        self.pull = self.reach**2 * np.concatenate(pulls)

    def evaluate(self, point: Array, need: Need) -> Evaluation:
        result = self.likelihood.evaluate(point, need)
        force = self.pull * (point - self.anchor)
        curvature = None if result.curvature is None else result.curvature + np.diag(self.pull)
        return Evaluation(result.value - 0.5 * float(force @ (point - self.anchor)), result.gradient - force, curvature)
