"""The size of a population that is seen only through its members' events (capture-recapture)."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from countfit.errors import CountfitError
from countfit.families.inputs import ZERO
from countfit.numerics.tails import critical_value
from countfit.prediction.predict import Target
from countfit.structures.plain import Block


@dataclass(frozen=True, repr=False)
class PopulationSize:
    """Horvitz and Thompson's estimate under the model, and two that use only those seen once and twice."""

    estimate: float
    std_error: float
    conf_low: float
    conf_high: float
    level: float
    observed: int
    chao: float
    zelterman: float

    def __repr__(self) -> str:
        if math.isinf(self.estimate):
            size = "no finite estimate, as the model gives some of those seen no chance of being seen"
        else:
            size = (
                f"{self.estimate:,.0f} ({100 * self.level:g}% interval {self.conf_low:,.0f} to {self.conf_high:,.0f})"
            )
        zelterman = f"{self.zelterman:,.0f}" if math.isfinite(self.zelterman) else "none, as nobody was seen twice"
        return (
            f"Population size       {size}\n"
            f"Seen at least once    {self.observed:,}\n"
            f"Chao's lower bound    {self.chao:,.0f}\n"
            f"Zelterman's estimate  {zelterman}"
        )


def population_size(fitted: Target, level: float) -> PopulationSize:
    result, model = fitted.result, fitted.model
    if not result.family.smallest_count:
        raise CountfitError('population_size() estimates the rows that were never seen, so it needs zeros="truncated".')
    predictors_of = model.at(result.parameters)

    def of_block(block: Block) -> list[Any]:
        log_p_zero = result.family.untreated.derivatives(ZERO, predictors_of(block), 1)
        seen = -np.expm1(log_p_zero.value)
        unseen = block.frequency * np.exp(log_p_zero.value) / seen
        slopes = model.summed(block, {part: unseen / seen * score for part, score in log_p_zero.score.items()})
        once, twice = (np.sum(block.frequency * (block.counts.y == times)) for times in (1, 2))
        return [unseen.sum(), np.sum(unseen / seen), slopes, once, twice]

    unseen, sampling_variance, gradient, once, twice = model.total(of_block)
    observed = result.nobs
    # Who happens to be seen, and the coefficients, are separate sources of error (van der Heijden and others).
    variance = sampling_variance + gradient @ result.covariance @ gradient
    if unseen > 1e25:
        unseen, variance, low, high = math.inf, math.nan, math.nan, math.inf
    else:
        # Log-normal for the number unseen, so that the interval never goes below those observed.
        spread = np.sqrt(np.log1p(variance / unseen**2)) if unseen > 1e-100 else 0.0
        low, high = unseen * np.exp(np.array([-1, 1]) * critical_value(level, result.test_df) * spread)
    return PopulationSize(
        float(observed + unseen),
        float(np.sqrt(variance)),
        float(observed + low),
        float(observed + high),
        level,
        observed,
        chao=float(observed + (once**2 / (2 * twice) if twice else once * (once - 1) / 2)),
        zelterman=float(observed / -np.expm1(-2 * twice / once) if once and twice else math.inf if once else observed),
    )
