"""The negative binomial distribution with variance mu + mu^2 / theta (NB2). Its dispersion is log theta."""

import numpy as np

from countfit.families.base import Dispersion, Family
from countfit.families.inputs import MAX_LOG_MEAN, Counts, Predictors
from countfit.families.poisson import Poisson
from countfit.numerics.arrays import Array, Reals
from countfit.numerics.derivatives import Derivatives, Order
from countfit.numerics.special import beta_tails, factorial_remainder, half_deviance, log_of_ratio, remainder_gap


def _gamma_terms(y: Reals, theta: Reals, order: Order) -> list[Reals]:
    first, *others = remainder_gap(y, theta, order)
    return [first - y, *others]


class NegativeBinomial(Family):
    name = "negbin"
    title = "negative binomial"
    dispersion = Dispersion(
        "theta",
        "variance = mean + mean^2 / theta",
        at_zero="the variance is unbounded",
        at_infinity="the counts vary no more than Poisson counts do",
        plain_side=1,
    )
    has_log_series_limit = True
    is_glm = True

    def derivatives(self, counts: Counts, predictors: Predictors, order: Order) -> Derivatives:
        y, eta = counts.y, predictors.count
        mu, theta = predictors.mu, np.exp(predictors.dispersion)
        gammas = counts.per_value(lambda y, size: _gamma_terms(y, size, order), theta)
        total, expected = y + theta, mu + theta
        excess = (y - mu) / expected
        log_ratio = log_of_ratio(total / expected, excess)
        if eta.max(initial=0.0) > MAX_LOG_MEAN:
            # An outlying predictor can put the maximum there, since a high mean costs this family little.
            log_ratio -= np.maximum(eta - MAX_LOG_MEAN, 0.0)
        result = Derivatives(gammas[0] + y * eta + total * log_ratio)
        if order == 0:
            return result

        score = theta * excess
        bend = theta * log_ratio - score
        result.score = {"count": score, "dispersion": bend + gammas[1]}
        if order == 2:
            p = mu / expected
            result.curvature = {
                ("count", "count"): total * p * (theta / expected),
                ("count", "dispersion"): -score * p,
                ("dispersion", "dispersion"): -(bend + score * score / total + gammas[2]),
            }
        return result

    def log_density(self, counts: Counts, predictors: Predictors) -> Reals:
        if not counts.are_huge:
            return super().log_density(counts, predictors)
        saturated = remainder_gap(counts.y, np.exp(predictors.dispersion), 0)[0] - factorial_remainder(counts.y)
        return saturated - self.deviance(counts, predictors) / 2

    def moments(self, predictors: Predictors) -> tuple[Reals, Reals]:
        mu = predictors.mu
        return mu, mu * (1.0 + mu * np.exp(-predictors.dispersion))

    def tails(self, k: Array, predictors: Predictors) -> tuple[Array, Array]:
        mu = predictors.mu
        # Further out, the distribution is Poisson's to the last digit and the beta function loses its own.
        theta = np.minimum(np.exp(predictors.dispersion), 1e18 * (mu + 1.0))
        upper, lower = beta_tails(k + 1, theta, mu / (mu + theta), theta / (mu + theta))
        return lower, upper

    def sample(self, generator: np.random.Generator, predictors: Predictors) -> Array:
        theta = np.exp(predictors.dispersion)
        return generator.poisson(generator.gamma(theta, predictors.mu / theta))

    def deviance(self, counts: Counts, predictors: Predictors) -> Reals:
        y, mu, theta = counts.y, predictors.mu, np.exp(predictors.dispersion)
        # The deviance of y events against theta non-events, as a sum of two terms that cannot cancel.
        log_share = np.log(y + theta) - np.logaddexp(predictors.count, predictors.dispersion)
        gap = (y - mu) * (theta / (mu + theta))
        events = half_deviance(y, predictors.count + log_share, gap)
        return 2.0 * (events + half_deviance(theta, predictors.dispersion + log_share, -gap))

    @property
    def plain(self) -> Family:
        return Poisson()

    def dispersion_grid(self, mean: float) -> Array:
        # Beyond 300 times the mean, theta adds a third of a percent to the variance.
        return np.arange(-4.0, np.log(300.0 * max(mean, 0.1)) + 1.5, 1.5)
