import numpy as np
from numpy.testing import assert_allclose

from countfit.numerics.linalg import cholesky, inverse, strong_columns, uphill_solver

X = np.random.default_rng(0).normal(size=(30, 4))
INDEFINITE = np.array([[1.0, 3.0], [3.0, 1.0]])


def test_inverse():
    assert_allclose(inverse(X.T @ X), np.linalg.inv(X.T @ X))
    assert np.isnan(inverse(INDEFINITE)).all()


def test_cholesky_declines_a_weak_column_at_any_scale():
    near = np.column_stack([X[:, 0], 1e9 * (X[:, 0] + 1e-4 * X[:, 1])])
    assert_allclose(cholesky(near.T @ near), np.linalg.cholesky(near.T @ near), rtol=1e-6)
    assert cholesky(near.T @ near, weak=1e-6) is None


def test_strong_columns_pass_over_the_later_of_dependent_ones():
    a, b, c, d = X.T
    columns = np.array([a, 2 * a, b, 0 * a, c, a - b + c, d])
    gram = columns @ columns.T
    kept, factor = strong_columns(gram, 1e-9 * gram.diagonal())
    assert np.flatnonzero(kept).tolist() == [0, 2, 4, 6]
    assert_allclose(factor, np.linalg.cholesky(X.T @ X))


def test_the_step_is_newtons_where_the_function_is_concave():
    solve, is_newton = uphill_solver(X.T @ X, np.ones(4))
    assert is_newton
    assert_allclose(solve(X[0]), np.linalg.solve(X.T @ X, X[0]))


def test_the_step_is_uphill_where_newtons_is_not():
    gradient = np.array([1.0, -1.0])
    solve, is_newton = uphill_solver(INDEFINITE, np.ones(2))
    assert not is_newton
    assert gradient @ np.linalg.solve(INDEFINITE, gradient) < 0 < gradient @ solve(gradient)
