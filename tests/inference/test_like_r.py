"""Errors, tests and intervals against R's sandwich, MASS, car, emmeans and pscl. tests/r/inference.R wrote them."""

import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import from_r

import countfit as cf
from countfit.numerics.ranges import range_p

R = from_r("inference")
DATA = pd.DataFrame(R["data"])
COVARIANCES = {
    **{name: {"cov": name} for name in ("HC0", "HC1", "HC2", "HC3")},
    "cluster": {"cluster": "firm"},
    "stata": {"cluster": "firm", "cov": "HC1"},
    "two_way": {"cluster": ["firm", "site"]},
    "HAC": {"cov": "HAC", "time": "day", "lags": 3},
}
every_glm = pytest.mark.parametrize("name", R["glms"])


def fitted(name, **options):
    return cf.fit(R["glms"][name]["formula"], DATA, **R["glms"][name]["options"], **options)


def assert_columns(table, expected, rtol):
    for column, values in expected.items():
        assert_allclose(table[column], values, rtol=rtol, atol=1e-9, err_msg=column)


@every_glm
@pytest.mark.parametrize("cov", COVARIANCES)
def test_sandwiches(name, cov):
    assert_allclose(fitted(name, **COVARIANCES[cov]).tidy().std_error, R["glms"][name]["errors"][cov], rtol=1e-5)


@pytest.mark.parametrize("zeros", R["two_part"])
@pytest.mark.parametrize("cov", ["HC0", "cluster", "two_way", "HAC"])
def test_sandwiches_of_two_part_models(zeros, cov):
    fit = cf.fit("y0 ~ x + g | x", DATA, family="poisson", zeros=zeros, **COVARIANCES[cov])
    # pscl differences its Hessian.
    assert_allclose(fit.tidy().std_error, R["two_part"][zeros][cov], rtol=1e-4)


@every_glm
def test_profile_intervals(name):
    table = fitted(name).tidy(ci="profile")
    for column, expected in R["glms"][name]["profile"].items():
        assert_allclose(table[column], expected, atol=1e-5)


@every_glm
def test_tests_of_terms(name):
    assert_columns(fitted(name).anova(), R["glms"][name]["anova"], 1e-5)


@pytest.mark.parametrize("name", ["poisson", "negbin", "logit"])
def test_robust_tests_of_terms(name):
    table = fitted(name, cov="HC0").anova()
    assert set(table.test) == {"wald"}
    assert_allclose(table.statistic, R["glms"][name]["wald"], rtol=1e-5)


def test_all_pairs_within_levels():
    assert_columns(fitted("negbin").ratios("g", by="h", pairs=True), R["tukey"], 1e-4)


def test_intervals_of_means():
    assert_columns(fitted("negbin").predict_interval(DATA.head(3)), R["means"], 1e-6)


def test_f_test_between_quasi_fits():
    large = fitted("quasi")
    test = cf.anova(large.refit("y ~ x + g + h"), large)
    assert (test.test, test.df) == ("F", 2)
    assert_columns(vars(test), R["f_test"], 1e-6)


def test_vuong():
    fits = (cf.fit("y0 ~ x + g | x", DATA, family="poisson", zeros=zeros) for zeros in ("inflated", "hurdle"))
    assert cf.vuong(*fits).statistic == pytest.approx(R["vuong"], rel=1e-4)


def test_the_studentised_range():
    for t, groups, df, p in zip(*R["ranges"].values(), strict=True):
        assert range_p([t], groups, df)[0] == pytest.approx(p, rel=1e-4, abs=1e-7)
