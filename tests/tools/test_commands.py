"""The commands of the tools give what the library gives."""

import json
import subprocess
import sys

import processes
import pytest

import countfit as cf
from countfit.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table = processes.series(120, 0, change=90, effect=-0.4)
    table.assign(beds=10 + table["t"] % 7).to_csv("series.csv", index=False)
    processes.events(150, 0, spread=0.3).to_csv("events.csv", index=False)

    def run(line):
        status, printed = main(line.split()), capsys.readouterr()
        return printed.err if status else json.loads(printed.out) if "--json" in line else printed.out

    return run


def test_rates_and_plans(run):
    assert run("rate 11 800 --versus 23 3011 --json")["p_value"] == pytest.approx(0.136634447064)
    assert run("rate 5 1 --versus 0 1 --json")["estimate"] == "Infinity"
    assert "4.795 to 18.39" in run("rate 10 1")
    assert run("plan 2 1.2 --json")["n"] == 217
    assert run("plan 2 1.2 --n 130 --json")["power"] == pytest.approx(0.58365653392, abs=2e-4)


@pytest.mark.parametrize("command", ["chart", "funnel"])
def test_charts(run, command, tmp_path):
    data, make = cf.read("series.csv"), cf.rates.funnel if command == "funnel" else cf.rates.control_chart
    rows = run(f"{command} series.csv y --exposure beds --label t --json --plot out.svg")["rows"]
    assert [row["high"] for row in rows] == list(make(data["y"], data["beds"]).table["high"])
    assert "<svg" in (tmp_path / "out.svg").read_text("utf-8")


def test_series(run, tmp_path):
    (tmp_path / "new.csv").write_text("law\n1\n")
    line = "series series.csv y~law --time t --past-means 1 --forecast 2 --new new.csv --intervention law"
    fit, document = (
        cf.fit_series("y ~ law", "series.csv", [1], [1], time="t"),
        run(line + " --json --save m.json --report r.html"),
    )
    assert document["forecast"] == fit.forecast(2, {"law": 1}).to_dict("records")
    assert document["intervention"]["estimate"] == fit.intervention("law").estimate
    assert run("forecast m.json 2 --new new.csv --json")["forecast"] == document["forecast"]
    assert "autoregression" in (tmp_path / "r.html").read_text("utf-8")
    assert "forecast" in run("predict m.json new.csv")
    assert "Forecast, with 80% intervals" in run(line + " --level 0.8 --explain")
    assert "once for each" in run(line + " --plot out.png")


def test_events(run):
    data = cf.read("events.csv")
    document = run("events events.csv time --end 150 --planar x y --json --plot out.png --save m.json")
    assert cf.load("m.json").glance() == document["glance"]
    assert "no rows to predict" in run("predict m.json events.csv --interval mean")
    assert "holds no series" in run("forecast m.json 3")
    assert document["glance"]["loglik"] == cf.fit_events(data["time"], 150, data[["x", "y"]]).loglik


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("rate 1.5 3", "whole number"),
        ("plan 2 1.2 --n 5 --power 0.9", "one of the two"),
        ("chart series.csv typo", "no column"),
        ("chart series.csv x", "row 1"),
        ("chart series.csv y --plot series.csv", "would replace"),
        ("series series.csv y~1 --save series.csv", "would replace"),
        ("chart series.csv y --plot out.doc", "must end in"),
        ("series series.csv y~1 --new series.csv", "--forecast"),
        ("events events.csv time --end soon", "end must"),
    ],
)
def test_bad_input_gets_one_message(run, line, message):
    assert message in run(line)


def test_the_tools_need_neither_scipy_stats_nor_matplotlib():
    code = (
        "import sys, countfit as cf; cf.rates, cf.spatial, cf.fit_events;"
        "cf.fit_series('y ~ 1', {'y': [1, 4, 6, 5, 3, 2, 1, 2, 5, 7]}, [1], [1]).forecast(1);"
        "print([name for name in ('scipy.stats', 'matplotlib') if name in sys.modules])"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "[]\n"
