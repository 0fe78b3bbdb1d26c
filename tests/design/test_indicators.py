"""Ready-made indicators are held as codes where they can be, and give what their category would."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import countfit as cf

N_ROWS = 30_000


@pytest.fixture(scope="module")
def table():
    generator = np.random.default_rng(2)
    shop, x = generator.integers(30, size=N_ROWS), generator.normal(size=N_ROWS)
    return pd.DataFrame({"y": generator.poisson(np.exp(0.3 * np.sin(shop) + 0.2 * x)), "x": x, "shop": shop})


def with_dummies(table, dtype, **options):
    return pd.get_dummies(table, columns=["shop"], dtype=dtype, **options)


def newton(X, y):
    X, beta = np.c_[np.ones(len(X)), X], np.zeros(X.shape[1] + 1)
    for _ in range(9):
        mu = np.exp(X @ beta)
        beta += np.linalg.solve(information := X.T * mu @ X, X.T @ (y - mu))
    return beta, np.linalg.inv(information)


@pytest.mark.parametrize("dtype", [bool, np.uint8, float])
@pytest.mark.parametrize("drop_first", [True, False])
def test_dummies_give_what_their_category_does(table, dtype, drop_first):
    dummies = with_dummies(table, dtype, drop_first=drop_first)
    fit, whole = cf.fit("y ~ .", dummies, cov="HC3"), cf.fit("y ~ x + factor(shop)", table, cov="HC3")
    assert fit._fitted.model.designs["count"].matrix.group_sizes
    assert fit.coef.isna().sum() == (not drop_first)
    assert_allclose(fit.predict(), whole.predict(), rtol=1e-9)
    assert_allclose(fit.vcov.loc["x", "x"], whole.vcov.loc["x", "x"], rtol=1e-6)


@pytest.mark.parametrize("last", [1.0, 0.5, -1.0])
def test_a_late_row_that_breaks_the_pattern_counts(table, last):
    dummies = with_dummies(table, float, drop_first=True)
    dummies.loc[N_ROWS - 1, ["shop_7", "shop_20"]] = last
    fit, (beta, covariance) = cf.fit("y ~ .", dummies, family="poisson"), newton(dummies.iloc[:, 1:], table.y)
    assert_allclose(fit.coef, beta, atol=1e-9)
    assert_allclose(fit.vcov, covariance, rtol=1e-5, atol=1e-12)


@pytest.mark.parametrize("n_fitted", [600, N_ROWS])
@pytest.mark.parametrize("n_new", [50, N_ROWS])
def test_predictions_do_not_depend_on_how_either_table_is_held(table, n_fitted, n_new):
    dummies = with_dummies(table, float, drop_first=True)
    fit, new = cf.fit("y ~ .", dummies[:n_fitted], family="poisson"), dummies[-n_new:]
    X = np.c_[np.ones(n_new), new.iloc[:, 1:]]
    assert_allclose(fit.predict(new), np.exp(X @ fit.coef), rtol=1e-9)
    errors = np.sqrt(np.einsum("ij,jk,ik->i", X, fit.vcov, X))
    assert_allclose(fit.predict_interval(new, kind="mean").iloc[:, -1], np.exp(X @ fit.coef + 1.959964 * errors))


def test_many_flags(table):
    flags = pd.DataFrame(np.random.default_rng(3).random((N_ROWS, 48)) < 0.3).add_prefix("flag")
    fit, (beta, covariance) = cf.fit("y ~ .", flags.assign(y=table.y), family="poisson"), newton(flags, table.y)
    assert_allclose(fit.coef, beta, atol=1e-9)
    assert_allclose(fit.vcov, covariance, rtol=1e-5, atol=1e-12)
