"""Neighbours from coordinates."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial import cKDTree

from countfit.design.neighbours import Neighbours, chord, on_globe
from countfit.design.options import check_flag, check_positive, check_whole
from countfit.errors import CountfitError
from countfit.rates.inputs import beside, numbers, require, rows_of

MAX_LINKS = 100_000_000


def neighbours(
    latitude: Any,
    longitude: Any,
    *,
    k: int | None = None,
    within: float | None = None,
    names: Any = None,
    planar: bool = False,
) -> Neighbours:
    """Each place's `k` nearest others, or all those `within` so many km along the globe.

    With ``planar=True`` the two columns are coordinates on a flat map, and `within` is in their unit. With `names`,
    the areas are known by name, and not by row number.
    """
    if (k is None) == (within is None):
        raise CountfitError("Give either k, as in k=5 for the five nearest, or a distance, as in within=50.")
    first = numbers("latitude", latitude)
    second = numbers("longitude", beside("longitude", [longitude] if np.isscalar(longitude) else longitude, first))
    columns, n = (first.to_numpy(), second.to_numpy()), len(first)
    if n < 2:
        raise CountfitError("One place has no neighbours. Give the coordinates of all places.")
    points = np.column_stack(columns) if check_flag("planar", planar) else on_globe(*columns, rows_of(first))
    if names is not None:
        labels = beside("names", [names] if np.isscalar(names) else names, first)
        broken = (labels.duplicated() | labels.isna()).to_numpy()
        require("names", labels, labels.to_numpy(object), broken, "known and different for each place")
        names = tuple(labels.tolist())

    tree = cKDTree(points)
    if k is not None:
        k = check_whole("k", k, 1, min(n - 1, MAX_LINKS // n))
        nearest = tree.query(points, k + 1)[1]
        # Among places that coincide, a place need not come first in its own list, or be in it at all.
        is_other = nearest != np.arange(n)[:, None]
        is_other[is_other.all(axis=1), -1] = False
        rows, others = np.repeat(np.arange(n), k), nearest[is_other]
    else:
        reach = check_positive("within", within)
        reach = reach * (1 + 1e-12) if planar else chord(reach)
        sample = points[np.random.default_rng(0).choice(n, min(n, 200), replace=False)]
        if (n_links := n * tree.query_ball_point(sample, reach, return_length=True).mean()) > MAX_LINKS:
            raise CountfitError(
                f"within={within!r} would make about {n_links:,.0f} links, and the most is {MAX_LINKS:,}. "
                "Use a shorter distance, or k."
            )
        pairs = tree.query_pairs(reach, output_type="ndarray")
        rows, others = pairs.ravel(), pairs[:, ::-1].ravel()
    return Neighbours(sparse.csr_array((np.ones(len(rows)), (rows, others)), shape=(n, n)), names)
