"""Consul's generalised Poisson distribution, with variance phi mu. Its dispersion is log phi.

P(y) = t (t + l y)^(y - 1) exp(-t - l y) / y!,  where t = mu / sqrt(phi) and l = 1 - 1 / sqrt(phi).
"""

import numpy as np

from countfit.families.base import Dispersion, Family
from countfit.families.inputs import Counts, Predictors
from countfit.families.poisson import Poisson
from countfit.numerics.arrays import Reals
from countfit.numerics.derivatives import Derivatives, Order


class GeneralisedPoisson(Family):
    name = "genpoisson"
    title = "generalised Poisson"
    has_edges = True
    dispersion = Dispersion(
        "phi", "variance = mean x phi", at_zero="the counts do not vary", at_infinity="the variance is unbounded"
    )

    def derivatives(self, counts: Counts, predictors: Predictors, order: Order) -> Derivatives:
        y, root = counts.y, np.exp(-0.5 * predictors.dispersion)
        t = predictors.mu * root + 1e-300
        ly = (1.0 - root) * y
        total = t + ly
        share = t / total
        # With underdispersion l is negative, and counts beyond -t / l are impossible.
        result = Derivatives(np.where(total > 0, np.log(share) + y * np.log(total) - total, -np.inf))
        if order >= 1:
            rest, per_count = ly / total, y / total
            result.score = {"count": rest + y * share - t, "dispersion": (y - 1) * per_count - y}
        if order == 2:
            result.curvature = {
                ("count", "count"): t - (y - 1) * share * rest,
                ("count", "dispersion"): (y - 1) * share * per_count,
                ("dispersion", "dispersion"): (y - 1) * per_count * per_count,
            }
        # So far the derivatives are in log t and l.
        return result.through("dispersion", 0.5 * root, -0.25 * root).shifted("count", "dispersion", -0.5)

    def moments(self, predictors: Predictors) -> tuple[Reals, Reals]:
        return predictors.mu, predictors.mu * np.exp(predictors.dispersion)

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
