"""Is the default honest? Coverage and width of its intervals, false alarms, planted faults, and what it all costs.

    python benchmarks/honesty.py [coverage] [alarms] [planted] [cost] [--replicates N] [--only TEXT]

Every data set is simulated from a fixed seed, so the truth is known.
"""

import argparse
import time
import warnings
from collections import Counter

import numpy as np
import pandas as pd

import countfit as cf

GROUP, SLOPE = 0.4, 0.3


def nb2(rng, mean, theta):
    return rng.poisson(mean * rng.gamma(theta, 1 / theta, len(mean)))


def under(rng, mean):
    """Binomial counts with about half the Poisson variance."""
    trials = np.ceil(2 * mean).astype(int)
    return rng.binomial(trials, mean / trials)


# Each has the mean that it is given.
COUNTS = {
    "Poisson": lambda rng, mean: rng.poisson(mean),
    "mild NB2": lambda rng, mean: nb2(rng, mean, 8.0),
    "strong NB2": lambda rng, mean: nb2(rng, mean, 0.8),
    "NB1": lambda rng, mean: nb2(rng, mean, mean / 2),
    "zero-inflated": lambda rng, mean: rng.poisson(mean / 0.7) * (rng.random(len(mean)) < 0.7),
    "Poisson-lognormal": lambda rng, mean: rng.poisson(mean * rng.lognormal(-0.32, 0.8, len(mean))),
    "underdispersed": under,
}
TRUE_FAMILY = {"Poisson": "poisson", "mild NB2": "negbin", "strong NB2": "negbin", "NB1": "negbin1"}
# Rows, the baseline mean, the rows in the second group, and whether x is skewed.
DESIGNS = {
    "40 rows, mean 3": (40, 3.0, 20, False),
    "40 rows, mean 1": (40, 1.0, 20, False),
    "40 rows, mean 20, uneven": (40, 20.0, 10, True),
    "300 rows, mean 3": (300, 3.0, 150, False),
    "300 rows, mean 0.5": (300, 0.5, 150, False),
    "300 rows, mean 20, uneven": (300, 20.0, 45, True),
    "3 of 40 rows, mean 5": (40, 5.0, 3, False),
    "3 of 200 rows, mean 15": (200, 15.0, 3, False),
}


def predictors(rng, n, n_group=None, is_skewed=False):
    """The model uses x and g. The other columns are there to tempt the checks."""
    return pd.DataFrame(
        {
            "x": rng.gamma(4, 0.5, n) - 2 if is_skewed else rng.normal(size=n),
            "g": 1 * (np.arange(n) < (n_group or n // 2)),
            "h": rng.choice(list("abc"), n),
            "k": rng.integers(1, 6, n),
            "t": rng.lognormal(0, 0.7, n),
            "w": rng.uniform(0.5, 3, n),
            "f": rng.integers(1, 5, n),
            "m": rng.integers(4, 20, n),
            "day": rng.permutation(n),
            "site": rng.integers(0, 50, n),
        }
    )


def mean_of(data, baseline):
    return baseline * np.exp(GROUP * data.g + SLOPE * data.x).to_numpy()


def coverage(design, kind, replicates, seed=0):
    """For the group and the slope: the share of intervals that hold the truth, and their width over the true model's.

    A group with no events has no interval, and is left out.
    """
    rng, (n, baseline, n_group, is_skewed) = np.random.default_rng(seed), DESIGNS[design]
    held, widths = [], []
    for _ in range(replicates):
        data = predictors(rng, n, n_group, is_skewed)[["g", "x"]]
        data["y"] = COUNTS[kind](rng, mean_of(data, baseline))
        low, high = cf.fit("y ~ g + x", data).tidy()[["conf_low", "conf_high"]].to_numpy()[1:3].T
        if not np.isfinite(high - low).all():
            continue
        held.append((low < [GROUP, SLOPE]) & (high > [GROUP, SLOPE]))
        if n == 300 and kind in TRUE_FAMILY and len(widths) < 100:
            true = cf.fit("y ~ g + x", data, family=TRUE_FAMILY[kind])
            widths.append((high - low) / (2 * 1.96 * np.sqrt(np.diag(true.vcov)[1:])))
    return np.mean(held, axis=0), np.mean(widths, axis=0) if widths else None


def binomial(rng, data, mean, spread=None):
    chance = mean / (3 + mean)
    return rng.binomial(data.m, rng.beta(spread * chance, spread * (1 - chance)) if spread else chance)


def drawn(kind):
    return lambda rng, data, mean: COUNTS[kind](rng, mean)


def positive(rng, mean):
    y = rng.poisson(mean)
    while (zero := y == 0).any():
        y[zero] = rng.poisson(mean[zero])
    return y


# A name, the counts, and the options under which the model is right.
SOUND = {
    "Poisson": (drawn("Poisson"), {"family": "poisson"}),
    "NB2": (lambda rng, data, mean: nb2(rng, mean, 2.0), {"family": "negbin"}),
    "strong NB2": (drawn("strong NB2"), {"family": "negbin"}),
    "NB1": (drawn("NB1"), {"family": "negbin1"}),
    "quasi-Poisson": (drawn("NB1"), {"family": "quasipoisson"}),
    "underdispersed": (drawn("underdispersed"), {"family": "quasipoisson"}),
    "exposure": (lambda rng, data, mean: rng.poisson(mean * data.t), {"family": "poisson", "exposure": "t"}),
    "0 or 1": (lambda rng, data, mean: 1 * (rng.random(len(mean)) < mean / mean.max() * 0.9), {"family": "poisson"}),
    "weights": (drawn("Poisson"), {"family": "poisson", "weights": "w"}),
    "freq": (drawn("Poisson"), {"family": "poisson", "freq": "rows"}),
    "time": (drawn("Poisson"), {"family": "poisson", "time": "day"}),
    "cluster": (drawn("Poisson"), {"family": "poisson", "cluster": "site"}),
    "trials": (binomial, {"family": "binomial", "trials": "m"}),
    "beta-binomial": (lambda *given: binomial(*given, spread=5), {"family": "betabinomial", "trials": "m"}),
    "inflated": (drawn("zero-inflated"), {"family": "poisson", "zeros": "inflated"}),
    "hurdle": (
        lambda rng, data, mean: positive(rng, mean) * (rng.random(len(mean)) < 0.6),
        {"family": "poisson", "zeros": "hurdle"},
    ),
    "truncated": (lambda rng, data, mean: positive(rng, mean), {"family": "poisson", "zeros": "truncated"}),
}
SIZES = [(50, 4.0), (300, 0.5), (300, 30.0), (3000, 3.0)]


def warned(fit):
    return {finding.code for finding in fit.check() if finding.severity == "warning"}


def false_alarms(name, is_auto, n, baseline, replicates, seed=0):
    """How many sound data sets get each warning, and under "any" at least one."""
    rng, (draw, options), counts = np.random.default_rng(seed), SOUND[name], Counter()
    formula = "y ~ g + x + h + k" + " | 1" * (options.get("zeros") in ("inflated", "hurdle"))
    for _ in range(replicates):
        data = predictors(rng, n)
        if "freq" in options:
            data["x"] = data.x.round()
        data["y"] = draw(rng, data, mean_of(data, baseline))
        if "freq" in options:
            data = data.groupby(["y", "g", "x", "h", "k"]).size().reset_index(name="rows")
        codes = warned(cf.fit(formula, data, **options | ({"family": "auto"} if is_auto else {})))
        counts.update([*codes, *["any"] * bool(codes)])
    return counts


def outlier(rng, data, mean):
    y = rng.poisson(mean)
    y[0] = 12 * mean[0] + 30
    return {"y": y}


def skewed(rng, data, mean):
    size = rng.lognormal(0, 1.3, len(mean))
    return {"y": nb2(rng, mean * size**0.8, 3.0), "size": size}


def serial(rng, data, mean):
    drift = np.convolve(rng.normal(0, 0.3, len(mean) + 19), 0.8 ** np.arange(20), "valid")
    return {"y": rng.poisson(mean * np.exp(drift[data.day]))}


def times(factor):
    return lambda rng, data, mean: {"y": rng.poisson(mean * factor(data))}


def counts_of(kind):
    return lambda rng, data, mean: {"y": COUNTS[kind](rng, mean)}


# A name, the code that must appear, the columns that plant it, more terms, and options.
PLANTED = {
    "overdispersion": ("overdispersion", counts_of("strong NB2"), "", {}),
    "underdispersion": ("underdispersion", counts_of("underdispersed"), "", {}),
    "excess zeros": ("excess_zeros", counts_of("zero-inflated"), "", {}),
    "no zeros": ("no_zeros", lambda rng, data, mean: {"y": positive(rng, mean / 2)}, "", {}),
    "a limit of 7": ("bounded", lambda rng, data, mean: {"y": rng.binomial(7, mean / (1.5 + mean))}, "", {}),
    "codes as numbers": ("numeric_codes", times(lambda d: np.array([1, 1.6, 0.7, 1.3, 0.9])[d.k - 1]), " + k", {}),
    "a curve": ("nonlinear", times(lambda d: np.exp(-0.25 * d.x**2)), "", {}),
    "an interaction": ("nonlinear", times(lambda d: np.exp(-0.5 * d.x * d.g)), "", {}),
    "a skewed predictor": ("explosive nonlinear", skewed, " + size", {}),
    "a mistyped count": ("influential", outlier, "", {}),
    "an unlogged offset": ("offset_not_logged", times(lambda d: d.m / 10), " + offset(m)", {}),
    "a forgotten exposure": ("exposure_missing", times(lambda d: d.t), "", {}),
    "autocorrelation": ("autocorrelation", serial, "", {"time": "day"}),
}


def planted_fit(name, family, rng, n=400, baseline=3.0):
    _, plant, terms, options = PLANTED[name]
    data = predictors(rng, n)
    return cf.fit(
        "y ~ g + x" + terms, data.assign(**plant(rng, data, mean_of(data, baseline))), family=family, **options
    )


def is_found(name, fit):
    """The automatic choice answers a wrong dispersion by leaving the Poisson family."""
    codes = PLANTED[name][0].split()
    is_mended = codes[0].endswith("dispersion") and fit.glance()["family"] != "poisson"
    return is_mended or any(finding.code in codes for finding in fit.check())


def best_time(work):
    def once():
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return min(once() for _ in range(3))


def show_coverage(replicates, only):
    print("Coverage in % (group, slope), and width over the true model's")
    for design in (each for each in DESIGNS if only in each):
        print(design)
        for seed, kind in enumerate(COUNTS):
            held, width = coverage(design, kind, replicates or 1000, seed)
            print(f"  {kind:20}{100 * held[0]:6.1f}{100 * held[1]:6.1f}", "" if width is None else width.round(2))


def show_alarms(replicates, only):
    replicates = replicates or 200
    print(f"Sound data sets with any warning, in %, by (rows, mean): {SIZES}")
    for seed, name in enumerate(SOUND):
        for is_auto in (False, True) if only in name else ():
            counts = [false_alarms(name, is_auto, *size, replicates, 2 * seed + is_auto) for size in SIZES]
            shares = "".join(f"{100 * each.pop('any', 0) / replicates:6.1f}" for each in counts)
            print(f"  {name:15}{'auto' if is_auto else 'named':6}{shares}  {dict(sum(counts, Counter()))}")


def show_planted(replicates, only):
    print("Planted faults found, in %, by auto and by Poisson: at 400, 150 and 60 rows")
    rng = np.random.default_rng(0)
    for name in (each for each in PLANTED if only in each):
        shares = [
            np.mean([is_found(name, planted_fit(name, family, rng, n)) for _ in range(replicates or 100)])
            for n in (400, 150, 60)
            for family in ("auto", "poisson")
        ]
        print(f"  {name:22}" + "".join(f"{100 * share:6.0f}" for share in shares))


def show_cost(replicates, only):
    print("Time on 500,000 rows, the fit included, as a multiple of a Poisson fit's")
    rng = np.random.default_rng(0)
    data, formula = predictors(rng, 500_000), "y ~ g + x + h + k + w"
    for kind in ("Poisson", "strong NB2", "NB1"):
        data["y"] = COUNTS[kind](rng, mean_of(data, 3.0))
        works = {
            "Poisson": lambda: cf.fit(formula, data, family="poisson"),
            "auto": lambda: cf.fit(formula, data),
            "frequencies": lambda: cf.fit(formula, data, family="poisson").frequencies(20),
            "check": lambda: cf.fit(formula, data, family="poisson").check(),
            "auto and check": lambda: cf.fit(formula, data).check(),
        }
        seconds = {name: best_time(work) for name, work in works.items()}
        unit = seconds.pop("Poisson")
        print(f"  {kind:12}{unit:6.3f} s;", ", ".join(f"{name} {each / unit:.1f}" for name, each in seconds.items()))


if __name__ == "__main__":
    parts = {"coverage": show_coverage, "alarms": show_alarms, "planted": show_planted, "cost": show_cost}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default, all")
    parser.add_argument("--replicates", type=int)
    parser.add_argument("--only", default="", help="only the cases whose name holds this")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", cf.CountfitWarning)
    for part in arguments.parts or parts:
        parts[part](arguments.replicates, arguments.only)
