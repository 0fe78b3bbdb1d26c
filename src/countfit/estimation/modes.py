"""The random effects at their modes, on the scale of the formula's own columns."""

from itertools import product

import numpy as np

from countfit.design.coordinates import Coordinates
from countfit.design.encoding import Encoding
from countfit.numerics.arrays import Array
from countfit.structures.effects import GroupEffects
from countfit.structures.laplace import Mode
from countfit.structures.plain import Block, Model
from countfit.structures.random import RandomDesign, Slot

_STEP = 1e-6


def unknown_variances(design: RandomDesign, mode: Mode, slot: Slot) -> Array:
    """The covariance of each group's unknowns, with the groups as the last axis."""
    if slot.unknowns.stop <= design.pattern.n_first:
        return mode.system.first_blocks.transpose(1, 2, 0)
    places = np.arange(slot.unknowns.start, slot.unknowns.stop).reshape(-1, slot.n_levels) - design.pattern.n_first
    # Only a group with rows ties its effects to each other.
    is_seen = (
        np.bincount(
            design.pattern.rest[slot.columns.start - design.pattern.width] - places[0, 0], minlength=slot.n_levels
        )
        > 0
    )
    blocks = np.zeros((len(places), len(places), slot.n_levels))
    for left, right in product(range(len(places)), repeat=2):
        chosen = is_seen | (left == right)
        blocks[left, right, chosen] = mode.system.rest.inverse_at(places[left, chosen], places[right, chosen])
    return blocks


def group_effects(
    model: Model, design: RandomDesign, mode: Mode, parameters: Array, covariance: Array, encoding: Encoding
) -> tuple[tuple[GroupEffects, ...], float]:
    """`parameters` and their `covariance` are the random design's.

    Averaging over the effects adds half their variance to the log of a mean. That is an estimate, and its own
    variance is returned too.
    """
    responses, groups, added = _responses(model, design, mode), [], np.zeros(design.size)
    for which, slot in sorted(design.slots.items()):
        is_map = encoding.groupings[which].neighbours is not None

        def root_at(point: Array, slot: Slot = slot, is_map: bool = is_map) -> Array:
            root = design.factor(point)[slot.columns, slot.columns]
            return root * np.sqrt(design.prior(point).spread) if is_map else root

        root = root_at(parameters)
        slopes = (np.array([root_at(parameters + move) for move in _STEP * np.eye(design.size)]) - root) / _STEP
        # The standardised columns have a mean square of 1.
        added += np.einsum("ij,pij->p", root, slopes)
        root, scale = slot.to_raw @ root, slot.to_raw @ design.factor(parameters)[slot.columns, slot.columns]
        sd_slopes = np.einsum("ij,pij->pi", root, slot.to_raw @ slopes) / np.linalg.norm(root, axis=1)
        groups.append(
            GroupEffects(
                scale @ mode.unknowns[slot.unknowns].reshape(-1, slot.n_levels),
                np.einsum("ij,jkn,lk->iln", scale, unknown_variances(design, mode, slot), scale),
                np.einsum(
                    "ij,pjn->ipn", scale, responses[:, slot.unknowns].reshape(len(responses), len(scale), slot.n_levels)
                ),
                covariance=root @ root.T,
                sd_errors=np.sqrt(np.einsum("pi,pq,qi->i", sd_slopes, covariance, sd_slopes)),
                spatial_share=(design.spatial_share(parameters) if root.any() else np.nan) if is_map else None,
            )
        )
    return tuple(groups), float(added @ covariance @ added)


def _responses(model: Model, design: RandomDesign, mode: Mode) -> Array:
    """For each centred column of the count part, how far the unknowns fall as its coefficient rises."""
    count, pattern = model.coordinates["count"], design.pattern
    plain = model.with_coordinates({"count": Coordinates.plain(count.centres, count.column_reach)})
    weighted = mode.entries * mode.rows.curvature["count", "count"]

    def of_block(block: Block) -> Array:
        lines = zip(pattern.places[:, block.span], weighted[:, block.span], strict=True)
        return np.sum(
            [block.matrices["count"].totals_by(places, pattern.size, values) for places, values in lines], axis=0
        )

    totals = plain.designs["count"].gathered(plain.total(of_block))
    return np.array([mode.system.solve(column) for column in totals]).reshape(len(totals), pattern.size)
