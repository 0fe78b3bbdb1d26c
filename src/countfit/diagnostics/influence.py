"""How much each row moves the estimates."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from countfit.data.sums import Citation, Extremes
from countfit.estimation.estimate import estimate
from countfit.families.inputs import Predictors
from countfit.families.matched import matching
from countfit.findings import Finding
from countfit.inference.scores import Scores
from countfit.numerics.arrays import Array
from countfit.prediction.distribution import tails
from countfit.prediction.predict import Target
from countfit.prediction.residuals import default_residual_type, residuals
from countfit.result import Result
from countfit.structures.plain import Block

_SMALL = 200


def _n_coefficients(result: Result) -> int:
    return max(result.nobs - result.df_residual, 1)


def leverage_and_distance(fitted: Target) -> Array:
    """Two rows. With `freq`, each value is that of one of the repeats."""
    result = fitted.result
    scores = Scores.of(result, fitted.model)

    def of_block(block: Block) -> Array:
        rows = scores.likelihood.informative(block, scores.predictors(block))
        leverage, pull = scores.through_bread(block, rows.curvature, scores.outer(rows))
        leverage = leverage * block.own_weight
        distance = pull * (block.own_weight / (1.0 - leverage)) ** 2 / (_n_coefficients(result) * result.scale)
        return np.array([leverage, np.where(np.abs(leverage - 1) < 1e-8, np.nan, distance)])

    return scores.model.per_row(of_block)


def influence(fitted: Target) -> pd.DataFrame:
    fitted.rows.require_in_memory("influence()", 'check() and plot("influence") find the rows that matter. ')
    return pd.DataFrame(leverage_and_distance(fitted).T, fitted.rows.selection.index, ["leverage", "cooks_distance"])


def _tail_scores(few: Target, variance_ratio: float) -> Array:
    """The chance of a count as extreme as each, as a normal score. A quasi family takes the given variance."""
    family = few.result.family
    family = family if family.has_likelihood else matching(family, max(variance_ratio, 1.01))

    def of_block(block: Block, predictors: Predictors) -> Array:
        y = block.counts.y
        return np.minimum(tails(family, y, predictors)[0], tails(family, y - 1, predictors)[1])

    chances = Target(replace(few.result, family=family), few.rows).per_row(of_block)
    return special.ndtri(np.clip(chances, 1e-300, 0.5))


def _share_of_coefficients(fitted: Target, leverage: Array) -> Array:
    scores = replace(Scores.of(fitted.result, fitted.model), own_variances=None)
    own = scores.model.per_row(
        lambda block: scores.leverage(block, scores.likelihood.informative(block, scores.predictors(block)))
    )
    return np.nan_to_num(own / leverage)


def _leaning(fitted: Target) -> list[Any]:
    """Rows that both move the estimates by a standard error and lie where the other rows would not put them."""
    result, rows = fitted.result, fitted.rows
    leverage, distance = leverage_and_distance(fitted)
    size = _n_coefficients(result)
    # Squared, in standard errors that allow for the counts' actual spread.
    shifts = np.nan_to_num(distance) * size / (result.mean_weight if result.family.has_likelihood else 1.0)
    if result.effects is not None:
        # A row may move its own group's effect as far as it likes.
        shifts *= _share_of_coefficients(fitted, leverage)
    suspects = np.flatnonzero(shifts > 0.5)
    if not len(suspects) or result.pearson_df < 3:
        return [Citation(0, len(rows), ()), None]
    few, generator = Target(result, rows.take(suspects)), np.random.default_rng(0)
    pearson, surprise = (residuals(few, kind, generator) ** 2 for kind in ("pearson", default_residual_type(result)))
    spread = np.maximum(result.pearson - pearson, 0.0) / (result.pearson_df - 1)
    if result.family.has_likelihood:
        shifts[suspects] /= np.maximum(spread / result.mean_weight, 1.0)
        spread = np.maximum(spread, result.mean_weight)
    else:
        shifts[suspects] *= result.scale / spread
    if not result.is_glm:
        spread = spread / result.mean_weight
    surprise = surprise / spread / (1.0 - np.clip(leverage[suspects], 0.0, 1.0))
    df = np.inf if result.family.has_likelihood else result.pearson_df - 1
    limit = special.stdtrit(df, 0.003 / result.nobs) ** 2
    if result.has_whole_counts:
        # Neither a heavy weight nor the long tail of a small mean makes a count surprising.
        tail = _tail_scores(few, float(spread.min()) / result.mean_weight)
        surprise = np.minimum(surprise, tail**2 / (1.0 - np.clip(leverage[suspects], 0.0, 1.0)))
    at_fault = np.zeros(len(rows), dtype=bool)
    at_fault[suspects] = (surprise > limit) & (shifts[suspects] > 1.0)
    worst = int(np.argmax(np.nan_to_num(distance)))
    if not at_fault.any() and distance[worst] * size > 1 and _is_masked(fitted, worst, float(leverage[worst])):
        at_fault[worst] = True
    return [rows.selection.citation(at_fault, rows.y), Extremes.of(distance[at_fault])]


def _is_masked(fitted: Target, row: int, leverage: float) -> bool:
    """In a small table one wild count can bend the fit and its dispersion until it looks ordinary."""
    result, rows = fitted.result, fitted.rows
    is_small = len(rows) == result.nobs <= _SMALL and result.pearson_df > 5
    if not is_small or result.effects is not None or not rows.whole or np.count_nonzero(rows.y) < 5:
        return False
    others = rows.take(np.delete(np.arange(len(rows)), row))
    without = estimate(replace(result.spec, start=None), result.family, result.encoding, others, 0).result
    if not without.converged or any(part.irregular for name, part in without.parts.items() if name != "dispersion"):
        return False
    score = _tail_scores(Target(without, rows.take(np.array([row]))), without.variance_ratio)[0]
    # The other rows know the dispersion only roughly, hence Student's distribution and few degrees of freedom.
    return bool(score**2 * (1.0 - leverage) > special.stdtrit(result.pearson_df / 2, 0.003 / result.nobs) ** 2)


def influential(fitted: Target) -> Iterator[Finding]:
    at_fault, distances = fitted.over(_leaning)
    if at_fault:
        cited = str(at_fault)
        yield Finding(
            "influential",
            "warning",
            f"The result leans on counts that the other rows would not predict ({cited}). Cook's distance reaches "
            f"{distances.high:,.2f}, so one row moves the estimates by more than their standard "
            "errors. Check those rows for mistakes, and refit without them with where=. fit.influence() lists "
            "every row.",
            citations=(cited,),
        )
