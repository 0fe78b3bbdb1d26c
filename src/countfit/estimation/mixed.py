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
from countfit.structures.effects import Effects
from countfit.structures.laplace import Laplace
from countfit.structures.likelihood import Closing, Likelihood
from countfit.structures.plain import Model
from countfit.structures.random import RandomDesign

# A standard deviation that moves the predictor by less than this is 0.
_NEGLIGIBLE = 1e-4
# Groups with fewer rows than this on average are tiny.
_TINY = 4


@dataclass(frozen=True)
class _Top:
    laplace: Laplace
    point: Array
    value: float
    converged: bool


def _merit(top: _Top) -> tuple[bool, float]:
    """Where Laplace's approximation breaks down it runs to infinity, so a peak beats any point that is not one."""
    return top.converged, top.value


def mixed(spec: ModelSpec, family: Family, encoding: Encoding, rows: Rows) -> Found:
    design = RandomDesign(encoding, rows)
    if (spec.quadrature or 1) > 1 and len(design.columns) > 1:
        raise CountfitError("quadrature is for a single scalar effect, and a category makes several. Leave it out.")
    top = _best_climb(spec, family, encoding, rows, design)
    point, curvature = _settled(top)
    sizes, ways = np.linalg.eigh(curvature / np.outer(top.laplace.reach, top.laplace.reach))
    if top.converged and sizes[0] < -1e-3:
        # A variance of 0 is always level, so a climb can end there by mistake.
        again = _climb(top.laplace, point + 0.3 * ways[:, 0] / top.laplace.reach)
        if _merit(again) > _merit(top):
            top = again
            point, curvature = _settled(top)

    model, mode = top.laplace.model, top.laplace.mode(point)
    if mode is None or (not top.converged and mode.leverages().min() < -1):
        raise _breakdown(spec, family, design)
    free = np.flatnonzero(np.append(np.ones(model.size), _is_interior(design, point[model.size :])))
    covariance = np.zeros_like(curvature)
    covariance[np.ix_(free, free)] = inverse(curvature[np.ix_(free, free)])
    groups, level_variance = group_effects(
        model, design, mode, point[model.size :], covariance[model.size :, model.size :], encoding
    )
    given = Model.build(family, replace(rows, shift=mode.shift), encoding.layouts, model.coordinates)
    closing = Likelihood(given).evaluate(point[: model.size], Need.CLOSING)
    assert isinstance(closing, Closing)
    return Found(
        given,
        point[: model.size],
        covariance[: model.size, : model.size],
        {part: irregular_coefficients(given, part) for part in model.designs},
        closing.pearson,
        # Shrunken effects cost less than a degree of freedom each.
        closing.n_certain + model.size + round(mode.leverages().sum()),
        top.converged and bool(np.isfinite(covariance).all()),
        effects=Effects(groups, design.size, top.value, level_variance * (not family.is_bounded)),
    )


def _breakdown(spec: ModelSpec, family: Family, design: RandomDesign) -> CountfitError:
    can_be_exact = len(design.columns) == 1 and spec.neighbours is None and not spec.quadrature
    remedies = ["quadrature=25"] * can_be_exact + ['zeros="hurdle"'] * family.is_mixture
    remedies += ['family="negbin"'] * (family.name != "negbin" and not family.is_bounded)
    return CountfitError(
        "The random effects cannot be integrated out: under this family, the few counts of some groups fit very "
        f"different effects equally well. Try {' or '.join([*remedies, 'fewer random effects'])}."
    )


def _best_climb(spec: ModelSpec, family: Family, encoding: Encoding, rows: Rows, design: RandomDesign) -> _Top:
    """Effects of tiny groups compete with dispersion and with excess zeros, and each may have a peak of its own."""
    top = _climb(*_possible(*_start(spec, family, encoding, rows, design)))
    has_rival = "dispersion" in top.laplace.model.designs or family.is_mixture
    if top.converged and not (has_rival and len(rows) < _TINY * max(map(len, encoding.groupings))):
        return top
    alone = find_peak(family, rows, encoding.layouts, spec.start)[0]
    model, point = _off_the_edges(alone.model, alone.solution.point)
    point = np.append(point, design.start(np.full(len(design.columns), 0.2)))
    return max(top, _climb(*_possible(Laplace(model, design, top.laplace.n_nodes), point)), key=_merit)


def _possible(laplace: Laplace, point: Array) -> tuple[Laplace, Array]:
    """Held effects can make counts look underdispersed, which rules some of them out once the effects are let go."""
    model = laplace.model
    if model.family.has_edges and "dispersion" in model.designs and laplace.mode(point) is None:
        point = with_constant(model, point, "dispersion", 0.5)
    return laplace, point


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
    """The start has found separation, but a limit that depends on the dispersion may show only now."""
    model = laplace.model
    for place in model.places.values():
        step = np.zeros(model.size)
        step[place] = drift.step[place]
        if np.abs(step * laplace.likelihood.reach).max() > 0.1:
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
