"""Which rows are fitted: those that pass `where`, are complete, and carry weight and exposure."""

from dataclasses import dataclass, replace

import numpy as np

from countfit.data.columns import is_missing
from countfit.data.passes import each
from countfit.data.table import Selection, Table
from countfit.design.model_formula import ModelFormula
from countfit.design.rows import Rows
from countfit.design.values import (
    amounts,
    check_within_trials,
    numbers_of,
    offset_values,
    outcome_values,
    subject,
    trial_values,
)
from countfit.errors import CountfitError, counted, listed
from countfit.families.base import Family
from countfit.findings import Finding
from countfit.formula import operators
from countfit.formula.bases import Learned
from countfit.formula.evaluate import Interpreter, columns_in
from countfit.formula.parser import parse
from countfit.numerics.arrays import Array


@dataclass(frozen=True)
class Dropped:
    """Rows that passed `where` and could not be fitted."""

    count: int = 0
    findings: tuple[Finding, ...] = ()

    def also(self, rows: Rows, lost: Array, reason: str) -> "Dropped":
        count = np.count_nonzero(lost) if rows.freq is None else np.nan_to_num(rows.freq[lost], nan=1).sum()
        cited = rows.selection.cite(lost)
        finding = Finding(
            "rows_dropped",
            "warning" if np.count_nonzero(lost) > 0.1 * len(rows) else "note",
            f"Left out {reason}: {cited}",
            citations=(cited,),
        )
        return Dropped(self.count + round(count), (*self.findings, finding))


def filter_rows(table: Table, where: str | None) -> Selection:
    everything = Selection(table)
    if table.n_rows == 0:
        raise CountfitError("The table has no rows, so there is nothing to fit.")
    if where is None:
        return everything
    node = parse(where, "filter")
    columns_in(node, table)
    value = Interpreter(everything).value(node)
    try:
        keep = np.broadcast_to(operators.truth(value) == 1, table.n_rows)
    except ValueError:
        raise node.place.error('where must be true or false for each row, as in where="age >= 18".') from None
    if not keep.any():
        raise CountfitError(f"None of the {counted(table.n_rows, 'row')} meets where={where!r}. Loosen the filter.")
    return everything if keep.all() else everything[keep]


def missing_values(selection: Selection, columns: tuple[str, ...], threads: int) -> dict[str, Array]:
    """A mask for each of the columns that lacks values."""
    table = selection.table
    complete = each(table.is_complete, columns, threads if table.n_rows > 50_000 else 1)
    masks = {name: is_missing(selection.column(name)) for name, ok in zip(columns, complete, strict=True) if not ok}
    return {name: mask for name, mask in masks.items() if mask.any()}


def select_rows(
    selection: Selection, formula: ModelFormula, family: Family, learned: dict[str, Learned], threads: int
) -> tuple[Rows, Dropped]:
    """The rows to fit, with their outcome, weights and offsets, but as yet no variables."""
    dropped = Dropped()
    if gaps := missing_values(selection, formula.used, threads):
        lost = np.logical_or.reduce(list(gaps.values()))
        where = listed([f"{name!r} ({np.count_nonzero(mask):,})" for name, mask in gaps.items()])
        if lost.all():
            raise CountfitError(
                f"No row is complete: values are missing in {where}. Leave the emptiest column out of the model."
            )
        freq = None if formula.freq is None else numbers_of(formula.freq, selection, "frequencies")
        dropped = dropped.also(Rows(selection, threads, freq=freq), lost, f"for a missing value in {where}")
        selection = selection[~lost]

    rows = _weighted_rows(selection, formula, threads)
    y, whole = outcome_values(formula.outcome, rows.selection, family)
    rows = replace(rows, y=y, whole=whole)
    if formula.trials is not None:
        rows = replace(rows, trials=trial_values(formula.trials, rows.selection))
        check_within_trials(formula.outcome, formula.trials, rows.selection, y, rows.trials, family)
        if (untried := np.broadcast_to(rows.trials == 0, len(rows))).any():
            dropped = dropped.also(rows, untried, "for having no trials")
            rows = rows.take(np.flatnonzero(~untried))
    for part, terms in formula.parts.items():
        for node in terms.offsets:
            values, unwatched = offset_values(
                node, Interpreter(rows.selection, learned, rows.freq), part, family, rows.y
            )
            rows.offsets[part] = rows.offsets[part] + values if part in rows.offsets else values
            if unwatched is not None:
                dropped = dropped.also(rows, unwatched, "for having no exposure and no events")
                rows = rows.take(np.flatnonzero(~unwatched))
    return rows, dropped


def _weighted_rows(selection: Selection, formula: ModelFormula, threads: int) -> Rows:
    """Rows of zero weight are no part of the fit."""
    freq = weight = None
    if formula.freq is not None:
        freq = weight = amounts(formula.freq, selection, "frequencies")
        if (broken := freq != np.floor(freq)).any():
            raise CountfitError(
                f"{subject(formula.freq)} must hold whole numbers to serve as freq, but has fractions in "
                f"{selection.cite(broken, freq)}.\nFor weights that do not count rows, use weights= instead."
            )
    if formula.weights is not None:
        weights = amounts(formula.weights, selection, "weights")
        weight = weights if freq is None else weights * freq
    rows = Rows(selection, threads, freq=freq, weight=weight)
    if weight is None or weight.min() > 0:
        return rows
    if not weight.any():
        node = formula.weights or formula.freq
        assert node is not None
        raise CountfitError(f"{subject(node)} gives every row a weight of 0, so there is nothing to fit.")
    return rows.take(np.flatnonzero(weight))


def in_empty_groups(rows: Rows) -> list[Array]:
    """For each grouping, the rows whose group has no events."""
    has_events = rows.y > 0
    return [(np.bincount(codes, has_events) == 0)[codes] for codes in rows.groups]


def without_empty_groups(rows: Rows, formula: ModelFormula, dropped: Dropped) -> tuple[Rows, Dropped]:
    masks = in_empty_groups(rows)
    lost = np.logical_or.reduce(masks)
    if not lost.any():
        return rows, dropped
    groups = [
        f"{counted(len(np.unique(codes[mask])), 'group')} of {grouped.name}"
        for grouped, codes, mask in zip(formula.groups, rows.groups, masks, strict=True)
        if mask.any()
    ]
    count = round(np.sum(lost * (1 if rows.freq is None else rows.freq)))
    finding = Finding(
        "separation",
        "note",
        f"Left out {counted(count, 'row')} in {listed(groups)} with only zeros. Their effects are minus infinity, so "
        "they say nothing about the ratios, and they are predicted at 0.",
    )
    return rows.take(np.flatnonzero(~lost)), Dropped(dropped.count + count, (*dropped.findings, finding))
