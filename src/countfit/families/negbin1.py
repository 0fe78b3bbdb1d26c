"""The negative binomial distribution with variance mu (1 + phi) (NB1). Its dispersion is log phi."""

from dataclasses import replace

import numpy as np

from countfit.families.base import Dispersion, Family
from countfit.families.inputs import Counts, Predictors
from countfit.families.negbin import NegativeBinomial
from countfit.families.poisson import Poisson
from countfit.numerics.arrays import Array, Reals
from countfit.numerics.derivatives import Derivatives, Order

_NB2 = NegativeBinomial()


def _as_nb2(predictors: Predictors) -> Predictors:
    """Each row is NB2 with a theta of its own, mu / phi. The bounds keep theta's square finite."""
    count = np.clip(predictors.count, -200.0, 200.0)
    return replace(predictors, count=count, dispersion=count - predictors.dispersion)


class NegativeBinomial1(Family):
    name = "negbin1"
    title = "negative binomial (NB1)"
    dispersion = Dispersion(
        "phi",
        "variance = mean x (1 + phi)",
        at_zero="the counts vary no more than Poisson counts do",
        at_infinity="the variance is unbounded",
        plain_side=-1,
    )

    def derivatives(self, counts: Counts, predictors: Predictors, order: Order) -> Derivatives:
        in_log_theta = _NB2.derivatives(counts, _as_nb2(predictors), order)
        return in_log_theta.through("dispersion", -1.0, 0.0).shifted("dispersion", "count", -1.0)

    def log_density(self, counts: Counts, predictors: Predictors) -> Reals:
        return _NB2.log_density(counts, _as_nb2(predictors))

    def moments(self, predictors: Predictors) -> tuple[Reals, Reals]:
        return predictors.mu, predictors.mu * (1.0 + np.exp(predictors.dispersion))

    def tails(self, k: Array, predictors: Predictors) -> tuple[Array, Array]:
        return _NB2.tails(k, _as_nb2(predictors))

    def sample(self, generator: np.random.Generator, predictors: Predictors) -> Array:
        return _NB2.sample(generator, _as_nb2(predictors))

    @property
    def plain(self) -> Family:
        return Poisson()

    def dispersion_grid(self, mean: float) -> Array:
        return np.arange(-5.5, np.log1p(mean) + 4.0, 1.5)[::-1]
