"""What names, dots and filters select."""

import numpy as np
import pandas as pd
import pytest
from support import assert_same_fit, changed, fit_refusal

import countfit as cf


def terms(formula, data, **options):
    return list(cf.fit(formula, data, family="poisson", **options).coef.index[1:])


def test_a_dot_leaves_out_the_columns_that_have_another_job(data):
    assert terms("y ~ .", data, exposure="t", weights="w", freq="f") == ["x", "z", "g[T.b]", "g[T.c]", "h[T.v]"]
    assert terms("y ~ . - g - h + offset(log(t * w))", data) == ["x", "z", "f"]
    assert terms("y ~ .^2", data[["y", "x", "z"]]) == ["x", "z", "x:z"]


@pytest.mark.parametrize("name", ["class", "lambda", "in", "not", "a.b", "C", "I", "log", "offset", "pi", "größe"])
def test_a_bare_name_is_a_column(name, data):
    actual = cf.fit(f"y ~ {name} + log({name})", data.rename(columns={"z": name}), family="poisson")
    assert list(actual.coef.index) == ["Intercept", name, f"log({name})"]
    assert_same_fit(actual, cf.fit("y ~ z + log(z)", data, family="poisson"))


@pytest.mark.parametrize("name", ["per day", "a + b", "2020", "rate (%)", "Intercept", "it's"])
def test_back_ticks_hold_any_name(name, data):
    actual = cf.fit(f"y ~ `{name}`", data.rename(columns={"z": name}), family="poisson", exposure=name)
    assert actual.coef.index.is_unique
    assert_same_fit(actual, cf.fit("y ~ z", data, family="poisson", exposure="z"))


def test_numbers_as_categories_sort_as_numbers(data):
    table = data.assign(f=data.f * 5.0)
    assert terms("y ~ f", table, categorical=["f"]) == ["f[T.5]", "f[T.10]", "f[T.15]"]
    assert terms("y ~ C(f)", table) == ["C(f)[T.5]", "C(f)[T.10]", "C(f)[T.15]"]
    assert terms("y ~ f", table, reference={"f": 10}) == ["f[T.0]", "f[T.5]", "f[T.15]"]


def test_the_reference_is_chosen_among_the_fitted_rows():
    table = {"g": list("aaaabbccc"), "y": [1, 2, 3, 4, 5, 6, 7, 8, 9]}
    assert terms("y ~ g", table, where="y > 4") == ["g[T.c]"]
    assert terms("y ~ g", table, where="y > 3", reference={"g": cf.LARGEST}) == ["g[T.a]", "g[T.b]"]
    assert terms("y ~ factor(g, levels=c('c', 'b', 'a'))", table)[0].endswith("[T.b]")


FILTERS = {
    "z >= 2 and g == 'a'": lambda d: (d.z >= 2) & (d.g == "a"),
    'z < 2 | g != "a" & x > 0': lambda d: (d.z < 2) | (d.g != "a") & (d.x > 0),
    "2 < z <= 4": lambda d: (d.z > 2) & (d.z <= 4),
    "g in ['a', 'c']": lambda d: d.g != "b",
    "g not in ('a', 'c')": lambda d: d.g == "b",
    "f %in% c(1, 3)": lambda d: d.f % 2 == 1,
    "'b' <= factor(g)": lambda d: d.g >= "b",
    "'b' == g": lambda d: d.g == "b",
    "abs(x) ** 2 < 1 / z": lambda d: d.x**2 < 1 / d.z,
    "not x > 0": lambda d: d.x <= 0,
    "x != 0.5": lambda d: d.x.notna() & (d.x != 0.5),
    "x > 0 or z > 0": lambda d: d.z > 0,
    "!is.na(x)": lambda d: d.x.notna(),
    "flag": lambda d: d.flag,
    "flag == False": lambda d: ~d.flag,
    "day >= '2020-03-01'": lambda d: d.index >= 60,
}


@pytest.mark.parametrize("where", FILTERS)
def test_where_keeps_the_rows_for_which_it_is_true(where, data):
    table = changed(data, "x", range(20), np.nan)
    table = table.assign(flag=table.h == "u", day=pd.date_range("2020-01-01", periods=len(table)))
    fit = cf.fit("y ~ 1", table, family="poisson", where=where)
    assert list(fit.augment().index) == list(table.index[FILTERS[where](table)])
    assert fit.glance()["n_dropped"] == 0


@pytest.mark.parametrize("where", ["g < 'b'", "'b' <= g"])
def test_plain_text_has_no_order(where, data):
    assert "text has no order" in fit_refusal("y ~ 1", data, where=where)


def test_where_applies_before_any_value_is_refused(data):
    table = changed(changed(data, "y", [1], -99), "t", [2], -1.0)
    fit = cf.fit("y ~ log(f)", table, family="poisson", exposure="t", where="y >= 0 and t > 0 and f > 0")
    assert fit.glance()["nobs"] == (data.drop([1, 2]).f > 0).sum()
