"""Least squares beside a fit, against NumPy's and against R's printed numbers."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import assert_mentions, refusal

import countfit as cf


def test_insect_sprays_are_as_in_lm():
    table = cf.fit("count ~ spray", cf.datasets.load("insectsprays"), family="poisson").versus_linear()
    linear = table.estimates.query("model == 'linear'")
    assert_allclose(linear.estimate, [14.5, 0.8333, -12.4167, -9.5833, -11, 2.1667], atol=1e-4)
    assert_allclose(linear.std_error, [1.1322] + [1.6011] * 5, atol=1e-4)
    assert_allclose(linear.p_value.iloc[[1, 5]], [0.604, 0.181], atol=1e-3)
    # The low and the high sprays have means of 3.5 and 15.5, and these variances.
    variances = [[3.922**2] * 2, [3.5, 15.5], [np.mean([3.902, 6.265, 3]), np.mean([22.273, 18.242, 38.606])]]
    assert_allclose(table.statistics.drop("log_linear")[["sd_low", "sd_high"]] ** 2, variances, rtol=1e-3)
    assert repr(pickle.loads(pickle.dumps(table))) == repr(table)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"exposure": "t", "weights": "w", "freq": "f"},
        {"zeros": "hurdle", "freq": "f"},
        {"family": "binomial", "trials": "n"},
    ],
)
def test_both_linear_models_are_those_of_lstsq(options, data):
    generator, n = np.random.default_rng(1), len(data)
    data = data.assign(t=generator.uniform(0.5, 2, n), w=generator.uniform(0.5, 2, n), f=generator.integers(1, 4, n))
    # One level has no events, and one column is collinear.
    data = data.assign(y=generator.poisson(np.exp(data.x)) * (data.g != "c"), twice=2 * data.x)
    data["n"] = data.y + generator.integers(1, 9, n)
    table = cf.fit("y ~ x + g + twice", data, **{"family": "poisson"} | options).versus_linear()
    rows = data.loc[data.index.repeat(data.f)] if "freq" in options else data
    size = np.ones(len(rows)) * rows.get(options.get("exposure") or options.get("trials"), 1)
    weight = np.ones(len(rows)) * rows.get(options.get("weights"), 1)
    X = np.column_stack([np.ones(len(rows)), rows.x, *(rows.g == level for level in sorted(set(rows.g))[1:])])
    for name, y, w, back in (
        ("linear", rows.y / size, weight * size, lambda values: size * values),
        ("log_linear", np.log1p(rows.y) - np.log(size), weight, lambda values: size * np.exp(values) - 1),
    ):
        scaled = X * np.sqrt(np.asarray(w))[:, None]
        estimates, (squares,), *_ = np.linalg.lstsq(scaled, y * np.sqrt(w))
        errors = np.sqrt(np.linalg.inv(scaled.T @ scaled).diagonal() * squares / (len(X) - len(estimates)))
        found = table.estimates[table.estimates.model == name]
        assert_allclose(found[["estimate", "std_error"]].T, [[*estimates, np.nan], [*errors, np.nan]], rtol=1e-8)
        assert_allclose(table.expected.loc[rows.index, name], back(X @ estimates), atol=1e-9)
        assert table.statistics.n_negative[name] == np.sum(back(X @ estimates) < 0) > 0


def test_the_plot_shades_negative_counts_and_keeps_text():
    data = {"$y^$": [0, 0, 1, 3, 11], "x": [0, 1, 2, 3, 4]}
    figure = cf.fit("`$y^$` ~ x", data, family="poisson").versus_linear().plot()
    figure.draw_without_rendering()
    assert_allclose(figure.axes[0].collections[0].get_offsets()[:, 0], [-2, 0.5, 3, 5.5, 8])
    assert_allclose(figure.axes[0].patches[0].get_bbox().intervalx, [-2, 0], atol=1e-12)


def test_a_model_without_predictors_has_an_axis_of_sensible_width(data):
    ax = cf.fit("y ~ 1", data, family="poisson").versus_linear().plot().axes[0]
    assert_allclose(ax.get_xlim(), data.y.mean() + np.array([-1, 1]))


def test_what_has_no_linear_counterpart_is_refused(data):
    saturated = cf.fit("y ~ x", {"y": [1, 3], "x": [0, 1]}, family="poisson")
    assert_mentions(refusal(saturated.versus_linear), "more rows than coefficients")
    shifted = cf.fit("y ~ offset(abs(x))", data, family="poisson", link="sqrt")
    assert_mentions(refusal(shifted.versus_linear), "offset under this link")


@pytest.mark.parametrize("options", [{}, {"exposure": "t"}])
def test_along_a_lone_predictor_the_models_are_their_curves(options):
    x, y, t = np.array([[3, 0, 1, 4, 2], [3, 0, 0, 11, 1], [2, 1, 3, 1, 1] if options else [1] * 5])
    fit = cf.fit("y ~ x", {"x": x, "y": y, "t": t}, family="poisson", **options)
    ax, grid = fit.versus_linear(against="x").plot().axes[0], np.arange(5)
    line = np.polyval(np.polyfit(x, y / t, 1, w=np.sqrt(t)), grid)
    curve = np.exp(fit.coef["Intercept"] + fit.coef["x"] * grid)
    assert_allclose([each.get_data() for each in ax.lines], [[grid, line], [grid, curve]], atol=1e-9)
    assert_allclose(ax.patches[0].get_bbox().intervaly, [line[0], 0], atol=1e-9)


def test_along_one_of_several_columns_the_models_are_pooled(data):
    data = data.assign(k=np.where(data.index < 3, np.nan, data.index % 3), f=1 + data.index % 4, t=1 + data.index % 5)
    fit = cf.fit("y ~ x + g", data, family="poisson", freq="f", exposure="t")
    table = fit.versus_linear(against="k")
    sums = table.expected.assign(t=data.t).mul(data.f, axis=0).groupby(data.k).sum()
    assert_allclose([line.get_ydata() for line in table.plot().axes[0].lines], (sums[["linear", "count"]].T / sums.t))
    assert_mentions(refusal(lambda: fit.versus_linear(against="g")), "numbers or dates")
