"""Profile-likelihood intervals: the values at which a coefficient's likelihood-ratio test just rejects."""

import math
from collections.abc import Callable

import numpy as np

from countfit.data.progress import with_progress
from countfit.design.rows import Rows
from countfit.errors import CountfitError
from countfit.estimation.submodels import Submodels
from countfit.families.inputs import FAR
from countfit.numerics.arrays import Array
from countfit.numerics.tails import critical_value
from countfit.result import Result


def require_likelihood_errors(result: Result) -> None:
    if result.robustness is not None:
        remedy = (
            'name a family, such as family="negbin"'
            if result.spec.is_auto and not result.spec.cov and not result.spec.cluster
            else "fit without cov and cluster"
        )
        raise CountfitError(
            f"A profile interval trusts the family's likelihood, which this fit's standard errors do not: "
            f'{result.robustness.description}. Use ci="wald", which has those errors, or {remedy}.'
        )


def profile_limits(result: Result, rows: Rows, parts: list[str], level: float) -> Array:
    """The lower and the upper limits of these parts' coefficients, as two rows."""
    submodels = Submodels(result, rows)
    # As in R, the normal quantile serves for quasi families too.
    critical = critical_value(level, math.inf)
    coefficients = [
        (part, column, estimate, math.sqrt(variance))
        for part in parts
        for column, (estimate, variance) in enumerate(
            zip(result.coefficients(part), result.coefficient_covariance(part).diagonal(), strict=True)
        )
    ]
    limits = [
        _interval(submodels, *coefficient, critical)
        for coefficient in with_progress(coefficients, "Profile intervals", result.spec.progress)
    ]
    return np.array(limits).reshape(-1, 2).T


def _interval(
    submodels: Submodels, part: str, column: int, estimate: float, error: float, critical: float
) -> list[float]:
    result = submodels.result
    if math.isnan(estimate) or math.isnan(result.scale) or not result.converged:
        return [math.nan, math.nan]
    if part == "dispersion" and not submodels.model.layouts[part].names:
        # A GLM's theta is held for the other coefficients, and its own interval is Wald's.
        return [estimate - critical * error, estimate + critical * error]
    # A change of 1 in the predictor.
    unit = 1.0 / result.parts[part].coordinates.column_reach[column]

    def excess(value: float) -> float:
        """Nearly a straight line on either side of the estimate."""
        loss = submodels.loss(part, {column: value}, nearby=True)[0]
        return math.inf if math.isnan(loss) else math.sqrt(max(2 * loss / result.scale, 0.0)) - critical

    if math.isinf(estimate):
        side = math.copysign(1.0, estimate)
        return sorted([estimate, _one_sided(excess, side * unit, bool(result.parts[part].coordinates.centres.any()))])
    first = critical * (error if error > 0 else unit)
    farthest = max(FAR * unit, 20 * first)
    return [
        _root(excess, estimate, -critical, side * min(first, max(5 * unit, first / 20)), farthest) for side in (-1, 1)
    ]


def _one_sided(excess: Callable[[float], float], outwards: float, may_be_far: bool) -> float:
    """The finite limit of an infinite estimate: walk out until the test accepts, then back to where it rejects."""
    value = 0.0
    for _ in range(30 if may_be_far else 10):
        if (inside := excess(value)) < 0:
            return _root(excess, value, inside, -outwards - value / 2, FAR * abs(outwards) + 2 * abs(value))
        value = 2 * value + outwards
    return math.nan


def _root(excess: Callable[[float], float], origin: float, at_origin: float, step: float, farthest: float) -> float:
    """Where `excess`, negative at `origin`, first reaches 0 in the direction of `step`: secants inside a bracket."""
    low, high = 0.0, math.inf
    last, at_last, here = 0.0, at_origin, 1.0
    for attempt in range(100):
        value = excess(origin + here * step)
        low, high = (here, high) if value < 0 else (low, here)
        secant = here - value * (here - last) / (value - at_last) if value != at_last else math.nan
        if abs(value) < 1e-5 and abs(secant - here) < 1e-4 * here:
            return origin + secant * step
        if math.isinf(high) and low * abs(step) > farthest:
            return math.copysign(math.inf, step)
        if high - low < 1e-9 * low:
            break
        last, at_last = here, value
        if math.isinf(high):
            here = min(secant, 4 * low) if secant > low else 4 * low
        else:
            here = secant if low < secant < high and attempt % 6 != 5 else (low + high) / 2
    return origin + here * step
