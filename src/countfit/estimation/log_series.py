"""The limit of a truncated model in which mean and theta vanish together, and only their ratio is left.

The dispersion goes to its limit like any other. The count part stays free, and is carried along with it.
"""

from collections.abc import Callable

import numpy as np

from countfit.families.inputs import FAR
from countfit.numerics.arrays import Array, Reals
from countfit.numerics.linalg import inverse
from countfit.structures.plain import Block, Model


def may_be_log_series(model: Model) -> bool:
    family = model.family
    return family.zeros is not None and not family.is_mixture and family.untreated.has_log_series_limit


def carried_along(model: Model, point: Array, direction: Array) -> tuple[Array, Array] | None:
    """How the count parameters follow the rows whose theta falls in a direction: to the limit, and per step."""
    slots, predictors_of = model.designs["dispersion"].column_slots(direction), model.at(point)

    def fall(block: Block) -> Reals:
        move = block.matrices["dispersion"].times(slots)
        return move * (move < -1e-6) * (block.sides.get("dispersion", 0) == 0)

    per_step = _count_parameters(model, fall)
    if np.abs(per_step).max(initial=0.0) == 0:
        return None
    return _count_parameters(model, lambda b: (fall(b) < 0) * (-FAR - predictors_of(b).dispersion)), per_step


def carried_directions(model: Model) -> list[Array]:
    """At such a limit: the centred direction in which the count part has gone, then those that are left open."""
    if not may_be_log_series(model) or not model.coordinates["dispersion"].directions:
        return []
    design = model.designs["dispersion"]

    def following(move: Callable[[Block], Reals]) -> Array:
        parameters = _count_parameters(model, lambda block: move(block) * (block.sides["dispersion"] < 0))
        return model.coordinates["count"].centred(parameters)

    def following_null(null: Array) -> Array:
        return following(lambda block: block.matrices["dispersion"].times(design.column_slots(null)))

    nulls = list(design.coordinates.nulls.values())[design.coordinates.n_aliased :]
    return [following(lambda block: -1.0), *map(following_null, nulls)]


def _count_parameters(model: Model, target: Callable[[Block], Reals]) -> Array:
    """Those whose predictor comes nearest to `target`, in the rows where it matters."""

    def matters(block: Block) -> Reals:
        return model.family.informs("count", block.counts) & (block.sides.get("count", 0) == 0)

    totals = model.total(lambda block: block.matrices["count"].totals(block.filled(target(block) * matters(block))))
    return np.nan_to_num(inverse(model.gram("count", matters)[0]) @ model.designs["count"].gathered(totals))
