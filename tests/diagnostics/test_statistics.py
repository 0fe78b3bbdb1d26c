"""The diagnostic statistics, against R's values and closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from support import assert_mentions, refusal, simulated

import countfit as cf


@pytest.fixture(scope="module")
def looms():
    return cf.fit("breaks ~ wool + tension", cf.datasets.load("warpbreaks"), family="poisson")


def test_dispersion_is_that_of_r(looms):
    """AER::dispersiontest."""
    test = looms.test_dispersion()
    assert_allclose([test.estimate, test.statistic], [3.94444778, 4.57965227], rtol=1e-6)


def test_influence_is_that_of_r(looms):
    """hatvalues and cooks.distance, of rows 1, 5 and 54."""
    rows = looms.influence().iloc[[0, 4, 53]]
    assert_allclose(rows["leverage"], [0.0827403624, 0.0827403624, 0.0655711373], rtol=1e-5)
    assert_allclose(rows["cooks_distance"], [0.122225169, 0.546930285, 0.0707037089], rtol=1e-5)


@pytest.mark.parametrize("baseline", [0.3, 10])
def test_the_range_by_chance_is_that_of_simulated_data(baseline):
    rng = np.random.default_rng(0)
    draws = rng.poisson(baseline, (4000, 300))
    test = cf.fit("y ~ 1", {"y": draws[0]}, family="poisson").test_dispersion()
    ratios = draws.var(axis=1, ddof=1) / draws.mean(axis=1)
    assert_allclose([test.chance_low, test.chance_high], np.quantile(ratios, [0.025, 0.975]), atol=0.02)


def test_an_exact_fit_has_no_dispersion_to_test():
    assert_mentions(refusal(cf.fit("y ~ 1", {"y": [3] * 20}).test_dispersion), "exactly")


def test_frequencies_and_zeros_are_sums_of_probabilities(data):
    fit = cf.fit("y ~ x + g", data, family="negbin")
    theta = fit.glance()["theta"]
    each = stats.nbinom(theta, theta / (theta + fit.predict()))
    table = fit.frequencies(5)
    assert_allclose(table["expected"], [*(each.pmf(k).sum() for k in range(5)), each.sf(4).sum()])
    assert list(table["observed"]) == list(np.bincount(np.minimum(data.y, 5)))
    assert fit.test_zeros().expected == pytest.approx(each.pmf(0).sum())


def test_the_test_of_zeros_holds_its_level():
    rng = np.random.default_rng(0)
    fits = (cf.fit("y ~ 1", {"y": rng.poisson(1.0, 1000)}, family="poisson") for _ in range(300))
    assert 0.02 < np.mean([fit.test_zeros().p_value < 0.05 for fit in fits]) < 0.08


def test_a_freed_exposure_is_a_term(data):
    test = cf.fit("y ~ x", data, family="negbin", exposure="t").test_exposure()
    term = cf.fit("y ~ x + log(t)", data, family="negbin").tidy().iloc[2]
    assert_allclose([test.estimate, test.std_error], [term.estimate, term.std_error], rtol=1e-5)


def test_freq_gives_the_statistics_of_repeated_rows(data):
    short = cf.fit("y ~ x + g", data, freq="f")
    long = cf.fit("y ~ x + g", data.loc[data.index.repeat(data.f)])
    assert_allclose(short.vcov, long.vcov, rtol=1e-5)
    assert_allclose(short.frequencies(8), long.frequencies(8), rtol=1e-5)
    assert short.test_dispersion().statistic == pytest.approx(long.test_dispersion().statistic, rel=1e-5)
    assert short.test_zeros().p_value == pytest.approx(long.test_zeros().p_value, rel=1e-4)


def test_quantile_residuals_of_the_true_model_are_normal():
    fit = cf.fit("y ~ x + z + g + h", simulated(3000), family="negbin", exposure="t")
    assert stats.kstest(fit.residuals("quantile"), "norm").pvalue > 0.05


def test_describe_agrees_with_pandas(data):
    groups = cf.describe(data, "y", by="g")
    assert_allclose(groups[["mean", "variance"]], data.groupby("g").y.agg(["mean", "var"]))
    quartiles, names = ["min", "lower_quartile", "median", "upper_quartile", "max"], ["min", "25%", "50%", "75%", "max"]
    assert_allclose(groups[quartiles], data.groupby("g").y.describe()[names])
    assert_allclose(cf.describe(data[["x", "y"]])[quartiles], data[["x", "y"]].describe().T[names])
    assert cf.describe({"y": [0.1, 0.3, 0.3, 1.2]}, "y").histogram["0.3 to 0.4"] == 2
    assert repr(cf.describe(data.rename(columns={"g": "max"}), "y", by="max")).isascii()
    assert sum(groups.histogram.values()) == len(data)
    assert cf.describe(cf.datasets.load("complaints")).likely_counts[0] == "n_complaints"
