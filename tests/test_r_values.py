"""Whole fits against R's glm and MASS at full convergence."""

from functools import cache

import pytest
from numpy.testing import assert_allclose
from support import assert_glance, bundled, from_r

import countfit as cf

CASES = from_r("fits")
pytestmark = pytest.mark.parametrize("name", CASES)


@cache
def fitted(name):
    case = CASES[name]
    return cf.fit(case["formula"], bundled(case["data"]), **case["options"])


def test_coefficient_table(name):
    table = fitted(name).tidy()
    for column, expected in CASES[name]["tidy"].items():
        # Far in the tail, a p-value magnifies its statistic's error by the statistic squared.
        assert_allclose(table[column], expected, rtol=1e-3 if column == "p_value" else 1e-6, atol=1e-300)
    assert_allclose(fitted(name).vcov.iloc[0], CASES[name]["vcov_first_row"], rtol=1e-6)


def test_model_statistics(name):
    assert_glance(fitted(name), CASES[name]["glance"] | {"converged": True})


def test_predictions(name):
    case = CASES[name]
    new = bundled(case["data"]).iloc[case["rows"]]
    for kind, expected in case["predict"].items():
        assert_allclose(fitted(name).predict(type=kind)[case["rows"]], expected, rtol=1e-7)
        assert_allclose(fitted(name).predict(new, type=kind), expected, rtol=1e-7)


def test_residuals(name):
    case = CASES[name]
    for kind, expected in case["residuals"].items():
        assert_allclose(fitted(name).residuals(kind)[case["rows"]], expected, rtol=1e-6)
