"""What inference costs beside the fit, and how often each kind of interval holds the truth.

    python benchmarks/inference.py cost [--seed N]
    python benchmarks/inference.py coverage [--samples N] [--seed N]

Exits with 1 if a cost is above its target.
"""

import argparse
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from run import timed
from workloads import numbers

import countfit as cf

# The tests run the same studies on fewer samples.
sys.path.append(str(Path(__file__).parent.parent / "tests"))
from coverage_studies import STUDIES, coverage

N_ROWS = 500_000
FORMULA = "y ~ " + " + ".join(f"x{j}" for j in range(1, 9)) + " + region + sex"
# Options of the fit, what is then asked of it, and the most that both may take, in plain fits.
JOBS = {
    "predict": ({}, lambda fit: fit.predict(), 2),
    "HC3": ({"cov": "HC3"}, lambda fit: fit.tidy(), 3),
    "clusters": ({"cluster": "firm"}, lambda fit: fit.tidy(), 3),
    "effects": ({}, lambda fit: fit.effects(), 6),
    "margins": ({}, lambda fit: fit.margins("region"), 6),
    "anova": ({}, lambda fit: fit.anova(), 8),
    "profile intervals": ({}, lambda fit: fit.tidy(ci="profile"), 40),
}


def table(rng):
    """Eight numbers, and categories of five and two levels: 14 coefficients."""
    columns, eta = numbers(rng, N_ROWS, 8)
    region, sex = rng.integers(5, size=N_ROWS), rng.integers(2, size=N_ROWS)
    return pd.DataFrame(
        {
            "y": rng.poisson(np.exp(eta + 0.1 * region - 0.2 * sex)),
            **columns,
            "region": pd.Categorical.from_codes(region, list("abcde")),
            "sex": pd.Categorical.from_codes(sex, ["f", "m"]),
            "firm": rng.integers(1_000, size=N_ROWS),
        }
    )


def cost(seed):
    data = table(np.random.default_rng(seed))

    def seconds(options, ask):
        return timed(lambda: ask(cf.fit(FORMULA, data, family="poisson", **options)), 1.0)[0]

    plain, all_met = seconds({}, lambda fit: fit.tidy()), True
    print(f"Poisson, {N_ROWS:,} rows, 14 coefficients: {1000 * plain:,.0f} ms\n{'':<20}{'fits':>6}{'target':>8}")
    for name, (options, ask, target) in JOBS.items():
        ratio = seconds(options, ask) / plain
        all_met &= ratio <= target
        print(f"{name:<20}{ratio:>6.1f}{target:>8}{'' if ratio <= target else '  missed'}")
    return all_met


def print_coverage(samples, seed):
    print(f"| Data | 95% interval | Coverage in {samples:,} samples |\n| --- | --- | --- |")
    for study in STUDIES:
        for name, share in coverage(study, samples, seed).items():
            print(f"| {study.__doc__.rstrip('.')} | {name} | {share:.1%} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("study", choices=["cost", "coverage"])
    parser.add_argument("--samples", type=int, default=1_000)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", cf.CountfitWarning)
    if arguments.study == "coverage":
        print_coverage(arguments.samples, arguments.seed)
    elif not cost(arguments.seed):
        sys.exit(1)
