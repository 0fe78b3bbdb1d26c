"""Where the Poisson search with absorbed effects starts. In a large table, a good start saves whole passes."""

from dataclasses import replace

import numpy as np

from countfit.design.rows import part_of
from countfit.estimation.panel import Panel
from countfit.families import FAMILIES
from countfit.numerics.arrays import Array
from countfit.solver.newton import Need, Status, maximise
from countfit.structures.absorbed import Absorbed, Sorted
from countfit.structures.sweep import Dummies

# From this many rows, the coefficients start from a fit to a sample of the second many.
_PILOT_FROM, _PILOT = 120_000, 24_000


def poisson_start(panel: Panel, kept: Array, unit: float) -> tuple[Absorbed, Array]:
    rows, coefficients = panel.with_columns(kept), np.zeros(len(kept))
    first, rest, rest_events = _matching_totals(rows)
    objective = Absorbed(FAMILIES["poisson"], rows, first, None, unit)
    if len(rows.y) < _PILOT_FROM or not len(kept):
        return objective, np.append(coefficients, rest)
    sample, groups = _sample(rows, rest)
    pilot = Absorbed(objective.family, sample, first[groups], None, unit)
    top = maximise(pilot, coefficients, rough=20.0)
    # A column that the sample hardly determines could start anywhere.
    if top.status is not Status.CONVERGED or pilot.is_doubtful or np.abs(top.point * rows.reach).max() > 8:
        return objective, np.append(coefficients, rest)

    # One pass over all rows then mends the coefficients, by the sample's curvature, and the second grouping.
    solver = pilot.evaluate(top.point, Need.CURVATURE).solver
    gradient = objective.evaluate(np.append(top.point, rest), Need.GRADIENT).gradient
    if solver is None or not np.isfinite(gradient).all():
        return objective, np.append(coefficients, rest)
    step = solver[0](gradient[: len(kept)] * sample.group_events.sum() / rows.group_events.sum())
    if len(rest):
        second = slice(0, rows.dummies.n_levels[1])
        rest[second] -= np.log(np.maximum(1 - unit * gradient[len(kept) :][second] / rest_events[second], 0.01))
    return objective, np.append(top.point + step * (np.abs(step * pilot.reach).max() < 0.5), rest)


def _matching_totals(rows: Sorted) -> tuple[Array, Array, Array]:
    """The first effects and the rest, each grouping in turn matching its groups' events; and the rest's events."""
    dummies, top = rows.dummies, np.max(rows.offset)
    means = (1.0 if rows.weight is None else rows.weight) * np.exp(np.maximum(rows.offset - top, -300.0))
    sizes = np.add.reduceat(means, dummies.bounds[:-1]) if np.ndim(means) else np.diff(dummies.bounds)
    first, rest, events = rows.group_events / sizes, np.ones(dummies.n_rest), np.empty(dummies.n_rest)
    fitted = dummies.spread(first)
    fitted *= means
    for places, start, stop in zip(dummies.rest, dummies.rest_bounds, dummies.rest_bounds[1:], strict=False):
        events[start:stop] = np.bincount(places, rows.events)[start:]
        rest[start:stop] = events[start:stop] / np.bincount(places, fitted)[start:]
        if stop < dummies.n_rest:
            fitted *= rest[places]
    return np.log(first) - top, np.log(rest), events


def _sample(rows: Sorted, rest: Array) -> tuple[Sorted, Array]:
    """Evenly spaced groups of the first grouping, and which they are. The `rest` effects are held, as an offset."""
    dummies = rows.dummies
    groups = np.arange(0, dummies.n_levels[0], len(rows.y) // _PILOT)
    sizes = np.diff(dummies.bounds)[groups]
    codes = np.repeat(np.arange(len(groups)), sizes)
    picked = np.arange(len(codes)) + (dummies.bounds[groups] - np.cumsum(sizes) + sizes)[codes]
    offset = part_of(rows.offset, picked) + dummies.rest_values(picked, rest)
    columns, weight = rows.columns.take(picked, axis=1), part_of(rows.weight, picked)
    own = Dummies([codes], [len(groups)], 1)
    return replace(rows, dummies=own, columns=columns, y=rows.y[picked], offset=offset, weight=weight), groups
