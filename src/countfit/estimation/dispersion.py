"""Starts for a family with a dispersion: fit the plain family, then scan the dispersion with the means held.

One large count can make the Poisson edge a maximum of its own beside a finite one, so the scan keeps all.
"""

import math
from dataclasses import replace

import numpy as np

from countfit.estimation.climb import PATIENCE, Start
from countfit.estimation.rough import PILOT_FROM, climb_holding, rough_climb
from countfit.estimation.starts import with_constant
from countfit.numerics.arrays import Array
from countfit.structures.plain import Block, Model

# From five values a step apart to those of the polynomial through them, within a step of the middle one.
_OFFSETS = np.linspace(-1.0, 1.0, 201)
_QUARTIC = np.vander(_OFFSETS, 5) @ np.linalg.inv(np.vander(np.arange(-2.0, 3.0)))


def dispersion_starts(model: Model, point: Array, *, is_sample: bool = False) -> list[Start]:
    """Starts that lead to every maximum worth having, the most promising first."""
    family = model.family
    if family.plain is None or family.dispersion is None or not model.designs["dispersion"].size:
        return [Start(point)]
    plain = model.with_family(family.plain)
    given, point = point, model.lowered(plain, point)
    is_fragile = _is_fragile(model)
    # The last step is still taken and, among many like rows, leaves the square of its gain over the number of events.
    gain = None if is_fragile else min(max(0.1 * math.sqrt(model.rows.fact("count") / model.rows.unit), 0.3), 5.0)
    top = rough_climb(plain, point, anchor=point) if is_sample else rough_climb(plain, point, gain=gain)
    point = model.lifted(plain, top.point)

    def start_at(dispersion: float, lead: float, patience: float = PATIENCE) -> Start:
        return Start(with_constant(model, point, "dispersion", dispersion), lead, patience)

    grid = family.dispersion_grid(model.rows.mean_count)
    values = _scan(model, point, grid)
    if not family.dispersion.plain_side or not math.isfinite(values[-1]):
        return [start_at(grid[np.argmax(values)], math.inf)]
    starts = [
        start_at(_vertex(grid, values, place), values[place] - values[-1])
        for place in sorted(range(len(grid) - 1), key=lambda place: -values[place])
        if values[place] > values[place + 1] and (place == 0 or values[place] >= values[place - 1])
    ]
    is_fragile |= not starts and len(model.rows) < PILOT_FROM
    if not starts or starts[0].lead < 0.5:
        starts.insert(0, start_at(grid[-1], 0.0, patience=math.inf))
    if is_fragile:
        # The plain fit bends to its largest counts. With much dispersion, quite other coefficients may be best.
        wide = with_constant(model, given, "dispersion", grid[len(grid) // 4])
        starts.append(Start(climb_holding(model, wide, "dispersion"), -math.inf))
    return starts


def _is_fragile(model: Model) -> bool:
    """Whether a few rows could decide the plain fit."""
    rows = model.rows
    return len(rows) < 100 or rows.fact("weighted_counts").high > 0.04 * rows.fact("count")


def _scan(model: Model, point: Array, grid: Array) -> list[float]:
    """The log-likelihood at each constant dispersion, the other predictors held."""
    predictors_of = model.at(point)

    def of_block(block: Block) -> Array:
        predictors = replace(predictors_of(block), dispersion=grid[:, None])
        return block.sum(model.family.derivatives(block.counts, predictors, 0).value)

    return np.fmax(model.total(of_block) / model.rows.unit, -np.inf).tolist()


def _vertex(grid: Array, values: list[float], place: int) -> float:
    """The top of the polynomial through a grid's local maximum and its neighbours, two on each side if it has them."""
    if place == 0 or not math.isfinite(values[place - 1] + values[place + 1]):
        return grid[place]
    below, here, above = values[place - 1 : place + 2]
    shift = 0.5 * (above - below) / (2 * here - below - above)
    if 2 <= place < len(values) - 2 and math.isfinite(values[place - 2] + values[place + 2]):
        # The peak is lopsided, and a parabola misses its top by enough to cost a step.
        shift = _OFFSETS[np.dot(_QUARTIC, values[place - 2 : place + 3]).argmax()]
    return grid[place] + (grid[1] - grid[0]) * shift
