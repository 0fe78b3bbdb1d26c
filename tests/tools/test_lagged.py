"""A raw lagged outcome among the predictors is found, however the rows are arranged."""

import numpy as np
import pandas as pd
import pytest

import countfit as cf
from countfit.diagnostics.lagged import lagged_outcome


def panel(n_groups, n_periods, lag=1, mean=4.0, seed=0):
    rng = np.random.default_rng(seed)
    level = rng.normal(0, 0.5, (n_groups, 1)) + 0.5 * np.sin(np.arange(n_periods) / 6)
    group, year = np.indices(level.shape).reshape(2, -1)
    data = pd.DataFrame({"shop": group.astype(str), "year": year, "y": rng.poisson(mean * np.exp(level)).ravel()})
    twin = rng.poisson(mean * np.exp(level)).ravel()
    return data.assign(before=data.groupby("shop")["y"].shift(lag), twin=twin)


def found(formula, data, **options):
    return list(lagged_outcome(cf.fit(formula, data, family="poisson", **options)._fitted))


@pytest.mark.parametrize("shape", [(1, 100), (60, 4), (10, 40)])
@pytest.mark.parametrize("mean", [0.7, 30])
@pytest.mark.parametrize(
    "arrange",
    [
        lambda data: data,
        lambda data: data.dropna(),
        lambda data: data.fillna(0)[::-1],
        lambda data: data.sort_values(["year", "shop"]),
        lambda data: data.sample(frac=1, random_state=0),
    ],
)
def test_a_raw_lag_is_explosive(shape, mean, arrange):
    (finding,) = found("y ~ before", arrange(panel(*shape, mean=mean)))
    assert finding.code == "explosive"
    assert "log(before + 1)" in finding.message


def test_a_large_shuffled_panel_is_searched_in_part():
    assert found("y ~ before", panel(12_000, 5).sample(frac=1, random_state=0))


def test_a_seasonal_lag_is_found_too():
    assert found("y ~ before", panel(1, 200, lag=37))[0].severity == "warning"


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("mean", [0.3, 1.5, 30])
def test_other_predictors_are_not(seed, mean):
    data = panel(5, 30, mean=mean, seed=seed)
    assert not found("y ~ log(before + 1) + twin + year", data)
    assert not found("y ~ twin", data.sort_values(["y", "twin"]))


def test_under_the_identity_link_a_raw_lag_is_sound():
    assert not found("y ~ before", panel(1, 100), link="identity")
