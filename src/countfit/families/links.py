"""Link functions, each given as a map from its own predictor to the one that families are written in."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from countfit.numerics.arrays import Reals


@dataclass(frozen=True)
class Link:
    name: str
    # From the mean to the predictor.
    apply: Callable[[Reals], Reals]
    # From the predictor to the log mean or the logit, with two derivatives. None where the two are the same.
    to_natural: Callable[[Reals], tuple[Reals, Reals, Reals]] | None = None
    # What the exponential of a coefficient is called, if it means anything.
    ratio: str | None = None
    # Whether only positive predictors give a valid mean.
    positive: bool = False
    # Whether its mean is a probability.
    is_bounded: bool = False


def _identity_to_natural(eta: Reals) -> tuple[Reals, Reals, Reals]:
    slope = 1.0 / eta
    return np.log(eta), slope, -slope * slope


def _sqrt_to_natural(eta: Reals) -> tuple[Reals, Reals, Reals]:
    log_root, slope, bend = _identity_to_natural(eta)
    return 2.0 * log_root, 2.0 * slope, 2.0 * bend


def _probit_to_natural(eta: Reals) -> tuple[Reals, Reals, Reals]:
    log_p, log_q = special.log_ndtr(eta), special.log_ndtr(-eta)
    log_height = -0.5 * eta * eta - 0.5 * np.log(2 * np.pi)
    rise, fall = np.exp(log_height - log_p), np.exp(log_height - log_q)
    return log_p - log_q, rise + fall, fall * (fall - eta) - rise * (rise + eta)


def _cloglog(p: Reals) -> Reals:
    return np.log(-np.log1p(-p))


def _cloglog_to_natural(eta: Reals) -> tuple[Reals, Reals, Reals]:
    hazard = np.exp(np.clip(eta, -700.0, 200.0))
    p = -np.expm1(-hazard)
    slope = hazard / p
    return hazard + np.log(p), slope, slope * (1.0 - slope * np.exp(-hazard))


LOG = Link("log", np.log, ratio="Rate ratio")
IDENTITY = Link("identity", np.positive, _identity_to_natural, positive=True)
SQRT = Link("sqrt", np.sqrt, _sqrt_to_natural, positive=True)
LOGIT = Link("logit", special.logit, ratio="Odds ratio", is_bounded=True)
PROBIT = Link("probit", special.ndtri, _probit_to_natural, is_bounded=True)
CLOGLOG = Link("cloglog", _cloglog, _cloglog_to_natural, ratio="Hazard ratio", is_bounded=True)

LINKS = {link.name: link for link in (LOG, IDENTITY, SQRT, LOGIT, PROBIT, CLOGLOG)}
