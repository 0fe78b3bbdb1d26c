"""Difference in differences against hand arithmetic and simulation."""

import numpy as np
import pandas as pd
import pytest
from support import assert_mentions, codes, draw, refusal

import countfit as cf
from countfit.cli import main

OPTIONS = {"unit": "street", "time": "year", "treated": "lit"}


def streets(seed=0, starts=(4, 99), n_streets=60, ratio=lambda since: 0.7, drift=0.0):
    rng = np.random.default_rng(seed)
    street, year = np.repeat(np.arange(n_streets), 8), np.tile(np.arange(8), n_streets)
    since, x = year - np.resize(starts, n_streets)[street], rng.normal(size=len(street))
    wander = rng.normal(0, 0.1, (n_streets, 8)).cumsum(axis=1).ravel()
    without = np.exp(
        1.5 + rng.normal(0, 0.6, n_streets)[street] + 0.1 * year + 0.2 * x + wander + drift * year * (since > -50)
    )
    mean = without * np.where(since >= 0, ratio(np.maximum(since, 0)), 1.0)
    columns = {"street": street, "year": 2015 + year, "x": x, "lit": since >= 0, "without": without, "mean": mean}
    return pd.DataFrame(columns).assign(y=draw(rng, mean, 8.0))


def test_one_start_gives_the_ratio_of_ratios_of_the_totals():
    data = streets()
    (a, b), (c, d) = data.groupby([data.street % 2 == 0, data.year >= 2019]).y.sum().unstack().to_numpy()
    found = cf.did("y ~ 1", data, **OPTIONS)
    assert (found.estimate, found.prevented) == pytest.approx(((d / c) / (b / a), c * b / a - d))
    regression = cf.fit("y ~ lit", data, absorb=["street", "year"]).tidy()
    assert found.std_error == pytest.approx(regression["std_error"][0], rel=0.06)
    assert_mentions(repr(found), "Events prevented", "30 treated of 60")
    assert list(found.event_study["period"]) == list(range(-3, 4))
    assert found.plot().axes[0].get_xlabel() == "Periods since the start"


@pytest.mark.parametrize("starts", [(4, 99), (2, 4, 6, 99), (2, 5, 7), (4, *[99] * 9)], ids=str)
def test_intervals_cover_although_the_effect_grows_and_starts_differ(starts):
    hits, alarms = [], []
    for seed in range(80):
        data = streets(seed, starts, ratio=lambda since: 0.9 ** (since + 1))
        found = cf.did("y ~ x", data, **OPTIONS)
        rows = data[data.lit & (data.year < 2015 + max(starts))]
        hits.append(found.conf_low < rows["mean"].sum() / rows.without.sum() < found.conf_high)
        alarms.append("earlier_trends" in codes(found))
    assert np.mean(hits) > 0.88
    assert np.mean(alarms) < 0.14


def test_an_earlier_trend_is_found():
    assert "earlier_trends" in codes(cf.did("y ~ x", streets(n_streets=400, drift=0.15), **OPTIONS))


def test_one_treated_unit_gets_no_interval():
    found = cf.did("y ~ 1", streets(starts=(4, *[99] * 59)), **OPTIONS)
    assert np.isnan(found.conf_low)
    assert "few_clusters" in codes(found)


def test_dates_missing_values_and_units_that_are_always_treated():
    data = streets(starts=(0, 4, 99))
    clean = cf.did("y ~ 1", data[(data.street % 3 > 0) & (data.index != 9)], **OPTIONS)
    data = data.assign(year=pd.to_datetime(data.year.astype(str)), y=data.y.mask(data.index == 9))
    found = cf.did("y ~ 1", data, **OPTIONS)
    assert found.estimate == pytest.approx(clean.estimate)
    assert found.cohorts["cohort"][0] == pd.Timestamp("2019-01-01")
    assert "rows_dropped" in codes(found)


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("y ~ 1", {"treated": "lit and year < 2021"}, "stops again"),
        ("y ~ 1", {"treated": "street < 5"}, "earlier untreated"),
        ("y ~ 1", {"treated": "year > 3000"}, "No row"),
        ("y ~ 1", {"treated": "x"}, "true"),
        ("y ~ lit", {}, "formula"),
        ("y ~ 1", {"cluster": "year"}, "whole units"),
        ("y ~ 1", {"unit": "street + year"}, "arithmetic"),
        ("y ~ 1", {"unit": "floor(street / 2)"}, "both treated and untreated"),
    ],
)
def test_refusals(formula, options, words):
    assert_mentions(refusal(cf.did, formula, streets(), **OPTIONS | options), words)


def test_the_command(tmp_path, capsys):
    streets().to_csv(path := tmp_path / "streets.csv", index=False)
    flags = [f"--{name}={value}" for name, value in OPTIONS.items()]
    assert main(["did", str(path), "y ~ x", *flags, "--plot", str(tmp_path / "plot.pdf")]) == 0
    assert capsys.readouterr().out.strip() == repr(cf.did("y ~ x", streets(), **OPTIONS))
    assert (tmp_path / "plot.pdf").read_bytes().startswith(b"%PDF")


def test_two_periods_are_enough():
    data = streets().query("year in (2018, 2019)")
    (a, b), (c, d) = data.groupby([data.street % 2 == 0, "year"]).y.sum().unstack().to_numpy()
    for year in (data.year, data.year == 2019):
        found = cf.did("y ~ 1", data.assign(year=year), **OPTIONS)
        assert (found.estimate, found.earlier_trends) == (pytest.approx((d / c) / (b / a)), None)
        assert found.conf_low < found.estimate < found.conf_high


def test_staggered_starts_give_the_extended_two_way_regression():
    data = streets(starts=(2, 4, 6, 99), ratio=lambda since: 0.9**since)
    data = data.assign(cohort=data.street % 4, cell=np.where(data.lit, data.street % 4 * 10_000 + data.year, 0))
    fit = cf.fit("y ~ factor(cell) + factor(cohort) + factor(year)", data, family="poisson")
    without = fit.predict(data[data.lit].assign(cell=0)).sum()
    assert cf.did("y ~ 1", data, **OPTIONS).estimate == pytest.approx(data.y[data.lit].sum() / without)


def test_the_error_is_that_of_leaving_out_each_unit():
    data = streets(starts=(2, 4, 6, 99, 99), n_streets=100).sample(frac=0.9, random_state=0)
    data = data.assign(w=1 + data.street % 3, t=np.exp(data.x / 4))
    options = OPTIONS | {"weights": "w", "exposure": "t"}
    logs = [np.log(cf.did("y ~ x", data[data.street != street], **options).estimate) for street in range(100)]
    assert cf.did("y ~ x", data, **options).std_error == pytest.approx(np.sqrt(99 * np.var(logs)), rel=0.05)


MONTHS = pd.period_range("2020-09", periods=8, freq="M")


@pytest.mark.parametrize(
    "labels",
    [
        MONTHS,
        MONTHS.year * 100 + MONTHS.month,
        MONTHS.strftime("%Y-%m"),
        pd.period_range("2020Q3", periods=8, freq="Q").astype(str),
        MONTHS.to_timestamp() + pd.to_timedelta([0, 3, 1, 4, 1, 5, 9, 2], "D"),
        pd.Categorical(names := MONTHS.strftime("%b"), categories=names),
    ],
    ids=["period", "202009", "2020-09", "2020Q3", "uneven", "Sep"],
)
def test_only_the_order_of_the_periods_counts(labels):
    data = streets(starts=(2, 5, 99))
    found = cf.did("y ~ 1", data.assign(year=labels[data.year - 2015]), **OPTIONS)
    pd.testing.assert_frame_equal(found.event_study, cf.did("y ~ 1", data, **OPTIONS).event_study)


def test_a_missing_count_does_not_move_the_start():
    data = streets()
    found = cf.did("y ~ 1", data.assign(y=data.y.mask((data.street == 0) & (data.year == 2019))), **OPTIONS)
    assert list(found.cohorts["cohort"]) == [2019]


def test_an_empty_start_must_be_explained():
    data = streets()
    data["start"] = np.where(data.street % 2, np.nan, 2019)
    remedy = "not is.na(start) and (year >= start)"
    assert_mentions(refusal(cf.did, "y ~ 1", data, **OPTIONS | {"treated": "year >= start"}), remedy, "30 units")
    assert repr(cf.did("y ~ 1", data, **OPTIONS | {"treated": remedy})) == repr(cf.did("y ~ 1", data, **OPTIONS))


@pytest.mark.parametrize(("starts", "cluster"), [((99, *[4] * 59), "street"), ((4, 99), "area")])
def test_one_control_cluster_gets_no_interval(starts, cluster):
    data = streets(starts=starts)
    found = cf.did("y ~ 1", data.assign(area=data.street.where(data.street % 2 == 0, -1)), cluster=cluster, **OPTIONS)
    assert np.isnan(found.conf_low)
    assert set(codes(found)) == {"few_clusters"}


def test_intervals_cover_with_three_controls():
    samples = (cf.did("y ~ 1", streets(seed, (99, *[4] * 19)), **OPTIONS) for seed in range(80))
    assert np.mean([found.conf_low < 0.7 < found.conf_high for found in samples]) > 0.92


def test_controls_without_any_events_are_no_controls():
    data = streets(starts=(2, 5, 99))
    found = cf.did("y ~ 1", data.assign(y=data.y * (data.street % 3 < 2)), **OPTIONS)
    assert found.estimate == pytest.approx(cf.did("y ~ 1", data[data.street % 3 < 2], **OPTIONS).estimate)


def test_what_becomes_of_each_predictor_is_said():
    data = streets()[["y", "x", "street", "year", "lit"]]
    assert cf.did("y ~ .", data, **OPTIONS).estimate == cf.did("y ~ x", data, **OPTIONS).estimate
    assert "collinear" in codes(cf.did("y ~ size", data.assign(size=data.street**2), **OPTIONS))
    assert_mentions(refusal(cf.did, "y ~ dose", data.assign(dose=data.lit * data.x), **OPTIONS), "'dose'")


def test_no_events_under_treatment():
    data = streets()
    found = cf.did("y ~ 1", data.assign(y=data.y * ~data.lit), **OPTIONS)
    assert (found.estimate, "separation" in codes(found)) == (0, True)
    assert [text.get_text()[:6] for text in found.plot().axes[0].get_legend().get_texts()] == ["Before"]
