"""Where to climb from in space and time. No one scan sees both sharp kernels and wide, faint ones."""

import math

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

from countfit.events.likelihood import best_share
from countfit.events.pairs import Pairs, peak
from countfit.events.region import Region
from countfit.numerics.arrays import Array

_SAMPLE, _NEAREST = 2_000, 16
_MOST_BOXES = 3_000_000
# The kernel's weight in the boxes from 6 before an event's own to 6 after it, each a mean delay long.
_FADING = np.append(np.exp(np.arange(-5.0, 1.0)), np.zeros(7))


def start_at(times: Array, length: float, share: float, decay: float) -> list[float]:
    """At any maximum, the events that are expected number those that were seen."""
    share, due = min(max(share, 1e-4), 0.999), -np.expm1(-decay * (length - times)).mean()
    return [math.log((1 - share) * len(times) / length), math.log(share / due), math.log(decay)]


def narrow_start(times: Array, places: Array, length: float, region: Region, density: Array) -> Array | None:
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
    return None if best is None else np.array([*start_at(times, length, *best[:2]), math.log(best[2])])


def wide_start(
    times: Array, places: Array, length: float, region: Region, density: Array
) -> tuple[float, Array | None]:
    """The best gain, and its start, among kernels that span many events: all events are counted in boxes that size."""
    best_gain, best = 0.0, None
    for spread in region.size.max() / np.geomspace(8, 256, 6):
        for n_spells in 8 * 3 ** np.arange(12):
            shape = np.array([n_spells, *np.ceil(region.size / spread)], dtype=np.intp)
            if shape.prod() > min(10 * len(times), _MOST_BOXES):
                break
            shares = np.column_stack([times / length, (places - region.low) / region.size])
            boxes = np.ravel_multi_index(tuple((shares * shape).astype(np.intp).T), tuple(shape), mode="clip")
            field = np.bincount(boxes, minlength=shape.prod()).reshape(shape).astype(float)
            field = ndimage.correlate1d(ndimage.gaussian_filter(field, (0, 1, 1)), _FADING, axis=0, mode="constant")
            # Nothing comes before the first boxes, so there the background stands in.
            expected = density * region.size.prod()
            triggered = np.where(boxes < field[0].size, expected, field.ravel()[boxes] / field[1:].mean())
            share, gain = best_share(expected, triggered)
            if gain > best_gain:
                best_gain, best = gain, np.array([*start_at(times, length, share, n_spells / length), math.log(spread)])
    return best_gain, best
