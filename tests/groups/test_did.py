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
    ],
)
def test_refusals(formula, options, words):
    assert_mentions(refusal(cf.did, formula, streets(), **OPTIONS | options), words)


def test_the_command(tmp_path, capsys):
    streets().to_csv(path := tmp_path / "streets.csv", index=False)
    flags = [f"--{name}={value}" for name, value in OPTIONS.items()]
    assert main(["did", str(path), "y ~ x", *flags, "--plot", str(tmp_path / "plot.png")]) == 0
    assert capsys.readouterr().out.strip() == repr(cf.did("y ~ x", streets(), **OPTIONS))
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
