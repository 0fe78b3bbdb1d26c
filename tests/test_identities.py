"""Different ways to state one model give one fit, in every family."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import assert_same_fit, changed, codes, std_errors

import countfit as cf


@pytest.mark.parametrize(
    "terms", ["x + g", "ns(z, df=4)", "bs(z, df=5)", "poly(x, 3)", "scale(z)", "cut(z, 3)", "x + offset(log(t))"]
)
def test_freq_is_repeating_rows(family, terms, data):
    repeated = data.loc[data.index.repeat(data.f)]
    actual = cf.fit(f"y ~ {terms}", data, family=family, freq="f")
    assert_same_fit(actual, cf.fit(f"y ~ {terms}", repeated, family=family))


@pytest.mark.parametrize(
    "options",
    [{"weights": "w"}, {"link": "sqrt"}, {"reference": {"g": cf.LARGEST}}, {"where": "z > 2", "exposure": "t"}],
    ids=str,
)
def test_freq_is_repeating_rows_beside_other_options(family, options, data):
    data = changed(data, "x", range(10), np.nan).assign(f=data.f * np.where(data.g == "c", 3, 1))
    repeated = data.loc[data.index.repeat(data.f)]
    actual = cf.fit("y ~ x + g", data, family=family, freq="f", **options)
    assert_same_fit(actual, cf.fit("y ~ x + g", repeated, family=family, **options))


@pytest.mark.parametrize(
    ("exposure", "offsets"),
    [("t", "offset(log(t))"), ("t * w", "offset(log(t)) + offset(log(w))"), ("t / 12", "offset(log(t) - log(12))")],
)
def test_exposure_is_a_logged_offset(family, exposure, offsets, data):
    actual = cf.fit("y ~ x + g", data, family=family, exposure=exposure)
    assert_same_fit(actual, cf.fit(f"y ~ x + g + {offsets}", data, family=family))


@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_the_exposures_unit_moves_only_the_intercept(family, unit, data):
    plain = cf.fit("y ~ x", data, family=family, exposure="t")
    scaled = cf.fit("y ~ x", data.assign(t=data.t * unit), family=family, exposure="t")
    assert_allclose(scaled.coef, plain.coef - [np.log(unit), 0], rtol=1e-7)
    assert_allclose(scaled.vcov, plain.vcov, rtol=1e-6)


@pytest.mark.parametrize("link", ["log", "sqrt"])
@pytest.mark.parametrize(("scale", "origin"), [(1e-30, 0), (1e30, 0), (-1, 2020), (1e3, 1.7e12), (1e-6, 1)])
def test_scale_and_origin_of_a_predictor_do_not_matter(family, link, scale, origin, data):
    plain = cf.fit("y ~ x + g", data, family=family, link=link)
    moved = cf.fit("y ~ x + g", data.assign(x=data.x * scale + origin), family=family, link=link)
    units = [scale, 1, 1]
    assert_allclose(moved.coef[1:] * units, plain.coef[1:], rtol=1e-6)
    assert_allclose(std_errors(moved)[1:] * np.abs(units), std_errors(plain)[1:], rtol=1e-6)
    assert_allclose(moved.predict(), plain.predict(), rtol=1e-6)
    assert codes(moved) == codes(plain)


@pytest.mark.parametrize("terms", ["x * g", "x * z", "x + I(x^2)"])
def test_origin_does_not_matter_in_products(family, terms, data):
    plain = cf.fit(f"y ~ {terms}", data, family=family)
    moved = cf.fit(f"y ~ {terms}", data.assign(x=data.x + 2020), family=family)
    assert_allclose(moved.predict(), plain.predict(), rtol=1e-6)
    assert std_errors(moved).iloc[-1] == pytest.approx(std_errors(plain).iloc[-1], rel=1e-6)


@pytest.mark.parametrize("column", ["y", "x", "g"])
def test_row_order_does_not_matter(family, column, data):
    ordered = data.sort_values(column, ascending=False)
    plain, actual = (cf.fit("y ~ ns(x, 3) + g * h", table, family=family, weights="w") for table in (data, ordered))
    assert_same_fit(actual, plain)
    assert_allclose(actual.residuals(), plain.residuals()[ordered.index], atol=1e-6)


def test_where_is_subsetting(family, data):
    subset = data[(data.g != "a") & (data.z > 2)]
    actual = cf.fit("y ~ bs(z, df=4) + g", data, family=family, where="g != 'a' and z > 2")
    expected = cf.fit("y ~ bs(z, df=4) + g", subset, family=family)
    assert_same_fit(actual, expected)
    assert_allclose(actual.predict(), expected.predict())


def test_zero_weight_is_leaving_a_row_out(family, data):
    actual = cf.fit("y ~ x + g", data.assign(w=data.w * (data.g != "a")), family=family, weights="w")
    assert_same_fit(actual, cf.fit("y ~ x + g", data[data.g != "a"], family=family, weights="w"))


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_unit_of_weights_scales_only_the_information(family, unit, data):
    plain = cf.fit("y ~ x + g", data, family=family, weights="w")
    scaled = cf.fit("y ~ x + g", data.assign(w=data.w * unit), family=family, weights="w")
    assert_allclose(scaled.coef, plain.coef, rtol=1e-7)
    assert_allclose(scaled.vcov, plain.vcov / (1 if plain.glance()["loglik"] is None else unit), rtol=1e-5)


@pytest.mark.parametrize("column", ["y", "x", "g", "t", "w"])
def test_a_missing_value_is_leaving_the_row_out(family, column, data):
    options = {"family": family, "exposure": "t", "weights": "w"}
    actual = cf.fit("y ~ poly(x, 2) + g", changed(data, column, [3, 50], np.nan), **options)
    assert_same_fit(actual, cf.fit("y ~ poly(x, 2) + g", data.drop([3, 50]), **options), ignore={"n_dropped"})
    assert actual.glance()["n_dropped"] == 2


def test_the_reference_level_changes_no_prediction(family, data):
    plain = cf.fit("y ~ x * g", data, family=family)
    other = cf.fit("y ~ x * g", data, family=family, reference={"g": "c"})
    assert other.coef["g[T.a]"] == pytest.approx(-plain.coef["g[T.c]"], rel=1e-6)
    assert_allclose(other.predict(), plain.predict(), rtol=1e-7)


@pytest.mark.parametrize("start", [{"x": 0.3}, {"Intercept": -20}, {"Intercept": 15, "x": -4, "g[T.b]": 9}], ids=str)
def test_any_start_leads_to_the_one_maximum(family, start, data):
    actual = cf.fit("y ~ x + g", data, family=family, start={"count": start})
    assert_same_fit(actual, cf.fit("y ~ x + g", data, family=family))


def test_theta_held_at_its_estimate_saves_one_parameter(data):
    free = cf.fit("y ~ x + g", data, family="negbin")
    held = cf.fit("y ~ x + g", data, family="negbin", theta=free.glance()["theta"])
    assert_allclose(held.coef, free.coef, rtol=1e-7)
    assert_allclose(held.vcov, free.vcov, rtol=1e-6)
    assert held.glance()["aic"] == pytest.approx(free.glance()["aic"] - 2, abs=1e-7)


def test_a_huge_fixed_theta_is_poisson(data):
    held, poisson = cf.fit("y ~ x", data, family="negbin", theta=1e15), cf.fit("y ~ x", data, family="poisson")
    assert_same_fit(held, poisson, ignore={"family", "theta", "alpha"})


def test_a_pickled_fit_is_the_same_fit(family, data):
    table = changed(data, "x", [4], np.nan)
    fit = cf.fit("y ~ ns(x, 3) + g", table, family=family, exposure="t", where="z > 2", reference={"g": cf.LARGEST})
    copy = pickle.loads(pickle.dumps(fit))
    assert str(copy) == str(fit)
    assert_array_equal(copy.predict(data), fit.predict(data))
    pd.testing.assert_frame_equal(copy.augment(), fit.augment(), check_exact=True)


@pytest.mark.parametrize("options", [{"family": "negbin"}, {"family": "negbin", "zeros": "hurdle", "weights": "w"}])
def test_shortcuts_for_plain_models_change_nothing(options):
    """An offset of 0 and I(x) are the same model, and rule the shortcuts out."""
    generator, n = np.random.default_rng(0), 12_000
    frame = {
        "x": generator.normal(size=n),
        "z": generator.normal(5, 3, n),
        "w": generator.uniform(1, 2, n),
        "none": np.zeros(n),
    }
    frame["y"] = generator.negative_binomial(2, 2 / (2 + np.exp(0.3 * frame["x"])))
    plain, written = (
        cf.fit(each, frame, **options)
        for each in ("y ~ x + z", "y ~ I(x) + I(z) + offset(none)" + " | I(x) + I(z)" * ("zeros" in options))
    )
    assert plain.glance()["pseudo_r2"] == pytest.approx(written.glance()["pseudo_r2"], rel=1e-8)
    assert plain.glance()["null_deviance"] == pytest.approx(written.glance()["null_deviance"], rel=1e-8)
    numbers = (fit.effects(at={"z": [1, 9]})[["estimate", "std_error"]] for fit in (plain, written))
    np.testing.assert_allclose(*numbers, rtol=1e-6)
