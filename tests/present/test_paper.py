import csv
import io
import pickle
import zipfile

import pytest
from support import assert_mentions, refusal

import countfit as cf


def fitted(data, formula="y ~ x + g", **options):
    return cf.fit(formula, data, **{"family": "poisson"} | options)


@pytest.fixture
def awkward(data):
    """A table whose labels mean something in each format."""
    data = data.assign(g=data.g.replace({"b": "<b>&|", "c": "50%_{$}\\"})).rename(columns={"x": "=1+1"})
    return fitted(data, "y ~ `=1+1` + g", reference={"g": "a"}).table()


def test_cells_are_the_rounded_ratios(data):
    fit = fitted(data)
    ratio = fit.tidy(exponentiate=True).iloc[2]
    expected = [f"{ratio.estimate:.3f}", f"{ratio.conf_low:.3f} to {ratio.conf_high:.3f}"]
    assert fit.table().loc["g: b vs a"].tolist()[:2] == expected
    assert repr(pickle.loads(pickle.dumps(fit.table()))) == repr(fit.table())


def test_text_stays_text(awkward):
    assert_mentions(awkward.to_markdown(), r"g: &lt;b&gt;&amp;\| vs a")
    assert_mentions(awkward.to_latex(), r"50\%\_\{\$\}\textbackslash{}", r"\textless{}b\textgreater{}\&")
    assert_mentions(awkward.to_html(), "&lt;b&gt;&amp;")
    assert "'=1+1" in [row[0] for row in csv.reader(io.StringIO(awkward.to_csv()))]
    with zipfile.ZipFile(io.BytesIO(awkward.to_excel())) as book:
        assert b"<f>" not in book.read("xl/worksheets/sheet1.xml")
        assert b"=1+1" in book.read("xl/sharedStrings.xml")


def test_the_name_chooses_the_format(awkward, tmp_path):
    for suffix, start in {"md": b"|", "tex": b"\\begin", "html": b"<!doctype", "xlsx": b"PK", "csv": b",Rate"}.items():
        assert awkward.save(tmp_path / f"table.{suffix}").read_bytes().startswith(start)
    assert_mentions(refusal(awkward.save, tmp_path / "table.doc"), ".xlsx")


def test_a_quasi_family_shows_no_aic(data):
    fit = fitted(data)
    table = cf.compare({"plain": fit, "quasi": fit.refit(family="quasipoisson")})
    assert table.loc["AIC"].to_dict() == {"plain": f"{fit.glance()['aic']:,.1f}", "quasi": ""}


@pytest.mark.parametrize(
    ("change", "is_shown"),
    [
        ({"formula": "y ~ x"}, True),
        ({"family": "negbin"}, False),
        ({"zeros": "hurdle"}, False),
        ({"exposure": "t"}, False),
    ],
)
def test_pseudo_r_squared_needs_one_null_model(data, change, is_shown):
    table = cf.compare(fitted(data), fitted(data, **change))
    assert ("Pseudo R-squared" in table.index) == table.statistics.pseudo_r2.notna().any() == is_shown


def test_coefficients_on_different_scales_share_no_row(data):
    table = cf.compare(fitted(data), fitted(data, link="sqrt"))
    assert {"Coefficients (log link)", "Coefficients (sqrt link)"} <= set(table.index)
    assert (table.loc["x"] != "").to_numpy().tolist() == [[True, False], [False, True]]


def test_notes_say_what_the_numbers_rest_on(data):
    table = fitted(data, cluster="z", where="x > -1", freq="f").table()
    assert_mentions(table.notes[0], "clustered by z", "where x > -1", "freq f")


@pytest.mark.parametrize("method", ["to_csv", "to_markdown", "to_latex", "to_html", "to_excel", "to_string"])
def test_pandas_options_keep_the_labels_or_are_refused(method, data):
    write = getattr(fitted(data).table(), method)
    written = write(index=False)
    if method == "to_excel":
        written = zipfile.ZipFile(io.BytesIO(written)).read("xl/sharedStrings.xml").decode()
    assert "g: b vs a" in written
    assert_mentions(refusal(lambda: write(header=False)), "header=", f"pandas.DataFrame(table).{method}")
