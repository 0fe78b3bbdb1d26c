"""The bootstrap and the cluster jackknife. Each replicate is the same model under other row weights."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from countfit.data.progress import with_progress
from countfit.design.selection import in_empty_groups
from countfit.estimation.climb import behind_barrier
from countfit.estimation.estimate import estimate
from countfit.inference.scores import Scores
from countfit.numerics.arrays import Array
from countfit.numerics.linalg import cholesky
from countfit.result import Result
from countfit.solver.newton import Need, Status, maximise
from countfit.structures.likelihood import Likelihood
from countfit.structures.plain import Model


def bootstrap(result: Result, scores: Scores, clusters: Array | None, replicates: int) -> tuple[Array, int]:
    """The covariance, and how many replicates had no finite estimate."""
    generator, rows = np.random.default_rng(result.spec.seed or 0), scores.model.rows
    n_units = len(rows) if clusters is None else int(clusters.max()) + 1

    def times_drawn(_: int) -> Array:
        if clusters is None and rows.freq is not None:
            return generator.multinomial(rows.nobs, rows.freq / rows.freq.sum()) / rows.freq
        drawn = np.bincount(generator.integers(n_units, size=n_units), minlength=n_units).astype(float)
        return drawn if clusters is None else drawn[clusters]

    total, squares, n_failed = _shifts(result, scores, times_drawn, replicates, "Bootstrap")
    return (squares - np.outer(total, total) / replicates) / (replicates - 1), n_failed


def jackknife(result: Result, scores: Scores, clusters: Array) -> tuple[Array, int]:
    """CV3 of MacKinnon, Nielsen and Webb: centred on the estimate from all the clusters."""
    n_clusters = int(clusters.max()) + 1
    _, squares, n_failed = _shifts(result, scores, lambda out: 1.0 * (clusters != out), n_clusters, "Jackknife")
    return squares * (n_clusters - 1) / n_clusters, n_failed


def _shifts(
    result: Result, scores: Scores, multiplier: Callable[[int], Array], replicates: int, label: str
) -> tuple[Array, Array, int]:
    """The sum of the replicates' distances from the estimate, and of their squares."""
    model, point = behind_barrier(scores.model, -1), scores.point
    total, squares, n_failed = np.zeros(len(point)), np.zeros_like(scores.bread), 0
    for replicate in with_progress(range(replicates), label, result.spec.progress):
        weight = multiplier(replicate) * (1.0 if model.rows.weight is None else model.rows.weight)
        likelihood = Likelihood(model.with_weight(weight))
        found = _climbed(likelihood, point) if result.effects is None else _absorbed(result, likelihood.model)
        if found is not None:
            shift = found - point
        else:
            # A replicate that lacks a level, or its events, has no estimate. Dropping it would favour the tame ones.
            shift = np.nan_to_num(scores.bread @ likelihood.evaluate(point, Need.GRADIENT).gradient) * likelihood.unit
            n_failed += 1
        total += shift
        squares += np.outer(shift, shift)
    return total, squares, n_failed


def _climbed(likelihood: Likelihood, start: Array) -> Array | None:
    top = maximise(likelihood, start, rough=1e-9, drift_gain=1e-3)
    is_flat = top.evaluation.curvature is not None and cholesky(top.evaluation.curvature, 1e-11) is None
    return top.point if top.status is Status.CONVERGED and not is_flat else None


def _absorbed(result: Result, model: Model) -> Array | None:
    """The effects are estimated afresh in each replicate."""
    assert model.rows.weight is not None
    rows = model.rows.take(np.flatnonzero(model.rows.weight))
    rows = rows.take(np.flatnonzero(~np.logical_or.reduce(in_empty_groups(rows))))
    if not len(rows):
        return None
    refit = estimate(result.spec, model.family, replace(result.encoding, layouts=model.layouts), rows, 0).result
    is_alike = np.array_equal(refit.parts["count"].coordinates.kept, model.coordinates["count"].kept)
    return refit.parameters if is_alike and refit.converged else None
