"""One table, saved in every ordinary form, gives one fit."""

import bz2
import csv
import gzip
import io
import lzma
import unicodedata
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
import xlsxwriter
from numpy.testing import assert_allclose
from support import changed, codes, simulated

import countfit as cf

FORMULA = "y ~ x + income + region + day"
REGIONS = {"a": "Île, la", "b": "None", "c": "Zürich"}


def sample():
    data = simulated(60)
    table = pd.DataFrame(
        {
            "region": data.g.map(REGIONS),
            "x": data.x,
            "income": (data.z * 900).round(1),
            "day": pd.Timestamp("2023-12-20") + pd.to_timedelta(np.arange(60) * 7 % 45, "D"),
            "y": data.y * 250,
        }
    )
    return changed(table, "x", [5], np.nan)


TABLE = sample()
NAMES = list(TABLE)
TOTALS = ["Total", "", round(TABLE.income.sum(), 1), "", int(TABLE.y.sum())]


def cells(number=str, date="%Y-%m-%d", missing="", text=str):
    def written(value):
        if isinstance(value, pd.Timestamp):
            return value.strftime(date) if date else value.to_pydatetime()
        return text(value) if isinstance(value, str) else missing if value != value else number(value)

    return [NAMES, *([written(value) for value in row] for row in TABLE.itertuples(index=False))]


def grouped(thousands, decimal):
    return lambda value: f"{value:,}".translate({ord(","): thousands, ord("."): decimal})


def text(rows=None, sep=",", end="\n", encoding="utf-8", before="", after="", **options):
    file = io.StringIO()
    csv.writer(file, delimiter=sep, lineterminator=end, **options).writerows(rows or cells())
    return (before + file.getvalue() + after).encode(encoding)


def workbook(rows=None, at=(0, 0), sheets_before=(), **options):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True, "default_date_format": "dd/mm/yyyy", **options}) as book:
        for content in (*sheets_before, rows or cells(float, None, None)):
            sheet = book.add_worksheet()
            for place, row in enumerate(content):
                sheet.write_row(at[0] + place, at[1], row)
    return file.getvalue()


def zipped(content):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("export/table.csv", content)
        archive.writestr("__MACOSX/._table.csv", "")
    return file.getvalue()


def written_by(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def arrow(opener):
    def write(file):
        table = pa.Table.from_pandas(TABLE)
        with opener(file, table.schema) as writer:
            writer.write_table(table)

    return written_by(write)


def with_row(rows, place, row):
    return [*rows[:place], row, *rows[place:]]


FORMS = {
    "commas": text,
    "semicolons": lambda: text(sep=";"),
    "tabs": lambda: text(sep="\t"),
    "bars": lambda: text(sep="|"),
    "sep line": lambda: text(sep=";", before="sep=;\r\n"),
    "all quoted": lambda: text(quoting=csv.QUOTE_ALL),
    "spaces after commas": lambda: text(quoting=csv.QUOTE_ALL).replace(b'","', b'", "'),
    "decimal commas": lambda: text(cells(grouped("", ",")), sep=";"),
    "quoted decimal commas": lambda: text(cells(grouped("", ","))),
    "thousands commas": lambda: text(cells(grouped(",", "."))),
    "thousands points": lambda: text(cells(grouped(".", ",")), sep=";"),
    "thousands spaces": lambda: text(cells(grouped("\N{NARROW NO-BREAK SPACE}", ",")), sep="\t"),
    "thousands apostrophes": lambda: text(cells(grouped("'", ".")), sep=";"),
    "exponents": lambda: text(cells("{:.9E}".format)),
    "true minus": lambda: text(cells(lambda value: str(value).replace("-", "\N{MINUS SIGN}"))),
    "negatives in brackets": lambda: text(cells(lambda value: f"({-value})" if value < 0 else value)),
    "currency": lambda: text(cells("${:,}".format)),
    "UTF-8 with a mark": lambda: text(encoding="utf-8-sig", quoting=csv.QUOTE_ALL),
    "UTF-16": lambda: text(sep="\t", end="\r\n", encoding="utf-16"),
    "UTF-16, big end first": lambda: text(before="\ufeff", encoding="utf-16-be"),
    "Windows-1252": lambda: text(sep=";", encoding="cp1252"),
    "separate accents": lambda: text(cells(text=lambda level: unicodedata.normalize("NFD", level))),
    "CRLF": lambda: text(end="\r\n"),
    "CR": lambda: text(end="\r"),
    "CR and a title": lambda: text(end="\r", before="Visits\r\r"),
    "no last line end": lambda: text().rstrip(),
    "titles": lambda: text(before='"Visits,\nby region"\nExported on,2024-03-01\n\n'),
    "padded title": lambda: text(sep=";", before="Visits, by region, 2024;;;;\n;;;;\n"),
    "group names": lambda: text([["Who", "Measures", "", "When", "What"], *cells()]),
    "units": lambda: text(with_row(cells(), 1, ["", "cm", "EUR", "", "per year"])),
    "empty rows": lambda: text(with_row(with_row(cells(), 9, []), 4, [""] * 5), after=" \n,,,,\n\n"),
    "empty columns": lambda: text([["", row[0], "", *row[1:], ""] for row in cells()]),
    "a comma after each data row": lambda: text([NAMES, *([*row, ""] for row in cells()[1:])]),
    "row numbers": lambda: TABLE.to_csv().encode(),
    "padding": lambda: text([[f" {cell}\N{NO-BREAK SPACE}" for cell in row] for row in cells()]),
    "names in capitals": lambda: text([[name.upper() for name in NAMES], *cells()[1:]]),
    "totals": lambda: text([*cells(), TOTALS]),
    "totals first": lambda: text(with_row(cells(), 1, TOTALS)),
    "totals without a label": lambda: text([*cells(), ["", *TOTALS[1:]]]),
    "totals and remarks": lambda: text([*cells(), [], TOTALS], after="\nSource: a survey\n* provisional\n"),
    **{f"missing as {mark}": lambda mark=mark: text(cells(missing=mark)) for mark in ("NA", ".", "#N/A", "NULL")},
    **{
        f"dates as {spelling}": lambda spelling=spelling: text(cells(date=spelling))
        for spelling in ("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d", "%d %b %Y", "%d-%b-%y", "%B %d, %Y", "%d%b%Y")
    },
    "dates with a time": lambda: text(cells(date="%m/%d/%Y %I:%M %p")),
    "gzip": lambda: gzip.compress(text(sep=";")),
    "bzip2": lambda: bz2.compress(text()),
    "xz": lambda: lzma.compress(text()),
    "zip": lambda: zipped(text()),
    "Excel": workbook,
    "Excel from B4": lambda: workbook(at=(3, 1)),
    "Excel with a title and totals": lambda: workbook([["Visits"], [], *cells(float, None, None), TOTALS]),
    "Excel after notes": lambda: workbook(sheets_before=[[["About"], ["Year", 2024], ["y", "visits"]], []]),
    "Excel with numbers as text": lambda: workbook(cells(grouped(".", ","), "%d.%m.%Y", "NA")),
    "Excel with some as text": lambda: workbook(cells(lambda v: v if v > 0 else grouped("", ",")(v), None)),
    "Excel with dates from 1904": lambda: workbook(date_1904=True),
    "Parquet": TABLE.to_parquet,
    "Parquet with an index": TABLE.set_index("region").to_parquet,
    "Arrow file": lambda: arrow(pa.ipc.new_file),
    "Arrow stream": lambda: arrow(pa.ipc.new_stream),
    "Stata": lambda: written_by(
        lambda file: TABLE.astype({"region": "category"}).to_stata(file, version=118, convert_dates={"day": "td"})
    ),
    "old Stata": lambda: written_by(lambda file: TABLE.to_stata(file, version=114, convert_dates={"day": "td"})),
}


def assert_gives_the_fit(data, rtol=1e-9):
    expected, actual = (cf.fit(FORMULA, each, family="poisson") for each in (TABLE, data))
    assert list(actual.coef.index) == list(expected.coef.index)
    assert_allclose(actual.coef, expected.coef, rtol=rtol)
    assert (actual.glance()["nobs"], actual.glance()["n_dropped"]) == (59, 1)
    assert_allclose(expected.predict(data), expected.predict(TABLE), rtol=rtol)
    assert len(actual.augment()) == 59


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_fit(form, tmp_path):
    path = tmp_path / "table"
    path.write_bytes(FORMS[form]())
    assert_gives_the_fit(path)
    assert_gives_the_fit(cf.read(io.BytesIO(path.read_bytes())))


@pytest.mark.parametrize("write", [pyreadstat.write_sav, pyreadstat.write_dta])
def test_labelled_files_give_the_same_fit(write, tmp_path):
    labels = dict(enumerate(sorted(REGIONS.values()), 1))
    coded = TABLE.assign(region=TABLE.region.map({label: code for code, label in labels.items()}))
    write(coded, tmp_path / "table", variable_value_labels={"region": labels, "y": {0: "none"}})
    assert_gives_the_fit(tmp_path / "table")
    assert_gives_the_fit(cf.read(tmp_path / "table"))


@pytest.mark.parametrize("form", ["commas", "tabs", "CRLF", "UTF-8 with a mark", "gzip", "Excel", "Parquet", "Stata"])
def test_only_an_unusual_file_is_remarked_on(form):
    fit = cf.fit(FORMULA, io.BytesIO(FORMS[form]()), family="poisson")
    assert ("file_read" in codes(fit)) == (form == "gzip")
