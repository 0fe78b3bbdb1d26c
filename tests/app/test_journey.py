"""The whole journey in Chromium. The numbers on the page are checked against the library, called directly."""

import runpy
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import countfit as cf

COMPLAINTS = "n_complaints ~ experience + workload + shift + remote"


def step(page, name):
    page.get_by_role("navigation").get_by_role("link", name=name).click()
    expect(page).to_have_title(f"{name} · countfit")


def choose_file(page, name, content):
    page.set_input_files("#file", {"name": name, "mimeType": "text/csv", "buffer": content})


def open_complaints(page):
    page.get_by_role("button", name="complaints").click()
    page.get_by_role("link", name="Build a model").click()


def run(page, formula=None):
    if formula:
        page.fill("#formula", formula)
    page.click("#run")
    expect(page.locator("#table table").first).to_be_visible()


def assert_table_is(page, fit, exponentiate=True):
    cells = [row.locator("td").all_inner_texts() for row in page.locator("#table tbody tr").all()]
    shown = [[float(each.replace(",", "")) for each in (row[0], *row[1].split(" to "))] for row in cells]
    np.testing.assert_allclose(shown, fit.tidy(exponentiate)[["estimate", "conf_low", "conf_high"]], rtol=5e-3)


def download(page, name, folder):
    with page.expect_download() as waiting:
        page.click(f"[data-file='{name}']")
    waiting.value.save_as(path := folder / waiting.value.suggested_filename)
    return path


def test_the_complaints_data_from_the_example_to_the_downloads(page, tmp_path):
    data = cf.datasets.load("complaints")
    open_complaints(page)
    expect(page.get_by_label("Outcome")).to_have_value("n_complaints")
    counts = data["n_complaints"]
    expect(page.locator("#spread dl")).to_contain_text(f"Mean{counts.mean():.2f}Variance{counts.var():.1f}")
    expect(page.locator("#spread tbody td").first).to_have_text(str((counts == 0).sum()))

    for name in ("experience", "workload", "shift", "remote"):
        page.get_by_label(name, exact=True).check()
    expect(page.locator("#formula")).to_have_value(COMPLAINTS)
    page.get_by_label("Reference for shift").select_option("Night")
    page.get_by_label("Family").select_option("poisson")
    run(page)
    poisson = cf.fit(COMPLAINTS, data, family="poisson", reference={"shift": "Night"})
    assert_table_is(page, poisson)
    expect(page.locator("#answer")).to_contain_text(poisson.explain().split("\n\n")[1])
    expect(page.locator(".summary")).to_contain_text(f"{poisson.glance()['aic']:,.1f}")
    expect(page.locator("[data-code=excess_zeros]")).to_be_visible()

    page.locator("[data-code=overdispersion]").get_by_role("button", name="Negative binomial").click()
    expect(page.locator("h1")).to_have_text("Negative binomial regression of n_complaints")
    expect(page.locator("figure img")).to_have_count(8)
    assert all(page.locator("figure img").evaluate_all("all => all.map(image => image.naturalWidth)"))
    negbin = poisson.refit(family="negbin")
    assert_table_is(page, negbin)
    page.get_by_label("Coefficients", exact=True).check()
    assert_table_is(page, negbin, exponentiate=False)
    page.get_by_role("radio", name="Rate ratios").check()

    step(page, "What if")
    page.get_by_label("experience").fill("2")
    page.get_by_label("workload").fill("130")
    page.get_by_label("shift").select_option("Evening")
    page.get_by_label("remote").select_option("Yes")
    row = {"experience": 2, "workload": 130, "shift": "Evening", "remote": "Yes"}
    expect(page.locator(".estimate strong")).to_have_text(f"{negbin.predict(row)[0]:.4g}")
    expect(page.get_by_text("extrapolation")).to_have_count(1)
    page.get_by_label("workload").fill("60")
    row["workload"] = 60
    mean, low, high = negbin.predict_interval(row).iloc[0]
    expect(page.locator(".estimate")).to_have_text(f"{mean:.3f}95% interval {low:.3f} to {high:.3f}")
    chances = [f"{negbin.distribution(row).pmf(count)[0]:.1%}" for count in range(3)]
    assert page.locator("#expected td").all_inner_texts()[:3] == chances
    page.get_by_label("workload").fill("")
    expect(page.locator("[aria-invalid]")).to_have_id("input-1")

    step(page, "Compare")
    expect(page.locator("#comparison")).to_contain_text(repr(cf.anova(poisson, negbin)))
    expect(page.locator("#comparison")).to_contain_text(cf.compare(poisson, negbin).loc["experience", "Model 2"])

    step(page, "Download")
    assert "Negative binomial regression" in download(page, "report.html", tmp_path).read_text(encoding="utf-8")
    with ZipFile(download(page, "table.xlsx", tmp_path)) as book:
        assert f"<v>{np.exp(negbin.coef['experience']):.3}</v>" in book.read("xl/worksheets/sheet1.xml").decode()
    np.testing.assert_allclose(pd.read_csv(download(page, "predictions.csv", tmp_path))["predicted"], negbin.predict())
    np.testing.assert_allclose(cf.load(download(page, "model.json", tmp_path), data).predict(), negbin.predict())
    again = runpy.run_path(str(download(page, "code.py", tmp_path)))["fit"]
    assert again.table().to_csv().encode("utf-8-sig") == download(page, "table.csv", tmp_path).read_bytes()


def test_a_dropped_semicolon_file_with_a_title_row(page, wards, tmp_path, monkeypatch):
    clean, content = wards
    dropped = page.evaluate_handle(
        """bytes => {
            const dropped = new DataTransfer();
            dropped.items.add(new File([new Uint8Array(bytes)], "wards.csv"));
            return dropped;
        }""",
        list(content),
    )
    page.dispatch_event(".drop", "drop", {"dataTransfer": dropped})
    expect(page.locator("dl.inline")).to_contain_text("Row of names3SeparatorSemicolonDecimal markComma")
    expect(page.locator(".preview tbody td").nth(1)).to_have_text(str(clean["Bed days"][0]))
    page.get_by_label("Type of Staff").select_option("number")
    expect(page.get_by_text("Now missing in 1 row: '<2'.")).to_be_visible()
    page.get_by_label("Type of Floor").select_option("category")
    expect(page.get_by_role("cell", name="1, 2, 3")).to_be_visible()

    step(page, "Model")
    page.get_by_label("Outcome").select_option("Falls")
    for name in ("Ward", "Staff", "Floor", "Ward \N{MULTIPLICATION SIGN} Staff"):
        page.get_by_label(name, exact=True).check()
    page.get_by_label("Reference for Ward").select_option("Süd")
    page.get_by_label("Reference for Floor").select_option("2")
    page.get_by_label("Exposure").select_option("Bed days")
    page.click("#add-condition")
    page.get_by_label("Column of condition 1").select_option("Bed days")
    page.click("#run")
    expect(page.locator(".filter").get_by_role("alert")).to_contain_text("Give condition 1 a value")
    page.get_by_label("Value of condition 1").fill("1000")
    page.click("#add-condition")
    page.get_by_label("Column of condition 2").select_option("Floor")
    page.get_by_label("Comparison of condition 2").select_option("!=")
    run(page)
    fit = cf.fit(
        "Falls ~ Ward * Staff + Floor",
        clean[(clean["Bed days"] >= 1000) & (clean["Floor"] != 1)],
        exposure="Bed days",
        reference={"Ward": "Süd", "Floor": 2},
    )
    assert_table_is(page, fit)

    step(page, "What if")
    expect(page.get_by_label("Floor").locator("option")).to_have_text(["2", "3"])
    page.get_by_label("Floor").select_option("3")
    page.get_by_label("Ward").select_option("Ost")
    page.get_by_label("Staff").fill("5")
    page.get_by_label("Bed days").fill("1200")
    row = {"Floor": 3, "Ward": "Ost", "Staff": 5, "Bed days": 1200}
    expect(page.locator(".estimate strong")).to_have_text(f"{fit.predict(row)[0]:.3f}")

    step(page, "Model")
    page.get_by_label("Ward \N{MULTIPLICATION SIGN} Staff").uncheck()
    run(page)
    step(page, "Compare")
    expect(page.locator("#comparison")).to_contain_text(repr(cf.anova(fit.refit("Falls ~ Ward + Staff + Floor"), fit)))
    page.get_by_role("button", name="Results of Model 1").click()
    step(page, "Download")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "wards.csv").write_bytes(content)
    pd.testing.assert_frame_equal(runpy.run_path(str(download(page, "code.py", tmp_path)))["fit"].tidy(), fit.tidy())


def test_a_reload_loses_nothing(page):
    open_complaints(page)
    run(page, COMPLAINTS)
    page.get_by_label("Coefficients", exact=True).check()
    table = page.inner_text("#table")
    page.reload()
    expect(page.locator("#table")).to_have_text(table, use_inner_text=True)
    step(page, "What if")
    page.get_by_label("workload").fill("99")
    page.reload()
    expect(page.get_by_label("workload")).to_have_value("99")
    step(page, "Model")
    page.get_by_label("training_hours", exact=True).check()
    page.fill("#where", "workload > 5")
    page.reload()
    expect(page.locator("#formula")).to_have_value(COMPLAINTS + " + training_hours")
    expect(page.locator("#where")).to_have_value("workload > 5")
    assert page.evaluate("localStorage.length + sessionStorage.length + document.cookie.length") == 0


def test_the_controls_follow_an_edited_formula(page):
    open_complaints(page)
    page.fill("#formula", "n_complaints ~ Shift * remote + log(workload)")
    expect(page.get_by_label("shift \N{MULTIPLICATION SIGN} remote")).to_be_checked()
    page.get_by_label("remote", exact=True).uncheck()
    expect(page.locator("#formula")).to_have_value("n_complaints ~ shift + log(workload)")
    page.get_by_role("button", name="Remove log(workload)").click()
    page.locator("summary").click()
    page.select_option("#zeros", "hurdle")
    page.uncheck("#same-zero")
    page.locator("#zero-terms").get_by_label("workload").check()
    run(page)
    assert_table_is(
        page, cf.fit("n_complaints ~ shift | shift + workload", cf.datasets.load("complaints"), zeros="hurdle")
    )


@pytest.mark.parametrize(
    ("control", "formula", "options"),
    [("Random effect", "count ~ 1 + (1 | spray)", {}), ("Fixed effects", "count ~ 1", {"absorb": ["spray"]})],
)
def test_grouping(page, control, formula, options):
    page.get_by_role("button", name="insectsprays").click()
    step(page, "Model")
    page.locator("summary").click()
    page.get_by_label(control, exact=True).select_option("spray")
    page.get_by_label("Family").select_option("poisson")
    page.click("#run")
    fit = cf.fit(formula, cf.datasets.load("insectsprays"), family="poisson", **options)
    expect(page.locator(".summary")).to_contain_text(f"{fit.glance()['aic']:,.1f}")
    step(page, "What if")
    page.get_by_label("spray", exact=True).select_option("C")
    expect(page.locator(".estimate strong")).to_have_text(f"{fit.predict({'spray': 'C'})[0]:.3f}")


def test_a_failed_fit_shows_its_reason_beside_the_field_and_can_be_mended(page):
    open_complaints(page)
    page.fill("#formula", "n_complaints ~ workloud")
    page.click("#run")
    expect(page.locator(".field:has(#formula)").get_by_role("alert")).to_contain_text("Did you mean 'workload'?")
    page.fill("#formula", "n_complaints ~ workload")
    page.get_by_label("Exposure").select_option("experience")
    page.click("#run")
    expect(page.locator(".field:has(#exposure)").get_by_role("alert")).to_contain_text("experience")
    expect(page.locator("#exposure")).to_be_focused()
    page.get_by_label("Exposure").select_option("")
    run(page)


def test_a_bad_file_says_why_and_costs_nothing(page):
    page.get_by_role("button", name="warpbreaks").click()
    expect(page.locator("h1")).to_have_text("warpbreaks")
    choose_file(page, "photo.xlsx", b"PK\3\4" + bytes(range(256)))
    expect(page.get_by_role("alert")).to_contain_text("photo.xlsx cannot be read as a table")
    page.get_by_role("button", name="Back to warpbreaks").click()
    expect(page.locator("h1")).to_have_text("warpbreaks")

    choose_file(page, "doses.csv", b"dose;name\n1.250;a\n2.310;b\n")
    expect(page.get_by_role("alert")).to_contain_text("Decimal mark “Point”")
    page.get_by_label("Decimal mark").select_option(".")
    page.get_by_role("button", name="Read again").click()
    expect(page.locator(".preview tbody td").first).to_have_text("1.25")
    step(page, "Model")
    expect(page.get_by_text("No column looks like a count")).to_be_visible()
    page.click("#run")
    expect(page.locator("#outcome")).to_be_focused()


def test_a_long_fit_shows_progress_through_a_reload_and_can_be_stopped(page, server):
    server.ask("POST", "example", {"name": "complaints"})
    page.reload()
    step(page, "Model")
    endless = {"family": "negbin", "cov": "bootstrap", "replicates": 1_000_000}
    draft = server.ask("GET", "state")["draft"]
    draft["form"] |= {"formula": COMPLAINTS, "options": endless}
    server.ask("PUT", "draft", draft | {"saved": draft["saved"] + 60_000})
    page.reload()
    page.click("#run")
    expect(page.locator("#progress")).to_contain_text("Fitting 376 rows")
    page.reload()
    page.get_by_role("button", name="Stop").click()
    expect(page.get_by_role("alert")).to_have_text("Stopped. Nothing has changed.")
    page.locator("summary").click()
    page.select_option("#cov", "")
    run(page)


def test_text_from_the_data_stays_text_on_every_screen_and_fits_a_phone(page):
    markup, long = "<img src=x onerror=alert(1)>", "a_very_long_name_" * 5
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"<b>n</b>": rng.poisson(3, 60), markup: ["<script>1</script>", "it's $x$"] * 30})
    table = table.assign(**{long: rng.normal(size=60), "__proto__": ["constructor", "b", "c"] * 20})
    page.set_viewport_size({"width": 360, "height": 700})
    choose_file(page, "<i>a.csv", table.to_csv(index=False).encode())
    step(page, "Model")
    page.get_by_label(markup, exact=True).check()
    run(page)
    expect(page.locator("#table")).to_contain_text(": it's $x$ vs <script>1</script>")
    step(page, "Model")
    page.get_by_label(long, exact=True).check()
    page.get_by_label("__proto__", exact=True).check()
    page.get_by_label("Reference for __proto__").select_option("c")
    run(page)
    expect(page.locator("#table")).to_contain_text("__proto__: constructor vs c")
    for name in ("Data", "Model", "Results", "What if", "Compare", "Download"):
        step(page, name)
        expect(page.locator(".waiting")).to_have_count(0)
        expect(page.locator("main")).to_contain_text(markup)
        expect(page.locator("body :is(script, b, i, img[src=x], [role=alert])")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, name


def test_the_keyboard_alone_reaches_results(page):
    def press_on(target, key):
        expect(target).to_be_visible()
        for _ in range(60):
            page.keyboard.press("Tab")
            if target.evaluate("element => element === document.activeElement"):
                return page.keyboard.press(key)
        pytest.fail(f"Tab never reaches {target}")

    press_on(page.get_by_role("button", name="insectsprays"), "Enter")
    press_on(page.get_by_role("link", name="Build a model"), "Enter")
    press_on(page.get_by_label("spray", exact=True), "Space")
    expect(page.get_by_label("spray", exact=True)).to_be_focused()
    press_on(page.locator("#run"), "Enter")
    expect(page.locator("#table")).to_be_visible()
    expect(page.locator("h1")).to_be_focused()
    assert_table_is(page, cf.fit("count ~ spray", cf.datasets.load("insectsprays")))


def test_closing_forgets_the_data_and_the_models(page, server):
    open_complaints(page)
    run(page, COMPLAINTS)
    step(page, "Data")
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Close the data").click()
    expect(page.locator("h1")).to_have_text("Regression on counts")
    state = server.ask("GET", "state")
    assert (state["data"], state["models"]) == (None, [])
