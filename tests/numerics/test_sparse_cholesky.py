"""The sparse factorisation against dense algebra, on every shape that groups and maps give."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from countfit.numerics import fronts
from countfit.numerics.fronts import Plan, TooDenseError
from countfit.numerics.sparse_cholesky import SparseCholesky


def grid(side):
    cells = np.arange(side * side).reshape(side, side)
    return np.append(cells[1:], cells[:, 1:]), np.append(cells[:-1], cells[:, :-1])


def at_random(n, n_links):
    return tuple(np.random.default_rng(0).integers(n, size=(2, n_links)))


N = 900
LINKS = {
    "none": ([], []),
    "chain": (np.arange(1, N), np.arange(N - 1)),
    "nested": (np.arange(30, N), np.arange(30, N) % 30),
    "grid": grid(30),
    "grid and islands": grid(20),
    "grid and hubs": np.append(grid(29), [np.tile(np.arange(841), 2), np.repeat([850, 860], 841)], axis=1),
    "thinly crossed": at_random(N, 1_500),
    "thickly crossed": at_random(N, 30_000),
}


def matrix_of(links, n=N):
    rng, (rows, columns) = np.random.default_rng(1), links
    half = sparse.coo_array((rng.normal(size=len(rows)), (rows, columns)), (n, n))
    return (half + half.T + sparse.diags_array(abs(half + half.T).sum(axis=1) + 0.1)).tocoo()


@pytest.mark.parametrize("shape", LINKS)
def test_solves_determinants_and_inverses_are_the_dense_ones(shape):
    matrix, right = matrix_of(LINKS[shape]), np.sin(np.arange(N))
    plan, dense = Plan(matrix), matrix.toarray()
    factor, inverse = SparseCholesky(plan, matrix), np.linalg.inv(dense)
    assert len(plan.fronts) > 1 or shape == "thickly crossed"
    assert factor.log_determinant == pytest.approx(np.linalg.slogdet(dense)[1], rel=1e-12)
    assert_allclose(factor.solve(right), inverse @ right, atol=1e-11)
    assert_allclose(factor.inverse_at(matrix.row, matrix.col), inverse[matrix.row, matrix.col], atol=1e-11)


@pytest.mark.parametrize("broken", [-1e3, np.nan])
def test_a_matrix_that_is_not_positive_definite_is_refused(broken):
    matrix = matrix_of(LINKS["grid"])
    with pytest.raises(np.linalg.LinAlgError):
        SparseCholesky(Plan(matrix), matrix + sparse.coo_array(([broken], ([400], [400])), (N, N)))


def test_the_factor_of_a_map_grows_little_faster_than_the_map():
    small, large = (Plan(matrix_of(grid(side), side**2)).n_entries for side in (40, 160))
    assert large < 1.6 * 16 * small


def test_a_factor_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(fronts, "MAX_DENSE", 600)
    monkeypatch.setattr(fronts, "MAX_ENTRIES", 600**2)
    assert Plan(matrix_of(LINKS["grid"])).n_entries < 600**2
    with pytest.raises(TooDenseError):
        Plan(matrix_of(LINKS["thickly crossed"]))
