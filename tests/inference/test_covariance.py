"""Robust covariances against refits, repeated rows and sums written out."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import assert_mentions, codes, finding, fit_refusal, refusal, simulated, std_errors

import countfit as cf

MODELS = [
    {"family": "poisson", "exposure": "t"},
    {"family": "negbin", "weights": "w"},
    {"family": "negbin1", "zeros": "hurdle"},
    {"family": "betabinomial", "trials": 60},
]


@pytest.fixture
def data():
    return simulated().assign(firm=np.arange(300) % 30, day=np.arange(300) // 3)


def poisson(data, formula="y ~ x + g", **options):
    return cf.fit(formula, data, family="poisson", **options)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    "cov", [{}, {"cov": "HC1"}, {"cov": "HC3"}, {"cluster": "firm"}, {"cov": "HAC", "time": "day", "lags": 2}]
)
def test_freq_is_the_same_as_repeating_rows(data, model, cov):
    actual = cf.fit("y ~ x + g", data, freq="f", **model, **cov)
    expected = cf.fit("y ~ x + g", data.loc[data.index.repeat(data.f)], **model, **cov)
    for ask in (cf.Fit.tidy, cf.Fit.anova, cf.Fit.effects, lambda fit: fit.ratios("g", pairs=True)):
        pd.testing.assert_frame_equal(ask(actual), ask(expected), rtol=1e-4)


@pytest.mark.parametrize("model", [MODELS[0], MODELS[2], MODELS[3]])
def test_the_jackknife_is_that_of_refits(data, model):
    fit = cf.fit("y ~ x + g", data.assign(firm=data.firm % 6), cluster="firm", cov="jackknife", **model)
    shifts = np.array([cf.fit("y ~ x + g", data[data.firm % 6 != out], **model).coef - fit.coef for out in range(6)])
    assert_allclose(fit.vcov, 5 / 6 * shifts.T @ shifts, rtol=1e-3, atol=1e-6)


def test_the_bootstrap_is_seeded_and_near_the_sandwich(data):
    first, again, other = (std_errors(poisson(data, cov="bootstrap", replicates=300, seed=seed)) for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)
    assert_allclose(first, std_errors(poisson(data, cov="HC0")), rtol=0.15)


def test_replicates_without_an_estimate_are_reported(data):
    fit = poisson(data.assign(g=data.g.mask(data.index < 2, "rare")), cov="bootstrap", replicates=50)
    assert_mentions(finding(fit, "boundary").message, "of 50 replicates")
    assert np.isfinite(std_errors(fit)).all()


@pytest.mark.parametrize("cov", ["HC2", "HC3"])
def test_a_row_fitted_exactly_gets_the_models_variance(data, cov):
    data.loc[0, ["g", "y"]] = "lone", 9
    fit = poisson(data, "y ~ 0 + g", cov=cov)
    assert std_errors(fit)["g[lone]"] ** 2 == pytest.approx(fit.glance()["pearson_dispersion"] / 9)


def test_hac_counts_gaps_as_periods(data):
    data = data[data.day % 7 != 3]
    fit = poisson(data, "y ~ x", cov="HAC", time="day", lags=4)
    X, mu = np.c_[np.ones(len(data)), data.x], fit.predict()
    shares = (X * (data.y.to_numpy() - mu)[:, None]) @ np.linalg.inv(X.T * mu @ X)
    kernel = np.maximum(1 - np.abs(np.subtract.outer(*[data.day.to_numpy()] * 2)) / 5, 0)
    assert_allclose(fit.vcov, shares.T @ kernel @ shares, rtol=1e-6)


@pytest.mark.parametrize("step", ["D", "W", "MS", "ME", "YS", "h"])
def test_dates_are_periods(data, step):
    dated = data.assign(day=pd.date_range("1990-01-01", periods=100, freq=step)[data.day])
    assert_allclose(*(poisson(each, cov="HAC", time="day").vcov for each in (dated, data)))


def test_default_lags_reach_the_neighbours_of_irregular_timestamps(data):
    seconds = 86_400 * data.day + data.day * 37 % 101
    stamped = data.assign(day=pd.Timestamp("2020-01-01") + pd.to_timedelta(seconds, "s"))
    assert_allclose(*(std_errors(poisson(each, cov="HAC", time="day")) for each in (stamped, data)), rtol=0.1)
    assert_mentions(fit_refusal("y ~ x", data, cov="HAC", time="day", lags=100), "100 periods")


@pytest.mark.parametrize(("count", "severity"), [(19, "warning"), (20, "note"), (29, "note"), (30, None)])
def test_few_clusters(data, count, severity):
    fit = poisson(data.assign(firm=data.index % count), cluster="firm")
    found = [each for each in fit.findings if each.code == "few_clusters"]
    assert [each.severity for each in found] == [severity] * bool(severity)
    assert all("few_clusters" not in codes(fit.refit(**each.remedy)) for each in found)


def test_a_level_inside_one_cluster_is_pointed_out(data):
    treated = finding(poisson(data.assign(law=data.firm == 7), "y ~ x + law", cluster="firm"), "few_clusters")
    assert treated.severity == "warning"
    assert_mentions(treated.message, "law", "'True'", "one cluster")
    assert finding(poisson(data, "y ~ x + factor(firm)", cluster="firm"), "few_clusters").severity == "note"


def test_no_likelihood_interval_is_passed_off_as_robust(data):
    for fit in (poisson(data, cluster="firm"), cf.fit("y ~ x", data)):
        for ask in (fit.tidy, fit.summary, fit.table):
            assert_mentions(refusal(ask, ci="profile"), 'ci="wald"')


def test_a_cluster_is_never_arithmetic(data):
    with pytest.raises(cf.CountfitError, match="arithmetic"):
        poisson(data, cluster="firm + day")


@pytest.mark.parametrize(("cutoff", "severities"), [(3, []), (60, ["warning"])])
def test_a_wide_cutoff_is_like_few_clusters(data, cutoff, severities):
    places = np.random.default_rng(0).uniform(0, 2, (2, len(data)))
    fit = poisson(data.assign(lat=places[0], lon=places[1]), cov="conley", coords=["lat", "lon"], cutoff=cutoff)
    assert [each.severity for each in fit.findings if each.code == "few_clusters"] == severities
