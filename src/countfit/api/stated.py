"""The distribution of a count whose mean is stated, and not fitted."""

import numpy as np

from countfit.api.fitting import fit
from countfit.errors import CountfitError
from countfit.present.chances import Distribution


def distribution(mean: object, theta: float | None = None) -> Distribution:
    """The Poisson distribution with each given mean or, with `theta`, the negative binomial.

    Its variance is then mean + mean^2 / theta. It has the verbs of `Fit.distribution`.
    """
    try:
        means = np.atleast_1d(np.asarray(mean, dtype=float))
    except (TypeError, ValueError):
        means = np.empty(0)
    if means.ndim != 1 or not len(means) or not (np.isfinite(means) & (means >= 0)).all():
        raise CountfitError("mean must be a number that is not negative, or a list of them, as in distribution(2).")
    # A model without coefficients has nothing to learn from its one row, and predicts its exposure.
    family = "poisson" if theta is None else "negbin"
    model = fit("y ~ 0", {"y": 1, "mean": 1}, family=family, theta=theta, exposure="mean")
    return model.distribution({"mean": means})
