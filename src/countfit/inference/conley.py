"""The middle of Conley's sandwich: the products of the scores of all rows within a distance of each other."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from countfit.design.groups import combined
from countfit.design.neighbours import chord, on_globe
from countfit.errors import CountfitError
from countfit.inference.scores import Scores
from countfit.numerics.arrays import Array

# A patch of at most this many places is compared with at most that many others at a time.
_PATCH, _OTHERS = 96, 4_096


def conley_meat(scores: Scores, latitude: Array, longitude: Array, cutoff: float) -> tuple[Array, float]:
    """A uniform kernel up to `cutoff` km, which may have negative eigenvalues; and the share of pairs so near."""
    points = on_globe(latitude, longitude, scores.model.rows.selection)
    places = combined([pd.factorize(latitude)[0], pd.factorize(longitude)[0]])
    distinct = np.empty((int(places.max()) + 1, 3))
    distinct[places] = points
    # The last column counts the pairs.
    sums = np.concatenate([np.concatenate(list(scores.by_group(places)), axis=1), np.ones((1, len(distinct)))])
    products = nearby_products(distinct, sums.T, chord(cutoff))
    if products[-1, -1] == len(distinct) ** 2:
        raise CountfitError(
            f"All rows lie within {cutoff:,.10g} km of each other, so every standard error would be 0. "
            "Choose a cutoff that is small beside the map."
        )
    return products[:-1, :-1], float(products[-1, -1]) / len(distinct) ** 2


def nearby_products(points: Array, values: Array, reach: float) -> Array:
    """The sum of the outer products of rows i and j of `values`, over all i and j whose points are within `reach`.

    The points are cut into compact patches. Two patches that lie wholly within reach need only their totals, and two
    that lie wholly beyond it are never met, so only pairs near the edge of reach are measured.
    """
    from scipy.spatial import cKDTree, distance  # Fits without places should not wait for its import.

    tree = cKDTree(points, leafsize=_PATCH)
    points, values = points[tree.indices], values[tree.indices]
    starts = np.array(list(_leaf_starts(tree.tree)))
    sizes = np.diff(starts, append=len(points))
    centres = (np.minimum.reduceat(points, starts) + np.maximum.reduceat(points, starts)) / 2
    radii = np.maximum.reduceat(np.linalg.norm(points - np.repeat(centres, sizes, axis=0), axis=1), starts)
    totals, patches = np.add.reduceat(values, starts), cKDTree(centres)
    # Each pair of patches is met once, by the wider one, whose own radius then bounds the search.
    rank = np.argsort(np.argsort(radii))

    half = np.zeros((values.shape[1], values.shape[1]))
    for patch, (start, size) in enumerate(zip(starts, sizes, strict=True)):
        near = np.array(patches.query_ball_point(centres[patch], reach + 2 * radii[patch]), dtype=np.intp)
        near = near[rank[near] < rank[patch]]
        gaps, slack = np.linalg.norm(centres[near] - centres[patch], axis=1), radii[near] + radii[patch]
        is_within = gaps + slack <= reach
        edge = near[~is_within & (gaps - slack <= reach)]
        ends = np.cumsum(sizes[edge])
        others = np.repeat(starts[edge] + sizes[edge] - ends, sizes[edge]) + np.arange(sizes[edge].sum())

        own = slice(start, start + size)
        around = (distance.cdist(points[own], points[own], "sqeuclidean") <= reach**2) @ values[own] / 2
        around += totals[near[is_within]].sum(axis=0)
        for first in range(0, len(others), _OTHERS):
            some = others[first : first + _OTHERS]
            squares = distance.cdist(points[own], points.take(some, axis=0), "sqeuclidean")
            around += np.less_equal(squares, reach**2, out=squares) @ values.take(some, axis=0)
        half += values[own].T @ around
    return half + half.T


def _leaf_starts(node: Any) -> Iterator[int]:
    if node.lesser is None:
        yield node.start_idx
    else:
        yield from _leaf_starts(node.lesser)
        yield from _leaf_starts(node.greater)
