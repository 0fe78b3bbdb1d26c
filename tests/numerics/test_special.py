"""Special functions against mpmath at 80 digits."""

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose

from countfit.numerics.special import half_deviance, log1p, rising_factorial, trigamma

COUNTS = np.array([0, 1, 2, 7, 39, 1000, 1e6, 1e9])
SIZES = [1e-8, 0.02, 1.0, 12.5, 39.99, 40.0, 41.0, 1e4, 1e9, 1e16, 1e40]


def exactly(function, *arrays):
    with mpmath.workdps(80):
        return np.array([function(*map(mpmath.mpf, values)) for values in np.broadcast(*arrays)], dtype=float)


def rising(y, size):
    return [
        mpmath.loggamma(size + y) - mpmath.loggamma(size) - y * mpmath.log(size),
        size * (mpmath.psi(0, size + y) - mpmath.psi(0, size)),
        size**2 * (mpmath.psi(1, size + y) - mpmath.psi(1, size)),
    ]


def test_log1p():
    x = np.concatenate([np.geomspace(1e-300, 1e300, 61), -np.geomspace(1e-20, 0.999, 30), [0, 1e-16, 3e-16]])
    assert_allclose(log1p(x), exactly(mpmath.log1p, x), rtol=1e-15)


@pytest.mark.parametrize("copies", [1, 10], ids=["few values", "many values"])
def test_trigamma(copies):
    x = np.geomspace(1e-8, 1e16, 49)
    assert_allclose(trigamma(np.tile(x, copies)), np.tile(exactly(lambda x: mpmath.psi(1, x), x), copies), rtol=1e-13)


@pytest.mark.parametrize("order", [0, 1, 2])
@pytest.mark.parametrize("size", SIZES)
def test_rising_factorial(size, order):
    expected = exactly(rising, COUNTS, size).T[: order + 1]
    # The value joins terms as large as y, so that is the scale of the error it may have.
    scale = 1 + COUNTS
    actual = np.array(rising_factorial(COUNTS, size, order))
    assert_allclose(actual[0] / scale, expected[0] / scale, rtol=1e-12, atol=1e-13)
    assert_allclose(actual[1:], expected[1:], rtol=1e-12)


def test_rising_factorial_with_a_size_for_each_row():
    y, size = (grid.ravel() for grid in np.meshgrid(COUNTS[:6], SIZES))
    actual = rising_factorial(np.tile(y, 4), np.tile(size, 4), 2)
    assert_allclose(actual, np.tile(exactly(rising, y, size).T, 4), rtol=1e-11, atol=1e-12)


@pytest.mark.parametrize("mu", [1e-30, 0.5, 7.001, 1e9 + 3e4, 1e15])
def test_half_deviance(mu):
    expected = exactly(lambda y, mu: (y * mpmath.log(y / mu) if y else 0) - (y - mu), COUNTS, mu)
    with np.errstate(all="ignore"):
        assert_allclose(half_deviance(COUNTS, np.log(mu), COUNTS - mu), expected, rtol=1e-10)
