"""Sums over the rows of each period and, on a stream, of each cluster."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from countfit.data.parts.partitioned import memory_budget
from countfit.data.sums import Extremes, Keyed, Smallest
from countfit.design.groups import as_periods, cluster_keys, times
from countfit.design.rows import Rows
from countfit.formula.evaluate import columns_in
from countfit.formula.tree import Name, Node
from countfit.inference.scores import Scores
from countfit.numerics.arrays import Array
from countfit.structures.plain import Model

# So many of the smallest hashes tell the number of clusters to within a few percent.
_SKETCH = 2_048


def by_period(model: Model, time: Node, sums: Callable[[Model, Array], Array]) -> tuple[Array, Array]:
    """The periods that have rows, and a column for each: `sums` of some rows and their codes for periods."""
    table = model.rows.selection.table
    order = table.specimen(time.name) if isinstance(time, Name) else None

    def of_part(part: Model) -> Keyed:
        codes, distinct = pd.factorize(times(time, part.rows.selection, order), sort=True)
        return Keyed.of(distinct, sums(part, codes))

    distinct, totals = model.over(of_part, columns_in(time, table)).merged()
    return as_periods(time, distinct), totals


def scores_within(scores: Scores, part: Model, codes: Array) -> Array:
    return np.concatenate(list(replace(scores, model=part).by_group(codes)), axis=1)


@dataclass(frozen=True)
class Clustering:
    # For each way of clustering: the number of clusters and, by variable, the levels that lie in just one.
    sizes: list[int]
    lone: list[dict[str, list[int]]]
    meat: Callable[[], Array]


def streamed_clustering(scores: Scores, ways: tuple[tuple[Node, ...], ...]) -> Clustering:
    """Where the sums of all the clusters would not fit the budget, a share of them is summed on each pass."""
    model = scores.model
    columns = [name for way in ways for node in way for name in columns_in(node, model.rows.selection.table)]
    subsets = [subset for size in range(1, len(ways) + 1) for subset in combinations(ways, size)]

    def keys_of(rows: Rows) -> list[Array]:
        return [cluster_keys((node for way in subset for node in way), rows.selection) for subset in subsets]

    def first_look(rows: Rows) -> list[Any]:
        keys = keys_of(rows)
        ranges = [
            {key: _range_by_level(codes, rows.n_levels[key], own) for key, codes in rows.codes.items()}
            for own in keys[: len(ways)]
        ]
        return [[Smallest.of(pd.unique(own), _SKETCH) for own in keys], ranges]

    sketches, ranges = model.rows.over(first_look, model.rows.codes.keys(), columns)
    n_clusters = sum(
        len(each.values) * (2.0**64 / each.values[-1] if len(each.values) == _SKETCH else 1.0) for each in sketches
    )
    # While they are merged, the sums are held about four times over.
    n_shares = math.ceil(32 * (model.size + 2) * n_clusters / max(memory_budget(), 1e6))
    meat, sizes = np.zeros_like(scores.bread), [0] * len(subsets)
    for share in range(n_shares):

        def of_part(part: Model, share: int = share) -> list[Keyed | None]:
            return [_sums_by_key(scores, part, keys, keys % n_shares == share) for keys in keys_of(part.rows)]

        for place, keyed in enumerate(model.over(of_part, columns)):
            if keyed is not None:
                sums = keyed.merged()[1]
                meat -= (-1) ** len(subsets[place]) * (sums @ sums.T)
                sizes[place] += sums.shape[1]
    lone = [{key: np.flatnonzero(each.low == each.high).tolist() for key, each in own.items()} for own in ranges]
    return Clustering(sizes[: len(ways)], lone, lambda: meat)


def _range_by_level(codes: Array, n_levels: int, keys: Array) -> Extremes:
    low, high = np.full(n_levels, np.iinfo(np.uint64).max, np.uint64), np.zeros(n_levels, np.uint64)
    np.minimum.at(low, codes, keys)
    np.maximum.at(high, codes, keys)
    return Extremes(low, high)


def _sums_by_key(scores: Scores, part: Model, keys: Array, chosen: Array) -> Keyed | None:
    if not chosen.any():
        return None
    codes, distinct = pd.factorize(keys[chosen])
    return Keyed.of(
        distinct, scores_within(scores, part if chosen.all() else part.on_rows(np.flatnonzero(chosen)), codes)
    )
