"""What a search ends with, however its rows get their predictors."""

import math
from dataclasses import dataclass, field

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
    return dict.fromkeys(model.coordinates[part].aliased, math.nan) | infinite_coefficients(model, part)
