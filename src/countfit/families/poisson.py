"""The Poisson distribution, whose variance equals its mean, and its quasi form."""

import numpy as np
from scipy import special

from countfit.families.base import Family
from countfit.families.inputs import Counts, Predictors
from countfit.numerics.arrays import Array, Reals
from countfit.numerics.derivatives import Derivatives, Order
from countfit.numerics.special import factorial_remainder, half_deviance


class Poisson(Family):
    name = "poisson"
    title = "Poisson"
    accepts_fractions = True
    is_glm = True
    is_canonical = True

    def derivatives(self, counts: Counts, predictors: Predictors, order: Order) -> Derivatives:
        y, eta = counts.y, predictors.count
        mu = predictors.mu
        result = Derivatives(y * eta - mu)
        if order >= 1:
            result.score["count"] = y - mu
        if order == 2:
            result.curvature["count", "count"] = mu
        return result

    def log_density(self, counts: Counts, predictors: Predictors) -> Reals:
        if not counts.are_huge:
            return super().log_density(counts, predictors)
        return -factorial_remainder(counts.y) - self.deviance(counts, predictors) / 2

    def moments(self, predictors: Predictors) -> tuple[Reals, Reals]:
        mu = predictors.mu
        return mu, mu

    def tails(self, k: Array, predictors: Predictors) -> tuple[Array, Array]:
        return special.gammaincc(k + 1, predictors.mu), special.gammainc(k + 1, predictors.mu)

    def sample(self, generator: np.random.Generator, predictors: Predictors) -> Array:
        return np.asarray(generator.poisson(predictors.mu))

    def deviance(self, counts: Counts, predictors: Predictors) -> Reals:
        return 2.0 * half_deviance(counts.y, predictors.count, counts.y - predictors.mu)


class QuasiPoisson(Poisson):
    """Poisson's estimates, with a variance of dispersion times mean and no distribution behind it."""

    name = "quasipoisson"
    title = "quasi-Poisson"
    has_likelihood = False
