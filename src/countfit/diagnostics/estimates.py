"""Findings about estimates that are no ordinary numbers: collinear, infinite, on an edge, or unfinished."""

import math
from collections.abc import Iterator

import numpy as np

from countfit.errors import listed
from countfit.findings import Finding
from countfit.result import Part, Result
from countfit.structures.plain import Model


def collinear(result: Result, model: Model) -> Iterator[Finding]:
    for part in result.parts.values():
        if aliased := part.coordinates.aliased:
            reasons = listed([_dependence(part, column) for column in aliased[:4]] + [""] * (len(aliased) - 4), most=4)
            subject = "this coefficient, so it is" if len(aliased) == 1 else "these coefficients, so they are"
            yield Finding(
                "collinear",
                "warning",
                f"The data cannot identify {subject} NaN: {reasons}. The other estimates are those of the model "
                "without them. Drop a redundant term, or merge levels.",
            )


def _dependence(part: Part, column: int) -> str:
    coordinates = part.coordinates
    null = coordinates.nulls[column]
    others = [
        part.names[other] for other in np.flatnonzero(null) if other != column and part.names[other] != "Intercept"
    ]
    if others:
        return f"{part.names[column]} is a combination of {listed(others, most=3)}"
    is_zero = np.count_nonzero(null) == 1 and coordinates.centres[column] == 0
    return f"{part.names[column]} is {'0' if is_zero else 'the same'} in every row"


def separation(result: Result, model: Model) -> Iterator[Finding]:
    part = result.parts["count"]
    if not part.coordinates.directions:
        return
    separated = model.per_row(lambda block: block.sides["count"]) != 0
    aliased = part.coordinates.aliased
    estimates = [
        f"{part.names[column]} ({'no definite sign' if math.isnan(value) else value})"
        for column, value in part.irregular.items()
        if column not in aliased
    ]
    yield Finding(
        "separation",
        "warning",
        f"No finite estimate exists for {listed(estimates)}, because the predictors single out rows that have "
        f"no events ({model.rows.selection.cite(separated)}). Those rows are predicted at 0, and the other "
        "estimates stand. Merge the level with a neighbour, or report it as having no events.",
    )


def dispersion_boundary(result: Result, model: Model) -> Iterator[Finding]:
    if "dispersion" in result.parts and result.parts["dispersion"].coordinates.directions:
        yield Finding(
            "boundary",
            "note",
            "The counts vary no more than Poisson counts would, so theta is infinite and this is the Poisson fit.",
        )


def link_boundary(result: Result, model: Model) -> Iterator[Finding]:
    if not result.family.link.positive:
        return
    predictors_of = model.at(result.parameters)
    means = model.per_row(lambda block: result.family.moments(predictors_of(block))[0])
    if (on_edge := means < 1e-6 * model.rows.mean_count).any():
        yield Finding(
            "boundary",
            "warning",
            f"The {result.family.link.name} link would need negative means to fit better, so the fitted mean is "
            f"held at 0 in {model.rows.selection.cite(on_edge)}. Standard errors and tests do not hold on such "
            "an edge. The log link has none.",
        )


def not_converged(result: Result, model: Model) -> Iterator[Finding]:
    if not result.converged:
        yield Finding(
            "not_converged",
            "warning",
            "The search stopped before it reached a maximum, so none of these numbers can be trusted. "
            "Try a simpler model, or other starting values with start=.",
        )
