"""A distribution for a quasi family, which has only a mean and a variance: one that has the same two."""

import math

import numpy as np

from countfit.families.base import Family
from countfit.families.betabinomial import BetaBinomial
from countfit.families.binomial import Binomial
from countfit.families.compoisson import ConwayMaxwellPoisson
from countfit.families.inputs import FAR, Counts, Predictors
from countfit.families.linked import Linked
from countfit.families.negbin1 import NegativeBinomial1
from countfit.families.wrapper import Wrapper
from countfit.numerics.arrays import Array, Reals
from countfit.numerics.derivatives import Derivatives, Order


class Matched(Wrapper):
    """A family whose dispersion is set so that its variance is `ratio` times the plain family's."""

    def __init__(self, base: Family, ratio: float) -> None:
        super().__init__(base)
        self.ratio, self.dispersion = ratio, None

    def _complete(self, predictors: Predictors) -> Predictors:
        """In place, so that what the predictors remember lasts from call to call."""
        if self.is_bounded:
            correlation = np.clip((self.ratio - 1) / np.maximum(predictors.trials - 1.0, 1e-9), 1e-9, 1 - 1e-9)
            predictors.dispersion = np.log(1 / correlation - 1)
        else:
            excess = self.ratio - 1 if self.ratio > 1 else self.ratio
            predictors.dispersion = np.float64(math.log(excess) if excess else -FAR)
        return predictors

    def derivatives(self, counts: Counts, predictors: Predictors, order: Order) -> Derivatives:
        return self.base.derivatives(counts, self._complete(predictors), order)

    def moments(self, predictors: Predictors) -> tuple[Reals, Reals]:
        return self.base.moments(self._complete(predictors))

    def tails(self, k: Array, predictors: Predictors) -> tuple[Array, Array]:
        return self.base.tails(k, self._complete(predictors))

    def sample(self, generator: np.random.Generator, predictors: Predictors) -> Array:
        return self.base.sample(generator, self._complete(predictors))


def matching(quasi: Family, ratio: float) -> Family:
    """A ratio of 0 leaves only the two counts around the mean, which for a yes-or-no outcome is exact."""
    if quasi.is_bounded:
        # Nothing here is narrower than the binomial.
        family = Matched(BetaBinomial(), ratio) if ratio > 1 else Binomial()
    else:
        family = Matched(NegativeBinomial1() if ratio > 1 else ConwayMaxwellPoisson(), ratio)
    return family if quasi.link == family.link else Linked(family, quasi.link)
