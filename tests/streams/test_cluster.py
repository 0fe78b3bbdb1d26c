"""A real cluster of worker processes on this machine."""

import os
import pickle
import signal

import numpy as np
import pandas as pd
import pytest
from dask import dataframe as dd
from distributed import Client, LocalCluster

import countfit as cf
from countfit.data.parts import cluster

# Dask's own sockets and threads, when a worker is killed.
pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")


@pytest.fixture(scope="module")
def client():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
        "silence_logs": 50,
    }
    with LocalCluster(**options) as local, Client(local) as connected:
        yield connected


def test_a_worker_dies_and_no_rows_come_back(client, monkeypatch):
    generator, n = np.random.default_rng(3), 60_000
    frame = pd.DataFrame({"x": generator.normal(size=n), "group": np.repeat(["a", "b", "c"], n // 3)})
    frame["y"] = generator.negative_binomial(2, 2 / (2 + np.exp(0.4 * frame.x)))
    data, sizes, computed = dd.from_pandas(frame, npartitions=20).persist(), [], cluster._computed
    before = set(client.run(os.getpid).values())

    def watched(sums, count):
        def kill_once(n_rows):
            if len(sizes) == 3 and before <= set(client.run(os.getpid).values()):
                os.kill(min(before), getattr(signal, "SIGKILL", signal.SIGTERM))
                sizes.append(0)

        sizes.append(len(pickle.dumps(results := computed(sums, kill_once))))
        return results

    monkeypatch.setattr(cluster, "_computed", watched)
    ours, theirs = (cf.fit("y ~ x + group", each) for each in (data, frame))
    pd.testing.assert_frame_equal(ours.tidy(), theirs.tidy(), rtol=1e-8)
    assert ours.explain() == theirs.explain()
    assert min(before) not in client.run(os.getpid).values()
    # One column of the smallest sample would take 32,000 bytes.
    assert max(sizes) < 8_000
    np.testing.assert_allclose(ours.predict(data).compute(), theirs.predict(), rtol=1e-8)
