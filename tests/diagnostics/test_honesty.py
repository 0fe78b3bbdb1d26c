"""The default's promises, on fewer of the benchmark's simulated data sets."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import assert_mentions, codes, finding, simulated, std_errors

import countfit as cf

bench = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "honesty.py")))


def counts(kind, n=600, baseline=4.0, seed=0):
    rng = np.random.default_rng(seed)
    data = bench.predictors(rng, n)
    return data.assign(y=bench.COUNTS[kind](rng, bench.mean_of(data, baseline)))


def test_intervals_cover_at_40_rows():
    held = np.array([bench.coverage("40 rows, mean 3", kind, 100, seed)[0] for seed, kind in enumerate(bench.COUNTS)])
    assert_allclose(held.mean(axis=0), 0.95, atol=0.025)
    assert held.min() > 0.87


@pytest.mark.parametrize("kind", ["Poisson", "zero-inflated"])
def test_a_group_of_three_is_covered(kind):
    assert bench.coverage("3 of 200 rows, mean 15", kind, 150)[0][0] >= 0.92


@pytest.mark.parametrize("kind", bench.TRUE_FAMILY)
def test_intervals_are_little_wider_than_the_true_models(kind):
    assert bench.coverage("300 rows, mean 3", kind, 40)[1].mean() < 1.1


def test_rows_that_agree_by_chance_keep_the_poisson_error():
    data = counts("Poisson", 200).assign(g=np.arange(200) < 3)
    data.loc[:2, "y"] = 6
    assert std_errors(cf.fit("y ~ g", data)).iloc[1] >= np.sqrt(1 / 18)


@pytest.mark.parametrize(
    ("kind", "family"),
    [("Poisson", "poisson"), ("strong NB2", "negbin"), ("NB1", "quasipoisson"), ("underdispersed", "quasipoisson")],
)
def test_the_choice_follows_the_variance_and_its_errors_are_hc3(kind, family):
    data = counts(kind, 3000)
    fit = cf.fit("y ~ g + x", data)
    assert fit.glance()["family"] == family
    assert_mentions(finding(fit, "family_chosen").message, "chance alone")
    assert_allclose(fit.vcov, cf.fit("y ~ g + x", data, family=family, cov="HC3").vcov, rtol=1e-4)


def test_zero_inflation_is_pointed_out_and_not_fitted():
    fit = cf.fit("y ~ g + x", counts("zero-inflated"))
    assert "excess_zeros" in codes(fit)
    assert "zero" not in set(fit.tidy()["part"])


def test_sound_data_seldom_get_a_warning():
    alarms = [
        bench.false_alarms(name, is_auto, 200, 3.0, 8, 2 * seed + is_auto)["any"]
        for seed, name in enumerate(bench.SOUND)
        for is_auto in (False, True)
    ]
    assert np.mean(alarms) / 8 <= 0.05


@pytest.mark.parametrize(("name", "baseline"), [("quasi-Poisson", 0.5), ("weights", 4.0)])
def test_long_tails_and_heavy_weights_are_not_outliers(name, baseline):
    assert bench.false_alarms(name, False, 300, baseline, 40)["influential"] <= 1


@pytest.mark.parametrize("family", ["auto", "poisson"])
@pytest.mark.parametrize("name", bench.PLANTED)
def test_a_planted_fault_is_found_and_its_remedy_mends_it(name, family):
    fit = bench.planted_fit(name, family, np.random.default_rng(0))
    assert bench.is_found(name, fit)
    before = list(fit.findings)
    first = next((each for each in fit.check() if each.code in bench.PLANTED[name][0] and each.remedy), None)
    if first is not None:
        assert first.code not in bench.warned(fit.refit(**first.remedy))
    assert fit.findings == before


@pytest.mark.parametrize("made", [lambda y: y, lambda y: y + 1, lambda y: y / 365])
def test_a_column_made_from_the_count_is_no_exposure_or_limit(made):
    data = counts("mild NB2", baseline=3.0)
    assert bench.warned(cf.fit("y ~ g + x", data.assign(other=made(data.y)))) == set()


def test_regular_counts_that_never_reach_zero_are_not_called_truncated():
    data = pd.DataFrame({"y": np.random.default_rng(0).binomial(5, 0.8, 600)}).query("y > 0")
    assert [each.severity for each in cf.fit("y ~ 1", data).check() if each.code == "no_zeros"] == ["note"]


@pytest.mark.parametrize("zeros", ["hurdle", "inflated"])
def test_a_reference_level_of_zeros_is_explained(zeros):
    data = simulated(150)
    fit = cf.fit("y ~ g + x", data.assign(y=data.y * (data.g != "a")), family="poisson", zeros=zeros)
    assert any("count part" in each.message and "reference=" in each.message for each in fit.findings)


@pytest.mark.parametrize("seed", [19, 20])
def test_count_coefficients_that_the_zero_part_leaves_open_are_explained(seed):
    """Either part can take a level of zeros to its limit, and the likelihood is the same."""
    data = simulated(120, seed)
    data["y"] *= (data.g != "a") & (np.random.default_rng(seed).random(120) < 0.7)
    fit = cf.fit("y ~ g * x | g + x", data, family="negbin", zeros="inflated")
    assert not np.isfinite(fit.coef).any()
    (explained,) = [each for each in fit.findings if "reference=" in each.message and "count part" in each.message]
    assert explained.code == ("collinear" if fit.coef.isna().all() else "separation")
    assert "g[T.b]" in explained.message


def test_the_range_of_chance_from_a_sample_is_that_of_all_the_rows():
    generator = np.random.default_rng(0)
    x = np.sort(generator.normal(size=250_000))
    data = {"x": x, "y": generator.poisson(np.exp(x - 2) * generator.gamma(0.2, 5, len(x)))}
    fit = cf.fit("y ~ x", data, family="poisson")
    test = fit.test_dispersion()
    assert_mentions(finding(fit, "overdispersion").message, f"{test.chance_low:.3f} to {test.chance_high:.3f}")
