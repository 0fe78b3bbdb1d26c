"""What is held and what is streamed, and what goes wrong with files that are read more than once."""

import os
import signal
import subprocess
import sys

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest

import countfit as cf
from countfit.cli import main
from countfit.data.parts.parquet import ParquetBatches

FORMULA = "y ~ age + load + region"


def test_what_fits_the_budget_is_read_once_and_does_everything(claims, folder):
    for data in (folder, pl.from_pandas(claims).lazy()):
        fit, expected = (cf.fit(FORMULA, each, absorb="agent", where="band > 1") for each in (data, claims))
        assert fit._data.filtered.table.source.n_passes == 1
        pd.testing.assert_frame_equal(fit.tidy(), expected.tidy())
        pd.testing.assert_frame_equal(fit.augment(), expected.augment())
    pd.testing.assert_frame_equal(cf.read(folder), claims)
    assert repr(cf.describe(folder)) == repr(cf.describe(claims))


def test_rows_that_fit_once_filtered_are_held(claims, folder, monkeypatch):
    monkeypatch.setenv("COUNTFIT_MEMORY_MB", "0.03")
    fit = cf.fit("y ~ age", folder, where="region == 'west'")
    pd.testing.assert_frame_equal(fit.influence(), cf.fit("y ~ age", claims, where="region == 'west'").influence())
    assert fit.refit(where=None).glance()["nobs"] == len(claims)


@pytest.mark.usefixtures("streaming")
class TestStreamed:
    @pytest.mark.parametrize(
        "call",
        [
            lambda data: cf.fit(FORMULA, data, absorb="agent"),
            lambda data: cf.fit("y ~ age + (1 | agent)", data),
            lambda data: cf.fit(FORMULA, data, cov="bootstrap"),
            lambda data: cf.fit(FORMULA, data, cov="jackknife", cluster="agent"),
            lambda data: cf.fit(FORMULA, data).residuals(),
            lambda data: cf.fit(FORMULA, data).augment(),
            lambda data: cf.fit(FORMULA, data).influence(),
            lambda data: cf.fit(FORMULA, data).distribution(),
            lambda data: cf.fit_series("y ~ 1", data),
            lambda data: cf.describe(data),
        ],
    )
    def test_what_needs_all_rows_names_the_alternative(self, claims, folder, call):
        for data, alternative in ((folder, r"cf.read\(path\)"), (dd.from_pandas(claims, 3), r"data.compute\(\)")):
            with pytest.raises(cf.CountfitError, match=f"needs all the rows in memory.*{alternative}"):
                call(data)

    @pytest.mark.parametrize(
        ("formula", "options", "message"),
        [
            ("I(y - (age > 79.5 & region == 'south') * 99) ~ age", {}, r"negative in at least .* of part-10.parquet"),
            (FORMULA, {"where": "region != 'nroth'"}, "Did you mean 'north'"),
            ("I(y * (region != 'nroth')) ~ age", {}, "Did you mean 'north'"),
            ("y ~ I(region != 'nroth')", {}, "Did you mean 'north'"),
            (FORMULA, {"where": "age > 200"}, "None of the 3,000 rows"),
            (FORMULA, {"where": "y == 0"}, "is 0 in all"),
            (FORMULA, {"where": "is.na(load)"}, "No row is complete"),
            (FORMULA, {"weights": "w / mean(w)"}, "Write the number instead"),
            ("y ~ factor(age + load / 1000)", {}, "different values in"),
            (FORMULA, {"reference": {"region": "up"}}, "no level 'up'"),
        ],
    )
    def test_bad_input(self, folder, formula, options, message):
        with pytest.raises(cf.CountfitError, match=message):
            cf.fit(formula, folder, **options)

    def test_levels_that_look_alike_in_different_files(self, claims, tmp_path):
        claims[:2_000].to_parquet(tmp_path / "a.parquet")
        claims[2_000:2_002].assign(region="North").to_parquet(tmp_path / "b.parquet")
        with pytest.raises(cf.CountfitError, match=r"2 of 2,002 rows: data row 1 of b.parquet \('North'\)"):
            cf.fit("y ~ region", tmp_path)

    def test_codes_that_are_digits_in_the_first_chunks(self, claims, tmp_path):
        frame = claims.assign(code=np.where(claims.region == "west", "V01", "00" + claims.band.astype(str)))
        frame.to_csv(tmp_path / "a.csv", index=False)
        for formula, where in (("y ~ factor(code)", None), ("y ~ age", "code in ['001', 'V01']")):
            ours, theirs = (cf.fit(formula, data, where=where).tidy() for data in (tmp_path / "a.csv", frame))
            pd.testing.assert_frame_equal(ours, theirs, rtol=1e-8)

    @pytest.mark.parametrize("column", ["y", "age", "week"])
    def test_a_stray_word_far_down_is_cited(self, claims, tmp_path, column):
        frame = claims.astype({column: object})
        frame.loc[2_500, column] = "unknown"
        frame.to_csv(tmp_path / "a.csv", index=False)
        with pytest.raises(cf.CountfitError, match=r"data row 2501 of a.csv \('unknown'\)"):
            cf.fit("y ~ age + week", tmp_path / "a.csv")
        fit = cf.fit("y ~ age + week", cf.scan(tmp_path / "a.csv", missing="unknown"))
        assert fit.glance()["n_dropped"] == 1

    def test_a_long_row_far_down_is_cited(self, claims, tmp_path):
        lines = claims.to_csv(index=False).splitlines()
        lines[2_500] += ",7,7"
        (tmp_path / "a.csv").write_text("\n".join(lines))
        with pytest.raises(cf.CountfitError, match=r"a.csv cannot be read as a table: row 2,501 has more fields"):
            cf.fit(FORMULA, tmp_path / "a.csv")

    def test_a_column_that_is_empty_in_one_file(self, claims, tmp_path):
        claims[:2_000].to_parquet(tmp_path / "a.parquet")
        claims[2_000:].assign(load=None, region=None).to_parquet(tmp_path / "b.parquet")
        ours = cf.fit(FORMULA, tmp_path, where="load > -1 and region != 'east'")
        theirs = cf.fit(FORMULA, claims[:2_000], where="load > -1 and region != 'east'")
        pd.testing.assert_frame_equal(ours.tidy(), theirs.tidy(), rtol=1e-8)

    def test_a_file_that_changes_between_passes(self, claims, tmp_path):
        claims.to_parquet(tmp_path / "a.parquet")
        fit = cf.fit(FORMULA, tmp_path)
        claims[::-1].to_parquet(tmp_path / "a.parquet")
        with pytest.raises(cf.CountfitError, match=r"a.parquet has changed"):
            fit.margins(by="region")

    def test_a_lazy_table_that_changes_between_passes(self, claims):
        sizes = iter(range(1, 10_000))
        with pytest.raises(cf.CountfitError, match="other rows on a later pass"):
            cf.fit(FORMULA, dd.from_pandas(claims, 2).map_partitions(lambda part: part[next(sizes) :], meta=claims[:0]))

    def test_an_interrupt_leaves_no_output(self, folder, tmp_path, monkeypatch):
        fit, pieces = cf.fit(FORMULA, folder), ParquetBatches.pieces

        def interrupted(self, *arguments):
            yield from pieces(self, *arguments)
            if self.n_rows == 50:
                raise KeyboardInterrupt

        monkeypatch.setattr(ParquetBatches, "pieces", interrupted)
        for name in ("out.csv", "out.parquet"):
            with pytest.raises(KeyboardInterrupt):
                fit.write_predictions(tmp_path / name)
        assert not list(tmp_path.iterdir())

    def test_the_command_line_streams(self, claims, folder, tmp_path, capsys):
        model, output = str(tmp_path / "model.json"), str(tmp_path / "out.parquet")
        assert main(["fit", str(folder / "*.parquet"), FORMULA, "--save", model, "--progress"]) == 0
        printed = capsys.readouterr()
        assert "Pass 2" in printed.err
        assert "rows" in printed.err
        assert main(["predict", model, str(folder), "--output", output]) == 0
        np.testing.assert_allclose(pd.read_parquet(output).predicted, cf.fit(FORMULA, claims).predict(), rtol=1e-8)


@pytest.mark.parametrize("budget", ["0", "500"])
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda frame, path: path.write_bytes(path.read_bytes()[:-100]), "b.parquet cannot be read"),
        (lambda frame, path: path.write_bytes(b"PAR1\x15" + bytes(900) + path.read_bytes()[905:]), "b.parquet cannot"),
        (lambda frame, path: frame.drop(columns="w").to_parquet(path), "of b.parquet differ .* lacks 'w'"),
        (lambda frame, path: frame.assign(more=1).to_parquet(path), "of b.parquet differ .* also has 'more'"),
        (lambda frame, path: frame.assign(age="old").to_parquet(path), "numbers in a.parquet, but text in b.parquet"),
    ],
)
def test_a_bad_file_is_named(claims, tmp_path, monkeypatch, budget, spoil, message):
    monkeypatch.setenv("COUNTFIT_MEMORY_MB", budget)
    for name in ("a.parquet", "b.parquet"):
        claims.to_parquet(tmp_path / name)
    spoil(claims, tmp_path / "b.parquet")
    with pytest.raises(cf.CountfitError, match=message):
        cf.fit(FORMULA, tmp_path)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signal for one process")
def test_ctrl_c_ends_the_command_without_output(claims, tmp_path):
    pd.concat([claims] * 100).to_parquet(tmp_path / "a.parquet")
    command = [sys.executable, "-m", "countfit", "fit", "a.parquet", "y ~ load", "--family", "compoisson"]
    with subprocess.Popen(
        [*command, "--progress", "--report", "out.html"],
        cwd=tmp_path,
        env=os.environ | {"COUNTFIT_MEMORY_MB": "0"},
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        seen = b""
        while b"Pass 3" not in seen and process.poll() is None:
            seen += process.stderr.read1()
        process.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode == 130
    assert [each.name for each in tmp_path.iterdir()] == ["a.parquet"]


@pytest.mark.parametrize("budget", ["0", "500"])
def test_predictions_never_replace_the_data(claims, tmp_path, monkeypatch, budget):
    monkeypatch.setenv("COUNTFIT_MEMORY_MB", budget)
    claims.to_parquet(path := tmp_path / "a.parquet")
    for data in (path, tmp_path):
        with pytest.raises(cf.CountfitError, match="holds the data"):
            cf.fit(FORMULA, data, where="band > 1").write_predictions(path)
    # Another name for the same file, as A.parquet is on macOS.
    (twin := tmp_path / "twin.parquet").hardlink_to(path)
    with pytest.raises(cf.CountfitError, match="holds the data"):
        cf.fit(FORMULA, path, where="band > 1").write_predictions(twin)
