"""Special functions in forms that keep their digits at the extremes where count models go."""

import numpy as np
from scipy import special

from countfit.numerics.arrays import Array, Reals
from countfit.numerics.derivatives import Order

# From here on, four terms of Stirling's series are exact to rounding.
_STIRLING_FROM = 40.0


def log1p(x: Reals) -> Reals:
    """log(1 + x) for finite x. Where NumPy has no vector kernel for its own, this takes half the time."""
    rounded = 1.0 + x
    return np.log(rounded) + (x - (rounded - 1.0)) / rounded


def trigamma(x: Reals) -> Reals:
    """The second derivative of log gamma."""
    if np.size(x) < 200:
        return special.zeta(2, x)
    # SciPy takes 150 ns a value. The recurrence lifts x to where the asymptotic series holds.
    total = 0.0
    for _ in range(10):
        total = total + 1.0 / (x * x)
        x = x + 1.0
    u = 1.0 / x
    v = u * u
    series = 1 / 6 - v * (1 / 30 - v * (1 / 42 - v * (1 / 30 - v * (5 / 66 - v * 691 / 2730))))
    return total + u + v * (0.5 + u * series)


def log_of_ratio(ratio: Reals, excess: Reals) -> Reals:
    """log(ratio), given also `excess` = ratio - 1, which has the digits that a ratio near 1 has lost."""
    return np.log(ratio) + (excess - (ratio - 1.0)) / np.maximum(ratio, 1.0)


def gamma_remainder(x: Reals, order: Order) -> list[Reals]:
    """lgamma(x) - x log x + x, and `order` derivatives. It is small where its three terms are huge."""
    large = x >= _STIRLING_FROM
    n_large = np.count_nonzero(large)
    if n_large == 0:
        return _remainder_direct(x, order)
    if n_large == np.size(large):
        return _remainder_stirling(x, order)
    terms = _remainder_stirling(np.maximum(x, _STIRLING_FROM), order)
    small = np.nonzero(~large)
    for term, direct in zip(terms, _remainder_direct(x[small], order), strict=True):
        term[small] = direct
    return terms


def _remainder_direct(x: Reals, order: Order) -> list[Reals]:
    log_x = np.log(x)
    terms = [special.gammaln(x) - x * (log_x - 1.0)]
    if order >= 1:
        terms.append(special.digamma(x) - log_x)
    if order == 2:
        terms.append(trigamma(x) - 1.0 / x)
    return terms


def _remainder_stirling(x: Reals, order: Order) -> list[Reals]:
    u = 1.0 / x
    v = u * u
    terms = [0.5 * np.log(2 * np.pi * u) + u * (1 / 12 - v * (1 / 360 - v * (1 / 1260 - v / 1680)))]
    if order >= 1:
        terms.append(-0.5 * u - v * (1 / 12 - v * (1 / 120 - v * (1 / 252 - v / 240))))
    if order == 2:
        terms.append(v * (0.5 + u * (1 / 6 - v * (1 / 30 - v * (1 / 42 - v / 30)))))
    return terms


def remainder_gap(y: Reals, size: Reals, order: Order) -> list[Reals]:
    """`gamma_remainder` at size + y less that at size, with `order` derivatives in log size."""
    upper = gamma_remainder(y + size, order)
    if getattr(y, "ndim", 0) == 1 and len(y) and y[0] == 0 and getattr(size, "shape", ())[-1:] in ((), (1,)):
        # As in a table of the counts, the first value is the one to take off.
        gaps = [top - top[..., :1] for top in upper]
    else:
        # Where y is 0 the two may come from different methods, and must still cancel.
        is_positive = y > 0
        gaps = [(top - bottom) * is_positive for top, bottom in zip(upper, gamma_remainder(size, order), strict=True)]
    if order >= 1:
        gaps[1] = gaps[1] * size
    if order == 2:
        gaps[2] = gaps[2] * size * size + gaps[1]
    return gaps


def rising_factorial(y: Reals, size: Reals, order: Order) -> list[Reals]:
    """lgamma(size + y) - lgamma(size) - y log(size), and up to two terms of its derivatives.

    These are  size (digamma(size + y) - digamma(size))  and  size^2 (trigamma(size + y) - trigamma(size)).
    As `size` grows the three tend to 0, y and -y, and the plain differences lose every digit.
    """
    gaps, log_ratio = remainder_gap(y, size, order), log1p(y / size)
    terms = [gaps[0] + (y + size) * log_ratio - y]
    if order >= 1:
        terms.append(gaps[1] + size * log_ratio)
    if order == 2:
        terms.append(gaps[2] - gaps[1] - size * y / (y + size))
    return terms


def half_deviance(y: Reals, log_mu: Reals, gap: Reals) -> Reals:
    """y log(y / mu) - (y - mu), given `gap` = y - mu. Near y = mu = 1e9 the plain form keeps six digits."""
    relative = gap / y
    log_ratio = np.where(np.abs(relative) < 0.5, -log1p(-relative), np.log(y) - log_mu)
    return np.maximum(np.where(y > 0, y * log_ratio, 0.0) - gap, 0.0)


def factorial_remainder(y: Reals) -> Reals:
    """log y! - y log y + y, which is minus the log-probability of y under a Poisson mean of y."""
    positive = np.where(y > 0, y, 1.0)
    return (gamma_remainder(positive, 0)[0] + np.log(positive)) * (y > 0)


def logistic(x: Reals) -> tuple[Reals, Reals]:
    """p = 1 / (1 + exp(-x)) and 1 - p, each accurate where it is tiny."""
    odds = np.exp(np.clip(x, -700.0, 700.0))
    q = 1.0 / (1.0 + odds)
    return odds * q, q


def logistic_logs(x: Reals) -> tuple[Reals, Reals, Reals, Reals]:
    """`logistic`, and the logs of both."""
    p, q = logistic(x)
    shared = log1p(np.minimum(p, q) / np.maximum(p, q))
    return p, q, np.minimum(x, 0.0) - shared, -np.maximum(x, 0.0) - shared


def beta_tails(a: Reals, b: Reals, x: Array, rest: Array) -> tuple[Array, Array]:
    """The Beta(a, b) distribution's mass below and above x, given `rest` = 1 - x."""
    # Whichever of x and 1 - x is smaller has kept its digits.
    is_low = x < 0.5
    a, b, x = np.where(is_low, a, b), np.where(is_low, b, a), np.minimum(x, rest)
    near = special.betainc(a, b, x)
    far = 1.0 - near
    small = np.flatnonzero(far < 1e-3)
    far[small] = special.betaincc(a[small], b[small], x[small])
    return np.where(is_low, near, far), np.where(is_low, far, near)
