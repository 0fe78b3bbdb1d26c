"""The kernel in space and time, summed over the pairs of events that are close enough to matter."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from countfit.events.likelihood import Smooth, offspring_due
from countfit.events.region import Region
from countfit.numerics.arrays import Array

# Pairs are gathered while the kernel is above exp(-16) of its peak, and serve while that is below exp(-12).
_GATHERED, _ENOUGH = 16.0, 12.0
_TARGETS = 1_000


@dataclass(frozen=True)
class Pairs:
    """For a run of targets: each one's number of earlier events nearby, and their ages and half squared distances."""

    sizes: Array
    ages: Array
    squares: Array

    def sums(self, values: Array) -> Array:
        totals, is_used = np.zeros(len(self.sizes)), self.sizes > 0
        totals[is_used] = np.add.reduceat(values, (np.cumsum(self.sizes) - self.sizes)[is_used])
        return totals

    @classmethod
    def between(cls, times: Array, places: Array, at: Array, where: Array, later: Array, earlier: Array) -> "Pairs":
        """`later` is sorted, and counts the targets, which are `at` some times and `where`."""
        squares = ((where[later] - places[earlier]) ** 2).sum(axis=1) / 2
        # Seven digits of each difference are plenty, and halve the memory. The sums are still made in full precision.
        ages = (at[later] - times[earlier]).astype(np.float32)
        return cls(np.bincount(later, minlength=len(at)), ages, squares.astype(np.float32))


def gather(times: Array, places: Array, at: Array, where: Array, log_scales: Array, most: float) -> list[Pairs] | None:
    """The events that may have triggered something `at` some times and `where`; None if there are over `most`."""
    decay, spread = np.exp(log_scales)
    # What matters is a paraboloid that opens towards the present. With depth d, it lies within the ellipsoid
    # (squared distance) + (age - d/4)^2 / (d/2) <= 9d/8, in units of the kernel's scales.
    stretch = [1 / (spread * np.sqrt(2))] * 2 + [decay / np.sqrt(_GATHERED / 2)]
    centre, radius = _GATHERED / 4 / decay, np.sqrt(9 * _GATHERED / 8)
    tree = cKDTree(np.column_stack([places, times]) * stretch, balanced_tree=False)
    centres = np.column_stack([where, at - centre]) * stretch
    if (
        tree.query_ball_point(centres[:: max(len(at) // 200, 1)], radius, return_length=True).mean() * len(at)
        > 2 * most
    ):
        return None
    runs = []
    for start in range(0, len(at), _TARGETS):
        span = slice(start, start + _TARGETS)
        found = cKDTree(centres[span]).sparse_distance_matrix(tree, radius, output_type="ndarray")
        later, earlier = found["i"], found["j"]
        ages = at[span][later] - times[earlier]
        depth = decay * ages + ((where[span][later] - places[earlier]) ** 2).sum(axis=1) / (2 * spread**2)
        kept = np.flatnonzero((ages > 0) & (depth < _GATHERED))
        kept = kept[np.argsort(later[kept].astype(np.int16), kind="stable")]
        runs.append(Pairs.between(times, places, at[span], where[span], later[kept], earlier[kept]))
    return runs


def peak(log_scales: Array) -> float:
    """The kernel's density at no distance and no delay."""
    return float(np.exp(log_scales[0] - 2 * log_scales[1]) / (2 * np.pi))


def triggered(runs: list[Pairs], log_scales: Array) -> Array:
    decay, spread = np.exp(log_scales)
    sums = [run.sums(np.exp(-decay * run.ages - run.squares / spread**2)) for run in runs]
    return peak(log_scales) * np.concatenate(sums)


@dataclass(frozen=True)
class InSpace:
    """Exponential in time and Gaussian in space. Its scales are the decay and the spread."""

    times: Array
    places: Array
    length: float
    region: Region
    runs: list[Pairs]
    # The scales for which the pairs were gathered.
    gathered_for: Array

    def covers(self, log_scales: Array) -> bool:
        change = log_scales - self.gathered_for
        return bool(_GATHERED * np.exp(min(change[0], -2 * change[1])) >= _ENOUGH)

    def at(self, log_scales: Array) -> tuple[Smooth, Smooth]:
        decay, spread = np.exp(log_scales)

        def moments(run: Pairs) -> list[Array]:
            age, square = decay * run.ages, run.squares / spread**2
            plain = np.exp(-age - square)
            aged, far = plain * age, plain * square
            return [run.sums(each) for each in (plain, aged, far, aged * age, aged * square, far * square)]

        plain, a, s, aa, both, ss = peak(log_scales) * np.concatenate([moments(run) for run in self.runs], axis=1)
        mixed = 2 * (s - plain + a - both)
        second = np.array([[plain - 3 * a + aa, mixed], [mixed, 4 * (plain - 3 * s + ss)]])
        near = Smooth(plain, np.array([plain - a, 2 * (s - plain)]), second)

        # Offspring after the end, or off the map, are never seen.
        due = offspring_due(self.length - self.times, decay)
        whole = np.array([due.value, due.first[0], due.second[0, 0]]) @ self.region.mass_inside(self.places, spread).T
        bends = np.array([[whole[2, 0], whole[1, 1]], [whole[1, 1], whole[0, 2]]])
        return near, Smooth(whole[0, 0], np.array([whole[1, 0], whole[0, 1]]), bends)
