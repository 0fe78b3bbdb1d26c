"""Maxima at infinity: separated rows, and a dispersion on the edge of its family.

Both show as Newton steps that stay long while they gain less and less. The rows that such a step
moves are sent to their limit, and the columns that only they could identify are dropped. A climb may
also have gone so far that no step shows the way any more; then the point itself does.
"""

from dataclasses import dataclass, replace

import numpy as np

from countfit.estimation.identify import basis_on, basis_on_responsive_rows, without_spent_columns
from countfit.estimation.log_series import carried_along, may_be_log_series
from countfit.numerics.arrays import Array, Reals
from countfit.solver.newton import Solution, noise
from countfit.structures.likelihood import Likelihood
from countfit.structures.plain import Block, Model

# How many of the drift's steps lead to a point that tells a limit from a distant finite peak.
_PROBE = 6.0
# A row has all but reached its limit where its derivatives are below FLAT and its predictor is beyond _OUT,
# which under the cloglog link is far already.
FLAT, _OUT = 1e-8, 2.5


@dataclass(frozen=True)
class Limit:
    model: Model
    start: Array
    # By part: what to add to the limiting model's coefficients for a finite point well on the way there.
    way_back: dict[str, Array]


def limit_ahead(model: Model, drift: Solution) -> Limit | None:
    """The limiting model that a drift points to; None if there is none, or it is no better."""
    # What is finite has all but settled: it moves only as much as the vanishing rows still pull it.
    size = float(np.abs(drift.step * Likelihood(model).reach).max())
    still = min(0.1, max(1e-5, 30 * drift.gain)) * min(size, 1.0)
    point, before = drift.point, model.centred(drift.point)
    way_back = {part: np.zeros_like(centred) for part, centred in before.items()}
    steps = {part: drift.step[place] for part, place in model.places.items()}
    directions = {
        part: found for part, step in steps.items() if (found := _direction(model, part, step, still)) is not None
    }
    is_carried = False
    if "dispersion" in directions and may_be_log_series(model) and model.designs["count"].size:
        falls = np.abs(directions["dispersion"]) @ model.coordinates["dispersion"].column_reach > 0.2
        if falls and (carried := carried_along(model, point, directions["dispersion"])):
            to_limit, per_step = carried
            point = point.copy()
            point[model.places["count"]] += to_limit
            way_back["count"] = model.coordinates["count"].centred(_PROBE * per_step - to_limit)
            directions, is_carried = {"dispersion": directions["dispersion"]}, True
    if not directions:
        return None
    limited = heading(model, directions)
    if not is_carried and not _is_level(limited, point, list(directions)):
        return None
    if not Likelihood(limited).value(point) >= drift.evaluation.value - noise(drift.evaluation.value):
        return None
    limited = without_spent_columns(limited, point)
    for part, coordinates in limited.coordinates.items():
        spent = before[part] - coordinates.without_nulls(before[part])
        way_back[part] += spent + _PROBE * directions.get(part, 0.0)
    return Limit(limited, limited.point(model.centred(point)), way_back)


def limit_reached(model: Model, point: Array, value: float) -> tuple[Model, Array] | None:
    """The limiting model, and its start, if some rows lie so far out at `point` that they no longer respond."""
    limited = model
    for part in Likelihood(model).parts:
        if part == "count" and model.family.link.positive:
            continue
        centred = model.centred(point)[part]
        direction = centred - basis_on_responsive_rows(model, point, part, FLAT).without_nulls(centred)
        length = np.abs(direction) @ model.coordinates[part].column_reach
        if length > 1.0:
            further = heading(limited, {part: direction / length})
            if _is_far_out(limited, further, point, part) and Likelihood(further).value(point) >= value - 1e-6:
                limited = further
    if limited is model:
        return None
    limited = without_spent_columns(limited, point)
    return (limited, limited.point(model.centred(point))) if limited.size < model.size else None


def _is_far_out(model: Model, limited: Model, point: Array, part: str) -> bool:
    """Whether the rows that `limited` sends to a limit are well on their way there."""
    predictors_of = model.at(point)

    def n_near(on_part: Model) -> int:
        outwards = limited.on(on_part.rows).sides(part) * on_part.per_row(
            lambda block: getattr(predictors_of(block), part) * model.family.informs(part, block.counts)
        )
        return int(np.count_nonzero(~((outwards == 0) | (outwards > _OUT))))

    return not model.over(n_near)


def _is_level(limited: Model, point: Array, parts: list[str]) -> bool:
    """Whether the likelihood has levelled off for the rows at a limit. If not, their counts are impossible there."""
    predictors_of = limited.at(point)

    def slopes(block: Block) -> float:
        score = limited.family.derivatives(block.counts, predictors_of(block), 1).score
        # Under a tiny theta the likelihood falls very slowly as a mean grows, but it never stops falling.
        level = {part: np.where((part == "count") & (block.sides[part] > 0), 1e-14, 1e-3) for part in parts}
        return float(sum(np.sum(~(np.abs(score[part]) < level[part]) & (block.sides[part] != 0)) for part in parts))

    return limited.total(slopes) == 0


def heading(model: Model, directions: dict[str, Array]) -> Model:
    """The model with the rows that each direction moves sent to infinity."""
    coordinates = model.coordinates
    return model.with_coordinates(
        {
            part: replace(coordinates[part], directions=(*coordinates[part].directions, direction))
            for part, direction in directions.items()
        }
    )


def is_approached_from_below(model: Model, limit: Limit, limited: Model, top: Solution) -> bool:
    """Whether the limit is a maximum. If a point on the way there is higher, a finite peak was passed."""
    probe = {part: centred + limit.way_back[part] for part, centred in limited.centred(top.point).items()}
    return not Likelihood(model).value(model.point(probe)) > top.evaluation.value + noise(top.evaluation.value)


def _direction(model: Model, part: str, step: Array, still: float) -> Array | None:
    """The share of `step` that leaves unchanged, exactly, each row that it nearly leaves unchanged."""
    design = model.designs[part]
    coordinates = design.coordinates
    if (part == "count" and model.family.link.positive) or np.abs(step) @ coordinates.basis_reach[
        coordinates.kept
    ] < still:
        return None
    centred, slots = coordinates.centred(step), design.slots(step)
    if design.matrix.layout.is_constant:
        return centred

    def stays(block: Block) -> Reals:
        is_finite = block.sides[part] == 0 if part in block.sides else True
        return (
            (np.abs(block.matrices[part].times(slots)) < still) & is_finite & model.family.informs(part, block.counts)
        )

    direction = centred - basis_on(model, part, stays).without_nulls(centred)
    return direction if np.abs(direction) @ coordinates.column_reach > still else None
