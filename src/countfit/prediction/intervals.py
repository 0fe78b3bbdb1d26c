"""Intervals for the expected count of a row, and for a new count."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from countfit.families.base import Family
from countfit.families.inputs import Predictors
from countfit.families.searches import quantiles
from countfit.findings import Finding
from countfit.numerics.arrays import Array
from countfit.numerics.tails import critical_value
from countfit.prediction.distribution import require_whole_counts, with_stand_in
from countfit.prediction.means import mean_and_slopes
from countfit.prediction.predict import Target, at_limit, uncapped
from countfit.structures.plain import Block

# A Fibonacci lattice spreads this many points evenly over the square.
_N_NODES, _STRIDE = 233, 144
_ENTRIES = 100_000


def interval_table(target: Target, kind: str, level: float) -> tuple[pd.DataFrame, list[Finding]]:
    if kind == "count":
        require_whole_counts(target, "an interval for a new count")
    target = replace(target, following=True)
    estimates, findings = target.predict("response")
    limits = (mean_limits if kind == "mean" else count_limits)(target, level) if len(target.rows) else np.empty((2, 0))
    low, high = np.where(np.isfinite(estimates), target.spread(limits), np.nan)
    index = None if target.asked is None else target.asked.index
    return pd.DataFrame({"estimate": estimates, "low": low, "high": high}, index), findings


def mean_limits(target: Target, level: float) -> Array:
    """Wald's on the scale of the link or, where zeros are treated specially, of the log mean. Two rows."""
    result, family = target.result, target.result.family
    covariance = target.predictor_covariance()
    signed = np.array([[-1.0], [1.0]]) * critical_value(level, result.test_df)

    def of_block(block: Block, predictors: Predictors) -> Array:
        if family.zeros is None:
            etas = predictors.count + signed * np.sqrt(np.maximum(covariance(block, "count", "count"), 0.0))
            etas = np.maximum(etas, 0.0) if family.link.positive else etas
            limits = np.array([mean_and_slopes(family, block, replace(predictors, count=eta))[0] for eta in etas])
        else:
            mean, slopes = mean_and_slopes(family, block, predictors)
            variance = sum(
                slopes[a] / mean * slopes[b] / mean * covariance(block, a, b) for a in slopes for b in slopes
            )
            limits = mean * np.exp(signed * np.sqrt(np.maximum(variance, 0.0)))
        if not block.sides:
            return np.where(predictors.count > -np.inf, limits, np.nan)
        # A mean at its limit is no more certain than any other, but Wald's method cannot say how uncertain.
        is_stuck = block.sides.get("count", 0) != 0 if family.zeros is None else at_limit(mean) == 0
        return np.where(is_stuck, np.nan, limits)

    return uncapped(target.per_row(of_block))


def count_limits(target: Target, level: float) -> Array:
    """Quantiles of the count's distribution, averaged over the uncertainty in the coefficients. Two rows."""
    result, target = target.result, with_stand_in(target)
    family, covariance, tail = target.result.family, target.predictor_covariance(), (1 - level) / 2
    parts: list[str] = [part for part in ("count", "zero") if part in family.parts]
    uniform = (np.arange(_N_NODES) * np.array([[1], [_STRIDE]]) % _N_NODES + 0.5) / _N_NODES
    lattice = special.ndtri(uniform) if np.isinf(result.test_df) else special.stdtrit(result.test_df, uniform)
    # Where the uncertainty is slight only its variance matters, and two points to a dimension carry that.
    corners = np.array([[1.0, -1.0, 1.0, -1.0], [1.0, -1.0, -1.0, 1.0]])[:, : 2 * len(parts)]

    def of_block(block: Block, predictors: Predictors) -> Array:
        is_free = {part: block.sides.get(part, 0) == 0 for part in parts}
        spread = {(a, b): covariance(block, a, b) * is_free[a] * is_free[b] for a in parts for b in parts if a <= b}
        loadings = _loadings(spread)
        slopes, variance = mean_and_slopes(family, block, predictors)[1], family.moments(predictors)[1]
        share = sum(slopes[part] ** 2 * spread[part, part] for part in parts) / (variance + 1e-300)
        is_known = np.isfinite(share + predictors.count) & (variance < 1e30)
        is_slight = (share < 0.02) & (sum(spread[part, part] for part in parts) < 0.02)
        limits = np.full((2, len(block)), np.nan)
        for nodes, chosen in ((corners, is_known & is_slight), (lattice, is_known & ~is_slight)):
            rows = np.flatnonzero(chosen)
            for start in range(0, len(rows), size := _ENTRIES // nodes.shape[1]):
                some = rows[start : start + size]
                moves = {part: nodes[: len(parts)].T @ loading[:, some] for part, loading in loadings.items()}
                limits[:, some] = [
                    _quantile(family, predictors.take(some), moves, p, share[some]) for p in (tail, 1 - tail)
                ]
        return limits

    return target.per_row(of_block)


def _loadings(spread: dict[tuple[str, str], Array]) -> dict[str, Array]:
    """Each row's Cholesky factor: what a unit of each independent normal adds to each predictor."""
    first = np.sqrt(np.maximum(spread["count", "count"], 0.0))
    if len(spread) == 1:
        return {"count": first[None]}
    shared = np.where(first > 0, spread["count", "zero"] / first, 0.0)
    own = np.sqrt(np.maximum(spread["zero", "zero"] - shared**2, 0.0))
    return {"count": np.array([first, 0 * first]), "zero": np.array([shared, own])}


def _quantile(family: Family, predictors: Predictors, moves: dict[str, Array], p: float, share: Array) -> Array:
    """That of an equal mixture, in which each row of `moves` shifts the predictors."""
    mean, variance = family.moments(predictors)
    etas = {part: getattr(predictors, part) + move for part, move in moves.items()}
    # The far tail of t must not ask for a mean that no count could have.
    floor, ceiling = (
        (1e-9 * predictors.count, np.inf) if family.link.positive else (predictors.count - 12, predictors.count + 12)
    )
    etas["count"] = np.clip(etas["count"], floor, ceiling)

    def tails(k: Array, mixture: Predictors) -> tuple[Array, Array]:
        shape = mixture.count.shape
        flat = [
            None if each is None else np.broadcast_to(each, shape).ravel()
            for each in (mixture.count, mixture.dispersion, mixture.zero, mixture.trials)
        ]
        lower, upper = family.tails(np.broadcast_to(k, shape).ravel(), Predictors(*flat))
        return lower.reshape(shape).mean(axis=0), upper.reshape(shape).mean(axis=0)

    mixture = replace(predictors, **etas)
    # The search bounds itself by the mean, which the mixture raises.
    mixed_mean = np.mean(
        [
            family.moments(replace(predictors, **{part: eta[node] for part, eta in etas.items()}))[0]
            for node in range(len(etas["count"]))
        ],
        axis=0,
    )
    below = np.full(len(mean), p)
    return quantiles(tails, below, 1 - below, (mixed_mean, variance * (1 + share)), mixture)
