"""Which rows are fitted: those that pass `where`, are complete, and carry weight and exposure."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from countfit.data.columns import is_missing
from countfit.data.passes import total
from countfit.data.sums import Citation, add
from countfit.data.table import Selection, Table
from countfit.design.model_formula import ModelFormula
from countfit.design.rows import Rows
from countfit.design.values import (
    amounts,
    check_within_trials,
    midsentence,
    numbers_of,
    offset_values,
    outcome_values,
    subject,
    trial_values,
)
from countfit.errors import CountfitError, counted, listed
from countfit.families.base import Family
from countfit.findings import Finding, Severity
from countfit.formula import operators
from countfit.formula.bases import Learned
from countfit.formula.evaluate import Interpreter, columns_in
from countfit.formula.parser import parse
from countfit.numerics.arrays import Array

_MISSING = "for a missing value"


@dataclass(frozen=True)
class Dropped:
    """Of the `n_rows` that passed `where`, those that could not be fitted."""

    n_rows: int = 0
    count: int = 0
    by_reason: dict[str, Citation] = field(default_factory=dict)
    # How many values each column lacks.
    gaps: dict[str, int] = field(default_factory=dict)
    others: tuple[Finding, ...] = ()

    def __add__(self, other: "Dropped") -> "Dropped":
        reasons, gaps = add([self.by_reason, self.gaps], [other.by_reason, other.gaps])
        return Dropped(self.n_rows + other.n_rows, self.count + other.count, reasons, gaps, self.others + other.others)

    def also(self, rows: Rows, lost: Array, reason: str) -> "Dropped":
        count = np.count_nonzero(lost) if rows.freq is None else np.nan_to_num(rows.freq[lost], nan=1).sum()
        return self + Dropped(0, round(count), {reason: rows.selection.citation(lost)})

    @property
    def where_missing(self) -> str:
        return listed([f"{name!r} ({count:,})" for name, count in self.gaps.items()])

    @property
    def findings(self) -> tuple[Finding, ...]:
        findings = []
        for reason, lost in self.by_reason.items():
            cited = str(replace(lost, n_rows=self.n_rows))
            message = f"Left out {reason}{f' in {self.where_missing}' * (reason == _MISSING)}: {cited}"
            severity: Severity = "warning" if lost.count > 0.1 * self.n_rows else "note"
            findings.append(Finding("rows_dropped", severity, message, citations=(cited,)))
        return (*findings, *self.others)


def filter_rows(table: Table, where: str | None, *, fitting: bool = True) -> Selection:
    """While `fitting`, a level that no row holds is taken for a typing mistake."""
    everything = Selection(table)
    if where is None or not (table.n_rows or fitting):
        return everything
    node = parse(where, "filter")
    columns_in(node, table)
    value = Interpreter(everything, fitting=fitting).value(node)
    try:
        keep = np.broadcast_to(operators.truth(value) == 1, table.n_rows)
    except ValueError:
        raise node.place.error('where must be true or false for each row, as in where="age >= 18".') from None
    return everything if keep.all() else everything[keep]


def require_some_rows(n_rows: int, n_filtered: int, where: str | None) -> None:
    if not n_rows:
        raise CountfitError("The table has no rows, so there is nothing to fit.")
    if not n_filtered:
        raise CountfitError(f"None of the {counted(n_rows, 'row')} meets where={where!r}. Loosen the filter.")


def require_something_to_fit(
    formula: ModelFormula, family: Family, fact: Callable[[str], Any], dropped: Dropped
) -> None:
    """What only all the rows together can show."""
    if not fact("n_rows"):
        if _MISSING in dropped.by_reason and dropped.by_reason[_MISSING].count == dropped.n_rows:
            raise CountfitError(
                f"No row is complete: values are missing in {dropped.where_missing}. Leave the emptiest column out of "
                "the model."
            )
        if (node := formula.weights or formula.freq) is not None and not dropped.by_reason.keys() - {_MISSING}:
            raise CountfitError(f"{subject(node)} gives every row a weight of 0, so there is nothing to fit.")
    if not fact("n_rows") or fact("counts").high == 0:
        raise CountfitError(
            f"{subject(formula.outcome)} is 0 in all {counted(fact('n_rows') or dropped.count, 'row')}. With no events "
            "there is no rate to model; check the column, and any filter."
        )
    if family.is_bounded and family.dispersion is not None and fact("trials").high < 2:
        raise CountfitError(
            f"With one trial in each row, {midsentence(formula.outcome)} cannot show how trials correlate. "
            'Give trials=, or use family="binomial".'
        )


def missing_values(selection: Selection, columns: tuple[str, ...], threads: int) -> dict[str, Array]:
    """A mask for each of the columns that lacks values."""
    table = selection.table
    if table.n_rows > 50_000 and columns:
        # The table remembers what these scans find.
        total(table.is_complete, columns, threads)
    masks = {name: is_missing(selection.column(name)) for name in columns if not table.is_complete(name)}
    return {name: mask for name, mask in masks.items() if mask.any()}


def select_rows(
    selection: Selection, formula: ModelFormula, family: Family, learned: dict[str, Learned], threads: int
) -> tuple[Rows, Dropped]:
    """The rows to fit, if any, with their outcome, weights and offsets, but as yet no variables."""
    dropped = Dropped(len(selection))
    if gaps := missing_values(selection, formula.used, threads):
        lost = np.logical_or.reduce(list(gaps.values()))
        counts = {name: int(np.count_nonzero(mask)) for name, mask in gaps.items()}
        freq = None if formula.freq is None or lost.all() else numbers_of(formula.freq, selection, "frequencies")
        dropped = replace(dropped, gaps=counts).also(Rows(selection, threads, freq=freq), lost, _MISSING)
        selection = selection[~lost]

    rows = _weighted_rows(selection, formula, threads) if len(selection) else Rows(selection, threads)
    if not len(rows):
        return rows, dropped
    y, whole = outcome_values(formula.outcome, rows.selection, family)
    rows = Rows(rows.selection, threads, y=y, whole=whole, freq=rows.freq, weight=rows.weight)
    if formula.trials is not None:
        rows = replace(rows, trials=trial_values(formula.trials, rows.selection))
        check_within_trials(formula.outcome, formula.trials, rows.selection, y, rows.trials)
        if (untried := np.broadcast_to(rows.trials == 0, len(rows))).any():
            dropped = dropped.also(rows, untried, "for having no trials")
            rows = rows.take(np.flatnonzero(~untried))
    for part, terms in formula.parts.items():
        for node in terms.offsets if len(rows) else ():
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
    return rows if weight is None or weight.min() > 0 else rows.take(np.flatnonzero(weight))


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
    return rows.take(np.flatnonzero(~lost)), dropped + Dropped(0, count, others=(finding,))
