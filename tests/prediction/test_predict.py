import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import assert_mentions, changed, refusal

import countfit as cf


def test_a_prediction_is_the_exposure_times_the_rate(family, data):
    fit = cf.fit("y ~ x + g", data, family=family, exposure="t")
    new = {"x": [2, 2, 2], "g": "c", "t": [1, 10, 0]}
    rate = np.exp(fit.coef @ [1, 2, 0, 1])
    assert_allclose(fit.predict(new), [rate, 10 * rate, 0])
    assert_allclose(np.exp(fit.predict(new, type="link")), fit.predict(new))
    assert_array_equal(fit.predict(new, type="count"), fit.predict(new))


def test_predictions_line_up_with_the_filtered_table_and_residuals_with_the_fitted_rows(family, data):
    table = changed(changed(data, "x", range(10), np.nan), "y", range(10, 20), np.nan)
    fit = cf.fit("y ~ x + g", table, family=family, where="z > 2")
    passed = table[table.z > 2]
    assert_array_equal(np.isnan(fit.predict()), passed.x.isna())
    assert_allclose(fit.predict(), fit.predict(passed))
    fitted = passed.dropna()
    assert_allclose(fit.residuals("response"), fitted.y - fit.predict(fitted))
    assert list(fit.augment().index) == list(fitted.index)


def test_a_left_out_row_that_cannot_be_predicted_is_nan(data):
    table = changed(changed(changed(data, "y", [0, 1], np.nan), "g", [0], "new"), "z", [1], 0.0)
    predicted = cf.fit("y ~ log(z) + g", table, family="poisson").predict()
    assert np.flatnonzero(np.isnan(predicted)).tolist() == [0, 1]


@pytest.mark.parametrize("column", ["x", "g", "t"])
@pytest.mark.parametrize("missing", [[1], [0, 1, 2]])
def test_a_missing_input_gives_nan_in_its_row(column, missing, data):
    fit = cf.fit("y ~ ns(x, 2) + g", data, family="poisson", exposure="t", weights="w")
    new = changed(data.loc[:2, ["x", "g", "t"]], column, missing, None)
    assert_allclose(fit.predict(new), np.where(new.index.isin(missing), np.nan, fit.predict()[:3]))


def test_no_new_rows_give_no_values(data):
    assert cf.fit("y ~ x + g", data, family="poisson").predict(data[:0]).shape == (0,)


@pytest.mark.parametrize("levels", [[2, 0], [2.0, 0.0], ["2", "0"], pd.Categorical([2, 0], [3, 2, 0])], ids=repr)
def test_levels_are_matched_by_value(levels, data):
    fit = cf.fit("y ~ f", data, family="poisson", categorical=["f"])
    assert_allclose(fit.predict({"f": levels}), data.groupby("f").y.mean()[[2, 0]])


@pytest.mark.parametrize(
    ("new", "phrases"),
    [
        ({"x": 0, "g": ["a", "B"], "t": 1}, ["'g'", "row 1 ('B')", "Did you mean 'b'?"]),
        ({"x": 0, "g": "a"}, ["'t'", "fill it with 1"]),
        ({"g": "a", "t": 1}, ["no column 'x'"]),
        ({"x": "high", "g": "a", "t": 1}, ["'x'", "('high')"]),
        ({"x": [0, np.inf], "g": "a", "t": 1}, ["'x'", "row 1 (inf)"]),
        ({"x": 0, "g": "a", "t": -1}, ["'t'", "row 0 (-1)"]),
    ],
)
def test_bad_new_rows_are_refused(new, phrases, data):
    assert_mentions(refusal(cf.fit("y ~ x + g", data, family="poisson", exposure="t").predict, new), *phrases)


def test_a_row_that_breaks_a_collinearity_is_unknown(data):
    fit = cf.fit("y ~ x + twice", data.assign(twice=2 * data.x), family="poisson")
    with pytest.warns(cf.CountfitWarning, match="row 1"):
        assert np.isnan(fit.predict({"x": [1, 1], "twice": [2, 3]})).tolist() == [False, True]


@pytest.mark.parametrize("link", ["identity", "sqrt"])
def test_a_mean_that_would_be_negative_is_unknown(link, data):
    fit = cf.fit("y ~ x", data, family="poisson", link=link)
    with pytest.warns(cf.CountfitWarning, match="row 1"):
        assert np.isnan(fit.predict({"x": [0, -100]})).tolist() == [False, True]


def test_residuals_add_up_to_the_models_statistics(family, data):
    fit = cf.fit("y ~ x + g", data, family=family, weights="w", freq="f")
    glance, freq = fit.glance(), data.f[data.f > 0]
    assert freq @ fit.residuals() ** 2 == pytest.approx(glance["deviance"])
    assert freq @ fit.residuals("pearson") ** 2 == pytest.approx(glance["pearson_dispersion"] * glance["df_residual"])


def test_augment_keeps_the_index_and_the_users_columns(data):
    table = data.assign(fitted="mine").set_axis([f"case {row // 2}" for row in data.index])
    fit = cf.fit("y ~ x", table, family="negbin")
    augmented = fit.augment()
    pd.testing.assert_frame_equal(augmented[table.columns], table)
    assert_array_equal(augmented.fitted_, fit.predict())
    assert_array_equal(augmented.pearson_residual, fit.residuals("pearson"))
    assert_array_equal(augmented.deviance_residual, fit.residuals())


def test_an_unknown_type_is_refused(data):
    fit = cf.fit("y ~ x", data, family="poisson")
    assert "Did you mean 'response'?" in refusal(fit.predict, type="responses")
    assert "Did you mean 'pearson'?" in refusal(fit.residuals, "Pearson")


@pytest.mark.parametrize("name", ["poisson", "negbin", "negbin1", "compoisson", "genpoisson", "auto"])
def test_several_quantiles_of_one_row(name, data):
    fit = cf.fit("y ~ x", data, family=name)
    one, two = (fit.distribution({"x": rows}).ppf([[0.001], [0.99]]) for rows in ([0.5], [0.5, 0.5]))
    assert one[:, 0].tolist() == two[:, 0].tolist()
