"""Which coefficients of a limiting model are infinite, and which have no sign that the data insist on."""

import numpy as np

from countfit.data.sums import Collected
from countfit.design.coordinates import Coordinates
from countfit.estimation.log_series import carried_directions
from countfit.numerics.arrays import Array
from countfit.structures.plain import Model


def infinite_coefficients(model: Model, part: str) -> dict[int, float]:
    """By column: -inf or inf, or NaN where the data leave even the sign open. Finite ones are absent."""
    coordinates = model.designs[part].coordinates
    infinite = _unbounded_by_rows(model, part)
    if part == "count" and model.designs[part].size:
        for place, direction in enumerate(carried_directions(model)):
            raw = _raw(coordinates, direction)
            for column in np.flatnonzero(raw):
                infinite.setdefault(int(column), np.nan if place else np.inf * np.sign(raw[column]))
    return infinite


def _unbounded_by_rows(model: Model, part: str) -> dict[int, float]:
    coordinates = model.designs[part].coordinates
    nulls = list(coordinates.nulls.values())[coordinates.n_aliased :]
    if not nulls:
        return {}
    if (
        model.designs[part].matrix.layout.has_intercept
        and coordinates.directions
        and not coordinates.directions[0][1:].any()
    ):
        # Every row has gone the same way: that is the intercept's doing, and the slopes have no meaning.
        return dict.fromkeys(range(len(coordinates.centres)), np.nan) | {
            0: np.inf * np.sign(coordinates.directions[0][0])
        }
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
    design = model.designs[part]
    # Rows with one value of an arbitrary mix of the null vectors have the same value of each.
    mix = design.column_slots(np.random.default_rng(0).uniform(1.0, 2.0, len(nulls)) @ np.array(nulls))

    def of_part(model: Model) -> Collected[Array]:
        keys = model.per_row(lambda block: np.where(block.sides[part] == 0, np.inf, block.matrices[part].times(mix)))
        values, firsts = np.unique(keys, return_index=True)
        if not len(firsts := np.sort(firsts[np.isfinite(values)])):
            return Collected(())
        distinct = model.on_rows(firsts)
        slots = [distinct.designs[part].column_slots(null) for null in nulls]
        pushes = distinct.per_row(
            lambda block: np.array(
                [block.filled(block.matrices[part].times(null) * block.sides[part]) for null in slots]
            )
        )
        return Collected((pushes,))

    return np.unique(np.concatenate([np.empty((len(nulls), 0)), *model.over(of_part).items], axis=1), axis=1)


def _is_forced(pushes: Array | None, loading: Array) -> bool:
    """Whether every way of sending the rows to their limits moves a coefficient the same way.

    By Farkas's lemma it does just where its loading is a non-negative mix of the rows' pushes.
    """
    if pushes is None or not loading.any():
        return bool(loading.any())
    if np.count_nonzero(loading) == 1:
        # The usual case: a level of its own, which some row has alone.
        null = np.flatnonzero(loading)[0]
        if (np.count_nonzero(pushes[:, pushes[null] * loading[null] > 0], axis=0) == 1).any():
            return True
    from scipy.optimize import nnls  # Slow to import, and only separation needs it.

    scale = np.abs(pushes).max(axis=1)
    scale[scale == 0] = 1.0
    target = loading / scale
    return bool(
        nnls(pushes / scale[:, None], target / np.linalg.norm(target), maxiter=50 * max(pushes.shape))[1] < 1e-6
    )
