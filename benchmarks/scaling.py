"""How the time of a series, of events and of Conley's errors grows with their size.

    python benchmarks/scaling.py [--only NAME ...] [--repeats N] [--shrink FACTOR]

Each job runs at its full size and at a tenth of it, each at its best over the repeats. A ratio near 10 is
linear growth. Maps and watches grow with the data, so that each point keeps the same number of neighbours.
"""

import argparse
import time
import warnings

import numpy as np
import pandas as pd
from scipy import spatial

import countfit as cf


def series(n, family="poisson"):
    rng = np.random.default_rng(0)
    x, y, eta = rng.normal(size=n), np.zeros(n), 1.0
    frailty = rng.gamma(5, 1 / 5, n) if family == "negbin" else np.ones(n)
    for t in range(1, n):
        eta = 0.5 + 0.3 * x[t] + 0.35 * np.log1p(y[t - 1]) + 0.3 * eta
        y[t] = rng.poisson(np.exp(eta) * frailty[t])
    data = pd.DataFrame({"x": x, "y": y})
    return lambda: cf.fit_series("y ~ x", data, past_counts=[1], past_means=[1], family=family)


def clusters(n):
    """About `n` events, half of them triggered: their times, places and the end of the watch."""
    rng, end = np.random.default_rng(0), n / 2
    born, found = rng.uniform(0, [end, 10, 10], (n // 2, 3)), []
    while len(born := born[((born > 0) & (born < [end, 10, 10])).all(axis=1)]):
        found.append(born)
        born = np.repeat(born, rng.poisson(0.5, len(born)), axis=0)
        born += np.column_stack([rng.exponential(0.5, len(born)), rng.normal(0, 0.1, (len(born), 2))])
    table = np.concatenate(found)
    return table[:, 0], table[:, 1:], end


def events(n):
    times, _, end = clusters(n)
    return lambda: cf.fit_events(times, end)


def events_in_space(n):
    times, places, end = clusters(n)
    return lambda: cf.fit_events(times, end, places)


def conley(n):
    """About 400 points lie within the cutoff of each."""
    rng, side = np.random.default_rng(0), 12.6 * (n / 100_000) ** 0.5
    latitude, longitude = rng.uniform(-side / 2, side / 2, (2, n))
    data = pd.DataFrame(rng.normal(size=(n, 4)), columns=list("abcd"))
    data["y"] = rng.poisson(np.exp(0.3 * data["a"]))

    data = data.assign(latitude=latitude, longitude=longitude)
    return lambda: cf.fit("y ~ .", data, family="poisson", cov="conley", coords=["latitude", "longitude"], cutoff=50)


def areas(n_areas):
    """An irregular map, on which each area borders on its five nearest."""
    rng = np.random.default_rng(0)
    latitude, longitude, x = rng.uniform(0, 5, n_areas), rng.uniform(0, 5, n_areas), rng.normal(size=n_areas)
    risk = 0.4 * np.sin(3 * latitude) * np.cos(2 * longitude) + rng.normal(0, 0.15, n_areas)
    people = rng.uniform(500, 5_000, n_areas)
    data = {"y": rng.poisson(people * np.exp(-6 + 0.2 * x + risk)), "x": x, "people": people}
    nearest = spatial.cKDTree(points := np.column_stack([latitude, longitude])).query(points, 6)[1][:, 1:]
    return lambda: cf.fit("y ~ x", data, family="poisson", exposure="people", neighbours=nearest.tolist())


JOBS = {
    "series": (series, 100_000),
    "series-negbin": (lambda n: series(n, "negbin"), 100_000),
    "events": (events, 1_000_000),
    "events-in-space": (events_in_space, 100_000),
    "conley": (conley, 100_000),
    "map": (areas, 3_000),
    "large-map": (areas, 30_000),
}


def best_time(job, repeats):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--only", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--shrink", type=float, default=1, help="divide every size by this")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", cf.CountfitWarning)
    print("| Job | Size | Seconds | At a tenth of the size | Ratio |\n| --- | ---: | ---: | ---: | ---: |")
    for name in arguments.only:
        make, size = JOBS[name]
        size = round(size / arguments.shrink)
        # The extra run pays for the imports.
        small = best_time(make(size // 10), arguments.repeats + 1)
        large = best_time(make(size), arguments.repeats)
        print(f"| {name} | {size:,} | {large:.2f} | {small:.3f} | {large / small:.1f} |", flush=True)


if __name__ == "__main__":
    main()
