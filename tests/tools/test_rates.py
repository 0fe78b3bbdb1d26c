"""Exact rates, plans, standardisation, charts and concentration."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import countfit as cf

rates = cf.rates


def test_an_interval_is_that_of_r():
    rate = rates.interval(23, 3011, level=0.99, per=1000)
    assert_allclose([rate.estimate, rate.conf_low, rate.conf_high], [7.6386582531, 4.1583085938, 12.781263323])


def test_a_column_of_counts_gives_a_table_matched_by_name():
    table = rates.interval({"north": 0, "south": 10}, pd.Series({"south": 1.0, "north": 250.0}))
    assert_allclose(table.loc[["north", "south"], "conf_high"], [0.014755517816, 18.390356042])


def test_a_comparison_is_that_of_r():
    ratio = rates.compare(11, 800, 23, 3011)
    assert_allclose([ratio.conf_low, ratio.conf_high, ratio.p_value], [0.792205085833, 3.843862740395, 0.136634447064])


@given(st.integers(0, 60) | st.integers(0, 10**6), st.integers(1, 60), st.sampled_from([1.0, 0.5, 3.0, 0.013, 2e4]))
def test_a_comparison_is_the_binomial_test_of_the_split(first, second, exposure):
    ratio, test = (
        rates.compare(first, exposure, second, 1),
        stats.binomtest(first, first + second, exposure / (1 + exposure)),
    )
    assert ratio.p_value == pytest.approx(test.pvalue, rel=1e-6, abs=1e-200)
    assert ratio.conf_low * rates.compare(second, 1, first, exposure).conf_high == pytest.approx(1) or not first


@pytest.mark.parametrize(
    ("observed", "expected", "p_value"),
    [
        (30, 20.5, 0.0454706652551),
        (0, 3.2, 0.0853813049337),
        (2, 9.7, 0.00883887719302),
        (5, 5, 1),
        (1000300, 1e6, 0.764177136292),
    ],
)
def test_a_standardised_ratio_has_the_p_value_of_r(observed, expected, p_value):
    assert rates.standardised_ratio(observed, expected).p_value == pytest.approx(p_value)


@pytest.mark.parametrize(("theta", "allocation"), [(None, 1), (1.5, 1), (1.5, 3), (None, 0.5)])
def test_a_planned_study_has_its_power(theta, allocation):
    plan, rng = rates.sample_size(1.2, 0.8, 1.5, theta=theta, allocation=allocation), np.random.default_rng(0)
    assert rates.power(plan.n - 1, 1.2, 0.8, 1.5, theta=theta, allocation=allocation).power < 0.8 <= plan.power
    logs, variances = [], []
    for n, mean in ((plan.n, 1.8), (plan.n_second, 1.44)):
        y = rng.poisson(mean * (1 if theta is None else rng.gamma(theta, 1 / theta, (2000, n))), (2000, n))
        logs.append(np.log(y.mean(axis=1)))
        variances.append(y.var(axis=1, ddof=1) / n / y.mean(axis=1) ** 2)
    assert np.mean(np.abs(logs[0] - logs[1]) > 1.96 * np.sqrt(sum(variances))) == pytest.approx(0.8, abs=0.03)


def test_a_population_standardised_to_itself_has_its_crude_rate():
    rate, crude = rates.standardised_rate([3, 10, 40], [9, 8, 3], [90, 80, 30]), rates.interval(53, 20)
    assert_allclose([rate.estimate, rate.conf_low, rate.conf_high], [crude.estimate, crude.conf_low, crude.conf_high])


def test_a_standardised_rate_covers_the_truth():
    exposure, standard, truth = np.array([900, 400, 60]), np.array([0.3, 0.3, 0.4]), np.array([0.01, 0.03, 0.2])
    y = np.random.default_rng(0).poisson(exposure * truth, (1500, 3))
    table = rates.standardised_rate(
        y.ravel(), np.tile(exposure, 1500), np.tile(standard, 1500), by=np.arange(4500) // 3
    )
    assert 0.945 < np.mean((table["conf_low"] < standard @ truth) & (standard @ truth < table["conf_high"])) < 0.985


def test_a_standard_is_matched_to_its_strata_by_name():
    data = pd.DataFrame(
        {"town": list("aabb"), "y": [1, 8, 6, 2], "n": [100, 200, 50, 400]}, ["young", "old", "old", "young"]
    )
    table = rates.standardised_rate(data["y"], data["n"], {"old": 1, "young": 3}, by=data["town"])
    assert_allclose(table["estimate"], [0.75 * 0.01 + 0.25 * 0.04, 0.25 * 0.12 + 0.75 * 0.005])
    ratios = rates.standardised_ratio(data["y"], data["n"], {"old": 0.1, "young": 0.01}, by=data["town"])
    assert_allclose(ratios["expected"], [21, 9])


@pytest.mark.parametrize("theta", [math.inf, 2.5])
def test_given_limits_are_the_distributions_quantiles(theta):
    exposure = np.geomspace(0.01, 1e4, 40)
    chart, mean = rates.control_chart(np.full(40, 7), exposure, rate=3, theta=theta), 3 * exposure
    law = stats.poisson(mean) if math.isinf(theta) else stats.nbinom(theta, theta / (theta + mean))
    low, high = law.ppf(0.00135), law.isf(0.00135)
    assert_allclose(chart.table[["low", "high"]].T, [low, high])
    assert chart.false_alarm_rate == pytest.approx(np.mean(law.cdf(low - 1) + law.sf(high)))
    assert list(chart.table["signal"] != "") == list(chart.table["p_value"] < 0.0027) == list((low > 7) | (high < 7))


@pytest.mark.parametrize("theta", [None, 3])
@pytest.mark.parametrize("make", [rates.control_chart, rates.funnel])
def test_estimated_limits_give_false_alarms_at_their_rate(make, theta):
    rng = np.random.default_rng(1)
    exposure = rng.uniform(1, 10, 20_000)
    chart = make(
        rng.poisson(40 * exposure * (1 if theta is None else rng.gamma(3, 1 / 3, 20_000))), exposure, alpha=0.01
    )
    assert len(chart.signals) / 20_000 == pytest.approx(0.0095, abs=0.002)
    assert 1 / chart.theta == pytest.approx(1 / (theta or math.inf), abs=0.01)


@pytest.mark.parametrize(("mean", "theta"), [(20, 4), (300, 30)])
def test_a_short_baseline_gives_no_more_false_alarms_than_it_says(mean, theta):
    law, rng = stats.nbinom(theta, theta / (theta + mean)), np.random.default_rng(0)
    charts = [rates.control_chart(law.rvs(9, random_state=rng), baseline=8, alpha=0.05) for _ in range(60)]
    low, high = np.transpose([chart.table[["low", "high"]].iloc[-1] for chart in charts])
    assert np.mean(law.cdf(low - 1) + law.sf(high)) == pytest.approx(0.045, abs=0.02)


def test_later_poisson_limits_are_those_of_the_predictive_distribution():
    exposure = np.array([1, 2, 1.5, 0.1, 3, 40])
    table = rates.control_chart([4, 11, 6, 0, 30, 100], exposure, baseline=3, family="poisson").table[3:]
    law = stats.nbinom(21.5, 4.5 / (4.5 + exposure[3:]))
    assert_allclose(table[["low", "high"]].T, [law.ppf(0.00135), law.isf(0.00135)])
    assert table["p_value"].iloc[1] == pytest.approx(2 * law.sf(29)[1])


@pytest.mark.parametrize("options", [{}, {"rate": 2}, {"theta": 3}, {"family": "negbin"}, {"family": "poisson"}])
@pytest.mark.parametrize("first", [[0, 0, 0, 0, 1], [3] * 5, [0, 9, 0, 0, 2], [10**9, 2 * 10**9, 10**9 + 5] * 2])
def test_signals_after_any_baseline_agree_with_their_p_values(first, options):
    table = rates.control_chart([*first, 0, 2, 9, 60, 10**12], baseline=len(first), **options).table
    assert list(table["signal"] != "") == list(table["p_value"] <= 0.0027)


def test_outliers_do_not_widen_their_own_limits():
    y = np.random.default_rng(0).poisson(10, 30)
    y[[4, 20]] = 60, 45
    assert list(rates.control_chart(y).signals.index) == [4, 20]


def test_a_baseline_shows_a_lasting_shift():
    y = np.random.default_rng(0).poisson(np.repeat([20, 50], 30))
    assert len(rates.control_chart(y, baseline=30).signals) > 27


def test_sparse_and_constant_counts_have_charts():
    assert rates.control_chart([0] * 20 + [1]).signals.empty
    assert list(rates.control_chart([0] * 50 + [40]).signals.index) == [50]
    assert list(rates.control_chart([0] * 90 + [1, 1, 1, 12]).signals.index) == [93]
    assert rates.control_chart([4] * 9).signals.empty


def test_concentration_by_chance_is_the_closed_form():
    result = rates.concentration([4, 1, 2, 1] * 25, units=1000)
    assert_allclose(result.table["observed"][:5], [0.1, 0.5, 0.5, 0.75, 0.025])
    assert result.table.loc["affected", "expected"] == pytest.approx(1 - (1 - 1 / 1000) ** 200, rel=0.005)
    y = np.array([4, 1, 2, 1] * 25 + [0] * 900)
    assert result.table.loc["gini", "observed"] == pytest.approx(np.abs(y - y[:, None]).mean() / (2 * y.mean()))
    assert result.p_value == 0.001


def test_concentration_that_exposure_explains_is_chance():
    rng = np.random.default_rng(0)
    sizes = rng.lognormal(size=150)
    p_values = [rates.concentration(rng.poisson(sizes), sizes, replicates=39, seed=seed).p_value for seed in range(100)]
    assert np.mean(p_values) == pytest.approx(0.5, abs=0.09)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rates.interval(-1), "count must be a whole"),
        (lambda: rates.interval(1.5), "count must be a whole"),
        (lambda: rates.interval(None), "count must"),
        (lambda: rates.interval("3"), "count must hold numbers"),
        (lambda: rates.interval([1, np.nan]), "row 1"),
        (lambda: rates.interval([]), "count is empty"),
        (lambda: rates.interval([[1, 2], [3, 4]]), "count"),
        (lambda: rates.interval(pd.DataFrame({"a": [1], "b": [2]})), "one column"),
        (lambda: rates.interval(1, 0), "exposure must be positive"),
        (lambda: rates.interval([1, 2], [1, 2, 3]), "exposure has 3"),
        (lambda: rates.interval({"a": 1, "b": 2}, {"a": 1, "c": 2}), "other rows"),
        (lambda: rates.compare(1, 1, [1, 2], 1), "count2"),
        (lambda: rates.compare(1, -1, 1, 1), "exposure1"),
        (lambda: rates.sample_size(2, 1), "ratio"),
        (lambda: rates.sample_size(2, 2, power=80), "power"),
        (lambda: rates.power(0, 2, 2), "n must"),
        (lambda: rates.standardised_rate([1, 0], [5, 0], [1, 1]), "no rate"),
        (lambda: rates.standardised_rate([1, 2, 3], 5, [1, 2, 1], by=list("aab")), "every stratum"),
        (lambda: rates.standardised_ratio([1, 2], 5, by=["a", None]), "by must be known"),
        (lambda: rates.control_chart([0, 0, 0]), "no events"),
        (lambda: rates.control_chart([1, 2], family="poisson", theta=2), "no theta"),
        (lambda: rates.control_chart([1, 2], baseline=5), "baseline"),
        (lambda: rates.control_chart([1, 2], labels=pd.to_datetime(["2020-02", "2020-01"])), "out of order"),
        (lambda: rates.control_chart([1, 2, 3], labels=[2022, 2021, 2020]), "out of order"),
        (lambda: rates.concentration([1, 2], units=1), "units"),
        (lambda: rates.concentration([1, 2], [1, 1], units=5), "no exposure"),
    ],
)
def test_an_impossible_argument_is_refused_by_name(call, message):
    with pytest.raises(cf.CountfitError, match=message):
        call()


def test_names_stay_text_in_pages_and_plots():
    y = pd.Series([5, 6, 4, 5, 7, 90], ["a", "b", "c", "d", "e", r"<b>$\bad$"], name=r"$\bad$")
    for result in (rates.funnel(y, np.arange(5, 11)), rates.control_chart(y)):
        assert "&lt;b&gt;" in result._repr_html_()
        assert result.plot()._repr_png_().startswith(b"\x89PNG")


def test_a_funnel_says_when_its_rows_are_not_its_names():
    assert "'a' repeat" in rates.funnel([3, 4, 5], [9, 9, 9], labels=list("aba")).notes[-1]
    assert "repeat" not in repr(rates.funnel([3, 4, 5], [9, 9, 9], labels=list("abc")))
