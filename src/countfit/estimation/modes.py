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
) -> tuple[GroupEffects, ...]:
    """`parameters` and their `covariance` are the random design's."""
    responses, groups = _responses(model, design, mode), []
    for which, slot in sorted(design.slots.items()):

        def scale_at(point: Array, slot: Slot = slot) -> Array:
            return slot.to_raw @ design.factor(point)[slot.columns, slot.columns]

        scale = scale_at(parameters)
        sds = np.linalg.norm(scale, axis=1)
        # The scale is linear in the parameters.
        slopes = np.array([np.einsum("ij,ij->i", scale, scale_at(unit)) for unit in np.eye(design.size)]) / sds
        groups.append(
            GroupEffects(
                scale @ mode.unknowns[slot.unknowns].reshape(-1, slot.n_levels),
                np.einsum("ij,jkn,lk->iln", scale, unknown_variances(design, mode, slot), scale),
                np.einsum(
                    "ij,pjn->ipn", scale, responses[:, slot.unknowns].reshape(len(responses), len(scale), slot.n_levels)
                ),
                covariance=scale @ scale.T,
                sd_errors=np.sqrt(np.einsum("pi,pq,qi->i", slopes, covariance, slopes)),
                spatial_share=None
                if encoding.groupings[which].neighbours is None
                else design.spatial_share(parameters),
            )
        )
    return tuple(groups)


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
