"""Intervals for a new count, against SciPy's distributions and draws from the uncertainty in the coefficients."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from support import changed, simulated

import countfit as cf

TAILS = np.array([[0.025], [0.975]])


def test_with_many_rows_the_interval_is_the_distributions():
    data = simulated(50_000)
    fit, new = cf.fit("y ~ x", data, family="negbin"), data.head(20)
    theta = fit.glance()["theta"]
    expected = stats.nbinom.ppf(TAILS, theta, theta / (theta + fit.predict(new)))
    assert_allclose(fit.predict_interval(new, kind="count")[["low", "high"]].T, expected)


def test_a_quasi_family_borrows_a_distribution_with_its_variance():
    data = simulated(50_000)
    fit, new = cf.fit("y ~ x", data, family="quasipoisson"), data.head(20)
    ratio = fit.glance()["pearson_dispersion"]
    expected = stats.nbinom.ppf(TAILS, fit.predict(new) / (ratio - 1), 1 / ratio)
    assert_allclose(fit.predict_interval(new, kind="count")[["low", "high"]].T, expected)


def test_with_few_rows_it_allows_for_the_coefficients():
    fit, rng = cf.fit("y ~ 1", {"y": [40, 52]}, family="poisson"), np.random.default_rng(0)
    draws = rng.poisson(46 * np.exp(rng.normal(size=200_000) / np.sqrt(92)))
    limits = fit.predict_interval(kind="count").loc[0, ["low", "high"]]
    assert_allclose(limits, np.quantile(draws, TAILS.ravel()), atol=1)
    assert limits.high > stats.poisson.ppf(0.975, 46) + 2


@pytest.mark.parametrize("kind", ["mean", "count"])
@pytest.mark.parametrize("options", [{}, {"zeros": "hurdle"}, {"zeros": "inflated"}, {"trials": 60}])
def test_intervals_line_up_with_the_new_rows(data, options, kind):
    fit, new = cf.fit("y ~ x", data, **options), changed(data, "x", [8], np.nan).iloc[[9, 8, 2]]
    table = fit.predict_interval(new, kind)
    pd.testing.assert_index_equal(table.index, new.index)
    assert_allclose(table.estimate, fit.predict(new))
    assert table.loc[8].isna().all()
    assert len(table.query("low < estimate < high")) == 2
