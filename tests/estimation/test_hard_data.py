"""Extreme counts and dispersions, collinear columns, infinite estimates and the edges of links."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import assert_matches, levels, solve
from scipy import optimize, stats
from support import assert_glance, assert_same_fit, changed, codes, draw, finding, simulated, std_errors

import countfit as cf


def line(n_rows, mean, theta=None, slope=0.4, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n_rows)
    return pd.DataFrame({"x": x, "y": draw(rng, mean * np.exp(slope * x), theta)})


def on_x(data, family, **options):
    return solve({"Intercept": 1, "x": data.x}, data.y, family, **options)


def irregular(fit):
    return {term: str(value) for term, value in fit.coef.items() if not np.isfinite(value)}


EXTREMES = {
    "counts near 1e9": (400, 1e9, 5.0),
    "99% zeros": (4000, 0.01, 0.05),
    "theta of 0.02": (2000, 5.0, 0.02),
    "theta of 500": (2000, 2000.0, 500.0),
    "means over ten orders of magnitude": (400, 100.0, 3.0, 4.0),
}


@pytest.mark.parametrize("kind", EXTREMES)
def test_extreme_counts(kind, family):
    data = line(*EXTREMES[kind])
    assert_matches(cf.fit("y ~ x", data, family=family), on_x(data, family))


def test_poisson_counts_near_1e9_keep_their_deviance():
    data = line(200, 1e9)
    fit = cf.fit("y ~ x", data, family="poisson")
    gap = (data.y - fit.predict()) / fit.predict()
    series = fit.predict() * (gap**2 - gap**3 / 3 + gap**4 / 6)
    assert fit.glance()["deviance"] == pytest.approx(series.sum(), rel=1e-8)
    assert fit.findings == []


@pytest.mark.parametrize("unit", [1e-12, 0.37, 1e6])
def test_quasipoisson_takes_an_outcome_in_any_unit(unit, data):
    plain, scaled = (cf.fit("y ~ x", data.assign(y=data.y * each), family="quasipoisson") for each in (1, unit))
    assert_allclose(scaled.coef, plain.coef + np.array([np.log(unit), 0]), rtol=1e-7)
    assert_allclose(scaled.vcov, plain.vcov, rtol=1e-6)


@pytest.mark.parametrize("link", ["log", "identity", "sqrt"])
def test_no_extra_dispersion_gives_the_poisson_fit(link, data):
    data = data.assign(y=np.random.default_rng(0).binomial(12, 0.3 + 0.05 * data.z))
    fit = cf.fit("y ~ z", data, family="negbin", link=link)
    assert fit.glance()["theta"] == np.inf
    assert fit.glance()["alpha"] == 0
    assert fit.glance()["theta_se"] is None
    assert codes(fit) == {"boundary"}
    assert_matches(fit, solve({"Intercept": 1, "z": data.z}, data.y, "poisson", link=link))


@pytest.mark.parametrize("seed", range(12))
def test_no_theta_does_better_on_a_small_table_with_an_outlier(seed):
    data = line(12, 3.0, 4.0, seed=seed)
    data.loc[data.x.idxmax(), "y"] = 60 + 40 * seed
    fit = cf.fit("y ~ x", data, family="negbin")

    def loglik(theta):
        mean = cf.fit("y ~ x", data, family="negbin", theta=theta).predict()
        return stats.nbinom.logpmf(data.y, theta, theta / (theta + mean)).sum()

    assert fit.glance()["loglik"] >= max(map(loglik, np.geomspace(0.1, 1e4, 15))) - 1e-7


@pytest.mark.parametrize(
    "extra",
    ["I(2 * x - z)", "I(x * 1e-20)", "I(x + 1e6)", "I(0 * x)", "I(0 * x + 0.1)", "I(g == 'a')", "I(x / 3 + z * 1e5)"],
)
def test_of_collinear_columns_the_later_goes(family, extra, data):
    fit, plain = (cf.fit(f"y ~ x + z + g {more}", data, family=family) for more in (f"+ {extra}", ""))
    assert np.isnan(fit.coef.iloc[-1])
    assert "collinear" in codes(fit)
    assert_allclose(fit.coef[:-1], plain.coef, rtol=1e-6)
    assert_allclose(std_errors(fit)[:-1], std_errors(plain), rtol=1e-6)
    assert_glance(fit, plain.glance())
    assert_allclose(fit.predict(data), plain.predict(), rtol=1e-6)


@pytest.mark.parametrize("share", [1e-3, 1e-5, 1e-7])
def test_a_nearly_collinear_column_is_identified(family, share, data):
    fit = cf.fit("y ~ x + near", data.assign(near=data.x + share * data.z), family=family)
    plain = cf.fit("y ~ x + z", data, family=family)
    assert fit.coef["near"] * share == pytest.approx(plain.coef["z"], rel=1e-5)
    assert std_errors(fit)["near"] * share == pytest.approx(std_errors(plain)["z"], rel=1e-5)


def test_more_columns_than_rows(family):
    data = simulated(4).assign(y=[3, 1, 4, 2])
    fit = cf.fit("y ~ x + z + t + w + x:z", data, family=family)
    assert irregular(fit) == {"w": "nan", "x:z": "nan"}
    assert_allclose(fit.predict(), data.y, rtol=1e-7)


def test_a_level_of_zeros_is_infinite_and_the_rest_stay_right(family, data):
    data = data.assign(y=data.y * (data.g != "b"))
    fit, rest = cf.fit("y ~ x + g", data, family=family), data[data.g != "b"]
    assert irregular(fit) == {"g[T.b]": "-inf"}
    assert_matches(fit, solve({"Intercept": 1, "x": rest.x} | levels(rest.g), rest.y, family))
    assert fit.glance()["nobs"] == len(data)
    assert fit.tidy().set_index("term").loc["g[T.b]", ["std_error", "statistic", "p_value"]].isna().all()
    assert_array_equal(fit.predict({"x": 0, "g": "b"}), [0])
    assert_array_equal(fit.predict({"x": 0, "g": "b"}, type="link"), [-np.inf])
    assert_allclose(fit.residuals()[data.g == "b"], 0, atol=1e-15)


def test_a_reference_level_of_zeros_leaves_the_other_means_finite(family, data):
    data = data.assign(y=data.y * (data.g != "a"))
    fit = cf.fit("y ~ g", data, family=family)
    assert irregular(fit) == {"Intercept": "-inf", "g[T.b]": "inf", "g[T.c]": "inf"}
    assert_allclose(fit.predict({"g": list("abc")}), data.groupby("g").y.mean(), rtol=1e-7)


def test_a_cell_of_zeros_makes_its_interaction_infinite(family, data):
    data = data.assign(y=data.y * ((data.g != "c") | (data.h != "v")))
    fit = cf.fit("y ~ g * h", data, family=family)
    assert irregular(fit) == {"g[T.c]:h[T.v]": "-inf"}
    assert_allclose(fit.predict(), data.groupby(["g", "h"]).y.transform("mean"), rtol=1e-7)


def test_a_slope_within_a_level_of_zeros_has_no_sign(family, data):
    fit = cf.fit("y ~ g * x", data.assign(y=data.y * (data.g != "c")), family=family)
    assert irregular(fit) == {"g[T.c]": "-inf", "g[T.c]:x": "nan"}


@pytest.mark.parametrize("unit", [1e-8, 1, -1e8])
def test_a_number_can_separate(family, unit, data):
    data = data.assign(dose=unit * np.maximum(data.z - 4, 0), y=data.y * (data.z <= 4))
    fit = cf.fit("y ~ x + dose", data, family=family)
    assert irregular(fit) == {"dose": "-inf" if unit > 0 else "inf"}
    assert_matches(fit, on_x(data[data.z <= 4], family))


def test_a_combination_of_numbers_can_separate(family, data):
    data = data.assign(other=data.x + np.maximum(data.z - 4, 0), y=data.y * (data.z <= 4))
    fit = cf.fit("y ~ x + other", data, family=family)
    assert irregular(fit) == {"x": "inf", "other": "-inf"}
    assert_allclose(fit.predict()[data.z <= 4], on_x(data[data.z <= 4], family).mean, rtol=1e-6)


def test_a_single_event_at_the_end_of_a_range_separates(family):
    fit = cf.fit("y ~ x", {"x": [1, 2, 3, 4, 5], "y": [0, 0, 0, 0, 6]}, family=family)
    assert irregular(fit) == {"Intercept": "-inf", "x": "inf"}
    assert_allclose(fit.predict(), [0, 0, 0, 0, 6], rtol=1e-7)


def test_zeros_on_both_sides_do_not_separate(family, data):
    data = data.assign(dose=np.where(data.y == 0, data.x, 0))
    fit = cf.fit("y ~ dose", data, family=family)
    assert_matches(fit, solve({"Intercept": 1, "dose": data.dose}, data.y, family))


def test_a_tiny_mean_is_not_separation(family):
    data = pd.concat([line(100, 5.0, 3.0, slope=1.0), pd.DataFrame({"x": [-80.0], "y": [0]})])
    fit = cf.fit("y ~ x", data, family=family)
    assert "separation" not in codes(fit)
    assert_allclose(fit.coef, on_x(data[:-1], family).coef, rtol=1e-6)
    assert 0 < fit.predict()[-1] < 1e-25


def test_a_huge_finite_coefficient_is_not_separation(family):
    fit = cf.fit("y ~ g", {"g": list("aaaabb"), "y": [0, 0, 0, 1, 10**12, 3 * 10**12]}, family=family)
    assert_allclose(np.exp(fit.coef), [0.25, 8e12], rtol=1e-6)
    assert "separation" not in codes(fit)


def test_separation_collinearity_and_infinite_theta_at_once():
    table = {"g": list("aaaabbbbcccc"), "y": [4, 5, 4, 5, 0, 0, 0, 0, 2, 2, 3, 2]}
    fit = cf.fit("y ~ g + I(g == 'c')", table, family="negbin")
    assert codes(fit) == {"separation", "collinear", "boundary"}
    assert_allclose(fit.coef, [np.log(4.5), -np.inf, np.log(0.5), np.nan], rtol=1e-7)


def test_rows_with_no_exposure_and_no_events_are_dropped(family, data):
    table = changed(changed(data, "t", [2, 9], 0.0), "y", [2, 9], 0)
    expected = cf.fit("y ~ x", data.drop([2, 9]), family=family, exposure="t")
    for formula, options in [("y ~ x", {"exposure": "t"}), ("y ~ x + offset(log(t))", {})]:
        fit = cf.fit(formula, table, family=family, **options)
        assert_same_fit(fit, expected, ignore={"n_dropped"})
        assert fit.glance()["n_dropped"] == 2


@pytest.mark.parametrize(("link", "power"), [("identity", 1), ("sqrt", 2)])
def test_a_line_that_would_go_negative_is_held_at_zero(link, power):
    x, y = np.arange(10.0), np.array([0, 0, 0, 0, 0, 1, 3, 9, 14, 30])
    fit = cf.fit("y ~ x", {"x": x, "y": y}, family="poisson", link=link)
    # Through the origin, the means are a multiple of x^power that has the observed total.
    assert_allclose(fit.predict(), x**power * y.sum() / (x**power).sum(), atol=1e-6)
    assert fit.predict().min() >= 0
    assert fit.glance()["converged"]
    assert "row 0" in finding(fit, "boundary").message


@pytest.mark.parametrize("link", ["identity", "sqrt"])
def test_a_level_of_zeros_is_on_the_edge_of_a_positive_link(family, link, data):
    data = data.assign(y=data.y * (data.g != "b"))
    fit = cf.fit("y ~ g", data, family=family, link=link)
    assert_allclose(fit.predict(), data.groupby("g").y.transform("mean"), atol=1e-6)
    assert "boundary" in codes(fit)
    assert "separation" not in codes(fit)


@pytest.mark.parametrize("link", ["identity", "sqrt"])
def test_a_start_with_negative_means_does_no_harm(family, link, data):
    fit = cf.fit("y ~ z", data, family=family, link=link, start={"count": {"Intercept": -5}})
    assert_same_fit(fit, cf.fit("y ~ z", data, family=family, link=link))


@pytest.mark.parametrize("seed", range(5))
def test_the_identity_link_reaches_the_constrained_maximum(seed):
    data = line(60, 1.0, slope=1.2, seed=seed)
    share = (data.x - data.x.min()) / np.ptp(data.x)

    def loss(ends):
        return -stats.poisson.logpmf(data.y, ends[0] * (1 - share) + ends[1] * share).sum()

    best = optimize.minimize(loss, [1, 1], bounds=[(1e-12, None)] * 2, tol=1e-13)
    fit = cf.fit("y ~ x", data, family="poisson", link="identity")
    assert fit.glance()["loglik"] == pytest.approx(-best.fun, abs=1e-6)


def test_a_level_whose_effect_a_slope_undoes_is_climbed_to_the_top():
    x = [0.374, 0.137, 0.507, 1.481, 7.101, 0.255, 0.831, 1.389, 0.809, 4.256, 1.614, 1.181]
    w = [0.106, 0.492, 1.72, 0.709, 0.76, 1.431, 0.151, 0.693, 2.095, 0.45, 1.635, 0.736]
    data = pd.DataFrame({"y": np.isin(range(12), [4, 7, 11]) * 1, "x": x, "g": list("aaaaababbaab"), "w": w})
    fit = cf.fit("y ~ x + g", data, family="poisson", weights="w")
    assert not fit.findings
    assert_allclose((data.w * (data.y - fit.predict())) @ np.c_[np.ones(12), x, data.g == "b"], 0, atol=1e-9)


@pytest.mark.parametrize("seed", range(12))
def test_tiny_tables_solve_poissons_equations_and_negbin_is_no_worse(seed):
    generator = np.random.default_rng(seed)
    g, x = np.arange(14) % 4, generator.normal(size=14)
    means = np.exp(2 + x + generator.normal(0, 2, 4)[g]) * generator.gamma(0.5, 2, 14)
    data = pd.DataFrame({"y": generator.poisson(means) + 1, "x": g + 0.1 * x if seed % 2 else x, "g": g})
    poisson, negbin = (cf.fit("y ~ x * factor(g)", data, family=name) for name in ("poisson", "negbin"))
    levels = np.eye(4)[g]
    assert_allclose((data.y - poisson.predict()) @ np.c_[levels, levels * data[["x"]].to_numpy()], 0, atol=1e-6)
    assert negbin.glance()["loglik"] >= poisson.glance()["loglik"] - 1e-7


def test_negbin_finds_the_poisson_edge_when_the_way_there_is_slow():
    x = [0.239, -1.606, -1.019, -0.187, -0.814, 1.264, -0.319, 0.469, -0.682, -0.651, -0.897, 0.905]
    e = [1.14, 0.31, 1.684, 2.05, 2.67, 3.331, 0.974, 0.754, 0.34, 0.109, 2.163, 0.991]
    y, b = [0, 2, 0, 24, 3, 1, 0, 299, 47, 0, 0, 0], [0, 0, 0, 1, 0, 0, 1, 0, 1, 1, 0, 1]
    data = pd.DataFrame({"y": y, "x": x, "g": list("babbaccaccaa"), "h": list("ccabcaacbbab"), "b": b, "e": e})
    poisson, negbin = (cf.fit("y ~ x + g + b + x:h", data, family=name, exposure="e") for name in ("poisson", "negbin"))
    assert negbin.glance()["loglik"] >= poisson.glance()["loglik"] - 1e-7
