"""Any family under another link, by the chain rule."""

from dataclasses import replace

from countfit.families.base import Counts, Family, Predictors
from countfit.families.links import Link
from countfit.numerics.arrays import Array, Reals
from countfit.numerics.derivatives import Derivatives, Order


class Linked(Family):
    def __init__(self, base: Family, link: Link) -> None:
        self.base, self.link = base, link
        self.name, self.title, self.parts = base.name, base.title, base.parts
        self.has_likelihood, self.is_glm = base.has_likelihood, base.is_glm
        self.accepts_fractions = base.accepts_fractions

    def _natural(self, predictors: Predictors) -> tuple[Predictors, Reals, Reals]:
        assert self.link.to_natural is not None
        natural, slope, bend = self.link.to_natural(predictors.count)
        return replace(predictors, count=natural), slope, bend

    def derivatives(self, counts: Counts, predictors: Predictors, order: Order) -> Derivatives:
        natural, slope, bend = self._natural(predictors)
        return self.base.derivatives(counts, natural, order).through("count", slope, bend)

    def moments(self, predictors: Predictors) -> tuple[Reals, Reals]:
        return self.base.moments(self._natural(predictors)[0])

    def constant(self, counts: Counts) -> Reals:
        return self.base.constant(counts)

    def information(self, predictors: Predictors, mean: Reals, variance: Reals) -> Reals:
        natural, slope, _ = self._natural(predictors)
        return self.base.information(natural, mean, variance) * slope * slope

    def deviance(self, counts: Counts, predictors: Predictors) -> Reals:
        return self.base.deviance(counts, self._natural(predictors)[0])

    @property
    def plain(self) -> Family | None:
        return None if self.base.plain is None else Linked(self.base.plain, self.link)

    def dispersion_grid(self, mean: float) -> Array:
        return self.base.dispersion_grid(mean)
