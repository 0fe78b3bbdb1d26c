"""Special functions in forms that keep their digits at the extremes where count models go."""

import numpy as np
from scipy import special

from countfit.numerics.arrays import Reals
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
