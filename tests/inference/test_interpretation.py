"""Margins, effects and ratios against averages of `predict`, differenced in the parameters."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from support import assert_mentions, refusal, simulated

import countfit as cf

MODELS = {
    "curves": (
        "y ~ ns(x, df=3) + g * h + log(z) + cut(w, 2)",
        {"family": "poisson", "exposure": "t", "where": "z > 2"},
    ),
    "weighted": ("y ~ x * g", {"family": "quasipoisson", "weights": "w", "freq": "f"}),
    "clustered": ("y ~ x + I(x^2) + g", {"cluster": "z"}),
    "sqrt": ("y ~ x + g", {"family": "negbin", "link": "sqrt"}),
    "inflated": ("y ~ x + g | x", {"family": "genpoisson", "zeros": "inflated"}),
    "hurdle": ("y ~ x + g", {"family": "negbin", "zeros": "hurdle", "exposure": "t", "dispersion": "~ x"}),
    "truncated": ("y ~ x + g", {"family": "negbin1", "zeros": "truncated", "where": "y > 0"}),
    "bounded": ("y ~ x + g", {"family": "betabinomial", "trials": 60, "link": "probit"}),
}


def poisson(formula, data, **options):
    return cf.fit(formula, data, family="poisson", **options)


def assert_delta_method(fit, quantity, estimate, error):
    result = fit._result

    def at(shift):
        return quantity(cf.Fit(replace(result, parameters=result.parameters + shift), None))

    gradient = np.array([(at(step) - at(-step)) / 2e-5 for step in 1e-5 * np.eye(len(result.parameters))])
    assert_allclose([estimate, error], [at(0), np.sqrt(gradient @ result.covariance @ gradient)], rtol=1e-4)


@pytest.mark.parametrize("name", MODELS)
def test_against_averages_of_predictions(name, data):
    formula, options = MODELS[name]
    data = data.assign(y=data.y * (data.index % 5 > 0))
    fit = cf.fit(formula, data, **options)
    rows = data.loc[fit.augment().index]
    weight = rows.w * rows.f if "weights" in options else None

    def mean(**changes):
        changed = rows.assign(**changes)
        return lambda model: np.average(model.predict(changed), weights=weight)

    margin = fit.margins("g", at={"x": 1}).iloc[1]
    assert_delta_method(fit, mean(g="b", x=1), margin.estimate, margin.std_error)
    effects = fit.effects().set_index("term")[["estimate", "std_error"]]
    up, down, a, c = mean(x=rows.x + 1e-3), mean(x=rows.x - 1e-3), mean(g="a"), mean(g="c")
    assert_delta_method(fit, lambda model: (up(model) - down(model)) / 2e-3, *effects.loc["x"])
    assert_delta_method(fit, lambda model: c(model) - a(model), *effects.loc["g[T.c]"])
    ratio = fit.ratios("g").iloc[1]
    assert_delta_method(fit, lambda model: np.log(c(model) / a(model)), np.log(ratio.estimate), ratio.std_error)


def test_rates_of_groups_have_closed_forms(data):
    sums = data.groupby("g")[["y", "t"]].sum()
    table = poisson("y ~ g", data, exposure="t").margins("g", per=1000)
    assert_allclose(table.estimate, 1000 * sums.y / sums.t)
    assert_allclose(table.conf_high, 1000 * sums.y / sums.t * np.exp(stats.norm.ppf(0.975) / np.sqrt(sums.y)))


def test_a_ratio_within_a_level_is_a_contrast(data):
    fit = poisson("y ~ x * b", data.assign(b=data.h == "v"), cluster="z")
    ratio = fit.ratios("x", by="b", step=10).iloc[1]
    contrast = fit.contrast({"x": 10, "x:b[T.True]": 10}, exponentiate=True)
    for name in ("estimate", "std_error", "conf_low", "p_value"):
        assert ratio[name] == pytest.approx(getattr(contrast, name))


def test_dates_move_in_days(data):
    data["day"] = data.index % 90
    dated = poisson("y ~ day", data.assign(day=pd.Timestamp("2020-01-01") + pd.to_timedelta(data.day, "D")))
    counted = poisson("y ~ day", data)
    pd.testing.assert_frame_equal(dated.effects(), counted.effects())
    assert_allclose(dated.margins(at={"day": "2020-01-11"}).estimate, counted.margins(at={"day": 10}).estimate)
    assert dated.ratios("day", step=7).term[0] == "day: per 7 days"
    assert_mentions(refusal(dated.ratios, "day", step=1e300), "smaller step")


def test_many_rows_and_levels():
    data = simulated(60_000).assign(g=lambda table: "g" + (table.index % 40).astype(str))
    fit = poisson("y ~ g + x:h", data, cluster="z")
    ratio, margin = fit.ratios("g").iloc[0], fit.margins(at={"g": "g7"}).iloc[0]
    assert_allclose([np.log(ratio.estimate), ratio.std_error], fit.tidy().loc[1, ["estimate", "std_error"]].tolist())
    assert margin.estimate == pytest.approx(fit.predict(data.assign(g="g7")).mean())
    assert fit.effects().estimate.notna().all()


@pytest.mark.parametrize("terms", ["x + twin", "x * lone", "beyond"])
def test_a_slope_that_the_data_leave_open_is_nan(data, terms):
    """Collinear numbers, a slope within one row, and a number past which every count is 0."""
    data = data.assign(twin=2 * data.x + 1, lone=data.index == data.y.idxmax(), beyond=data.z * (data.y == 0))
    with pytest.warns(cf.CountfitWarning, match="effects are NaN"):
        table = poisson(f"y ~ {terms} + w", data).effects().set_index("term")
    assert table.loc[terms.split()[0]].isna().all()
    assert table.loc["w"].notna().all()


def test_a_level_of_zeros_leaves_the_other_answers(data):
    fit = poisson("y ~ x * g", data.assign(y=data.y * (data.g != "a")))
    rest = poisson("y ~ x * g", data[data.g != "a"])
    assert fit.effects().estimate[0] == pytest.approx(rest.effects().estimate[0] * (data.g != "a").mean())


def test_an_empty_cell_is_nan(data):
    fit = poisson("y ~ g * h", data[(data.g != "c") | (data.h != "v")])
    assert fit.ratios("h", by="g").estimate.isna().tolist() == [False, False, True]
    assert fit.margins(["g", "h"]).estimate.isna().tolist() == [False] * 5 + [True]


def test_what_moves_only_the_dispersion_has_no_effect(data):
    fit = cf.fit("y ~ x", data, family="negbin", dispersion="~ z")
    assert fit.effects().term.tolist() == ["x"]
    assert_mentions(refusal(fit.ratios, "z"), 'part="dispersion"')
    assert fit.ratios("z", part="dispersion").estimate[0] == pytest.approx(np.exp(fit.tidy().estimate.iloc[-1]))
    assert fit.refit(zeros="hurdle").effects().term.tolist() == ["x", "z"]


def test_a_mean_that_overflows_is_infinite(data):
    fit = poisson("y ~ x", data)
    assert fit.margins(at={"x": 1e6}).estimate[0] == np.inf
    assert_allclose(fit.predict_interval({"x": [1e6]}), [[np.inf, np.nan, np.nan]])


def test_the_profile_interval_of_no_events_is_one_sided(data):
    table = poisson("y ~ 0 + g", data.assign(y=data.y * (data.g != "c"))).tidy(exponentiate=True, ci="profile")
    half = stats.chi2.ppf(0.95, 1) / 2
    assert_allclose(table.loc[2, ["conf_low", "conf_high"]].tolist(), [0, half / (data.g == "c").sum()], rtol=1e-6)
    events, n = data.y[data.g == "a"].agg(["sum", "size"])
    high = optimize.brentq(lambda mean: mean - events - events * np.log(mean / events) - half, events, 9 * events)
    assert table.conf_high[0] == pytest.approx(high / n)


@pytest.mark.parametrize("options", [{"zeros": "inflated"}, {"zeros": "hurdle"}, {"dispersion": "~ h"}])
def test_a_profile_limit_is_where_the_likelihood_ratio_rejects(data, options):
    data = data.assign(y=data.y * (data.index % 5 > 0))
    zero = " | h" * ("zeros" in options)
    fit = cf.fit("y ~ x + g" + zero, data, family="negbin", **options)
    held = fit.refit(f"y ~ g + offset({fit.tidy(ci='profile').conf_low[1]} * x)" + zero)
    assert cf.anova(held, fit).p_value == pytest.approx(0.05, rel=1e-4)


@pytest.mark.parametrize(
    ("ask", "phrase"),
    [
        (lambda fit: fit.ratios("y"), "does not use"),
        (lambda fit: fit.ratios("x", pairs=True), "is a number"),
        (lambda fit: fit.ratios("g", step=2), "is a category"),
        (lambda fit: fit.ratios("g", adjust="tukey"), "pairs=True"),
        (lambda fit: fit.margins("x"), "at={'x'"),
        (lambda fit: fit.margins(at={"g": "q"}), "has not seen 'q'"),
        (lambda fit: fit.margins(per=1000), "exposure="),
        (lambda fit: fit.contrast({"xx": 1}), "Did you mean 'x'"),
        (lambda fit: fit.contrast({"x": 1}, exponentiate="no"), "True or False"),
        (lambda fit: fit.table(exponentiate="no"), "True or False"),
        (lambda fit: fit.summary(exponentiate="no"), "True or False"),
        (lambda fit: cf.compare(fit, exponentiate="no"), "True or False"),
    ],
)
def test_refusals(data, ask, phrase):
    assert_mentions(refusal(ask, poisson("y ~ x + g", data)), phrase)


@pytest.mark.parametrize("centre", ["mean", "median"])
def test_at_takes_the_mean_or_the_median(centre):
    staff = cf.datasets.load("absenteeism").assign(n=lambda frame: 1 + frame.index % 3)
    value = getattr(np, centre)(np.repeat(staff.tenure, staff.n))
    fit = cf.fit("days_absent ~ tenure", staff, family="poisson", freq="n")
    assert fit.margins(at={"tenure": centre}).estimate[0] == pytest.approx(fit.predict({"tenure": value})[0])
