"""Input that cannot be fitted is refused with the column, the rows and a remedy."""

import re

import numpy as np
import pandas as pd
import pytest
from support import assert_mentions, changed, fit_refusal, simulated

import countfit as cf

# The column to spoil, its new value, the model, and what else the message must say.
BAD_VALUES = {
    "negative outcome": ("y", -99, "y ~ x", {}, ["negative", "(-99)", 'where="y >= 0"']),
    "infinite outcome": ("y", np.inf, "y ~ x", {}, ["not finite", "where="]),
    "text outcome": ("y", "many", "y ~ x", {}, ["('many')", "Replace the text"]),
    "huge outcome": ("y", 1e20, "y ~ x", {}, ["too large", "quasipoisson"]),
    "fractional outcome": ("y", 2.5, "y ~ x", {"family": "negbin"}, ["(2.5)", "exposure="]),
    "infinite predictor": ("x", -np.inf, "y ~ x", {}, ["(-inf)", "where="]),
    "infinite category": ("f", np.inf, "y ~ f", {"categorical": ["f"]}, ["not finite", "where="]),
    "infinite in a spline": ("x", np.inf, "y ~ ns(x, 3)", {}, ["ns(x, 3)", "where="]),
    "infinite in a polynomial": ("x", np.inf, "y ~ poly(x, 2)", {}, ["poly(x, 2)", "where="]),
    "log of zero": ("z", 0.0, "y ~ log(z)", {}, ["log(z)", "(0)", "where="]),
    "root of a negative": ("z", -1.0, "y ~ sqrt(z)", {}, ["sqrt(z)", "(-1)", "where="]),
    "a word among numbers": ("x", "unknown", "y ~ x", {}, ["('unknown')", "factor(x)"]),
    "negative exposure": ("t", -1.0, "y ~ x", {"exposure": "t"}, ["(-1)", 'where="t > 0']),
    "infinite exposure": ("t", np.inf, "y ~ x", {"exposure": "t"}, ["finite", "where="]),
    "events without exposure": ("t", 0.0, "y ~ x", {"exposure": "t"}, ["no exposure", 'where="t > 0"']),
    "events under a logged zero": ("t", 0.0, "y ~ offset(log(t))", {}, ["no exposure", 'where="t > 0"']),
    "unlogged offset": ("t", 5000.0, "y ~ x + offset(t)", {}, ["(5000)", "offset(log(t))"]),
    "negative weight": ("w", -1.0, "y ~ x", {"weights": "w"}, ["negative", 'where="w >= 0"']),
    "infinite weight": ("w", np.inf, "y ~ x", {"weights": "w"}, ["not finite", "where="]),
    "negative frequency": ("f", -2, "y ~ x", {"freq": "f"}, ["negative", 'where="f >= 0"']),
    "fractional frequency": ("f", 0.5, "y ~ x", {"freq": "f"}, ["(0.5)", "weights="]),
}


def spoiled(column, value):
    """Rows are named by the table's own index, which here is not their position."""
    data = simulated()
    return changed(data.assign(y=data.y + 1).set_axis(data.index + 1000), column, [1012, 1040], value)


@pytest.mark.parametrize("kind", BAD_VALUES)
def test_a_bad_value_is_named_with_its_column_and_rows(kind):
    column, value, formula, options, phrases = BAD_VALUES[kind]
    message = fit_refusal(formula, spoiled(column, value), **options)
    assert_mentions(message, f"'{column}'", "2 of 300 rows", "row 1012", "row 1040", *phrases)


@pytest.mark.parametrize("kind", BAD_VALUES)
def test_rows_keep_their_names_after_others_are_left_out(kind):
    column, value, formula, options, _ = BAD_VALUES[kind]
    table = changed(spoiled(column, value), column, [1001], None).assign(late=np.arange(300) != 5)
    assert_mentions(fit_refusal(formula, table, where="late", **options), "row 1012", "row 1040")


@pytest.mark.parametrize(
    "kind",
    [
        *(f"{fault} {role}" for fault in ("negative", "infinite") for role in ("outcome", "exposure", "weight")),
        "infinite predictor",
        "events without exposure",
    ],
)
def test_the_filter_offered_as_a_remedy_works(kind):
    column, value, formula, options, _ = BAD_VALUES[kind]
    table = spoiled(column, value)
    offered = re.search('where="(.*)"', fit_refusal(formula, table, **options))[1]
    assert cf.fit(formula, table, family="poisson", where=offered, **options).glance()["nobs"] == len(table) - 2


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("tenur ~ 1", {}),
        ("y ~ log(Tenur)", {}),
        ("y ~ . - tenur", {}),
        ("y ~ offset(log(tenur))", {}),
        *(("y ~ x", {option: "tenur"}) for option in ("exposure", "weights", "freq")),
        ("y ~ x", {"where": "tenur > 1"}),
        ("y ~ x", {"categorical": ["tenur"]}),
        ("y ~ x", {"reference": {"tenur": 1}}),
    ],
    ids=str,
)
def test_an_unknown_column_gets_the_nearest_name(formula, options, data):
    assert_mentions(fit_refusal(formula, data.assign(tenure=1), **options), "no column", "Did you mean 'tenure'?")


BAD_TABLES = {
    "no rows": (lambda d: d[:0], "y ~ x", {}, ["no rows"]),
    "no row passes": (lambda d: d, "y ~ x", {"where": "z > 9"}, ["z > 9", "Loosen"]),
    "no complete row": (lambda d: d.assign(x=np.nan), "y ~ x", {}, ["'x' (300)", "Leave"]),
    "only zeros": (lambda d: d.assign(y=0), "y ~ x", {}, ["'y'", "0 in all 300 rows"]),
    "no weight": (lambda d: d.assign(w=0), "y ~ x", {"weights": "w"}, ["'w'", "weight of 0"]),
    "numbers as text": (lambda d: d.astype({"y": str}), "y ~ x", {}, ["'y'", "to_numeric"]),
    "dates as counts": (lambda d: d.assign(y=pd.Timestamp("2020")), "y ~ x", {}, ["'y'", "dates"]),
    "a repeated name": (lambda d: d.rename(columns={"z": "x"}), "y ~ x", {}, ["2 columns called 'x'", "Rename"]),
    "values outside cut": (lambda d: d, "y ~ cut(z, c(1, 2, 3))", {}, ["cut(z", "row ", "Widen"]),
    "an absurd unit": (lambda d: d.assign(x=d.x * 1e200), "y ~ x", {}, ["values of x", "unit"]),
    "nothing like the name": (lambda d: d, "y ~ salary", {}, ["'salary'", "columns are 'x', 'z'"]),
}


@pytest.mark.parametrize("kind", BAD_TABLES)
def test_a_table_that_cannot_be_fitted(kind, data):
    spoil, formula, options, phrases = BAD_TABLES[kind]
    assert_mentions(fit_refusal(formula, spoil(data), **options), *phrases)


@pytest.mark.parametrize("n_rows", [300, 100_000])
def test_an_identifier_is_refused_before_it_becomes_dummies(n_rows):
    table = {"y": np.arange(n_rows) % 5, "id": [f"person {row}" for row in range(n_rows)]}
    assert_mentions(fit_refusal("y ~ .", table), "'id'", f"{n_rows:,} different values", "- id")


@pytest.mark.parametrize(
    ("options", "phrases"),
    [
        ({"family": "poison"}, ["family", "Did you mean 'poisson'?"]),
        ({"link": "inverse"}, ["link", "identity"]),
        ({"theta": 2}, ["theta", 'family="negbin"']),
        *(({"family": "negbin", "theta": bad}, ["theta", "positive"]) for bad in (0, -1, np.nan, "2", True)),
        *(({"threads": bad}, ["threads", "whole number"]) for bad in (0, 1.5, True)),
        ({"exposure": "t", "link": "identity"}, ["exposure", "log link"]),
        ({"weights": np.ones(300)}, ["weights", "in a column"]),
        ({"exposure": "g"}, ["'g'", "text"]),
        ({"where": True}, ["where", "text"]),
        ({"categorical": [1]}, ["categorical", "column names"]),
        ({"categorical": ["f"]}, ["'f'", "Add it to the formula"]),
        ({"reference": "a"}, ["reference", "map columns to levels"]),
        ({"reference": {"g": "B"}}, ["'g'", "'B'", "Did you mean 'b'?"]),
        ({"reference": {"g": "a"}, "where": "g != 'a'"}, ["'g'", "'a'", "fitted rows"]),
        ({"start": {"x": 1}}, ["start", "by part and term"]),
        ({"start": {"count": {"x": np.inf}}}, ["start", "finite"]),
        ({"start": {"counts": {"x": 1}}}, ["Did you mean 'count'?"]),
        ({"start": {"count": {"g[b]": 1}}}, ["Did you mean 'g[T.b]'?"]),
    ],
    ids=lambda value: ",".join(value) if isinstance(value, dict) else "",
)
def test_a_bad_option(options, phrases, data):
    assert_mentions(fit_refusal("y ~ x + g", data, **options), *phrases)


def test_an_exposure_given_twice(data):
    assert "twice" in fit_refusal("y ~ x + offset(log(t))", data, exposure="t")


def test_swapped_arguments(data):
    assert "formula comes first" in fit_refusal(data, "y ~ x")


def test_a_refusal_is_a_value_error():
    assert issubclass(cf.CountfitError, ValueError)
