"""Maxima at infinity: separated rows, and a dispersion on the edge of its family.

Both show as Newton steps that stay long while they gain less and less. The rows that such a step
moves are sent to their limit, and the columns that only they could identify are dropped.
"""

from dataclasses import replace

import numpy as np

from countfit.design.coordinates import Coordinates
from countfit.estimation.identify import basis_on, without_spent_columns
from countfit.numerics.arrays import Array, Reals
from countfit.solver.newton import Solution, noise
from countfit.structures.likelihood import Likelihood
from countfit.structures.plain import Block, Model


def limit_ahead(model: Model, drift: Solution) -> tuple[Model, Array] | None:
    """The limiting model that a drift points to, and a start in it; None if the limit is no better."""
    # What is finite has all but settled: it moves only as much as the vanishing rows still pull it.
    still = min(0.1, max(1e-5, 30 * drift.gain))
    changed = {}
    for part, design in model.designs.items():
        direction = _direction(model, part, drift.step[model.places[part]], still)
        if direction is not None:
            changed[part] = replace(design.coordinates, directions=(*design.coordinates.directions, direction))
    if not changed:
        return None
    limited = model.with_coordinates(changed)
    if not Likelihood(limited).value(drift.point) >= drift.evaluation.value - noise(drift.evaluation.value):
        return None
    limited = without_spent_columns(limited, drift.point)
    return limited, limited.point(model.centred(drift.point))


def is_approached_from_below(model: Model, drift: Solution, limited: Model, top: Solution) -> bool:
    """Whether the limit is a maximum. If points on the way there are higher, a finite peak was passed."""
    before, after = model.centred(drift.point), limited.centred(top.point)
    probe = {}
    for part, design in limited.designs.items():
        coordinates = design.coordinates
        probe[part] = after[part] + before[part] - coordinates.without_nulls(before[part])
        for direction in coordinates.directions[len(model.designs[part].coordinates.directions) :]:
            probe[part] = probe[part] + 6 * direction
    return not Likelihood(model).value(model.point(probe)) > top.evaluation.value + noise(top.evaluation.value)


def _direction(model: Model, part: str, step: Array, still: float) -> Array | None:
    """The share of `step` that leaves unchanged, exactly, each row that it nearly leaves unchanged."""
    design = model.designs[part]
    coordinates = design.coordinates
    if (part == "count" and model.family.link.positive) or np.abs(step) @ coordinates.basis_reach[
        coordinates.kept
    ] < still:
        return None
    centred, slots = coordinates.centred(step), design.slots(step)
    if design.matrix.layout.is_constant:
        return centred

    def stays(block: Block) -> Reals:
        is_finite = block.sides[part] == 0 if part in block.sides else True
        return (
            (np.abs(block.matrices[part].times(slots)) < still) & is_finite & model.family.informs(part, block.counts)
        )

    direction = centred - basis_on(model, part, stays).without_nulls(centred)
    return direction if np.abs(direction) @ coordinates.column_reach > still else None


def infinite_coefficients(model: Model, part: str) -> dict[int, float]:
    """By column: -inf or inf, or NaN where the data leave even the sign open. Finite ones are absent."""
    coordinates = model.designs[part].coordinates
    nulls = list(coordinates.nulls.values())[coordinates.n_aliased :]
    if not nulls:
        return {}
    loadings = np.array([_raw(coordinates, null) for null in nulls]).T
    signs = np.zeros(len(loadings))
    for direction in coordinates.directions:
        signs = np.where(signs == 0, np.sign(_raw(coordinates, direction)), signs)
    pushes = _pushes(model, part, nulls) if len(nulls) > 1 and signs.any() else None
    return {
        int(column): signs[column] * np.inf if _is_forced(pushes, signs[column] * loadings[column]) else np.nan
        for column in np.flatnonzero(loadings.any(axis=1))
    }


def _raw(coordinates: Coordinates, centred: Array) -> Array:
    """A direction in raw coefficients, with rounding error set to zero."""
    raw = coordinates.uncentred(centred)
    effects = np.abs(centred) * coordinates.column_reach
    raw[1:] *= effects[1:] > 1e-7 * effects.max()
    shift = np.abs(coordinates.centres) @ np.abs(centred)
    raw[0] *= abs(raw[0]) * coordinates.column_reach[0] > 1e-7 * effects.max() + 1e-12 * shift
    return raw


def _pushes(model: Model, part: str, nulls: list[Array]) -> Array:
    """For each distinct row at a limit, how far each null vector pushes it towards that limit."""
    separated = model.on_rows(np.flatnonzero(model.per_row(lambda block: block.sides[part])))
    slots = [separated.designs[part].column_slots(null) for null in nulls]

    def distinct(block: Block) -> Array:
        moves = np.array([block.matrices[part].times(vector) * block.sides[part] for vector in slots])
        return np.unique(moves, axis=1)

    return np.unique(np.concatenate(list(separated.each(distinct)), axis=1), axis=1)


def _is_forced(pushes: Array | None, loading: Array) -> bool:
    """Whether every way of sending the rows to their limits moves a coefficient the same way.

    By Farkas's lemma it does just where its loading is a non-negative mix of the rows' pushes.
    """
    if pushes is None or not loading.any():
        return bool(loading.any())
    from scipy.optimize import nnls  # Slow to import, and only separation needs it.

    scale = np.abs(pushes).max(axis=1)
    scale[scale == 0] = 1.0
    target = loading / scale
    return bool(nnls(pushes / scale[:, None], target / np.linalg.norm(target), maxiter=50 * len(target))[1] < 1e-6)
