"""Fits beyond memory: time, passes and peak memory, each in a process of its own, and a race with dask-glm.

    python benchmarks/streaming.py FOLDER [--rows N] [JOB ...]

FOLDER gets a Parquet file of 88 bytes a row, which later runs reuse. The job `tenfold` links to it ten times.
"""

import argparse
import json
import resource
import subprocess
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import countfit as cf

NAMES = [f"x{place}" for place in range(10)]


def write(path, n_rows):
    generator, writer = np.random.default_rng(1), None
    for start in range(0, n_rows, 1_000_000):
        x = generator.normal(size=(10, min(1_000_000, n_rows - start)))
        y = generator.negative_binomial(2, 2 / (2 + np.exp(0.3 + np.linspace(-0.2, 0.2, 10) @ x)))
        table = pa.table(dict(zip(NAMES, x, strict=True)) | {"y": y})
        writer = writer or pq.ParquetWriter(path, table.schema)
        writer.write_table(table)
    writer.close()


def ours(data, **options):
    fit = cf.fit("y ~ .", data, **options)
    return {"estimates": fit.tidy()["estimate"].tolist(), "passes": getattr(fit._data.filtered.table, "n_passes", 1)}


def tenfold(path):
    folder = path.with_suffix("")
    folder.mkdir(exist_ok=True)
    for copy in range(10):
        if not (link := folder / f"{copy}.parquet").exists():
            link.hardlink_to(path)
    return ours(folder, family="negbin")


def on_cluster(work):
    """Both contenders get the table already in the memory of two worker processes."""

    def job(path):
        import dask.dataframe as dd
        from distributed import Client, wait

        with Client(n_workers=2, threads_per_worker=1, dashboard_address=None, memory_limit=0, silence_logs=50):
            wait(frame := dd.read_parquet(path, split_row_groups=True).persist())
            start = time.perf_counter()
            return work(frame) | {"seconds": time.perf_counter() - start}

    return job


def dask_glm(solver):
    def work(frame):
        from dask_glm import algorithms, families

        x = frame.assign(one=1.0)[["one", *NAMES]].to_dask_array(lengths=True).persist()
        y = frame["y"].to_dask_array(lengths=True).persist()
        options = {"regularizer": None} if solver == "lbfgs" else {}
        return {"estimates": np.asarray(getattr(algorithms, solver)(x, y, family=families.Poisson, **options)).tolist()}

    return work


JOBS = {
    "negbin": lambda path: ours(path, family="negbin"),
    "poisson": lambda path: ours(path, family="poisson"),
    "auto": ours,
    "tenfold": tenfold,
    "dask": on_cluster(lambda frame: ours(frame, family="poisson")),
    "dask-glm-newton": on_cluster(dask_glm("newton")),
    "dask-glm-lbfgs": on_cluster(dask_glm("lbfgs")),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"any of: {', '.join(JOBS)}")
    parser.add_argument("--rows", type=int, default=40_000_000)
    parser.add_argument("--alone", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_intermixed_args()
    path = arguments.folder / f"counts-{arguments.rows}.parquet"
    if arguments.alone:
        warnings.simplefilter("ignore")
        start = time.perf_counter()
        found = JOBS[arguments.jobs[0]](path)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
        print(json.dumps({"seconds": time.perf_counter() - start, "megabytes": peak} | found))
        return
    if not path.exists():
        arguments.folder.mkdir(parents=True, exist_ok=True)
        # A process inherits the peak memory of the one that starts it, so this one must stay small.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write, path, arguments.rows).result()
    results = {}
    for job in arguments.jobs or JOBS:
        command = [sys.executable, __file__, str(arguments.folder), job, "--rows", str(arguments.rows), "--alone"]
        results[job] = found = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        line = f"{job:<16} {found['seconds']:7.1f} s  {found['megabytes']:6,.0f} MB  {found.get('passes', '-')} passes"
        if job.startswith("dask-glm") and "dask" in results:
            gap = np.abs(np.subtract(found["estimates"], results["dask"]["estimates"])).max()
            line += f"  {found['seconds'] / results['dask']['seconds']:.1f}x ours; estimates differ by {gap:.0e}"
        print(line, flush=True)


if __name__ == "__main__":
    main()
