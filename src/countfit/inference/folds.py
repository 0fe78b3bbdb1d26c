"""Which rows each round of a cross-validation learns from, and which it is scored on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from countfit.data.columns import is_missing
from countfit.design.groups import cluster_codes, levels_in_one_cluster, numbered, times
from countfit.design.rows import Rows
from countfit.errors import CountfitError, counted
from countfit.formula import tree
from countfit.numerics.arrays import Array
from countfit.prediction.predict import Target

MAX_FOLDS = 1_000
# Beyond this, repeated rows are dealt out by multinomial draws and not one by one.
_MOST_DEALT = 20_000_000


@dataclass(frozen=True)
class Folds:
    count: int
    # Completes "5-fold cross-validation ...".
    description: str
    # How many rows of the data each row stands for.
    copies: Array
    # Each row's fold; None where the copies of a row are dealt out separately.
    places: Array | None
    # The sets of rows that a standard error takes to be independent; None for single rows.
    units: Array | None
    seed: int = 0
    is_forward: bool = False
    # In place of `places`, where the user gave the folds: a bit for each row to learn from, and for each to score.
    given: tuple[Array, ...] = ()

    def __iter__(self) -> Iterator[tuple[Array, Array]]:
        """How many copies of each row to learn from, and how many to score."""
        if self.given:
            for bits in self.given:
                learned, held = self.copies * np.unpackbits(bits, axis=1, count=len(self.copies))
                yield learned, held
            return
        if self.places is None:
            yield from ((self.copies - held, held) for held in self._dealt())
            return
        for fold in range(self.count):
            learned = self.places < fold if self.is_forward else self.places != fold
            yield self.copies * learned, self.copies * (self.places == fold)

    def _dealt(self) -> Iterator[Array]:
        generator, left = np.random.default_rng(self.seed), self.copies
        if left.sum() <= _MOST_DEALT:
            owners = np.repeat(np.arange(len(left)), left)
            order = generator.permutation(len(owners))
            for fold in range(self.count):
                yield np.bincount(owners[order[fold :: self.count]], minlength=len(left))
            return
        for fold in range(self.count):
            yield (held := generator.binomial(left, 1 / (self.count - fold)))
            left = left - held


def make_folds(fits: Sequence[Target], cv: Any, by: str | bool | None, seed: int | None) -> Folds:
    """`cv` is a number of folds, a column that names each row's, or a splitter.

    `by` is a column, False for single rows, or None to follow what the fits say of how their rows depend.
    """
    rows = fits[0].rows
    copies = np.ones(len(rows), dtype=np.int64) if rows.freq is None else rows.freq.astype(np.int64)
    if not isinstance(count := cv, int):
        if seed is not None:
            raise CountfitError("cv gives the folds, so there are none for seed to deal. Leave it out.")
        return _as_given(fits, cv, by, copies)
    if by is None and (timed := [fit for fit in fits if fit.result.encoding.formula.time is not None]):
        if seed is not None:
            raise CountfitError("Folds in time order are not random, so they take no seed. Leave it out.")
        return _in_time(timed, count, copies)
    seed, groupings = seed or 0, _groupings(fits, by)
    if by is False or not groupings:
        _require_enough(rows.nobs, count, "row", "")
        return Folds(count, "by row", copies, None, _coarsest(groupings, 2)[1] if groupings else None, seed)
    name, units = _coarsest(groupings, count)
    n_units = int(units.max()) + 1
    if by is None and _have_effects_within(fits, units):
        _require_enough(rows.nobs, count, "row", "")
        reason = f"by row, since a fit has fixed effects within {name} and could not predict a new one"
        return Folds(count, reason, copies, None, units, seed)
    _require_enough(n_units, count, "group", f" of {name}")
    places = (np.random.default_rng(seed).permutation(n_units) % count)[units]
    return Folds(count, f"with each of the {n_units:,} groups of {name} held out whole", copies, places, units)


def _as_given(fits: Sequence[Target], cv: Any, by: str | bool | None, copies: Array) -> Folds:
    rows, groupings = fits[0].rows, _groupings(fits, by)
    # A splitter may score a row several times, and those scores are not independent.
    units = _coarsest(groupings, 2)[1] if groupings else np.arange(len(rows))
    splits: Iterator[Array]
    if isinstance(cv, str):
        labels, source = _groupings(fits, cv)[cv], f"column {cv!r}"
        splits = (np.array([labels != fold, labels == fold]) for fold in range(labels.max() + 1))
    else:
        source, splits = type(cv).__name__, _splits(cv, rows, units if isinstance(by, str) else None)
    given = []
    for masks in islice(splits, MAX_FOLDS + 1):
        learned, held = masks
        if not (learned.any() and held.any()):
            raise CountfitError(
                f"A fold from {source} has no rows to learn from, or none to score. Give two or more folds with rows."
            )
        if (both := learned & held).any():
            raise CountfitError(
                f"A fold from {source} both learns from and scores {rows.selection.cite(both)}. Keep the two apart."
            )
        if isinstance(by, str) and np.bincount(units, learned)[units[held]].any():
            raise CountfitError(
                f"The folds from {source} split groups of {by!r}, which cv_by says to keep whole. Use folds that keep "
                "them whole, as GroupKFold does, or leave cv_by out."
            )
        given.append(np.packbits(masks, axis=1))
    if not 0 < len(given) <= MAX_FOLDS:
        raise CountfitError(f"cv must give 1 to {MAX_FOLDS:,} folds, and {source} gives {'more' if given else 'none'}.")
    return Folds(len(given), f"with folds from {source}", copies, None, units, given=tuple(given))


def _splits(splitter: Any, rows: Rows, groups: Array | None) -> Iterator[Array]:
    """For each of its folds, a mask of the rows to learn from and one of those to score."""
    try:
        for train, test in splitter.split(rows.selection.to_pandas().copy(), rows.y.copy(), groups):
            masks = np.array([np.bincount(each, minlength=len(rows))[: len(rows)] > 0 for each in (train, test)])
            if masks.sum() != len(train) + len(test):
                raise ValueError("It must give positions among them, each at most once")
            yield masks
    except (TypeError, ValueError) as error:
        raise CountfitError(
            f"{type(splitter).__name__} cannot split the {counted(len(rows), 'fitted row')}. {str(error).rstrip('.')}. "
            'Name any groups that it needs with cv_by=, or put the folds in a column and give cv="fold".'
        ) from None


def _groupings(fits: Sequence[Target], by: str | bool | None) -> dict[str, Array]:
    if isinstance(by, str):
        selection = fits[0].rows.selection
        if (missing := is_missing(selection.column(by))).any():
            raise CountfitError(f"Column {by!r} gives no group to {selection.cite(missing)}. Fill those cells.")
        return {by: cluster_codes((tree.name(by),), selection)}
    groupings = {}
    for fit in fits:
        formula = fit.result.encoding.formula
        for nodes in formula.clusters:
            groupings[":".join(node.text for node in nodes)] = cluster_codes(nodes, fit.rows.selection)
        if formula.is_mixed:
            for grouped, codes in zip(formula.groups, fit.rows.groups, strict=True):
                groupings[grouped.name] = numbered(codes)[0]
    return groupings


def _coarsest(groupings: dict[str, Array], least: int) -> tuple[str, Array]:
    """Of those with enough groups. Any that are nested within it are held out whole too."""
    return min(groupings.items(), key=lambda item: (item[1].max() + 1 < least, item[1].max(), item[0]))


def _have_effects_within(fits: Sequence[Target], units: Array) -> bool:
    """Whether most rows have a level that only their own unit has."""
    for fit in fits:
        absorbed = fit.rows.groups if fit.result.encoding.formula.absorbs else ()
        for codes in (*absorbed, *fit.rows.codes.values()):
            if np.isin(codes, levels_in_one_cluster(codes, int(codes.max()) + 1, units)).mean() > 0.5:
                return True
    return False


def _in_time(fits: Sequence[Target], count: int, copies: Array) -> Folds:
    nodes = [fit.result.encoding.formula.time for fit in fits]
    if len(set(nodes)) > 1:
        raise CountfitError("The fits have different columns of time, so no one order suits them. Give them the same.")
    assert nodes[0] is not None
    periods, distinct = numbered(times(nodes[0], fits[0].rows.selection))
    _require_enough(len(distinct) - 1, count, "period", f" of {nodes[0].text} after the first")
    # The first stretch is only learned from.
    places = periods * (count + 1) // len(distinct) - 1
    description = f"in order of {nodes[0].text}, each stretch predicted from all before it"
    return Folds(count, description, copies, places, places + 1, is_forward=True)


def _require_enough(n_units: int, count: int, noun: str, which: str) -> None:
    if n_units < count:
        raise CountfitError(
            f"cv={count} needs as many {noun}s, and the data have {counted(n_units, noun)}{which}. Use fewer folds"
            + ("." if noun == "row" else ", or cv_by=False to hold out single rows.")
        )
