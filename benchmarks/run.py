"""Race countfit against the peers that are installed, and check that the answers agree.

    python benchmarks/run.py [WORKLOAD ...] [--seed N] [--rounds N]

The clock runs from a pandas table in memory to `fit.tidy()`. R peers run if Rscript is on the
path, or the variable RSCRIPT names it. Exits with 1 if no peer confirms an answer.
"""

import argparse
import platform
import statistics
import sys
import tempfile
import time
import tracemalloc
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from peers import PYTHON_PEERS, python_version, run_in_r
from workloads import WORKLOADS, poisson

import countfit as cf

# Two answers are the same if no slope differs by more than this share of its standard error.
AGREEMENT = 0.05


def timed(function, seconds):
    """The median time after a first call that warms up, and the last result."""
    # Another library's idle threads spin for a while before they sleep.
    time.sleep(0.3)
    times = []
    while sum(times) <= 10 * seconds and (len(times) < 4 or sum(times[1:]) <= seconds):
        started = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - started)
    return statistics.median(times[1:] or times), result


def race(workload, seed, seconds, rounds, folder):
    """Print one workload's times. Returns the ratio to the fastest peer that agrees, or None if none ran."""
    data = workload.make(np.random.default_rng(seed))
    formula = workload.formula(data)

    def own_run():
        return timed(lambda: cf.fit(formula, data, family=workload.family, **workload.options).tidy(), seconds)

    def peer_run(peer):
        if peer not in PYTHON_PEERS:
            return run_in_r(peer, workload, data, folder / "table.csv", seconds)
        if version := python_version(peer):
            theirs, estimates = timed(partial(PYTHON_PEERS[peer], workload, data), seconds)
            return {"version": version, "seconds": theirs, "slopes": estimates}
        return None

    ours, table = own_run()
    slopes = table[(table["part"] == "count") & table["term"].str.startswith("x")]
    answers = {peer: answer for peer in workload.peers if (answer := peer_run(peer)) is not None}
    gaps = {
        peer: (np.abs(slopes["estimate"] - np.array(answer["slopes"], float)) / slopes["std_error"]).max(skipna=False)
        for peer, answer in answers.items()
    }
    agreeing = [peer for peer, gap in gaps.items() if gap < AGREEMENT]
    fastest = min(agreeing, key=lambda peer: answers[peer]["seconds"], default=None)
    for _ in range(rounds - 1 if fastest else 0):
        ours = min(ours, own_run()[0])
        answers[fastest]["seconds"] = min(answers[fastest]["seconds"], peer_run(fastest)["seconds"])

    print(f"\n{workload.title}\n  {'countfit':<24}{1000 * ours:>11,.2f} ms")
    for peer in workload.peers:
        if (answer := answers.get(peer)) is None:
            print(f"  {peer:<24}not installed")
            continue
        print(
            f"  {peer + ' ' + answer['version']:<24}{1000 * answer['seconds']:>11,.2f} ms"
            f"{answer['seconds'] / ours:>8.1f}x   {'agrees' if peer in agreeing else 'DIFFERS'} "
            f"({gaps[peer]:.0e} standard errors)"
        )
    if not answers:
        return None
    ratio = np.inf if fastest is None else answers[fastest]["seconds"] / ours
    print(f"  against the fastest: {ratio:.2f}x (first target {workload.first:g}x, goal {workload.goal:g}x)")
    return ratio


def memory(seed):
    data = poisson(10_000_000, 20)(np.random.default_rng(seed))
    for label in ("complete", "with missing values"):
        tracemalloc.start()
        cf.fit("y ~ .", data, family="poisson").tidy()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"\nPoisson, 10M rows, 20 numbers, {label}: {peak / 1e6:,.0f} MB at the peak, beyond the table")
        data.loc[::100, "x1"] = np.nan


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=f"any of: {', '.join(WORKLOADS)}, memory")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=2.0, help="least time to spend on each contender")
    parser.add_argument(
        "--rounds",
        type=int,
        default=1,
        help="on a busy machine: time countfit and the fastest peer in turn so many times, and keep the best of each",
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.workloads) - {*WORKLOADS, "memory"}:
        parser.error(f"no such workload: {', '.join(unknown)}")

    warnings.simplefilter("ignore")
    libraries = ", ".join(f"{name} {python_version(name)}" for name in ("countfit", "numpy", "scipy", "pandas"))
    print(f"Python {platform.python_version()} on {platform.machine()}; {libraries}")
    unconfirmed = []
    for name in arguments.workloads or [*WORKLOADS, "memory"]:
        if name == "memory":
            memory(arguments.seed)
            continue
        with tempfile.TemporaryDirectory() as folder:
            if race(WORKLOADS[name], arguments.seed, arguments.seconds, arguments.rounds, Path(folder)) == np.inf:
                unconfirmed.append(name)
    if unconfirmed:
        print(f"\nNo peer agrees on: {', '.join(unconfirmed)}")
    return 1 if unconfirmed else 0


if __name__ == "__main__":
    sys.exit(main())
