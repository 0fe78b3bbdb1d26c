"""What sits under More, from its controls to the downloaded code; and tables with very many columns."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from playwright.sync_api import expect

import countfit as cf


@pytest.fixture
def panel():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"clinic": np.repeat(np.arange(100, 120), 6), "year": np.tile(np.arange(2018, 2024), 20)})
    table["region"], table["age"] = np.repeat(list("NS") * 10, 6), rng.integers(20, 80, 120)
    table["visits"] = rng.poisson(np.exp(1 + np.repeat(rng.normal(0, 0.6, 20), 6) + 0.01 * table["age"]))
    return table


def step(page, name):
    page.get_by_role("navigation").get_by_role("link", name=name).click()
    expect(page).to_have_title(f"{name} · countfit")


def open_more(page, server, table):
    server.upload("panel.csv", table)
    page.reload()
    step(page, "Model")
    page.fill("#formula", "visits ~ age")
    expect(page.get_by_label("age", exact=True)).to_be_checked()
    page.get_by_text("More", exact=False).first.click()


def downloaded_fit(server, number, table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table.to_csv("panel.csv", index=False)
    exec(server.download(f"models/{number}", "code.py"), scope := {})
    return scope["fit"]


def test_random_and_fixed_effects_from_their_menus_to_the_code(page, server, panel, tmp_path, monkeypatch):
    open_more(page, server, panel)
    page.get_by_label("Random effect").select_option("clinic")
    page.click("#run")
    mixed = cf.fit("visits ~ age + (1 | clinic)", panel)
    expect(page.locator("#effect option")).to_have_text(["age"])
    expect(page.locator("[data-plot=random_effects] img")).to_be_visible()

    step(page, "What if")
    page.get_by_label("age").fill("50")
    expect(page.locator(".estimate strong")).to_have_text(f"{mixed.predict({'age': 50}, random=False)[0]:#.4g}")
    page.get_by_label("clinic").select_option("107")
    expect(page.locator(".estimate strong")).to_have_text(f"{mixed.predict({'age': 50, 'clinic': 107})[0]:#.4g}")

    step(page, "Model")
    page.get_by_label("Random effect").select_option("")
    page.locator("#absorb").select_option("clinic")
    page.click("#run")
    expect(page.locator("#answer")).to_contain_text("within the same clinic")
    absorbed = cf.fit("visits ~ age", panel, absorb=["clinic"])
    step(page, "Compare")
    for cell in cf.compare(mixed, absorbed).loc["age"]:
        expect(page.locator("#comparison")).to_contain_text(cell)
    for number, fit in enumerate((mixed, absorbed), 1):
        assert_frame_equal(downloaded_fit(server, number, panel, tmp_path, monkeypatch).tidy(), fit.tidy())


def test_options_appear_with_the_choice_that_needs_them_and_go_with_it(page, server, panel, tmp_path, monkeypatch):
    open_more(page, server, panel)
    expect(page.locator("#theta, #dispersion, #lags, #replicates, #seed")).to_have_count(0)
    page.select_option("#family", "negbin")
    page.select_option("#cov", "bootstrap")
    for name, text in {"theta": "2.5", "replicates": "many", "seed": "0"}.items():
        page.fill(f"#{name}", text)
    page.click("#run")
    expect(page.locator("[aria-invalid]")).to_have_id("replicates")
    page.fill("#replicates", "20")
    page.click("#run")
    expect(page.locator("#answer")).to_be_visible()
    fit = cf.fit("visits ~ age", panel, family="negbin", theta=2.5, cov="bootstrap", replicates=20, seed=0)
    assert_frame_equal(downloaded_fit(server, 1, panel, tmp_path, monkeypatch).tidy(), fit.tidy())

    step(page, "Model")
    page.select_option("#family", "negbin1")
    page.select_option("#cov", "HAC")
    page.select_option("#time", "year")
    page.fill("#lags", "0")
    page.fill("#dispersion", "~ region")
    page.click("#run")
    expect(page.locator("#answer")).to_be_visible()
    options = {"family": "negbin1", "cov": "HAC", "time": "year", "lags": 0, "dispersion": "~ region"}
    assert server.ask("GET", "state")["models"][-1]["options"] == options


@pytest.mark.parametrize(
    ("options", "field"),
    [
        ({"theta": -1}, "theta"),
        ({"family": "negbin", "dispersion": "~ typo"}, "dispersion"),
        ({"cov": "HAC", "time": "year", "lags": 99}, "lags"),
        ({"cov": "bootstrap", "seed": 1.5}, "seed"),
    ],
)
def test_a_typed_option_is_faulted_beside_its_field(server, panel, options, field):
    server.upload("panel.csv", panel)
    assert server.send("POST", "models", {"formula": "visits ~ age", "options": options}).json["field"] == field


def test_what_if_starts_from_groups_that_occur_together(server, panel):
    # The commonest region is never seen in the commonest year.
    is_kept = np.where(panel["region"] == "N", panel["year"] != 2018, panel["year"] == 2018)
    table = pd.concat([panel[is_kept], panel[is_kept & (panel["year"] == 2018)]])
    server.upload("panel.csv", table)
    answer = server.ask("POST", server.run("visits ~ age", absorb=["region:year"]) + "/expected", {"age": 50})
    fit = cf.fit("visits ~ age", table, absorb=["region:year"])
    assert float(answer["estimate"]) == pytest.approx(fit.predict({"age": 50, "region": "S", "year": 2018}), rel=1e-3)


@pytest.mark.parametrize(
    ("given", "field"), [({"clinic": "101"}, "year"), ({"clinic": "999", "year": "2019"}, "clinic")]
)
def test_what_if_never_swaps_a_group_for_a_typical_one(server, panel, given, field):
    server.upload("panel.csv", panel)
    model = server.run("visits ~ (1 + age || clinic) + (1 | year)", family="poisson")
    assert server.send("POST", f"{model}/expected", given).json["field"] == field


def test_any_column_of_a_wide_table_can_be_found_and_retyped(page, server):
    server.upload("wide.csv", pd.DataFrame(np.random.default_rng(0).poisson(3, (20, 300))).add_prefix("c"))
    page.reload()
    expect(page.get_by_text("And 200 more")).to_be_visible()
    page.get_by_label("Find a column").fill("C299")
    page.get_by_label("Type of c299").select_option("category")
    expect(page.locator(".columns tbody")).not_to_contain_text("mean")
    assert server.ask("GET", "state")["data"]["columns"][-1]["kind"] == "category"
