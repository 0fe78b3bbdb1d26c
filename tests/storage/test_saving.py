import json
import pickle
import runpy
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support import assert_mentions, changed, refusal, simulated

import countfit as cf
from countfit.storage import document

SAMPLE = runpy.run_path(str(Path(__file__).with_name("sample_model.py")))
MODELS = [
    ("y ~ x + g", {"reference": {"g": cf.LARGEST}, "exposure": "t"}),
    ("y ~ z + poly(x, 2) * g + cut(w, 2) + day + b", {"family": "quasipoisson", "weights": "w", "freq": "f"}),
    ("y ~ bs(z, df=4) + scale(x) + f", {"family": "negbin", "theta": 2, "categorical": ["f"], "where": "z > 2"}),
    ("y ~ x + g | h", {"family": "negbin1", "zeros": "inflated", "cluster": "z"}),
    ("y ~ x + g", {"family": "genpoisson", "zeros": "hurdle", "exposure": "t", "dispersion": "~ h"}),
    ("y ~ x", {"family": "compoisson", "zeros": "truncated", "where": "y > 0"}),
    ("y ~ x + g", {"family": "betabinomial", "trials": 60, "link": "cloglog", "cov": "HAC", "time": "day"}),
    ("y ~ x", {"family": "poisson", "link": "sqrt", "cov": "bootstrap", "replicates": 20}),
    ("separated ~ x + I(2 * x) + g", {"family": "negbin"}),
    ("f ~ x", {"family": "negbin", "zeros": "inflated"}),
]


@pytest.fixture
def data():
    table = changed(simulated(), "x", [5], np.nan)
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(table.index % 60, "D")
    table = table.assign(day=days, b=table.h == "u", separated=table.y * (table.g != "a"))
    return table.set_axis([f"patient{row}" for row in table.index])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


@cache
def sample_text():
    return SAMPLE["sample_fit"]().to_json()


@pytest.mark.parametrize("name", SAMPLE["MODELS"])
@pytest.mark.parametrize("version", range(1, document.VERSION + 1))
def test_files_of_every_version_of_the_format_still_open(version, name):
    kept = Path(__file__).with_name(f"format-{version}") / name
    then = json.loads(kept.with_suffix(".answers").read_text("utf-8"))
    now = SAMPLE["answers"](name, cf.load(kept.with_suffix(".json")))
    assert now.pop("terms") == then.pop("terms")
    for key, expected in then.items():
        assert_allclose(now[key], expected, rtol=1e-8, err_msg=key)


@pytest.mark.parametrize(("formula", "options"), MODELS)
def test_a_loaded_model_gives_the_same_answers(data, path, formula, options):
    fit = cf.fit(formula, data, **options)
    text = fit.save(path).read_text("utf-8")
    assert "patient" not in text
    assert cf.load(path).to_json() == text
    # As another program might write it back.
    path.write_text(json.dumps(json.loads(text, parse_constant=pytest.fail), sort_keys=True))
    new = data.loc[fit.augment().index[:5]].drop(columns="y")
    for again in (cf.load(path), pickle.loads(pickle.dumps(fit))):
        pd.testing.assert_frame_equal(again.tidy(), fit.tidy(), check_exact=True)
        pd.testing.assert_frame_equal(again.predict_interval(new), fit.predict_interval(new), check_exact=True)
        assert (again.glance(), again.explain(), repr(again.table())) == (
            fit.glance(),
            fit.explain(),
            repr(fit.table()),
        )
    pd.testing.assert_frame_equal(cf.load(path, data[::-1]).effects(), fit.effects(), rtol=1e-4)


def test_the_size_does_not_grow_with_the_rows():
    small, large = (len(cf.fit("y ~ x + g", simulated(n), family="negbin").to_json()) for n in (200, 20_000))
    assert large < 1.1 * small


def test_notes_on_a_file_name_no_folder_or_row(data, path, tmp_path):
    data.to_csv(source := tmp_path / "visits.csv", sep=";", decimal=",")
    text = cf.fit("y ~ x + g", source).to_json()
    assert [private for private in ("patient", tmp_path.name, "row 5", "line ") if private in text] == []


@pytest.mark.parametrize("form", ["csv", "parquet", "polars", "arrow", "dict"])
def test_fits_of_any_table_pickle(data, tmp_path, form):
    data, file = data[["y", "x", "g", "z"]].reset_index(drop=True), tmp_path / f"data.{form}"
    if form in ("csv", "parquet"):
        getattr(data, f"to_{form}")(file, index=False)
    tables = {"polars": pl.from_pandas(data), "arrow": pa.table(data), "dict": data.to_dict("list")}
    fit = cf.fit("y ~ x + g", tables.get(form, file))
    repr(fit)
    pickled = pickle.dumps(fit)
    file.unlink(missing_ok=True)
    assert_array_equal(pickle.loads(pickled).residuals(), fit.residuals())
    pd.testing.assert_frame_equal(pickle.loads(pickled).effects(), fit.effects())


def test_what_needs_rows_needs_the_fitted_ones(data, path):
    cf.fit("y ~ x + g", data).save(path)
    assert_mentions(refusal(cf.load(path).margins), "cf.load(path, data)")
    assert_mentions(refusal(cf.load, path, data[:-1]), "298 rows")
    assert_mentions(refusal(cf.load, path, data.assign(x=-data.x)), "values differ")


@pytest.mark.parametrize(
    ("damage", "phrase"),
    [
        (lambda text: text[:-50], "not whole JSON"),
        (lambda text: "[" * 100_000, "not whole JSON"),
        (lambda text: "[]", "not a saved countfit model"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "Upgrade"),
        (lambda text: text.replace('"converged": true', '"converged": false'), "damaged"),
    ],
)
def test_a_damaged_file_is_refused(path, damage, phrase):
    path.write_text(damage(sample_text()))
    assert_mentions(refusal(cf.load, path), "model.json", phrase)


def test_a_file_past_the_limit_is_refused_unread(path):
    with path.open("wb") as file:
        file.truncate(document.MAX_BYTES + 1)
    assert_mentions(refusal(cf.load, path), "256 MB")


def test_a_failed_save_keeps_the_old_file(data, path, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    path.write_text("old")
    monkeypatch.setattr("os.fsync", fail)
    assert_mentions(refusal(cf.fit("y ~ x", data).save, path), "No space")
    assert [each.read_text("utf-8") for each in path.parent.iterdir()] == ["old"]


def places(value):
    """Each container with a key of it; of a long list, only the ends."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else sorted({0, len(value) - 1}) if value else ():
            yield value, key
            yield from places(value[key])


ODD = st.sampled_from([None, True, 0, -1, 7, 1e308, 10**400, "NaN", "-Infinity", "tenure", "log(t)", "count"])
VALUES = st.recursive(ODD | st.text(max_size=5), lambda inner: st.lists(inner, max_size=2) | st.just({}), max_leaves=3)


@settings(max_examples=400)
@given(st.integers(0, 10**6), VALUES, st.booleans())
def test_any_edit_gives_a_result_or_a_countfit_error(place, value, deletes):
    content = json.loads(sample_text())
    choices = list(places(content["model"]))
    container, key = choices[place % len(choices)]
    container[key] = value
    if deletes:
        del container[key]
    content["checksum"] = document.checksum(content["model"])
    with suppress(cf.CountfitError):
        saved = document.from_text(json.dumps(content), "model.json")
        fit = cf.Fit(saved.result, None, saved)
        assert "regression" in repr(fit) + repr(fit.table())
        assert len(fit.predict_interval(SAMPLE["NEW"])) == 3


@given(st.binary(max_size=50))
def test_any_bytes_are_refused(content):
    assert_mentions(refusal(document.from_text, content, "model.json"), "model.json")
