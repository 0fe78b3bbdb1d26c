"""Any family under another link, by the chain rule."""

from dataclasses import replace

import numpy as np

from countfit.families.base import Family
from countfit.families.inputs import Counts, Predictors
from countfit.families.links import Link
from countfit.families.wrapper import Wrapper
from countfit.numerics.arrays import Array, Reals
from countfit.numerics.derivatives import Derivatives, Order


class Linked(Wrapper):
    def __init__(self, base: Family, link: Link) -> None:
        super().__init__(base)
        self.link, self.is_glm, self.accepts_fractions = link, base.is_glm, base.accepts_fractions
        self.has_edges = base.has_edges or link.positive

    def around(self, base: Family) -> Family:
        return Linked(base, self.link)

    def _chain(self, predictors: Predictors) -> Array:
        """The natural predictor and its two derivatives."""
        to_natural = self.link.to_natural
        assert to_natural is not None
        return predictors.remembered("link", lambda: np.array(to_natural(predictors.count)))

    def _natural(self, predictors: Predictors) -> Predictors:
        return replace(predictors, count=self._chain(predictors)[0])

    def derivatives(self, counts: Counts, predictors: Predictors, order: Order) -> Derivatives:
        _, slope, bend = self._chain(predictors)
        return self.base.derivatives(counts, self._natural(predictors), order).through("count", slope, bend)

    def log_density(self, counts: Counts, predictors: Predictors) -> Reals:
        return self.base.log_density(counts, self._natural(predictors))

    def moments(self, predictors: Predictors) -> tuple[Reals, Reals]:
        return self.base.moments(self._natural(predictors))

    def tails(self, k: Array, predictors: Predictors) -> tuple[Array, Array]:
        return self.base.tails(k, self._natural(predictors))

    def sample(self, generator: np.random.Generator, predictors: Predictors) -> Array:
        return self.base.sample(generator, self._natural(predictors))

    def stray_mass(self, predictors: Predictors) -> Reals:
        return self.base.stray_mass(self._natural(predictors))

    def information(self, predictors: Predictors, mean: Reals, variance: Reals) -> Reals:
        return self.base.information(self._natural(predictors), mean, variance) * self._chain(predictors)[1] ** 2

    def deviance(self, counts: Counts, predictors: Predictors) -> Reals:
        return self.base.deviance(counts, self._natural(predictors))
