"""Wald tests and intervals, on whichever covariance the fit has."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from countfit.design.options import is_number
from countfit.errors import CountfitError, suggest
from countfit.inference.records import Contrast, Test
from countfit.numerics.arrays import Array, Reals
from countfit.numerics.linalg import cholesky, solve_factored
from countfit.numerics.tails import chi_squared_p, critical_value, f_p, two_sided_p
from countfit.result import Result

COLUMNS = ("estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high")


def wald_columns(estimate: Reals, error: Reals, df: float, level: float) -> Array:
    """A row for each of COLUMNS."""
    statistic = estimate / error
    margin = critical_value(level, df) * error
    return np.array([estimate, error, statistic, two_sided_p(statistic, df), estimate - margin, estimate + margin])


def exponentiated(columns: Array) -> Array:
    columns[[0, 4, 5]] = np.exp(columns[[0, 4, 5]])
    return columns


def require_ratios(result: Result) -> None:
    if result.family.link.ratio is None:
        raise CountfitError(
            f"Under the {result.family.link.name} link a coefficient is no log ratio, so its exponential "
            "means nothing. Leave exponentiate out."
        )


def delta_errors(result: Result, estimates: Array, gradients: Array) -> Array:
    """The delta method, for a row of `gradients` each. What is not finite has no error."""
    variances = np.einsum("ij,ij->i", gradients @ result.covariance, gradients)
    return np.where(np.isfinite(estimates), np.sqrt(np.maximum(variances, 0.0)), np.nan)


def linear(result: Result, name: str, weights: Array, *, strict: bool) -> tuple[float, Array]:
    """A weighted sum of one part's coefficients, and its gradient.

    It may be finite although coefficients in it are not. Unless `strict`, a collinear column that has no
    weight is taken to be absent from the model, as in the table of coefficients.
    """
    part = result.parts[name]
    coordinates = part.coordinates
    centred = weights - weights[:1] * coordinates.centres
    gradient = np.zeros(len(result.parameters))
    gradient[part.place] = centred @ coordinates.centred(np.eye(len(coordinates.kept)))
    value = float(gradient @ result.parameters)
    involved = [column for column in part.irregular if weights[column]]
    if not involved and not strict:
        return value, gradient

    def along(direction: Array) -> float:
        size = np.abs(centred / coordinates.column_reach).max() * np.abs(direction * coordinates.column_reach).max()
        return float(centred @ direction) if abs(centred @ direction) > 1e-6 * size else 0.0

    nulls = list(coordinates.nulls.values())
    collinear = (
        nulls[: coordinates.n_aliased] if strict else [coordinates.nulls[c] for c in coordinates.aliased if weights[c]]
    )
    if any(map(along, collinear)):
        return math.nan, gradient
    if len(involved) == 1 and involved[0] not in coordinates.aliased:
        return weights[involved[0]] * part.irregular[involved[0]], gradient
    if any(map(along, nulls[coordinates.n_aliased :])):
        # The sign is certain only where every infinite coefficient pulls the same way.
        return float(sum(weights[column] * part.irregular[column] for column in involved)) or math.nan, gradient
    return value, gradient


def contrast(result: Result, weights: Mapping[str, float], part: str, exponentiate: bool, level: float) -> Contrast:
    names = result.parts[part].names
    if not isinstance(weights, Mapping) or not all(map(is_number, weights.values())) or not any(weights.values()):
        raise CountfitError(
            f"A contrast maps terms to weights that are not all 0, as in contrast({{{names[-1]!r}: 1}})."
        )
    vector = np.zeros(len(names))
    for term, weight in weights.items():
        if term not in names:
            raise CountfitError(f"The {part} part has no term {term!r}. {suggest(str(term), names, 'terms')}")
        vector[names.index(term)] = weight
    if exponentiate and part == "count":
        require_ratios(result)
    value, gradient = linear(result, part, vector, strict=False)
    estimates = np.array([value])
    columns = wald_columns(estimates, delta_errors(result, estimates, gradient[None]), result.test_df, level)
    if exponentiate:
        exponentiated(columns)
    estimate, error, statistic, p_value, low, high = columns[:, 0].tolist()
    return Contrast(
        "Ratio" if exponentiate else "Contrast", estimate, error, statistic, p_value, low, high, level, exponentiate
    )


def wald_statistic(result: Result, constraints: Array, gaps: Array) -> float:
    """NaN where the covariance is singular in these directions, as with fewer clusters than coefficients."""
    if not len(gaps):
        return 0.0
    factor = cholesky(constraints @ result.covariance @ constraints.T, 1e-11)
    return math.nan if factor is None else float(gaps @ solve_factored(factor, gaps))


def columns_statistic(result: Result, columns: Mapping[str, Sequence[int]]) -> tuple[float, int]:
    """Wald's statistic for these coefficients all being 0, and how many are identified. NaN if one is infinite."""
    constraints, is_finite = [np.zeros((0, len(result.parameters)))], True
    for name, chosen in columns.items():
        part = result.parts[name]
        chosen = [column for column in chosen if column not in part.coordinates.aliased]
        is_finite &= not any(column in part.irregular for column in chosen)
        constraints.append(np.zeros((len(chosen), len(result.parameters))))
        constraints[-1][:, part.place] = part.coordinates.raw(np.eye(len(part.coordinates.kept)))[chosen]
    stacked = np.concatenate(constraints)
    return wald_statistic(result, stacked, stacked @ result.parameters) if is_finite else math.nan, len(stacked)


def wald_test(result: Result, statistic: float, df: int) -> Test:
    """Where single coefficients are tested on t, several are on F."""
    if not df or math.isnan(statistic):
        return Test("wald", math.nan, df, math.nan)
    if math.isinf(result.test_df):
        return Test("wald", statistic, df, chi_squared_p(statistic, df))
    return Test("wald", statistic, df, f_p(statistic / df, df, result.test_df), result.test_df)


def likelihood_test(result: Result, gain: float, df: int) -> Test:
    """From twice the gain in log-likelihood. `result` is the larger model, whose dispersion a quasi family uses."""
    if result.family.has_likelihood:
        return Test("chisq", max(gain, 0.0), df, chi_squared_p(gain, df) if df else math.nan)
    statistic = max(gain, 0.0) / df / result.scale if df else math.nan
    return Test("F", statistic, df, f_p(statistic, df, result.test_df), result.test_df)
