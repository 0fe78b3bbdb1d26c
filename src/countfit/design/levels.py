"""A category's levels: collected from the fitted rows, and found again in new ones."""

from typing import Any

import numpy as np

from countfit.data.columns import Factor, Level, level_name
from countfit.data.table import Selection
from countfit.design.encoding import MAX_COLUMNS
from countfit.design.spec import Reference
from countfit.design.values import looks_numeric, subject
from countfit.errors import CountfitError, counted, suggest
from countfit.formula.tree import Node
from countfit.numerics.arrays import Array


def learn_levels(node: Node, factor: Factor, selection: Selection, freq: Array | None, reference: Any) -> Factor:
    """The factor with only the levels that occur, and the reference first."""
    if factor.codes.min() < 0:
        raise CountfitError(
            f"{node.text} gives no level to {selection.cite(factor.codes < 0)}.\nWiden its breaks or levels "
            "(cut() leaves out its lowest break unless include.lowest=TRUE), or leave those rows out with where=."
        )
    sizes = np.bincount(factor.codes, freq, len(factor.levels))
    # Like R, keep both truth values, so that a constant flag is still named by its true level.
    order = [0, 1] if factor.is_boolean and not sizes[1] else np.flatnonzero(sizes).tolist()
    _check_is_category(node, factor, order, round(sizes.sum()), selection)
    if reference is not None:
        levels = [factor.levels[code] for code in order]
        first = int(sizes.argmax()) if reference is Reference.LARGEST else order[_find(reference, levels, node)]
        order = [first, *(code for code in order if code != first)]
    if order == list(range(len(factor.levels))):
        return factor
    new_codes = np.full(len(factor.levels), -1)
    new_codes[order] = np.arange(len(order))
    return factor.recoded(new_codes, tuple(factor.levels[code] for code in order))


def match_levels(factor: Factor, levels: tuple[Level, ...]) -> Factor:
    """New rows coded by a fit's levels; -1 where the fit has not seen one. 2, 2.0 and "2" are the same level."""
    places = _places(levels)
    return factor.recoded([places.get(level, places.get(level_name(level), -1)) for level in factor.levels], levels)


def unseen_level(
    node: Node, factor: Factor, unseen: Array, levels: tuple[Level, ...], rows: Selection
) -> CountfitError:
    code = factor.codes[unseen][0]
    if code < 0:
        return CountfitError(f"{node.text} gives no level to {rows.cite(unseen)}.\nKeep to the range that was fitted.")
    hint = suggest(level_name(factor.levels[code]), [level_name(level) for level in levels], "fitted levels")
    return CountfitError(
        f"{subject(node)} has a level that the fit has not seen in {rows.cite(unseen, factor)}.\n{hint}"
    )


def _places(levels: Any) -> dict[Level, int]:
    return {key: code for code, level in enumerate(levels) for key in (level_name(level), level)}


def _find(wanted: Any, levels: list[Level], node: Node) -> int:
    names = [level_name(level) for level in levels]
    place = _places(levels).get(wanted if isinstance(wanted, int | float) else level_name(wanted))
    if place is None:
        raise CountfitError(
            f"{subject(node)} has no level {wanted!r} among the fitted rows, so that cannot be its reference. "
            + suggest(level_name(wanted), names, "levels")
        )
    return place


def _check_is_category(node: Node, factor: Factor, present: list[int], n_rows: int, selection: Selection) -> None:
    """Refuse an identifier, and a column of numbers that a stray word has turned into text."""
    if not factor.declared and len(present) > 10:
        sample = present[:: max(1, len(present) // 500)]
        if sum(looks_numeric(factor.levels[code]) for code in sample) >= 0.8 * len(sample):
            words = factor.mapped([not looks_numeric(level) for level in factor.levels], False)
            fault = f"has text in {selection.cite(words, factor)}" if words.any() else "stores them as text"
            raise CountfitError(
                f"{subject(node)} seems to hold numbers, but {fault}.\nMake them numbers or empty cells; "
                f"if they are codes for categories, write factor({node.text})."
            )
    if len(present) > MAX_COLUMNS or len(present) > max(50, 0.9 * n_rows):
        raise CountfitError(
            f"{subject(node)} has {len(present):,} different values in {counted(n_rows, 'row')}, and each would "
            f"get a coefficient of its own. If it is an identifier, leave it out of the formula (after a dot, "
            f"write - {node.text}); otherwise merge its rare levels."
        )
