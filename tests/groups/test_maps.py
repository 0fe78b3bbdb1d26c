"""The spatial random effect against dense algebra and simulation."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from support import assert_mentions, codes, fit_refusal

import countfit as cf
from countfit.cli import main
from countfit.structures.random import RandomDesign


def county_map(seed=0, side=16, share=0.85, sd=0.6):
    """A grid cut in two, with an island in a corner."""
    rng, n = np.random.default_rng(seed), side * side
    row, column = np.divmod(np.arange(n), side)
    touching = (abs(row - row[:, None]) + abs(column - column[:, None]) == 1) & ((row < 5) == (row[:, None] < 5))
    touching[0], touching[:, 0] = False, False
    laplacian = np.diag(touching.sum(axis=1)) - touching
    effect = sd * np.linalg.solve(np.linalg.cholesky(share * laplacian + (1 - share) * np.eye(n)).T, rng.normal(size=n))
    data = pd.DataFrame(
        {"x": rng.normal(size=n), "people": rng.uniform(1, 8, n), "name": [f"c{area}" for area in range(n)]}
    )
    data["rate"] = np.exp(0.5 + 0.3 * data.x + effect)
    return (
        data.assign(y=rng.poisson(data.people * data.rate)),
        [np.flatnonzero(each).tolist() for each in touching],
        laplacian,
    )


def typical_sd(laplacian, share):
    """Of an area's effect about the map's mean, for a scale of 1."""
    n = len(laplacian)
    centring = np.eye(n) - 1 / n
    return np.sqrt(
        stats.gmean((centring @ np.linalg.inv(share * laplacian + (1 - share) * np.eye(n)) @ centring).diagonal())
    )


def fit_map(data, neighbours, **options):
    return cf.fit("y ~ x", data, family="poisson", exposure="people", neighbours=neighbours, **options)


def test_the_fit_is_the_maximum_of_laplaces_value():
    data, neighbours, laplacian = county_map(side=18)
    fit = fit_map(data, neighbours)

    def loglik(intercept, slope, sd, share):
        scale = sd / typical_sd(laplacian, share)
        precision, b = (share * laplacian + (1 - share) * np.eye(len(data))) / scale**2, np.zeros(len(data))
        for _ in range(12):
            mean = (data.people * np.exp(intercept + slope * data.x + b)).to_numpy()
            b += np.linalg.solve(np.diag(mean) + precision, data.y - mean - precision @ b).clip(-1, 1)
        ratio = np.linalg.slogdet(precision)[1] - np.linalg.slogdet(np.diag(mean) + precision)[1]
        return stats.poisson.logpmf(data.y, mean).sum() - b @ precision @ b / 2 + ratio / 2

    point = np.array([*fit.coef, *fit.variance_components().loc[0, ["sd", "spatial_share"]]], dtype=float)
    assert fit.glance()["loglik"] == pytest.approx(loglik(*point), abs=1e-6)
    assert_allclose([(loglik(*point + move) - loglik(*point - move)) / 2e-5 for move in 1e-5 * np.eye(4)], 0, atol=2e-3)


def test_parameters_are_recovered_and_smoothed_rates_cover():
    found = []
    for seed in range(25):
        data, neighbours, laplacian = county_map(seed)
        fit = fit_map(data, neighbours)
        rates, variance = fit.smoothed_rates(), fit.variance_components().iloc[0]
        errors = [((rates[name] - data.rate) ** 2).mean() for name in ("estimate", "raw")]
        covered = ((rates.low < data.rate) & (data.rate < rates.high)).mean()
        sd, averaged = 0.6 * typical_sd(laplacian, 0.85), fit.margins(random="average")["estimate"][0] / data.y.mean()
        found.append(
            [
                fit.coef["x"],
                variance["sd"] / sd,
                variance["spatial_share"],
                covered,
                errors[0] < errors[1],
                averaged,
                variance.conf_low < sd < variance.conf_high,
            ]
        )
    errors = np.abs(np.mean(found, axis=0) - [0.3, 1, 0.85, 0.95, 1, 1, 0.95])
    assert (errors < [0.02, 0.07, 0.12, 0.02, 0.1, 0.02, 0.1]).all()


def test_areas_by_name_in_any_order_and_with_one_missing(tmp_path, capsys):
    data, neighbours, _ = county_map(side=8)
    data.loc[20, "y"] = np.nan
    named = {f"c{area}": [f"c{other}" for other in others] for area, others in enumerate(neighbours)}
    by_place, by_name = fit_map(data, neighbours), fit_map(data.sample(frac=1, random_state=0), named, area="name")
    assert_allclose(by_name.tidy().iloc[:, 2:4], by_place.tidy().iloc[:, 2:4], rtol=1e-3)
    for fit in (by_name, by_place):
        loaded = cf.load(fit.save(tmp_path / "map.json"), data)
        assert_allclose(loaded.predict(data), by_place.predict(), rtol=1e-4)
        assert loaded.refit().glance()["loglik"] == pytest.approx(fit.glance()["loglik"])
        assert_mentions(fit.report_html(), "spatial", "conditional autoregressive")
    data.to_csv(tmp_path / "data.csv", index=False)
    (tmp_path / "next.json").write_text(json.dumps(named))
    flags = ["--family=poisson", "--exposure=people", "--area=name", f"--neighbours={tmp_path / 'next.json'}"]
    assert main(["fit", str(tmp_path / "data.csv"), "y ~ x", *flags]) == 0
    assert capsys.readouterr().out.strip() == repr(by_name).replace("row 20", "data row 21")


def test_a_map_that_does_not_match_the_table():
    data, neighbours, _ = county_map(side=6)
    assert_mentions(fit_refusal("y ~ x", data[1:], neighbours=neighbours), "36 areas", "35 rows")
    assert_mentions(fit_refusal("y ~ x", data, neighbours=neighbours, area="name"), "'c0'", "not on the map")


def test_weights_are_refused_unless_they_only_mark_links():
    data, neighbours, laplacian = county_map(side=8)
    links, expected = (laplacian < 0) * 1.0, fit_map(data, neighbours).glance()["loglik"]
    by_row, labelled = links / links.sum(axis=1, keepdims=True).clip(1), pd.DataFrame(links, data.name, data.name)
    for fit in (fit_map(data, by_row), fit_map(data[::-1], labelled, area="name")):
        assert fit.glance()["loglik"] == pytest.approx(expected)
    assert_mentions(fit_refusal("y ~ x", data, neighbours=links * np.arange(64)), "row 1", "unequal weights")
    assert_mentions(fit_refusal("y ~ x", data, neighbours=0 * links), "No area")


@pytest.mark.parametrize(("pattern", "share"), [("chequered", 0.0), ("sloping", 0.999), ("flat", np.nan)])
def test_a_spatial_share_on_its_edge_is_reported(pattern, share):
    row, column = np.divmod(np.arange(400), 20)
    effect = {"chequered": (row + column) % 2, "sloping": row / 10, "flat": 0 * row}[pattern]
    neighbours = cf.spatial.neighbours(row, column, within=1, planar=True)
    fit = cf.fit("y ~ 1", {"y": np.rint(20 * np.exp(effect))}, family="poisson", neighbours=neighbours)
    assert fit.variance_components()["spatial_share"][0] == pytest.approx(share, abs=1e-6, nan_ok=True)
    assert "boundary" in codes(fit)


def test_a_few_large_groups_beside_a_map_keep_it_sparse():
    data, neighbours, _ = county_map(side=40)
    fit = cf.fit("y ~ x + (1 | I(x > 0))", data, family="poisson", exposure="people", neighbours=neighbours)
    assert fit.glance()["loglik"] > fit_map(data, neighbours).glance()["loglik"] - 1e-6
    assert RandomDesign(fit._result.encoding, fit._data.rows).pattern.plan.n_entries < len(data) ** 2 / 10
