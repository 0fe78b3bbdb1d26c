"""Residuals of the fitted rows. As in R, `weights` scale the Pearson and deviance residuals; `freq` does not."""

import numpy as np

from countfit.design.rows import Rows, part_of
from countfit.numerics.arrays import Array, Reals
from countfit.prediction.predict import at_limit
from countfit.result import Result
from countfit.structures.likelihood import TINY
from countfit.structures.plain import Block

RESIDUAL_TYPES = ("deviance", "pearson", "response")


def residuals(result: Result, rows: Rows, kind: str) -> Array:
    model, family = result.model_on(rows), result.family
    predictors_of = model.at(result.parameters)

    def of_block(block: Block) -> Reals:
        predictors = predictors_of(block)
        mean, variance = family.moments(predictors)
        gap = block.counts.y - (at_limit(mean) if block.sides else mean)
        if kind == "response":
            return gap
        squares = gap * gap / (variance + TINY) if kind == "pearson" else family.deviance(block.counts, predictors)
        weighted = block.weighted(squares)
        return np.sign(gap) * np.sqrt(weighted if rows.freq is None else weighted / part_of(rows.freq, block.span))

    return model.per_row(of_block)
