"""Whether two fits have the same rows, and whether one is a special case of the other."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from countfit.design.design import Design
from countfit.design.encoding import Layout
from countfit.design.rows import Rows
from countfit.errors import CountfitError, counted
from countfit.estimation.identify import without_collinear_columns
from countfit.numerics.arrays import Array, Reals
from countfit.numerics.linalg import inverse
from countfit.prediction.predict import Target
from countfit.structures.plain import Block, Model


def require_same_rows(first: Target, second: Target) -> None:
    """Likelihoods of different rows are not on one scale."""
    ours, theirs = first.rows, second.rows
    outcomes = [fit.result.encoding.formula.outcome.text for fit in (first, second)]
    if len(ours) != len(theirs):
        used = [set(fit.result.encoding.formula.used) for fit in (first, second)]
        gaps = [
            name
            for fit, own in zip((first, second), used, strict=True)
            for name in sorted(own - (used[0] & used[1]))
            if fit.rows.lacks_values(name)
        ]
        cause = (
            f"Values are missing in {gaps[0]!r}, which only one of them uses: drop those rows from the data first"
            if gaps
            else "Fit both to the same data, with the same where="
        )
        if first.result.spec.absorb != second.result.spec.absorb and not gaps:
            cause = "absorb leaves out groups with only zeros: give both the same absorb=, or drop those groups first"
        raise CountfitError(
            f"The fits use different rows: {counted(len(ours), 'row')} and {counted(len(theirs), 'row')}. {cause}."
        )
    differences = ours.over(lambda part: _differences(part, theirs.beside(part)), (), theirs.columns())
    if differences["counts"] and outcomes[0] != outcomes[1]:
        raise CountfitError(
            f"The fits have different outcomes, {outcomes[0]} and {outcomes[1]}, so they cannot be compared."
        )
    if differences["counts"] or differences["rows"]:
        raise CountfitError(
            "The fits use different rows, or the same rows in another order. Fit both to one table, with the "
            "same where=."
        )
    for option in ("weights", "freq"):
        if differences[option]:
            raise CountfitError(f"The fits count their rows differently. Give both the same {option}=.")


def _differences(ours: Rows, theirs: Rows) -> dict[str, bool]:
    if len(ours) != len(theirs):
        return {"rows": True, "counts": False}

    def differ(mine: Reals, other: Reals) -> bool:
        return not np.all((1.0 if mine is None else mine) == (1.0 if other is None else other))

    return {
        "rows": ours.selection.table.n_rows == theirs.selection.table.n_rows
        and ours.selection.positions is not None
        and not ours.selection.index.equals(theirs.selection.index),
        "counts": differ(ours.y, theirs.y),
        "weights": differ(ours.weight, theirs.weight),
        "freq": differ(ours.freq, theirs.freq),
    }


def have_same_trials(first: Target, second: Target) -> bool:
    ours, theirs = first.rows, second.rows
    return ours.trials is None or not ours.over(
        lambda part: int(np.any(part.trials != theirs.beside(part).trials)), (), theirs.columns()
    )


@dataclass(frozen=True)
class Embedding:
    """The smaller model's predictor as `origin + basis @ its parameters`, in the larger model's parameters."""

    origin: Array
    basis: Array


def identified(fit: Target) -> Model:
    """The model before any row went to a limit, with an intercept in place of any groups' effects."""
    model, layouts = fit.model, fit.model.layouts
    if fit.result.effects is None and not any(each.directions or each.nulls for each in model.coordinates.values()):
        return model
    if fit.result.encoding.formula.absorbs:
        layouts["count"] = Layout(("Intercept", *layouts["count"].names), ((), *layouts["count"].columns))
    fresh = Model.build(model.family, fit.rows, layouts)
    return fresh.with_coordinates(without_collinear_columns(fresh, None))


def added_variances(small: Target, large: Target) -> int | None:
    """How many more random effects the larger fit has; None unless it has all the effects that the smaller has."""

    def sets(fit: Target) -> list[set[tuple[Any, ...]]]:
        return [
            {
                (
                    fit.result.encoding.formula.absorbs,
                    grouping.grouped.is_map,
                    frozenset(node.text for node in grouping.grouped.nodes),
                    grouping.layout.names[place],
                )
                for place in block
            }
            for grouping in fit.result.encoding.groupings
            for block in grouping.blocks
        ]

    ours, theirs = sets(small), sets(large)
    if not all(any(own <= other for other in theirs) for own in ours):
        return None
    return sum(map(len, theirs)) - sum(map(len, ours)) if large.result.encoding.formula.is_mixed else 0


def embedding(small: Design, large: Model, part: str) -> Embedding | None:
    """Regress the smaller design on the larger, in the rows that count. None if something is left over."""
    design = large.designs[part]
    both = replace(large, designs={"count": design, "small": small})

    def counts(block: Block) -> Array:
        return block.filled(1.0 * (large.family.informs(part, block.counts) & (block.sides.get("count", 0) == 0)))

    def shift_in(block: Block) -> Reals:
        theirs, ours = (0.0 if block.offsets[name] is None else block.offsets[name] for name in ("small", "count"))
        return theirs - ours

    def products(block: Block) -> list[Any]:
        ours, theirs, weight = block.matrices["count"], block.matrices["small"], counts(block)
        return [ours.cross(ours, weight), ours.cross(replace(theirs), weight), ours.totals(weight * shift_in(block))]

    found = Embedding(np.zeros(design.size), np.zeros((design.size, small.size)))
    if design.size:
        square, across, shifted = both.total(products)
        solve = inverse(design.crossed(design, square))
        basis = solve @ design.crossed(_distinct(small), across) if small.size else found.basis
        found = Embedding(solve @ design.gathered(shifted), basis)
    # One arbitrary mix of the columns lies in the larger design only if each of them does.
    mix = np.random.default_rng(0).uniform(1, 2, small.size) / small.coordinates.basis_reach[small.coordinates.kept]
    ours, theirs = design.slots(found.origin + found.basis @ mix), small.slots(mix)

    def sizes(block: Block) -> Array:
        target = block.matrices["small"].times(theirs) + shift_in(block)
        return np.array(
            [counts(block) @ block.filled(each**2) for each in (target - block.matrices["count"].times(ours), target)]
        )

    left_over, whole = both.total(sizes)
    return found if left_over <= 1e-13 * whole else None


def _distinct(design: Design) -> Design:
    """A design that `crossed` will not take for the other one, should a fit be compared with itself."""
    return design.with_coordinates(design.coordinates)
