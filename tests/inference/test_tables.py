import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from support import assert_glance, refusal

import countfit as cf


def test_tidy_has_its_fixed_columns(family, data):
    fit = cf.fit("y ~ x + g", data, family=family)
    table = fit.tidy()
    assert " ".join(table) == "part term estimate std_error statistic p_value conf_low conf_high"
    assert list(table.part) == ["count"] * 4
    assert list(table.term) == list(fit.coef.index) == list(fit.vcov.index) == list(fit.vcov.columns)


def test_exponentiate_changes_the_estimate_and_its_interval_only(family, data):
    fit = cf.fit("y ~ x + g", data, family=family)
    expected = fit.tidy()
    expected[["estimate", "conf_low", "conf_high"]] = np.exp(expected[["estimate", "conf_low", "conf_high"]])
    pd.testing.assert_frame_equal(fit.tidy(exponentiate=True), expected)


@pytest.mark.parametrize(("family", "reference"), [("negbin", stats.norm), ("quasipoisson", stats.t(10))])
def test_intervals_at_any_level(family, reference, data):
    table = cf.fit("y ~ x", data[:12], family=family).tidy(level=0.8)
    assert_allclose(table.conf_high, table.estimate + reference.ppf(0.9) * table.std_error)


@pytest.mark.parametrize("level", [0, 1, 95, np.nan, "0.95"])
def test_a_bad_level_is_refused(level, data):
    assert "between 0 and 1" in refusal(cf.fit("y ~ x", data, family="poisson").tidy, level=level)


def test_only_a_log_link_has_ratios(data):
    assert "identity link" in refusal(cf.fit("y ~ g", data, family="poisson", link="identity").tidy, exponentiate=True)


def test_the_null_model_keeps_the_offset_and_lacks_an_absent_intercept(data):
    fit = cf.fit("y ~ 0 + z", data, family="poisson", exposure="t")
    null, saturated = (stats.poisson.logpmf(data.y, mean).sum() for mean in (data.t, data.y))
    gain = fit.glance()["loglik"] - null
    assert_glance(fit, {"null_deviance": 2 * (saturated - null), "lr_statistic": 2 * gain, "lr_df": 1})


def test_a_model_without_predictors_has_no_test(family, data):
    glance = cf.fit("y ~ 1", data, family=family).glance()
    assert glance["lr_p_value"] is None
    assert glance["null_deviance"] == pytest.approx(glance["deviance"])


def test_fractions_have_no_likelihood(data):
    fit = cf.fit("y ~ x", data.assign(y=data.y / 2), family="poisson")
    assert_glance(fit, dict.fromkeys(["loglik", "aic", "bic", "pseudo_r2"]))


def test_glance_holds_plain_python_values(family, data):
    glance = cf.fit("y ~ x", data, family=family, weights="w", freq="f").glance()
    assert {key for key, value in glance.items() if type(value) not in (str, int, float, bool, type(None))} == set()


def test_deviance_per_degree_of_freedom_is_rs():
    fit = cf.fit("days_absent ~ .", cf.datasets.load("absenteeism"), family="poisson")
    assert fit.glance()["deviance_dispersion"] == pytest.approx(6.735929, abs=1e-6)
    assert cf.fit("y ~ x", {"y": [1, 3], "x": [0, 1]}, family="poisson").glance()["deviance_dispersion"] is None
