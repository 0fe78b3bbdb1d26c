"""Who was treated when: each row's unit, period, and periods since its unit's treatment started."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from countfit.data.columns import Factor, to_series
from countfit.data.table import Selection
from countfit.design.grouping import refuse_arithmetic
from countfit.design.groups import cluster_codes, unordered_text
from countfit.design.model_formula import ModelFormula
from countfit.design.selection import missing_values
from countfit.design.values import one_per_row, subject
from countfit.errors import CountfitError, counted
from countfit.formula import operators
from countfit.formula.evaluate import Interpreter, columns_in
from countfit.formula.tree import Node, quoted
from countfit.numerics.arrays import Array

MAX_PERIODS = 2_000


@dataclass(frozen=True)
class Schedule:
    units: Array
    clusters: Array
    # Counted from 0 through the `times` that occur.
    periods: Array
    times: "pd.Series[Any]"
    # Minus infinity in a unit that is never treated.
    since: Array

    @classmethod
    def of(cls, formula: ModelFormula, treated: Node, flags: Array, filtered: Selection, used: Selection) -> "Schedule":
        """For the `used` rows. The others among the `filtered` still tell when a treatment started."""
        assert formula.time is not None
        unit, cluster, table = formula.groups[0].nodes, formula.clusters[0], filtered.table
        refuse_arithmetic(unit, "unit")
        refuse_arithmetic(cluster, "cluster")
        columns = tuple(name for node in (*unit, formula.time) for name in columns_in(node, table))
        is_placed = ~np.logical_or.reduce([np.zeros(len(flags), bool), *missing_values(filtered, columns, 1).values()])
        placed, flags = filtered[is_placed], flags[is_placed]
        units, time = cluster_codes(unit, placed), Interpreter(placed).value(formula.time)
        periods = _periods(formula.time, time)
        _check_known(treated, flags, units, placed)
        starts = _starts(flags, units, periods, placed)[units]

        assert placed.positions is not None
        at = np.searchsorted(placed.positions, np.arange(len(used)) if used.positions is None else used.positions)
        clusters, cluster_of = cluster_codes(cluster, used), np.empty(units.max() + 1, dtype=np.intp)
        cluster_of[units[at]] = clusters
        if (cluster_of[units[at]] != clusters).any():
            raise CountfitError(
                f"A unit's rows lie in several clusters of {':'.join(node.text for node in cluster)!r}. Cluster by the "
                "unit, or by something that holds whole units."
            )
        times = to_series(time).iloc[np.unique(periods, return_index=True)[1]]
        return cls(units[at], clusters, periods[at], times, (periods - starts)[at])


def treatment_flags(treated: Node, selection: Selection) -> Array:
    """1, 0 or NaN for each row."""
    value = Interpreter(selection).value(treated)
    try:
        return np.broadcast_to(operators.truth(value), len(selection)).astype(float)
    except ValueError:
        is_text = isinstance(value, Factor) and isinstance(value.levels[-1], str)
        example = f"{treated.text} == {value.levels[-1]!r}" if is_text else "group and year >= 2021"
        raise treated.place.error(
            f'treated must be true, or 1, just in the rows under treatment, as in treated="{example}".'
        ) from None


def _periods(node: Node, value: Any) -> Array:
    """Only their order counts, so that 202012 is followed by 202101, and one survey wave by the next."""
    if (dates := operators.dates(one_per_row(node, value, "a period"))) is not None:
        value = dates
    elif isinstance(value, Factor) and value.has_text:
        if not value.declared and not _start_with_years(value.levels):
            raise unordered_text(node, value)
        value = value.codes
    periods, distinct = pd.factorize(operators.numbers(value) if isinstance(value, Factor) else value, sort=True)
    if periods.min() < 0:
        raise node.place.error(f"{node.text} gives some rows no period. Put the periods in a column first.")
    if len(distinct) > MAX_PERIODS:
        raise CountfitError(
            f"{subject(node)} has {len(distinct):,} periods, and the most is {MAX_PERIODS:,}. Use longer ones, such as "
            "weeks or months."
        )
    return periods


def _start_with_years(labels: tuple[Any, ...]) -> bool:
    """Labels of one shape, such as 2020Q1 or 2020-W05, sort in the order of time."""
    shapes = {re.sub(r"\d", "0", str(label)) for label in labels}
    return len(shapes) == 1 and re.fullmatch(r"0000\D+00?", shapes.pop()) is not None


def _check_known(treated: Node, flags: Array, units: Array, selection: Selection) -> None:
    """An empty start usually means never, and leaving those units out would lose the best controls."""
    is_unknown = np.bincount(units, ~np.isnan(flags)) == 0
    if is_unknown.any():
        gaps = missing_values(selection[is_unknown[units]], tuple(columns_in(treated, selection.table)), 1)
        known = " and ".join(f"not is.na({quoted(name)})" for name in gaps)
        raise CountfitError(
            f"treated is missing throughout {counted(int(is_unknown.sum()), 'unit')}, in "
            f"{selection.cite(is_unknown[units])}.\nIf those were never treated, write "
            f'treated="{known} and ({treated.text})". If nobody knows, leave them out with where="{known}".'
        )


def _starts(flags: Array, units: Array, periods: Array, selection: Selection) -> Array:
    """The period in which each unit's treatment starts; infinite if it never does."""
    is_on, is_off = flags == 1, flags == 0
    if not is_on.any() or not is_off.any():
        raise CountfitError(
            f"{'Every' if is_on.any() else 'No'} row is treated, so there is nothing to compare. Check treated=."
        )
    starts = np.full(units.max() + 1, np.inf)
    np.minimum.at(starts, units[is_on], periods[is_on].astype(float))
    if (mixed := is_off & (periods == starts[units])).any():
        raise CountfitError(
            f"A unit is both treated and untreated in one period, in {selection.cite(mixed)}.\nA unit is treated as a "
            'whole. Give its parts their own units, as in unit="town:age_group", or use shorter periods.'
        )
    if (lapsed := is_off & (periods > starts[units])).any():
        raise CountfitError(
            f"Treatment stops again in {selection.cite(lapsed)}.\nIts effect may linger, so such rows are "
            "no sound controls. Mark a unit as treated from its start onwards, or leave those rows out with where=."
        )
    return starts
