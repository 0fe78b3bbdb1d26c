"""Decide which coefficients the rows can identify, and give the solver a sound basis for them."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from countfit.design.coordinates import Coordinates
from countfit.design.design import Design
from countfit.design.rank import find_basis, is_well_conditioned
from countfit.numerics.arrays import Array, Reals
from countfit.structures.likelihood import Likelihood
from countfit.structures.plain import Block, Model


def basis_on(model: Model, part: str, weights: Callable[[Block], Reals], *, may_drop: bool = True) -> Coordinates:
    """The coordinates of one part under these row weights, which see the model's present designs."""

    def gram_of(design: Design) -> tuple[Array, float]:
        if design is model.designs[part]:
            return model.gram(part, weights)
        # The trial design rides along as an extra part, so that `weights` still finds its own.
        return replace(model, designs=model.designs | {"trial": design}).gram("trial", weights)

    return find_basis(model.designs[part], gram_of, may_drop=may_drop)


def without_collinear_columns(model: Model, pilot: Model | None) -> dict[str, Coordinates]:
    """New coordinates for the parts that need them. What a sample identifies, all the rows do."""
    changed = {}
    for part, design in model.designs.items():
        if design.matrix.layout.is_constant:
            continue

        def informs(block: Block, part: str = part) -> Reals:
            return model.family.informs(part, block.counts)

        if not is_well_conditioned((pilot or model).gram(part, informs)[0]):
            coordinates = basis_on(model, part, informs)
            changed[part] = replace(coordinates, n_aliased=len(coordinates.nulls))
    return changed


def basis_on_responsive_rows(model: Model, point: Array, part: str, least: float) -> Coordinates:
    """The coordinates of one part on the rows whose derivatives in its predictor exceed `least`."""
    likelihood, predictors_of = Likelihood(model), model.at(point)
    least *= model.rows.unit / model.rows.mean_weight

    def responds(block: Block) -> Reals:
        rows = likelihood.derivatives(block, predictors_of(block), 2)
        return np.abs(rows.score[part]) + np.abs(rows.curvature[part, part]) > least

    return basis_on(model, part, responds)


def without_spent_columns(model: Model, point: Array) -> Model:
    """Drop the columns that only rows at a limit could identify."""
    parts = [part for part, design in model.designs.items() if design.size]
    return model.with_coordinates({part: basis_on_responsive_rows(model, point, part, 1e-13) for part in parts})


def rebased_on_curvature(model: Model, point: Array) -> Model:
    """A sound basis where the rows' curvatures, not the columns, make the problem badly conditioned."""
    likelihood, predictors_of = Likelihood(model), model.at(point)
    changed = {}
    for part in likelihood.parts:

        def curvature(block: Block, part: str = part) -> Reals:
            return block.weighted(np.abs(likelihood.derivatives(block, predictors_of(block), 2).curvature[part, part]))

        if not model.designs[part].matrix.layout.is_constant:
            changed[part] = basis_on(model, part, curvature, may_drop=False)
    return model.with_coordinates(changed)
