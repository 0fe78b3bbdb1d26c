"""What a usual count looks like: under known parameters, or allowing for the error in estimated ones."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from countfit.families import FAMILIES
from countfit.families.base import Family
from countfit.families.inputs import Counts, Predictors
from countfit.numerics.arrays import Array
from countfit.prediction.distribution import tails


class Law(ABC):
    @abstractmethod
    def limits(self, exposure: Array, alpha: float) -> tuple[Array, Array]:
        """The least and the most events that give no signal. At most `alpha` / 2 lies beyond each."""

    @abstractmethod
    def beyond(self, low: Array, high: Array, exposure: Array) -> tuple[Array, Array]:
        """P(Y < low) and P(Y > high)."""

    def p_values(self, y: Array, exposure: Array) -> Array:
        return np.minimum(2 * np.minimum(*self.beyond(y + 1, y - 1, exposure)), 1.0)


@dataclass(frozen=True)
class Usual(Law):
    rate: float
    # Infinite for Poisson counts.
    theta: float

    @property
    def family(self) -> Family:
        return FAMILIES["poisson" if math.isinf(self.theta) else "negbin"]

    def predictors(self, exposure: Array) -> Predictors:
        return Predictors(np.log(self.rate * exposure), math.log(self.theta))

    def limits(self, exposure: Array, alpha: float) -> tuple[Array, Array]:
        distinct, codes = np.unique(exposure, return_inverse=True)
        tail, predictors = np.full(len(distinct), alpha / 2), self.predictors(distinct)
        low, high = self.family.quantile(tail, 1 - tail, predictors), self.family.quantile(1 - tail, tail, predictors)
        return low[codes], high[codes]

    def beyond(self, low: Array, high: Array, exposure: Array) -> tuple[Array, Array]:
        predictors = self.predictors(exposure)
        return tails(self.family, low - 1, predictors)[0], tails(self.family, high, predictors)[1]

    def loglik(self, y: Array, exposure: Array) -> float:
        return float(self.family.log_density(Counts(y), self.predictors(exposure)).sum())


@dataclass(frozen=True)
class Mixture(Law):
    weights: Array
    parts: list[Usual]

    def limits(self, exposure: Array, alpha: float) -> tuple[Array, Array]:
        distinct, codes = np.unique(exposure, return_inverse=True)
        # Both searches hold a count that is surely inside the limits, and one that is surely outside. Markov's
        # inequality gives the upper one.
        top = np.ceil(max(part.rate for part in self.parts) * distinct * 2 / alpha)
        inside, outside = np.array([0 * top, top]), np.array([top + 1, 0 * top - 1])
        while (np.abs(inside - outside) > np.maximum(1, 1e-14 * inside)).any():
            middle = np.floor((inside + outside) / 2)
            is_rare = np.array(self.beyond(middle[0], middle[1], distinct)) <= alpha / 2
            inside, outside = np.where(is_rare, middle, inside), np.where(is_rare, outside, middle)
        return inside[0][codes], inside[1][codes]

    def beyond(self, low: Array, high: Array, exposure: Array) -> tuple[Array, Array]:
        below, above = np.tensordot(self.weights, [part.beyond(low, high, exposure) for part in self.parts], 1)
        return below, above
