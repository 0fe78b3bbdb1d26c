"""Tests between fits, against the log-likelihoods that each reports alone."""

import numpy as np
import pytest
from scipy import stats
from support import assert_mentions, changed, refusal

import countfit as cf

NEGBIN = {"family": "negbin"}


def fitted(data, terms, options):
    return cf.fit(f"y ~ {terms}", data, **{"family": "poisson"} | options)


@pytest.mark.parametrize(
    ("small", "small_options", "large", "large_options", "test", "df"),
    [
        ("x", {}, "x + w", {}, "chisq", 1),
        ("z", NEGBIN, "poly(z, 3)", NEGBIN, "chisq", 2),
        ("x", {"exposure": "t"}, "x + log(t)", {}, "chisq", 1),
        ("0 + offset(log(z))", {}, "log(z)", {}, "chisq", 2),
        ("x", NEGBIN | {"theta": 2}, "x + w", NEGBIN | {"theta": 2}, "chisq", 1),
        ("x", NEGBIN | {"theta": 2}, "x", NEGBIN, "chisq", 1),
        ("x", NEGBIN, "x", NEGBIN | {"dispersion": "~ g"}, "chisq", 2),
        ("x", {}, "x", {"family": "genpoisson"}, "chisq", 1),
        ("x", {}, "x", NEGBIN, "chibar", 1),
        ("x", {}, "x | 1", {"zeros": "inflated"}, "chibar", 1),
    ],
)
def test_nested_fits(data, small, small_options, large, large_options, test, df):
    small, large = fitted(data, small, small_options), fitted(data, large, large_options)
    gain = 2 * (large.glance()["loglik"] - small.glance()["loglik"])
    for found in (cf.anova(small, large), cf.anova(large, small)):
        assert (found.test, found.df, found.statistic) == (test, df, pytest.approx(gain))
        assert np.log(found.p_value) == pytest.approx(stats.chi2.logsf(gain, df) - np.log(2) * (test == "chibar"))


@pytest.mark.parametrize("options", [{"family": "auto"}, {"cluster": "z"}, NEGBIN | {"theta": 2, "cov": "HC1"}])
def test_under_robust_errors_the_test_is_the_coefficients_own(data, options):
    large = fitted(data, "x + w", options)
    test = cf.anova(fitted(data, "x", options), large)
    assert (test.test, test.p_value) == ("wald", pytest.approx(large.tidy().p_value[2]))


@pytest.mark.parametrize(
    ("small", "small_options", "large_options", "phrase"),
    [
        ("z", {}, {}, "not nested"),
        ("x", {}, {"exposure": "t"}, "an offset"),
        ("x", {}, {"link": "sqrt"}, "links"),
        ("x", NEGBIN, {"family": "negbin1"}, "no special case"),
        ("x", NEGBIN | {"theta": 1}, NEGBIN | {"theta": 2}, "holds theta"),
        ("x", {}, {"family": "quasipoisson"}, "no likelihood"),
        ("x", {"cov": "HC0"}, {}, "robust errors"),
        ("x", {}, {"zeros": "inflated"}, "no known distribution"),
        ("g + x", {}, {}, "same model"),
        ("x", {"where": "z > 2"}, {}, "different rows"),
        ("w", {}, {}, "missing in 'w'"),
        ("x", {"weights": "z"}, {}, "same weights="),
    ],
)
def test_what_has_no_test_is_refused(data, small, small_options, large_options, phrase):
    data = changed(data, "w", [3], np.nan)
    fits = fitted(data, small, small_options), fitted(data, "x + g", large_options)
    assert_mentions(refusal(cf.anova, *fits), phrase)


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ({"family": "quasipoisson"}, "negbin1"),
        ({"family": "quasibinomial", "trials": 60}, "betabinomial"),
        ({"cluster": "z"}, "independent"),
    ],
)
def test_vuong_needs_likelihoods_of_independent_rows(data, options, phrase):
    assert_mentions(refusal(cf.vuong, fitted(data, "x", options), fitted(data, "g", options)), phrase)
