"""Parts that would be read in another way if each were alone, and rows that are written out again."""

import csv
import sys
from decimal import Decimal

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest

import countfit as cf
from countfit.data.parts import partitioned, text

pytestmark = pytest.mark.usefixtures("streaming")
N = 240
Y = np.random.default_rng(0).poisson(2, N)
DAYS = pd.date_range("2020-01-10", periods=4)


@pytest.fixture(autouse=True)
def small_chunks(streaming, monkeypatch):
    monkeypatch.setattr(text, "CHUNK_BYTES", 600)


def halves(four):
    """Two values take turns in the first half, and two in the second."""
    return [*four[:2]] * (N // 4) + [*four[2:]] * (N // 4)


def poisson(data, terms="k", **options):
    return cf.fit(f"y ~ {terms}", data, family="poisson", **options)


@pytest.mark.parametrize(
    ("cells", "meant", "terms", "where"),
    [
        (['"1,5"', '"2,25"', '"1,250"', '"2,500"'], [1.5, 2.25, 1.25, 2.5], "k", None),
        (["1.250", "2.500", '"1,5"', '"2,25"'], [1250, 2500, 1.5, 2.25], "k", None),
        (["", "", '"1\xa0250,5"', '"2,25"'], [np.nan, np.nan, 1250.5, 2.25], "k", None),
        (['"1\u202f250,5"', '"3,5"', "1", "2"], [1250.5, 3.5, 1, 2], "k", None),
        (["NA", "NA", "EU", "AS"], None, "k", None),
        (["NA", "1", "2", "V1"], [None, "1", "2", "V1"], "factor(k)", None),
        (["001", "002", "V01", "001"], None, "factor(k)", None),
        (["true", "false", "true", "maybe"], None, "k", None),
        (["$1", "$2", "£1", "£2"], None, "factor(k)", None),
        (DAYS.strftime("%d/%m/%Y"), DAYS, "factor(k)", None),
        (DAYS.strftime("%m/%d/%Y"), DAYS, "1", "k > '2020-01-10'"),
        (["", "", "EU", "AS"], [None, None, "EU", "AS"], "1", "k == 'EU'"),
        (["", "", *DAYS[2:].astype(str)], [pd.NaT, pd.NaT, *DAYS[2:]], "1", "k > '2020-01-12'"),
        (['5" nail', '"a\nb"', '"say ""x""\n"', "c"], ['5" nail', "a\nb", 'say "x"', "c"], "k", None),
    ],
)
def test_a_column_has_one_meaning_in_all_chunks(tmp_path, cells, meant, terms, where):
    (path := tmp_path / "a.csv").write_text("y,k\n" + "".join(map("{},{}\n".format, Y, halves(cells))), "utf-8")
    frame = pd.DataFrame({"y": Y, "k": halves(cells if meant is None else meant)})
    expected = poisson(frame, terms, where=where)
    pd.testing.assert_frame_equal(poisson(path, terms, where=where).tidy(), expected.tidy(), rtol=1e-8)
    written = pd.read_csv(expected.write_predictions(tmp_path / "out.csv", path)).predicted
    for predicted in (expected.predict(path), written):
        np.testing.assert_allclose(predicted, expected.predict(frame), rtol=1e-8)


@pytest.mark.parametrize("end", ["\r", "\r\n"])
def test_any_line_end(tmp_path, end):
    frame = pd.DataFrame({"y": Y, "k": halves(["a\nb", "c", "d", "e"])})
    frame.to_csv(path := tmp_path / "a.csv", index=False, sep=";", lineterminator=end, quoting=csv.QUOTE_NONNUMERIC)
    pd.testing.assert_frame_equal(poisson(path).tidy(), poisson(frame).tidy(), rtol=1e-8)


@pytest.mark.parametrize("cells", [['"NA"', '"EU"', "NA", '"AS"'], ['"NA"', "NA", '"EU"', '"AS"']])
def test_r_tells_a_gap_from_the_level_na_by_its_quotes(tmp_path, cells):
    (path := tmp_path / "a.csv").write_text('"y","k"\n' + "".join(map("{},{}\n".format, Y, halves(cells))) + "\n")
    expected = poisson(pd.DataFrame({"y": Y, "k": halves([cell[1:-1] or None for cell in cells])}))
    for data in (path, cf.read(path, missing=[])):
        pd.testing.assert_frame_equal(poisson(data).tidy(), expected.tidy(), rtol=1e-8)


def test_decimal_marks_may_differ_between_files_but_not_within_one(tmp_path):
    frame = pd.DataFrame({"y": Y, "k": halves([1.5, 2.25, 0.5, 3.5])})
    frame[:120].to_csv(tmp_path / "a.csv", index=False)
    frame[120:].to_csv(tmp_path / "b.csv", index=False, sep=";", decimal=",")
    np.testing.assert_allclose(poisson(tmp_path).coef, poisson(frame).coef, rtol=1e-8)
    frame.assign(k=halves(["1.5", "2.5", "0,5", "3,5"])).to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(cf.CountfitError, match="mixes decimal points"):
        poisson(tmp_path / "a.csv")


@pytest.mark.parametrize(
    "encodings",
    [("utf-8", "cp1252"), ("cp1252", "utf-8"), ("ascii", "utf-8"), ("ascii", "cp1252"), ("cp1252", "ascii")],
)
def test_chunks_are_decoded_as_the_whole_file_is_or_refused(tmp_path, monkeypatch, encodings):
    monkeypatch.setattr(text, "_HEAD_BYTES", 300)
    first, second = (
        "".join(map("{},{}\n".format, Y, ["Süd", "Ost"] * N)).encode(each, "replace") for each in encodings
    )
    (path := tmp_path / "a.csv").write_bytes(b"y,k\n" + first + second)
    streamed = path
    if "ascii" not in encodings:
        with pytest.raises(cf.CountfitError, match=r"a\.csv mixes the encodings UTF-8 and Windows-1252"):
            poisson(path)
        streamed = cf.scan(path, encoding="cp1252")
    pd.testing.assert_frame_equal(poisson(streamed).tidy(), poisson(cf.read(path)).tidy(), rtol=1e-8)


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_a_last_row_of_totals_is_left_out(tmp_path, name):
    frame, path = pd.DataFrame({"y": [*Y, Y.sum()], "k": [*halves([1, 2, 3, 4]), 9]}), tmp_path / name
    getattr(frame, f"to_{path.suffix[1:]}")(path, index=False)
    fit = poisson(path, "1")
    assert fit.coef.item() == pytest.approx(np.log(Y.mean()))
    assert f"Left out as totals: data row 241 of {name}" in str(fit.findings)
    assert len(pd.read_csv(fit.write_predictions(tmp_path / "out.csv"))) == N
    assert poisson(cf.scan(path, totals="keep"), "1").glance()["nobs"] == N + 1


@pytest.mark.parametrize("blank", [None, np.nan])
def test_files_whose_types_differ(tmp_path, blank):
    (folder := tmp_path / "in").mkdir()
    frame = pd.DataFrame({"y": Y, "k": halves([1, 2, 0.1, 3]), "day": halves([pd.NaT, pd.NaT, *DAYS[2:]])})
    frame[:120].astype({"k": int}).assign(day=blank).to_parquet(folder / "a.parquet")
    frame[120:].to_parquet(folder / "b.parquet")
    ours, theirs = (poisson(data, where="k == 1 or day > '2020-01-12'") for data in (folder, frame))
    pd.testing.assert_frame_equal(ours.predict_interval(), theirs.predict_interval(), rtol=1e-8)
    written = pd.read_parquet(ours.write_predictions(tmp_path / "out.parquet", folder))
    pd.testing.assert_frame_equal(written[frame.columns], frame)


@pytest.mark.parametrize("budget", ["0", "0.005", "500"])
def test_rows_are_written_as_they_are_stored(tmp_path, monkeypatch, budget):
    monkeypatch.setenv("COUNTFIT_MEMORY_MB", budget)
    stored = pa.table(
        {
            "y": Y,
            "k": halves([1, 2, 3, 4]),
            "id": halves([2**60 + 1, 7, None, 2**60 + 3]),
            "sum": halves([Decimal("1.50"), Decimal("2.00"), Decimal("12345.25"), None]),
            "day": DAYS.date.repeat(N // 4),
        }
    )
    pq.write_table(stored, path := tmp_path / "a.parquet", row_group_size=100)
    for data in (path, pl.scan_parquet(path), pyarrow.dataset.dataset(path)):
        assert pq.read_table(poisson(data).write_predictions(tmp_path / "out.parquet")).drop("predicted") == stored
    (folder := tmp_path / "in" / "month=01").mkdir(parents=True)
    (folder / "a.csv").write_text("y,id\n" + "".join(f"{y},007\n" for y in Y))
    written = poisson(folder.parent, "1").write_predictions(tmp_path / "out.csv").read_text().splitlines()
    assert written[1].startswith(f"{Y[0]},007,01,")


@pytest.mark.parametrize("index", [pd.RangeIndex(900, 900 - 2 * N, -2), pd.Index(np.arange(N) % 7)])
def test_a_named_index_is_a_column(tmp_path, index):
    frame = pd.DataFrame({"y": Y}, index.rename("k"))
    frame.to_parquet(path := tmp_path / "a.parquet", row_group_size=100)
    fit, expected = poisson(path, "bs(k, df=4)"), poisson(frame.reset_index(), "bs(k, df=4)")
    np.testing.assert_allclose(fit.predict(path), expected.predict(), rtol=1e-8)
    assert pd.read_parquet(fit.write_predictions(tmp_path / "out.parquet")).k.tolist() == index.tolist()


def test_the_ends_of_an_index_are_ignored_once_rows_are_gone(tmp_path):
    pq.write_table(pa.table(pd.DataFrame({"y": Y}).rename_axis("k")).filter(Y > 0), path := tmp_path / "a.parquet")
    assert cf.scan(path).names == list(cf.read(path)) == ["y"]


def test_which_files_a_folder_or_pattern_means(tmp_path):
    for name in ("k=1", "k=2", "_temporary/k=2"):
        (tmp_path / name).mkdir(parents=True)
        pd.DataFrame({"y": Y}).to_parquet(tmp_path / name / "a.parquet")
    for pattern in ("", "**/*.parquet", "k=*", "**"):
        assert poisson(tmp_path / pattern).glance()["nobs"] == 2 * N
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(cf.CountfitError, match="is a Delta table"):
        poisson(tmp_path)


@pytest.mark.skipif(sys.platform == "win32", reason="Links need a privilege there")
def test_a_broken_link_is_not_passed_over(tmp_path):
    pd.DataFrame({"y": Y}).to_parquet(tmp_path / "a.parquet")
    (tmp_path / "b.parquet").symlink_to(tmp_path / "unmounted")
    with pytest.raises(cf.CountfitError, match=r"b\.parquet cannot be read"):
        poisson(tmp_path, "1")


def test_a_lazy_table_whose_values_or_order_change(tmp_path, monkeypatch):
    frame, path = pd.DataFrame({"y": Y, "k": np.arange(N) / N, "other": np.arange(N) % 3}), tmp_path / "a.parquet"
    frame.to_parquet(path)
    of_dataset = poisson(pyarrow.dataset.dataset(path))
    with pytest.raises(cf.CountfitError, match="holds the data"):
        of_dataset.write_predictions(path)
    frame[::-1].to_parquet(path)
    with pytest.raises(cf.CountfitError, match=r"a\.parquet has changed"):
        of_dataset.frequencies()

    versions = [pl.from_pandas(frame)]
    lazy = pl.defer(lambda: versions[-1], schema=versions[0].schema)
    streamed = poisson(lazy)
    monkeypatch.setenv("COUNTFIT_MEMORY_MB", "500")
    held = poisson(lazy)
    versions.append(versions[0].reverse())
    pd.testing.assert_frame_equal(streamed.frequencies(), held.frequencies(), rtol=1e-8)
    with pytest.raises(cf.CountfitError, match="other rows on a later pass"):
        held.actual_expected("other")
    versions.append(versions[0].with_columns(pl.col("y").reverse()))
    with pytest.raises(cf.CountfitError, match="other rows on a later pass"):
        streamed.frequencies()


def sources(table, folder):
    """The same table from each library, whole and in parts."""
    table.to_parquet(path := folder / "whole.parquet", row_group_size=50)
    lazy = [path, pl.scan_parquet(path), pyarrow.dataset.dataset(path), dd.from_pandas(table, 3)]
    return [
        *lazy,
        cf.read(path),
        pl.read_parquet(path),
        pq.read_table(path),
        pd.read_parquet(path, dtype_backend="pyarrow"),
    ]


def test_long_identifiers_with_a_gap_stay_apart(tmp_path):
    short = pd.DataFrame({"y": Y, "k": pd.array([None, *np.arange(1, N) % 40], "Int64")})
    for data in sources(short.assign(k=short.k + 2**60), tmp_path):
        assert poisson(data, "1", cluster="k").tidy().std_error[0] == pytest.approx(
            poisson(short, "1", cluster="k").tidy().std_error[0]
        )


def test_zoned_times_are_read_by_their_own_clock(tmp_path):
    table = pd.DataFrame({"y": Y, "k": pd.date_range("2020-01-01", periods=N, freq="h", tz="Asia/Tokyo")})
    for data in sources(table, tmp_path):
        assert poisson(data, "1", where="k >= '2020-01-02'").glance()["nobs"] == N - 24


def test_a_moment_is_one_level_in_every_part(tmp_path):
    table = pd.DataFrame({"y": Y, "k": halves([DAYS[0], DAYS[1], DAYS[1], DAYS[1] + pd.Timedelta(hours=6)])})
    for data in sources(table, tmp_path):
        assert len(poisson(data, "factor(k)").coef) == 3


@pytest.mark.parametrize(
    ("values", "where"),
    [
        (DAYS, "k > '2020-01-10'"),
        (DAYS.date, "k >= day"),
        (DAYS.strftime("%Y-%m-%d"), "k > '2020-01-10'"),
        (["a", "b"], "tolower(k) == 'a'"),
        ([True, False], "k"),
        ([Decimal(1), Decimal(2)], "k > 1"),
    ],
)
def test_a_column_without_values_in_one_part(tmp_path, monkeypatch, values, where):
    frame = pd.DataFrame({"y": Y, "k": pd.Series(halves([None, None, *values[:2]]), dtype=object), "day": DAYS[1]})
    frame, expected = frame.loc[frame.index.repeat(9)].reset_index(drop=True), poisson(frame, "1", where=where)
    (folder := tmp_path / "in").mkdir()
    frame[:1080].assign(k=np.nan).to_parquet(folder / "a.parquet")
    frame[1080:].to_parquet(folder / "b.parquet")
    frame.to_parquet(path := tmp_path / "whole.parquet")
    monkeypatch.setattr(partitioned, "PART_BYTES", 1)
    with dask.config.set({"dataframe.convert-string": False}):
        fit = poisson(dd.from_pandas(frame, 2), "1", where=where)
    np.testing.assert_allclose(fit.predict().compute(), expected.predict().repeat(9), rtol=1e-8)
    for budget, data in [("0", pl.scan_parquet(path)), ("0", folder), ("500", folder)]:
        monkeypatch.setenv("COUNTFIT_MEMORY_MB", budget)
        written = pd.read_csv(poisson(data, "1", where=where).write_predictions(tmp_path / "out.csv"))
        np.testing.assert_allclose(written.predicted, expected.predict().repeat(9), rtol=1e-8)


@pytest.mark.parametrize("scan", [str, pl.scan_parquet, pyarrow.dataset.dataset, dd.read_parquet])
@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (None, r"b\.parquet"),
        (lambda content: content[:-100], "PAR1|magic bytes"),
        (lambda content: content[:5] + bytes(300) + content[305:], "thrift"),
        (lambda content: content.replace("ü".encode(), b"\xff\xff", 1), "UTF|Wrapping"),
    ],
)
def test_a_lost_or_damaged_file_is_refused_with_the_reason(tmp_path, scan, spoil, reason):
    for name in ("a.parquet", "b.parquet"):
        pd.DataFrame({"y": Y, "k": halves("abcü")}).to_parquet(path := tmp_path / name, compression=None)
    data = cf.scan(tmp_path) if scan is str else scan([tmp_path / "a.parquet", path])
    path.write_bytes(spoil(path.read_bytes())) if spoil else path.unlink()
    with pytest.raises(cf.CountfitError, match=reason):
        poisson(str(tmp_path) if scan is str and spoil else data)


def test_batches_that_stop_early_are_not_taken_for_the_table(monkeypatch):
    """As those of Polars do, without an error, when it panics at a damaged file."""
    collect = pl.LazyFrame.collect_batches
    monkeypatch.setattr(pl.LazyFrame, "collect_batches", lambda *a, **k: [next(iter(collect(*a, **k)))[:100]])
    with pytest.raises(cf.CountfitError, match="stopped before the last row"):
        poisson(pl.LazyFrame({"y": Y}), "1")


def test_dask_counts_that_change_between_passes_are_refused():
    data = dd.from_pandas(pd.DataFrame({"y": Y}), 2)
    with pytest.raises(cf.CountfitError, match="later pass"):
        poisson(data.map_partitions(lambda part: part.assign(y=np.random.default_rng().poisson(1e4, len(part)))), "1")


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz"])
def test_predictions_are_packed_as_their_name_says(tmp_path, suffix):
    path = poisson(pd.DataFrame({"y": Y}), "1").write_predictions(tmp_path / f"out.csv.{suffix}")
    assert pd.read_csv(path).predicted.to_numpy() == pytest.approx(Y.mean())
    # Some programs unpack to the name in the header, which must not be the draft's.
    assert b".countfit-" not in path.read_bytes()
