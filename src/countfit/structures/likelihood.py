"""A model's log-likelihood as an objective: one pass sums the rows' derivatives through the designs."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from countfit.families.inputs import Predictors
from countfit.families.poisson import Poisson
from countfit.numerics.arrays import Array
from countfit.numerics.derivatives import Derivatives, Order
from countfit.solver.newton import Evaluation, Need
from countfit.structures.plain import Block, Model
from countfit.structures.poisson_steps import PoissonSteps

_ORDER: dict[Need, Order] = {Need.VALUE: 0, Need.GRADIENT: 1, Need.CURVATURE: 2, Need.CLOSING: 2}
# Keeps a ratio to a variance finite where a fitted mean has underflowed to 0.
TINY = 1e-300
_CERTAIN = 1e-30


@dataclass(slots=True)
class Closing(Evaluation):
    """What the last pass adds, in the likelihood's own units."""

    # Expected for a GLM, observed otherwise.
    information: Any = None
    pearson: float = 0.0
    # Rows whose count the model is certain of, as at a limit.
    n_certain: int = 0


class Likelihood:
    """The log-likelihood less its constant, in units that make the solver's tolerances fit any weights."""

    def __init__(self, model: Model) -> None:
        self.model, self.barrier, self.has_edges = model, model.barrier, model.family.has_edges
        self.unit = model.rows.unit
        self.parts = [part for part, design in model.designs.items() if design.size]
        self.pairs = [(left, right) for left in self.parts for right in self.parts if left <= right]
        self.curvature_cost = (1 if model.size < 50 else 3) if len(model.rows) * model.size > 200_000 else 0
        self.reach = np.concatenate(
            [design.coordinates.basis_reach[design.coordinates.kept] for design in model.designs.values()]
        )
        if model.family.link.positive:
            self.reach[model.places["count"]] /= model.family.link.apply(model.rows.mean_count)

    @cached_property
    def _poisson_steps(self) -> PoissonSteps | None:
        count = self.model.designs["count"]
        has_intercept = count.matrix.layout.has_intercept and 0 in count.coordinates.kept[:1].tolist()
        return PoissonSteps(count) if has_intercept and isinstance(self.model.family, Poisson) else None

    def derivatives(self, block: Block, predictors: Predictors, order: Order) -> Derivatives:
        """Each row's derivatives, before weighting. A predictor at its limit has none."""
        result = self.model.family.derivatives(block.counts, predictors, order)
        if self.barrier:
            eta = predictors.count
            result = result + Derivatives(
                self.barrier * np.log(eta),
                {"count": self.barrier / eta},
                {("count", "count"): self.barrier / eta**2},
            )
        for part, sides in block.sides.items():
            result = result.through(part, 1.0 * (sides == 0), 0.0)
        return result

    def value(self, point: Array) -> float:
        return self.evaluate(point, Need.VALUE).value

    def evaluate(self, point: Array, need: Need) -> Evaluation:
        model, order = self.model, _ORDER[need]
        predictors_of = model.at(point)
        expected = need is Need.CLOSING and model.is_glm and not model.family.is_canonical

        def of_block(block: Block) -> list[Any]:
            predictors = predictors_of(block)
            rows = self.derivatives(block, predictors, order)
            pearson = certain = 0.0
            if need is Need.CLOSING:
                mean, variance = model.family.moments(predictors)
                variance = variance + TINY
                gap = block.counts.y - mean
                pearson = block.weighted(gap).dot(gap / variance)
                if block.sides:
                    certain = np.sum((variance < _CERTAIN) * block.frequency)
                if expected:
                    self._to_expected(rows, predictors, mean, variance)
            scores, crosses = {}, {}
            for part in self.parts if order else ():
                matrix, score = block.matrices[part], block.weighted(rows.score[part])
                if order == 2 and (own := rows.curvature.pop((part, part), None)) is not None:
                    scores[part], crosses[part, part] = matrix.totals_and_square(score, block.weighted(own))
                else:
                    scores[part] = matrix.totals(score)
            if order == 2 and rows.curvature:
                crosses |= self.crosses(block, rows.curvature)
            return [block.sum(rows.value), scores, crosses, pearson, certain]

        value, scores, crosses, pearson, certain = model.total(of_block)
        gradient = np.zeros(len(point))
        for part, totals in scores.items():
            gradient[model.places[part]] = model.designs[part].gathered(totals)
        matrix = self.assembled(crosses) if order == 2 else None
        curvature = None if expected else matrix
        if self.unit != 1.0:
            value, gradient = value / self.unit, gradient / self.unit
            curvature = None if curvature is None else curvature / self.unit
        if need is Need.CLOSING:
            return Closing(float(value), gradient, curvature, matrix, float(pearson), round(certain))
        improve = None
        if curvature is not None and self._poisson_steps is not None:
            improve = partial(self._poisson_steps.improved, float(gradient[0]), curvature[0])
        return Evaluation(float(value), gradient, curvature, improve=improve)

    def informative(self, block: Block, predictors: Predictors) -> Derivatives:
        """Each row's derivatives, with the curvature that standard errors use: a GLM's is the expected one."""
        rows = self.derivatives(block, predictors, 2)
        if self.model.is_glm and not self.model.family.is_canonical:
            mean, variance = self.model.family.moments(predictors)
            self._to_expected(rows, predictors, mean, variance + TINY)
        return rows

    def _to_expected(self, rows: Derivatives, predictors: Predictors, mean: Array, variance: Array) -> None:
        rows.curvature.pop(("count", "dispersion"), None)
        rows.curvature["count", "count"] = self.model.family.information(predictors, mean, variance)

    def crosses(self, block: Block, by_pair: dict[tuple[str, str], Any]) -> dict[tuple[str, str], Any]:
        """A block's share of X'WZ for each pair of parts that has row weights."""
        matrices = block.matrices
        return {
            (left, right): matrices[left].cross(matrices[right], block.weighted(by_pair[left, right]))
            for left, right in self.pairs
            if (left, right) in by_pair
        }

    def assembled(self, crosses: dict[tuple[str, str], Any]) -> Array:
        designs, places = self.model.designs, self.model.places
        size = len(self.reach)
        whole = np.zeros((size, size))
        for (left, right), pieces in crosses.items():
            corner = designs[left].crossed(designs[right], pieces)
            whole[places[left], places[right]] = corner
            if left != right:
                whole[places[right], places[left]] = corner.T
        return whole
