"""Models whose maximum can be written down."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from support import codes, std_errors

import countfit as cf


@pytest.mark.parametrize(("link", "apply"), [("log", np.log), ("identity", np.positive), ("sqrt", np.sqrt)])
def test_one_coefficient_per_group_gives_its_mean(family, link, apply, data):
    fit = cf.fit("y ~ 0 + g", data, family=family, link=link)
    assert_allclose(fit.coef, apply(data.groupby("g").y.mean()), rtol=1e-8)


def test_weights_give_a_weighted_mean(family, data):
    fit = cf.fit("y ~ 1", data, family=family, weights="w")
    assert np.exp(fit.coef["Intercept"]) == pytest.approx(np.average(data.y, weights=data.w), rel=1e-8)


def test_a_poisson_rate_ratio_is_the_ratio_of_crude_rates(data):
    totals = data.groupby("h")[["y", "t"]].sum()
    rates = totals.y / totals.t
    fit = cf.fit("y ~ h", data, family="poisson", exposure="t")
    assert_allclose(np.exp(fit.coef), [rates["u"], rates["v"] / rates["u"]], rtol=1e-9)
    assert_allclose(std_errors(fit), np.sqrt([1 / totals.y["u"], (1 / totals.y).sum()]), rtol=1e-7)


def test_negbin_variance_of_a_log_mean(data):
    fit = cf.fit("y ~ 1", data, family="negbin", theta=3)
    assert fit.vcov.iloc[0, 0] == pytest.approx((1 / data.y.mean() + 1 / 3) / len(data), rel=1e-7)


def test_independence_in_a_table_gives_the_classic_tests():
    counts = np.array([[12, 30, 7], [25, 18, 16]])
    table = {"n": counts.ravel(), "row": list("aaabbb"), "column": list("pqrpqr")}
    fit = cf.fit("n ~ row + column", table, family="poisson")
    pearson, ratio = stats.chi2_contingency(counts), stats.chi2_contingency(counts, lambda_="log-likelihood")
    assert_allclose(fit.predict(), pearson.expected_freq.ravel(), rtol=1e-9)
    assert fit.glance()["deviance"] == pytest.approx(ratio.statistic)
    assert fit.glance()["pearson_dispersion"] == pytest.approx(pearson.statistic / pearson.dof)


def test_an_offset_alone_leaves_nothing_to_estimate(data):
    fit = cf.fit("y ~ 0 + offset(log(t))", data, family="poisson")
    assert fit.tidy().empty
    assert_allclose(fit.predict(), data.t)
    assert fit.glance()["loglik"] == pytest.approx(stats.poisson.logpmf(data.y, data.t).sum())


def test_a_saturated_model_fits_perfectly_and_is_not_separated(family):
    fit = cf.fit("y ~ g", {"y": [3, 10, 1], "g": list("abc")}, family=family)
    assert_allclose(fit.predict(), [3, 10, 1], rtol=1e-8)
    assert fit.glance()["deviance"] == pytest.approx(0, abs=1e-10)
    assert fit.glance()["pearson_dispersion"] is None
    assert "separation" not in codes(fit)


def test_one_row_is_enough(family):
    assert cf.fit("y ~ 1", {"y": [7]}, family=family).coef["Intercept"] == pytest.approx(np.log(7))
