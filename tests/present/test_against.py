"""The counts against a predictor: the table and the picture hold pandas' numbers."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import countfit as cf
from countfit.cli import main


@pytest.fixture(scope="module")
def visits():
    generator, n = np.random.default_rng(2), 8_000
    frame = pd.DataFrame({"x": generator.normal(size=n), "t": generator.uniform(0.1, 3, n), "g": "$a^$"})
    frame.loc[:2, "g"], frame.loc[3:99, "g"] = "_rare", None
    frame["day"] = pd.Timestamp("2020") + pd.to_timedelta(generator.integers(0, 900, n), "D")
    return frame.assign(y=generator.poisson(frame.t * np.exp(frame.x) * generator.gamma(0.4, 2, n)))


def drawn(described):
    figure = described.plot()
    figure.draw_without_rendering()
    return figure.axes[0]


def test_boxes_and_lines_are_the_groups_quartiles_and_means():
    looms = cf.datasets.load("warpbreaks")
    ax = drawn(cf.describe(looms, "breaks", "wool", against="tension"))
    groups = looms.groupby(["wool", "tension"], observed=True).breaks.describe()
    assert_allclose([box.get_bbox().intervaly for box in ax.patches], groups[["25%", "75%"]])
    assert_allclose([line.get_ydata() for line in ax.lines], groups["mean"].unstack())
    assert [text.get_text() for text in ax.get_xticklabels()] == ["L", "M", "H"]
    assert sorted(ax.collections[-1].get_offsets()[:, 1].round()) == sorted(looms.breaks)


def test_a_sample_keeps_small_groups_and_the_highest_row(visits):
    ax = drawn(cf.describe(visits, "y", against="g"))
    x, y = ax.collections[-1].get_offsets().round().T
    assert (np.sum(x == 1), y.max(), ax.get_yscale()) == (3, visits.y.max(), "asinh")
    assert len(x) < 3_100
    assert [text.get_text() for text in ax.get_xticklabels()] == ["$a^$", "_rare", "(missing)"]
    assert_allclose(ax.lines[0].get_ydata(), visits.groupby("g", dropna=False).y.mean())


@pytest.mark.parametrize(("name", "edges"), [("x", [-1, 0.5]), ("day", ["2020-06-01", "2021-06-01"])])
def test_rates_are_pooled_within_bands(name, edges, visits):
    gappy = visits.assign(t=visits.t.mask(visits.index < 5).mask((visits.y == 0) & (visits.index > 7_900), 0))
    described = cf.describe(gappy, "y", against=name, bands=edges, exposure="2 * t")
    kept = gappy[gappy.t > 0]
    band = sum(kept[name] >= edge for edge in edges)
    sums = kept.groupby(band)[["y", "t"]].sum()
    rates = sums.y / (2 * sums.t)
    assert_allclose(described[["events", "exposure", "rate"]].T, [sums.y, 2 * sums.t, rates])
    assert_allclose(described["poisson_zeros"], np.exp(-2 * kept.t * band.map(rates)).groupby(band).sum())
    assert_allclose(drawn(described).lines[0].get_ydata(), rates)
    assert f"Left out: {len(gappy) - len(kept)} rows" in repr(described)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"outcome": None, "against": "x"}, "need outcome="),
        ({"against": ["x"]}, "against must name one column"),
        ({"against": "g", "by": "g"}, "both by and against"),
        ({"against": "g", "bands": 3}, "bands cuts"),
        ({"against": "nothing"}, "no value to draw"),
        ({"against": "x", "by": "eight"}, "7 can be told apart"),
        ({"by": "x"}, "goes in against="),
        ({"exposure": "x"}, "'x' must hold exposures"),
        ({"exposure": "eight"}, "no exposure, yet events"),
        ({"exposure": "nothing"}, "no exposure to any row"),
    ],
)
def test_refusals(options, words, visits):
    data = visits.assign(eight=visits.index % 8, nothing=np.nan)
    with pytest.raises(cf.CountfitError, match=words):
        cf.describe(data, **{"outcome": "y"} | options).plot()


@pytest.mark.parametrize(("typed", "bands"), [("3", 3), ("20,45.5", [20, 45.5]), ("40,", [40])])
def test_the_command_prints_the_same_table(typed, bands, capsys):
    options = {"outcome": "n_complaints", "against": "training_hours", "bands": typed, "exposure": "workload"}
    assert not main(["describe", "complaints", *(f"--{name}={value}" for name, value in options.items())])
    assert capsys.readouterr().out.strip() == repr(
        cf.describe(cf.datasets.load("complaints"), **options | {"bands": bands})
    )


@pytest.mark.parametrize("name", ["rows", "mean", "events", "exposure", "rate"])
def test_a_column_named_as_one_of_the_tables_gains_an_underscore(name):
    data = {name: ["no", "no", "yes"], "y": [1, 3, 8], "t": [1, 1, 2]}
    described = cf.describe(data, "y", against=name, exposure="t")
    assert described[name + "_"].tolist() == ["no", "yes"]
    assert described[["rows", "mean", "events", "exposure", "rate"]].to_numpy().tolist() == [
        [2, 2, 4, 2, 2],
        [1, 8, 8, 2, 4],
    ]
    assert name + "_" not in repr(described) + drawn(described).get_xlabel()


def test_rows_that_are_not_shown_are_counted():
    described = cf.describe({"y": [None, 1, 2, 3, 4], "x": [1, None, np.inf, 2, 3]}, "y", against="x", bands=[2.5])
    ax = drawn(described)
    assert "Left out: 1 row without a count." in repr(described)
    assert "not drawn: 2 rows" in ax.get_xlabel()
    assert "sample" not in ax.texts[0].get_text()


@pytest.mark.parametrize("x", [np.linspace(2e8, 9e8, 30), np.geomspace(1e5, 5e7, 30) ** np.linspace(0.9, 1.1, 30)])
def test_ticks_are_whole_counts_and_do_not_collide(x):
    ax = drawn(cf.describe({"y": 0, "x": x}, "y", against="x"))
    low, high = ax.get_ylim()
    assert [tick for tick in ax.get_yticks() if low <= tick <= high] == [0]
    boxes = [text.get_window_extent() for text in ax.get_xticklabels() if not text.get_rotation()]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
