"""Formulas give R's columns in R's order, and R's values on new rows."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import from_r

import countfit as cf

LAYOUTS, BASES = from_r("layouts"), from_r("bases")


@pytest.fixture(scope="module")
def table():
    data = cf.datasets.load("complaints")
    names = {"n_complaints": "y", "shift": "a", "remote": "b", "experience": "x", "workload": "z"}
    return data.rename(columns=names).assign(g=np.array(["p", "q", "r"])[data.satisfaction_score % 3])


def as_r_spells(term):
    return re.sub(r"\[(?:T\.)?(.*?)\]", r"\1", term).replace("True", "TRUE").replace("False", "FALSE")


@pytest.mark.parametrize("terms", LAYOUTS)
def test_columns(terms, table):
    coef, expected = cf.fit(f"y ~ {terms}", table, family="poisson").coef, LAYOUTS[terms]
    assert [as_r_spells(term) for term in coef.index] == [
        "Intercept" if name == "(Intercept)" else name for name in expected["names"]
    ]
    assert_allclose(coef, expected["coef"], rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("terms", BASES["cases"])
def test_bases_on_new_rows(terms, table):
    fit, expected = cf.fit(f"y ~ {terms}", table, family="poisson"), BASES["cases"][terms]
    new = pd.DataFrame(BASES["new"])
    assert_allclose(fit.coef, expected["coef"], rtol=1e-6, atol=1e-9)
    assert_allclose(fit.predict(new, type="link"), expected["link"], rtol=1e-6)
    assert_allclose(fit.predict(new.iloc[[3]], type="link"), expected["link"][3], rtol=1e-6)
