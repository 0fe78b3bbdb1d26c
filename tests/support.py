"""Helpers that the tests share. A new family is tested by joining FAMILIES."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import countfit as cf

FAMILIES = ["poisson", "quasipoisson", "negbin"]


def from_r(name):
    """Values that tests/r/generate.R wrote."""
    return json.loads((Path(__file__).parent / "r" / f"{name}.json").read_text("utf-8"))


def bundled(name):
    """A bundled data set, with the weights and exposures that R's values assume."""
    data = cf.datasets.load(name)
    row = np.arange(len(data))
    return data.assign(w=0.5 + row % 4 / 2, t=1 + row % 5)


def draw(rng, mean, theta=None):
    """Poisson counts, or negative binomial ones if there is a theta."""
    return rng.poisson(mean if theta is None else mean * rng.gamma(theta, 1 / theta, np.shape(mean)))


def simulated(n_rows=300, seed=0, theta=2.0):
    """Counts y from numbers x and z, categories g and h and an exposure t, with weights w and frequencies f."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(
        {
            "x": rng.normal(size=n_rows).round(3),
            "z": rng.uniform(1, 5, n_rows).round(3),
            "g": rng.choice(["a", "b", "c"], n_rows),
            "h": rng.choice(["u", "v"], n_rows),
            "t": rng.uniform(0.7, 1.4, n_rows).round(2),
            "w": rng.uniform(0.5, 2, n_rows).round(2),
            "f": rng.integers(0, 4, n_rows),
        }
    )
    mean = data.t * np.exp(1 + 0.3 * data.x + 0.1 * data.z + 0.4 * (data.g == "b") - 0.3 * (data.h == "v"))
    return data.assign(y=draw(rng, mean.to_numpy(), theta))


def changed(data, column, rows, value):
    """A copy of the table with `value` in some rows of one column."""
    return data.assign(**{column: data[column].astype(object).mask(data.index.isin(rows), value).infer_objects()})


def codes(fit):
    return {finding.code for finding in fit.findings}


def finding(fit, code):
    """The fit's one finding of this code."""
    (found,) = (each for each in fit.findings if each.code == code)
    return found


def std_errors(fit):
    return pd.Series(np.sqrt(np.diag(fit.vcov)), fit.coef.index)


def assert_same_fit(actual, expected, *, rtol=1e-6, ignore=()):
    """The same coefficients, covariance and model statistics, whatever the terms are called."""
    assert_allclose(actual.coef, expected.coef, rtol=rtol, atol=rtol / 100)
    assert_allclose(actual.vcov, expected.vcov, rtol=10 * rtol, atol=rtol / 1000)
    statistics = {key: value for key, value in expected.glance().items() if key not in ignore}
    # Far in the tail, a p-value magnifies the error of its statistic.
    assert_glance(actual, {"lr_p_value": statistics.pop("lr_p_value")}, rtol=100 * rtol)
    assert_glance(actual, statistics, rtol=10 * rtol)


def assert_glance(fit, expected, *, rtol=1e-6):
    """The model statistics that `expected` names are as it says: numbers nearly, the others exactly."""
    close = {key: pytest.approx(v, rel=rtol) if isinstance(v, float) else v for key, v in expected.items()}
    assert {key: fit.glance()[key] for key in expected} == close


def refusal(function, *arguments, **options):
    """The message of the CountfitError that a call must raise."""
    with pytest.raises(cf.CountfitError) as caught:
        function(*arguments, **options)
    return str(caught.value)


def fit_refusal(formula, data, **options):
    return refusal(cf.fit, formula, data, **{"family": "poisson"} | options)


def assert_mentions(text, *phrases):
    assert [phrase for phrase in phrases if phrase not in text] == [], text


def from_caret(message):
    """The quoted text of an error, from the place that its caret points at."""
    *_, quoted, caret = message.split("\n")
    assert caret.strip() == "^", message
    return quoted[caret.index("^") :]
