"""Series and events with a known truth, simulated straight from their definitions."""

import numpy as np
import pandas as pd


def series(n, seed, *, intercept=0.5, slope=0.3, b=0.35, a=0.3, theta=None, effect=0.0, change=None):
    rng = np.random.default_rng(seed)
    x, law = rng.normal(size=n + 50), 1 * (np.arange(-50, n) >= (change or n))
    y, eta = np.zeros(n + 50, dtype=int), 1.0
    for t in range(1, n + 50):
        eta = intercept + slope * x[t] + effect * law[t] + b * np.log1p(y[t - 1]) + a * eta
        y[t] = rng.poisson(np.exp(eta) * (1 if theta is None else rng.gamma(theta, 1 / theta)))
    return pd.DataFrame({"t": np.arange(n), "x": x[50:], "law": law[50:], "y": y[50:]})


def events(end, seed, *, background=1.0, branching=0.5, decay=2.0, spread=None, hot=0.0):
    """With a spread, on a square of side 10, where a share `hot` of the background lies around one point."""
    rng = np.random.default_rng(seed)
    n = rng.poisson(background * end)
    places = np.where(rng.random((n, 1)) < hot, rng.normal([3, 6], 1, (n, 2)), rng.uniform(0, 10, (n, 2)))
    born, found = np.column_stack([rng.uniform(0, end, n), places]), []
    while len(born := born[(born[:, 0] < end) & ((born[:, 1:] > 0) & (born[:, 1:] < 10)).all(axis=1)]):
        found.append(born)
        born = np.repeat(born, rng.poisson(branching, len(born)), axis=0)
        born += np.column_stack([rng.exponential(1 / decay, len(born)), rng.normal(0, spread or 0, (len(born), 2))])
    table = pd.DataFrame(np.concatenate(found), columns=["time", "x", "y"])
    return table.sort_values("time", ignore_index=True)
