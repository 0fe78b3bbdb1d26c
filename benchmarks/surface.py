"""Every call on awkward inputs at two sizes, the same fits by Python peers, and cold starts.

    python benchmarks/surface.py [growth] [peers] [cold] [--only KIND ...] [--rows N] [--seed N]

`growth` prints each call's milliseconds on N rows, and that over its time on a tenth of them.
"""

import argparse
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from workloads import numbers

import countfit as cf

PLAIN = "y ~ x1 + x2 + x3 + x4 + region"


def table(seed, n_rows, n_columns=4, level=0.0):
    generator = np.random.default_rng(seed)
    columns, eta = numbers(generator, n_rows, n_columns)
    region, shop = generator.integers(8, size=n_rows), generator.integers(120, size=n_rows)
    mean = np.exp(eta + level + 0.05 * region + 0.2 * np.sin(shop))
    names = {
        "region": pd.Categorical.from_codes(region, list("abcdefgh")),
        "shop": np.char.add("shop ", shop.astype(str)),
    }
    return pd.DataFrame({"y": generator.poisson(mean * generator.gamma(3, 1 / 3, n_rows)), **columns, **names})


def with_gaps(frame):
    return frame.assign(x1=frame.x1.mask(frame.index % 17 == 0), region=frame.region.mask(frame.index % 29 == 0))


# A formula, and a table from a seed and a number of rows.
KINDS = {
    "plain": (PLAIN, table),
    "wide": ("y ~ " + " + ".join(f"x{j + 1}" for j in range(500)), lambda seed, n: table(seed, n // 10, 500)),
    "text": (PLAIN + " + shop", table),
    "interactions": ("y ~ region * (x1 + x2 + x3) + x1:x4", table),
    "splines": ("y ~ bs(x1, df=6) + bs(x2, df=6) + x3 + region", table),
    "sorted": (PLAIN, lambda *size: table(*size).sort_values(["region", "y"], ignore_index=True)),
    "large-counts": (PLAIN, lambda *size: table(*size, level=11.0)),
    "missing": (PLAIN, lambda *size: with_gaps(table(*size))),
    "polars": (PLAIN + " + shop", lambda *size: pl.from_pandas(table(*size))),
    "arrow": (PLAIN + " + shop", lambda *size: pa.Table.from_pandas(table(*size))),
}
CALLS = {
    "print": lambda fit, data: repr(cf.Fit(fit._result, fit._data)),
    "predict": lambda fit, data: fit.predict(data),
    "interval": lambda fit, data: fit.predict_interval(data),
    "pmf": lambda fit, data: fit.distribution().pmf(2),
    "residuals": lambda fit, data: fit.residuals("quantile"),
    "augment": lambda fit, data: fit.augment(),
    "influence": lambda fit, data: fit.influence(),
    "frequencies": lambda fit, data: fit.frequencies(),
    "tests": lambda fit, data: (fit.test_dispersion(), fit.test_zeros()),
    "ratios": lambda fit, data: fit.ratios("x3"),
    "margins": lambda fit, data: fit.margins(at={"x3": [0, 1, 2]}),
    "effects": lambda fit, data: fit.effects(),
    "anova": lambda fit, data: fit.anova(),
    "explain": lambda fit, data: fit.explain(),
    "check": lambda fit, data: fit.check(),
    "report": lambda fit, data: fit.report_html(),
    "save": lambda fit, data: fit.to_json(),
    "describe": lambda fit, data: repr(cf.describe(data)),
}


def seconds(function, *arguments, **options):
    """The best of a few runs, or of one if it is slow."""
    times = []
    while len(times) < 5 and sum(times) < 0.5:
        start = CLOCK()
        function(*arguments, **options)
        times.append(CLOCK() - start)
    return min(times)


CLOCK = time.perf_counter


def growth(kinds, n_rows, seed):
    for kind in kinds:
        formula, make = KINDS[kind]
        times = []
        for data in (make(seed, n_rows // 10), make(seed, n_rows)):
            fit = cf.fit(formula, data)
            own = {name: seconds(cf.fit, formula, data, family=name) for name in ("poisson", "negbin", "auto")}
            times.append(own | {name: seconds(call, fit, data) for name, call in CALLS.items()})
        cells = (f"{name} {1000 * large:,.0f} ({large / times[0][name]:.0f}x)" for name, large in times[1].items())
        print(f"{kind}: {', '.join(cells)}\n", flush=True)


def peers(kinds, n_rows, seed):
    import statsmodels.formula.api as smf
    from glum import GeneralizedLinearRegressor

    # The peers' formula parsers go one call deeper for each term.
    sys.setrecursionlimit(10_000)

    def glum(formula, frame):
        model = GeneralizedLinearRegressor(family="poisson", alpha=0, drop_first=True, robust=False, formula=formula)
        model.fit(frame.dropna().astype({"shop": "category"}), store_covariance_matrix=True)

    for kind in kinds:
        formula, make = KINDS[kind]
        for size in (20_000 if kind == "wide" else 1_000, n_rows):
            data = make(seed, size)
            frame = data if isinstance(data, pd.DataFrame) else data.to_pandas()
            # The peers' idle threads spin for a while before they sleep.
            time.sleep(0.3)
            ours = seconds(lambda *given: cf.fit(*given, family="poisson").tidy(), formula, data)
            theirs = {
                "statsmodels": seconds(lambda *given: smf.poisson(*given).fit(disp=False).bse, formula, frame),
                "glum": seconds(glum, formula, frame),
            }
            ratios = ", ".join(f"{name} {other / ours:.1f}x" for name, other in theirs.items())
            print(f"{kind:<13} {len(frame):>9,} rows {1000 * ours:9,.1f} ms   {ratios}", flush=True)


def cold(*_):
    formula = "days_absent ~ tenure + is_manager + performance_rating"
    with tempfile.TemporaryDirectory() as folder:
        cf.datasets.load("absenteeism").to_csv(path := str(Path(folder) / "staff.csv"), index=False)
        script = (
            "import sys, pandas, statsmodels.formula.api as smf\n"
            "print(smf.negativebinomial(sys.argv[2], pandas.read_csv(sys.argv[1])).fit().summary())"
        )
        commands = {
            "countfit fit": ["-m", "countfit", "fit", path, formula],
            "countfit fit --family negbin": ["-m", "countfit", "fit", path, formula, "--family", "negbin"],
            "statsmodels script": ["-c", script, path, formula],
            "countfit --help": ["-m", "countfit", "--help"],
        }
        for name, command in commands.items():
            best = min(
                seconds(subprocess.run, [sys.executable, *command], check=True, capture_output=True) for _ in range(5)
            )
            print(f"{name:<30} {best:.2f} s")


def main():
    jobs = {"growth": growth, "peers": peers, "cold": cold}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"any of: {', '.join(jobs)}")
    parser.add_argument("--only", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for job in arguments.jobs or jobs:
        jobs[job](arguments.only, arguments.rows, arguments.seed)


if __name__ == "__main__":
    main()
