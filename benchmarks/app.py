"""How long the app takes from a click on Run to results on the page, in Chromium and through the real server.

    python benchmarks/app.py [--rows N] [--repeats N]

Each repeat starts a fresh server and runs its first model, with the family left automatic. The clock stops when
the answer, the fit's warnings and the table are on the page. The further checks and the first two plots follow,
and are timed from the same click. The targets are 1 s on the example and 3 s on a million rows.
It needs Playwright, from the test extra, and Chromium on PATH or in COUNTFIT_CHROMIUM.
"""

import argparse
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
from playwright.sync_api import sync_playwright

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
STAGES = {
    "results": "#table table",
    "checks": "#findings:not(:has(.waiting))",
    "plots": "[data-plot=frequencies] img",
}


def write_table(path, n_rows, theta):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "age": rng.integers(18, 90, n_rows),
            "dose": rng.normal(size=n_rows).round(3),
            "region": rng.choice(["north", "south", "east", "west", "centre"], n_rows),
            "smoker": rng.choice(["no", "yes"], n_rows),
            "years": rng.uniform(0.5, 2, n_rows).round(2),
        }
    )
    means = table["years"] * np.exp(0.01 * table["age"] + 0.2 * table["dose"] + 0.3 * (table["smoker"] == "yes"))
    table["visits"] = rng.poisson(means * (rng.gamma(theta, 1 / theta, n_rows) if theta else 1))
    table.to_csv(path, index=False)


def timed_run(browser, data, formula, exposure):
    command = [sys.executable, "-m", "countfit", "app", str(data), "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, browser.new_page() as page:
        try:
            page.set_default_timeout(120_000)
            page.goto(re.search(r"http\S+", server.stdout.readline())[0])
            page.get_by_role("link", name="Build a model").click()
            page.fill("#formula", formula)
            page.select_option("#exposure", exposure)
            page.wait_for_selector("#spread table")
            start, seconds = time.perf_counter(), []
            page.click("#run")
            for selector in STAGES.values():
                page.wait_for_function("selector => document.querySelector(selector)", arg=selector, polling=10)
                seconds.append(time.perf_counter() - start)
            return seconds
        finally:
            server.send_signal(signal.SIGINT)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    chromium = os.environ.get("COUNTFIT_CHROMIUM") or shutil.which("chromium")
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        cases = {"complaints": ("complaints", "n_complaints ~ experience + workload + shift + remote", "")}
        for name, theta in (("Poisson", None), ("overdispersed", 2.0)):
            write_table(path := Path(folder, f"{name}.csv"), arguments.rows, theta)
            cases[f"{arguments.rows:,} rows, {name}"] = (path, "visits ~ age + dose + region + smoker", "years")
        browser = playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        print(f"{'Median seconds from Run':32}" + "".join(f"{stage:>9}" for stage in STAGES))
        for name, case in cases.items():
            runs = [timed_run(browser, *case) for _ in range(arguments.repeats)]
            print(f"{name:32}" + "".join(f"{median(stage):9.2f}" for stage in zip(*runs, strict=True)), flush=True)


if __name__ == "__main__":
    main()
