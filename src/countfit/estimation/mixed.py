"""The search with random effects: a start from plain fits, the climb, and the limits that it may drift to."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from countfit.design.encoding import Encoding
from countfit.design.rows import Rows
from countfit.design.spec import ModelSpec
from countfit.errors import CountfitError
from countfit.estimation.climb import PATIENCE
from countfit.estimation.found import Found, irregular_coefficients
from countfit.estimation.identify import without_collinear_columns
from countfit.estimation.limits import Limit, limit_ahead
from countfit.estimation.modes import group_effects, unknown_variances
from countfit.estimation.search import find_peak
from countfit.estimation.starts import neutral_start, with_constant
from countfit.families.base import Family
from countfit.numerics.arrays import Array
from countfit.numerics.linalg import inverse
from countfit.solver.newton import Evaluation, Need, Solution, Status, maximise
from countfit.solver.secant import Secant
from countfit.structures.effects import Effects, GroupEffects
from countfit.structures.laplace import Laplace
from countfit.structures.likelihood import Closing, Likelihood
from countfit.structures.plain import Model
from countfit.structures.random import RandomDesign

# A standard deviation that moves the predictor by less than this is 0.
_NEGLIGIBLE = 1e-4


@dataclass(frozen=True)
class _Top:
    laplace: Laplace
    point: Array
    value: float
    converged: bool


def mixed(spec: ModelSpec, family: Family, encoding: Encoding, rows: Rows) -> Found:
    design = RandomDesign(encoding, rows)
    if (spec.quadrature or 1) > 1 and len(design.columns) > 1:
        raise CountfitError("quadrature is for a single scalar effect, and a category makes several. Leave it out.")
    top = _climb(*_start(spec, family, encoding, rows, design))
    point, curvature = _settled(top)
    sizes, ways = np.linalg.eigh(curvature / np.outer(top.laplace.reach, top.laplace.reach))
    if top.converged and sizes[0] < -1e-3:
        # A variance of 0 is always level, so a climb can end there by mistake.
        again = _climb(top.laplace, point + 0.3 * ways[:, 0] / top.laplace.reach)
        if again.value > top.value:
            top = again
            point, curvature = _settled(top)

    model, mode = top.laplace.model, top.laplace.mode(point)
    assert mode is not None
    free = np.flatnonzero(np.append(np.ones(model.size), _is_interior(design, point[model.size :])))
    covariance = np.zeros_like(curvature)
    covariance[np.ix_(free, free)] = inverse(curvature[np.ix_(free, free)])
    groups = group_effects(model, design, mode, point[model.size :], covariance[model.size :, model.size :], encoding)
    given = Model.build(family, replace(rows, shift=mode.shift), encoding.layouts, model.coordinates)
    closing = Likelihood(given).evaluate(point[: model.size], Need.CLOSING)
    assert isinstance(closing, Closing)
    # Shrunken effects cost less than a degree of freedom each.
    n_effective = np.einsum(
        "ij,ij,j->", mode.entries, mode.system.at_own_places(), mode.rows.curvature["count", "count"]
    )
    return Found(
        given,
        point[: model.size],
        covariance[: model.size, : model.size],
        {part: irregular_coefficients(given, part) for part in model.designs},
        closing.pearson,
        closing.n_certain + model.size + round(n_effective),
        top.converged and bool(np.isfinite(covariance).all()),
        effects=Effects(groups, design.size, top.value, _level_variance(groups) * (not family.is_bounded)),
    )


def _start(
    spec: ModelSpec, family: Family, encoding: Encoding, rows: Rows, design: RandomDesign
) -> tuple[Laplace, Array]:
    """The effects under the plain family, and then the whole model with those effects held."""
    plain = find_peak(family.untreated.plain or family.untreated, rows, encoding.layouts)[0]
    laplace, sds, shift = Laplace(plain.model, design), np.full(len(design.columns), 0.6), None
    if (mode := laplace.mode(np.append(plain.solution.point, design.start(sds)))) is not None:
        shift = mode.shift
        for slot in design.slots.values():
            squares = mode.unknowns[slot.unknowns].reshape(-1, slot.n_levels) ** 2
            # Each effect counts as far as the data have pinned it down.
            learned = 1 - np.einsum("iin->in", unknown_variances(design, mode, slot))
            sds[slot.columns] *= np.sqrt(squares.sum(axis=1) / np.maximum(learned.sum(axis=1), 1e-9)).clip(0.25, 8.0)
    held = find_peak(family, replace(rows, shift=shift), encoding.layouts, spec.start)[0]
    model = Model.build(family, rows, encoding.layouts, held.model.coordinates)
    model, point = _off_the_edges(model, held.solution.point)
    return Laplace(model, design, spec.quadrature or 1), np.append(point, design.start(sds))


def _off_the_edges(model: Model, point: Array) -> tuple[Model, Array]:
    """Held effects hide dispersion and excess zeros that the whole model may have, so neither starts at a limit."""
    family = model.family
    doubtful = ["dispersion", *["zero"] * family.is_mixture]
    stuck = [part for part in doubtful if part in model.designs and model.coordinates[part].directions]
    if not stuck:
        return model, point
    fresh = Model.build(family, model.rows, model.layouts)
    fresh = fresh.with_coordinates(without_collinear_columns(fresh, None))
    freed = model.with_coordinates({part: fresh.coordinates[part] for part in stuck})
    centred = model.centred(point)
    if np.abs(centred["count"] * model.coordinates["count"].column_reach).max(initial=0.0) > 50:
        # At the log-series limit, the count part has gone along with theta.
        centred["count"] = freed.centred(neutral_start(freed))["count"]
    point = freed.point(centred)
    for part in stuck:
        grid = family.dispersion_grid(model.rows.mean_count)
        point = with_constant(freed, point, part, -2.5 if part == "zero" else grid[2 * len(grid) // 3])
    return freed, point


def _climb(laplace: Laplace, start: Array) -> _Top:
    objective, patience = Secant(laplace.value_and_gradient, laplace.reach), PATIENCE / 5
    while True:
        top = maximise(objective, start, drift_gain=patience)
        if top.gain == math.inf:
            raise CountfitError(
                "No random effects were found under which every count is possible. Try a simpler family."
            )
        if top.status is not Status.DRIFTING or top.gain < 1e-12:
            return _Top(laplace, top.point, top.evaluation.value, top.status is Status.CONVERGED or top.gain < 1e-9)
        for limit in _limits(laplace, top):
            limited = Laplace(limit.model, laplace.design, laplace.n_nodes, laplace.unknowns)
            there = np.append(limit.start, top.point[laplace.model.size :])
            if limited.value_and_gradient(there)[0] > top.evaluation.value - 0.01:
                peak = _climb(limited, there)
                if peak.value > top.evaluation.value - 1e-7 and _is_approached_from_below(laplace, limit, peak):
                    return peak
        start, patience = top.point, min(top.gain, patience) / 10


def _limits(laplace: Laplace, drift: Solution) -> Iterator[Limit]:
    """Separation does not depend on the effects, and the start has found it. The other parts may still drift."""
    model = laplace.model
    for part, place in model.places.items():
        step = np.zeros(model.size)
        step[place] = drift.step[place]
        if part != "count" and np.abs(step * laplace.likelihood.reach).max() > 0.1:
            alone = Solution(drift.point[: model.size], drift.status, Evaluation(-math.inf, step), step, drift.gain)
            if (limit := limit_ahead(model, alone)) is not None:
                yield limit


def _is_approached_from_below(laplace: Laplace, limit: Limit, peak: _Top) -> bool:
    limited = peak.laplace.model
    probe = {part: centred + limit.way_back[part] for part, centred in limited.centred(peak.point).items()}
    further = {
        part: each
        for part, each in limited.coordinates.items()
        if len(each.directions) > len(limit.model.coordinates[part].directions)
    }
    # A second limit, reached from the first, stays.
    model = laplace.model.with_coordinates(further)
    on_the_way = Laplace(model, laplace.design, laplace.n_nodes, peak.laplace.unknowns)
    return (
        not on_the_way.value_and_gradient(np.append(model.point(probe), peak.point[limited.size :]))[0]
        > peak.value + 1e-7
    )


def _settled(top: _Top) -> tuple[Array, Array]:
    """The point with its negligible variances at 0, and the curvature there."""
    laplace, point = top.laplace, top.point.copy()
    variances = point[laplace.model.size :]
    variances[np.abs(variances) < _NEGLIGIBLE] = 0.0
    gradient = laplace.value_and_gradient(point)[1]
    return point, np.nan_to_num(Secant(laplace.value_and_gradient, laplace.reach).differenced(point, gradient))


def _is_interior(design: RandomDesign, parameters: Array) -> Array:
    """Entries beneath a 0 on the factor's diagonal are not identified, nor is the shape of a map with no effect."""
    diagonal = design.factor(parameters).diagonal()
    is_live = diagonal[design.free[1]] != 0
    return np.append(is_live, [diagonal[-1] != 0] * (design.size - len(is_live)))


def _level_variance(groups: tuple[GroupEffects, ...]) -> float:
    """Averaging over an intercept adds half its variance to the log mean, and that variance is an estimate."""
    return float(
        sum(
            np.nansum(group.covariance[0, 0] * group.sd_errors[0] ** 2)
            for group in groups
            if group.covariance is not None and group.sd_errors is not None
        )
    )
