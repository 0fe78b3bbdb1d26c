"""Actual against expected, and rating tables."""

import io
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import countfit as cf
from countfit.data.parts import partitioned


@pytest.fixture(scope="module")
def fit(policies):
    return cf.fit("y ~ age + region", policies, family="poisson", exposure="years")


@pytest.mark.parametrize("is_new", [False, True])
def test_sums_and_exact_limits(is_new, fit, policies):
    data = policies[:100] if is_new else policies
    found = fit.actual_expected("band", data if is_new else None, level=0.9).estimates
    sums = data.assign(mean=fit.predict(data)).groupby("band")[["years", "y", "mean"]].sum()
    sums.loc["all"] = sums.sum()
    assert_allclose(found[["exposure", "actual", "expected"]], sums)
    assert_allclose(found["conf_low"], stats.chi2.ppf(0.05, 2 * sums.y) / 2 / sums["mean"])
    assert_allclose(found["conf_high"], stats.chi2.ppf(0.95, 2 * sums.y + 2) / 2 / sums["mean"])


@pytest.mark.parametrize("cluster", [None, "agent"])
def test_intervals_cover_when_counts_are_overdispersed(cluster):
    generator, n = np.random.default_rng(1), 24_000
    data = pd.DataFrame({"agent": np.arange(n) // 4, "cell": pd.Categorical(np.arange(n) // 120)})
    frailty = generator.gamma(1, 1, n)
    data["y"] = generator.poisson(3 * (frailty[data.agent] if cluster else frailty))
    found = cf.fit("y ~ 1", data, family="negbin", cluster=cluster).actual_expected("cell").estimates
    assert 0.91 < ((found["conf_low"] < 1) & (found["conf_high"] > 1)).mean() < 0.99


def test_bands(fit, policies):
    data = policies.assign(load=policies.load.mask(policies.index < 7), day=pd.date_range("2020", periods=360))
    found = fit.actual_expected(["load", "day"], data, {"load": [-1, 0.5], "day": ["2020-02-01"]}).estimates
    labels = ["under -1", "-1 to <0.5", "0.5 and over", "(missing)", "before 2020-02-01", "from 2020-02-01", ""]
    sizes = pd.cut(data.load, [-9, -1, 0.5, 9], right=False).value_counts(sort=False)
    assert found["level"].tolist() == labels
    assert found["rows"].tolist() == [*sizes, 7, 31, 329, 360]
    for values in (policies.age, np.exp(3 * policies.load), 1.7e9 + policies.age, data.day):
        sizes = fit.actual_expected("x", data.assign(x=values), 4).estimates["rows"]
        assert_allclose(sizes, [90, 90, 90, 90, 360], atol=20)


def test_freq_is_the_same_as_repeating_rows(policies):
    repeated = policies.loc[policies.index.repeat(policies.f)]
    ours = cf.fit("y ~ age + region", policies, family="negbin", freq="f", weights="w")
    theirs = cf.fit("y ~ age + region", repeated, family="negbin", weights="w")
    for ask in (lambda fit: fit.actual_expected(["load", "band"]), lambda fit: fit.rating_table()):
        pd.testing.assert_frame_equal(ask(ours).estimates, ask(theirs).estimates, rtol=1e-5)


@pytest.mark.parametrize("budget", ["0", "1000"])
def test_files_give_the_same_tables_streamed_or_held(budget, policies, tmp_path, monkeypatch):
    data = policies.assign(shop=policies.band.map({1: "b", 2: "a", 3: None})).sort_values(["shop", "age"])
    data.to_parquet(path := tmp_path / "policies.parquet", index=False, row_group_size=130)
    held = cf.fit("y ~ age + region", data, family="poisson", exposure="years", cluster="agent")
    monkeypatch.setenv("COUNTFIT_MEMORY_MB", budget)
    monkeypatch.setattr(partitioned, "PART_BYTES", 4_000)
    read = cf.fit("y ~ age + region", cf.scan(path), family="poisson", exposure="years", cluster="agent")
    expected = held.actual_expected(["shop", "load"]).estimates
    pd.testing.assert_frame_equal(read.actual_expected(["shop", "load"]).estimates, expected)
    pd.testing.assert_frame_equal(held.actual_expected(["shop", "load"], cf.scan(path)).estimates, expected)
    pd.testing.assert_frame_equal(read.rating_table(cf.LARGEST).estimates, held.rating_table(cf.LARGEST).estimates)
    if budget == "0":
        with pytest.raises(cf.CountfitError, match="Cross-validation"):
            cf.compare(read, cv=3)


def test_relativities_are_the_ratios_of_a_fit_with_that_reference(fit, policies):
    found = fit.rating_table({"region": cf.LARGEST, "age": 40}, per=100).estimates
    other = fit.refit("y ~ I(age - 40) + region", reference={"region": "north"}).tidy(exponentiate=True)
    columns = ["estimate", "conf_low", "conf_high"]
    assert_allclose(found[~found["is_base"]][columns], other[columns].mul([100, 1, 1, 1], axis=0), rtol=1e-6)
    assert found[found["is_base"]][["level", "estimate"]].to_numpy().tolist() == [["north", 1]]
    assert_allclose(found[["exposure", "actual"]][2:], policies.groupby("region")[["years", "y"]].sum())


@pytest.mark.parametrize(
    "terms",
    [
        "region + factor(band)",
        "region * factor(band)",
        "0 + region + poly(band, 2)",
        "region * band + factor(f)",
        "region + band + I(band > f)",
        "region + factor(band) + (1 | agent)",
    ],
)
def test_the_product_of_relativities_is_the_prediction(terms, policies):
    fit = cf.fit(f"y ~ {terms}", policies, family="poisson", exposure="years")
    table = fit.rating_table(cf.LARGEST).estimates
    rates = np.full(len(policies), table["estimate"][0])
    for factor, lines in table[1:].groupby("factor"):
        cells = (
            policies[factor.split(" \N{MULTIPLICATION SIGN} ")]
            .astype(str)
            .agg(" \N{MULTIPLICATION SIGN} ".join, axis=1)
        )
        rates *= cells.map(lines.set_index("level")["estimate"]).to_numpy()
        assert_allclose(lines["exposure"], policies.years.groupby(cells).sum()[lines["level"]])
    assert_allclose(rates * policies.years, fit.predict(random="|" not in terms))


def test_curves_and_cuts_are_rated(policies):
    fit = cf.fit("y ~ ns(age, df=3) + cut(load, c(-9, 0, 9))", policies, family="poisson")
    table = fit.rating_table({"age": 40, "load": "(0,9]"}, at={"age": [20, 40]}).estimates
    base, younger, lighter = fit.predict({"age": [40, 20, 40], "load": [1, 1, -1]})
    assert_allclose(table["estimate"], [base, younger / base, 1, lighter / base, 1])


def test_levels_stay_text(policies):
    data = policies.assign(region=policies.region.map({"east": "=1+1", "north": "007", "south": "<b>"}))
    fit = cf.fit("y ~ factor(region)", data, family="poisson")
    for table in (fit.rating_table(), fit.actual_expected("region")):
        texts = zipfile.ZipFile(io.BytesIO(table.to_excel())).read("xl/sharedStrings.xml").decode()
        assert all(f"<t>{level}</t>" in texts for level in ("=1+1", "007", "&lt;b&gt;"))
        assert ",'=1+1," in table.to_csv()
        assert "<b>" not in table.to_html() + table.to_markdown()


def test_labels_lose_their_back_ticks(policies):
    data = policies.rename(columns={"age": "age (years)", "region": "area: name", "years": "time in", "w": "log(f)"})
    table = cf.fit("y ~ `age (years)` + `area: name` + log(`time in`)", data, family="poisson").table()
    assert {"age (years)", "area: name: north vs east", "log(time in)"} <= set(table.index)
    assert {"`log(f)`", "log(f)"} <= set(cf.fit("y ~ `log(f)` + log(f)", data, family="poisson").table().index)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda fit: fit.actual_expected("regoin"), "Did you mean"),
        (lambda fit: fit.actual_expected("region", bands=3), "is not one"),
        (lambda fit: fit.actual_expected("age", bands=[50, 30]), "must rise"),
        (lambda fit: fit.actual_expected("age", {"age": 30, "region": "east", "years": 1}), "no column 'y'"),
        (lambda fit: fit.rating_table({"region": "west"}), "has not seen"),
        (lambda fit: fit.rating_table({"years": 1}), "no factor of the rate"),
        (lambda fit: fit.refit("y ~ age * region").rating_table(), "at="),
        (lambda fit: fit.refit(zeros="hurdle").rating_table(), "no such product"),
        (lambda fit: fit.refit(absorb="agent").rating_table(), "no base rate"),
    ],
)
def test_refusals(ask, message, fit):
    with pytest.raises(cf.CountfitError, match=message):
        ask(fit)
