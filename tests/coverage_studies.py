"""Simulations with a known truth. Each draws one sample, and says for each kind of interval whether it held."""

import numpy as np
import pandas as pd
from scipy import signal, special

import countfit as cf

SLOPE = 0.4


def coverage(study, samples, seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame([study(rng) for _ in range(samples)]).mean().to_dict()


def holds(line, truth):
    low, high = (line["low"], line["high"]) if "low" in line else (line["conf_low"], line["conf_high"])
    return (low <= truth) & (truth <= high)


def slope_holds(data, ci="wald", **options):
    return holds(cf.fit("y ~ x", data, **{"family": "poisson"} | options).tidy(ci=ci).iloc[1], SLOPE)


def overdispersed(rng, mean):
    return rng.poisson(mean * rng.gamma(2, 1 / 2, len(mean)))


def few_events(rng):
    """Poisson, 40 rows."""
    x = rng.normal(size=40)
    data = {"x": x, "y": rng.poisson(np.exp(SLOPE * x))}
    return {"Wald": slope_holds(data), "profile": slope_holds(data, "profile")}


def wrong_family(rng):
    """Negative binomial, 200 rows."""
    x = rng.normal(size=200)
    data = {"x": x, "y": overdispersed(rng, np.exp(1 + SLOPE * x))}
    return {
        "Poisson's own (wrong)": slope_holds(data),
        "Poisson with HC0": slope_holds(data, cov="HC0"),
        "Poisson with HC3": slope_holds(data, cov="HC3"),
        "Poisson with the bootstrap, 50 replicates": slope_holds(data, cov="bootstrap", replicates=50),
        "auto": slope_holds(data, family="auto"),
    }


def _clustered(rng, n_clusters):
    firm = np.repeat(np.arange(n_clusters), 10)
    x = 0.7 * (rng.normal(size=n_clusters)[firm] + rng.normal(size=len(firm)))
    data = {"x": x, "firm": firm, "y": rng.poisson(np.exp(1 + SLOPE * x + rng.normal(0, 0.4, n_clusters)[firm]))}
    return {
        "HC3 (wrong)": slope_holds(data, cov="HC3"),
        "cluster": slope_holds(data, cluster="firm"),
        "jackknife": slope_holds(data, cluster="firm", cov="jackknife"),
    }


def many_clusters(rng):
    """60 clusters of 10."""
    return _clustered(rng, 60)


def few_clusters(rng):
    """10 clusters of 10."""
    return _clustered(rng, 10)


def series(rng):
    """500 periods, autocorrelation 0.6."""
    x, noise = signal.lfilter([0.8], [1, -0.6], rng.normal(size=(2, 500)))
    data = {"x": x, "day": np.arange(500), "y": rng.poisson(np.exp(1 + SLOPE * x + 0.4 * noise))}
    return {"HC3 (wrong)": slope_holds(data, cov="HC3"), "HAC": slope_holds(data, cov="HAC", time="day")}


def interpretation(rng):
    """Negative binomial, 240 rows in 4 groups."""
    x, group, lift = rng.normal(size=240), np.arange(240) % 4, np.exp([0.0, 0.3, -0.2, 0.1])
    base = np.exp(2.5 + SLOPE * x)
    mean, data = base * lift[group], {"x": x, "g": np.array(list("abcd"))[group]}
    fit = cf.fit("y ~ x + g", data | {"y": overdispersed(rng, mean)}, family="negbin")
    bottom, top = np.triu_indices(4, 1)
    return {
        "margins": holds(fit.margins("g").iloc[1], base.mean() * lift[1]),
        "effects": holds(fit.effects().iloc[0], SLOPE * mean.mean()),
        "ratios": holds(fit.ratios("g").iloc[0], lift[1]),
        "all 6 pairs at once (Tukey)": holds(fit.ratios("g", pairs=True), lift[top] / lift[bottom]).all(),
        "mean": holds(fit.predict_interval().iloc[0], mean[0]),
        "new count": holds(fit.predict_interval(pd.DataFrame(data)[:8], "count"), overdispersed(rng, mean[:8])).mean(),
    }


def two_parts(rng):
    """Zero-inflated Poisson, 200 rows."""
    x = rng.normal(size=200)
    count, share = np.exp(1.5 + SLOPE * x), special.expit(1 - 0.5 * x)
    fit = cf.fit(
        "y ~ x", {"x": x, "y": rng.poisson(count) * rng.binomial(1, share)}, family="poisson", zeros="inflated"
    )
    return {
        "profile": holds(fit.tidy(ci="profile").iloc[1], SLOPE),
        "effects": holds(fit.effects().iloc[0], np.mean(count * share * (SLOPE - 0.5 * (1 - share)))),
        "mean": holds(fit.predict_interval().iloc[0], count[0] * share[0]),
    }


STUDIES = [few_events, wrong_family, many_clusters, few_clusters, series, interpretation, two_parts]
