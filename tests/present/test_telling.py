"""Prose, plots and the report: right numbers, users' text as text, and no single row."""

import io
import re
from html import unescape
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from numpy.testing import assert_allclose
from scipy import stats
from support import assert_mentions, changed, refusal, simulated

import countfit as cf
from countfit.present import report

KINDS = ["coefficients", "frequencies", "rootogram", "residuals", "qq", "variance", "influence"]
TWO_TEAMS = {"days": [2, 4, 6, 4] * 25 + [3, 6, 9, 6] * 25, "team": ["a"] * 100 + ["b"] * 100}


def test_prose_gives_the_percent_its_interval_and_the_baseline():
    text = cf.fit("days ~ team", TWO_TEAMS, family="poisson").explain()
    low, high = 100 * (1.5 * np.exp(np.array([-1.96, 1.96]) * np.sqrt(1 / 400 + 1 / 600)) - 1)
    assert_mentions(text, "associated with 50% more days", f"{low:.0f}% to {high:.0f}% more", "6.00 against 4.00")
    assert not re.search("cause|leads to|no effect", text)


def test_a_wide_interval_is_not_read_as_no_difference():
    text = cf.fit("y ~ g", {"y": [1, 5, 2, 4, 3, 3], "g": list("aaabbb")}).explain()
    assert_mentions(text, "not evidence that the two are alike")


def test_a_narrow_interval_has_two_ends():
    text = cf.fit("days ~ team", TWO_TEAMS | {"n": [100_000] * 200}, family="poisson", freq="n").explain()
    low, high = re.search(r"interval (\S+) to (\S+)", text).groups()
    assert float(low[:-1]) < 50 < float(high[:-1])


def test_dates_and_durations_read_as_such(data):
    data = data.assign(on=pd.date_range("2020-01-01", periods=len(data)), wait=pd.to_timedelta(data.z, unit="D"))
    text = cf.fit("y ~ on + wait", data).explain()
    assert_mentions(text, "on = 2020-", " days rather than")
    assert "curve" not in text


def test_prose_tells_interactions_by_level_and_both_parts(data):
    assert_mentions(cf.fit("y ~ x * h", data).explain(), "Where h is u", "Where h is v")
    assert_mentions(cf.fit("y ~ x", data, zeros="hurdle").explain(), "Among rows with events", "at least one event")


def test_a_map_is_told_in_words_and_a_report_keeps_one_level():
    ring = [[(area - 1) % 20, (area + 1) % 20] for area in range(20)]
    fit = cf.fit("y ~ 1", {"y": [2, 3, 5, 9, 14, 20, 15, 8, 4, 1] * 2}, family="poisson", neighbours=ring)
    assert_mentions(fit.explain(), "a typical area.", "19 in 20 areas")
    labels = [ax.get_xlabel() for ax in report._diagnostics(fit._fitted, 0.8)]
    assert [text for text in labels if "interval" in text] == ["Effect on the scale of the link, with 80% interval"]


def test_plots_show_the_fits_numbers():
    fit = cf.fit("days ~ team", TWO_TEAMS, family="poisson")
    assert_allclose(fit.plot("effect", variable="team").axes[0].lines[0].get_ydata(), [4, 6])
    assert_allclose(fit.plot("coefficients").axes[0].lines[1].get_xdata(), [1.5])
    heights = [bar.get_height() for bar in fit.plot("frequencies").axes[0].patches]
    assert heights[:10] == list(np.bincount(TWO_TEAMS["days"]))
    assert_mentions(refusal(fit.plot, "effect"), 'variable="team"')


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_fits_share_a_plot_of_frequencies():
    truncated = cf.fit("days ~ team", TWO_TEAMS, family="poisson", zeros="truncated")
    flat = truncated.refit("days ~ 1", zeros=None)
    ax = truncated.plot("frequencies", against={"Flat": flat}).axes[0]
    assert legend_of(ax) == ["Observed", "Zero-truncated Poisson", "Flat"]
    assert [line.get_xdata()[0] for line in ax.lines] == [1, 0]
    assert_allclose(ax.lines[1].get_ydata()[:10], 200 * stats.poisson.pmf(range(10), 5))
    assert len(set(legend_of(flat.plot("frequencies", against=[flat]).axes[0]))) == 3
    assert_mentions(refusal(flat.plot, "qq", against=flat), "frequencies")
    assert_mentions(refusal(flat.plot, "frequencies", against=flat.refit(where="days > 2")), "different rows")


def test_a_description_draws_the_shares_of_each_group():
    ax = cf.describe(TWO_TEAMS, "days", by="team").plot().axes[0]
    shares = [{bar.get_center()[0]: bar.get_height() for bar in bars if bar.get_height()} for bars in ax.containers]
    assert_allclose(list(shares[1].items()), [(3, 0.25), (6, 0.5), (9, 0.25)])
    assert [text.get_text() for text in ax.texts] == ["a (100 rows)", "b (100 rows)"]
    assert_mentions(refusal(cf.describe({"team": ["a", "b"]}).plot), "outcome=")


def test_names_of_points_that_coincide_stay_apart():
    counts = [30, 30, 30, *[4, 5, 6] * 10]
    influence = cf.fit("y ~ 1", {"y": counts}, family="poisson").plot("influence")
    for figure in (influence, cf.rates.funnel(counts, range(100, 133), family="poisson").plot()):
        figure.draw_without_rendering()
        boxes = [Text.get_window_extent(text) for text in figure.axes[0].texts]
        assert len(boxes) == 3
        assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


@pytest.mark.parametrize("unit", ["s", "ns"])
def test_durations_are_drawn_and_set_in_days(unit):
    data = simulated(60).assign(days=np.arange(60) / 4)
    numbers = cf.fit("y ~ days + x", data)
    spans = cf.fit("y ~ days + x", data.assign(days=pd.to_timedelta(data.days, "D").dt.as_unit(unit)))
    for options in ({"variable": "days"}, {"variable": "x", "by": "days"}):
        lines = [fit.plot("effect", **options).axes[0].lines[0].get_xydata() for fit in (spans, numbers)]
        assert_allclose(*lines)
    for value in (pd.Timedelta(days=3), np.timedelta64(3, "D").astype(f"m8[{unit}]")):
        assert_allclose(spans.margins(at={"days": [value]}).estimate, numbers.margins(at={"days": [3]}).estimate)


def test_dates_are_drawn_as_dates():
    data = simulated(60).assign(day=pd.to_datetime(["2020-01-01", "2021-06-01"] * 30))
    fit = cf.fit("y ~ x + day", data)
    assert legend_of(fit.plot("effect", variable="x", by="day").axes[0]) == ["2020-01-01", "2021-06-01"]
    assert fit.plot("effect", variable="day").axes[0].get_xticklabels()[0].get_text() == "2020-01-01"


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ ns(z, 3) * h", {"weights": "w", "exposure": "t"}),
        ("y ~ x + g", {"zeros": "inflated", "freq": "f"}),
        ("y ~ cut(z, 3)", {"trials": 100}),
        ("I(y > 4) ~ x", {"cluster": "z"}),
        ("I(y * (g != 'a')) ~ g + x + I(2 * x)", {"family": "quasipoisson"}),
        ("y ~ 1", {"family": "compoisson"}),
    ],
)
def test_any_model_is_checked_told_and_drawn(formula, options):
    fit = cf.fit(formula, simulated(120), **options)
    assert set(fit.findings) <= set(fit.check())
    assert not re.search(r"\bnan\b|\binf\b|n/a", fit.explain())
    assert all(fit.plot(kind).axes[0].has_data() for kind in KINDS)


@pytest.fixture(scope="module")
def hostile():
    data = changed(changed(simulated(theta=None), "y", [7], 90), "x", [3, 4, 5, 6], np.nan)
    data = data.assign(g=data.g.map({"a": "$x_{$", "b": "<script>alert(1)</script>", "c": "_c"}))
    data.index = [f"person{number}" for number in data.index]
    return cf.fit("`$y_{$` ~ x * `<script>`", data.rename(columns={"y": "$y_{$", "g": "<script>"}), family="poisson")


def test_the_report_is_self_contained_and_names_no_row(hostile, tmp_path):
    page = hostile.report(tmp_path / "report.html").read_text(encoding="utf-8")
    text = re.sub(r'src="data:[^"]*"', "", page)
    assert_mentions(refusal(hostile.report, tmp_path / "report.pdf"), ".html")
    assert "person7" in str(hostile.check())
    assert not re.search("person|<script|https?:|src=", text)
    assert_mentions(unescape(text), "<script>alert(1)</script>", "$x_{$", "(influential)", "unusual rows", "Methods")


def test_names_are_drawn_as_they_are(hostile):
    figure = hostile.plot("effect", variable="x", by="<script>")
    figure.savefig(io.BytesIO())
    assert {text.get_text() for text in figure.axes[0].get_legend().get_texts()} >= {"$x_{$", "_c"}


def test_the_report_withholds_the_readers_rows_and_its_code_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = ["name,y", *(f"p{row},{row % 5}" for row in range(20)), "Total,40"]
    (tmp_path / "staff.csv").write_text("\n".join(lines))
    fit = cf.fit("y ~ 1", "staff.csv")
    page = fit.report_html()
    assert "row 22" in str(fit.findings[-1])
    assert "row 22" not in page
    exec(unescape(re.search("<pre>(.*)</pre>", page, re.DOTALL)[1]), names := {})
    assert_allclose(names["fit"].coef, np.log(2))


def test_a_wide_model_draws_its_effect_from_fewer_values():
    generator = np.random.default_rng(0)
    table = {f"x{place}": generator.normal(size=400) for place in range(101)}
    fit = cf.fit("y ~ .", table | {"y": generator.poisson(np.exp(1 + 0.5 * table["x0"]))}, family="poisson")
    x, y = fit.plot("effect", variable="x0").axes[0].lines[0].get_data()
    assert len(x) < 20
    assert y == pytest.approx([fit.predict(table | {"x0": np.full(400, value)}).mean() for value in x])
