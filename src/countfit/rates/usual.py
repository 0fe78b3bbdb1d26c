"""The usual rate and spread of some counts, estimated so that the outliers a chart looks for cannot hide."""

import math
from dataclasses import dataclass

import numpy as np

from countfit.data.sources import as_table
from countfit.design.encode import encode_for_fit
from countfit.design.options import make_spec
from countfit.errors import CountfitError
from countfit.estimation.estimate import estimate
from countfit.families import FAMILIES
from countfit.families.base import Family
from countfit.families.inputs import Counts, Predictors
from countfit.numerics.arrays import Array
from countfit.prediction.distribution import tails

# Twice the gain in log-likelihood that chance gives the negative binomial one time in ten. The bar is low, since
# limits that are too narrow cost far more than limits that are a little wide.
_WIDER = 1.64
# A count stays out of the estimate if chance would put one so far out in this share of charts. A short chart knows its
# own spread poorly, so there the bar is as high as for 100 counts.
_OUTLYING = 0.01
_SUSPECTS = 0.1


@dataclass(frozen=True)
class Usual:
    rate: float
    # Infinite for Poisson counts.
    theta: float

    @property
    def family(self) -> Family:
        return FAMILIES["poisson" if math.isinf(self.theta) else "negbin"]

    def predictors(self, exposure: Array) -> Predictors:
        return Predictors(np.log(self.rate * exposure), math.log(self.theta))

    def limits(self, exposure: Array, alpha: float) -> tuple[Array, Array]:
        """The least and the most events that give no signal. At most `alpha` / 2 lies beyond each."""
        distinct, codes = np.unique(exposure, return_inverse=True)
        tail, predictors = np.full(len(distinct), alpha / 2), self.predictors(distinct)
        low, high = self.family.quantile(tail, 1 - tail, predictors), self.family.quantile(1 - tail, tail, predictors)
        return low[codes], high[codes]

    def beyond(self, low: Array, high: Array, exposure: Array) -> tuple[Array, Array]:
        """P(Y < low) and P(Y > high)."""
        predictors = self.predictors(exposure)
        return tails(self.family, low - 1, predictors)[0], tails(self.family, high, predictors)[1]

    def p_values(self, y: Array, exposure: Array) -> Array:
        return np.minimum(2 * np.minimum(*self.beyond(y + 1, y - 1, exposure)), 1.0)

    def loglik(self, y: Array, exposure: Array) -> float:
        return float(self.family.log_density(Counts(y), self.predictors(exposure)).sum())


def usual_of(y: Array, exposure: Array, family: str, rate: float | None, theta: float | None) -> tuple[Usual, Array]:
    """The estimate, and a mask of the counts that it rests on.

    The most extreme tenth is set aside at first, and each of those returns once the others make it plausible.
    """
    kept = np.ones(len(y), dtype=bool)
    if rate is not None and (theta is not None or family == "poisson"):
        return Usual(rate, theta or math.inf), kept
    if rate is None and not y.any():
        raise CountfitError("There are no events from which to estimate limits. Give the usual rate as rate=.")
    centre = float(np.median(y / exposure)) or float(y.sum() / exposure.sum())
    distance = np.abs(np.sqrt(y) - np.sqrt(centre * exposure))
    if len(y) >= 5:
        kept[np.argsort(-distance, kind="stable")[: math.ceil(_SUSPECTS * len(y))]] = False
    while True:
        # Whatever the evidence for it, the wider family judges who returns: trimming has hidden some of that evidence.
        usual = _fitted(y[kept], exposure[kept], family != "poisson", rate, theta)
        returning = ~kept & (usual.p_values(y, exposure) > _OUTLYING / max(len(y), 100))
        if not returning.any():
            break
        kept |= returning
    if family == "auto" and theta is None:
        plain = _fitted(y[kept], exposure[kept], False, rate, None)
        if 2 * (usual.loglik(y[kept], exposure[kept]) - plain.loglik(y[kept], exposure[kept])) < _WIDER:
            return plain, kept
    return usual, kept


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
