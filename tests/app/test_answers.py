"""What the server answers, for more kinds of file and model than the journeys meet."""

import io
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import countfit as cf
from countfit.app.downloads import FILES
from countfit.app.formulas import pieces
from countfit.app.wording import for_the_page


@pytest.fixture
def table():
    rng = np.random.default_rng(2)
    table = pd.DataFrame(
        {
            "x": rng.normal(size=240).round(3),
            "group": rng.choice(list("abcdefgh"), 240),
            "code": rng.integers(1, 4, 240),
            "flag": rng.random(240) < 0.5,
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(240), unit="D"),
            "time at risk": rng.uniform(1, 2, 240).round(2),
            "tries": 60,
        }
    )
    return table.assign(n=rng.negative_binomial(2, 2 / (2 + np.exp(1 + 0.3 * table["x"]))), big=rng.poisson(900, 240))


def reproduced(server, model):
    exec(server.download(model, "code.py"), namespace := {})
    assert namespace["fit"].table().to_csv() == server.download(model, "table.csv").decode("utf-8-sig")
    return namespace["fit"]


MODELS = [
    ("n ~ 1", {}),
    ("n ~ x + flag + day", {"time": "day", "cov": "HAC"}),
    ("n ~ . - day - big - tries", {"exposure": "time at risk", "cluster": ["group"]}),
    ("n ~ ns(x, df=3) + factor(code) + offset(log(`time at risk`))", {"family": "negbin"}),
    ("n ~ x * code | flag", {"zeros": "inflated", "categorical": ["code"]}),
    ("n ~ x", {"zeros": "truncated", "where": "n > 0 and flag == TRUE and day >= '2024-02-01'"}),
    ("n ~ group", {"trials": "tries", "family": "betabinomial"}),
    ("n ~ x", {"trials": 60, "weights": "time at risk"}),
    ("N ~ X", {"family": "poisson", "link": "sqrt", "freq": "code"}),
    ("big ~ x", {}),
    ("n ~ x", {"absorb": ["group", "code"]}),
    ("n ~ x + (1 | group)", {}),
]


@pytest.mark.parametrize(("formula", "options"), MODELS)
def test_every_kind_of_model_has_results_a_what_if_and_code(server, table, formula, options, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table.to_csv("a.csv", index=False)
    server.upload("a.csv", table)
    model = server.run(formula, **options)
    fit = cf.fit(formula, table, **options)
    pd.testing.assert_frame_equal(reproduced(server, model).tidy(), fit.tidy())
    assert [each["code"] for each in server.ask("GET", f"{model}/check")["findings"]] == [
        each.code for each in fit.check()
    ]
    assert server.ask("GET", f"{model}/plots/coefficients?narrow")["title"]
    predictions = pd.read_csv(io.BytesIO(server.download(model, "predictions.csv")))
    np.testing.assert_allclose(predictions["predicted"], fit.predict(predictions.astype({"day": "datetime64[s]"})))

    row = table.iloc[[100]]
    values = {each["name"]: str(row[each["name"]].iloc[0]) for each in server.ask("GET", f"{model}/inputs")["inputs"]}
    assert not {"n", "big"} & values.keys()
    expected = server.ask("POST", f"{model}/expected", values)
    assert float(expected["estimate"]) == pytest.approx(fit.predict(row)[0], rel=1e-3)
    assert sum(chance for _, chance, _ in expected["bars"]) == pytest.approx(1)
    assert server.ask("POST", f"{model}/expected", {})["bars"]


@pytest.mark.parametrize("outcome", ["n", "big"])
def test_each_bar_holds_the_chance_of_the_counts_that_it_names(server, table, outcome):
    server.upload("a.csv", table)
    bars = server.ask("POST", f"{server.run(f'{outcome} ~ 1', family='poisson')}/expected", {})["bars"]
    poisson = stats.poisson(table[outcome].mean())
    for label, chance, _ in bars:
        ends = label.replace("up", "0").replace("or more", "to 99999").replace(",", "").split(" to ")
        assert chance == pytest.approx(poisson.cdf(int(ends[-1])) - poisson.cdf(int(ends[0]) - 1), abs=1e-7)


def test_a_named_quasi_family_gives_a_mean_and_says_why_it_gives_no_chances(server, table):
    server.upload("a.csv", table)
    expected = server.ask("POST", f"{server.run('n ~ 1', family='quasipoisson')}/expected", {})
    assert float(expected["estimate"]) == pytest.approx(table["n"].mean(), rel=1e-3)
    assert "no distribution" in expected["refusal"]


@pytest.mark.parametrize(
    ("formula", "options", "field"),
    [
        ("n ~ nothing", {"where": "x > 0", "exposure": "tries"}, "formula"),
        ("n ~ x +", {"where": "x > 0"}, "formula"),
        ("n ~ log(x)", {"exposure": "tries"}, "formula"),
        ("x ~ code", {"where": "code > 1"}, "outcome"),
        ("n ~ x", {"where": "x >"}, "where"),
        ("n ~ x", {"where": "nothing > 1", "exposure": "tries"}, "where"),
        ("n ~ x", {"where": "group == 'z'"}, "where"),
        ("n ~ code", {"where": "code > 1", "exposure": "x"}, "exposure"),
        ("n ~ code", {"weights": "x"}, "weights"),
        ("n ~ x", {"trials": 2}, "trials"),
        ("n ~ x", {"trials": 60, "family": "poisson"}, "trials"),
        ("n ~ x", {"zeros": "truncated"}, "zeros"),
        ("n ~ x", {"zeros": "hurdle", "family": "quasipoisson"}, "zeros"),
        ("n ~ x", {"cluster": ["tries"]}, "cluster"),
        ("n ~ x", {"cov": "HAC"}, "cov"),
        ("n ~ group", {"reference": {"group": "a"}, "where": "group != 'a'"}, "predictors"),
    ],
)
def test_a_refusal_names_the_control_at_fault(server, table, formula, options, field):
    server.upload("a.csv", table)
    answer = server.send("POST", "models", {"formula": formula, "options": options})
    assert (answer.status, answer.json["field"]) == (400, field), answer.json


def test_rows_are_counted_from_one(server):
    server.upload("a.csv", b"n\n3\n-1\n4\n")
    assert "row 2 (-1)" in server.send("POST", "models", {"formula": "n ~ 1", "options": {}}).json["error"]


def test_code_keeps_the_overrides_and_types_that_its_model_saw(server, table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name, column = 'it\'s "odd".xlsx', 'a "b"\\'
    second = table.rename(columns={"code": column}).assign(n=table["n"].mask(table["n"] == 5, -99))
    with pd.ExcelWriter(name, engine="xlsxwriter") as book:
        table.head(200).to_excel(book, sheet_name="first", index=False)
        second.to_excel(book, sheet_name="second", index=False)
    server.upload(name, (tmp_path / name).read_bytes())
    assert server.ask("PUT", "reading", {"sheet": "first"})["data"]["rows"] == 200
    server.ask("PUT", "type", {"column": "flag", "kind": "number"})
    server.ask("PUT", "reading", {"sheet": "second", "missing": ["-99"]})
    spelled = server.ask("PUT", "type", {"column": column, "kind": "category"})["data"]["columns"][2]["spelled"]
    model = server.run(f"n ~ flag + {spelled}")
    server.ask("PUT", "type", {"column": column, "kind": "number"})
    server.ask("POST", "example", {"name": "warpbreaks"})
    expected = cf.fit("n ~ as.numeric(flag) + factor(code)", table, where="n != 5")
    np.testing.assert_allclose(reproduced(server, model).coef, expected.coef)
    assert all(server.download(model, name) for name in FILES)


def test_labelled_codes_become_their_numbers(server, table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table[["n", "code"]].to_stata("a.dta", write_index=False, value_labels={"code": {1: "low", 2: "mid", 3: "high"}})
    assert server.upload("a.dta", (tmp_path / "a.dta").read_bytes())["data"]["columns"][1]["levels"] == [
        "low",
        "mid",
        "high",
    ]
    server.ask("PUT", "type", {"column": "code", "kind": "number"})
    np.testing.assert_allclose(reproduced(server, server.run("n ~ code")).coef, cf.fit("n ~ code", table).coef)


def test_the_further_types_of_parquet_can_be_set_in_a_what_if(server, table):
    typed = table.assign(
        flag=table["flag"].astype(object).mask(table.index == 0, None),
        x=table["x"].map(lambda value: Decimal(f"{value:.3f}")),
        stay=pd.to_timedelta(table["code"], unit="D"),
    )
    server.upload("a.parquet", typed.to_parquet())
    model = server.run("n ~ flag + x", exposure="stay")
    expected = server.ask("POST", f"{model}/expected", {"flag": "True", "x": "0.5", "stay": "2.5"})
    fit = cf.fit("n ~ flag + x", table[1:], exposure="code")
    assert float(expected["estimate"]) == pytest.approx(fit.predict({"flag": True, "x": 0.5, "code": 2.5})[0], rel=1e-3)


def test_words_are_not_made_numbers(server, table):
    server.upload("a.csv", table)
    assert (
        "cannot be read as numbers" in server.send("PUT", "type", {"column": "group", "kind": "number"}).json["error"]
    )


@pytest.mark.parametrize("content", [b"", b"a,b\n", b"\0\1\2" * 99, b"a,b\n1,2\n1,2,3,4\n3,4\n", b"\x1f\x8bnot gzip"])
def test_a_bad_file_leaves_the_open_one_alone(server, content):
    server.ask("POST", "example", {"name": "warpbreaks"})
    state = server.upload("bad.csv", content)
    assert "bad.csv" in state["unread"]["error"]
    assert state["data"]["name"] == "warpbreaks"


def test_odd_columns_are_shown_and_do_not_spoil_the_others(server):
    state = server.upload("a.csv", b"n,a,a,empty,huge\n0,1,2,,inf\n3,4,5,,1\n1,2,2,,2\n")
    assert ["problem" in column for column in state["data"]["columns"]] == [False, True, True, False, False]
    assert server.download(server.run("n ~ 1"), "predictions.csv").decode("utf-8-sig").startswith("n,a,a,empty")


def test_a_model_is_listed_once_and_models_of_other_rows_are_not_compared(server, table):
    server.upload("a.csv", table)
    assert server.run("n ~ x") == server.run("n ~ x", family="auto", where="", cluster=[]) == "models/1"
    server.run("n ~ x", where="x > 0")
    assert "rows" in server.send("POST", "comparison", {"models": [1, 2]}).json["error"]
    assert [model["id"] for model in server.ask("DELETE", "models/2")["models"]] == [1]
    assert server.run("n ~ 1") == "models/3"


def test_a_tab_that_shows_other_data_cannot_run(server, table):
    stale = server.upload("a.csv", table)["data"]["source"]
    server.upload("b.csv", table)
    assert server.send("POST", "models", {"source": stale, "formula": "n ~ x", "options": {}}).status == 409


@pytest.mark.parametrize(
    "formula", ["n ~ 1", "n ~ x * group - 1", "n ~ -1 + x", "n ~ 0 + (x + code)^2", "n ~ x * flag * code - x:code"]
)
def test_a_formula_in_pieces_means_the_same(table, formula):
    terms = [term["text"] if term.get("removes") else f"+ {term['text']}" for term in pieces(formula, table)["terms"]]
    joined = f"n ~ {' '.join(terms).removeprefix('+ ') or 1}"
    pd.testing.assert_series_equal(cf.fit(joined, table).coef, cf.fit(formula, table).coef)


@pytest.mark.parametrize(
    ("message", "reworded"),
    [
        ('Use family="negbin".', "Use Family “Negative binomial”."),
        ("Leave them out with where=\"g != 'a'\".", "Leave them out with Filter “g != 'a'”."),
        ('Use decimal="," in cf.read (--decimal ",").', "Use the reading option Decimal mark “Comma”."),
        ("Model the counts with exposure=.", "Model the counts with Exposure."),
        ('No.\n\n    where="a"\n    ^', 'No.\n\n    where="a"\n    ^'),
    ],
)
def test_messages_name_the_controls(message, reworded):
    assert for_the_page(message) == reworded
