"""The likelihood with the random effects integrated out, and its exact gradient.

The integral is Laplace's approximation at the modes or, for one scalar effect, Gauss-Hermite quadrature around them.
The parameters are the model's, and then the random design's.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from countfit.data import passes
from countfit.families.inputs import Predictors
from countfit.numerics.arrays import Array
from countfit.numerics.derivatives import Derivatives, Order
from countfit.numerics.elimination import Elimination
from countfit.solver.newton import Evaluation, Need, Status, maximise
from countfit.structures.likelihood import Likelihood
from countfit.structures.plain import Block, Model
from countfit.structures.random import Prior, RandomDesign

# The third derivatives are differences of the family's second, over this step.
_STEP = 1e-6


@dataclass(frozen=True)
class Mode:
    unknowns: Array
    # The rows of A, and their products with the unknowns.
    entries: Array
    shift: Array
    rows: Derivatives
    system: Elimination
    # The joint log density, and what is left of its gradient.
    value: float
    gradient: Array

    def leverages(self) -> Array:
        """Negative in a row whose log density is convex."""
        return np.einsum("ij,ij,j->j", self.entries, self.system.at_own_places(), self.rows.curvature["count", "count"])


class _Rows:
    """The rows at one value of the model's parameters."""

    def __init__(self, likelihood: Likelihood, point: Array) -> None:
        self.likelihood, predictors_of = likelihood, likelihood.model.at(point)
        self.blocks = list(likelihood.model.each(lambda block: (replace(block, matrices={}), predictors_of(block))))

    def derivatives(self, shift: Array, order: Order = 2) -> Derivatives:
        """Weighted, and with only the curvatures that involve the count predictor."""

        def of_block(each: tuple[Block, Predictors]) -> Derivatives:
            block, predictors = each
            rows = self.likelihood.derivatives(
                block, replace(predictors, count=predictors.count + shift[block.span]), order
            )
            rows.curvature = {pair: values for pair, values in rows.curvature.items() if pair[0] == "count"}
            return rows.mapped(block.weighted)

        first, *others = pieces = list(passes.each(of_block, self.blocks, self.likelihood.model.rows.threads))
        if not others:
            return first
        return Derivatives(
            np.concatenate([each.value for each in pieces]),
            {part: np.concatenate([each.score[part] for each in pieces]) for part in first.score},
            {pair: np.concatenate([each.curvature[pair] for each in pieces]) for pair in first.curvature},
        )


class _Joint:
    """The log density of the counts and the unknowns together, as an objective in the unknowns."""

    curvature_cost, has_edges = 0, False

    def __init__(self, design: RandomDesign, rows: _Rows, entries: Array, prior: Prior) -> None:
        self.pattern, self.rows, self.entries, self.prior = design.pattern, rows, entries, prior
        self.reach = np.full(design.pattern.size, max(float(np.sqrt(np.mean(entries**2, axis=1).max())), 1e-3))
        self.mode: Mode | None = None

    def evaluate(self, point: Array, need: Need) -> Evaluation:
        pattern, shift = self.pattern, self.pattern.times(self.entries, point)
        rows, pull = self.rows.derivatives(shift), point.copy()
        if pattern.n_rest:
            pull[pattern.n_first :] = self.prior.matrix @ point[pattern.n_first :]
        result = Evaluation(
            float(rows.value.sum() - point @ pull / 2), pattern.totals(self.entries, rows.score["count"]) - pull
        )
        self.mode, curvature = None, rows.curvature["count", "count"]
        if not math.isfinite(result.value):
            return result
        # A mixture's curvature can be negative away from the mode.
        for is_exact in (True, False):
            try:
                system = Elimination(
                    pattern, self.entries, curvature if is_exact else np.abs(curvature), self.prior.matrix
                )
            except np.linalg.LinAlgError:
                continue
            result.solver = system.solve, is_exact
            self.mode = (
                Mode(point, self.entries, shift, rows, system, result.value, result.gradient) if is_exact else None
            )
            return result
        return Evaluation(-math.inf, result.gradient)


@dataclass(frozen=True)
class _Integral:
    """Its log, and its derivatives with the mode and the curvature there held."""

    value: float
    scores: dict[str, Array]
    by_entry: Array
    # In the mode; and -2 times that in the curvature, times each row of A, at the row's own entries.
    by_mode: Array
    by_curvature: Array


class Laplace:
    def __init__(self, model: Model, design: RandomDesign, n_nodes: int = 1, unknowns: Array | None = None) -> None:
        self.model, self.design, self.likelihood, self.n_nodes = model, design, Likelihood(model), n_nodes
        self.reach = np.append(self.likelihood.reach, np.ones(design.size))
        # The last modes start the next search.
        self.unknowns = np.zeros(design.pattern.size) if unknowns is None else unknowns

    def mode(self, point: Array) -> Mode | None:
        return self._mode(point, _Rows(self.likelihood, point), self.design.prior(point))

    def _mode(self, point: Array, rows: _Rows, prior: Prior) -> Mode | None:
        joint = _Joint(self.design, rows, self.design.factor(point[self.model.size :]).T @ self.design.columns, prior)
        top = maximise(joint, self.unknowns, rough=1e-9)
        if top.status is not Status.CONVERGED:
            top = maximise(joint, np.zeros_like(self.unknowns), rough=1e-9)
        if top.status is not Status.CONVERGED:
            return None
        if np.abs(top.step).max() > 3e-8:
            joint.evaluate(top.point, Need.CURVATURE)
        self.unknowns = top.point
        return joint.mode

    def value_and_gradient(self, point: Array) -> tuple[float, Array]:
        model, pattern = self.model, self.design.pattern
        rows, prior = _Rows(self.likelihood, point), self.design.prior(point)
        mode = self._mode(point, rows, prior)
        if mode is None:
            return -math.inf, np.zeros(len(point))
        integral = self._laplace(mode) if self.n_nodes == 1 else self._quadrature(mode, rows)
        curvature, nearby = mode.rows.curvature, rows.derivatives(mode.shift + _STEP).curvature
        leverage = np.einsum("ij,ij->j", mode.entries, integral.by_curvature)
        # Each predictor acts through the curvature, and through the mode, which moves the curvature in turn.
        scores = {
            part: -0.5 * leverage * (nearby[count, part] - values) / _STEP
            for (count, part), values in curvature.items()
        }
        response = mode.system.solve(pattern.totals(mode.entries, scores["count"]) + integral.by_mode)
        moved = pattern.times(mode.entries, response)
        scores = {part: score - moved * curvature["count", part] for part, score in scores.items()}
        by_entry = integral.by_entry + scores["count"] * mode.unknowns[pattern.places]
        by_entry += (
            mode.rows.score["count"] * response[pattern.places] - curvature["count", "count"] * integral.by_curvature
        )
        whole = {part: score + scores.get(part, 0.0) for part, score in integral.scores.items()}
        gradient = [
            model.total(lambda block: model.summed(block, {part: score[block.span] for part, score in whole.items()})),
            (self.design.columns @ by_entry.T)[self.design.free],
        ]
        if (slope := prior.slope) is not None:
            own, pulled = mode.unknowns[pattern.n_first :], response[pattern.n_first :]
            trace = mode.system.rest.inverse_at(slope.row, slope.col) @ slope.data
            gradient.append([(prior.determinant_slope - trace) / 2 - (own / 2 + pulled) @ (slope @ own)])
        return integral.value + response @ mode.gradient + prior.log_determinant / 2, np.concatenate(gradient)

    def _laplace(self, mode: Mode) -> _Integral:
        by_entry = mode.rows.score["count"] * mode.unknowns[self.design.pattern.places]
        # Large counts magnify what is left of the way to the mode. The caller adds twice its gain.
        value = mode.value - (mode.system.log_determinant + mode.gradient @ mode.system.solve(mode.gradient)) / 2
        return _Integral(value, mode.rows.score, by_entry, mode.gradient, mode.system.at_own_places())

    def _quadrature(self, mode: Mode, rows: _Rows) -> _Integral:
        pattern, (codes,), (entries,) = self.design.pattern, self.design.pattern.places, mode.entries
        nodes, weights = np.polynomial.hermite_e.hermegauss(self.n_nodes)
        spread = np.sqrt(mode.system.first_blocks[:, 0, 0])
        at_mode = np.bincount(codes, mode.rows.value, pattern.size) - mode.unknowns**2 / 2
        mass, by_mode, by_spread = np.zeros((3, pattern.size))
        scores, by_entry = dict.fromkeys(mode.rows.score, np.zeros(len(codes))), np.zeros(len(codes))
        for node, weight in zip(nodes, weights / weights.sum(), strict=True):
            unknowns = mode.unknowns + spread * node
            each = rows.derivatives(entries * unknowns[codes], 1)
            share = weight * np.exp(
                np.bincount(codes, each.value, pattern.size) - unknowns**2 / 2 - at_mode + node**2 / 2
            )
            slope = share * (np.bincount(codes, entries * each.score["count"], pattern.size) - unknowns)
            mass, by_mode, by_spread = mass + share, by_mode + slope, by_spread + slope * node
            scores = {part: total + share[codes] * each.score[part] for part, total in scores.items()}
            by_entry = by_entry + (share * unknowns)[codes] * each.score["count"]
        by_curvature = spread**2 * (1 + spread * by_spread / mass)
        return _Integral(
            float(np.sum(at_mode + np.log(mass * spread))),
            {part: total / mass[codes] for part, total in scores.items()},
            (by_entry / mass[codes])[None],
            by_mode / mass,
            (by_curvature[codes] * entries)[None],
        )
