"""A fitted model with some coefficients held or columns added: what tests and profiles are made of."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from countfit.design.coordinates import Coordinates
from countfit.design.design import Design
from countfit.design.encoding import Layout
from countfit.design.rows import Rows
from countfit.errors import CountfitError
from countfit.estimation.estimate import estimate
from countfit.estimation.search import find_peak
from countfit.numerics.arrays import Array
from countfit.numerics.linalg import cholesky, solve_factored
from countfit.result import Result
from countfit.solver.newton import Need, Status, maximise
from countfit.solver.restricted import Restricted
from countfit.solver.secant import bfgs_update
from countfit.structures.likelihood import Likelihood
from countfit.structures.plain import Model


class Submodels:
    """The highest log-likelihood with some coefficients held, below the fit's. A GLM's theta is held too."""

    def __init__(self, result: Result, rows: Rows) -> None:
        self.result = result
        model = result.model_on(rows)
        self.model = model.holding_dispersion(result.parameters) if result.is_glm else model
        self.point = result.parameters[: self.model.size]
        self.likelihood = Likelihood(self.model)
        self.top = self.likelihood.evaluate(self.point, Need.CURVATURE)

    @cached_property
    def _is_smooth(self) -> bool:
        """Whether the likelihood is one bowl around the estimates, so that Newton's method will do from there."""
        coordinates = self.model.coordinates.values()
        return (
            self.result.effects is None
            and not self.model.family.link.positive
            and not any(each.nulls or each.directions for each in coordinates)
        )

    def loss(self, part: str, held: Mapping[int, float], *, nearby: bool = False) -> tuple[float, int]:
        """The fall in log-likelihood with these columns' coefficients held, and how many parameters that costs.

        With `nearby`, a mixture's other maxima are not searched for.
        """
        if not held:
            return 0.0, 0
        is_one_bowl = self._is_smooth and (nearby or not self.model.family.is_mixture)
        if is_one_bowl and (value := self._climb(part, held)) is not None:
            return (self.top.value - value) * self.likelihood.unit, len(held)
        return self._refit(part, held, nearby)

    def _climb(self, part: str, held: Mapping[int, float]) -> float | None:
        """From where the quadratic approximation puts the maximum."""
        curvature, size = self.top.curvature, self.model.size
        if curvature is None or (factor := cholesky(curvature)) is None:
            return None
        coordinates = self.model.coordinates[part]
        constraints = np.zeros((len(held), size))
        constraints[:, self.model.places[part]] = coordinates.raw(np.eye(len(coordinates.kept)))[list(held)]
        ways = solve_factored(factor, constraints.T)
        origin = self.point + ways @ np.linalg.solve(constraints @ ways, list(held.values()) - constraints @ self.point)
        reach = self.likelihood.reach
        basis = np.linalg.qr((constraints / reach).T, mode="complete")[0][:, len(held) :] / reach[:, None]
        restricted = Restricted(self.likelihood, origin, basis)
        start = np.zeros(basis.shape[1])
        if self.likelihood.curvature_cost and start.size:
            start, value = _by_gradients(restricted, basis.T @ curvature @ basis, self.top.value)
            if value is not None:
                return value
        top = maximise(restricted, start, rough=1e-10, drift_gain=1e-4)
        return top.evaluation.value + top.gain if top.status is Status.CONVERGED else None

    def _refit(self, part: str, held: Mapping[int, float], nearby: bool) -> tuple[float, int]:
        """The whole search afresh, with the held columns as an offset."""
        model = self.model
        rows, layouts = model.rows, model.layouts
        raw = np.zeros(len(layouts[part].names))
        raw[list(held)] = list(held.values())
        if raw.any():

            def held_as_offset(own: Rows) -> Rows:
                return own.with_offset(part, raw_product(model.on(own), part, raw) + own.offsets.get(part, 0.0))

            rows = rows.mapped(held_as_offset)
        # A collinear column would take the place of a held one, which a profile must not allow.
        layouts[part] = layouts[part].without({*held, *(model.coordinates[part].aliased if nearby else ())})
        if (effects := self.result.effects) is not None:
            encoding = replace(self.result.encoding, layouts=layouts)
            fit = estimate(replace(self.result.spec, start=None), model.family, encoding, rows, 0)
            assert fit.result.effects is not None
            return effects.height - fit.result.effects.height, n_identified(model) - n_identified(fit.model)
        try:
            peak = find_peak(model.family, rows, layouts)[0]
        except CountfitError:
            # No values of the other coefficients make every count possible.
            return math.inf, len(held)
        value = Likelihood(replace(peak.model, barrier=0.0)).value(peak.solution.point)
        return (self.top.value - value) * self.likelihood.unit, n_identified(model) - n_identified(peak.model)


def _by_gradients(objective: Restricted, curvature: Array, ceiling: float) -> tuple[Array, float | None]:
    """Climb on the fit's own curvature, mended by BFGS. The value is None if Newton's method must take over."""
    point = np.zeros(len(curvature))
    here = objective.evaluate(point, Need.GRADIENT)
    for _ in range(8):
        step = np.linalg.solve(curvature, here.gradient)
        gain = 0.5 * float(here.gradient @ step)
        if gain < 1e-6 * abs(ceiling - here.value):
            # What is left to gain is known to a few percent.
            return point, here.value + gain
        there = objective.evaluate(point + step, Need.GRADIENT)
        change = here.gradient - there.gradient
        if not (there.value > here.value and change @ step > 0):
            break
        curvature = bfgs_update(curvature, step, change)
        point, here = point + step, there
    return point, None


def n_identified(model: Model) -> int:
    return sum(len(each.centres) - each.n_aliased for each in model.coordinates.values())


def on_raw_columns(model: Model) -> Model:
    """The model whose parameters are the coefficients of the columns as the formula gives them."""
    designs = {}
    for part, design in model.designs.items():
        size = len(design.coordinates.centres)
        designs[part] = Design(design.matrix, Coordinates.plain(np.zeros(size), np.ones(size)))
    return replace(model, designs=designs)


def raw_product(model: Model, part: str, raw: Array) -> Array:
    """Xb for each row, without any offset."""
    plain = on_raw_columns(model)
    slots = plain.designs[part].slots(raw)
    return plain.per_row(lambda block: block.matrices[part].times(slots))


def with_columns(
    rows: Rows, layout: Layout, n_columns: int, columns: Callable[[Rows], Sequence[Array]]
) -> tuple[Rows, Layout]:
    """Rows and a layout that end in further columns of numbers."""
    # No formula can spell this variable.
    key = "\0added"
    members = tuple(((key, place),) for place in range(n_columns))
    names = tuple(f"added[{place + 1}]" for place in range(n_columns))
    wider = rows.mapped(lambda part: replace(part, numbers=part.numbers | {key: list(columns(part))}), ())
    return wider, Layout(layout.names + names, layout.columns + members)
