"""The count autoregression, against its definition written as a loop and against simulated truth."""

import numpy as np
import pandas as pd
import processes
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, signal, stats

import countfit as cf
from countfit.series.recursion import is_stable, recursive


def codes(fit):
    return [finding.code for finding in fit.findings]


@pytest.fixture(scope="module")
def data():
    table = processes.series(240, 0, theta=5, effect=-0.3, change=180)
    return table.assign(month=pd.date_range("2001-01-31", periods=240, freq="ME"), size=1 + table["t"] / 100)


@pytest.mark.parametrize("n", [3, 50, 9000])
def test_the_recursion_is_a_linear_filter(n):
    inputs, a = np.random.default_rng(0).normal(size=(2, n)), [1, -0.5, 0, 0, 0, 0.3]
    expected = signal.lfilter([1], a, inputs, zi=np.tile(signal.lfiltic([1], a, [2.0] * 5), (2, 1)))[0]
    assert_allclose(recursive(inputs, [1, 5], np.array([0.5, -0.3]), 2.0), expected, atol=1e-12)


@given(st.lists(st.floats(-1.5, 1.5), min_size=1, max_size=4))
def test_stability_is_that_of_the_roots(weights):
    radius = np.abs(np.roots([1, *-np.array(weights)])).max()
    assert abs(radius - 1) < 1e-4 or is_stable(range(1, len(weights) + 1), np.array(weights)) == (radius < 1)


@pytest.mark.parametrize("family", ["poisson", "negbin", "auto"])
def test_without_past_means_it_is_the_glm_on_the_lags(data, family):
    lags = data.assign(one=np.log1p(data["y"].shift(1)), three=np.log1p(data["y"].shift(3)))
    glm = cf.fit(
        "y ~ x + one + three", lags, family="negbin" if family == "auto" else family, exposure="size", cov="HC0"
    )
    fit = cf.fit_series("y ~ x", data, [3, 1], family=family, exposure="size", cov="HC0")
    assert_allclose(fit.tidy()[["estimate", "std_error"]], glm.tidy()[["estimate", "std_error"]], rtol=1e-5)
    assert_allclose(fit.predict(), glm.predict(), rtol=1e-6)
    assert fit.glance()["aic"] == pytest.approx(glm.glance()["aic"])


def log_means(coef, data, feedback):
    y, offset = data["y"].to_numpy(), np.log(data["size"].to_numpy())
    base = offset if feedback == "rates" else 0 * offset
    eta, x = np.log(y.sum() / np.exp(base).sum()) + base, data["x"].to_numpy()
    for t in range(2, len(y)):
        past = [np.log1p(y[t - 1]) - base[t - 1], eta[t - 1] - base[t - 1], eta[t - 2] - base[t - 2]]
        eta[t] = offset[t] + coef[:5] @ [1, x[t], *past]
    return eta[2:]


@pytest.mark.parametrize("feedback", ["counts", "rates"])
@pytest.mark.parametrize(("family", "theta"), [("poisson", None), ("negbin", None), ("negbin", 3)])
def test_with_past_means_it_is_the_maximum_of_the_definition(data, family, theta, feedback):
    fit = cf.fit_series("y ~ x", data, [1], [1, 2], family, exposure="size", feedback=feedback, theta=theta)
    coef, size = fit.coef.to_numpy(), fit.glance()["theta"]

    def loglik(point):
        mean, size = np.exp(log_means(point, data, feedback)), theta or np.exp(point[5])
        law = stats.poisson(mean) if family == "poisson" else stats.nbinom(size, size / (size + mean))
        return law.logpmf(data["y"][2:]).sum()

    point = np.append(coef, np.log(size or 1))
    assert fit.glance()["loglik"] == pytest.approx(loglik(point))
    assert_allclose([(loglik(point + h) - loglik(point - h)) / 2e-5 for h in 1e-5 * np.eye(6)], 0, atol=1e-3)
    slopes, mean = (
        optimize.approx_fprime(coef, log_means, 1e-7, data, feedback),
        np.exp(log_means(coef, data, feedback)),
    )
    information = slopes.T * (mean / (1 + mean / (size or np.inf))) @ slopes
    assert_allclose(fit.vcov, np.linalg.inv(information), rtol=1e-3, atol=1e-7)
    assert_allclose(fit.residuals("response"), data["y"][2:] - mean, atol=1e-8)


def test_intervals_of_coefficients_forecasts_and_effects_cover_the_truth():
    coefficients, counts, effects = [], [], []
    for seed in range(60):
        table = processes.series(306, seed, theta=4, change=250)
        fit = cf.fit_series("y ~ x + law", table[:300], [1], [1], "negbin")
        tidy, ahead, truth = fit.tidy(level=0.8), fit.forecast(6, table[300:], 0.8, paths=500), [0.5, 0.3, 0, 0.35, 0.3]
        coefficients.append((tidy["conf_low"] < truth) & (truth < tidy["conf_high"]))
        counts.append(table["y"][300:].reset_index(drop=True).between(ahead["low"], ahead["high"]))
        effect = fit.intervention("law", 0.8, paths=200)
        effects.append(effect.conf_low < 1 < effect.conf_high)
    assert np.mean(coefficients) == pytest.approx(0.8, abs=0.08)
    # Whole limits make a count's interval a little generous.
    assert 0.79 < np.mean(counts) < 0.91
    assert np.mean(effects) == pytest.approx(0.8, abs=0.12)


def test_a_second_step_averages_over_the_first(data):
    fit = cf.fit_series("y ~ 1", data, [1], [1], "poisson")
    (c, b, a), k = fit.coef, np.arange(200)
    first = c + b * np.log1p(data["y"].iloc[-1]) + a * fit.predict(type="link")[-1]
    second = stats.poisson.pmf(k, np.exp(first)) @ np.exp(c + b * np.log1p(k) + a * first)
    assert_allclose(fit.forecast(2, paths=100_000)["estimate"], [np.exp(first), second], rtol=2e-3)


def test_an_intervention_is_carried_on_by_the_past():
    table = processes.series(4000, 1, intercept=1.5, effect=-0.2, change=2000)
    effect = cf.fit_series("y ~ x + law", table, [1], [1], "poisson").intervention("law", paths=200)
    untreated = processes.series(4000, 1, intercept=1.5)["y"][2000:].sum()
    assert effect.expected == pytest.approx(untreated, rel=0.02)
    assert effect.immediate.estimate == pytest.approx(np.exp(-0.2), rel=0.02)
    assert effect.conf_low < effect.estimate < effect.conf_high < 0.62


def test_an_intervention_may_be_a_category(data):
    named = data.assign(phase=np.where(data["law"], "after", "before"))
    by_name, by_number = (
        cf.fit_series(f"y ~ {term}", named).intervention(term, paths=2000) for term in ("phase", "law")
    )
    assert by_name.immediate.estimate == pytest.approx(by_number.immediate.estimate)
    assert by_name.expected == pytest.approx(by_number.expected, rel=0.01)


def test_seasons_and_trends_continue_into_a_forecast(data):
    fit = cf.fit_series("y ~ t", data, [], family="poisson", season=12, harmonics=1, time="t")
    glm = cf.fit("y ~ t + sin(0.5235987755982988 * t) + cos(0.5235987755982988 * t)", data, family="poisson")
    assert_allclose(fit.forecast(14)["estimate"], glm.predict({"t": np.arange(240, 254)}))
    assert "collinear" not in codes(cf.fit_series("y ~ 1", data, season=[4, 2]))


def test_rows_in_any_order_give_the_same_fit_and_keep_their_places(data):
    shuffled = data.sample(frac=1, random_state=0)
    fit, other = (cf.fit_series("y ~ x", table, [1], [1], time="month") for table in (data, shuffled))
    assert_allclose(other.coef, fit.coef)
    assert_allclose(other.predict(), fit.predict()[shuffled.index])
    assert list(other.augment().index) == [row for row in shuffled.index if row]
    new = pd.DataFrame({"month": pd.to_datetime(["2021-02-28", "2021-01-31"]), "x": [1.0, -1.0]})
    pd.testing.assert_frame_equal(other.forecast(2, new), fit.forecast(2, {"x": [-1.0, 1.0]}))


@pytest.mark.parametrize(
    ("times", "following"),
    [
        (pd.date_range("2000", periods=40, freq="QS"), pd.Timestamp("2010-01-01")),
        (pd.date_range("2000-01-03", periods=40, freq="7D").astype(str), pd.Timestamp("2000-10-09")),
        (pd.period_range("2000-01", periods=40, freq="M"), pd.Timestamp("2003-05-01")),
        (pd.period_range("2000", periods=40, freq="Q").astype(str), pd.Timestamp("2010-01-01")),
        (np.arange(1900, 2100, 5), 2100),
        (2000 + np.arange(40) / 4, 2010),
    ],
)
def test_a_forecast_continues_the_time_column(data, times, following):
    fit = cf.fit_series("y ~ 1", data[:40].assign(when=times), time="when")
    ahead = fit.forecast(1, paths=100)
    assert ahead["when"].item() == following
    assert fit.plot("forecast", steps=3, paths=100)._repr_png_()


def test_missing_rows_at_either_end_are_only_left_out(data):
    gappy = data.assign(x=data["x"].where(data["t"].between(2, 236)))
    assert_allclose(cf.fit_series("y ~ x", gappy).coef, cf.fit_series("y ~ x", data[2:237]).coef)


def test_a_growing_series_is_explosive():
    fit = cf.fit_series("y ~ 1", {"y": np.rint(np.exp(1.05 ** np.arange(10, 50)))}, family="poisson")
    assert "explosive" in codes(fit)
    assert fit.forecast(200, paths=100)["estimate"].iloc[-1] == np.inf


def test_a_forgotten_season_is_found_and_mended():
    rng, y = np.random.default_rng(0), [5] * 7
    for _ in range(600):
        y.append(rng.poisson(np.exp(0.7 + 0.6 * np.log1p(y[-7]))))
    fit = cf.fit_series("y ~ 1", {"y": y})
    (finding,) = (each for each in fit.check() if each.code == "autocorrelation")
    assert finding.remedy == {"past_counts": [1, 7]}
    assert "autocorrelation" not in codes(fit.refit(**finding.remedy))
    pearson = fit.residuals("pearson") - fit.residuals("pearson").mean()
    assert fit.autocorrelation(7)["correlation"][6] == pytest.approx(pearson[7:] @ pearson[:-7] / (pearson @ pearson))


def test_counts_without_extra_variation_give_the_poisson_fit():
    y = np.random.default_rng(0).binomial(40, 0.7 + 0.1 * np.sin(np.arange(300) / 5))
    wide, plain = (cf.fit_series("y ~ 1", {"y": y}, [1], [1], family) for family in ("negbin", "poisson"))
    assert wide.glance()["theta"] == np.inf
    assert "boundary" in codes(wide)
    assert_allclose(wide.tidy()[["estimate", "std_error"]], plain.tidy()[["estimate", "std_error"]], rtol=1e-5)
    assert_allclose(wide.forecast(2)["estimate"], plain.forecast(2)["estimate"], rtol=1e-4)


def test_a_collinear_term_changes_nothing_else(data):
    fit, plain = (cf.fit_series(formula, data, [1], [1]) for formula in ("y ~ x + I(2 * x)", "y ~ x"))
    assert_allclose(fit.coef.dropna(), plain.coef, rtol=1e-6)
    assert_allclose(fit.forecast(2, {"x": 1})["estimate"], plain.forecast(2, {"x": 1})["estimate"], rtol=1e-4)


@pytest.mark.parametrize(
    ("frequency", "spelling"),
    [("W-SUN", "%G-W%V"), ("W-SUN", None), ("M", "%b %Y"), ("M", "%B %Y"), ("M", "%b-%y"), ("M", "%Ym%m"), ("Q", None)],
)
def test_weeks_months_and_quarters_are_known_by_their_labels(data, frequency, spelling):
    periods = pd.period_range("1998-01-01", periods=241, freq=frequency)
    labels = periods.astype(str) if spelling is None else periods.start_time.strftime(spelling)
    table = data[["x", "y"]].assign(when=labels[:-1])
    fit = cf.fit_series("y ~ x", table.sample(frac=1, random_state=0), time="when", family="poisson")
    assert_allclose(fit.coef, cf.fit_series("y ~ x", data, family="poisson").coef)
    assert fit.forecast(1, {"x": 0, "when": labels[-1]})["when"][0] == periods[-1].start_time
    with pytest.raises(cf.CountfitError, match="skips 1 period"):
        cf.fit_series("y ~ x", table.drop(100), time="when")
    with pytest.raises(cf.CountfitError, match="out of order"):
        cf.rates.control_chart(table["y"], labels=labels[:-1][::-1])


def test_a_perfect_fit_leaves_no_autocorrelation():
    assert "autocorrelation" not in codes(cf.fit_series("y ~ 1", {"y": [3] * 30}))


def test_a_series_in_which_no_event_follows_another_forecasts_none():
    fit = cf.fit_series("y ~ 1", {"y": [0, 0, 1, 0, 2, 0, 0, 0, 1] * 5}, family="poisson")
    assert fit.coef["past_count[1]"] == -np.inf
    assert_allclose(fit.forecast(2)["estimate"], [0, 20 / 30], atol=1e-8)
    with pytest.raises(cf.CountfitError, match="past_means"):
        fit.refit(past_means=[1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: cf.fit_series("y ~ x", d.drop([7, 8]), time="month"), "skips 2 periods.*row 9"),
        (lambda d: cf.fit_series("y ~ x", pd.concat([d, d[:1]]), time="t"), "repeats a period"),
        (lambda d: cf.fit_series("y ~ x", d.assign(x=d["x"].mask(d["t"] == 5))), "missing value in 'x'"),
        (lambda d: cf.fit_series("y ~ x", d[["x", "y", "t"]], where="t != 9"), "left out"),
        (lambda d: cf.fit_series("y ~ x", d.set_index("month")[::-1]), "out of order"),
        (lambda d: cf.fit_series("y ~ x", d.set_index("month").drop(d["month"][9])), "have gaps"),
        (lambda d: cf.fit_series("y ~ x", d[::-1]), 'Give time="month"'),
        (lambda d: cf.fit_series("y ~ x", d[["t", "x", "y"]][::-1]), 'Give time="t"'),
        (lambda d: cf.fit_series("y ~ 1", {"y": d["y"][:9], "Year": 1990 + d["t"][:9] ** 2}), 'Give time="Year"'),
        (lambda d: cf.fit_series("y ~ x", d.assign(t=d["month"].dt.strftime("%Y%m").astype(int)), time="t"), "2024-03"),
        (lambda d: cf.fit_series("y ~ 1", d).forecast(2, {"law": 1}), "Leave new out"),
        (lambda d: cf.fit_series("y ~ x", d[:12], [12]), "too short"),
        (lambda d: cf.fit_series("I(y / 2) ~ x", d), "whole numbers"),
        (lambda d: cf.fit_series("y ~ x + (1 | law)", d), "no random effects"),
        (lambda d: cf.fit_series("y ~ x", d, [0]), "past_counts"),
        (lambda d: cf.fit_series("y ~ x", d, 12), "lists lags"),
        (lambda d: cf.fit_series("y ~ x", d, [], [1]), "need past_counts"),
        (lambda d: cf.fit_series("y ~ x", d, family="binomial"), "family"),
        (lambda d: cf.fit_series("y ~ x", d, harmonics=2), "season"),
        (lambda d: cf.fit_series("y ~ x", d, feedback="rates"), "exposure"),
        (lambda d: cf.fit_series("y ~ x", d, weights="size"), "no option 'weights'"),
        (lambda d: cf.fit_series("y ~ x", d).forecast(2), "future values of 'x'"),
        (lambda d: cf.fit_series("y ~ x", d).forecast(3, d[:2]), "2 rows for 3 steps"),
        (lambda d: cf.fit_series("y ~ x", d).forecast(2, {"x": [1, None]}), "missing"),
        (lambda d: cf.fit_series("y ~ x", d, time="t").forecast(2, d[:2]), "from 240 to 241"),
        (lambda d: cf.fit_series("y ~ x", d).predict(d), "forecast"),
        (lambda d: cf.fit_series("y ~ x", d).tidy(ci="profile"), "ci"),
        (lambda d: cf.fit_series("y ~ x", d).intervention("law"), "no predictor 'law'"),
        (lambda d: cf.fit_series("y ~ law", d).intervention("law", baseline=1), "no past without"),
        (lambda d: cf.fit_series("y ~ x", d).margins(), "carries on"),
        (lambda d: cf.fit_series("y ~ x", d, [3], warmup=2), "longest lag"),
        (lambda d: cf.fit_series("y ~ x", d, [], exposure="size", feedback="rates"), "needs past_counts"),
    ],
)
def test_what_a_series_cannot_do_is_refused_with_the_reason(data, call, message):
    with pytest.raises(cf.CountfitError, match=message):
        call(data)


@pytest.mark.parametrize("kind", ["series", "autocorrelation", "coefficients", "rootogram", "residuals", "qq"])
def test_each_plot_is_drawn(data, kind):
    assert cf.fit_series("y ~ x", data, [1], [1], time="month").plot(kind).axes[0].has_data()
