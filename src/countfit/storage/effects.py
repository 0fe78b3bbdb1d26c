"""Groupings and their effects, as plain data and back."""

from typing import Any

import numpy as np

from countfit.design.bars import Grouped
from countfit.design.encoding import Encoding, Grouping, Variable
from countfit.numerics.arrays import Array
from countfit.storage.plain import real, reals, require, typed
from countfit.structures.effects import Effects, GroupEffects


def grouping_data(grouping: Grouping) -> dict[str, Any]:
    neighbours = grouping.neighbours
    return {
        "labels": [each.tolist() for each in grouping.labels],
        "neighbours": None if neighbours is None else np.array(neighbours.nonzero()),
    }


def read_grouping(data: Any, grouped: Grouped, variables: dict[str, Variable]) -> Grouping:
    labels = tuple(np.fromiter(typed(each, list), object) for each in data["labels"])
    require(
        len(labels) == max(len(grouped.nodes), 1)
        and all(type(label) in (str, int, float, bool) for each in labels for label in each),
        "list of groups",
    )
    require(0 < len(set(zip(*labels, strict=True))) == len(labels[0]), "list of groups")
    neighbours = None
    if grouped.is_map:
        from scipy.sparse import csr_array

        first, second = ([typed(area, int) for area in ends] for ends in data["neighbours"])
        neighbours = csr_array((np.ones(len(first)), (first, second)), (len(labels[0]),) * 2)
    return Grouping.of(grouped, labels, variables, neighbours)


def effects_data(effects: Effects) -> dict[str, Any]:
    def flat(value: Any) -> Any:
        return value.ravel() if isinstance(value, np.ndarray) else value

    groups = [{name: flat(value) for name, value in vars(group).items()} for group in effects.groups]
    return {
        "groups": groups,
        "n_parameters": effects.n_parameters,
        "height": effects.height,
        "level_variance": effects.level_variance,
    }


def read_effects(data: Any, encoding: Encoding, n_directions: int) -> Effects:
    groups = (
        _read_group(saved, grouping, len(encoding.layouts["count"].names), n_directions)
        for saved, grouping in zip(data["groups"], encoding.groupings, strict=True)
    )
    return Effects(tuple(groups), typed(data["n_parameters"], int), real(data["height"]), real(data["level_variance"]))


def _read_group(data: Any, grouping: Grouping, n_columns: int, n_directions: int) -> GroupEffects:
    width, n_levels, is_random = len(grouping.layout.names), len(grouping), bool(grouping.grouped.sets)

    def array(name: str, *shape: int) -> Array:
        return reals(data[name], int(np.prod(shape))).reshape(shape)

    return GroupEffects(
        array("values", width, n_levels),
        array("variances", width, width, n_levels),
        array("responses", width, n_columns, n_levels),
        array("pushes", n_directions, n_levels) if n_directions and not is_random else None,
        None if data["probe"] is None else array("probe", n_levels),
        array("covariance", width, width) if is_random else None,
        array("sd_errors", width) if is_random else None,
        real(data["spatial_share"]) if grouping.grouped.is_map else None,
    )
