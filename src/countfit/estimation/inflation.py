"""The maxima of a zero-inflated likelihood: where to look for them, and which one is the answer.

Each maximum explains the zeros another way: by dispersion, by inflation everywhere, or by inflation
at one end of some predictor. So the starts put the inflation in each of those places.
"""

from dataclasses import dataclass

import numpy as np

from countfit.design.rows import Rows
from countfit.estimation.climb import Peak, Start, behind_barrier, climb, highest
from countfit.estimation.dispersion import dispersion_starts
from countfit.estimation.identify import without_spent_columns
from countfit.estimation.limits import heading
from countfit.estimation.rough import DECISIVE, rough_climb, start_from_pilot
from countfit.estimation.starts import constant_parameters, neutral_start, with_constant
from countfit.families.inputs import Counts
from countfit.numerics.arrays import Array
from countfit.numerics.special import logistic_logs
from countfit.solver.newton import Solution
from countfit.structures.likelihood import Likelihood
from countfit.structures.plain import Model

# How many of the directions in which inflation might grow are climbed from.
_DIRECTIONS = 6
# A zero part that walls off some zeros, or keeps to a handful of them, must gain more than a little by it.
_HANDFUL, _LITTLE = 10, 6.0
# Values closer than this belong to one maximum.
_SAME = 1e-5


@dataclass(frozen=True)
class Rivals:
    """What else the search found, as log-likelihoods relative to the answer's."""

    # Other maxima with finite estimates.
    finite: tuple[float, ...] = ()
    # The best of those passed over for running to infinity on a handful of rows.
    accidental: float | None = None
    without_inflation: float | None = None


def usual_start(model: Model) -> Array:
    """The fit without inflation, and a little inflation everywhere."""
    return with_constant(model, _uninflated(model, is_sample=False), "zero", -2.0)


def highest_inflated_peak(model: Model, pilot: Model | None) -> tuple[Peak, Rivals]:
    scout, is_sample = pilot or model, pilot is not None
    uninflated = _uninflated(scout, is_sample=is_sample)
    points = [
        *(start.point for start in dispersion_starts(scout, _even_odds(scout, uninflated), is_sample=is_sample)),
        with_constant(scout, uninflated, "zero", -3.0),
        *_tilted(scout, uninflated),
    ]
    tops = [
        rough_climb(scout, point, point if is_sample else None, gain=0.1 if is_sample else 0.002) for point in points
    ]
    contenders = _contenders(scout, tops, most=3 if is_sample else 8)
    starts = [start_from_pilot(model, scout, top) if is_sample else Start(top.point) for _, top in contenders]
    peaks = [climb(model, start) for start in starts]

    floor = None
    base = scout.with_family(scout.family.untreated)
    lead = (
        contenders[0][0] - Likelihood(behind_barrier(base)).value(scout.lowered(base, uninflated))
        if contenders
        else 0.0
    )
    if lead < 2 * DECISIVE and (floor := _without_inflation(model)) is not None:
        peaks.insert(0, floor)
    return _choose(peaks or [climb(model, Start(points[0]))], floor)


def _uninflated(model: Model, *, is_sample: bool) -> Array:
    base = model.with_family(model.family.untreated)
    starts = dispersion_starts(base, neutral_start(base), is_sample=is_sample)
    tops = [rough_climb(base, start.point, start.point if is_sample else None) for start in starts]
    return model.lifted(base, max(tops, key=lambda top: np.nan_to_num(top.evaluation.value, nan=-np.inf)).point)


def _even_odds(model: Model, uninflated: Array) -> Array:
    """Half of the zeros structural."""
    share = min(max(model.rows.fact("zeros") / model.rows.fact("weight") / 2, 0.01), 0.5)
    return with_constant(model, uninflated, "zero", float(np.log(share / (1 - share))))


def _tilted(model: Model, uninflated: Array) -> list[Array]:
    """Starts with inflation at one end of a column, or of a mix of them: those that promise most."""
    design = model.designs["zero"]
    if design.matrix.layout.is_constant or not design.size:
        return []
    reach = design.coordinates.basis_reach[design.coordinates.kept]
    axes = np.eye(design.size)[design.matrix.layout.has_intercept :]
    generator = np.random.default_rng(0)
    mixes = generator.normal(size=(8 * min(len(axes) - 1, 4), len(axes))) @ axes
    directions = np.concatenate([generator.permutation(axes)[:24], mixes]) / reach
    unit = constant_parameters(model, "zero", 1.0)

    def on_pool(rows: Rows) -> list[Array]:
        # Choosing where to start needs no more than a few thousand rows.
        sample = Model.build(
            model.family, rows if len(rows) <= 8_000 else rows.sample(4_000), model.layouts, model.coordinates
        )
        return _best_tilts(sample, uninflated, directions, unit)

    return model.rows.on_pool(on_pool)


def _best_tilts(model: Model, uninflated: Array, directions: Array, unit: Array) -> list[Array]:
    screen = _Screen(model, uninflated)
    tilts = sorted(
        (screen.best_tilt(side * way, unit) for way in directions for side in (1, -1)), key=lambda tilt: -tilt[0]
    )
    chosen: list[Array] = []
    points = []
    for _, parameters, pattern in tilts:
        # Two starts that inflate the same rows would reach the same maximum.
        if len(chosen) < _DIRECTIONS and all(pattern @ other < 0.7 for other in chosen):
            chosen.append(pattern)
            points.append(uninflated.copy())
            points[-1][model.places["zero"]] = parameters
    return points


class _Screen:
    """Scores zero parts against a count part that is held, which costs next to nothing."""

    def __init__(self, model: Model, point: Array) -> None:
        self.model, rows = model, model.rows
        predictors_of, base = model.at(point), model.family.untreated
        self.zeros = np.flatnonzero(rows.y == 0)
        log_p = model.per_row(lambda block: base.derivatives(Counts(0.0), predictors_of(block), 0).value)
        self.log_p_zero = log_p[self.zeros]
        self.weight = np.ones(len(rows)) if rows.weight is None else rows.weight

    def best_tilt(self, direction: Array, unit: Array) -> tuple[float, Array, Array]:
        """The best of a few ramps along a direction: its gain, its parameters, and the rows' standardised places."""
        slots = self.model.designs["zero"].slots(direction)
        along = self.model.per_row(lambda block: block.matrices["zero"].times(slots))
        spread = along.std() or 1.0
        # Even odds at the 90th or the 98th centile, and a gentle or a steep fall from there.
        edges = np.repeat(np.sort(along)[[int(0.9 * len(along)), int(0.98 * len(along))]], 2)
        slopes = np.tile([1.5, 4.0], 2) / spread
        logits = slopes[:, None] * (along - edges[:, None]) - 1.0
        gains = logistic_logs(logits)[3] @ self.weight
        gains -= logistic_logs(logits[:, self.zeros] - self.log_p_zero)[3] @ self.weight[self.zeros]
        best = int(np.argmax(gains))
        parameters = slopes[best] * direction - (slopes[best] * edges[best] + 1.0) * unit
        return float(gains[best]), parameters, (along - along.mean()) / (spread * np.sqrt(len(along)))


def _contenders(model: Model, tops: list[Solution], most: int) -> list[tuple[float, Solution]]:
    """The distinct tops that are near enough to the highest to matter, with their values, highest first."""
    likelihood = Likelihood(behind_barrier(model))
    valued = [(value, top) for top in tops if np.isfinite(value := likelihood.value(top.point))]
    distinct: list[tuple[float, Solution]] = []
    for value, top in sorted(valued, key=lambda pair: -pair[0]):
        if not distinct or (
            value > distinct[0][0] - 1.25 * DECISIVE and all(_differ(top, other) for _, other in distinct)
        ):
            distinct.append((value, top))
    return distinct[:most]


def _differ(first: Solution, second: Solution) -> bool:
    """Whether two tops lie further apart than the rough climbs could leave one maximum from itself."""
    gap = first.point - second.point
    curvature = second.evaluation.curvature
    return curvature is None or abs(gap @ curvature @ gap) > 0.05 + 20 * (first.gain + second.gain)


def _without_inflation(model: Model) -> Peak | None:
    design = model.designs["zero"]
    if not design.size:
        return None
    down = design.coordinates.centred(constant_parameters(model, "zero", -1.0))
    limited = without_spent_columns(heading(model, {"zero": down}), neutral_start(model))
    if limited.designs["zero"].size or limited.total(lambda block: np.sum(block.sides["zero"] > 0)):
        # Without an intercept, the zero part may be unable to vanish.
        return None
    starts = dispersion_starts(limited, neutral_start(limited))
    return highest([climb(limited, start) for start in starts])


def _choose(peaks: list[Peak], floor: Peak | None) -> tuple[Peak, Rivals]:
    top = highest(peaks)
    unit = top.model.rows.unit
    sound = [peak for peak in peaks if not _is_accidental(peak, floor)]
    answer = top
    if sound and (top.value - highest(sound).value) * unit < _LITTLE:
        answer = highest(sound)

    def lead(peak: Peak) -> float:
        return (peak.value - answer.value) * unit

    finite = [lead(peak) for peak in sound if peak.converged and not peak.model.coordinates["zero"].directions]
    return answer, Rivals(
        tuple(sorted({round(gap, 4) for gap in finite if gap < -100 * _SAME}, reverse=True)),
        lead(top) if lead(top) > _SAME else None,
        None if floor is None else lead(floor),
    )


def _is_accidental(peak: Peak, floor: Peak | None) -> bool:
    """Whether the zero part may be fitting an accident, such as a run of zeros at the end of a predictor."""
    if not peak.converged:
        return True
    if not peak.model.coordinates["zero"].directions:
        return False

    def zeros(part: Model) -> list[float]:
        # A level with no events is at a limit with or without inflation, so either part may take it there.
        rows, sides = part.rows, part.sides("zero")
        free = (rows.y == 0) * ((floor or peak).model.on(rows).sides("count") == 0)
        free = free * (1.0 if rows.freq is None else rows.freq)
        return [free @ (sides > 0), free @ (sides >= 0)]

    walled_off, reached = peak.model.over(zeros)
    return bool(walled_off > 0 or 0 < reached <= _HANDFUL)
