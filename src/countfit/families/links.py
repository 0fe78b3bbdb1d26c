"""Link functions, each given as a map from its own predictor to the one that families are written in."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from countfit.numerics.arrays import Reals


@dataclass(frozen=True)
class Link:
    name: str
    # From the mean to the predictor.
    apply: Callable[[Reals], Reals]
    # From the predictor to the log mean, with two derivatives. None where the two are the same.
    to_natural: Callable[[Reals], tuple[Reals, Reals, Reals]] | None = None
    # What the exponential of a coefficient is called, if it means anything.
    ratio: str | None = None
    # Whether only positive predictors give a valid mean.
    positive: bool = False


def _identity_to_natural(eta: Reals) -> tuple[Reals, Reals, Reals]:
    slope = 1.0 / eta
    return np.log(eta), slope, -slope * slope


def _sqrt_to_natural(eta: Reals) -> tuple[Reals, Reals, Reals]:
    log_root, slope, bend = _identity_to_natural(eta)
    return 2.0 * log_root, 2.0 * slope, 2.0 * bend


LOG = Link("log", np.log, ratio="Rate ratio")
IDENTITY = Link("identity", np.positive, _identity_to_natural, positive=True)
SQRT = Link("sqrt", np.sqrt, _sqrt_to_natural, positive=True)

LINKS = {link.name: link for link in (LOG, IDENTITY, SQRT)}
