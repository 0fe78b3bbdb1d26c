"""A stream and a Dask table give what the same rows give in memory."""

import pickle
import re
from dataclasses import asdict
from itertools import pairwise

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow.dataset
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import countfit as cf
from countfit.data.sums import add
from countfit.formula.values import Values

FORMULA = "y ~ age + load + region"
pytestmark = pytest.mark.usefixtures("streaming")


def in_partitions(frame, cuts=(0, 700, 700, 1_900, 2_950, 3_000)):
    pieces = [dask.delayed(frame[start:stop]) for start, stop in pairwise(cuts)]
    return dd.from_delayed(pieces, meta=frame[:0])


@pytest.fixture(params=["files", "dask"])
def source(request, claims, folder):
    return folder if request.param == "files" else in_partitions(claims)


def assert_same(ours, theirs, tolerance=1e-8):
    if isinstance(ours, pd.DataFrame):
        pd.testing.assert_frame_equal(ours, theirs, rtol=tolerance, atol=1e-11)
    else:
        ours, theirs = (each if isinstance(each, dict) else asdict(each) for each in (ours, theirs))
        assert ours == {
            name: pytest.approx(value, rel=tolerance, abs=1e-11, nan_ok=True) if isinstance(value, float) else value
            for name, value in theirs.items()
        }


def without_rows(findings):
    return [str(finding.without_rows()) for finding in findings]


def assert_same_fit(ours, theirs):
    assert ours._data.rows.is_streamed
    assert not theirs._data.rows.is_streamed
    assert_same(ours.tidy(), theirs.tidy())
    assert_same(ours.glance(), theirs.glance())
    assert without_rows(ours.findings) == without_rows(theirs.findings)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        *((FORMULA, {"family": name, "exposure": "years"}) for name in ("auto", "poisson", "quasipoisson", "negbin")),
        *(("y ~ load", {"family": name}) for name in ("negbin1", "genpoisson", "compoisson")),
        *(("hits ~ load", {"family": name, "trials": "tries"}) for name in ("auto", "binomial", "betabinomial")),
        ("y ~ load + region | age", {"family": "poisson", "zeros": "inflated", "exposure": "years"}),
        ("y ~ load", {"family": "negbin", "zeros": "hurdle", "exposure": "years"}),
        ("y ~ load", {"family": "negbin", "zeros": "truncated", "where": "y > 0 and region != 'east'"}),
        (FORMULA, {"family": "negbin", "dispersion": "~ region", "weights": "w", "freq": "f"}),
        (FORMULA, {"family": "negbin", "theta": 2, "cov": "HC1", "reference": {"region": cf.LARGEST}}),
        ("y ~ age", {"family": "poisson", "link": "identity"}),
        ("y ~ ns(age, df=4) + poly(load, 3) + factor(band)", {"family": "poisson", "freq": "f"}),
        ("y ~ cut(age, 3) * scale(load) + bs(log(age), df=5) + I(region == 'west')", {"family": "poisson"}),
        (FORMULA, {"cluster": "agent"}),
        (FORMULA, {"family": "negbin", "cluster": ["agent", "region:week"]}),
        (FORMULA, {"family": "poisson", "cluster": "region"}),
        (FORMULA, {"family": "poisson", "cov": "HAC", "time": "week"}),
        ("I(y / 2) ~ load + I(2 * load) + offset(years)", {"family": "poisson"}),
        ("I(y * (region != 'west') * (band > 1)) ~ region + factor(band)", {"family": "poisson"}),
    ],
)
def test_fits_agree(claims, source, formula, options):
    assert_same_fit(cf.fit(formula, source, **options), cf.fit(formula, claims, **options))


@pytest.mark.parametrize("options", [{"exposure": "years", "time": "week"}, {"family": "negbin", "freq": "f"}])
def test_questions_agree(claims, source, options, tmp_path):
    ours, theirs = (cf.fit("y ~ log(age) + load * region", data, **options) for data in (source, claims))
    questions = [
        lambda fit: fit.margins(by="region", at={"load": [0, 1]}),
        lambda fit: fit.effects(),
        lambda fit: fit.ratios("load", by="region"),
        lambda fit: fit.ratios("region", pairs=True),
        lambda fit: fit.anova(),
        lambda fit: fit.frequencies(),
        lambda fit: fit.test_dispersion(),
        lambda fit: fit.test_zeros(),
        lambda fit: fit.test_exposure() if "exposure" in options else fit.tidy(ci="profile"),
    ]
    for question in questions:
        assert_same(question(ours), question(theirs), 1e-7)
    assert ours.explain() == theirs.explain()
    assert without_rows(ours.check()) == without_rows(theirs.check())
    loaded = cf.load(ours.save(tmp_path / "model.json"), source)
    assert_same(loaded.margins(by="region"), theirs.margins(by="region"))


def test_report_agrees(claims, source):
    ours, theirs = (cf.fit(FORMULA, data).report_html(data="") for data in (source, claims))
    assert ours.count("<img") == theirs.count("<img") > 5
    assert re.sub("<img[^>]*>", "", ours) == re.sub("<img[^>]*>", "", theirs)


def test_checks_find_planted_faults(claims, tmp_path):
    frame = claims.assign(y=np.random.default_rng(0).poisson(3 * claims.years**1.0 * np.exp(0.01 * claims.age)))
    frame.loc[2_990, "y"] = 400
    frame.to_parquet(tmp_path / "a.parquet")
    for data in (tmp_path / "a.parquet", in_partitions(frame)):
        found = {each.code: each.message for each in cf.fit("y ~ age", data, family="poisson").check()}
        assert 'exposure="years"' in found["exposure_missing"]
        assert re.search(r"1 of 3,000 rows: (row 2990|data row 2991 of a.parquet) \(400\)", found["influential"])


def test_comparisons_agree(claims, source):
    def fits(data):
        return [cf.fit(formula, data, family="negbin", exposure="years") for formula in ("y ~ load", FORMULA)]

    ours, theirs = fits(source), fits(claims)
    assert_same(cf.anova(*ours), cf.anova(*theirs))
    assert_same(cf.anova(theirs[0], ours[1]), cf.anova(*theirs))
    assert_same(cf.vuong(*ours), cf.vuong(*theirs))
    assert repr(cf.compare(*ours)) == repr(cf.compare(*theirs))
    with pytest.raises(cf.CountfitError, match="Values are missing in 'load'"):
        cf.anova(cf.fit("y ~ 1", source, family="negbin"), ours[0])
    with pytest.raises(cf.CountfitError, match="not nested"):
        cf.anova(cf.fit("y ~ load + band", source, family="negbin", exposure="years"), ours[1])


@pytest.mark.parametrize("kind", ["glob", "csv", "csv.gz", "utf-16", "semicolons", "polars", "dataset", "keys"])
def test_every_source(claims, folder, tmp_path, kind):
    data = tmp_path / f"claims.{kind if 'csv' in kind else 'csv'}"
    noted = claims.assign(note='two\nlines, "quoted"')
    if kind in ("csv", "csv.gz", "utf-16"):
        noted.to_csv(data, index=False, encoding="utf-16" if kind == "utf-16" else "utf-8")
    elif kind == "semicolons":
        data.write_text("Claims\n\n" + claims.to_csv(index=False, sep=";", decimal=","))
    elif kind == "keys":
        claims.to_parquet(data := tmp_path / "keyed", partition_cols=["region"], index=False)
    else:
        pattern = str(folder / "*.parquet")
        data = {"glob": pattern, "polars": pl.scan_parquet(pattern), "dataset": pyarrow.dataset.dataset(folder)}[kind]
    ours, theirs = (cf.fit(FORMULA, each, where="band > 1") for each in (data, claims))
    assert ours._data.rows.is_streamed
    assert_same(ours.tidy(), theirs.tidy())
    assert_same(ours.glance(), theirs.glance())


@pytest.mark.parametrize("options", [{}, {"family": "negbin", "zeros": "inflated"}])
def test_a_large_sorted_table_takes_few_passes(tmp_path, monkeypatch, options):
    monkeypatch.setattr("countfit.data.parts.partitioned.PART_BYTES", 2_000_000)
    generator, n = np.random.default_rng(1), 260_000
    x, group = np.sort(generator.normal(size=n)), np.repeat(["a", "b", "rare"], [200_000, 59_988, 12])
    mean = np.exp(0.5 * x + 0.5 * (group == "rare"))
    y = generator.negative_binomial(3, 3 / (3 + mean)) * (generator.random(n) > 0.3)
    (frame := pd.DataFrame({"y": y, "x": x, "group": group})).to_parquet(tmp_path / "a.parquet")
    formula = "y ~ x + group" + " | x" * bool(options)
    theirs = cf.fit(formula, frame, **options)
    for data in (tmp_path / "a.parquet", dd.from_pandas(frame, npartitions=5)):
        ours = cf.fit(formula, data, **options)
        assert ours._data.filtered.table.n_passes <= 22
        assert_same_fit(ours, theirs)


def test_predictions(claims, source, tmp_path):
    ours, theirs = (cf.fit(FORMULA, data, where="band > 1") for data in (source, claims))
    for new, same in ((None, None), (source, claims)):
        means, limits = dask.compute(ours.predict(new), ours.predict_interval(new))
        np.testing.assert_allclose(means, theirs.predict(same), rtol=1e-8)
        np.testing.assert_allclose(limits, theirs.predict_interval(same), rtol=1e-8)
    if isinstance(source, dd.DataFrame):
        lazy = ours.predict(source)
        assert isinstance(lazy, dd.Series)
        np.testing.assert_allclose(source.assign(mean=lazy).compute()["mean"], theirs.predict(claims), rtol=1e-8)
        return
    for name, read in (("out.csv", pd.read_csv), ("out.parquet", pd.read_parquet)):
        written = read(ours.write_predictions(tmp_path / name, interval="mean"))
        pd.testing.assert_frame_equal(written[claims.columns], claims[claims.band > 1].reset_index(drop=True))
        np.testing.assert_allclose(written[["predicted", "low", "high"]], theirs.predict_interval(), rtol=1e-8)


def test_a_streamed_fit_pickles(claims, folder):
    again = pickle.loads(pickle.dumps(cf.fit(FORMULA, folder)))
    assert_same(again.margins(by="region"), cf.fit(FORMULA, claims).margins(by="region"))


def test_many_clusters_are_summed_in_shares(tmp_path):
    generator, n = np.random.default_rng(2), 40_000
    frame = pd.DataFrame(
        {"y": generator.poisson(2, n), "x": generator.normal(size=n), "id": generator.integers(0, 25_000, n)}
    )
    frame.loc[5, "id"] = np.nan
    frame[:20_000].to_parquet(tmp_path / "a.parquet")
    frame[20_000:].astype({"id": int}).to_parquet(tmp_path / "b.parquet")
    assert_same_fit(*(cf.fit("y ~ x", data, family="poisson", cluster="id") for data in (tmp_path, frame)))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(st.floats(allow_nan=False, allow_infinity=False), st.integers(1, 3)), min_size=1, max_size=20)
)
def test_order_statistics_by_digits_are_exact(pairs):
    x, freq = np.array(pairs, dtype=float).T.copy()
    in_two = Values(lambda question: add(question(x[:3], freq[:3]), question(x[3:], freq[3:])), False)
    expected = np.sort(np.repeat(x, freq.astype(int)))
    np.testing.assert_array_equal(in_two.at_ranks(np.arange(len(expected))), expected)
