"""Series and events are saved, loaded, explained and reported."""

import json
import pickle
import re
from contextlib import suppress
from functools import cache

import numpy as np
import pandas as pd
import processes
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from support import assert_mentions, refusal

import countfit as cf
from countfit.storage.document import checksum

DATA = processes.series(150, 0, theta=5, effect=-0.3, change=100).assign(
    month=pd.date_range("2001-01-31", periods=150, freq="ME"),
    week=pd.date_range("2001-01-01", periods=150, freq="7D"),
    quarter=pd.period_range("1980Q1", periods=150, freq="Q").astype(str),
    year=(1990 + np.arange(150) / 12).round(3),
    size=np.linspace(1, 3, 150),
    g=list("abc") * 50,
)
NEW = {"x": 0.5, "law": 1, "size": 3.0, "g": "b"}
SERIES = [
    ("y ~ 1", {}),
    ("y ~ x + T", {"time": "t", "family": "poisson", "past_counts": [1, 4], "warmup": 6}),
    ("y ~ ns(x, 2) + g * law", {"time": "month", "past_means": [1], "season": 12, "reference": {"g": cf.LARGEST}}),
    ("y ~ x + week", {"time": "week", "exposure": "size", "feedback": "rates", "theta": 4, "family": "negbin"}),
    ("y ~ x", {"past_means": [2], "theta": 4}),
    ("y ~ 0 + g", {"time": "quarter", "past_counts": [], "season": 4, "harmonics": 2, "where": "t > 9"}),
    ("y ~ x + I(2 * x)", {"time": "year", "cov": "HC1"}),
]


@pytest.mark.parametrize(("formula", "options"), SERIES)
def test_a_saved_series_prints_and_forecasts_as_it_did(formula, options, tmp_path):
    fit, new = cf.fit_series(formula, DATA, **options), None if formula == "y ~ 1" else NEW
    path = fit.save(tmp_path / "model.json")
    bare, whole = cf.load(path), cf.load(path, DATA)
    for again in (bare, whole, pickle.loads(pickle.dumps(fit))):
        assert_frame_equal(again.forecast(5, new, paths=200), fit.forecast(5, new, paths=200))
        assert_frame_equal(again.tidy(), fit.tidy())
        assert (repr(again), again.explain(), again.glance()) == (repr(fit), fit.explain(), fit.glance())
        assert again.to_json() == path.read_text("utf-8")
    assert_allclose(whole.residuals(), fit.residuals())
    assert_mentions(refusal(bare.autocorrelation), "cf.load(path, data)")
    assert_mentions(refusal(cf.load, path, DATA.assign(y=DATA["y"][::-1].to_numpy())), "not the data")
    scope = {"data": DATA, "print": id}
    exec(fit.code(), scope)
    assert_frame_equal(scope["fit"].tidy(), fit.tidy())


def test_a_saved_series_holds_only_the_counts_that_its_lags_reach():
    saved = json.loads(cf.fit_series("y ~ x", DATA, [1, 3]).to_json())["model"]["series"]
    assert_allclose(np.expm1(saved["counts"]), DATA["y"][-3:])
    assert_allclose(np.expm1(saved["seen_past"]), DATA["y"].iloc[[-2, -4]])
    assert saved["means"] == []


def test_a_series_is_explained_by_its_own_numbers():
    fit = cf.fit_series("y ~ law", DATA, family="poisson", season=12, harmonics=1)
    text, coef = fit.explain(), fit.coef
    swing = np.exp(2 * np.hypot(coef["season_sin[1/12]"], coef["season_cos[1/12]"]))
    assert_mentions(text, "149 periods", f"{100 - 100 * np.exp(coef['law']):.0f}% fewer", f"{2 ** coef.iloc[-1]:.3f}")
    assert float(re.search(r"peak is ([\d.]+)", text)[1]) == pytest.approx(swing, rel=0.02)
    assert float(re.search(r"to about ([\d.]+)", text)[1]) == pytest.approx(1 / (1 - coef.iloc[-1]), abs=0.05)


def test_a_report_of_a_series_keeps_names_as_text(tmp_path):
    fit = cf.fit_series("`<b>$y$` ~ x", DATA.rename(columns={"y": "<b>$y$"}), [1], [1], time="month")
    page = fit.report(tmp_path / "report.html").read_text("utf-8")
    assert_mentions(page, "&lt;b&gt;$y$", "cf.fit_series", "past_mean[k]", "Autocorrelation")
    assert "<b>$" not in page


def test_a_warmup_puts_series_on_the_same_periods():
    short, long = (cf.fit_series("y ~ x", DATA, lags, family="poisson") for lags in ([1], [1, 12]))
    assert_mentions(refusal(short._comparable, [short, long]), "warmup=12")
    short = short.refit(warmup=12)
    lagged = cf.fit("y ~ x + one", DATA.assign(one=np.log1p(DATA["y"].shift()))[12:], family="poisson")
    table = cf.compare(short, long)
    assert list(table.loc["AIC"]) == [f"{fit.glance()['aic']:,.1f}" for fit in (lagged, long)]


@cache
def events(kind):
    table = processes.events(120, 0, spread=0.3, hot=0.5)
    dates = pd.Timestamp("2020-03-01") + pd.to_timedelta(table["time"], "D").dt.round("s")
    if kind in ("Europe/Oslo", "+05:30"):
        return cf.fit_events(dates.dt.tz_localize("UTC").dt.tz_convert(kind), "2020-07-01"), ["2020-07-02 03:00"]
    if kind == "degrees":
        return cf.fit_events(dates, "2020-07-01", {"lat": 50 + table["x"] / 99, "lon": table["y"] / 99}), ["2020-07-03"]
    if kind == "independent":
        return cf.fit_events(np.arange(1.0, 50), 50), [51]
    return cf.fit_events(table["time"], 120, table[["x", "y"]] if kind == "flat" else None), [120, 120.3]


@pytest.mark.parametrize("kind", ["time", "flat", "degrees", "Europe/Oslo", "+05:30", "independent"])
def test_saved_events_print_and_simulate_as_they_did(kind, tmp_path):
    fit, later = events(kind)
    again = cf.load(path := fit.save(tmp_path / "model.json"))
    assert (repr(again), again.glance(), again.to_json()) == (repr(fit), fit.glance(), path.read_text("utf-8"))
    assert_frame_equal(again.simulate(3), fit.simulate(3))
    assert_allclose(again.intensity(later), fit.intensity(later))
    for call in (again.residuals, again.triggered, again.plot, again.intensity):
        assert_mentions(refusal(call), "holds no events")
    assert_mentions(refusal(again.intensity, fit.simulate()["time"][:1]), "end of the watch")
    assert_mentions(refusal(cf.load, path, DATA), "without data")


def places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(min(len(value), 1)):
            yield value, key
            yield from places(value[key])


@cache
def text_of(kind):
    fit = cf.fit_series("y ~ x", DATA, [1], [1], time="month", season=4) if kind == "series" else events(kind)[0]
    return fit.to_json()


@settings(max_examples=250)
@given(
    st.sampled_from(["series", "Europe/Oslo"]),
    st.integers(0, 10**6),
    st.sampled_from([None, True, 0, -1, 7, 1e308, 10**400, "NaN", "-Infinity", "x", "whole", [], [2], {}]),
)
def test_any_edit_gives_a_result_or_a_countfit_error(tmp_path_factory, kind, place, value):
    content = json.loads(text_of(kind))
    choices = list(places(content["model"].get("series", content["model"])))
    container, key = choices[place % len(choices)]
    container[key] = value
    content["checksum"] = checksum(content["model"])
    (path := tmp_path_factory.getbasetemp() / "edited.json").write_text(json.dumps(content))
    with suppress(cf.CountfitError):
        fit = cf.load(path)
        assert "Log-likelihood" in repr(fit)
        assert "time" in fit.simulate() if kind != "series" else len(fit.forecast(2, NEW, paths=100)) == 2
