"""The middles of sandwich covariances: for independent rows, for clusters, and for a series in time."""

from itertools import combinations

import numpy as np

from countfit.design.groups import combined
from countfit.families.inputs import Predictors
from countfit.inference.scores import ByPair, Scores
from countfit.numerics.arrays import Array
from countfit.numerics.linalg import cholesky
from countfit.structures.plain import Block

# A row with more leverage than this is fitted exactly.
_EXACT = 1 - 1e-8
# The sandwich is trusted alone where an estimate rests on this many rows and events, and not at all below that.
_PLENTY, _FEW = 30, 5


def row_meat(scores: Scores, power: int, scale: float) -> Array:
    """Squared scores over (1 - leverage)^power. A row fitted exactly shows nothing, so it gets the model's variance."""

    def of_block(block: Block, predictors: Predictors) -> ByPair:
        if not power:
            return scores.outer(scores.likelihood.derivatives(block, predictors, 1), block.own_weight)
        rows = scores.likelihood.informative(block, predictors)
        leverage = scores.leverage(block, rows)
        if not scores.model.is_glm:
            # An observed curvature can give any leverage at all.
            leverage = np.where(np.abs(leverage - 1) < 1e-6, 1.0, np.clip(leverage, 0.0, 0.75))
        squares = scores.outer(rows, block.own_weight / (1.0 - leverage) ** power)
        if (exact := leverage > _EXACT).any():
            return {
                pair: np.where(exact, scale * rows.curvature.get(pair, 0.0), each) for pair, each in squares.items()
            }
        return squares

    return scores.matrix(of_block)


def guarded(scores: Scores, meat: Array, scale: float) -> Array:
    """The meat, raised towards `scale` times the information in the directions that rest on few rows or events.

    Three rows that happen to agree would otherwise give a standard error of 0.
    """
    root = cholesky(scores.bread)
    if root is None or not scale > 0:
        return meat
    ratios, ways = np.linalg.eigh(root.T @ meat @ root / scale)

    def thin_information(block: Block, predictors: Predictors) -> ByPair:
        rows = scores.likelihood.informative(block, predictors)
        variance = scores.model.family.moments(predictors)[1] if scores.model.family.is_bounded else None
        events = np.minimum(scores.model.family.moments(predictors)[0] if variance is None else variance, 1.0)
        if not scores.model.rows.whole:
            events = 1.0
        share = np.nan_to_num(scores.leverage(block, rows) / events)
        thinness = np.clip((share - 1 / _PLENTY) / (1 / _FEW - 1 / _PLENTY), 0.0, 1.0)
        return {pair: curvature * thinness for pair, curvature in rows.curvature.items()}

    directions = root @ ways
    thinness = np.clip(np.einsum("ij,ij->j", directions, scores.matrix(thin_information) @ directions), 0.0, 1.0)
    back = np.linalg.solve(root.T, ways)
    return meat + (back * (scale * thinness * np.maximum(1.0 - ratios, 0.0))) @ back.T


def cluster_meat(scores: Scores, ways: list[Array]) -> Array:
    """By inclusion and exclusion, so that two rows which share several clusters count once."""
    meat = np.zeros_like(scores.bread)
    for size in range(1, len(ways) + 1):
        for chosen in combinations(ways, size):
            for sums in scores.by_group(combined(list(chosen))):
                meat -= (-1) ** size * (sums @ sums.T)
    return meat


def series_meat(distinct: Array, sums: Array, lags: int) -> Array:
    """Newey and West's: periods `lag` apart weigh 1 - lag / (lags + 1)."""
    # That weight is the share of windows of lags + 1 periods that hold both, so windows' squared sums add up to it.
    running = np.concatenate([np.zeros((len(sums), 1)), np.cumsum(sums, axis=1)], axis=1)
    changes = np.union1d(distinct, distinct + lags + 1)
    entered, left = (np.searchsorted(distinct, changes[:-1] - back, side="right") for back in (0, lags + 1))
    windows = running[:, entered] - running[:, left]
    return (windows * np.diff(changes)) @ windows.T / (lags + 1)
