"""Every family under every treatment of zeros, through the public API and against independent formulas."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from support import assert_glance, assert_mentions, refusal

import countfit as cf
from countfit.cli import main

UNBOUNDED = ["poisson", "negbin", "negbin1", "genpoisson", "compoisson"]
BOUNDED = ["binomial", "betabinomial"]
MODELS = [(name, zeros) for name in UNBOUNDED for zeros in (None, "inflated", "hurdle", "truncated")]
MODELS += [(name, None) for name in BOUNDED]
every_model = pytest.mark.parametrize(("name", "zeros"), MODELS)

TRIALS = 12
COUNTS = np.arange(250)[:, None]
# An intercept and a slope for each part.
TRUTH = {"count": (0.9, 0.5), "zero": (-0.6, 0.8), "dispersion": (0.7, 0.6)}


def conway_maxwell(mean, phi):
    low, high = np.full(len(mean), -20.0), np.full(len(mean), 20.0)
    for _ in range(50):
        log_rate = (low + high) / 2
        pmf = special.softmax(log_rate * COUNTS - special.gammaln(COUNTS + 1) / phi, axis=0)
        is_low = (pmf * COUNTS).sum(axis=0) < mean
        low, high = np.where(is_low, log_rate, low), np.where(is_low, high, log_rate)
    return pmf


def consul(mean, phi):
    first = mean / np.sqrt(phi)
    total = first + (1 - 1 / np.sqrt(phi)) * COUNTS
    return first / total * stats.poisson.pmf(COUNTS, total)


# From exp(count predictor) and the dispersion parameter to a column of probabilities for each row.
PMFS = {
    "poisson": lambda mean, _: stats.poisson.pmf(COUNTS, mean),
    "negbin": lambda mean, theta: stats.nbinom.pmf(COUNTS, theta, theta / (theta + mean)),
    "negbin1": lambda mean, phi: stats.nbinom.pmf(COUNTS, mean / phi, 1 / (1 + phi)),
    "genpoisson": consul,
    "compoisson": conway_maxwell,
    "binomial": lambda odds, _: stats.binom.pmf(COUNTS, TRIALS, odds / (1 + odds)),
    "betabinomial": lambda odds, phi: stats.betabinom.pmf(COUNTS, TRIALS, phi * odds / (1 + odds), phi / (1 + odds)),
}
CELLS = pd.DataFrame([(x, g, t) for x in (-1, 0, 1) for g in (0, 1) for t in (1, 2)], columns=["x", "g", "t"])


def predictors(name, coefficients):
    count, zero, dispersion = (coefficients.get(part, (0, 0)) for part in TRUTH)
    x, g, t = CELLS.to_numpy().T
    offset = 0 if name in BOUNDED else np.log(t)
    return count[0] + count[1] * x + offset, zero[0] + zero[1] * np.log(t), dispersion[0] + dispersion[1] * g


def probabilities(name, zeros, coefficients):
    count, zero, dispersion = predictors(name, coefficients)
    pmf, chance = PMFS[name](np.exp(count), np.exp(dispersion)), special.expit(zero)
    positive = pmf * (COUNTS > 0) / (1 - pmf[0])
    return {
        None: pmf,
        "inflated": chance * (COUNTS == 0) + (1 - chance) * pmf,
        "hurdle": (1 - chance) * (COUNTS == 0) + chance * positive,
        "truncated": positive,
    }[zeros]


@cache
def tallied(name, zeros, per_cell=300):
    """A simulated table with a row for each cell and count, and its frequency in n."""
    pmf = probabilities(name, zeros, TRUTH)
    tallies = np.random.default_rng(1).multinomial(per_cell, (pmf / pmf.sum(axis=0)).T)
    cell, y = np.nonzero(tallies)
    return CELLS.iloc[cell].assign(cell=cell, y=y, n=tallies[cell, y]).reset_index(drop=True)


def model(name, zeros):
    return {
        "formula": "y ~ x | log(t)" if zeros in ("inflated", "hurdle") else "y ~ x",
        "family": name,
        "zeros": zeros,
        "dispersion": None if name in ("poisson", "binomial") else "~ g",
        **({"trials": TRIALS} if name in BOUNDED else {"exposure": "t"}),
    }


@cache
def fitted(name, zeros):
    return cf.fit(data=tallied(name, zeros), freq="n", **model(name, zeros))


def estimates(fit):
    return {part: rows.estimate.to_numpy() for part, rows in fit.tidy().groupby("part")}


@every_model
def test_parameters_are_recovered(name, zeros):
    fit = cf.fit(data=tallied(name, zeros, 100_000), freq="n", **model(name, zeros))
    table = fit.tidy()
    truth = np.concatenate([TRUTH[part] for part in table.part.unique()])
    assert (np.abs(table.estimate - truth) < 4 * table.std_error).all()
    assert table.std_error.max() < 0.02
    assert fit.findings == []


@every_model
def test_the_fit_is_the_maximum_and_its_errors_come_from_the_curvature(name, zeros):
    fit, data = fitted(name, zeros), tallied(name, zeros)
    table = fit.tidy()

    def loglik(shift):
        moved = {part: (table.estimate + shift)[table.part == part].to_numpy() for part in table.part.unique()}
        return data.n @ np.log(probabilities(name, zeros, moved)[data.y, data.cell])

    assert_glance(fit, {"loglik": loglik(0), "aic": 2 * len(table) - 2 * loglik(0), "nobs": 3600}, rtol=1e-9)
    steps = np.diag(0.02 * table.std_error)
    assert_allclose([loglik(step) - loglik(-step) for step in steps], 0, atol=1e-5)
    bends = [[loglik(a - b) + loglik(b - a) - loglik(a + b) - loglik(-a - b) for a in steps] for b in steps]
    assert_allclose(np.diag(np.linalg.inv(np.array(bends) / 4)), 0.02**-2, rtol=2e-3)


@every_model
def test_freq_equals_repeated_rows(name, zeros):
    data = tallied(name, zeros)
    repeated = cf.fit(data=data.loc[data.index.repeat(data.n)], **model(name, zeros))
    pd.testing.assert_frame_equal(fitted(name, zeros).tidy(), repeated.tidy(), rtol=1e-5, atol=1e-7)
    assert_glance(fitted(name, zeros), repeated.glance(), rtol=1e-6)


@every_model
def test_weights_multiply_the_log_likelihood(name, zeros):
    weighted = cf.fit(data=tallied(name, zeros), weights="n", **model(name, zeros))
    pd.testing.assert_frame_equal(weighted.tidy(), fitted(name, zeros).tidy(), rtol=1e-5, atol=1e-7)
    assert_glance(weighted, {"loglik": fitted(name, zeros).glance()["loglik"], "nobs": len(tallied(name, zeros))})


@every_model
def test_the_distribution_of_new_rows(name, zeros):
    fit = fitted(name, zeros)
    pmf, distribution = probabilities(name, zeros, estimates(fit)), fit.distribution(CELLS)
    mean, few = (COUNTS * pmf).sum(axis=0), COUNTS[:20]
    assert_allclose(distribution.pmf(few), pmf[:20], rtol=1e-8)
    assert_allclose(distribution.cdf(few), pmf.cumsum(axis=0)[:20], rtol=1e-8)
    assert_allclose(distribution.sf(few), pmf[::-1].cumsum(axis=0)[::-1][1:21], rtol=1e-6)
    assert_array_equal(distribution.ppf(0.9), (pmf.cumsum(axis=0) >= 0.9).argmax(axis=0))
    assert_allclose(distribution.mean(), mean, rtol=1e-8)
    assert_allclose(distribution.var(), ((COUNTS - mean) ** 2 * pmf).sum(axis=0), rtol=1e-6)
    assert (np.abs(distribution.rvs(400).mean(axis=0) - mean) < 4 * distribution.std() / 20).all()


@every_model
def test_each_type_of_prediction(name, zeros):
    fit = fitted(name, zeros)
    count, zero, _ = predictors(name, estimates(fit))
    expected = {
        "link": count,
        "count": TRIALS * special.expit(count) if name in BOUNDED else np.exp(count),
        "response": (COUNTS * probabilities(name, zeros, estimates(fit))).sum(axis=0),
    }
    if zeros in ("inflated", "hurdle"):
        expected["zero"] = special.expit(zero if zeros == "inflated" else -zero)
    else:
        assert "distribution().pmf(0)" in refusal(fit.predict, type="zero")
    for kind, values in expected.items():
        assert_allclose(fit.predict(CELLS, type=kind), values, rtol=1e-8)
        assert_allclose(fit.predict(type=kind), values[tallied(name, zeros).cell], rtol=1e-8)


def test_draws_continue_one_stream_that_starts_the_same():
    first, second = (fitted("negbin", None).distribution() for _ in range(2))
    draws = first.rvs()
    assert_array_equal(draws, second.rvs(seed=0))
    assert_array_equal(draws, second.rvs())
    assert (draws != first.rvs()).any()


@pytest.mark.parametrize("name", [*UNBOUNDED[1:], "betabinomial"])
def test_a_dispersion_for_each_group_equals_a_fit_to_each(name):
    data, options = tallied(name, None), model(name, None) | {"freq": "n"}
    joint = cf.fit(data=data, **options | {"formula": "y ~ x * g"})
    apart = [cf.fit(data=data, where=f"g == {g}", **options | {"dispersion": None}) for g in (0, 1)]
    parameter = "theta" if name == "negbin" else "phi"
    assert_allclose(np.exp(estimates(joint)["dispersion"].cumsum()), [f.glance()[parameter] for f in apart], rtol=1e-5)
    assert_glance(joint, {"loglik": sum(fit.glance()["loglik"] for fit in apart), parameter: None})
    assert set(apart[0].tidy().part) == {"count"}


@pytest.mark.parametrize(
    ("name", "zeros", "phrases"),
    [
        ("poisson", "inflated", ["Count part", "Zero part", "structural zero", "MORE zeros"]),
        ("poisson", "hurdle", ["Count part", "Zero part", "at least one event", "FEWER zeros"]),
        ("poisson", "truncated", ["never seen"]),
        ("negbin", None, ["Dispersion part", "LESS variation"]),
        ("negbin1", None, ["Dispersion part", "MORE variation"]),
        ("genpoisson", None, ["Dispersion part", "MORE variation"]),
        ("compoisson", None, ["Dispersion part", "MORE variation"]),
        ("betabinomial", None, ["Odds ratio", "LESS variation"]),
    ],
)
def test_the_printed_fit_says_which_way_each_part_points(name, zeros, phrases):
    assert_mentions(" ".join(str(fitted(name, zeros)).split()), *phrases)


@every_model
def test_the_command_line_takes_every_option(name, zeros, tmp_path, capsys):
    tallied(name, zeros).to_csv(path := tmp_path / "counts.csv", index=False)
    options = model(name, zeros) | {"freq": "n"}
    formula = options.pop("formula")
    flags = [f"--{option}={value}" for option, value in options.items() if value is not None]
    assert main(["fit", str(path), formula, *flags, "--json"]) == 0
    printed = pd.DataFrame(json.loads(capsys.readouterr().out)["tidy"])
    pd.testing.assert_frame_equal(printed, fitted(name, zeros).tidy())


@pytest.mark.parametrize("name", UNBOUNDED)
def test_the_population_size_is_horvitz_and_thompsons(name):
    fit, data = fitted(name, "truncated"), tallied(name, "truncated")
    size, seen = fit.population_size(), 1 - probabilities(name, None, estimates(fit))[0]
    once, twice = (data.n[data.y == times].sum() for times in (1, 2))
    assert size.estimate == pytest.approx(data.n @ (1 / seen[data.cell]), rel=1e-8)
    assert 3600 < size.conf_low < fit.population_size(0.5).conf_low < size.estimate < size.conf_high
    assert size.chao == pytest.approx(3600 + once**2 / (2 * twice))
    assert size.zelterman == pytest.approx(3600 / (1 - np.exp(-2 * twice / once)))
    assert 'zeros="truncated"' in refusal(fitted(name, None).population_size)


@pytest.mark.parametrize("name", ["poisson", "negbin"])
def test_the_interval_for_the_population_size_covers_it(name):
    rng, covered = np.random.default_rng(0), 0
    for _ in range(300):
        x = rng.normal(size=1500)
        y = rng.poisson(np.exp(0.5 + 0.4 * x) * (rng.gamma(3, 1 / 3, 1500) if name == "negbin" else 1))
        size = cf.fit("y ~ x", {"x": x[y > 0], "y": y[y > 0]}, family=name, zeros="truncated").population_size(0.8)
        covered += size.conf_low < 1500 < size.conf_high
    assert stats.binomtest(covered, 300, 0.8).pvalue > 0.001
