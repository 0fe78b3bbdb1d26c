"""The search for the highest maximum: rough climbs, on a sample if the data are large, then exact ones."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from countfit.design.rows import spread_positions
from countfit.errors import CountfitError
from countfit.estimation.climb import PATIENCE, Peak, climb, objective
from countfit.estimation.starts import constant_parameters, neutral_start, with_user_values
from countfit.numerics.arrays import Array
from countfit.solver.newton import Evaluation, Need, Solution, maximise
from countfit.structures.plain import Block, Model

# A sample pays for itself from this many rows.
_PILOT_FROM = 30_000
# A lead in log-likelihood, on a sample, that the other rows will not overturn.
_DECISIVE = 12.0


@dataclass(frozen=True)
class _Start:
    point: Array
    # How far the log-likelihood there lies above that of the plain family.
    lead: float = math.inf
    patience: float = PATIENCE
    curvature: Array | None = None


def pilot_of(model: Model) -> Model | None:
    """A sample of the rows, where there are enough to make one worth fitting first."""
    n_rows = len(model.rows)
    size = max(n_rows // 32, 6_000, 40 * model.size)
    if n_rows < max(_PILOT_FROM, 4 * size):
        return None
    return model.on_rows(spread_positions(n_rows, min(size, 200_000)))


def highest_peak(model: Model, pilot: Model | None, given: Mapping[str, Mapping[str, float]] | None = None) -> Peak:
    # Under some links, a start that suits a sample may give another row a negative mean.
    if pilot is None or model.family.link.positive or pilot.rows.mean_count == 0:
        starts = _starts(model, neutral_start(model))
    else:
        starts = _starts_from_pilot(model, pilot)
    if given is not None:
        starts = [_Start(with_user_values(model, starts[0].point, given))]
    peaks = [climb(model, start.point, start.patience, start.curvature) for start in starts]
    peaks = [peak for peak in peaks if math.isfinite(peak.value)]
    if not peaks:
        raise CountfitError(
            "The starting values give some rows an impossible mean. "
            + ("Give others, or leave start out." if given else "Add an intercept, use the log link, or give start=.")
        )
    # Of two climbs to one peak, rounding must not choose: the first wins.
    top = max(peak.value for peak in peaks)
    return next(peak for peak in peaks if peak.value >= top - 1e-7 - 1e-13 * abs(top))


def _starts_from_pilot(model: Model, pilot: Model) -> list[_Start]:
    neutral = neutral_start(pilot)
    starts = _starts(pilot, neutral, is_sample=True)
    if len(starts) > 1 or starts[0].lead < _DECISIVE:
        return _starts(model, starts[0].point)
    top = _rough_climb(pilot, starts[0].point, anchor=neutral)
    curvature = top.evaluation.curvature
    return [_Start(top.point, curvature=None if curvature is None else curvature * len(model.rows) / len(pilot.rows))]


def _starts(model: Model, point: Array, *, is_sample: bool = False) -> list[_Start]:
    """Starts that lead to every maximum worth having, the most promising first."""
    plain_family = model.family.plain
    if plain_family is None or not model.designs["dispersion"].size:
        return [_Start(point)]
    count = model.places["count"]
    plain = _rough_climb(model.with_family(plain_family), point[count], anchor=point[count] if is_sample else None)
    point = point.copy()
    point[count] = plain.point

    def start_at(dispersion: float, lead: float, patience: float = PATIENCE) -> _Start:
        moved = point.copy()
        moved[model.places["dispersion"]] = constant_parameters(model, "dispersion", dispersion)
        return _Start(moved, lead, patience)

    # One large count can make the Poisson edge a maximum of its own beside a finite one, so look at all.
    grid = model.family.dispersion_grid(model.rows.mean_count)
    values = _scan_dispersion(model, point, grid)
    if not math.isfinite(values[-1]):
        return [_Start(point)]
    starts = [
        start_at(_vertex(grid, values, place), values[place] - values[-1])
        for place in sorted(range(len(grid) - 1), key=lambda place: -values[place])
        if values[place] > values[place + 1] and (place == 0 or values[place] >= values[place - 1])
    ]
    if not starts and len(model.rows) < _PILOT_FROM:
        # With few rows, other coefficients than the plain family's may hide a finite maximum.
        starts.append(start_at(grid[len(grid) // 3], -math.inf))
    if not starts or starts[0].lead < 0.5:
        starts.insert(0, start_at(grid[-1], 0.0, patience=math.inf))
    return starts


def _scan_dispersion(model: Model, point: Array, grid: Array) -> list[float]:
    """The log-likelihood at each constant dispersion, the other predictors held."""
    predictors_of = model.at(point)

    def of_block(block: Block) -> Array:
        predictors = replace(predictors_of(block), dispersion=grid[:, None])
        return block.sum(model.family.derivatives(block.counts, predictors, 0).value)

    return np.nan_to_num(model.total(of_block) / model.rows.unit, nan=-np.inf, neginf=-np.inf).tolist()


def _vertex(grid: Array, values: list[float], place: int) -> float:
    """The top of the parabola through a grid's local maximum and its neighbours."""
    if place == 0 or not math.isfinite(values[place - 1] + values[place + 1]):
        return grid[place]
    below, here, above = values[place - 1 : place + 2]
    return grid[place] + (grid[1] - grid[0]) * 0.5 * (above - below) / (2 * here - below - above)


def _rough_climb(model: Model, start: Array, anchor: Array | None) -> Solution:
    likelihood = objective(model, stage=0)
    return maximise(
        likelihood if anchor is None else _Anchored(model, anchor), start, rough=0.3 if anchor is None else 5.0
    )


class _Anchored:
    """A sample's likelihood with a mild pull to `anchor`, so that a level it barely holds stays put."""

    def __init__(self, model: Model, anchor: Array) -> None:
        self.likelihood, self.anchor = objective(model), anchor
        self.reach = self.likelihood.reach
        self.curvature_is_costly = False
        # In the predictor's units, a prior standard deviation of 1 for a slope and 1/3 for a level.
        levels = [design.matrix.indicators[design.coordinates.kept] for design in model.designs.values()]
        self.pull = self.reach**2 * np.where(np.concatenate(levels), 9.0, 1.0)

    def evaluate(self, point: Array, need: Need) -> Evaluation:
        result = self.likelihood.evaluate(point, need)
        force = self.pull * (point - self.anchor)
        curvature = None if result.curvature is None else result.curvature + np.diag(self.pull)
        return Evaluation(result.value - 0.5 * float(force @ (point - self.anchor)), result.gradient - force, curvature)
