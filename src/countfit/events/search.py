"""The highest maximum: a scan over the kernel's scales, and Newton's method from the best of them."""

import math
from dataclasses import dataclass, replace

import numpy as np

from countfit.events.likelihood import InTime, Likelihood, best_share
from countfit.events.pairs import InSpace, gather
from countfit.events.region import CELLS, Background, Region
from countfit.events.starts import narrow_start, start_at, wide_start
from countfit.numerics.arrays import Array, Reals
from countfit.numerics.linalg import inverse
from countfit.solver.newton import Solution, Status, maximise

MOST_PAIRS = 40_000_000
# The smoothing is chosen in the first rounds only, since two that are as likely would take turns for ever.
_ROUNDS, _CHOOSING = 12, 4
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
    # Whether a likelier kernel reaches more pairs of events than can be listed.
    is_too_wide: bool = False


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


def in_time(times: Array, length: float) -> Maximum:
    kernel = InTime(times, length)
    decays = np.exp(np.arange(math.log(0.5 / length), math.log(3 / kernel.gaps[kernel.gaps > 0].min()), 0.9))
    shares, gains = np.transpose([best_share(1 / length, kernel.density(decay)) for decay in decays])
    padded = np.pad(gains, 1)
    # Between two points of the scan, a maximum can be a few percent higher than either.
    peaks = np.flatnonzero((gains > padded[:-2]) & (gains >= padded[2:]) & (gains > 0.8 * gains.max() - 1))
    likelihood = Likelihood(kernel, length, 1.0, np.ones(3))
    solutions = [
        maximise(likelihood, np.array(start_at(times, length, shares[place], decays[place])), drift_gain=1e-6)
        for place in peaks[np.argsort(-gains[peaks])][:4]
    ]
    maxima = [_maximum(likelihood, solution, 1.0, len(times), length) for solution in (None, *solutions)]
    return max(maxima, key=lambda each: each.loglik)


def in_space(times: Array, places: Array, length: float, region: Region, bandwidth: float | None) -> Maximum:
    widths = [bandwidth] if bandwidth else [math.inf, *(region.size.max() / np.geomspace(4, CELLS, 10))]
    background = Background.of(region, places, np.ones(len(times)))
    smoothing, density = background.likeliest(widths, 0.0)
    best = _maximum(None, None, density, len(times), length)
    plain = replace(best, background_map=background.by_cell(smoothing), bandwidth=smoothing.bandwidth)

    def climbed(point: Array) -> Maximum:
        return _by_turns(InSpace(times, places, length, region, [], np.full(2, np.nan)), point, plain, density, widths)

    sharp = narrow_start(times, places, length, region, density)
    best = plain if sharp is None else climbed(sharp)
    gain, wide = wide_start(times, places, length, region, density)
    # Boxes blur the kernel, and find about half of what it gains.
    if wide is not None and 2 * gain > max(best.loglik - plain.loglik, 2 * CHANCE_GAIN[4]):
        other = climbed(wide)
        is_hidden = other.is_too_wide and max(gain, other.loglik - plain.loglik) > best.loglik - plain.loglik
        best = other if other.loglik > best.loglik else replace(best, is_too_wide=best.is_too_wide or is_hidden)
    return best


def _by_turns(kernel: InSpace, point: Array, best: Maximum, density: Array, widths: list[float]) -> Maximum:
    """The kernel is fitted to a fixed background, whose map is then drawn from the events that it leaves."""
    times, places, length, n = kernel.times, kernel.places, kernel.length, len(kernel.times)
    plain, cells, width = best, best.background_map, best.bandwidth
    for turn in range(_ROUNDS):
        if not kernel.covers(point[2:]):
            runs = gather(times, places, times, places, point[2:], max(MOST_PAIRS, 50 * n))
            if runs is None:
                return replace(best, is_too_wide=True)
            kernel = replace(kernel, runs=runs, gathered_for=point[2:])
        likelihood = Likelihood(kernel, length, density, np.ones(4))
        best = _maximum(likelihood, maximise(likelihood, point, drift_gain=1e-6), density, n, length)
        if not best.triggered.any():
            return plain
        best = replace(best, background_map=cells, bandwidth=width)
        is_still = (np.abs(best.point - point) < 0.05 * np.sqrt(best.covariance.diagonal()) + 1e-3).all()
        if not best.converged or (is_still and kernel.covers(best.point[2:])):
            return best
        point, background = best.point, Background.of(kernel.region, places, 1 - best.triggered)
        offspring = density * best.triggered / np.maximum(1 - best.triggered, 1e-15)
        if turn < _CHOOSING:
            smoothing, density = background.likeliest(widths, offspring)
        else:
            density = background.at_events(smoothing)
        cells, width = background.by_cell(smoothing), smoothing.bandwidth
    return replace(best, converged=False)
