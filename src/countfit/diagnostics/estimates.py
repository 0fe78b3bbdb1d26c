"""Findings about estimates that are no ordinary numbers: collinear, infinite, on an edge, or unfinished."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from countfit.data.sums import Citation, Extremes
from countfit.errors import listed
from countfit.estimation.estimate import Estimate
from countfit.findings import Finding
from countfit.result import Part, Result
from countfit.structures.plain import Model

_HURDLE_REFERENCE = (
    " This part sees only rows with events. If the reference level has none, nothing can be compared with it: "
    "choose another with reference=."
)


def collinear(fit: Estimate) -> Iterator[Finding]:
    result = fit.result
    for name, part in result.parts.items():
        aliased = part.coordinates.aliased
        if name == "count" and (unseen := _hidden_by_zeros(result)):
            yield unseen
            if len(aliased) == 1 and not result.family.is_mixture:
                # That is the column which the missing level makes redundant.
                continue
        if aliased:
            reasons = listed(
                [_dependence(result, part, column) for column in aliased[:4]] + [""] * (len(aliased) - 4), most=4
            )
            subject = "this coefficient, so it is" if len(aliased) == 1 else "these coefficients, so they are"
            yield Finding(
                "collinear",
                "warning",
                f"The data cannot identify {subject} NaN{_in_part(result, name)}: {reasons}. "
                "The other estimates are those of the model without them. Drop a redundant term, or merge levels."
                + _HURDLE_REFERENCE
                * (name == "count" and "zero" in result.parts and not result.family.is_mixture),
            )


def _hidden_by_zeros(result: Result) -> Finding | None:
    """Count coefficients that are NaN because the rows that would settle them all went to the zero part."""
    part = result.parts["count"]
    if "zero" not in result.parts or part.coordinates.directions or not result.parts["zero"].coordinates.directions:
        return None
    open_ended = [part.names[column] for column, value in sorted(part.irregular.items()) if math.isnan(value)]
    if len(open_ended) <= part.coordinates.n_aliased:
        return None
    return Finding(
        "collinear",
        "warning",
        f"The count part's estimate is NaN for {listed(open_ended)}: the zero part accounts for a level with only "
        "zeros, which leaves no counts to compare with. If that is the reference level, choose another with "
        "reference=.",
    )


def _dependence(result: Result, part: Part, column: int) -> str:
    coordinates = part.coordinates
    null = coordinates.nulls[column]
    others = [
        part.names[other] for other in np.flatnonzero(null) if other != column and part.names[other] != "Intercept"
    ]
    if result.encoding.formula.absorbs:
        return f"{part.names[column]} follows from {listed([*others, 'the absorbed groups'], most=4)}"
    if others:
        return f"{part.names[column]} is a combination of {listed(others, most=3)}"
    is_zero = np.count_nonzero(null) == 1 and coordinates.centres[column] == 0
    return f"{part.names[column]} is {'0' if is_zero else 'the same'} in every row"


def limits(fit: Estimate) -> Iterator[Finding]:
    """A finding for each part in which some rows' predictors have run to infinity."""
    family = fit.result.family
    for name, part in fit.result.parts.items():
        if not part.coordinates.directions:
            continue
        sides = _rows_by_side(fit.model, name)
        everywhere = next((side for side, rows in sides.items() if rows.count == rows.n_rows), 0)
        if everywhere and name == "dispersion" and family.dispersion is not None:
            is_plain = everywhere == family.dispersion.plain_side and family.plain is not None
            limit = (
                f"This is the {family.plain.title} fit" if is_plain and family.plain else "This is that limiting model"
            )
            yield Finding(
                "boundary",
                "note" if is_plain else "warning",
                f"The best {family.dispersion.name} is {'infinite' if everywhere > 0 else '0'}: "
                f"{family.limit_meaning(name, everywhere)}. {limit}.",
            )
        elif everywhere < 0 and name == "zero" and family.is_mixture:
            message = (
                f"There are no more zeros than the count part explains, so this is the {family.untreated.title} fit."
            )
            yield Finding("boundary", "note", message)
        else:
            yield _separation(fit, name, sides)


def _rows_by_side(model: Model, name: str) -> dict[int, Citation]:
    def of_part(part: Model) -> dict[int, Citation]:
        sides = part.sides(name)
        return {side: part.rows.selection.citation(sides == side) for side in (-1, 0, 1)}

    return model.over(of_part)


def _separation(fit: Estimate, name: str, sides: dict[int, Citation]) -> Finding:
    part, family = fit.result.parts[name], fit.result.family
    estimates = [
        f"{part.names[column]} ({'no definite sign' if math.isnan(value) else value})"
        for column, value in sorted(part.irregular.items())
        if column not in part.coordinates.aliased
    ]
    cited = {side: str(sides[side]) for side in (-1, 1) if sides[side]}
    groups = [f"{family.limit_meaning(name, side)} ({rows})" for side, rows in cited.items()]
    if not estimates and fit.result.effects is not None:
        message = (
            f"Together the absorbed effects single out rows where {groups[0]}. Those rows are predicted at 0, and say "
            "nothing about the ratios."
        )
        return Finding("separation", "note", message, citations=tuple(cited.values()))
    remedy = "Merge the level with a neighbour or drop the term, or report it as it is."
    if 0 in part.irregular and sides[0] and any("[T." in part.names[column] for column in part.irregular):
        remedy = "To compare the other levels, choose another reference level with reference=."
    return Finding(
        "boundary" if name == "dispersion" else "separation",
        "warning",
        f"No finite estimate exists for {listed(estimates)}{_in_part(fit.result, name)}, because the predictors "
        f"single out rows where {' and rows where '.join(groups)}. Those rows are predicted at that limit, and "
        f"the other estimates stand. {remedy}",
        citations=tuple(cited.values()),
    )


def _in_part(result: Result, name: str) -> str:
    return f" in the {name} part" if "zero" in result.parts or name != "count" else ""


def improper_distribution(fit: Estimate) -> Iterator[Finding]:
    family = fit.result.family
    if family.is_glm or family.dispersion is None or family.dispersion.plain_side:
        return
    predictors_of = fit.model.at(fit.result.parameters)

    def of_part(part: Model) -> list[Any]:
        stray = part.per_row(lambda block: family.stray_mass(predictors_of(block)))
        return [part.rows.selection.citation(stray > 0.01), Extremes.of(stray)]

    improper, stray = fit.model.over(of_part)
    if improper:
        cited = str(improper)
        yield Finding(
            "boundary",
            "warning",
            f"With such small and regular counts the {family.title} formula is no distribution: its probabilities "
            f"miss a sum of 1 by {f'up to {stray.high:.0%}' if stray.high < 1 else 'far'} ({cited}). "
            'Use family="compoisson".',
            {"family": "compoisson"},
            (cited,),
        )


def link_boundary(fit: Estimate) -> Iterator[Finding]:
    result, model = fit.result, fit.model
    if not result.family.link.positive:
        return
    predictors_of = model.at(result.parameters)
    least = 1e-6 * model.rows.mean_count
    if on_edge := model.citation(lambda block: result.family.untreated.moments(predictors_of(block))[0] < least):
        cited = str(on_edge)
        yield Finding(
            "boundary",
            "warning",
            f"The {result.family.link.name} link would need negative means to fit better, so the fitted mean is "
            f"held at 0 ({cited}). Standard errors and tests do not hold on such "
            "an edge. The log link has none.",
            {"link": "log"},
            (cited,),
        )


def not_converged(fit: Estimate) -> Iterator[Finding]:
    result = fit.result
    if not result.converged:
        yield Finding(
            "not_converged",
            "warning",
            "The search stopped before it reached a maximum, so none of these numbers can be trusted. "
            "Try a simpler model, or other starting values with start=.",
        )
