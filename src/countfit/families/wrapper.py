"""The base of a family that is built on another, and describes itself as that one does."""

from countfit.families.base import Family
from countfit.families.inputs import Counts, Predictors
from countfit.numerics.arrays import Array, Reals


class Wrapper(Family):
    def __init__(self, base: Family) -> None:
        self.base = base
        self.name, self.title, self.link, self.dispersion = base.name, base.title, base.link, base.dispersion
        self.has_likelihood, self.is_bounded, self.has_edges = base.has_likelihood, base.is_bounded, base.has_edges

    def around(self, base: Family) -> Family:
        """The same treatment of another family."""
        return type(self)(base)

    def constant(self, counts: Counts, predictors: Predictors) -> Reals:
        return self.base.constant(counts, predictors)

    def stray_mass(self, predictors: Predictors) -> Reals:
        return self.base.stray_mass(predictors)

    def behind_barrier(self, weight: float) -> Family | None:
        held = self.base.behind_barrier(weight)
        return None if held is None else self.around(held)

    @property
    def plain(self) -> Family | None:
        return None if self.base.plain is None else self.around(self.base.plain)

    def dispersion_grid(self, mean: float) -> Array:
        return self.base.dispersion_grid(mean)
