"""What every count distribution provides, and the two bundles it works on."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import special

from countfit.families.links import LOG, Link
from countfit.numerics.arrays import Array, Reals
from countfit.numerics.derivatives import Derivatives, Order

# A predictor this far out stands for infinity: exp(-FAR) vanishes beside any count, yet its square
# and its reciprocal's square are ordinary numbers, so no family needs a case for its limits.
FAR = 100.0


@dataclass
class Predictors:
    """The linear predictors of some rows, one attribute per part of the model."""

    count: Reals
    dispersion: Reals = None
    _mu: Reals = field(default=None, init=False, repr=False)

    @property
    def mu(self) -> Reals:
        """The exponential of the count predictor, taken once."""
        if self._mu is None:
            self._mu = np.exp(self.count)
        return self._mu


class Counts:
    """Observed counts, able to evaluate a costly function once per distinct value."""

    def __init__(self, y: Array, *, whole: bool = True) -> None:
        self.y = np.asarray(y, dtype=float)
        self._whole = whole

    @cached_property
    def _lookup(self) -> tuple[Array, Array] | None:
        if not self._whole or self.y.size < 64 or (top := self.y.max()) > self.y.size / 2:
            return None
        return np.arange(top + 1), self.y.astype(np.intp)

    def per_value(self, function: Callable[..., list[Reals]], *parameters: Reals) -> list[Reals]:
        """`function(y, *parameters)`, by way of a table where the parameters are the same in every row."""
        varying = any(np.shape(parameter)[-1:] not in ((), (1,)) for parameter in parameters)
        if varying or self._lookup is None:
            return function(self.y, *parameters)
        values, codes = self._lookup
        return [table.take(codes, axis=-1, mode="clip") for table in function(values, *parameters)]


class Family(ABC):
    """A distribution of counts, as a function of its linear predictors."""

    name: str
    title: str
    parts: tuple[str, ...] = ("count",)
    link: Link = LOG
    # False for a quasi family, which borrows a score and estimates its own scale.
    has_likelihood = True
    accepts_fractions = False
    # A GLM has a deviance, and takes its standard errors from the expected information.
    is_glm = False
    # Whether the expected and the observed information are the same thing.
    is_canonical = False

    @abstractmethod
    def derivatives(self, counts: Counts, predictors: Predictors, order: Order) -> Derivatives:
        """The log-density less `constant`, with `order` derivatives in each predictor."""

    @abstractmethod
    def moments(self, predictors: Predictors) -> tuple[Reals, Reals]:
        """The mean and the variance."""

    def constant(self, counts: Counts) -> Reals:
        """The part of the log-density that no parameter touches. It is 0 for a count of 0."""
        return -counts.per_value(lambda y: [special.gammaln(y + 1)])[0]

    def informs(self, part: str, counts: Counts) -> Reals:
        """Whether each row's likelihood depends on a part's predictor."""
        return True

    def log_density(self, counts: Counts, predictors: Predictors) -> Reals:
        return self.derivatives(counts, predictors, 0).value + self.constant(counts)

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
        """Evenly spaced dispersion predictors worth trying, the one nearest to `plain` last."""
        raise NotImplementedError
