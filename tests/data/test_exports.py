"""Files as R, Stata, SAS, SPSS and spreadsheets write them by default."""

import csv
import io
import warnings
import zipfile

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from pandas.testing import assert_frame_equal
from support import assert_mentions, refusal

import countfit as cf

TABLE = pd.DataFrame(
    {
        "ward": ["North East", "Süd, alt"] * 6,
        "date": pd.date_range("2023-01-05", periods=12, freq="9D"),
        "staff": [4.5, np.nan, *np.arange(10) / 4],
        "falls": [3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8],
    }
)
WIDE = pd.concat([pd.DataFrame({f"q{place}": list("ab") * 6 for place in range(9)}), TABLE], axis=1)


def read(text, encoding="utf-8", **overrides):
    return cf.read(io.BytesIO(text.encode(encoding)), **overrides)


def assert_same(table, expected=TABLE):
    assert_frame_equal(table[list(expected)], expected, check_dtype=False, check_categorical=False)


@pytest.mark.parametrize(("sep", "quotes"), [(" ", True), ("\t", True), (",", True), (";", True), ("\t", False)])
@pytest.mark.parametrize("rows", [None, range(1, 13), "abcdefghijkl"])
def test_write_table_of_r(sep, quotes, rows):
    quoting = csv.QUOTE_NONNUMERIC if quotes else csv.QUOTE_NONE
    table = TABLE.set_axis([str(name) for name in rows or range(12)])
    text = table.to_csv(sep=sep, quoting=quoting, index=bool(rows), index_label=False, na_rep="NA")
    assert_same(read(text.replace('"NA"', "NA")))


def test_a_stray_comma_in_every_row_is_not_taken_for_row_names():
    assert_mentions(refusal(read, "id,dose,y\n1,4,5,7\n2,3,5,9\n3,6,5,8\n"), "more fields")


@pytest.mark.parametrize("spelling", ["%d%b%Y", "%d%b%Y:00:00:00", "%A, %B %d, %Y", "%a %d %b %Y", "%d-%b-%y"])
def test_dates_of_stata_sas_and_excel(spelling):
    assert_same(read(TABLE.to_csv(index=False, date_format=spelling)))


@pytest.mark.parametrize("gap", [".", ".a", ".z", " "])
def test_missing_values_of_stata_and_spss(gap):
    assert_same(read(TABLE.to_csv(index=False, na_rep=gap)))


def test_compressed_spss(tmp_path):
    pyreadstat.write_sav(TABLE, tmp_path / "a.zsav", compress=True)
    assert_same(cf.read(tmp_path / "a.zsav"))


def test_a_workbook_with_macros(tmp_path):
    TABLE.to_excel(plain := io.BytesIO(), index=False)
    kinds = b"openxmlformats-officedocument.spreadsheetml.sheet.main", b"ms-excel.sheet.macroEnabled.main"
    with zipfile.ZipFile(plain) as source, zipfile.ZipFile(tmp_path / "a.xlsm", "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(*kinds))
        target.writestr("xl/vbaProject.bin", b"\xd0\xcf\x11\xe0")
    assert_same(cf.read(tmp_path / "a.xlsm"))


@pytest.mark.parametrize("text", [TABLE.to_html(), '<?xml version="1.0"?>\n<Workbook>', "<!DOCTYPE html>\n<html>"])
def test_a_web_page_called_a_workbook_is_refused_as_such(text):
    assert_mentions(refusal(read, text), "web page", "save it as CSV")


@pytest.mark.parametrize("label", [{"q0": "Total"}, {"ward": "Total"}, {"ward": "All wards"}, {}])
@pytest.mark.parametrize("repeats", [1, 300])
@pytest.mark.parametrize("form", ["utf-8", "utf-16", "xlsx"])
def test_totals_are_found_in_any_column(label, repeats, form, tmp_path):
    table = pd.concat([WIDE] * (min(repeats, 3) if form == "xlsx" else repeats), ignore_index=True)
    below = pd.DataFrame([label | {"falls": table["falls"].sum()}, {"q0": "Source: the register"}])
    whole, path = pd.concat([table, below]), tmp_path / "wide.xlsx"
    whole.to_excel(path, index=False) if form == "xlsx" else whole.to_csv(path, index=False, encoding=form)
    assert cf.fit("falls ~ 1", path, family="poisson").glance()["nobs"] == len(table)


def test_subtotals_are_found_in_any_column():
    sums = WIDE.groupby(np.arange(12) // 3).agg(dict.fromkeys(WIDE, "first") | {"falls": "sum"}).assign(ward="Total")
    table = pd.concat([WIDE, sums.set_axis(3 * sums.index + 2.5)]).sort_index()
    assert_same(read(table.to_csv(index=False)))


def test_sums_by_chance_in_a_wide_table_lose_no_row():
    for seed in range(5):
        cells = pd.DataFrame(np.random.default_rng(seed).poisson(0.1, (25, 300))).add_prefix("x").astype(object)
        cells.iloc[-1, 0] = None
        assert len(read(cells.to_csv(index=False))) == 25


def test_a_wide_table_takes_new_columns_without_a_warning():
    table = read(pd.DataFrame(np.arange(600).reshape(3, 200) ** 2 % 7).add_prefix("x").to_csv(index=False))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        table["new"] = 1
    assert table.shape == (3, 201)
