"""Every kind of table and column gives the same fit, and none is changed."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import assert_mentions, assert_same_fit, changed, fit_refusal, simulated

import countfit as cf


def saved(write, path):
    write(path, index=False)
    return path


KINDS = {
    "dict of arrays": lambda data, folder: {name: data[name].to_numpy() for name in data},
    "dict of lists": lambda data, folder: data.to_dict("list"),
    "nullable pandas": lambda data, folder: data.convert_dtypes(),
    "Arrow-backed pandas": lambda data, folder: data.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda data, folder: data.astype(object),
    "Polars": lambda data, folder: pl.from_pandas(data),
    "Polars categories": lambda data, folder: pl.from_pandas(data).cast({"g": pl.Categorical}),
    "Arrow": lambda data, folder: pa.Table.from_pandas(data),
    "Arrow in chunks": lambda data, folder: pa.Table.from_batches(pa.Table.from_pandas(data).to_batches(70)),
    "Arrow batch": lambda data, folder: pa.RecordBatch.from_pandas(data),
    "CSV": lambda data, folder: str(saved(data.to_csv, folder / "data.csv")),
    "Parquet": lambda data, folder: saved(data.to_parquet, folder / "data.parquet"),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_table_gives_one_fit(kind, family, data, tmp_path):
    data = data.assign(flag=data.h == "v")
    for row, column in enumerate(["x", "g", "y", "flag"]):
        data = changed(data, column, [row], None)
    table = KINDS[kind](data, tmp_path)
    expected, actual = (cf.fit("y ~ x + g + flag", each, family=family, exposure="t") for each in (data, table))
    assert list(actual.coef.index) == ["Intercept", "x", "g[T.b]", "g[T.c]", "flag[T.True]"]
    assert_same_fit(actual, expected, rtol=1e-12)
    assert_allclose(expected.predict(table), expected.predict(), rtol=1e-12)
    assert list(actual.augment().index) == list(range(4, len(data)))


@pytest.mark.parametrize("dtype", ["int8", "uint8", "uint64", "float16", "float32", "Int16", Decimal])
def test_any_type_of_number_is_computed_in_double_precision(dtype, data):
    table = data.assign(x=(data.z * 25).round().astype(int))[["y", "x", "f"]]
    narrow = table.map(Decimal) if dtype is Decimal else table.astype(dtype)
    actual, expected = (
        cf.fit("y ~ x * f + I(x^2) + I(-x * f * f)", each, family="negbin", weights="x") for each in (narrow, table)
    )
    assert_same_fit(actual, expected, rtol=1e-9)


def test_categories_keep_their_own_order(data):
    order = ["c", "unused", "a", "b"]
    ordered = data.assign(g=pd.Categorical(data.g, order))
    for table in (ordered, pa.Table.from_pandas(ordered), pl.from_pandas(data).cast({"g": pl.Enum(order)})):
        assert list(cf.fit("y ~ g", table, family="poisson").coef.index) == ["Intercept", "g[T.a]", "g[T.b]"]


def test_dates_count_days(data):
    days = np.arange(len(data))
    table = data.assign(day=pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"), number=days + 18262)
    assert_same_fit(cf.fit("y ~ day", table, family="poisson"), cf.fit("y ~ number", table, family="poisson"))


def test_the_users_table_is_left_as_it_was(family, data):
    table = changed(data, "x", [3], np.nan).assign(g=pd.Categorical(data.g))
    before = table.copy(deep=True)
    fit = cf.fit(
        "y ~ scale(x) + z + g * h", table, family=family, exposure="t", weights="w", freq="f", reference={"g": "c"}
    )
    fit.predict(table)
    augmented = fit.augment()
    augmented.iloc[0, 0] = 99.0
    pd.testing.assert_frame_equal(table, before, check_exact=True)


def edit_frame(data):
    def edit():
        data.loc[:, ["x", "t", "y"]] = 1
        data.columns.name = data.index.name = "edited"

    return data, edit


def edit_arrays(data):
    columns = {name: data[name].to_numpy(copy=True) for name in data}
    return columns, lambda: [columns[name].fill(1) for name in ("x", "t", "y")]


def edit_polars(data):
    frame = pl.from_pandas(data)
    return frame, lambda: frame.__setitem__((0, "x"), 50.0)


@pytest.mark.parametrize("editable", [edit_frame, edit_arrays, edit_polars])
def test_later_edits_to_the_table_do_not_reach_the_fit(editable):
    table, edit = editable(simulated())
    fit, expected = (cf.fit("y ~ x + g", each, family="negbin", exposure="t") for each in (table, simulated()))
    edit()
    assert_same_fit(fit, expected, rtol=1e-12)
    pd.testing.assert_frame_equal(*(each.augment()[["x", "fitted", "residual"]] for each in (fit, expected)), rtol=1e-7)


def test_edits_to_what_a_fit_returns_do_not_reach_it(data):
    fit = cf.fit("y ~ x", data, family="poisson")
    printed, means = str(fit), fit.predict().copy()
    coef, vcov, table = fit.coef, fit.vcov, fit.tidy()
    coef.iloc[1] = vcov.iloc[1, 1] = table.iloc[1, 2] = fit.predict()[0] = fit.glance()["aic"] = 9.0
    fit.findings.clear()
    assert str(fit) == printed
    assert_array_equal(fit.predict(), means)


def test_a_csv_file_has_missing_numbers_but_keeps_na_as_text(tmp_path):
    path = tmp_path / "regions.csv"
    path.write_text("\ufeffy,x,region\n1,NA,EU\n2,1,NA\n3,.,NA\n4,2,EU\n5,3,NA\n2,5,EU\n7,1,\n", encoding="utf-8")
    fit = cf.fit("y ~ x + region", path, family="poisson")
    assert list(fit.coef.index) == ["Intercept", "x", "region[T.NA]"]
    assert list(fit.augment().y) == [2, 4, 5, 2]


@pytest.mark.parametrize(
    ("name", "content", "phrases"),
    [
        ("empty.csv", b"", ["empty.csv", "cannot be read"]),
        ("header.csv", b"y,x\n", ["no rows"]),
        ("ragged.csv", b"y,x\n1,2,3\n4,5,6\n", ["ragged.csv", "more fields"]),
        ("twice.csv", b"y,x,x\n1,2,3\n", ["2 columns called 'x'"]),
        ("negative.csv", b"y,x\n1,2\n-9,3\n", ["'y'", "data row 2 (-9)"]),
        ("broken.parquet", b"y,x\n1,2\n", ["broken.parquet", "cannot be read"]),
    ],
)
def test_a_bad_file_is_refused(name, content, phrases, tmp_path):
    (tmp_path / name).write_bytes(content)
    assert_mentions(fit_refusal("y ~ x", tmp_path / name), *phrases)


def test_what_is_no_table_is_refused(tmp_path):
    assert "no file" in fit_refusal("y ~ x", tmp_path / "absent.csv")
    assert "not a list" in fit_refusal("y ~ x", [1, 2])
    assert_mentions(fit_refusal("y ~ x", {"y": [1, 2], "x": [1, 2, 3]}), "'y' has 2", "'x' has 3")
    assert_mentions(fit_refusal("y ~ x", {"y": [1, 2], "x": [[1], [2]]}), "'x'", "one plain value")
