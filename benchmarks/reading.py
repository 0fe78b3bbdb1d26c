"""How long `countfit fit` spends on a clean CSV file, as a multiple of pandas' own `read_csv`.

    python benchmarks/reading.py [--rows N] [--repeats N]

Each repeat starts two fresh processes. One runs the command on the file. The other makes the same start-up,
times `read_csv` alone, and then runs the same command on that DataFrame. The ratio is

    (command - (start-up + fit)) / read_csv

with each term at its best over the repeats. The target is 1.5 or less.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd

FORMULA = "y ~ x + age + region"


def write_table(path, n_rows, n_unused):
    rng = np.random.default_rng(0)
    columns = {
        "region": rng.choice(["north", "south", "east", "west"], n_rows),
        "x": rng.normal(size=n_rows).round(4),
        "years": rng.uniform(0.5, 2, n_rows).round(2),
        "age": rng.integers(18, 90, n_rows),
    }
    columns["y"] = rng.poisson(columns["years"] * np.exp(0.5 + 0.3 * columns["x"]))
    columns |= {f"unused{place}": rng.normal(size=n_rows).round(3) for place in range(n_unused)}
    pd.DataFrame(columns).to_csv(path, index=False)


def timed_run(path, reader):
    """Seconds after start-up, in this process: for `read_csv` if that is the reader, and for the command."""
    import countfit.api  # noqa: F401  Start-up is the same for both readers, and is left off the clock.
    from countfit.cli import commands, main

    start = time.perf_counter()
    if reader == "pandas":
        frame = pd.read_csv(path)
        commands.read_data = lambda arguments: frame
    middle = time.perf_counter()
    with redirect_stdout(StringIO()) as output:
        status = main(["fit", path, FORMULA, "--family", "poisson", "--exposure", "years"])
    if status:
        sys.exit(status)
    return {"read_csv": middle - start, "command": time.perf_counter() - middle, "output": output.getvalue()}


def in_fresh_process(path, reader):
    command = [sys.executable, __file__, "--time", str(path), reader]
    return json.loads(subprocess.run(command, capture_output=True, check=True, text=True).stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--time", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.time:
        print(json.dumps(timed_run(*arguments.time)))
        return
    print("| columns used | MB | read_csv (s) | fit (s) | command (s) | ratio |\n| --- | --- | --- | --- | --- | --- |")
    for n_unused in (0, 15):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "table.csv"
            write_table(path, arguments.rows, n_unused)
            runs = [[in_fresh_process(path, by) for by in ("pandas", "countfit")] for _ in range(arguments.repeats)]
            megabytes = path.stat().st_size / 1e6
        if any(theirs["output"] != ours["output"] for theirs, ours in runs):
            sys.exit("The two readers gave different fits.")
        read_csv, fit = (min(theirs[step] for theirs, _ in runs) for step in ("read_csv", "command"))
        command = min(ours["command"] for _, ours in runs)
        times = " | ".join(f"{seconds:.3f}" for seconds in (read_csv, fit, command))
        print(f"| 5 of {5 + n_unused} | {megabytes:.0f} | {times} | {(command - fit) / read_csv:.2f} |")


if __name__ == "__main__":
    main()
