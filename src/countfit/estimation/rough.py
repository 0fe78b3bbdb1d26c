"""Starts, and the cheap climbs that show which of them deserve an exact one."""

import numpy as np

from countfit.design.rows import POOL
from countfit.estimation.climb import Start, behind_barrier
from countfit.numerics.arrays import Array
from countfit.solver.newton import Evaluation, Need, Solution, maximise
from countfit.solver.restricted import Restricted
from countfit.structures.likelihood import Likelihood
from countfit.structures.plain import Model

# A sample pays for itself from this many rows.
PILOT_FROM = 24_000
# A lead in log-likelihood, on a sample, that the other rows will not overturn.
DECISIVE = 12.0


def pilot_of(model: Model) -> Model | None:
    """A sample of the rows, where there are enough to make one worth fitting first."""
    n_rows = len(model.rows)
    size = max(n_rows // 32, 6_000, 40 * model.size)
    if n_rows < max(PILOT_FROM, 4 * size):
        return None
    return model.on_sample(min(size, POOL))


def rough_climb(model: Model, start: Array, anchor: Array | None = None, *, gain: float | None = None) -> Solution:
    """Climb until a step gains less than `gain`. A sample needs an `anchor`, and less care."""
    if anchor is None:
        return maximise(Likelihood(behind_barrier(model)), start, rough=gain or 0.3)
    return maximise(_Anchored(model, anchor), start, rough=gain or 5.0)


def climb_holding(model: Model, start: Array, part: str) -> Array:
    """A rough climb in every part but one."""
    free = np.delete(np.eye(model.size), model.places[part], axis=1)
    restricted = Restricted(Likelihood(behind_barrier(model)), start, free)
    return restricted.whole(maximise(restricted, np.zeros(free.shape[1]), rough=0.1).point)


def start_from_pilot(model: Model, pilot: Model, top: Solution) -> Start:
    """An outlying predictor that the sample missed can make its estimate hopeless, hence the floor."""
    value, curvature, scale = top.evaluation.value, top.evaluation.curvature, len(model.rows) / len(pilot.rows)
    floor = scale * (value - abs(value)) - 10 * len(model.rows)
    return Start(top.point, curvature=None if curvature is None else scale * _unanchored(pilot, curvature), floor=floor)


def _unanchored(pilot: Model, curvature: Array) -> Array:
    """The pull would cut short the first step on all the rows. A few rows' worth stays, for the rarest levels."""
    anchored = _Anchored(pilot, np.zeros(pilot.size))
    own, squares = np.abs(curvature.diagonal() - anchored.pull), anchored.reach**2
    per_row = [squares[at] * (own / squares)[at].max(initial=0.0) / len(pilot.rows) for at in pilot.places.values()]
    return curvature + np.diag(6 * np.concatenate(per_row) - anchored.pull)


class _Anchored:
    """A sample's likelihood with a mild pull to `anchor`, so that a level it barely holds stays put."""

    def __init__(self, model: Model, anchor: Array) -> None:
        self.likelihood, self.anchor = Likelihood(model), anchor
        self.reach = self.likelihood.reach
        self.curvature_cost, self.has_edges = 0, self.likelihood.has_edges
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
