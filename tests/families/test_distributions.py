"""Facts that hold for every family under every treatment of zeros. A new family joins by being registered."""

from dataclasses import replace

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from countfit.families import FAMILIES, build_family
from countfit.families.inputs import FAR, Counts, Predictors
from countfit.families.links import LINKS

MODELS = [
    (name, zeros)
    for name, family in FAMILIES.items()
    for zeros in (None, "inflated", "hurdle", "truncated")
    if family.has_likelihood and (zeros is None or not family.is_bounded)
]
every_model = pytest.mark.parametrize(("name", "zeros"), MODELS)
TRIALS = 14.0


@pytest.fixture(autouse=True)
def _as_in_a_fit():
    with np.errstate(all="ignore"):
        yield


def some_rows(family, n=6):
    generator = np.random.default_rng(4)
    return Predictors(
        count=generator.uniform(-1, 1, n) if family.is_bounded else generator.uniform(0.7, 2.2, n),
        dispersion=generator.uniform(-0.25, 1.2, n),
        zero=generator.uniform(-2, 1, n),
        trials=TRIALS if family.is_bounded else None,
    )


def table_of(family, predictors):
    """The support as a column, and its probabilities in each row."""
    support = np.arange(TRIALS + 1 if family.is_bounded else 700)[:, None]
    y = support + np.zeros(len(predictors.count))
    rows = np.tile(np.arange(y.shape[1]), len(y))
    return support, np.exp(family.log_density(Counts(y.ravel()), predictors.take(rows))).reshape(y.shape)


@pytest.mark.parametrize(
    ("name", "zeros", "link"),
    [(*model, link) for model in MODELS for link in LINKS if LINKS[link].is_bounded == FAMILIES[model[0]].is_bounded],
)
def test_derivatives_match_finite_differences(name, zeros, link):
    family = build_family(name, link, zeros)
    predictors, counts = some_rows(family), Counts(np.maximum([0, 1, 0, 2, 5, 4], family.smallest_count))
    here, h = family.derivatives(counts, predictors, 2), 1e-5
    for part in family.parts:
        up, down = (
            family.derivatives(counts, replace(predictors, **{part: getattr(predictors, part) + step}), 1)
            for step in (h, -h)
        )
        assert_allclose(here.score[part], (up.value - down.value) / (2 * h), rtol=1e-6, atol=1e-7)
        for other in family.parts:
            curvature = here.curvature.get(tuple(sorted([part, other])), 0.0)
            assert_allclose(curvature, (down.score[other] - up.score[other]) / (2 * h), rtol=1e-6, atol=1e-7)


@every_model
def test_probabilities_sum_to_one_and_give_the_moments(name, zeros):
    family = build_family(name, None, zeros)
    predictors = some_rows(family)
    support, pmf = table_of(family, predictors)
    mean, variance = family.moments(predictors)
    assert_allclose(pmf.sum(axis=0), 1.0, rtol=1e-9)
    assert_allclose(mean, (support * pmf).sum(axis=0), rtol=1e-8)
    assert_allclose(variance, ((support - mean) ** 2 * pmf).sum(axis=0), rtol=1e-7)


@every_model
@pytest.mark.parametrize("k", [0, 1, 3, 13, 80])
def test_each_tail_is_the_sum_of_its_probabilities(name, zeros, k):
    family = build_family(name, None, zeros)
    k = min(k, TRIALS - 1) if family.is_bounded else k
    predictors = some_rows(family)
    _, pmf = table_of(family, predictors)
    lower, upper = family.tails(np.full(6, float(k)), predictors)
    assert_allclose(lower, pmf[: int(k) + 1].sum(axis=0), rtol=1e-8)
    assert_allclose(upper, pmf[int(k) + 1 :].sum(axis=0), rtol=1e-8, atol=1e-300)


@every_model
@pytest.mark.parametrize("above", [1 - 1e-9, 0.9, 0.5, 0.03, 1e-12])
def test_a_quantile_is_the_first_count_that_reaches_it(name, zeros, above):
    family = build_family(name, None, zeros)
    predictors = some_rows(family)
    _, pmf = table_of(family, predictors)
    beyond = np.cumsum(pmf[::-1], axis=0)[::-1] - pmf
    expected = ((beyond <= above) if above < 0.5 else (np.cumsum(pmf, axis=0) >= 1 - above)).argmax(axis=0)
    assert_array_equal(family.quantile(np.full(6, 1 - above), np.full(6, above), predictors), expected)


@every_model
def test_draws_follow_the_probabilities(name, zeros):
    family = build_family(name, None, zeros)
    row = some_rows(family, 1)
    draws = family.sample(np.random.default_rng(1), row.take(np.zeros(3000, dtype=int)))
    support, pmf = table_of(family, row)
    # Kolmogorov's 0.1% point.
    assert np.abs((draws <= support).mean(axis=1) - np.cumsum(pmf)).max() < 1.95 / np.sqrt(3000)


@every_model
def test_a_constant_dispersion_equals_a_column_of_it(name, zeros):
    family = build_family(name, None, zeros)
    predictors = some_rows(family, 300)
    counts = Counts(np.random.default_rng(2).integers(family.smallest_count, 9, 300))
    one, many = (family.derivatives(counts, replace(predictors, dispersion=d), 2) for d in (0.4, np.full(300, 0.4)))
    assert_allclose(one.value, many.value, rtol=1e-12)
    for pair, curvature in many.curvature.items():
        assert_allclose(one.curvature[pair], curvature, rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize(
    ("name", "oracle"),
    [
        ("poisson", lambda mu, d: stats.poisson(mu)),
        ("negbin", lambda mu, d: stats.nbinom(d, d / (d + mu))),
        ("negbin1", lambda mu, d: stats.nbinom(mu / d, 1 / (1 + d))),
        ("binomial", lambda odds, d: stats.binom(TRIALS, odds / (1 + odds))),
        ("betabinomial", lambda odds, d: stats.betabinom(TRIALS, d * odds / (1 + odds), d / (1 + odds))),
    ],
)
def test_probabilities_are_scipys(name, oracle):
    predictors = some_rows(FAMILIES[name])
    support, pmf = table_of(FAMILIES[name], predictors)
    expected = oracle(np.exp(predictors.count), np.exp(predictors.dispersion)).pmf(support)
    assert_allclose(pmf, expected, rtol=1e-9, atol=1e-290)


@pytest.mark.parametrize("name", [name for name, family in FAMILIES.items() if family.dispersion])
def test_each_family_contains_its_plain_one(name):
    family = FAMILIES[name]
    predictors = replace(some_rows(family), dispersion=FAR * family.dispersion.plain_side)
    assert_allclose(table_of(family, predictors)[1], table_of(family.plain, predictors)[1], rtol=1e-9, atol=1e-290)
    k = np.arange(6.0)
    assert_allclose(family.tails(k, predictors), family.plain.tails(k, predictors), rtol=1e-9)


@pytest.mark.parametrize("name", ["poisson", "negbin", "negbin1"])
@pytest.mark.parametrize("mean", [1e6, 1e9, 1e13])
def test_huge_counts_keep_the_digits_of_their_probabilities(name, mean):
    y, predictors = np.array([0, 3, mean, mean + np.rint(mean**0.5)]), Predictors(np.log(np.full(4, mean)), 1.0)
    with mpmath.workdps(80):
        mu = mpmath.mpf(predictors.mu[0])
        size = {"poisson": mpmath.mpf(10) ** 40, "negbin": +mpmath.e, "negbin1": mu / mpmath.e}[name]
        expected = [
            float(mpmath.log(mpmath.binomial(size + k - 1, k) * (mu / size) ** k / (1 + mu / size) ** (size + k)))
            for k in map(mpmath.mpf, y)
        ]
    assert_allclose(FAMILIES[name].log_density(Counts(y), predictors), expected, rtol=1e-9)


def test_the_truncated_negative_binomial_ends_in_the_log_series():
    family, odds = build_family("negbin", None, "truncated"), np.array([0.3, 2.0, 9.0])
    predictors, oracle = Predictors(np.log(odds) - FAR, -FAR), stats.logser(odds / (1 + odds))
    support, pmf = table_of(family, predictors)
    assert_allclose(pmf, oracle.pmf(support), rtol=1e-9, atol=1e-290)
    assert_allclose(family.moments(predictors), oracle.stats(), rtol=1e-9)
    assert_allclose(family.tails(np.full(3, 4.0), predictors)[1], pmf[5:].sum(axis=0), rtol=1e-9)


@pytest.mark.parametrize("mean", [1e-9, 0.02, 2.5, 30, 170, 5_000])
@pytest.mark.parametrize("nu", [1e-5, 0.004, 0.03, 0.4, 1, 3, 25])
def test_conway_maxwell_sums_equal_term_by_term_sums(mean, nu):
    family, predictors = FAMILIES["compoisson"], Predictors(np.log([mean]), -np.log(nu))
    y = np.arange(45 * mean + 200)
    pmf = np.exp(family.log_density(Counts(y), predictors))
    assert_allclose(pmf.sum(), 1.0, rtol=2e-9)
    assert_allclose(y @ pmf, mean, rtol=2e-9)
    assert_allclose((y - mean) ** 2 @ pmf, family.moments(predictors)[1], rtol=1e-8)
    # The family's defining property, with mpmath's factorials.
    at = int(mean) + np.arange(3)
    log_p = family.log_density(Counts(at), predictors)
    bend = float(mpmath.loggamma(at[0] + 1) - 2 * mpmath.loggamma(at[1] + 1) + mpmath.loggamma(at[2] + 1))
    assert_allclose(log_p[0] - 2 * log_p[1] + log_p[2], -nu * bend, atol=1e-8)
