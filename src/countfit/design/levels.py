"""A category's levels: collected from the fitted rows, and found again in new ones."""

import re
from itertools import compress
from typing import Any

import numpy as np

from countfit.data.columns import ISO_DATE, Factor, Level, level_name
from countfit.data.names import lookalikes, trimmed
from countfit.data.reading.dates import DATE_ADVICE, date_parts, to_dates
from countfit.data.reading.numbers import are_mostly_numbers, as_number
from countfit.data.reading.overrides import how_to_say
from countfit.data.table import Selection
from countfit.design.encoding import MAX_COLUMNS
from countfit.design.spec import Reference
from countfit.design.values import subject
from countfit.errors import CountfitError, counted, suggest
from countfit.formula.tree import Node
from countfit.numerics.arrays import Array

_MEASUREMENT = re.compile(r"-?\d+(?:[.,]\d+)? ([^\W\d]{1,12})")


def require_levels(node: Node, factor: Factor, selection: Selection) -> None:
    if factor.codes.min() < 0:
        raise CountfitError(
            f"{node.text} gives no level to {selection.cite(factor.codes < 0)}.\nWiden its breaks or levels "
            "(cut() leaves out its lowest break unless include.lowest=TRUE), or leave those rows out with where=."
        )


def learn_levels(node: Node, factor: Factor, selection: Selection, freq: Array | None, reference: Any) -> Factor:
    """The factor with only the levels that occur, and the reference first."""
    require_levels(node, factor, selection)
    sizes = np.bincount(factor.codes, freq, len(factor.levels))
    # Like R, keep both truth values, so that a constant flag is still named by its true level.
    order = [0, 1] if factor.is_boolean and not sizes[1] else np.flatnonzero(sizes).tolist()
    _check_is_category(node, factor, sizes, selection)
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


def _check_is_category(node: Node, factor: Factor, sizes: Array, selection: Selection) -> None:
    """Refuse an identifier, and text that was not meant as categories or that splits one."""
    present, n_rows = np.flatnonzero(sizes), round(sizes.sum())
    if not factor.declared:
        sample = present[:: max(1, len(present) // 500)]
        _refuse_numbers(node, factor, sample, sizes, selection)
        _refuse_dates(node, factor, sample, selection)
    if len(present) > MAX_COLUMNS or len(present) > max(50, 0.9 * n_rows):
        raise CountfitError(
            f"{subject(node)} has {len(present):,} different values in {counted(n_rows, 'row')}, and each would "
            f"get a coefficient of its own. If it is an identifier, leave it out of the formula (after a dot, "
            f"write - {node.text}); otherwise merge its rare levels."
        )
    if not factor.declared:
        _refuse_lookalikes(node, factor, present, sizes, selection)


def _refuse_numbers(node: Node, factor: Factor, sample: Array, sizes: Array, selection: Selection) -> None:
    """One stray word turns a column of numbers into text, and each number would get a coefficient."""
    texts = [str(factor.levels[code]).strip() for code in sample]
    is_number = np.array([as_number(text) is not None for text in texts])
    if are_mostly_numbers(is_number, sizes[sample]):
        is_word = [as_number(str(level).strip()) is None for level in factor.levels]
        # A few numbers that are all stored as text are codes. A word counts even if `where` has left its rows out.
        if len(sample) > 10 or any(is_word):
            words = factor.mapped(is_word, False)
            fault = f"has text in {selection.cite(words, factor)}" if words.any() else "stores them as text"
            word = next((str(level) for level in compress(factor.levels, is_word)), None)
            raise CountfitError(
                f"{subject(node)} seems to hold numbers, but {fault}.\nMake them numbers or empty cells"
                + (f", or read a file with {how_to_say('missing', word)}" if word and word.isprintable() else "")
                + f"; if they are codes for categories, write factor({node.text})."
            )
    units = {match[1] if (match := _MEASUREMENT.fullmatch(text)) else None for text in texts}
    if len(sample) > 20 and len(units) == 1 and None not in units:
        raise CountfitError(
            f"{subject(node)} seems to hold numbers with their unit, such as {texts[0]!r}.\nTake the unit out of the "
            f"cells; if they are categories, write factor({node.text})."
        )


def _refuse_dates(node: Node, factor: Factor, sample: Array, selection: Selection) -> None:
    """Dates that could not be read as such. Those that a table holds as ISO text throughout are categories."""
    texts = [str(factor.levels[code]) for code in sample]
    if 2 * sum(date_parts(text) is not None for text in texts) <= len(texts):
        return
    parts = [date_parts(level) for level in factor.levels]
    readable = [each for each in parts if each is not None]
    exists = iter(~np.isnat(to_dates(readable, "dmy")) | ~np.isnat(to_dates(readable, "mdy")))
    broken = factor.mapped([each is None or not next(exists) for each in parts], False)
    if broken.any():
        fault, remedy = f"has something else in {selection.cite(broken, factor)}", "Correct or empty those cells."
    elif all(ISO_DATE.match(text) for text in texts):
        return
    else:
        fault, remedy = f"stores them as text, such as {texts[0]!r}", DATE_ADVICE
    raise CountfitError(
        f"{subject(node)} seems to hold dates, but {fault}.\n{remedy} For a category each, write factor({node.text})."
    )


def _refuse_lookalikes(node: Node, factor: Factor, present: Array, sizes: Array, selection: Selection) -> None:
    """Neither merging nor splitting is safe: `north` is `North`, but the genotype `Aa` is not `AA`."""
    for group in lookalikes(factor.levels[code] for code in present):
        usual = max(group, key=lambda level: sizes[factor.levels.index(level)])
        odd = factor.mapped([level in group and level != usual for level in factor.levels], False)
        merging = [
            f", or write {function}({node.text})"
            for function, change in (("tolower", str.lower), ("trimws", trimmed))
            if len(set(map(change, group))) == 1
        ]
        raise CountfitError(
            f"{subject(node)} has the level {usual!r}, and the same but for case, spacing or a full stop in "
            f"{selection.cite(odd, factor)}.\nIf they are one level, correct those cells{''.join(merging)}; "
            f"if they differ, write factor({node.text})."
        )
