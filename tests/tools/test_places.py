"""Neighbours, Moran's I and Conley's meat, against enumeration and all pairs."""

from itertools import permutations
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import countfit as cf
from countfit.design.neighbours import read_neighbours
from countfit.inference.conley import conley_meat
from countfit.inference.scores import Scores

LISTS = [[1, 2], [0], [0, 3], [2, 4], [3, 5], [1]]
MATRIX = np.array([[column in row for column in range(6)] for row in LISTS], dtype=float)
BY_NAME = {name: ["fedcba"[other] for other in row] for name, row in zip("fedcba", LISTS, strict=True)}
VALUES = np.array([3.0, 1.0, 4.0, 9.0, 15.0, 2.0])


def kilometres(latitude, longitude):
    north, east = np.radians(latitude), np.radians(longitude)
    sines = [np.sin((each[:, None] - each) / 2) ** 2 for each in (north, east)]
    return 2 * 6371 * np.arcsin(np.sqrt(sines[0] + np.outer(np.cos(north), np.cos(north)) * sines[1]))


def scattered(n, seed=0):
    """Around the date line, in clumps."""
    rng = np.random.default_rng(seed)
    latitude, longitude = rng.normal(size=(2, n)) * rng.choice([0.1, 3], n)
    return latitude - 17, longitude % 360 - 180


@pytest.mark.parametrize(
    "given",
    [
        LISTS,
        pd.Series([np.array(row * 2) for row in LISTS]),
        BY_NAME,
        MATRIX,
        MATRIX.astype(int).tolist(),
        sparse.coo_matrix(MATRIX),
        SimpleNamespace(sparse=sparse.csr_matrix(MATRIX), id_order=list("fedcba")),
        SimpleNamespace(sparse=sparse.csr_array(MATRIX), unique_ids=pd.Index(list("fedcba"))),
    ],
)
def test_every_form_gives_the_same_neighbours(given):
    neighbours = read_neighbours(given)
    assert_allclose(neighbours.weights.toarray(), MATRIX)
    assert_allclose(neighbours.adjacency.toarray(), np.maximum(MATRIX, MATRIX.T))
    assert neighbours.names == (tuple("fedcba") if isinstance(given, dict | SimpleNamespace) else None)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([[2], [1, 3], [2]], "subtract 1"),
        ([[0], []], "its own neighbour"),
        ([[1], [-1]], "no area"),
        ([[1.5], [0]], "no area"),
        ([[1], None], "An island has"),
        ({"north": ["suoth"], "south": []}, "Did you mean 'south'"),
        (sparse.csr_array(np.ones((2, 3))), "shape"),
        (np.array([[0, -1], [1, 0]]), "negative"),
        ("map.gal", "not a str"),
        ([], "each area"),
    ],
)
def test_bad_neighbours_are_refused(given, message):
    with pytest.raises(cf.CountfitError, match=message):
        read_neighbours(given)


def test_neighbours_from_coordinates_are_those_of_all_pairs():
    latitude, longitude = scattered(300)
    distances = kilometres(latitude, longitude) + np.diag(np.full(300, np.inf))
    assert_allclose(cf.spatial.neighbours(latitude, longitude, within=40).weights.toarray(), distances <= 40)
    assert cf.spatial.neighbours(latitude, longitude, k=3).to_lists() == np.sort(distances.argsort()[:, :3]).tolist()


def test_places_that_coincide_are_not_their_own_neighbours():
    weights = cf.spatial.neighbours([5] * 8, [5] * 8, k=2, planar=True).weights
    assert not weights.diagonal().any()
    assert_allclose(weights.sum(axis=1), 2)


def test_moran_has_the_moments_of_all_permutations():
    z = np.array(list(permutations(VALUES - VALUES.mean())))
    every = np.einsum("pi,ij,pj->p", z, MATRIX / MATRIX.sum(axis=1, keepdims=True), z) / (z[0] @ z[0])
    result = cf.spatial.moran(VALUES, LISTS)
    assert_allclose([result.estimate, result.expected, result.std_error], [every[0], every.mean(), every.std()])
    assert result.plot().axes[0].has_data()


def test_islands_and_missing_values_are_left_out():
    result = cf.spatial.moran([*VALUES, 99, np.nan, 50], [*LISTS, [], [0, 8], [7]])
    assert (result.n_islands, result.n_missing) == (2, 1)
    assert result.statistic == pytest.approx(cf.spatial.moran(VALUES, LISTS).statistic)


def test_values_are_matched_by_name():
    values = pd.Series(VALUES, list("fedcba")).sort_index()
    assert cf.spatial.moran(values, BY_NAME).estimate == pytest.approx(cf.spatial.moran(VALUES, LISTS).estimate)
    with pytest.raises(cf.CountfitError, match="'F'"):
        cf.spatial.moran(values.rename({"f": "F"}), BY_NAME)


def test_residuals_find_their_areas_when_rows_are_dropped_or_shuffled():
    data = pd.DataFrame({"y": VALUES, "x": [1, 2, 2, 1, 3, np.nan], "name": list("fedcba")})
    fit, shuffled = (cf.fit("y ~ x", table, family="poisson") for table in (data, data.sample(frac=1, random_state=1)))
    expected = cf.spatial.moran([*fit.residuals("pearson"), np.nan], LISTS).statistic
    assert cf.spatial.moran(fit, LISTS).statistic == pytest.approx(expected)
    assert cf.spatial.moran(shuffled, BY_NAME, area="name").statistic == pytest.approx(expected)
    with pytest.raises(cf.CountfitError, match="area="):
        cf.spatial.moran(shuffled, BY_NAME)


def meat_and_scores(n, cutoff, digits):
    rng = np.random.default_rng(0)
    latitude, longitude = np.round(scattered(n), digits)
    data = pd.DataFrame({"x": rng.normal(size=n), "y": rng.poisson(3, n), "w": rng.uniform(1, 2, n)})
    fit = cf.fit("y ~ x", data, family="poisson", weights="w")
    scores = Scores.of(fit._result, fit._fitted.model)
    raw = fit._result.parts["count"].coordinates.raw
    sandwich = raw(raw(scores.bread @ conley_meat(scores, latitude, longitude, cutoff)[0] @ scores.bread).T)
    by_row = np.array([np.ones(n), data["x"]]) * (data["w"] * fit.residuals("response")).to_numpy()
    return sandwich, fit.vcov.to_numpy() @ by_row, kilometres(latitude, longitude)


@pytest.mark.parametrize(("n", "digits"), [(30, 9), (1500, 9), (1500, 1)])
@pytest.mark.parametrize("cutoff", [0.001, 25, 400])
def test_the_conley_sandwich_is_the_sum_over_all_pairs(n, cutoff, digits):
    sandwich, influences, distances = meat_and_scores(n, cutoff, digits)
    assert_allclose(sandwich, influences @ (distances <= cutoff) @ influences.T, rtol=1e-6, atol=1e-12)


def test_a_cutoff_that_spans_the_map_is_refused():
    with pytest.raises(cf.CountfitError, match="would be 0"):
        meat_and_scores(200, 30_000, 9)


def test_swapped_coordinates_are_refused():
    with pytest.raises(cf.CountfitError, match="latitude first"):
        cf.spatial.neighbours(*scattered(10)[::-1], k=2)
