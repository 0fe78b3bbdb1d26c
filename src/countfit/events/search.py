"""The highest maximum: a scan over the kernel's scales, and Newton's method from the best of them."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import cKDTree

from countfit.errors import CountfitError
from countfit.events.likelihood import InTime, Likelihood, best_share
from countfit.events.pairs import InSpace, Pairs, gather, peak
from countfit.events.region import CELLS, Background, Region
from countfit.numerics.arrays import Array, Reals
from countfit.numerics.linalg import inverse
from countfit.solver.newton import Solution, Status, maximise

_SAMPLE, _NEAREST = 2_000, 16
_ROUNDS = 12
# By the number of parameters: a gain in log-likelihood that independent events pass less than one time in twenty.
CHANCE_GAIN = {3: 3.5, 4: 5.5}


@dataclass(frozen=True)
class Maximum:
    """`point` has the logs of the background, branching, decay and any spread."""

    point: Array
    covariance: Array
    loglik: float
    # That of the same background without any triggering.
    null_loglik: float
    converged: bool
    # Each event's chance of having been triggered.
    triggered: Array
    # In space: the background's density by cell, and how widely it was smoothed.
    background_map: Array | None = None
    bandwidth: float | None = None


def _maximum(
    likelihood: Likelihood | None, solution: Solution | None, density: Reals, n: int, length: float
) -> Maximum:
    null = float(n * (math.log(n / length) - 1 + np.mean(np.log(density))))
    if likelihood is None or solution is None or not _counts(solution, null, length):
        size = 4 if np.ndim(density) else 3
        covariance = np.full((size, size), np.nan)
        covariance[0, 0] = 1 / n
        point = np.array([math.log(n / length), -math.inf, *[math.nan] * (size - 2)])
        return Maximum(point, covariance, null, null, True, np.zeros(n))
    point, curvature = solution.point, solution.evaluation.curvature
    assert curvature is not None
    offspring = np.exp(point[1]) * likelihood.kernel.at(point[2:])[0].value
    chances = offspring / (offspring + np.exp(point[0]) * density)
    covariance = inverse(curvature)
    converged = solution.status is Status.CONVERGED and bool(np.isfinite(covariance).all())
    return Maximum(point, covariance, solution.evaluation.value, null, converged, chances)


def _counts(solution: Solution, null: float, length: float) -> bool:
    """Any chance rise in the rate is fitted a little better by endless triggering that never fades. That is no gain."""
    is_endless = np.exp(solution.point[2]) * length < 1
    return bool(solution.evaluation.value - null > (CHANCE_GAIN[len(solution.point)] if is_endless else 1e-6))


def _start(times: Array, length: float, share: float, decay: float) -> list[float]:
    """At any maximum, the events that are expected number those that were seen."""
    share, due = min(max(share, 1e-4), 0.999), -np.expm1(-decay * (length - times)).mean()
    return [math.log((1 - share) * len(times) / length), math.log(share / due), math.log(decay)]


def in_time(times: Array, length: float) -> Maximum:
    kernel = InTime(times, length)
    decays = np.exp(np.arange(math.log(0.5 / length), math.log(3 / kernel.gaps[kernel.gaps > 0].min()), 0.9))
    shares, gains = np.transpose([best_share(1 / length, kernel.density(decay)) for decay in decays])
    padded = np.pad(gains, 1)
    # Between two points of the scan, a maximum can be a few percent higher than either.
    peaks = np.flatnonzero((gains > padded[:-2]) & (gains >= padded[2:]) & (gains > 0.8 * gains.max() - 1))
    likelihood = Likelihood(kernel, length, 1.0, np.ones(3))
    solutions = [
        maximise(likelihood, np.array(_start(times, length, shares[place], decays[place])), drift_gain=1e-6)
        for place in peaks[np.argsort(-gains[peaks])][:4]
    ]
    maxima = [_maximum(likelihood, solution, 1.0, len(times), length) for solution in (None, *solutions)]
    return max(maxima, key=lambda each: each.loglik)


def in_space(times: Array, places: Array, length: float, region: Region, bandwidth: float | None) -> Maximum:
    """The kernel is fitted to a fixed background, whose map is then drawn from the events it leaves, by turns."""
    n = len(times)
    widths = [bandwidth] if bandwidth else [math.inf, *(region.size.max() / np.geomspace(4, CELLS, 10))]
    background = Background.of(region, places, np.ones(n))
    width, density = _smoothing(background, widths, 0.0)
    point, kernel = _scan(times, places, length, region, density), None
    best = _maximum(None, None, density, n, length)
    for _ in range(_ROUNDS if point is not None else 0):
        assert point is not None
        if kernel is None or not kernel.covers(point[2:]):
            runs = gather(times, places, times, places, point[2:], max(20_000_000, 50 * n))
            if runs is None:
                raise CountfitError(
                    "The triggering seems to reach so far in space and time that each event has too many possible "
                    "parents to list. A trend or a season can look like that. Fit a shorter watch or a smaller region."
                )
            kernel = InSpace(times, places, length, region, runs, point[2:])
        likelihood = Likelihood(kernel, length, density, np.ones(4))
        best = _maximum(likelihood, maximise(likelihood, point, drift_gain=1e-6), density, n, length)
        is_settled = kernel.covers(best.point[2:]) and bool(
            (np.abs(best.point - point) < 0.05 * np.sqrt(best.covariance.diagonal()) + 1e-3).all()
        )
        if is_settled or not best.converged or not best.triggered.any():
            break
        point, background = best.point, Background.of(region, places, 1 - best.triggered)
        offspring = density * best.triggered / np.maximum(1 - best.triggered, 1e-15)
        width, density = _smoothing(background, widths, offspring)
    else:
        best = replace(best, converged=point is None)
    return replace(best, background_map=background.by_cell(width), bandwidth=width)


def _smoothing(background: Background, widths: list[float], offspring: Reals) -> tuple[float, Array]:
    """The likeliest bandwidth, and its density at the events. `offspring` is in units of the background's rate."""
    width = max(widths, key=lambda each: np.log(background.at_events(each) + offspring).sum())
    return width, background.at_events(width)


def _scan(times: Array, places: Array, length: float, region: Region, density: Array) -> Array | None:
    """A start from a sample of the events, each with its nearest earlier ones at several speeds of travel."""
    n, side = len(times), math.sqrt(region.size.prod())
    sample = np.unique(np.linspace(0, n - 1, _SAMPLE).astype(np.intp))
    found = []
    for speed in side / length * 5.0 ** np.arange(-3, 4):
        points = np.column_stack([places, speed * times])
        tree = cKDTree(points, balanced_tree=False, compact_nodes=False)
        found.append(tree.query(points[sample], min(2 * _NEAREST, n))[1])
    keys = np.unique(np.arange(len(sample))[:, None] * n + np.hstack(found))
    later, earlier = np.divmod(keys[times[keys % n] < times[sample[keys // n]]], n)
    pairs = Pairs.between(times, places, times[sample], places[sample], later, earlier)
    if not len(later):
        return None

    least = max(3 / len(later), 1e-4)
    soonest, nearest = np.quantile(pairs.ages, least), math.sqrt(2 * np.quantile(pairs.squares, least))
    decays = np.exp(np.arange(math.log(3 / length), math.log(3 / soonest) + 1.2, 1.2))
    spreads = np.exp(np.arange(math.log(side / 8), math.log(max(nearest, 1e-9 * side) / 2) - 0.7, -0.7))
    # Single precision is plenty for a start, and avoids the slow arithmetic of numbers that are nearly 0.
    fadings = [np.exp(-np.minimum(decay * pairs.ages, 40.0)).astype(np.float32) for decay in decays]
    best_gain, best = 0.0, None
    for spread in spreads:
        closeness = np.exp(-np.minimum(pairs.squares / spread**2, 40.0)).astype(np.float32)
        for decay, fading in zip(decays, fadings, strict=True):
            sums = pairs.sums(fading * closeness) * peak(np.log([decay, spread]))
            share, gain = best_share(density[sample] / length, sums / n)
            if gain > best_gain:
                best_gain, best = gain, (share, decay, spread)
    return None if best is None else np.array([*_start(times, length, *best[:2]), math.log(best[2])])
