"""Residuals of the fitted rows. As in R, `weights` scale the Pearson and deviance residuals; `freq` does not."""

import numpy as np
from scipy.special import ndtri

from countfit.errors import CountfitError
from countfit.families.inputs import Predictors
from countfit.numerics.arrays import Array, Reals
from countfit.prediction.distribution import require_whole_counts, tails, with_distribution
from countfit.prediction.predict import Target, at_limit
from countfit.result import Result
from countfit.structures.likelihood import TINY
from countfit.structures.plain import Block

RESIDUAL_TYPES = ("deviance", "pearson", "response", "quantile")


def default_residual_type(result: Result) -> str:
    return "deviance" if result.is_glm else "quantile"


def residuals(fitted: Target, kind: str, generator: np.random.Generator) -> Array:
    family = fitted.result.family
    if kind == "quantile":
        return _quantile_residuals(fitted, generator)
    if kind == "deviance" and not fitted.result.is_glm:
        raise CountfitError('This model has no deviance. Use type="quantile", its default, or "pearson".')

    def of_block(block: Block, predictors: Predictors) -> Reals:
        mean, variance = family.moments(predictors)
        gap = block.counts.y - (at_limit(mean) if block.sides else mean)
        if kind == "response":
            return gap
        squares = gap * gap / (variance + TINY) if kind == "pearson" else family.deviance(block.counts, predictors)
        return np.sign(gap) * np.sqrt(block.weighted(squares) / block.frequency)

    return fitted.per_row(of_block)


def _quantile_residuals(fitted: Target, generator: np.random.Generator) -> Array:
    """Dunn and Smyth's: a uniform draw within the step that the cdf takes at y, on the normal scale."""
    fitted = with_distribution(fitted, "quantile residuals")
    require_whole_counts(fitted, "quantile residuals")
    family = fitted.result.family
    uniform = generator.random(len(fitted.rows))

    def of_block(block: Block, predictors: Predictors) -> Reals:
        lower, upper = tails(family, block.counts.y, predictors)
        step, share = np.exp(family.log_density(block.counts, predictors)), 1.0 - uniform[block.span]
        below, above = np.maximum(lower - (1.0 - share) * step, share * step), upper + (1.0 - share) * step
        # A count too extreme for its tail area to be held gets the largest residual that can be.
        return np.where(below < above, 1.0, -1.0) * ndtri(np.maximum(np.minimum(below, above), 1e-308))

    return fitted.per_row(of_block)
