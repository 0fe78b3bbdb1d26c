"""However a table lies in memory, its fit is the same."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import countfit as cf

N = 21_000


@pytest.mark.parametrize(
    "order", [range(14), range(13, -1, -1), [0, 1, 2, 4, 5, 9, 8, 10, 11], [0, 2, 4], range(30)], ids=str
)
def test_columns_of_one_array_fit_as_separate_columns_do(order):
    generator = np.random.default_rng(0)
    lines = generator.normal(3, 1, size=(30, N))
    y = generator.poisson(np.exp(0.1 * lines[:3].sum(axis=0)))
    names = [f"x{place}" for place in range(30)]
    formula = "y ~ " + " + ".join(names[place] for place in order)
    apart = pd.DataFrame({name: line.copy() for name, line in zip(names, lines, strict=True)}, copy=False)
    fit = cf.fit(formula, apart.assign(y=y), family="poisson")
    for array in (lines.T, lines.T.copy(), np.tile(lines, 2).T[:N]):
        together = cf.fit(formula, pd.DataFrame(array, columns=names, copy=False).assign(y=y), family="poisson")
        assert_array_equal(together.tidy()["estimate"], fit.tidy()["estimate"])

    X, mu = np.column_stack([np.ones(N), lines[list(order)].T]), fit.predict()
    assert_allclose(X.T @ (y - mu), 0, atol=1e-5)
    assert_allclose(fit.tidy()["std_error"], np.sqrt(np.linalg.inv((X.T * mu) @ X).diagonal()), rtol=1e-6)
