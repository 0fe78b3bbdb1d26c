"""The Conway-Maxwell-Poisson distribution, parametrised by its mean. Its dispersion is log phi = -log nu.

P(y) = exp(a y - nu log y! - z). Neither the normaliser z nor the a that gives the mean has a closed
form, so both come from sums over y, and every derivative is a moment of the same sums.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from countfit.families.base import Dispersion, Family
from countfit.families.inputs import Counts, Predictors
from countfit.families.poisson import Poisson
from countfit.numerics.arrays import Array, Reals
from countfit.numerics.derivatives import Derivatives, Order

# Terms below exp(-_DEPTH) of the largest are left out.
_DEPTH = 40.0
# Sums have about this many terms however large the mean, and take this many rows at a time.
_TERMS, _ROWS = 56, 1024


class _Sums(NamedTuple):
    """With d = y - mu, and r the residual of log y! on y."""

    nu: Reals
    a: Reals
    z: Reals
    variance: Reals
    # The regression of log y! on y.
    level: Reals
    slope: Reals
    # The means of d^3, d^2 r, d r^2 and r^2.
    ddd: Reals
    ddr: Reals
    drr: Reals
    rr: Reals


class ConwayMaxwellPoisson(Family):
    name = "compoisson"
    title = "Conway-Maxwell-Poisson"
    dispersion = Dispersion(
        "phi",
        "variance is about mean x phi",
        at_zero="the counts vary as little as whole numbers can",
        at_infinity="the distribution is geometric, the widest that this family has (negbin goes wider)",
    )

    def derivatives(self, counts: Counts, predictors: Predictors, order: Order) -> Derivatives:
        y, mu, sums = counts.y, predictors.mu, _sums_at(predictors)
        log_factorial = -super().constant(counts, predictors)
        result = Derivatives(sums.a * y - (sums.nu - 1.0) * log_factorial - sums.z)
        if order >= 1:
            gap, ratio = y - mu, mu / sums.variance
            result.score = {
                "count": gap * ratio,
                "dispersion": sums.nu * (log_factorial - sums.level - sums.slope * gap),
            }
        if order == 2:
            standardised = gap / sums.variance
            result.curvature = {
                ("count", "count"): ratio * (mu + standardised * ratio * sums.ddd - gap),
                ("count", "dispersion"): sums.nu * ratio * standardised * sums.ddr,
                ("dispersion", "dispersion"): sums.nu**2 * (sums.rr + standardised * sums.drr)
                + result.score["dispersion"],
            }
        return result

    def moments(self, predictors: Predictors) -> tuple[Reals, Reals]:
        return predictors.mu, _sums_at(predictors).variance

    @property
    def plain(self) -> Family:
        return Poisson()


def _sums_at(predictors: Predictors) -> _Sums:
    def compute() -> Array:
        mu, nu = np.broadcast_arrays(np.maximum(predictors.mu, 1e-100), np.exp(-predictors.dispersion))
        # By then only the two counts around the mean are left.
        nu = np.minimum(nu, 60.0 * (mu + 2.0))
        return _all_sums(mu.ravel(), nu.ravel()).reshape(-1, *mu.shape) if mu.size else np.zeros((10, *mu.shape))

    return _Sums(*predictors.remembered("compoisson", compute))


def _all_sums(mu: Array, nu: Array) -> Array:
    """Choose for each row the counts to sum over."""
    reach = np.sqrt(2 * _DEPTH * mu / nu)
    low = np.maximum(np.floor(mu - reach - 2.0), 0.0)
    # No tail is longer than a tempered Poisson's, or than the geometric's.
    high = np.ceil(np.minimum(mu + reach + _DEPTH / (1.5 * nu), mu + _DEPTH / np.log1p(1 / mu)) + 3.0)
    sums = np.full((len(_Sums._fields), len(mu)), np.nan)
    is_far, is_short = low > 0, high < _TERMS
    for kind in (is_far & (high < 1e16), ~is_far & is_short, ~is_far & ~is_short & (high < 1e16)):
        members = np.flatnonzero(kind)
        for start in range(0, len(members), _ROWS):
            rows = members[start : start + _ROWS]
            if is_far[rows[0]]:
                # A smooth bump sums, to rounding, to its every nth term times n, if n is below its width.
                stride = np.ceil((high[rows] - low[rows]) / (_TERMS - 1))
                nodes, log_weights = low[rows] + stride * np.arange(_TERMS)[:, None], np.log(stride)
            elif is_short[rows[0]]:
                nodes, log_weights = np.arange(high[rows].max() + 1)[:, None], np.zeros(1)
            else:
                nodes, log_weights = _stretched_nodes(high[rows].max())
            sums[:, rows] = _sums_over(nodes, log_weights, mu[rows], nu[rows])
    return sums


def _stretched_nodes(high: float) -> tuple[Array, Array]:
    """Nodes that are the whole numbers near 0 and spread out smoothly, for a wide distribution that reaches 0.

    By Euler and Maclaurin, a smooth function's sum is its integral plus corrections at the ends. A change
    of variable that leaves the end alone keeps both, and so keeps the sum.
    """
    t = np.arange(24 + 12 * np.log(high / 4))[:, None]
    damping = 36 * np.exp(-t / 4)
    extra = np.exp(t / 12 - damping)
    return t + extra * (t > 0), np.log1p(extra * (1 / 12 + damping / 4))


def _sums_over(nodes: Array, log_weights: Array, mu: Array, nu: Array) -> _Sums:
    """`nodes` has a row per term. First solve for `a`, by Newton's method on the log mean inside a bracket."""
    log_factorials, d = gammaln(nodes + 1), nodes - mu
    fixed = log_weights - nu * log_factorials
    # Exact for the Poisson, the geometric and a vanishing mean.
    a = nu * np.log1p(mu) - np.log1p(1 / mu)
    below, above = a - 2 * nu - 5, a + 2 * nu + 5
    for _ in range(80):
        log_terms = a * nodes + fixed
        largest = log_terms.max(axis=0)
        p = np.exp(np.maximum(log_terms - largest, -600.0))
        total = p.sum(axis=0)
        pd = p * d
        excess = pd.sum(axis=0) / total
        variance = np.einsum("ij,ij->j", pd, d) / total - excess**2
        # The terms carry rounding error in proportion to their logs.
        is_open = np.abs(excess) > (1e-13 + 4e-15 * np.abs(a) * (mu + 1)) * np.minimum(mu, np.sqrt(variance) + 1)
        if not (is_open & (above - below > 1e-13 * np.abs(a))).any():
            break
        below, above = np.where(excess < 0, a, below), np.where(excess > 0, a, above)
        newton = a - np.log1p(excess / mu) * (mu + excess) / variance
        a = np.where(is_open, np.where((newton > below) & (newton < above), newton, (below + above) / 2), a)

    # With a tiny mean, the total is 1 plus next to nothing, and truncation needs the digits of the latter.
    z = largest + np.where(p[0] == 1.0, np.log1p(p[1:].sum(axis=0)), np.log(total))
    p, pd = p / total, pd / total
    level = (p * log_factorials).sum(axis=0)
    r = log_factorials - level
    slope = np.einsum("ij,ij->j", pd, r) / variance
    r -= slope * d
    pdd, rr = pd * d, r * r
    means = [np.einsum("ij,ij->j", left, right) for left, right in ((pdd, d), (pdd, r), (pd, rr), (p, rr))]
    return _Sums(nu, a, z, variance, level, slope, *means)
