"""The other packages, each taken from a table in memory to its estimates. Each returns the slopes of x1, x2, ..."""

import json
import os
import shutil
import subprocess
from importlib import metadata
from pathlib import Path

import numpy as np


def statsmodels(workload, data):
    import statsmodels.api as sm

    names = workload.predictors(data)
    # Its array interface and its Newton solver are quicker than its formulas and its GLM class.
    design = sm.add_constant(data[names].to_numpy(), has_constant="add")
    y = data["y"].to_numpy()
    if workload.zero_terms:
        model = sm.ZeroInflatedNegativeBinomialP(y, design, sm.add_constant(data[list(workload.zero_terms)].to_numpy()))
    else:
        model = (sm.Poisson if workload.family == "poisson" else sm.NegativeBinomial)(y, design)
    result = model.fit(disp=False, maxiter=200)
    assert result.bse is not None
    first = 1 + (len(workload.zero_terms) + 1 if workload.zero_terms else 0)
    return result.params[first : first + len(names)]


def scikit_learn(workload, data):
    from sklearn.linear_model import PoissonRegressor

    model = PoissonRegressor(alpha=0, solver="newton-cholesky")
    return model.fit(data[workload.predictors(data)], data["y"]).coef_


def glum(workload, data):
    from glum import GeneralizedLinearRegressor

    exposure = workload.options.get("exposure")
    offset = None if exposure is None else np.log(data[exposure].to_numpy())
    model = GeneralizedLinearRegressor(family="poisson", alpha=0, drop_first=True, robust=False)
    model.fit(data[workload.predictors(data)], data["y"], offset=offset, store_covariance_matrix=True)
    return [value for name, value in zip(model.feature_names_, model.coef_, strict=True) if name.startswith("x")]


PYTHON_PEERS = {"statsmodels": statsmodels, "scikit-learn": scikit_learn, "glum": glum}


def python_version(peer):
    try:
        return metadata.version(peer)
    except metadata.PackageNotFoundError:
        return None


def run_in_r(peer, workload, data, file, seconds):
    """The version, median time and slopes of an R peer; None if it is not installed. R holds the clock."""
    rscript = os.environ.get("RSCRIPT") or shutil.which("Rscript")
    if rscript is None:
        return None
    if not file.exists():
        data.to_csv(file, index=False)
    job = {
        "peer": peer,
        "file": str(file),
        "seconds": seconds,
        "family": workload.family,
        "predictors": workload.predictors(data),
        "zero_terms": list(workload.zero_terms),
        "random": list(workload.random),
        **workload.options,
    }
    script = Path(__file__).with_name("peers.R")
    done = subprocess.run([rscript, script, json.dumps(job)], capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"{peer} failed: {done.stderr[-500:]}")
    return json.loads(done.stdout)
