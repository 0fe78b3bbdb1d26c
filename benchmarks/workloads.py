"""The data and models that are timed. Each table is drawn from a seed, so any seed gives a fresh sample."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import special, stats


@dataclass(frozen=True)
class Workload:
    title: str
    make: Callable[[np.random.Generator], pd.DataFrame]
    family: str
    peers: tuple[str, ...]
    # The fastest peer's time over ours that is due now, and in the end.
    first: float
    goal: float
    options: dict = field(default_factory=dict)
    # The zero part's predictors, in a two-part model.
    zero_terms: tuple[str, ...] = ()
    # The groups that have a random intercept.
    random: tuple[str, ...] = ()

    def predictors(self, data):
        return [name for name in data if name[0] in "xc"]

    def formula(self, data):
        zero = " | " + " + ".join(self.zero_terms) if self.zero_terms else ""
        return "y ~ " + " + ".join([*self.predictors(data), *(f"(1 | {name})" for name in self.random)]) + zero


def numbers(rng, n_rows, n_columns, correlation=0.0):
    """Predictors on assorted scales, and a log mean with a standard deviation near 0.5."""
    z = np.sqrt(1 - correlation) * rng.normal(size=(n_columns, n_rows)) + np.sqrt(correlation) * rng.normal(size=n_rows)
    effect = rng.normal(size=n_columns) @ z
    columns = {f"x{j + 1}": z[j] * rng.uniform(0.5, 2) + rng.normal() for j in range(n_columns)}
    return columns, 0.5 + 0.5 * effect / effect.std()


def poisson(n_rows, n_columns, correlation=0.0):
    def make(rng):
        columns, eta = numbers(rng, n_rows, n_columns, correlation)
        return pd.DataFrame({"y": rng.poisson(np.exp(eta)), **columns})

    return make


def negbin(n_rows, n_columns, theta=1.5):
    def make(rng):
        columns, eta = numbers(rng, n_rows, n_columns)
        return pd.DataFrame({"y": rng.poisson(np.exp(eta) * rng.gamma(theta, 1 / theta, n_rows)), **columns})

    return make


def two_part(zeros, n_rows=200_000, theta=1.5):
    """Eight predictors of the count, and three others of the zeros."""

    def make(rng):
        columns, eta = numbers(rng, n_rows, 8)
        others, logit = numbers(rng, n_rows, 3)
        mu = np.exp(eta + 0.5)
        p = theta / (theta + mu)
        lowest = p**theta if zeros == "hurdle" else 0.0
        y = stats.nbinom.ppf(rng.uniform(lowest, 1.0, n_rows), theta, p).astype(int)
        y[rng.random(n_rows) < special.expit(1.5 * logit - 1.5)] = 0
        return pd.DataFrame({"y": y, **columns, **{name.replace("x", "z"): z for name, z in others.items()}})

    return make


def claims(rng, n_rows=1_000_000):
    """Rare events over varying exposure, with categories whose levels differ in size."""
    columns, eta = numbers(rng, n_rows, 4)
    eta = 0.6 * eta - 2.0
    for j, n_levels in enumerate((3, 6, 12, 25, 50, 200), start=1):
        shares = rng.gamma(3.0, size=n_levels)
        codes = rng.choice(n_levels, n_rows, p=shares / shares.sum())
        eta += rng.normal(0, 0.2, n_levels)[codes]
        columns[f"c{j}"] = pd.Categorical.from_codes(codes, [f"level{k:03}" for k in range(n_levels)])
    years = rng.uniform(0.05, 1.0, n_rows)
    return pd.DataFrame({"y": rng.poisson(years * np.exp(eta)), **columns, "years": years})


def grouped(n_rows, sizes, theta=None):
    """Four numbers, and rows spread at random over groups g1, g2 and so on."""

    def make(rng):
        columns, eta = numbers(rng, n_rows, 4)
        for j, size in enumerate(sizes, start=1):
            columns[f"g{j}"] = rng.integers(size, size=n_rows)
            eta += rng.normal(0, 0.5, size)[columns[f"g{j}"]]
        noise = 1.0 if theta is None else rng.gamma(theta, 1 / theta, n_rows)
        return pd.DataFrame({"y": rng.poisson(np.exp(eta) * noise), **columns})

    return make


def movers(rng, n_workers=50_000, n_firms=2_500, n_years=10):
    """One worker in ten moves once, and only to a firm nearby."""
    worker, year = np.divmod(np.arange(n_workers * n_years), n_years)
    first = rng.integers(n_firms, size=n_workers)
    second = (first + rng.integers(-2, 3, n_workers)) % n_firms
    moves = np.where(rng.random(n_workers) < 0.1, rng.integers(1, n_years, n_workers), n_years)
    firm = np.where(year >= moves[worker], second[worker], first[worker])
    columns, eta = numbers(rng, len(worker), 2)
    eta += rng.normal(0, 0.5, n_workers)[worker] + rng.normal(0, 0.5, n_firms)[firm] + rng.normal(0, 0.2, n_years)[year]
    return pd.DataFrame({"y": rng.poisson(np.exp(eta)), **columns, "g1": worker, "g2": firm, "g3": year})


WORKLOADS = {
    "poisson-small": Workload(
        "Poisson, 1,000 rows, 4 numbers", poisson(1_000, 4), "poisson", ("fastglm", "glm", "statsmodels"), 0.5, 1
    ),
    "negbin-small": Workload(
        "NB2, 1,000 rows, 4 numbers", negbin(1_000, 4), "negbin", ("fastglm", "MASS", "statsmodels"), 1, 2
    ),
    "poisson-large": Workload(
        "Poisson, 1M rows, 20 correlated numbers",
        poisson(1_000_000, 20, correlation=0.5),
        "poisson",
        ("scikit-learn", "glum", "statsmodels", "fixest"),
        3,
        5,
    ),
    "claims": Workload(
        "Poisson, 1M rows, exposure, 4 numbers, 6 categories",
        claims,
        "poisson",
        ("glum", "fixest"),
        5,
        8,
        {"exposure": "years"},
    ),
    "negbin-large": Workload(
        "NB2, 1M rows, 10 numbers", negbin(1_000_000, 10), "negbin", ("statsmodels", "fastglm"), 12, 20
    ),
    **{
        zeros: Workload(
            f"{title} NB2, 200k rows, 8 + 3 numbers",
            two_part(zeros),
            "negbin",
            peers,
            first,
            goal,
            {"zeros": zeros},
            ("z1", "z2", "z3"),
        )
        for zeros, title, peers, first, goal in (
            ("inflated", "Zero-inflated", ("fastglm", "statsmodels", "pscl"), 10, 20),
            ("hurdle", "Hurdle", ("fastglm", "pscl"), 8, 15),
        )
    },
    **{
        family: Workload(f"{family}, 20,000 rows, 4 numbers", negbin(20_000, 4, theta=4), family, ("glmmTMB",), 10, 10)
        for family in ("negbin1", "genpoisson", "compoisson")
    },
    "absorbed": Workload(
        "Poisson, 1M rows, 4 numbers, 50,000 + 500 absorbed effects, clustered",
        grouped(1_000_000, (50_000, 500)),
        "poisson",
        ("fixest",),
        3,
        4,
        {"absorb": ["g1", "g2"], "cluster": "g1"},
    ),
    "movers": Workload(
        "Poisson, 500k rows, 2 numbers, poorly connected workers, firms and years",
        movers,
        "poisson",
        ("fixest",),
        1,
        1,
        {"absorb": ["g1", "g2", "g3"]},
    ),
    "mixed": Workload(
        "NB2, 50k rows, 4 numbers, random intercept for 1,000 groups",
        grouped(50_000, (1_000,), theta=2),
        "negbin",
        ("glmmTMB",),
        30,
        50,
        random=("g1",),
    ),
    "crossed": Workload(
        "Poisson, 100k rows, 4 numbers, 5,000 by 200 crossed random intercepts",
        grouped(100_000, (5_000, 200)),
        "poisson",
        ("glmmTMB",),
        5,
        5,
        random=("g1", "g2"),
    ),
}
