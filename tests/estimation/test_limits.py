"""Maxima on the edge of a family, alone and together with infinite coefficients."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats
from support import assert_glance, codes, draw, finding, simulated, std_errors

import countfit as cf

UNBOUNDED = ["poisson", "negbin", "negbin1", "genpoisson", "compoisson"]


def grouped(**counts):
    return pd.DataFrame([(level, y) for level, ys in counts.items() for y in ys], columns=["g", "y"])


def best_log_series(y):
    """The highest log-likelihood of a log-series distribution, found on the log odds."""
    return -optimize.minimize_scalar(lambda t: -stats.logser.logpmf(y, special.expit(t)).sum(), (0, 1)).fun


@pytest.mark.parametrize("name", UNBOUNDED)
def test_too_few_zeros_give_the_model_without_inflation(name, data):
    data = data[(data.y > 0) | (data.index == data.x.idxmin())].assign(y=lambda d: d.y * (d.x > d.x.min()))
    inflated = cf.fit("y ~ x | 1", data, family=name, zeros="inflated")
    plain = cf.fit("y ~ x", data, family=name)
    assert "no more zeros" in finding(inflated, "boundary").message
    assert_allclose(inflated.coef, plain.coef, rtol=1e-6)
    assert_glance(inflated, {"loglik": plain.glance()["loglik"]}, rtol=1e-10)
    assert not inflated.predict(type="zero").any()


@pytest.mark.parametrize("zeros", [None, "inflated", "hurdle", "truncated"])
@pytest.mark.parametrize(("name", "edge"), [("negbin", {"theta": np.inf}), ("negbin1", {"phi": 0.0})])
def test_regular_counts_give_the_poisson_model(name, edge, zeros, data):
    rng = np.random.default_rng(0)
    y = rng.binomial(12, 0.3 + 0.05 * data.z) * (rng.random(300) < (0.7 if zeros else 1))
    options = {"data": data.assign(y=y), "zeros": zeros, "where": "y > 0" if zeros == "truncated" else None}
    fit, poisson = (cf.fit("y ~ z", family=family, **options) for family in (name, "poisson"))
    assert_glance(fit, edge | {"loglik": poisson.glance()["loglik"]}, rtol=1e-10)
    assert "boundary" in codes(fit)
    pd.testing.assert_frame_equal(fit.tidy(), poisson.tidy(), rtol=1e-4)


@pytest.mark.parametrize("seed", [*range(8), 108, 180, 222, 454])
def test_theta_is_infinite_or_has_a_standard_error(seed):
    # One far predictor makes the first steps so long that they can leap to where theta no longer matters.
    rng = np.random.default_rng(seed)
    x = np.append(-(10 ** rng.uniform(2, 4)), rng.normal(size=24))
    fit = cf.fit("y ~ x", {"x": x, "y": draw(rng, np.exp(0.7 * x))}, family="negbin")
    assert np.isfinite(std_errors(fit)).all()
    assert fit.glance()["theta"] < 1e6 or (fit.glance()["theta"] == np.inf and "boundary" in codes(fit))


@pytest.mark.parametrize("zeros", ["truncated", "hurdle"])
@pytest.mark.parametrize("ones", ["", "a", "b", "ab"])
def test_the_log_series_limit_beside_levels_that_hold_only_ones(zeros, ones):
    tails = {"a": [1] * 9 + [2, 3, 40], "b": [1] * 7 + [2, 25], "c": [1] * 8 + [2, 2, 5, 90]}
    positive = tails | {level: [1, 1, 1] for level in ones}
    n_zeros = 4 * (zeros == "hurdle")
    data = grouped(**{level: ys + [0] * n_zeros for level, ys in positive.items()})
    fit = cf.fit("y ~ g", data, family="negbin", zeros=zeros)
    crossing = stats.bernoulli.logpmf(data.y > 0, (data.y > 0).groupby(data.g).transform("mean")).sum()
    loglik = crossing + sum(best_log_series(ys) for level, ys in positive.items() if level not in ones)
    assert_glance(fit, {"converged": True, "theta": 0.0, "loglik": loglik}, rtol=1e-8)
    assert codes(fit) == {"boundary", *(["separation"] if ones else [])}
    assert_allclose(fit.predict(), data.groupby("g").y.transform("mean"), rtol=1e-6)
    assert_allclose(fit.distribution().sf(1)[data.g.isin(list(ones))], 0, atol=1e-30)


@pytest.mark.parametrize(
    ("levels", "signs"), [("a", [-1, 1, 1]), ("b", [0, -1, 0]), ("ab", [-1, np.nan, 1]), ("bc", [0, -1, -1])]
)
def test_the_log_series_limit_in_some_groups_of_a_dispersion_formula(levels, signs):
    long, short = [1] * 18 + [2, 2, 3, 40, 70], [1, 2, 2, 3, 4, 4, 5, 7, 9, 12, 15]
    data = grouped(**{level: long if level in levels else short for level in "abc"})
    options = {"family": "negbin", "zeros": "truncated"}
    fit, alone = cf.fit("y ~ g", data, dispersion="~ g", **options), cf.fit("y ~ 1", {"y": short}, **options)
    loglik = len(levels) * best_log_series(long) + (3 - len(levels)) * alone.glance()["loglik"]
    assert_glance(fit, {"converged": True, "loglik": loglik}, rtol=1e-8)
    assert "log-series" in finding(fit, "boundary").message
    assert_allclose(np.sign(fit.coef) * ~np.isfinite(fit.coef), signs)
    assert_allclose(fit.predict(), data.groupby("g").y.transform("mean"), rtol=1e-6)


@pytest.mark.parametrize("name", ["poisson", "negbin"])
@pytest.mark.parametrize("level", ["a", "b"])
@pytest.mark.parametrize("seed", range(4))
def test_a_level_of_zeros_in_an_inflated_model_is_separation(name, level, seed):
    data = simulated(60, seed)
    data = data.assign(y=data.y * (data.g != level) * (data.f > 0))
    fit = cf.fit("y ~ x + g", data, family=name, zeros="inflated")
    assert "separation" in codes(fit)
    assert fit.glance()["converged"]
    assert not fit.predict()[data.g == level].any()
    table = fit.tidy()
    assert (table.std_error[np.isfinite(table.estimate)] < 1e3).all()


@pytest.mark.parametrize("level", ["a", "c"])
@pytest.mark.parametrize("seed", range(10))
def test_a_level_of_zeros_leaves_the_inflation_of_the_others_alone(level, seed):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"g": list("abc") * 40})
    data["y"] = rng.poisson(2.0, 120) * (rng.random(120) > 0.25) * (data.g != level)
    fit, rest = (cf.fit("y ~ g", rows, family="poisson", zeros="inflated") for rows in (data, data[data.g != level]))
    assert_glance(fit, {"loglik": rest.glance()["loglik"]})


@pytest.mark.parametrize("event", [1, 2, 7])
def test_inflation_never_fits_worse_than_none(event):
    data = grouped(a=[0] * 4, b=[0] * 2, c=[0] * 5 + [event]).assign(x=np.linspace(-1, 1, 12))
    options = {"data": data, "family": "negbin", "dispersion": "~ g"}
    inflated, plain = cf.fit("y ~ x | 1", zeros="inflated", **options), cf.fit("y ~ x", **options)
    assert inflated.glance()["loglik"] >= plain.glance()["loglik"] - 1e-6


@pytest.mark.parametrize("mean", [1e3, 1e5, 1e7])
@pytest.mark.parametrize("seed", range(6))
def test_positive_counts_are_never_sent_to_an_infinite_mean(mean, seed):
    # Without an intercept the fit is so poor that theta is tiny, and then huge means cost little.
    rng = np.random.default_rng(seed)
    x, y = rng.lognormal(0, 3, 8), draw(rng, np.full(8, mean), 5.0)
    fit = cf.fit("y ~ 0 + x", {"x": x, "y": y}, family="negbin")
    assert "separation" not in codes(fit)
    eta, theta = fit.coef["x"] * x, fit.glance()["theta"]
    log_p = special.gammaln(y + theta) - special.gammaln(theta) - special.gammaln(y + 1)
    log_p += y * special.log_expit(eta - np.log(theta)) + theta * special.log_expit(np.log(theta) - eta)
    assert_glance(fit, {"loglik": log_p.sum()}, rtol=1e-7)


@pytest.mark.parametrize("seed", range(4))
def test_the_generalised_poisson_reaches_the_maximum_on_its_edge(seed):
    rng = np.random.default_rng(seed)
    x = np.append(-12.0, rng.normal(size=80))
    y = np.append(1, rng.binomial(3, special.expit(x[1:])))
    fit = cf.fit("y ~ x", {"x": x, "y": y}, family="genpoisson")

    def totals(point):
        t = np.exp(point[0] + point[1] * x)
        return t, t + point[2] * y

    def loss(point):
        t, total = totals(point)
        return -np.sum(np.log(t) + (y - 1) * np.log(np.maximum(total, 1e-12)) - total - special.gammaln(y + 1))

    inside = {"type": "ineq", "fun": lambda point: totals(point)[1][y > 0]}
    best = optimize.minimize(loss, [0, 0, 0], method="SLSQP", constraints=inside, tol=1e-12)
    assert fit.glance()["converged"]
    assert fit.glance()["loglik"] == pytest.approx(-best.fun, abs=1e-5)
    assert any(each.code == "boundary" and "held at that edge" in each.message for each in fit.findings)
