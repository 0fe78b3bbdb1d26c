"""The expected count, and its slope in each predictor."""

from dataclasses import replace

from countfit.families.base import Family
from countfit.families.inputs import Predictors
from countfit.numerics.arrays import Reals
from countfit.structures.plain import Block

# Central differences with this step keep nine digits.
_STEP = 1e-5


def mean_and_slopes(family: Family, block: Block, predictors: Predictors) -> tuple[Reals, dict[str, Reals]]:
    if family.zeros is None and family.link.name == "log":
        mean, slopes = predictors.mu, {"count": predictors.mu}
    else:
        mean, slopes = family.moments(predictors)[0], {}
        # Only truncation lets the dispersion move the mean.
        for part in family.parts if family.zeros and not family.is_mixture else set(family.parts) - {"dispersion"}:
            eta = getattr(predictors, part)
            step = _STEP * (eta if part == "count" and family.link.positive else 1.0)
            up, down = (family.moments(replace(predictors, **{part: eta + move}))[0] for move in (step, -step))
            slopes[part] = (up - down) / (2 * step)
    return mean, {
        part: slope * (block.sides[part] == 0) if part in block.sides else slope for part, slope in slopes.items()
    }
