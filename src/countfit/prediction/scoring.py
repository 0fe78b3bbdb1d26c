"""How well a fit foretells counts that it has not seen, row by row."""

from dataclasses import replace

import numpy as np
from scipy import special

from countfit.families.base import Family
from countfit.families.inputs import Counts, Predictors
from countfit.numerics.arrays import Array, Reals
from countfit.prediction.observed import exposures
from countfit.prediction.predict import Target
from countfit.structures.plain import Block

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(21)
_WEIGHTS /= _WEIGHTS.sum()
_MOST_ROUNDS = 25


def deviances(y: Array, means: Array, trials: Reals = None) -> Array:
    """Poisson's or, with trials, the binomial's: a yardstick for the mean that is the same for every family."""
    half = special.kl_div(y, means)
    if trials is not None:
        half = half + special.kl_div(trials - y, np.maximum(trials - means, 0.0))
    return 2.0 * np.where(means == np.inf, np.inf, half)


def deviance_explained(target: Target) -> float:
    """Against one rate for each unit of exposure, or for each trial."""
    rows, sizes = target.rows, exposures(target.result, target.rows)
    common = sizes * rows.total(rows.y) / rows.total(sizes)
    left = rows.total(deviances(rows.y, target.predict("response")[0], rows.trials))
    return float(1 - np.float64(left) / rows.total(deviances(rows.y, common, rows.trials)))


def held_out_scores(target: Target, *, with_log: bool) -> tuple[Array, Array]:
    """Each row's expected count, and minus the log probability of its count. NaN where the fit leaves them open.

    Random effects are averaged over what the fit knows of them, which for a new group is only their spread.
    """
    result, family = target.result, target.result.family
    means, spread = target.predict("response")[0], None
    if result.effects is not None and result.effects.are_random:
        spread = np.sqrt(result.effects.row_variances(result.encoding, target.rows))

        def averaged(block: Block, given: Predictors) -> Array:
            moved = (replace(given, count=given.count + node * spread[block.span]) for node in _NODES)
            return _WEIGHTS @ np.array([family.moments(each)[0] for each in moved])

        means = np.where(np.isfinite(means) & (means > 0), target.per_row(averaged), means)
    if not with_log:
        return means, np.zeros(len(means))

    def of_block(block: Block, given: Predictors) -> Array:
        given = replace(given, count=np.maximum(given.count, -700.0))
        log_p = family.log_density(block.counts, given)
        is_impossible = _is_impossible(family, block, given, log_p)
        if spread is not None:
            log_p = _integrated(family, block.counts, given, spread[block.span])
        return np.where(is_impossible, np.inf, -log_p)

    scores = target.per_row(of_block)
    scores[(means == 0) & (target.rows.y > 0)] = np.inf
    if (unknown := target.undetermined(lambda family, given: sum(family.moments(given)))) is not None:
        scores[unknown] = np.nan
    return means, np.where(np.isnan(means), np.nan, scores)


def _is_impossible(family: Family, block: Block, given: Predictors, log_p: Array) -> Reals:
    """A large number stands in for an infinite predictor. A probability that falls with it stands in for 0."""
    if not block.sides:
        return False
    further = {part: getattr(given, part) + 10.0 * side for part, side in block.sides.items()}
    return family.log_density(block.counts, replace(given, **further)) < log_p - 5.0


def _integrated(family: Family, counts: Counts, given: Predictors, spread: Array) -> Array:
    """The log probability with a normal effect integrated out.

    A large count makes the integrand far narrower than the normal, so each round moves the nodes to its mean and
    narrows them towards its width.
    """
    centre, width = np.zeros(len(spread)), np.ones(len(spread))
    log_weights = (np.log(_WEIGHTS) + _NODES**2 / 2)[:, None]
    for _ in range(_MOST_ROUNDS):
        points = centre + width * _NODES[:, None]
        terms = np.array([family.log_density(counts, replace(given, count=given.count + spread * z)) for z in points])
        terms += log_weights - points**2 / 2 + np.log(width)
        log_p = special.logsumexp(terms, axis=0)
        shares = np.exp(terms - log_p)
        mean = np.sum(shares * points, axis=0)
        deviation = np.sqrt(np.sum(shares * (points - mean) ** 2, axis=0))
        if not np.any((np.abs(mean - centre) > 0.3 * width) | (np.abs(deviation / width - 1) > 0.15)):
            break
        centre, width = mean, np.maximum(deviation, width / 3)
    return log_p
