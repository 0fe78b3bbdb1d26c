import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import countfit as cf


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("theta", [None, 0.01, 1.25, 1e4])
def test_a_stated_distribution_is_scipys(theta):
    means, counts = np.array([0, 0.5, 4, 300]), np.array([[0], [3], [280]])
    law = stats.poisson(means) if theta is None else stats.nbinom(theta, theta / (theta + means))
    ours = cf.distribution(means, theta)
    assert_allclose([ours.pmf(counts), ours.sf(counts)], [law.pmf(counts), law.sf(counts)], rtol=1e-8, atol=1e-250)
    assert_allclose(ours.mean(), means)


@pytest.mark.parametrize("mean", [-1, "two", [], [[1]], np.nan])
def test_an_impossible_mean_is_refused(mean):
    with pytest.raises(cf.CountfitError, match="mean must be"):
        cf.distribution(mean)


def test_a_refit_may_drop_a_declared_category(policies):
    fit = cf.fit("y ~ band + region", policies, family="poisson", categorical=["band"], reference={"Region": "north"})
    assert list(fit.refit("y ~ band").coef.index) == ["Intercept", "band[T.2]", "band[T.3]"]
    assert list(fit.refit("y ~ region").coef.index) == ["Intercept", "region[T.east]", "region[T.south]"]
    with pytest.raises(cf.CountfitError, match="not a term"):
        fit.refit("y ~ region", categorical=["band"])
