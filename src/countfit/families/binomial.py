"""Successes among a known number of trials: the binomial distribution and its quasi form."""

import numpy as np
from scipy.special import betaln

from countfit.families.base import Family
from countfit.families.inputs import Counts, Predictors
from countfit.families.links import LOGIT
from countfit.numerics.arrays import Array, Reals
from countfit.numerics.derivatives import Derivatives, Order
from countfit.numerics.special import beta_tails, half_deviance, logistic, logistic_logs


class Binomial(Family):
    name = "binomial"
    title = "binomial"
    link = LOGIT
    is_bounded = True
    is_glm = True
    is_canonical = True

    def derivatives(self, counts: Counts, predictors: Predictors, order: Order) -> Derivatives:
        y, failures = counts.y, predictors.trials - counts.y
        p, q, log_p, log_q = logistic_logs(predictors.count)
        result = Derivatives(y * log_p + failures * log_q)
        if order >= 1:
            result.score["count"] = y * q - failures * p
        if order == 2:
            result.curvature["count", "count"] = predictors.trials * p * q
        return result

    def constant(self, counts: Counts, predictors: Predictors) -> Reals:
        def log_choose(y: Reals, n: Reals) -> list[Reals]:
            return [-betaln(n - y + 1, y + 1) - np.log1p(n)]

        return counts.per_value(log_choose, predictors.trials)[0]

    def moments(self, predictors: Predictors) -> tuple[Reals, Reals]:
        p, q = logistic(predictors.count)
        return predictors.trials * p, predictors.trials * p * q

    def tails(self, k: Array, predictors: Predictors) -> tuple[Array, Array]:
        upper, lower = beta_tails(k + 1, predictors.trials - k, *logistic(predictors.count))
        return lower, upper

    def sample(self, generator: np.random.Generator, predictors: Predictors) -> Array:
        return generator.binomial(np.asarray(predictors.trials, dtype=np.int64), logistic(predictors.count)[0])

    def information(self, predictors: Predictors, mean: Reals, variance: Reals) -> Reals:
        p, q = logistic(predictors.count)
        return predictors.trials * p * q

    def deviance(self, counts: Counts, predictors: Predictors) -> Reals:
        y, n = counts.y, predictors.trials
        p, q, log_p, log_q = logistic_logs(predictors.count)
        gap, log_n = y * q - (n - y) * p, np.log(n)
        return 2.0 * (half_deviance(y, log_n + log_p, gap) + half_deviance(n - y, log_n + log_q, -gap))


class QuasiBinomial(Binomial):
    """The binomial's estimates, with its variance times a dispersion and no distribution behind it."""

    name = "quasibinomial"
    title = "quasi-binomial"
    has_likelihood = False
    accepts_fractions = True
