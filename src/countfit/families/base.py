"""What a count distribution provides. Only `derivatives` and `moments` have no default."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy import special

from countfit.families.inputs import Counts, Predictors
from countfit.families.links import LOG, Link
from countfit.families.searches import quantiles, summed_tails
from countfit.numerics.arrays import Array, Reals
from countfit.numerics.derivatives import Derivatives, Order


@dataclass(frozen=True)
class Dispersion:
    """A family's second parameter, whose log is the dispersion predictor."""

    name: str
    # How it enters the variance, for the printed fit.
    variance: str
    # What the distribution becomes as it goes to 0, and to infinity.
    at_zero: str
    at_infinity: str
    # -1 or 1 if the plain family is one of those two limits; 0 if it lies between them.
    plain_side: int = 0


class Family(ABC):
    """A distribution of counts, as a function of its linear predictors."""

    name: str
    title: str
    link: Link = LOG
    dispersion: Dispersion | None = None
    # False for a quasi family, which borrows a score and estimates its own scale.
    has_likelihood = True
    accepts_fractions = False
    # A bounded family counts successes among `trials`, and its predictor is a logit.
    is_bounded = False
    # A GLM has a deviance, and takes its standard errors from the expected information.
    is_glm = False
    # Whether the expected and the observed information are the same thing.
    is_canonical = False
    # Whether some predictors make some counts impossible.
    has_edges = False
    # Whether, without its zeros, the family has a limit where mean and dispersion vanish together.
    has_log_series_limit = False

    @property
    def parts(self) -> tuple[str, ...]:
        return ("count",) if self.dispersion is None else ("count", "dispersion")

    @abstractmethod
    def derivatives(self, counts: Counts, predictors: Predictors, order: Order) -> Derivatives:
        """The log-density less `constant`, with `order` derivatives in each predictor."""

    @abstractmethod
    def moments(self, predictors: Predictors) -> tuple[Reals, Reals]:
        """The mean and the variance."""

    def constant(self, counts: Counts, predictors: Predictors) -> Reals:
        """The part of the log-density that no parameter touches. It is 0 for a count of 0."""
        return -counts.per_value(lambda y: [special.gammaln(y + 1)])[0]

    def log_density(self, counts: Counts, predictors: Predictors) -> Reals:
        return self.derivatives(counts, predictors, 0).value + self.constant(counts, predictors)

    def tails(self, k: Array, predictors: Predictors) -> tuple[Array, Array]:
        """P(Y <= k) and P(Y > k), each accurate where it is tiny, for whole k from 0 to below any upper bound."""
        return summed_tails(self.log_density, k, self.moments(predictors), predictors)

    def quantile(self, below: Array, above: Array, predictors: Predictors) -> Array:
        """The smallest k with P(Y <= k) >= `below`. `above` is 1 - `below`, and keeps its digits near 1."""
        return quantiles(self.tails, below, above, self.moments(predictors), predictors)

    def sample(self, generator: np.random.Generator, predictors: Predictors) -> Array:
        """One draw for each row."""
        uniform = generator.random(len(predictors.count))
        return self.quantile(uniform, 1.0 - uniform, predictors)

    def stray_mass(self, predictors: Predictors) -> Reals:
        """How far the probabilities are from summing to 1, for a family that is only nearly a distribution."""
        return 0.0

    def behind_barrier(self, weight: float) -> "Family | None":
        """With a log barrier of this weight before any edge of its range at which the density does not vanish."""
        return None

    def information(self, predictors: Predictors, mean: Reals, variance: Reals) -> Reals:
        """A GLM's expected curvature in the count predictor."""
        return mean * mean / variance

    def deviance(self, counts: Counts, predictors: Predictors) -> Reals:
        """A GLM's deviance, row by row."""
        raise NotImplementedError

    @property
    def plain(self) -> "Family | None":
        """The family without a dispersion parameter, whose fit starts this one."""
        return None

    def dispersion_grid(self, mean: float) -> Array:
        """Evenly spaced dispersion predictors to start from; if `plain` is a limit, ending nearest to it."""
        return np.arange(0.0, np.log1p(mean) + 2.0, 2.0)

    # What follows differs only where zeros are treated specially.

    # "inflated", "hurdle" or "truncated".
    zeros: str | None = None
    # Whether a row may have come from either of two sources, which makes for several maxima.
    is_mixture = False
    smallest_count = 0

    @property
    def untreated(self) -> "Family":
        """The distribution that the count part describes."""
        return self

    def informs(self, part: str, counts: Counts) -> Reals:
        """Whether each row's likelihood depends on a part's predictor."""
        return True

    def zero_probability(self, predictors: Predictors) -> Reals:
        """The probability that the zero part makes a row zero."""
        raise NotImplementedError

    def limit_meaning(self, part: str, side: int) -> str:
        """What holds for rows whose predictor has run to minus (-1) or plus (1) infinity."""
        if part == "dispersion" and self.dispersion is not None:
            return self.dispersion.at_zero if side < 0 else self.dispersion.at_infinity
        return "there are no events" if side < 0 else "every trial succeeds" if self.is_bounded else "it is unbounded"
