"""Overrides, labels, lazy reading, limits and damaged files."""

import gzip
import io
import json
import pickle
import sys
import zipfile

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support import assert_mentions, assert_same_fit, finding, fit_refusal, refusal, simulated

import countfit as cf
from countfit.cli import main
from countfit.data.reading import source

GERMAN = "Besuche\n\ny;x;g\n1;0,5;Köln\n3;1,5;Bonn\n-99;2,5;Köln\n4;2,0;?\n".encode("cp1252")


def test_the_decisions_are_plain_data_and_reach_a_fit():
    table = cf.read(io.BytesIO(GERMAN), missing=[-99, "?"])
    decided = json.loads(json.dumps(table.attrs["countfit"]))
    expected = {"format": "text", "encoding": "cp1252", "sep": ";", "decimal": ",", "header": 3, "sheet": None}
    assert {key: decided[key] for key in expected} == expected
    assert decided["types"] == {"y": "number", "x": "number", "g": "text"}
    assert table.isna().sum().tolist() == [1, 0, 1]
    note = finding(cf.fit("y ~ x", table, family="poisson"), "file_read")
    assert_mentions(note.message, "Windows-1252", "semicolons", "row 3", "decimal commas")
    assert "countfit" in table.attrs


def test_an_error_gives_the_row_as_the_file_numbers_it():
    assert "row 6 of the file (-99)" in fit_refusal("y ~ x", io.BytesIO(GERMAN))


def test_overrides_read_what_is_not_detected():
    table = cf.read(io.BytesIO("y g\n1  Łódź\n2  Kraków\n".encode("cp1250")), sep="space", encoding="cp1250")
    assert table.to_dict("list") == {"y": [1, 2], "g": ["Łódź", "Kraków"]}


@pytest.mark.parametrize(
    ("overrides", "phrase"),
    [
        ({"sheet": 1}, "sheet cannot apply"),
        ({"sep": ";;"}, "one sign"),
        ({"decimal": ";"}, "'.' or ','"),
        ({"encoding": "klingon"}, "klingon"),
        ({"encoding": "utf-8"}, "utf-8"),
        ({"header": 0}, "counted from 1"),
        ({"header": 2}, "row 2 holds no names"),
        ({"header": 10**30}, "holds no names"),
        ({"missing": [None]}, "texts or numbers"),
        ({"seperator": ";"}, "no option"),
    ],
)
def test_a_bad_override_is_refused(overrides, phrase):
    assert phrase in refusal(cf.read, io.BytesIO(GERMAN), **overrides)


@pytest.mark.parametrize("overrides", [{"sep": ";"}, {"decimal": ","}, {"header": 1}, {"encoding": "utf-8"}])
def test_an_override_for_text_is_refused_for_parquet(overrides, data):
    assert "cannot apply" in refusal(cf.read, io.BytesIO(data.to_parquet()), **overrides)


def test_of_several_tables_the_first_is_read_with_a_warning(data, tmp_path):
    path = tmp_path / "years.xlsx"
    with pd.ExcelWriter(path, engine="xlsxwriter") as book:
        data[:40].to_excel(book, sheet_name="2023", index=False)
        data[40:].to_excel(book, sheet_name="2024", index=False)
    with pytest.warns(cf.CountfitWarning, match="'2023' was read, and not '2024'"):
        assert len(cf.read(path)) == 40
    assert [len(cf.read(path, sheet=sheet)) for sheet in ("2024", 2024, "2", 2, 1)] == [260, 260, 260, 260, 40]
    assert "Did you mean '2024'" in refusal(cf.read, path, sheet="2024x")


def test_a_label_merged_down_several_rows_belongs_to_each(tmp_path):
    table = pd.DataFrame({"ward": list("aabb"), "sex": list("mfmf"), "y": [1, 5, 2, 3]})
    table.set_index(["ward", "sex"]).to_excel(tmp_path / "merged.xlsx", engine="xlsxwriter", merge_cells=True)
    pd.testing.assert_frame_equal(cf.read(tmp_path / "merged.xlsx"), table)


@pytest.mark.parametrize("write", [pyreadstat.write_sav, pyreadstat.write_dta])
def test_value_labels_are_levels_in_the_order_of_their_codes_and_keep_their_numbers(write, data, tmp_path):
    data = changed_to_codes(data)
    labels = {"f": {0: "never", 1: "rarely", 2: "often", 3: "always"}, "ill": {0: "no", 1: "yes"}, "y": {99: "refused"}}
    write(data, tmp_path / "survey", variable_value_labels=labels)
    for table in (tmp_path / "survey", cf.read(tmp_path / "survey")):
        fit = cf.fit("ill ~ f", table, family="binomial", where="f in [0, 1, 3] and f != 'rarely' or f == 2")
        assert list(fit.coef.index) == ["Intercept", "f[T.often]", "f[T.always]"]
        assert_same_fit(fit, cf.fit("ill ~ factor(f)", data, family="binomial", where="f != 1"))
        doubt = finding(cf.fit("y ~ 1", table, family="poisson"), "file_read")
        assert (doubt.severity, "99 ('refused')" in doubt.message) == ("warning", True)
    assert cf.read(tmp_path / "survey", missing="refused").y.isna().sum() == 1


def changed_to_codes(data):
    return data.assign(ill=(data.y > 3).astype(int), y=np.where(data.index == 4, 99, data.y))


@pytest.mark.parametrize("write", [lambda t, path: t.to_csv(path, index=False), pd.DataFrame.to_parquet])
def test_a_fit_keeps_only_its_columns_and_reads_the_others_when_asked(write, tmp_path):
    data, path = simulated(5000), tmp_path / "table"
    write(data, path)
    fit = cf.fit("y ~ x", path, family="poisson")
    pickled = pickle.dumps(fit)
    assert data.x.to_numpy().tobytes() in pickled
    assert data.z.to_numpy().tobytes() not in pickled
    pd.testing.assert_frame_equal(fit.augment()[list(data)], data)

    write(data[1:], path)
    assert "has changed" in refusal(pickle.loads(pickled).augment)
    path.unlink()
    assert "has gone" in refusal(pickle.loads(pickled).augment)
    assert np.array_equal(pickle.loads(pickled).predict(), fit.predict())


def test_a_large_file_reads_as_a_small_one(tmp_path):
    data = simulated(200_000).assign(id=lambda table: "p" + table.index.astype(str))[["id", "g", "x", "t", "y"]]
    text = data.to_csv(index=False, sep=";", decimal=",")
    (tmp_path / "large.csv").write_text(f"Visits\n\n{text}\nTotal;;;;{data.y.sum()}\nSource: registers\n")
    assert (tmp_path / "large.csv").stat().st_size > 4e6
    pd.testing.assert_frame_equal(cf.read(tmp_path / "large.csv"), data)


def test_the_command_line_reads_standard_input_with_overrides(monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(GERMAN))))
    flags = ["--missing", "-99", "--sep", ";", "--decimal", ",", "--header", "3", "--encoding", "cp1252"]
    assert main(["fit", "-", "y ~ 1", "--family", "poisson", "--json", *flags]) == 0
    assert json.loads(capsys.readouterr().out)["tidy"][0]["estimate"] == pytest.approx(np.log(8 / 3))
    assert main(["fit", "warpbreaks", "breaks ~ 1", "--family", "poisson", "--sep", ";"]) == 2
    assert "sep cannot apply to the bundled data set" in capsys.readouterr().err


def zipped(*contents):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in contents:
            archive.writestr(name, content)
    return file.getvalue()


@pytest.mark.parametrize("pack", [gzip.compress, lambda b: zipped(("a.csv", b)), lambda b: zipped(("xl/a.xml", b))])
def test_a_file_that_swells_past_the_limit_is_refused(pack, monkeypatch):
    monkeypatch.setattr(source, "ALWAYS_UNPACKED", 2_000_000)
    assert "limit of 2 MB" in refusal(cf.read, io.BytesIO(pack(b"y\n" + b"0\n" * 2_000_000)))


@pytest.mark.parametrize(
    ("content", "phrase"),
    [
        (zipped(("a.csv", "y\n1\n"), ("b.csv", "y\n2\n")), "a.csv and b.csv"),
        (gzip.compress(b"y\n" + b"1\n" * 100)[:-9], "ended"),
        (b'y,g\n1,a\n2,"b\n3,c\n', "quotation mark in row 3"),
        ("y,x\n1,2\n".encode("utf-16-le"), "utf-16-le"),
        (b"y" + b",x" * 100_000 + b"\n", "the limit is 100,000"),
    ],
    ids=["two files", "cut short", "open quote", "no mark", "too wide"],
)
def test_an_unreadable_file_is_refused_with_the_cause(content, phrase):
    assert_mentions(refusal(cf.read, io.BytesIO(content)), "cannot be read", phrase)


def test_what_is_no_binary_file_is_refused():
    for thing in (io.StringIO("y\n1\n"), 3, None):
        assert "binary mode" in refusal(cf.read, thing)


PIECES = ["y", "x", "1", "2,5", "1.250", "NA", "Total", "1/2/2024", "é", "%", "-", " ", '"', *",;\t\n\n\n\r"]


@settings(max_examples=400)
@given(st.one_of(st.lists(st.sampled_from(PIECES), max_size=40).map(lambda p: "".join(p).encode()), st.binary()))
def test_any_bytes_give_a_table_or_a_refusal_that_was_meant(content):
    try:
        table = cf.read(io.BytesIO(content))
    except cf.CountfitError as error:
        cause = error.__cause__
    else:
        cause = None
        assert list(table.attrs["countfit"]["types"]) == list(dict.fromkeys(table))
    assert not isinstance(cause, LookupError | TypeError | AttributeError | ArithmeticError | RuntimeError)


@given(
    rows=st.lists(
        st.tuples(st.integers(0, 10**9), st.integers(-(10**8), 10**8), st.text('abé ,;|"\n', max_size=5)),
        min_size=3,
        max_size=8,
    ),
    sep=st.sampled_from(",;\t|"),
    decimal=st.sampled_from(".,"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
@example(rows=[(0, 0, ""), (0, 0, "\n,"), (0, 0, "\n,")], sep=";", decimal=",", encoding="utf-8")
def test_a_table_survives_the_round_trip(rows, sep, decimal, encoding):
    table = pd.DataFrame([(y, x / 100, f"g{text}h") for y, x, text in rows], columns=["y", "x", "g"])
    content = table.to_csv(index=False, sep=sep, decimal=decimal).encode(encoding)
    pd.testing.assert_frame_equal(cf.read(io.BytesIO(content)), table, check_dtype=False, rtol=1e-14)
