"""The three treatments of zeros. Each wraps any unbounded family, and needs only its derivatives at y and 0."""

from dataclasses import replace

import numpy as np

from countfit.families.base import Family
from countfit.families.binomial import Binomial
from countfit.families.inputs import FAR, ZERO, Counts, Predictors
from countfit.families.wrapper import Wrapper
from countfit.numerics.arrays import Array, Reals
from countfit.numerics.derivatives import Derivatives, Order
from countfit.numerics.special import logistic, logistic_logs


class _Treatment(Wrapper):
    prefix: str

    def __init__(self, base: Family) -> None:
        super().__init__(base)
        self.title = f"{self.prefix} {base.title}"

    @property
    def untreated(self) -> Family:
        return self.base


class ZeroTruncated(_Treatment):
    """Rows with no events are never seen."""

    zeros = "truncated"
    prefix = "zero-truncated"
    smallest_count = 1

    def _mean_first(self, predictors: Predictors) -> Predictors:
        """At the log-series limit only mean / theta matters. A row whose mean has gone to 0 takes that ratio along."""
        if not self.base.has_log_series_limit or np.all(predictors.dispersion > -FAR):
            return predictors
        return replace(predictors, count=np.where(predictors.count == -FAR, -2 * FAR, predictors.count))

    def derivatives(self, counts: Counts, predictors: Predictors, order: Order) -> Derivatives:
        predictors = self._mean_first(predictors)
        log_p_zero = self.base.derivatives(ZERO, predictors, order)
        # Below a mean of about 1e-16, 1 - P(0) rounds to 0. Separated fits go there.
        seen = -np.expm1(log_p_zero.value)
        odds = np.exp(log_p_zero.value) / seen if order else 0.0
        return self.base.derivatives(counts, predictors, order) + log_p_zero.inside(-np.log(seen), odds, odds / seen)

    def log_density(self, counts: Counts, predictors: Predictors) -> Reals:
        return np.where(counts.y > 0, super().log_density(counts, predictors), -np.inf)

    def _seen(self, predictors: Predictors) -> Reals:
        return -np.expm1(self.base.derivatives(ZERO, predictors, 0).value)

    def moments(self, predictors: Predictors) -> tuple[Reals, Reals]:
        predictors = self._mean_first(predictors)
        mu, variance = self.base.moments(predictors)
        seen = self._seen(predictors)
        mean = mu / seen
        variance = variance / seen - mean * mean * (1.0 - seen)
        # As mu vanishes every count is 1, and what is left of the variance is rounding error.
        is_certain = (variance < 1e-12) | (mu == 0)
        return np.where(is_certain, np.fmax(np.rint(mean), 1.0), mean), np.where(is_certain, 0.0, variance)

    def tails(self, k: Array, predictors: Predictors) -> tuple[Array, Array]:
        predictors = self._mean_first(predictors)
        lower, upper = self.base.tails(k, predictors)
        log_p_zero = self.base.derivatives(ZERO, predictors, 0).value
        seen = -np.expm1(log_p_zero)
        between = np.where(lower < 0.5, lower - np.exp(log_p_zero), seen - upper)
        return np.clip(between / seen, 0.0, 1.0) * (k > 0), np.where(k > 0, np.minimum(upper / seen, 1.0), 1.0)

    def limit_meaning(self, part: str, side: int) -> str:
        if part == "count" and side < 0:
            return "positive counts are as small as the family allows"
        if part == "dispersion" and side < 0 and self.base.has_log_series_limit:
            return "the positive counts follow the log-series distribution, and the mean before truncation is 0"
        return super().limit_meaning(part, side)


class _TwoPart(_Treatment):
    """A logit decides whether a row is zero outright; if not, it is drawn from `rest`."""

    @property
    def rest(self) -> Family:
        raise NotImplementedError

    def chances(self, predictors: Predictors) -> tuple[Reals, Reals]:
        """That a row is zero outright, and that it is not."""
        raise NotImplementedError

    @property
    def parts(self) -> tuple[str, ...]:
        return ("count", "zero", *self.base.parts[1:])

    def zero_probability(self, predictors: Predictors) -> Reals:
        return self.chances(predictors)[0]

    def moments(self, predictors: Predictors) -> tuple[Reals, Reals]:
        zero, drawn = self.chances(predictors)
        mean, variance = self.rest.moments(predictors)
        return drawn * mean, drawn * (variance + zero * mean * mean)

    def tails(self, k: Array, predictors: Predictors) -> tuple[Array, Array]:
        zero, drawn = self.chances(predictors)
        lower, upper = self.rest.tails(k, predictors)
        return np.minimum(zero + drawn * lower, 1.0), drawn * upper

    def sample(self, generator: np.random.Generator, predictors: Predictors) -> Array:
        is_drawn = generator.random(len(predictors.count)) < self.chances(predictors)[1]
        draws = np.zeros(len(is_drawn))
        draws[is_drawn] = self.rest.sample(generator, predictors.take(np.flatnonzero(is_drawn)))
        return draws


class ZeroInflated(_TwoPart):
    """Some rows can have no events at all. The zero predictor is the logit of being such a row."""

    zeros = "inflated"
    prefix = "zero-inflated"
    is_mixture = True

    @property
    def rest(self) -> Family:
        return self.base

    def chances(self, predictors: Predictors) -> tuple[Reals, Reals]:
        return logistic(predictors.zero)

    def derivatives(self, counts: Counts, predictors: Predictors, order: Order) -> Derivatives:
        count = self.base.derivatives(counts, predictors, order)
        is_zero = counts.y == 0
        prior, not_prior, _, log_not_prior = logistic_logs(predictors.zero)
        # Given its count, the chance that a row is a structural zero, and that it was drawn.
        structural, drawn, log_structural, log_drawn = logistic_logs(
            np.where(is_zero, predictors.zero - count.value, 0.0)
        )
        log_either = np.where(structural > 0.5, predictors.zero - log_structural, count.value - log_drawn * is_zero)
        if order == 0:
            return Derivatives(log_either + log_not_prior)
        structural, drawn = structural * is_zero, np.where(is_zero, drawn, 1.0)
        doubt = structural * drawn
        result = count.inside(log_either + log_not_prior, drawn, doubt)
        result.score["zero"] = structural * not_prior - drawn * prior
        if order == 2:
            result.curvature["zero", "zero"] = prior * not_prior - doubt
            result.curvature |= {(part, "zero"): doubt * score for part, score in count.score.items()}
        return result

    def limit_meaning(self, part: str, side: int) -> str:
        if part == "zero":
            return "there are no excess zeros" if side < 0 else "every row is a structural zero"
        return super().limit_meaning(part, side)


class Hurdle(_TwoPart):
    """Whether there are any events, and how many, are separate models. The zero predictor is logit P(y > 0)."""

    zeros = "hurdle"
    prefix = "hurdle"

    @property
    def rest(self) -> Family:
        return ZeroTruncated(self.base)

    def chances(self, predictors: Predictors) -> tuple[Reals, Reals]:
        return logistic(-predictors.zero)

    def informs(self, part: str, counts: Counts) -> Reals:
        return part == "zero" or counts.y > 0

    def derivatives(self, counts: Counts, predictors: Predictors, order: Order) -> Derivatives:
        is_positive = counts.y > 0
        crossing = Binomial().derivatives(Counts(is_positive), Predictors(predictors.zero, trials=1.0), order)
        rows = np.flatnonzero(is_positive)
        positive = self.rest.derivatives(Counts(counts.y[rows]), predictors.take(rows), order)

        def among_all(values: Array) -> Array:
            spread = np.zeros((*values.shape[:-1], len(is_positive)))
            spread[..., rows] = values
            return spread

        result = positive.mapped(among_all)
        result.value += crossing.value
        if order >= 1:
            result.score["zero"] = crossing.score["count"]
        if order == 2:
            result.curvature["zero", "zero"] = crossing.curvature["count", "count"]
        return result

    def limit_meaning(self, part: str, side: int) -> str:
        if part == "zero":
            return "there are no events" if side < 0 else "there are no zeros"
        return self.rest.limit_meaning(part, side)


TREATMENTS: dict[str, type[Wrapper]] = {"inflated": ZeroInflated, "hurdle": Hurdle, "truncated": ZeroTruncated}
