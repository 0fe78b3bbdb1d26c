"""A fit's log-likelihood and deviance."""

import math

from countfit.design.rows import Rows
from countfit.numerics.arrays import Array
from countfit.result import Result
from countfit.structures.plain import Block, Model


def totals(model: Model, point: Array) -> tuple[float, float]:
    """The log-likelihood and the deviance."""
    predictors_of, family = model.at(point), model.family

    def of_block(block: Block) -> list[float]:
        predictors = predictors_of(block)
        return [
            block.sum(family.log_density(block.counts, predictors)),
            block.sum(family.deviance(block.counts, predictors)) if model.is_glm else math.nan,
        ]

    loglik, deviance = model.total(of_block)
    return float(loglik), float(deviance)


def fit_totals(result: Result, rows: Rows) -> tuple[float, float]:
    """As `totals`, but with any random effects integrated out."""
    model = result.model_on(rows)
    if result.effects is None or not result.effects.are_random:
        return totals(model, result.parameters)
    predictors_of = model.at(result.parameters)
    constant = model.total(lambda block: block.sum(result.family.constant(block.counts, predictors_of(block))))
    return float(result.effects.height + constant), math.nan


def log_likelihood(result: Result, rows: Rows) -> float:
    return fit_totals(result, rows)[0]
