"""A binomial whose probability is Beta(p phi, (1 - p) phi) from row to row. Its dispersion is log phi."""

import numpy as np

from countfit.families.base import Dispersion, Family
from countfit.families.binomial import Binomial
from countfit.families.inputs import FAR, Counts, Predictors
from countfit.families.links import LOGIT
from countfit.numerics.arrays import Array, Reals
from countfit.numerics.derivatives import Derivatives, Order
from countfit.numerics.special import logistic, logistic_logs, rising_factorial


class BetaBinomial(Family):
    name = "betabinomial"
    title = "beta-binomial"
    link = LOGIT
    is_bounded = True
    dispersion = Dispersion(
        "phi",
        "a row's trials correlate by 1 / (1 + phi)",
        at_zero="a row's trials all succeed or all fail",
        at_infinity="the counts vary no more than binomial counts do",
        plain_side=1,
    )

    def derivatives(self, counts: Counts, predictors: Predictors, order: Order) -> Derivatives:
        y, n, phi = counts.y, predictors.trials, np.exp(predictors.dispersion)
        p, q, log_p, log_q = logistic_logs(np.clip(predictors.count, -FAR, FAR))
        hits, misses = rising_factorial(y, p * phi, order), rising_factorial(n - y, q * phi, order)
        trials = rising_factorial(n, phi, order)
        result = Derivatives(y * log_p + (n - y) * log_q + hits[0] + misses[0] - trials[0])
        if order >= 1:
            result.score = {"count": hits[1] * q - misses[1] * p, "dispersion": hits[1] + misses[1] - trials[1]}
        if order == 2:
            # Each term's second derivative in the log of its own size.
            hit, miss, trial = (terms[1] + terms[2] for terms in (hits, misses, trials))
            result.curvature = {
                ("count", "count"): p * q * (hits[1] + misses[1]) - hit * q * q - miss * p * p,
                ("count", "dispersion"): miss * p - hit * q,
                ("dispersion", "dispersion"): trial - hit - miss,
            }
        return result

    def constant(self, counts: Counts, predictors: Predictors) -> Reals:
        return self.plain.constant(counts, predictors)

    def moments(self, predictors: Predictors) -> tuple[Reals, Reals]:
        mean, variance = self.plain.moments(predictors)
        return mean, variance * (1.0 + (predictors.trials - 1) / (1.0 + np.exp(predictors.dispersion)))

    def sample(self, generator: np.random.Generator, predictors: Predictors) -> Array:
        p, q = logistic(np.clip(predictors.count, -FAR, FAR))
        phi = np.exp(predictors.dispersion)
        return generator.binomial(np.asarray(predictors.trials, dtype=np.int64), generator.beta(p * phi, q * phi))

    @property
    def plain(self) -> Family:
        return Binomial()

    def dispersion_grid(self, mean: float) -> Array:
        return np.arange(-2.0, np.log(1000.0 * max(mean, 1.0)) + 1.5, 1.5)
