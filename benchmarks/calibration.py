"""How often control charts raise false alarms, and how often the intervals of events on a map hold the truth.

python benchmarks/calibration.py charts
python benchmarks/calibration.py events
"""

import argparse
import warnings

import numpy as np
from scipy import stats

import countfit as cf

# The background, branching, decay and spread.
TRUTH = np.array([1.0, 0.5, 0.5, 0.2])
END, SIDE = 500, 10


def charts(repeats):
    rng, sizes = np.random.default_rng(0), (8, 12, 24, 60)
    print("False alarms after a baseline of", sizes, "periods; alpha is 0.27%")
    for mean, theta in [(20, np.inf), (20, 20), (20, 4), (3, 2), (300, 30), (50, 1)]:
        law = stats.poisson(mean) if np.isinf(theta) else stats.nbinom(theta, theta / (theta + mean))
        shares = []
        for n in sizes:
            tables = (
                cf.rates.control_chart(law.rvs(n + 1, random_state=rng), baseline=n).table for _ in range(repeats)
            )
            low, high = np.transpose([table[["low", "high"]].iloc[-1] for table in tables])
            shares.append(f"{np.mean(law.cdf(low - 1) + law.sf(high)):.2%}")
        print(f"mean {mean}, theta {theta}:", *shares, flush=True)


def background(shape, rng, n):
    even, which = rng.uniform(0, SIDE, (n, 2)), rng.integers(3, size=n)
    share, places = {
        "even": (0.0, even),
        "one hot spot": (0.6, rng.normal([3, 6], 1, (n, 2))),
        "three hot spots": (
            0.7,
            rng.normal(np.array([[2, 2], [7, 3], [5, 8]])[which], np.array([0.3, 0.7, 1.2])[which, None]),
        ),
        "a block": (0.6, rng.uniform([2, 5], [5, 8], (n, 2))),
        "a street": (0.5, np.column_stack([even[:, 0], rng.normal(4, 0.3, n)])),
    }[shape]
    return np.where(rng.random((n, 1)) < share, places, even)


def history(shape, rng):
    n = rng.poisson(TRUTH[0] * END)
    born, found = np.column_stack([rng.uniform(0, END, n), background(shape, rng, n)]), []
    while len(born := born[((born > 0) & (born < [END, SIDE, SIDE])).all(axis=1)]):
        found.append(born)
        born = np.repeat(born, rng.poisson(TRUTH[1], len(born)), axis=0)
        born += np.column_stack([rng.exponential(1 / TRUTH[2], len(born)), rng.normal(0, TRUTH[3], (len(born), 2))])
    return np.concatenate(found)


def events(repeats):
    print("Coverage of 95% intervals for the background, branching, decay and spread")
    for shape in ("even", "one hot spot", "three hot spots", "a block", "a street"):
        histories = (history(shape, np.random.default_rng(seed)) for seed in range(repeats))
        fits = [cf.fit_events(each[:, 0], END, each[:, 1:]) for each in histories]
        low, high = np.array([fit.tidy()[["conf_low", "conf_high"]].T for fit in fits]).transpose(1, 0, 2)
        shares = (f"{share:.0%}" for share in ((low < TRUTH) & (high > TRUTH)).mean(axis=0))
        bias = np.mean([fit.branching for fit in fits]) / TRUTH[1] - 1
        unfinished = sum(not fit.glance()["converged"] for fit in fits)
        print(f"{shape}:", *shares, f"(branching {bias:+.1%}; {unfinished} did not converge)", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["charts", "events"])
    parser.add_argument("--repeats", type=int, default=200)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", cf.CountfitWarning)
    {"charts": charts, "events": events}[arguments.study](arguments.repeats)
