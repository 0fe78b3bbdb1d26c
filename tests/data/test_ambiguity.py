"""What could be read in two ways is refused with its cause, and what was decided is reported."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import assert_mentions, changed, codes, finding, fit_refusal, refusal

import countfit as cf


def file(text):
    return io.BytesIO(text.encode())


def column(*cells, sep=";", **overrides):
    rows = "".join(f"{place % 2}{sep}{cell}\n" for place, cell in enumerate(cells))
    return cf.read(file(f"y{sep}x\n{rows}"), **overrides).x.tolist()


@pytest.mark.parametrize("sep", [";", "\t", "|"])
@pytest.mark.parametrize("mark", ".,")
def test_a_mark_that_could_be_either_is_refused(sep, mark):
    cells = ["7", f"1{mark}250", "12"]
    assert_mentions(refusal(column, *cells, sep=sep), "'x'", f"'1{mark}250'", "1.25", "1250", "--decimal")
    assert column(*cells, sep=sep, decimal=mark) == [7, 1.25, 12]
    assert column(*cells, sep=sep, decimal=".,".replace(mark, "")) == [7, 1250, 12]


def test_any_clue_settles_the_mark():
    assert column("1.250", "0.125") == [1.25, 0.125]
    assert column("1.250", "1.250.000") == [1250, 1_250_000]
    assert column("1.250", "2,5") == [1250, 2.5]
    assert column("1.250", "3", sep=",") == [1.25, 3]
    assert cf.read(file("y;x\n1.250;0,5\n3;2\n")).y.tolist() == [1250, 3]


def test_what_comes_after_the_first_rows_counts_as_much():
    early = ["3", "5"] * 1500
    assert "'1.250'" in refusal(column, *early, "1.250")
    assert column(*early, "2,5")[-1] == 2.5
    assert column(*early, "2.5", sep=",")[-1] == 2.5
    assert_mentions(refusal(column, "1.5", *early, "2,5"), "mixes", "'1.5'", "'2,5'")
    assert cf.read(io.BytesIO(b"y,g\n" + b"1,a\n2,b\n" * 50_000 + b"3,\xe9\n")).g.iloc[-1] == "é"


def test_a_given_mark_that_the_file_contradicts_is_refused():
    assert_mentions(refusal(column, "1.5", "2", decimal=","), "'1.5'", "no number")


def test_an_ambiguous_column_matters_only_when_it_is_used():
    assert cf.fit("y ~ 1", file("y;x\n1;1.250\n3;2\n"), family="poisson").coef.iloc[0] == pytest.approx(np.log(2))


def test_percentages_are_fractions_and_long_identifiers_stay_apart():
    assert column("12,5%", "50 %", "0") == [0.125, 0.5, 0]
    assert column("12345678901234567890", "12345678901234567891") == [12345678901234567890, 12345678901234567891]


@pytest.mark.parametrize("kind", [lambda table: table, pl.from_pandas, lambda table: file(table.to_csv(index=False))])
@pytest.mark.parametrize("name", ["x", "f"])
@pytest.mark.parametrize("word", ["unknown", "<5", "-", "None", "#DIV/0!"])
def test_a_stray_word_among_numbers_is_refused_where_it_is_used(word, name, kind, data):
    table = changed(data.astype({name: str}), name, [17], word)
    assert_mentions(fit_refusal(f"y ~ {name}", kind(table)), f"'{name}'", "1 of 300 rows", repr(word))
    assert "seems to hold numbers" in fit_refusal(f"y ~ {name}", kind(table), where=f"{name} != {word!r}")
    assert len(cf.fit("y ~ z", kind(table), family="poisson").coef) == 2


def test_a_stray_word_has_two_remedies(data):
    text = changed(data, "f", [17], "many").to_csv(index=False)
    assert len(cf.fit("y ~ factor(f)", file(text), family="poisson").coef) == 5
    assert cf.fit("y ~ f", cf.read(file(text), missing="many"), family="poisson").glance()["n_dropped"] == 1


def test_among_decimal_commas_only_the_word_is_blamed():
    message = fit_refusal("y ~ 1", file("y;t\n1;2,5\n2;long\n3;1,5\n4;0,5\n"), exposure="t")
    assert_mentions(message, "1 of 4 rows", "'long'")


def test_numbers_with_a_unit_are_not_categories(data):
    assert "with their unit" in fit_refusal("y ~ t", data.assign(t=data.t.round(2).astype(str) + " kg"))


def test_na_among_text_stays_a_level_with_a_warning_until_it_is_settled():
    text = "y,g\n1,EU\n2,NA\n3,EU\n4,US\n2,NA\n5,US\n"
    with pytest.warns(cf.CountfitWarning, match="missing="):
        table = cf.read(file(text))
    assert finding(cf.fit("y ~ g", table, family="poisson"), "file_read").severity == "warning"
    for formula, data in [("y ~ 1", table), ("y ~ g", table.replace("NA", "CA"))]:
        assert "file_read" not in codes(cf.fit(formula, data, family="poisson"))
    assert cf.read(file(text), missing="NA").g.isna().sum() == 2
    assert cf.read(file(text), missing=[]).attrs["countfit"]["notes"] == []


def test_na_without_quotes_is_missing_where_all_text_has_them():
    from_r = '"","y","g"\n"1",2,"EU"\n"2",3,NA\n"3",4,"US"\n'
    assert cf.read(file(from_r)).g.isna().tolist() == [False, True, False]
    assert cf.read(file(from_r.replace("NA", '"NA"'))).g.tolist() == ["EU", "NA", "US"]


def test_comments_above_a_narrow_table_are_not_its_names():
    for preamble in ("# by region, 2nd draft\n", "Source:,registers\n", "Report,Visits\nRows,3\n\n"):
        assert list(cf.read(file(preamble + "g,y\na,1\nb,2\nc,5\n"))) == ["g", "y"]


@pytest.mark.parametrize("twin", ["A", "a.", "\N{FULLWIDTH LATIN SMALL LETTER A}", " a"])
def test_levels_that_look_alike_are_neither_split_nor_merged_unasked(twin, data):
    table = changed(data, "g", data.index[data.g == "a"][:2], twin)
    assert_mentions(fit_refusal("y ~ g", table), "'a'", repr(twin), "2 of 300 rows", "factor(g)")
    for where in ("g == 'a'", "g in ['a', 'b']"):
        assert repr(twin) in fit_refusal("y ~ 1", table, where=where)
    assert len(cf.fit("y ~ factor(g)", table, family="poisson").coef) == 4


def test_tolower_and_trimws_merge_levels(data):
    table = changed(data, "g", data.index[data.g == "a"][:2], " A")
    merged = cf.fit("y ~ tolower(trimws(g))", table, family="poisson")
    assert merged.coef.tolist() == pytest.approx(cf.fit("y ~ g", data, family="poisson").coef.tolist())


def test_dates_in_an_unknown_order_are_refused_until_it_is_given():
    text = "y,day\n1,01/02/2024\n2,01/03/2024\n4,01/04/2024\n"
    assert_mentions(fit_refusal("y ~ day", file(text)), "'day'", "'01/02/2024'", "--dates")
    assert "--dates" in fit_refusal("y ~ 1", file(text), where="day > '2024-01-01'")
    assert cf.read(file(text), dates="dmy").day[0] == pd.Timestamp("2024-02-01")
    assert cf.read(file(text), dates="mdy").day[0] == pd.Timestamp("2024-01-02")


@pytest.mark.parametrize("cell", ["2024-02-30", "soon"])
def test_a_cell_that_is_no_date_is_named(cell):
    text = f"y,day\n1,2024-01-05\n2,{cell}\n4,2024-01-09\n3,2024-01-11\n"
    assert_mentions(fit_refusal("y ~ day", file(text)), "data row 2", repr(cell))


@pytest.mark.parametrize("late", [0, 3000])
@pytest.mark.parametrize("row", ["3,1,5,a", "3,1,5,a,b,c"])
def test_a_row_with_too_many_cells_is_refused_whichever_columns_are_used(row, late):
    text = "y,x,g\n" + "1,2,a\n2,3,b\n" * (late + 2) + row + "\n4,1,a\n"
    assert_mentions(fit_refusal("y ~ 1", file(text)), f"row {2 * late + 6:,} has more fields")


def test_a_row_with_too_few_cells_is_reported():
    fit = cf.fit("y ~ x", file("y,x,z\n1,2,3\n2,7\n3,1,\n5,4,4\n"), family="poisson")
    assert_mentions(finding(fit, "file_read").message, "fewer cells", "1 row", "row 3")


def test_a_row_of_missing_values_is_a_row():
    assert np.isnan(cf.read(file("x\n1\nNA\n\n3\n")).x).tolist() == [False, True, False]


def test_a_file_without_names_is_refused():
    assert_mentions(refusal(cf.read, file("1,2.5,a\n2,3.5,b\n4,1.5,a\n")), "no row of column names", "--header 1")
    assert list(cf.read(file("region,2023,2024\nnorth,1,2\nsouth,5,3\n"))) == ["region", "2023", "2024"]
    assert list(cf.read(file("2023,2024\n1,2\n5,3\n"), header=1)) == ["2023", "2024"]


def test_a_word_in_the_first_row_is_not_taken_for_units():
    assert "'unknown'" in fit_refusal("y ~ x", file("y,x\n1,unknown\n2,3\n4,5\n3,1\n"))


def test_names_that_are_the_same_once_trimmed_are_refused():
    text = "y,x,x \n1,2,3\n2,1,5\n"
    for data in (file(text), cf.read(file(text))):
        assert "2 columns called 'x'" in fit_refusal("y ~ x", data)
