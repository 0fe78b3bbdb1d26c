"""The distribution of a count that had no part in the estimates, as Student's t is for normal data."""

import math

import numpy as np

from countfit.numerics.arrays import Array
from countfit.rates.limits import Mixture, Usual

_NODES = 16
# Spreads whose log-likelihood is this far below the best carry no weight, even in a far tail.
_NEGLIGIBLE = 14.0


def predictive(y: Array, exposure: Array, usual: Usual, *, knows_rate: bool, knows_theta: bool) -> Mixture:
    """It averages over theta, with a prior that is flat in the log of the variance, and so never below Poisson's."""

    def given(theta: float) -> tuple[float, Usual]:
        """Theta's log-likelihood with the rate integrated out, and the distribution of a new count."""
        rate = usual.rate
        if knows_rate:
            return Usual(rate, theta).loglik(y, exposure), Usual(rate, theta)
        for _ in range(8 if y.any() else 0):
            weights = 1 / (1 + rate * exposure / theta)
            rate = float(weights @ y / (weights @ exposure))
        # That of the log rate. For Poisson counts, what follows is the exact result under Jeffreys's prior.
        variance = 1 / float(np.sum(rate * exposure / (1 + rate * exposure / theta)))
        half = 1 + variance / 2 if y.any() else 1.0
        wider = Usual(rate * half, 1 / ((1 + 1 / theta) * (1 + variance / half) - 1))
        return Usual(rate, theta).loglik(y, exposure) + math.log(variance) / 2, wider

    if knows_theta or not y.any():
        return Mixture(np.ones(1), [given(usual.theta)[1]])
    # A few sparse counts cannot rule out any spread, however absurd, so the prior ends.
    mean = usual.rate * float(np.median(exposure))
    low, high = 0.0, math.log1p(mean / min(0.2, usual.theta / 5))
    while True:
        edges = np.linspace(low, high, _NODES + 1)
        logliks, parts = zip(*(given(mean / math.expm1(u)) for u in (edges[1:] + edges[:-1]) / 2), strict=True)
        gaps = np.array(logliks) - max(logliks)
        first, last = np.flatnonzero(gaps > -_NEGLIGIBLE)[[0, -1]]
        if last - first >= 0.6 * _NODES:
            return Mixture(np.exp(gaps) / np.exp(gaps).sum(), list(parts))
        low, high = edges[max(first - 1, 0)], edges[min(last + 2, _NODES)]
