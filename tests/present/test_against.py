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


def test_the_command_prints_the_same_table(capsys):
    options = {"outcome": "n_complaints", "against": "training_hours", "bands": 3, "exposure": "workload"}
    assert not main(["describe", "complaints", *(f"--{name}={value}" for name, value in options.items())])
    assert capsys.readouterr().out.strip() == repr(cf.describe(cf.datasets.load("complaints"), **options))
