"""The picture of a distribution holds SciPy's probabilities."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from support import assert_mentions, refusal

import countfit as cf


@pytest.mark.parametrize("means", [[0, 1, 4, 10], [2, 1e6]])
def test_each_line_covers_its_distribution(means):
    for line, mean in zip(cf.distribution(means).plot().axes[0].lines, means, strict=True):
        counts, shares = line.get_data()
        assert_allclose(shares, stats.poisson.pmf(counts, mean), rtol=1e-7, atol=1e-250)
        assert_allclose(shares.max(), stats.poisson.pmf(mean, mean), rtol=1e-3)


def test_one_distribution_is_bars():
    heights = [bar.get_height() for bar in cf.distribution(2, theta=1.25).plot().axes[0].patches]
    assert_allclose(heights, stats.nbinom.pmf(range(len(heights)), 1.25, 1.25 / 3.25))
    assert sum(heights) > 0.999


def test_what_cannot_be_drawn_is_refused(data):
    fit = cf.fit("y ~ x", data, family="poisson")
    assert_mentions(refusal(fit.distribution().plot), 'plot("frequencies")')
    assert_mentions(refusal(fit.distribution({"x": [0, np.nan]}).plot), "missing")
