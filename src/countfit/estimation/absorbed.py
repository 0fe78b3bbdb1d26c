"""The search with absorbed effects: the Poisson first, any rows that separate, and then theta."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from countfit.design.coordinates import Coordinates
from countfit.design.encoding import NO_COLUMNS, Encoding
from countfit.design.rows import Rows
from countfit.estimation.climb import PATIENCE, Peak
from countfit.estimation.found import Found, irregular_coefficients
from countfit.estimation.panel import Direction, Panel
from countfit.estimation.panel_start import poisson_start
from countfit.estimation.search import find_peak
from countfit.families.base import Family
from countfit.families.inputs import FAR
from countfit.numerics.arrays import Array
from countfit.numerics.linalg import inverse
from countfit.solver.newton import Need, Solution, Status, maximise
from countfit.structures.absorbed import Absorbed
from countfit.structures.connections import rank
from countfit.structures.effects import Effects, GroupEffects
from countfit.structures.plain import Model
from countfit.structures.sweep import Sweep

_FINAL = 1e-6
# With fewer rows than this, in all or to each effect, the Poisson can fit so closely that it hides a finite theta.
_FEW_ROWS, _SHORT = 5_000, 10


@dataclass
class _Search:
    """Its `rows` are those that have not gone to a limit."""

    rows: Rows
    panel: Panel
    kept: Array
    nulls: dict[int, Array] = field(default_factory=dict)
    # Each with the panel that its effects are numbered by.
    directions: list[tuple[Panel, Direction]] = field(default_factory=list)

    def objective(self, family: Family, first: Array, log_theta: float | None = None) -> Absorbed:
        return Absorbed(family, self.panel.with_columns(self.kept), first, log_theta, self.rows.unit)

    def identify(self) -> None:
        self.kept, nulls = self.panel.identify(self.kept)
        self.nulls |= nulls

    def poisson_start(self) -> tuple[Absorbed, Array]:
        return poisson_start(self.panel, self.kept, self.rows.unit)


def absorbed(family: Family, encoding: Encoding, rows: Rows) -> Found:
    """Every group must have an event."""
    layout = encoding.layouts["count"]
    search = _Search(rows, Panel.of(rows, layout), np.arange(len(layout.names)))
    objective, point = search.poisson_start()
    # The first Newton step's own equations clear ordinary designs of collinearity, at no cost.
    objective.evaluate(point, Need.CURVATURE)
    if objective.is_doubtful or objective.regression is None:
        search.identify()
        objective, point = search.poisson_start() if search.nulls else (objective, point)
    n_aliased, n_levels = len(search.nulls), rank(search.panel.rows.dummies)

    patience = PATIENCE
    while (top := maximise(objective, point, drift_gain=patience)).status is Status.DRIFTING and top.gain > 1e-13:
        steps = np.split(top.step, [len(search.kept)])
        found = search.panel.separation(search.kept, steps[0], steps[1], objective.standing(top.point).information)
        if found is None:
            point, patience = top.point, min(top.gain, patience) / 100
            continue
        search.directions.append((search.panel, found[1]))
        before = search.panel.rows.dummies
        search.rows = search.rows.take(np.sort(before.order[~found[0]]))
        search.panel = Panel.of(search.rows, layout)
        search.panel.rows.dummies.difficulty = min(before.difficulty, 1)
        search.identify()
        (objective, point), patience = search.poisson_start(), PATIENCE

    dispersion = None
    if family.dispersion is not None:
        objective, top, dispersion = _with_theta(family, encoding, search, objective, top.point)
    found_so_far = _Top(search, objective, top.point, top.status is Status.CONVERGED, n_aliased, n_levels, dispersion)
    return found_so_far.as_found(family, encoding, rows)


def _with_theta(
    family: Family, encoding: Encoding, search: _Search, poisson: Absorbed, point: Array
) -> tuple[Absorbed, Solution, Peak]:
    """The climb from the Poisson's maximum, and theta's own fit with the means held."""
    n_kept, fixed = len(search.kept), search.rows.offsets.get("dispersion")
    dispersion = _theta_with_means_held(family, encoding, search, poisson, point)
    if dispersion.model.size:
        objective = search.objective(family, poisson.first)
        return objective, maximise(objective, np.insert(point, n_kept, dispersion.solution.point)), dispersion
    objective = search.objective(family, poisson.first, FAR if fixed is None else fixed)
    top = maximise(objective, point)
    if fixed is None and len(search.rows) < max(_FEW_ROWS, _SHORT * sum(poisson.rows.dummies.n_levels)):
        # The Poisson's effects bend to their largest counts, so a finite theta with other effects may be higher.
        held = search.objective(family, poisson.first, 0.0)
        start = np.insert(maximise(held, point, rough=0.1).point, n_kept, 0.0)
        free = search.objective(family, held.first)
        rival = maximise(free, start, drift_gain=max(0.1, 1e-3 * len(search.rows)))
        if rival.evaluation.value > top.evaluation.value + 1e-4:
            rival = maximise(free, rival.point)
            if (own := _theta_with_means_held(family, encoding, search, free, rival.point)).model.size:
                return free, rival, own
    return objective, top, dispersion


def _theta_with_means_held(
    family: Family, encoding: Encoding, search: _Search, objective: Absorbed, point: Array
) -> Peak:
    rows = objective.rows
    objective.standing(point)
    shift = np.empty(len(rows.y))
    shift[rows.dummies.order] = point[: len(search.kept)] @ rows.columns + rows.dummies.values(
        objective.first, point[objective.n_dense :]
    )
    return find_peak(family, replace(search.rows, shift=shift), encoding.layouts | {"count": NO_COLUMNS})[0]


@dataclass(frozen=True)
class _Top:
    search: _Search
    objective: Absorbed
    point: Array
    converged: bool
    n_aliased: int
    n_levels: int
    dispersion: Peak | None

    def as_found(self, family: Family, encoding: Encoding, rows: Rows) -> Found:
        search, objective, dummies = self.search, self.objective, self.search.panel.rows.dummies
        standing, kept, n_dense = objective.standing(self.point, closing=True), search.kept, objective.n_dense
        sweep, guess = Sweep(dummies, standing.information), np.zeros((len(search.panel.centres), dummies.n_rest))
        if objective.regression is not None:
            guess[kept] = objective.regression.rest[: len(kept)]
        is_hard = search.nulls or dummies.difficulty or objective.is_doubtful
        regression = sweep.regress(search.panel.rows.columns, _FINAL / 1e5 if is_hard else _FINAL, guess)
        # Steps also end where the curvature has vanished, so the effects' equations are checked themselves.
        converged = self.converged and bool((np.abs(standing.gradient[n_dense:]) < 1e-3 * sweep.rest_weights).all())
        # As in R, theta is held for the coefficients' errors, and the means for theta's.
        information = np.diag(np.full(n_dense, standing.dispersion_curvature))
        information[: len(kept), : len(kept)] = regression.gram[np.ix_(kept, kept)]

        coefficients = np.zeros(len(search.panel.centres))
        coefficients[kept] = self.point[: len(kept)]
        n_finite_levels = rank(dummies) if search.directions else self.n_levels
        responses = dummies.by_grouping(sweep.first_effects(regression), regression.rest)
        values = dummies.by_grouping(objective.first, self.point[n_dense:])
        values = [each + coefficients @ table for each, table in zip(values, responses, strict=True)]
        responses[0] = responses[0] + search.panel.centres
        level_variance = 1 / sweep.group_weights.sum()
        variances = dummies.by_grouping(
            1 / sweep.group_weights, np.maximum(1 / sweep.rest_weights - level_variance, 0.0)
        )
        is_connected = n_finite_levels == sum(dummies.n_levels) - len(values) + 1
        probes = [None] * len(values) if is_connected else search.panel.probe()
        groups = {}
        for place, (which, levels) in enumerate(search.panel.groupings):
            size, probe = len(encoding.groupings[which]), probes[place]
            table = _on_all_levels(responses[place], levels, size)
            pushes = [
                self._push(panel, direction, which, size) + direction.coefficients @ table
                for panel, direction in search.directions
            ]
            groups[which] = GroupEffects(
                _on_all_levels(values[place], levels, size, -math.inf)[None],
                _on_all_levels(variances[place], levels, size)[None, None],
                table[None],
                np.array(pushes) if pushes else None,
                None if probe is None else _on_all_levels(probe, levels, size),
            )
        effects = Effects(
            tuple(groups[which] for which in sorted(groups)), self.n_levels, standing.value, level_variance
        )
        coordinates = {"count": self._coordinates()} | (
            {} if self.dispersion is None else {"dispersion": self.dispersion.model.coordinates["dispersion"]}
        )
        model = Model.build(
            family, effects.attached(encoding, rows, coefficients, following=True), encoding.layouts, coordinates
        )
        irregular = {
            part: self._irregular(coordinates[part]) if part == "count" else irregular_coefficients(model, part)
            for part in coordinates
        }
        n_spent = rows.nobs - search.rows.nobs + len(kept) + n_finite_levels
        return Found(
            model,
            self.point[:n_dense],
            inverse(information),
            irregular,
            standing.pearson,
            n_spent,
            converged,
            effects=effects,
        )

    @staticmethod
    def _push(panel: Panel, direction: Direction, which: int, size: int) -> Array:
        place = [own for own, _ in panel.groupings].index(which)
        return _on_all_levels(direction.effects[place], panel.groupings[place][1], size)

    def _coordinates(self) -> Coordinates:
        search = self.search
        centres, rows = search.panel.centres, search.panel.rows
        reach = np.abs(rows.columns).max(axis=1, initial=0.0) if search.nulls else rows.reach
        reach = reach + np.ptp(centres, axis=1) / 2
        reach[reach == 0] = 1.0
        directions = tuple(direction.coefficients for _, direction in search.directions)
        return Coordinates(
            np.zeros(len(reach)), reach, reach, search.kept, {}, search.nulls, self.n_aliased, directions
        )

    def _irregular(self, coordinates: Coordinates) -> dict[int, float]:
        """A coefficient that only separated rows identify goes the way of the first direction that moves it."""
        irregular = dict.fromkeys(coordinates.aliased, math.nan)
        for null in list(coordinates.nulls.values())[coordinates.n_aliased :]:
            for column in np.flatnonzero(null).tolist():
                moves = [
                    way[column]
                    for way in coordinates.directions
                    if abs(way[column]) * coordinates.column_reach[column] > 1e-4
                ]
                irregular[column] = math.copysign(math.inf, moves[0]) if moves else math.nan
        return irregular


def _on_all_levels(values: Array, levels: Array, size: int, fill: float = 0.0) -> Array:
    if len(levels) == size:
        return values
    everywhere = np.full((*values.shape[:-1], size), fill)
    everywhere[..., levels] = values
    return everywhere
