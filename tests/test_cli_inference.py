"""`countfit compare` and `countfit predict`, and the flags for errors, tables and saving."""

import io
import json
import shlex
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import assert_mentions

import countfit as cf
from countfit.cli import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch, data):
    """Runs a command in a folder that holds data.csv and model.json."""
    monkeypatch.chdir(tmp_path)
    data.to_csv("data.csv", index=False)

    def run(command):
        return main(shlex.split(command)), *capsys.readouterr()

    assert run("fit data.csv 'y ~ x + g' --family negbin --save model.json")[0] == 0
    return run


@pytest.mark.parametrize(
    ("flags", "options", "ci"),
    [
        ("--cluster f --cov jackknife", {"cluster": "f", "cov": "jackknife"}, "wald"),
        ("--cov HAC --time f --lags 1", {"cov": "HAC", "time": "f", "lags": 1}, "wald"),
        ("--cov bootstrap --replicates 20 --seed 3", {"cov": "bootstrap", "replicates": 20, "seed": 3}, "wald"),
        ("--ci profile", {}, "profile"),
    ],
)
def test_flags_for_errors_and_intervals(run, data, flags, options, ci):
    printed = pd.DataFrame(json.loads(run(f"fit data.csv 'y ~ x' --family poisson --json {flags}")[1])["tidy"])
    assert_allclose(printed.conf_low, cf.fit("y ~ x", data, family="poisson", **options).tidy(ci=ci).conf_low)


def test_compare_tests_neighbours(run, data):
    command = "compare data.csv 'y ~ x' model.json 'y ~ z' --family negbin"
    nested, other = json.loads(run(f"{command} --json --table table.md")[1])["tests"]
    small = cf.fit("y ~ x", data, family="negbin")
    assert nested["statistic"] == pytest.approx(cf.anova(small, small.refit("y ~ x + g")).statistic)
    assert_mentions(other["reason"], "not nested")
    assert_mentions(run(command)[1], "Models 1 and 2. Likelihood-ratio test", "Models 2 and 3. No test")
    assert_mentions(Path("table.md").read_text("utf-8"), "g: b vs a")


def test_predict_adds_columns_to_the_rows(run, data):
    Path("new.csv").write_text("note,x,g\n=1+1,0.5,b\nfine,,a\n")
    table = pd.read_csv(io.StringIO(run("predict model.json new.csv --interval count")[1]))
    assert table.note.tolist() == ["'=1+1", "fine"]
    expected = cf.fit("y ~ x + g", data, family="negbin").predict_interval(table, "count")
    assert_allclose(table[["predicted", "low", "high"]], expected)


def test_predict_keeps_whole_numbers_whole(run):
    Path("new.csv").write_text("id,visits,x,g\n12345678901234567,3,0.5,b\n12,,1.5,a\n")
    lines = run("predict model.json new.csv")[1].splitlines()
    assert [line.rpartition(",")[0] for line in lines] == Path("new.csv").read_text("utf-8").splitlines()


@pytest.mark.parametrize(
    ("command", "phrase"),
    [
        ("predict model.json data.csv --output data.csv", "would replace"),
        ("fit data.csv 'y ~ x' --save data.csv", "would replace"),
        ("predict model.json data.csv --level 0.9", "--interval"),
        ("predict model.json data.csv --interval mean --type link", "--type"),
        ("predict data.csv model.json", "not a saved model"),
        ("compare data.csv model.json --cov HC0", "--cov"),
    ],
)
def test_refusals(run, command, phrase):
    code, output, errors = run(command)
    assert (code, output) == (2, "")
    assert_mentions(errors, phrase)
