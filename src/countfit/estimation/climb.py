"""From one start to one maximum, be it finite, at infinity, or against the edge of a link."""

import math
from dataclasses import dataclass

from countfit.estimation.identify import rebased_on_curvature
from countfit.estimation.limits import is_approached_from_below, limit_ahead
from countfit.estimation.starts import with_constant
from countfit.numerics.arrays import Array
from countfit.numerics.linalg import cholesky
from countfit.solver.newton import Need, Solution, Status, maximise
from countfit.structures.likelihood import Closing, Likelihood
from countfit.structures.plain import Model

# Long steps that each gain less than this are first suspected of leading to infinity.
PATIENCE = 0.5
# Barriers that keep a predictor positive, each a share of the mean count. The last one stays.
_BARRIERS = (1e-2, 1e-4, 1e-6, 1e-8, 1e-10)


@dataclass(frozen=True)
class Peak:
    model: Model
    solution: Solution
    closing: Closing

    @property
    def value(self) -> float:
        return self.closing.value if math.isfinite(self.closing.value) else -math.inf

    @property
    def converged(self) -> bool:
        return self.solution.status is Status.CONVERGED


def highest(peaks: list[Peak]) -> Peak:
    """Of several climbs to one height, rounding must not choose: the first that converged wins."""
    top = max(peak.value for peak in peaks)
    level = [peak for peak in peaks if peak.value >= top - 1e-7 - 1e-13 * abs(top)]
    return next((peak for peak in level if peak.converged), level[0])


def objective(model: Model, stage: int = -1) -> Likelihood:
    """The likelihood, behind the barrier of the given stage if the link needs one."""
    barrier = _BARRIERS[stage] * min(1.0, model.rows.mean_count) if model.family.link.positive else 0.0
    return Likelihood(model, barrier)


def climb(model: Model, start: Array, patience: float = PATIENCE, guess: Array | None = None) -> Peak:
    if model.family.link.positive:
        # A maximum may lie where a mean is 0. Newton's steps would jam against that edge, so a
        # barrier holds them off it and is lowered by stages.
        for stage, barrier in enumerate(_BARRIERS[:-1]):
            start = maximise(objective(model, stage), start, rough=0.1 * barrier).point

    rebased = retreated = False
    while True:
        likelihood = objective(model)
        solution = maximise(likelihood, start, drift_gain=patience, guess=guess)
        guess = None
        if math.isinf(solution.gain) and not retreated and "dispersion" in model.designs:
            # An underdispersed family fitted to a sample may rule out a count that lies outside the sample.
            start, retreated = with_constant(model, start, "dispersion", 0.0), True
            continue
        if solution.status is Status.DRIFTING:
            if (limit := limit_ahead(model, solution)) is not None:
                peak = climb(limit.model, limit.start)
                if is_approached_from_below(model, limit, peak.model, peak.solution):
                    return peak
            if solution.gain > 1e-13:
                start, patience = solution.point, min(solution.gain, patience, 100 * PATIENCE) / 100
                continue

        closing = solution.evaluation
        if not isinstance(closing, Closing):
            closing = likelihood.evaluate(solution.point, Need.CLOSING)
        assert isinstance(closing, Closing)
        if rebased or not model.size or model.family.link.positive or cholesky(closing.information, 1e-9) is not None:
            return Peak(model, solution, closing)
        centred = model.centred(solution.point)
        model, rebased = rebased_on_curvature(model, solution.point), True
        start, patience = model.point(centred), PATIENCE
