"""A plain dense fitter that shares nothing with countfit: Fisher scoring, and a root search for theta."""

from dataclasses import dataclass

import mpmath
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats
from support import assert_glance, std_errors
from threadpoolctl import threadpool_limits

# The link, its inverse, and the mean's slope as a function of the mean.
LINKS = {
    "log": (np.log, np.exp, lambda mu: mu),
    "identity": (lambda mu: mu, lambda eta: eta, np.ones_like),
    "sqrt": (np.sqrt, np.square, lambda mu: 2 * np.sqrt(mu)),
}


@dataclass
class Answer:
    coef: pd.Series
    std_errors: pd.Series
    mean: np.ndarray
    theta: float
    loglik: float | None


# Where the cores are busy, BLAS's own threads make these products a hundred times slower.
@threadpool_limits.wrap(limits=1, user_api="blas")
def solve(columns, y, family, *, offset=0.0, weights=1.0, link="log"):
    """The maximum for a dict of named columns of full rank. It must be finite, theta included."""
    X = np.column_stack([np.broadcast_to(np.asarray(column, float), len(y)) for column in columns.values()])
    y, offset, weights = (np.asarray(values, float) for values in (y, offset, weights))
    to_eta, to_mu, slope_of = LINKS[link]
    mu, theta, beta = (y + y.mean()) / 2, np.inf, 0.0
    for iteration in range(200):
        slope = slope_of(mu)
        weighted = X.T * (weights * slope**2 / (mu + mu**2 / theta))
        information = weighted @ X
        before, beta = beta, np.linalg.solve(information, weighted @ (to_eta(mu) - offset + (y - mu) / slope))
        mu = to_mu(X @ beta + offset)
        if family == "negbin" and iteration >= 2:
            theta = _best_theta(y, mu, weights, theta)
        if iteration > 3 and np.abs(beta - before).max() < 1e-9:
            break
    else:
        raise AssertionError("The oracle did not converge.")

    variances, loglik = np.linalg.inv(information).diagonal(), None
    if family == "quasipoisson":
        variances = variances * np.sum(weights * (y - mu) ** 2 / mu) / (len(y) - len(beta))
    else:
        rows = stats.poisson(mu) if family == "poisson" else stats.nbinom(theta, theta / (theta + mu))
        log_p = rows.logpmf(y)
        if family == "negbin" and y.max() > 1e7:
            log_p = np.array([_exact_negbin(*row, theta) for row in zip(y, mu, strict=True)])
        loglik = np.sum(weights * log_p)
    return Answer(pd.Series(beta, list(columns)), pd.Series(np.sqrt(variances), list(columns)), mu, theta, loglik)


@mpmath.workdps(40)
def _exact_negbin(y, mu, theta):
    """SciPy's log-probability of a count near 1e9 keeps only five decimals."""
    y, mu, theta = map(mpmath.mpf, (y, mu, theta))
    ways = mpmath.loggamma(y + theta) - mpmath.loggamma(theta) - mpmath.loggamma(y + 1)
    return float(ways + y * mpmath.log(mu / (mu + theta)) + theta * mpmath.log(theta / (mu + theta)))


def _best_theta(y, mu, weights, guess):
    values, places = np.unique(y, return_inverse=True)

    def score(log_theta):
        theta = np.exp(log_theta)
        gammas = (special.digamma(values + theta) - special.digamma(theta))[places]
        return np.sum(weights * (gammas - np.log1p(mu / theta) + (mu - y) / (mu + theta)))

    bracket = (-9, 9) if np.isinf(guess) else (np.log(guess) - 2, np.log(guess) + 2)
    return np.exp(optimize.brentq(score, *bracket, xtol=1e-11))


def levels(series, *, contrasts=True):
    """An indicator for each level but the first, or for all of them."""
    found, mark = sorted(series.unique()), "T." * contrasts
    return {f"{series.name}[{mark}{level}]": (series == level).to_numpy() for level in found[contrasts:]}


def products(left, right):
    return {f"{first}:{second}": left[first] * right[second] for second in right for first in left}


def assert_matches(fit, answer):
    """The fit has the oracle's numbers in each of the oracle's terms."""
    terms, glance = answer.coef.index, fit.glance()
    assert glance["converged"]
    assert_allclose(fit.coef[terms], answer.coef, rtol=1e-6, atol=1e-7)
    assert_allclose(std_errors(fit)[terms], answer.std_errors, rtol=1e-5)
    assert_glance(fit, {"loglik": answer.loglik}, rtol=1e-8)
    if np.isfinite(answer.theta):
        assert glance["theta"] == pytest.approx(answer.theta, rel=1e-6)
