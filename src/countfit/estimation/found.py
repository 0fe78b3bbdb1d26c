"""What a search ends with, however its rows get their predictors."""

import math
from dataclasses import dataclass, field

import numpy as np

from countfit.estimation.infinite import infinite_coefficients
from countfit.estimation.inflation import Rivals
from countfit.findings import Finding
from countfit.numerics.arrays import Array
from countfit.structures.effects import Effects
from countfit.structures.plain import Model


@dataclass(frozen=True)
class Found:
    model: Model
    point: Array
    # The inverse of the information.
    covariance: Array
    # By part and column: the coefficients that are infinite or NaN.
    irregular: dict[str, dict[int, float]]
    pearson: float
    # The degrees of freedom that the fit has used up, each row at a limit counting as one.
    n_spent: int
    converged: bool
    rivals: Rivals = field(default_factory=Rivals)
    effects: Effects | None = None
    findings: tuple[Finding, ...] = ()


def irregular_coefficients(model: Model, part: str) -> dict[int, float]:
    coordinates = model.coordinates[part]
    open_ended = list(coordinates.aliased)
    if part == "count" and "zero" in model.designs and not model.family.is_mixture:
        # A hurdle's count part has no rows of a level with only zeros. Were that the reference, dropping
        # the last level would silently make it the reference instead.
        for null in (coordinates.nulls[column] for column in coordinates.aliased):
            if _is_felt(model, null):
                open_ended += np.flatnonzero(
                    np.abs(coordinates.uncentred(null)) * coordinates.column_reach > 1e-7
                ).tolist()
    return dict.fromkeys(open_ended, math.nan) | infinite_coefficients(model, part)


def _is_felt(model: Model, null: Array) -> bool:
    """Whether some row of zeros tells the columns apart."""
    slots = model.designs["count"].column_slots(null / np.abs(null * model.coordinates["count"].column_reach).max())
    return bool(model.total(lambda block: np.sum(np.abs(block.matrices["count"].times(slots)) > 1e-5)))
