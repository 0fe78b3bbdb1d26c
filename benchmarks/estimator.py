"""Time CountRegressor against scikit-learn's PoissonRegressor: python benchmarks/estimator.py"""

import warnings
from timeit import repeat

import numpy as np
import pandas as pd
from sklearn.linear_model import PoissonRegressor
from sklearn.preprocessing import OneHotEncoder
from threadpoolctl import threadpool_limits

import countfit as cf

PEERS = {
    solver: PoissonRegressor(alpha=0, solver=solver, tol=1e-8, max_iter=1_000)
    for solver in ("newton-cholesky", "lbfgs")
}
OURS = {family: cf.CountRegressor(family=family) for family in ("poisson", "auto")}


def workloads():
    """A name, our X, the peer's X and y."""
    generator = np.random.default_rng(0)
    for n_rows, width in ((1_000, 5), (2_000, 25), (1_000_000, 20)):
        X = generator.normal(size=(n_rows, width)) + generator.normal(size=(n_rows, 1))
        yield f"{n_rows:,} x {width} array", X, X, generator.poisson(np.exp(X @ generator.normal(0, 0.08, width)))
    codes = generator.integers([5, 20, 200], size=(200_000, 3))
    y = generator.poisson(np.exp(generator.normal(0, 0.3, 200)[codes].sum(axis=1)))
    indicators = OneHotEncoder(drop="first").fit_transform(codes)
    yield "200,000 rows, 3 categories", pd.DataFrame(codes).astype("category"), indicators, y
    yield "the same as sparse indicators", indicators, indicators, y
    dummies = pd.get_dummies(pd.DataFrame(codes).astype("category"), drop_first=True)
    yield "the same from get_dummies", dummies, dummies, y


def seconds(call, *arguments):
    """On busy cores the peer's threads get in each other's way, so it is also tried with one."""
    times = []
    for threads in (None, 1):
        with threadpool_limits(threads):
            times += repeat(lambda: call(*arguments), number=1, repeat=3)
            times += repeat(lambda: call(*arguments), number=1, repeat=int(0.2 / min(times)))
    return min(times)


if __name__ == "__main__":
    warnings.simplefilter("ignore", cf.CountfitWarning)
    for name, ours, theirs, y in workloads():
        times = {key: seconds(model.fit, ours, y) for key, model in OURS.items()}
        times |= {key: seconds(model.fit, theirs, y) for key, model in PEERS.items()}
        own, other = OURS["poisson"].predict, PEERS["newton-cholesky"].predict
        times |= {"our predict": seconds(own, ours), "their predict": seconds(other, theirs)}
        gap = np.abs(own(ours) / other(theirs) - 1).max()
        print(f"{name}: {', '.join(f'{key} {value:.3g} s' for key, value in times.items())}; means agree to {gap:.0e}")
