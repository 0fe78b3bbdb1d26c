"""A name finds the one column that differs from it only in case or padding."""

import io

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from support import assert_mentions, assert_same_fit, fit_refusal

import countfit as cf

KINDS = {
    "pandas": lambda table: table,
    "dict": lambda table: table.to_dict("list"),
    "Polars": pl.from_pandas,
    "Arrow": pa.Table.from_pandas,
    "file": lambda table: io.BytesIO(table.to_csv(index=False).encode()),
}


def shouted(data):
    return data.rename(columns=lambda name: f" {name.upper()}\N{NO-BREAK SPACE}")


@pytest.mark.parametrize("kind", KINDS)
def test_in_formulas_options_and_new_rows(kind, data):
    options = {"exposure": "t", "weights": "w", "where": "z > 2", "reference": {"g": "b"}, "categorical": ["f"]}
    expected, actual = (
        cf.fit("y ~ x + log(z) + g + f", table, family="poisson", **options)
        for table in (data, KINDS[kind](shouted(data)))
    )
    assert list(actual.coef.index) == list(expected.coef.index)
    assert_same_fit(actual, expected)
    assert_allclose(expected.predict(KINDS[kind](shouted(data))), expected.predict(data))


def test_the_exact_name_comes_first_and_two_near_ones_are_refused(data):
    table = data.assign(Age=data.x, AGE=data.z)
    assert_same_fit(cf.fit("y ~ AGE", table, family="poisson"), cf.fit("y ~ z", data, family="poisson"))
    assert_mentions(fit_refusal("y ~ age", table), "'Age'", "'AGE'")


def test_a_constant_is_not_taken_over_by_a_column_in_another_case(data):
    table = data.assign(PI=data.z, true=0, turn=np.pi * data.x)
    actual = cf.fit("y ~ I(pi * x)", table, family="poisson", where="TRUE")
    assert_same_fit(actual, cf.fit("y ~ turn", table, family="poisson"))


@pytest.mark.parametrize(
    ("formula", "terms"),
    [("Y ~ .", ["x", "z"]), ("y ~ X + .", ["X", "z"]), ("y ~ . - Z", ["x"]), ("y ~ x + X + X:z", ["x", "x:z"])],
)
def test_a_column_is_one_variable_however_it_is_spelled(formula, terms, data):
    fit = cf.fit(formula, data[["y", "x", "z", "t"]], family="poisson", exposure="T")
    assert list(fit.coef.index[1:]) == terms


def test_a_second_spelling_gives_a_column_no_second_job(data):
    assert "is the outcome" in fit_refusal("y ~ x + Y", data)
    assert "would count twice" in fit_refusal("y ~ offset(log(t))", data, exposure="T")


def test_an_option_may_spell_a_term_in_its_own_way(data):
    fit = cf.fit("y ~ g + f", data, family="poisson", reference={"G": "c"}, categorical=["F"])
    assert list(fit.coef.index[1:4]) == ["g[T.a]", "g[T.b]", "f[T.1]"]
