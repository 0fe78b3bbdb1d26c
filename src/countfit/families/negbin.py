"""The negative binomial distribution with variance mu + mu^2 / theta (NB2). Its dispersion is log theta."""

import numpy as np

from countfit.families.base import Dispersion, Family
from countfit.families.inputs import Counts, Predictors
from countfit.families.poisson import Poisson
from countfit.numerics.arrays import Array, Reals
from countfit.numerics.derivatives import Derivatives, Order
from countfit.numerics.special import beta_tails, half_deviance, log1p, rising_factorial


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
        gammas = counts.per_value(lambda y, size: rising_factorial(y, size, order), theta)
        odds = mu * (1.0 / theta)
        log_spread = log1p(odds)
        total = y + theta
        result = Derivatives(gammas[0] + y * eta - total * log_spread)
        if order == 0:
            return result

        q = 1.0 / (1.0 + odds)
        score = (y - mu) * q
        theta_score = gammas[1] - theta * log_spread - score
        result.score = {"count": score, "dispersion": theta_score}
        if order == 2:
            minus_p = -odds * q
            result.curvature = {
                ("count", "count"): total * odds * q * q,
                ("count", "dispersion"): score * minus_p,
                ("dispersion", "dispersion"): theta * minus_p - theta_score - gammas[2] - score * q,
            }
        return result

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
        share = (y + theta) / (mu + theta)
        gap = (y - mu) * (theta / (mu + theta))
        return 2.0 * (half_deviance(y, mu * share, gap) + half_deviance(theta, theta * share, -gap))

    @property
    def plain(self) -> Family:
        return Poisson()

    def dispersion_grid(self, mean: float) -> Array:
        # Beyond 300 times the mean, theta adds a third of a percent to the variance.
        return np.arange(-4.0, np.log(300.0 * max(mean, 0.1)) + 1.5, 1.5)
