"""The usual rate and spread of some counts, estimated so that the outliers a chart looks for cannot hide."""

import math

import numpy as np

from countfit.data.sources import as_table
from countfit.design.encode import encode_for_fit
from countfit.design.options import make_spec
from countfit.errors import CountfitError
from countfit.estimation.estimate import estimate
from countfit.numerics.arrays import Array
from countfit.rates.limits import Law, Usual
from countfit.rates.predictive import predictive

# Twice the gain in log-likelihood that chance gives the negative binomial one time in ten. The bar is low, since
# limits that are too narrow cost far more than limits that are a little wide.
_WIDER = 1.64
# A count stays out of the estimate if chance would put one so far out in this share of charts.
_OUTLYING = 0.01
_SUSPECTS = 0.1
# From so many counts on, the error in the estimates moves no limit.
_PLENTY = 2_000


def usual_of(
    y: Array, exposure: Array, family: str, rate: float | None, theta: float | None, alpha: float
) -> tuple[Usual, Law, Array]:
    """The estimate, the distribution of a later count, and a mask of the counts that both rest on.

    The most extreme tenth is set aside at first, and each of those returns once the others make it plausible.
    """
    kept, knows_theta = np.ones(len(y), dtype=bool), theta is not None or family == "poisson"
    if rate is not None and knows_theta:
        return Usual(rate, theta or math.inf), Usual(rate, theta or math.inf), kept
    if rate is None and not y.any():
        raise CountfitError("There are no events from which to estimate limits. Give the usual rate as rate=.")
    centre = float(np.median(y / exposure)) or float(y.sum() / exposure.sum())
    distance = np.abs(np.sqrt(y) - np.sqrt(centre * exposure))
    if len(y) >= 5:
        kept[np.argsort(-distance, kind="stable")[: math.ceil(_SUSPECTS * len(y))]] = False
    while True:
        # Whatever the evidence for it, the wider family judges who returns: trimming has hidden some of that evidence.
        later: Law = (usual := _fitted(y[kept], exposure[kept], family != "poisson", rate, theta))
        if len(y) < _PLENTY:
            later = predictive(y[kept], exposure[kept], usual, knows_rate=rate is not None, knows_theta=knows_theta)
        out = np.flatnonzero(~kept)
        if not len(returning := out[later.p_values(y[out], exposure[out]) > min(_OUTLYING / len(y), alpha)]):
            break
        kept[returning] = True
    if family == "auto" and theta is None:
        plain = _fitted(y[kept], exposure[kept], False, rate, None)
        if 2 * (usual.loglik(y[kept], exposure[kept]) - plain.loglik(y[kept], exposure[kept])) < _WIDER:
            return plain, later, kept
    return usual, later, kept


def _fitted(y: Array, exposure: Array, is_wide: bool, rate: float | None, theta: float | None) -> Usual:
    if not y.any():
        # Half an event stands in for none, which would make any event a signal.
        return Usual(rate or 0.5 / float(exposure.sum()), theta or math.inf)
    if not is_wide:
        return Usual(rate or float(y.sum() / exposure.sum()), math.inf)
    spec = make_spec("y ~ 0" if rate else "y ~ 1", family="negbin", exposure="exposure", theta=theta)
    family = spec.build_family()
    encoding, data, _ = encode_for_fit(spec, family, as_table({"y": y, "exposure": exposure * (rate or 1.0)}))
    result = estimate(spec, family, encoding, data.rows, 0).result
    return Usual(
        rate or float(np.exp(result.coefficients("count")[0])),
        theta or float(np.exp(result.coefficients("dispersion")[0])),
    )
