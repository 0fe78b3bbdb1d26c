"""The likelihood of any self-exciting process, given its kernel; in time alone, that kernel by recursion."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy.linalg import lapack

from countfit.numerics.arrays import Array, Reals
from countfit.solver.newton import Evaluation, Need


@dataclass(frozen=True)
class Smooth:
    """Values with their first and second derivatives in the logs of the kernel's scales, which are the first axes."""

    value: Reals
    first: Array
    second: Array


class Kernel(Protocol):
    def at(self, log_scales: Array) -> tuple[Smooth, Smooth]:
        """For a branching of 1: the intensity that earlier events give at each, and its integral over the watch."""


@dataclass(frozen=True)
class Likelihood:
    """The parameters are the logs of the background, the branching, and the kernel's scales."""

    kernel: Kernel
    length: float
    # The share of the background per unit of area at each event; 1 in time alone.
    density: Reals
    reach: Array
    curvature_cost = 0
    has_edges = False

    def evaluate(self, point: Array, need: Need) -> Evaluation:
        background, branching = np.exp(point[:2])
        near, whole = self.kernel.at(point[2:])
        intensity = background * self.density + branching * near.value
        value = np.log(intensity).sum() - background * self.length - branching * whole.value
        scale = branching / intensity
        shares = np.vstack([background * self.density / intensity, scale * near.value, scale * near.first])
        gradient = shares.sum(axis=1) - [background * self.length, *(branching * np.append(whole.value, whole.first))]
        # A derivative in a log of a factor repeats the term, so most of the intensity's own curvature is the gradient.
        own = np.zeros((len(point), len(point)))
        own[0, 0], own[1, 1:], own[1:, 1] = gradient[0], gradient[1:], gradient[1:]
        own[2:, 2:] = near.second @ scale - branching * whole.second
        return Evaluation(float(value), gradient, shares @ shares.T - own)


def best_share(base: Reals, triggered: Array) -> tuple[float, float]:
    """The mix of two densities at the events that is likeliest: the second's share, and the gain over the first."""
    excess = triggered / base - 1.0
    if not excess.sum() > 0:
        return 0.0, 0.0
    low, high, share = 0.0, 1.0, 0.3
    for _ in range(30):
        ratios = excess / (1.0 + share * excess)
        slope, bend = ratios.sum(), ratios @ ratios
        if slope * slope < 1e-3 * bend and slope < 0.3 * share * bend:
            break
        low, high = (share, high) if slope > 0 else (low, share)
        share = step if low < (step := share + slope / bend) < high else (low + high) / 2
    return float(share), max(float(np.log1p(share * excess).sum()), 1e-12)


def accumulated(fading: Array, inputs: Array) -> Array:
    """out[i] = fading[i - 1] * out[i - 1] + inputs[i], which is a bidiagonal system."""
    band = np.empty((2, len(inputs)), order="F")
    band[1, :-1] = -fading
    return lapack.dtbtrs(band, inputs, uplo="L", diag="U")[0]


def offspring_due(remaining: Array, decay: float) -> Smooth:
    """The share of each event's offspring that falls before the end."""
    scaled = decay * remaining
    slope = scaled * np.exp(-scaled)
    return Smooth(-np.expm1(-scaled), slope[None], (slope * (1 - scaled))[None, None])


@dataclass(frozen=True)
class InTime:
    """The exponential kernel on sorted times. Tied events do not trigger each other."""

    times: Array
    length: float

    @cached_property
    def gaps(self) -> Array:
        return np.diff(self.times)

    @cached_property
    def _first_of_tie(self) -> Array | slice:
        return slice(None) if self.gaps.all() else np.searchsorted(self.times, self.times)

    def _sums(self, fading: Array) -> Array:
        return accumulated(fading, np.append(0.0, fading))

    def density(self, decay: float) -> Array:
        """The triggered intensity at each event, scaled to integrate to 1."""
        whole = -np.expm1(-decay * (self.length - self.times)).sum()
        return self._sums(np.exp(-decay * self.gaps))[self._first_of_tie] * (decay / whole)

    def at(self, log_scales: Array) -> tuple[Smooth, Smooth]:
        decay = np.exp(log_scales[0])
        steps = decay * np.append(0.0, self.gaps)
        fading = np.exp(-steps[1:])
        # The sums over earlier events of exp(-age), times the age to the powers 0, 1 and 2.
        plain = self._sums(fading)
        aged = accumulated(fading, steps * plain)
        squared = accumulated(fading, steps * (2 * aged - steps * plain))
        plain, aged, squared = (decay * each[self._first_of_tie] for each in (plain, aged, squared))
        due = offspring_due(self.length - self.times, decay)
        near = Smooth(plain, (plain - aged)[None], (plain - 3 * aged + squared)[None, None])
        return near, Smooth(due.value.sum(), due.first.sum(axis=-1), due.second.sum(axis=-1))
