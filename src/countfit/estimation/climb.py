"""From one start to one maximum, be it finite, at infinity, or against the edge of a link."""

import math
from dataclasses import dataclass, replace

from countfit.estimation.identify import rebased_on_curvature
from countfit.estimation.limits import FLAT, is_approached_from_below, limit_ahead, limit_reached
from countfit.numerics.arrays import Array
from countfit.numerics.linalg import cholesky
from countfit.solver.newton import TOLERANCE, Need, Solution, Status, maximise, noise
from countfit.structures.likelihood import Closing, Likelihood
from countfit.structures.plain import Model

# Long steps that each gain less than this are first suspected of leading to infinity.
PATIENCE = 0.5
# Barriers that keep a predictor positive, each a share of the mean count. The last one stays.
_BARRIERS = (1e-3, 1e-5, 1e-7, 1e-10)
# Those that keep a family inside its own range.
_FAMILY_BARRIERS = (1e-1, 1e-3, 1e-5, 1e-7)


@dataclass(frozen=True)
class Start:
    point: Array
    # How far the log-likelihood there lies above that of the plain family.
    lead: float = math.inf
    patience: float = PATIENCE
    # What a sample says of the curvature there, and a value so low that the sample must have misled.
    curvature: Array | None = None
    floor: float = -math.inf


@dataclass(frozen=True)
class Peak:
    model: Model
    solution: Solution
    closing: Closing
    # Whether it lies against the edge of the family's own range, held off it by a barrier.
    is_on_edge: bool = False

    @property
    def value(self) -> float:
        return self.closing.value if math.isfinite(self.closing.value) else -math.inf

    @property
    def converged(self) -> bool:
        return self.solution.status is Status.CONVERGED


def highest(peaks: list[Peak]) -> Peak:
    """Of several climbs to one height, rounding must not choose: the first that converged wins."""
    if len(peaks) == 1:
        return peaks[0]
    top = max(peak.value for peak in peaks)
    level = [peak for peak in peaks if peak.value >= top - 1e-7 - noise(top)]
    return next((peak for peak in level if peak.converged), level[0])


def behind_barrier(model: Model, stage: int = 0) -> Model:
    if not model.family.link.positive:
        return model
    return replace(model, barrier=_BARRIERS[stage] * min(1.0, model.rows.mean_count))


def climb(model: Model, start: Start) -> Peak:
    """A peak of value -inf means that the start was no use."""
    peak = _climb_by_stages(model, start)
    if peak.converged or peak.value == -math.inf or model.family.behind_barrier(0.0) is None:
        return peak
    # The steps may have jammed against the edge of the family's range.
    held = _climb_by_stages(_with_family_barrier(model, _FAMILY_BARRIERS[0]), Start(start.point))
    for weight in _FAMILY_BARRIERS[1:]:
        if not held.converged:
            return peak
        held = _climb_by_stages(_with_family_barrier(held.model, weight), Start(held.solution.point))
    free = _climb(_with_family_barrier(held.model, 0.0), Start(held.solution.point))
    return free if free.converged else replace(held, is_on_edge=True) if held.converged else peak


def _with_family_barrier(model: Model, weight: float) -> Model:
    return model.with_family(model.family.behind_barrier(weight) or model.family)


def _climb_by_stages(model: Model, start: Start) -> Peak:
    peak = _climb(behind_barrier(model), start)
    # Under some links a maximum may lie where a mean is 0. Newton's steps would jam against that
    # edge, so a barrier holds them off it and is lowered by stages.
    for stage in range(1, len(_BARRIERS) if model.family.link.positive else 0):
        peak = _climb(behind_barrier(peak.model, stage), Start(peak.solution.point))
    return peak


def _is_flat(likelihood: Likelihood, solution: Solution) -> bool:
    """Whether the likelihood may be flat in some direction."""
    last = solution.evaluation
    matrix = last.information / likelihood.unit if isinstance(last, Closing) else last.curvature
    if matrix is None or not matrix.size:
        return solution.status is not Status.CONVERGED
    return cholesky(matrix, FLAT) is None or bool((matrix.diagonal() < FLAT * likelihood.reach**2).any())


def _climb(model: Model, start: Start) -> Peak:
    rebased = False
    while True:
        likelihood = Likelihood(model)
        solution = maximise(
            likelihood,
            start.point,
            drift_gain=start.patience,
            guess=start.curvature,
            floor=start.floor,
            # Where a pass costs next to nothing, it buys the standard errors two more digits.
            closing_within=TOLERANCE if likelihood.curvature_cost else TOLERANCE / 50,
        )
        if solution.gain == math.inf:
            return Peak(model, solution, Closing(-math.inf, solution.step))
        is_flat = _is_flat(likelihood, solution)
        if is_flat and (reached := limit_reached(model, solution.point, solution.evaluation.value)):
            peak = _climb(reached[0], Start(reached[1]))
            if peak.value >= solution.evaluation.value - 1e-6:
                return peak
        if solution.status is Status.DRIFTING:
            if (limit := limit_ahead(model, solution)) is not None:
                peak = _climb(limit.model, Start(limit.start))
                if peak.value > -math.inf and is_approached_from_below(model, limit, peak.model, peak.solution):
                    return peak
            if solution.gain > 1e-13:
                start = Start(solution.point, patience=min(solution.gain, start.patience, 100 * PATIENCE) / 100)
                continue

        closing = solution.evaluation
        if isinstance(closing, Closing) and not is_flat:
            return Peak(model, solution, closing)
        if not isinstance(closing, Closing):
            closing = likelihood.evaluate(solution.point, Need.CLOSING)
        assert isinstance(closing, Closing)
        if rebased or not model.size or model.barrier or cholesky(closing.information, 1e-9) is not None:
            return Peak(model, solution, closing)
        centred = model.centred(solution.point)
        model, rebased = rebased_on_curvature(model, solution.point), True
        start = Start(model.point(centred))
