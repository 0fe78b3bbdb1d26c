"""Consul's generalised Poisson distribution, with variance phi mu. Its dispersion is log phi.

P(y) = t (t + l y)^(y - 1) exp(-t - l y) / y!,  where t = mu / sqrt(phi) and l = 1 - 1 / sqrt(phi).
"""

import numpy as np

from countfit.families.base import Dispersion, Family
from countfit.families.inputs import Counts, Predictors
from countfit.families.poisson import Poisson
from countfit.numerics.arrays import Array, Reals
from countfit.numerics.derivatives import Derivatives, Order


class GeneralisedPoisson(Family):
    name = "genpoisson"
    title = "generalised Poisson"
    has_edges = True
    dispersion = Dispersion(
        "phi", "variance = mean x phi", at_zero="the counts do not vary", at_infinity="the variance is unbounded"
    )

    def __init__(self, barrier: float = 0.0) -> None:
        self.barrier = barrier

    def behind_barrier(self, weight: float) -> Family:
        # Only P(1) stays positive right up to the edge where t + l y is 0, so a maximum can lie there.
        return GeneralisedPoisson(weight)

    def derivatives(self, counts: Counts, predictors: Predictors, order: Order) -> Derivatives:
        y, root = counts.y, np.exp(-0.5 * predictors.dispersion)
        t = predictors.mu * root + 1e-300
        ly = (1.0 - root) * y
        total = t + ly
        share = t / total
        held = self.barrier * (y == 1) if self.barrier else 0.0
        power = y - (1.0 - held)
        # With underdispersion l is negative, and counts beyond -t / l are impossible.
        result = Derivatives(np.where(total > 0, np.log(share) + (y + held) * np.log(total) - total, -np.inf))
        if order >= 1:
            rest, per_count = ly / total, y / total
            result.score = {"count": rest + (y + held) * share - t, "dispersion": power * per_count - y}
        if order == 2:
            result.curvature = {
                ("count", "count"): t - power * share * rest,
                ("count", "dispersion"): power * share * per_count,
                ("dispersion", "dispersion"): power * per_count * per_count,
            }
        # So far the derivatives are in log t and l.
        return result.through("dispersion", 0.5 * root, -0.25 * root).shifted("count", "dispersion", -0.5)

    def moments(self, predictors: Predictors) -> tuple[Reals, Reals]:
        return predictors.mu, predictors.mu * np.exp(predictors.dispersion)

    def sample(self, generator: np.random.Generator, predictors: Predictors) -> Array:
        root = np.broadcast_to(np.exp(-0.5 * predictors.dispersion), len(predictors.count))
        if (root > 1.0).any():
            return super().sample(generator, predictors)
        # It counts all generations of a branching process: Poisson(t) founders, each with Poisson(l) offspring.
        total = generator.poisson(predictors.mu * root)
        rows = np.flatnonzero(total)
        living = total[rows]
        while len(rows):
            living = generator.poisson(living * (1.0 - root[rows]))
            total[rows] += living
            rows, living = rows[living > 0], living[living > 0]
        return total

    def stray_mass(self, predictors: Predictors) -> Reals:
        root = np.exp(-0.5 * predictors.dispersion)
        # The formula's total strays from 1 only where it allows few counts.
        rows = np.flatnonzero(predictors.mu * root < 12 * (root - 1.0))
        stray = np.zeros(len(predictors.count))
        terms = np.exp(self.log_density(Counts(np.arange(13.0)[:, None]), predictors.take(rows)))
        stray[rows] = np.abs(terms.sum(axis=0) - 1.0)
        return stray

    @property
    def plain(self) -> Family:
        return Poisson()
