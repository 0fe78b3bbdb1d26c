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


def rising_factorial(y: Reals, size: Reals, order: Order) -> list[Reals]:
    """The part of a gamma mixture's log-density that needs gamma functions, up to `order` derivatives.

    The entries are  lgamma(size + y) - lgamma(size) - y log(size),  then
    size (digamma(size + y) - digamma(size))  and  size^2 (trigamma(size + y) - trigamma(size)).
    As `size` grows they tend to 0, y and -y, and the plain differences lose every digit.
    """
    large = size >= _STIRLING_FROM
    n_large = np.count_nonzero(large)
    if n_large == 0:
        return _rising_direct(y, size, order)
    if n_large == np.size(large):
        return _rising_stirling(y, size, order)
    by_series = _rising_stirling(y, np.maximum(size, _STIRLING_FROM), order)
    directly = _rising_direct(y, np.minimum(size, _STIRLING_FROM), order)
    return [np.where(large, first, second) for first, second in zip(by_series, directly, strict=True)]


def _rising_direct(y: Reals, size: Reals, order: Order) -> list[Reals]:
    top = y + size
    terms = [special.gammaln(top) - special.gammaln(size) - y * np.log(size)]
    if order >= 1:
        terms.append(size * (special.digamma(top) - special.digamma(size)))
    if order == 2:
        # Where y is 0 the two trigammas may come from different methods, and must still cancel.
        terms.append(size * size * (trigamma(top) - trigamma(size)) * (y > 0))
    return terms


def _rising_stirling(y: Reals, size: Reals, order: Order) -> list[Reals]:
    top = y + size
    log_ratio = np.log1p(y / size)
    upper, lower = _stirling_remainder(top, order), _stirling_remainder(size, order)
    terms = [(top - 0.5) * log_ratio - y + (upper[0] - lower[0])]
    if order >= 1:
        terms.append(size * (log_ratio + (upper[1] - lower[1])) + 0.5 * y / top)
    if order == 2:
        terms.append(size * size * (upper[2] - lower[2]) - y / top * (size + 0.5 + 0.5 * size / top))
    return terms


def _stirling_remainder(x: Reals, order: Order) -> list[Reals]:
    """What Stirling's formula leaves of lgamma(x), and its derivatives."""
    u = 1.0 / x
    v = u * u
    terms = [u * (1 / 12 - v * (1 / 360 - v * (1 / 1260 - v / 1680)))]
    if order >= 1:
        terms.append(-v * (1 / 12 - v * (1 / 120 - v * (1 / 252 - v / 240))))
    if order == 2:
        terms.append(u * v * (1 / 6 - v * (1 / 30 - v * (1 / 42 - v / 30))))
    return terms


def half_deviance(y: Reals, mu: Reals, gap: Reals) -> Reals:
    """y log(y / mu) - (y - mu), given `gap` = y - mu. Near y = mu = 1e9 the plain form keeps six digits."""
    relative = gap / mu
    log_ratio = np.where(np.abs(relative) < 0.5, log1p(relative), np.log(y / mu))
    return np.maximum(np.where(y > 0, y * log_ratio, 0.0) - gap, 0.0)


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
