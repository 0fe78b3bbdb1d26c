"""The bootstrap and the cluster jackknife. Each replicate is the same model under other row weights."""

from collections.abc import Callable

import numpy as np

from countfit.data.progress import with_progress
from countfit.estimation.climb import behind_barrier
from countfit.inference.scores import Scores
from countfit.numerics.arrays import Array
from countfit.numerics.linalg import cholesky
from countfit.solver.newton import Need, Status, maximise
from countfit.structures.likelihood import Likelihood


def bootstrap(
    scores: Scores, clusters: Array | None, replicates: int, seed: int, progress: bool | None
) -> tuple[Array, int]:
    """The covariance, and how many replicates had no finite estimate."""
    generator, rows = np.random.default_rng(seed), scores.model.rows
    n_units = len(rows) if clusters is None else int(clusters.max()) + 1

    def times_drawn(_: int) -> Array:
        if clusters is None and rows.freq is not None:
            return generator.multinomial(rows.nobs, rows.freq / rows.freq.sum()) / rows.freq
        drawn = np.bincount(generator.integers(n_units, size=n_units), minlength=n_units).astype(float)
        return drawn if clusters is None else drawn[clusters]

    total, squares, n_failed = _shifts(scores, times_drawn, replicates, "Bootstrap", progress)
    return (squares - np.outer(total, total) / replicates) / (replicates - 1), n_failed


def jackknife(scores: Scores, clusters: Array, progress: bool | None) -> tuple[Array, int]:
    """CV3 of MacKinnon, Nielsen and Webb: centred on the estimate from all the clusters."""
    n_clusters = int(clusters.max()) + 1
    _, squares, n_failed = _shifts(scores, lambda out: 1.0 * (clusters != out), n_clusters, "Jackknife", progress)
    return squares * (n_clusters - 1) / n_clusters, n_failed


def _shifts(
    scores: Scores, multiplier: Callable[[int], Array], replicates: int, label: str, progress: bool | None
) -> tuple[Array, Array, int]:
    """The sum of the replicates' distances from the estimate, and of their squares."""
    model, point = behind_barrier(scores.model, -1), scores.point
    total, squares, n_failed = np.zeros(len(point)), np.zeros_like(scores.bread), 0
    for replicate in with_progress(range(replicates), label, progress):
        weight = multiplier(replicate) * (1.0 if model.rows.weight is None else model.rows.weight)
        likelihood = Likelihood(model.with_weight(weight))
        top = maximise(likelihood, point, rough=1e-9, drift_gain=1e-3)
        curvature = top.evaluation.curvature
        is_flat = curvature is not None and cholesky(curvature, 1e-11) is None
        if top.status is Status.CONVERGED and not is_flat:
            shift = top.point - point
        else:
            # A replicate that lacks a level, or its events, has no estimate. Dropping it would favour the tame ones.
            shift = np.nan_to_num(scores.bread @ likelihood.evaluate(point, Need.GRADIENT).gradient) * likelihood.unit
            n_failed += 1
        total += shift
        squares += np.outer(shift, shift)
    return total, squares, n_failed
