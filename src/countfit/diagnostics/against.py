"""The raw counts against one predictor, at a size that is quick to draw however many rows there are."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from countfit.data.columns import Factor, is_missing
from countfit.data.table import Selection
from countfit.design.rows import Rows
from countfit.errors import CountfitError
from countfit.formula import operators
from countfit.inference.bands import banding
from countfit.numerics.arrays import Array

_POINTS, _FEWEST = 3_000, 12


@dataclass(frozen=True)
class Predictor:
    name: str
    # Each row's level or band.
    factor: Factor
    # Where it was cut into bands, each row's number; dates count days.
    values: Array | None
    # NumPy's letter for the type of those.
    kind: str = ""


def predictor(selection: Selection, name: str, bands: Any) -> Predictor:
    rows, column = Rows(selection, 1), selection.column(name)
    if is_missing(column).all():
        raise CountfitError(f"Column {name!r} has no value to draw the counts against. Choose another.")
    cut = banding(name, column, False, bands, rows.over)
    factor = cut.groups(rows)
    if cut.edges is None or isinstance(column, Factor):
        return Predictor(name, factor, None)
    labelled = Factor(factor.codes, tuple(cut.labelled(factor.levels).values()))
    return Predictor(name, labelled, operators.numbers(column), column.dtype.kind)


@dataclass(frozen=True)
class Cloud:
    name: str
    # The predictor's levels; None where it lies along an axis of numbers, of this kind.
    levels: list[Any] | None
    kind: str
    # A row for each group: its `place` along the predictor, and the `mean` count or rate.
    centres: pd.DataFrame
    # The rows to draw: each one's `group`, `place`, `value` and `exposure`.
    points: pd.DataFrame
    # Rows whose predictor is missing or infinite, and so has no place on an axis of numbers.
    n_unplaced: int


def cloud_of(along: Predictor, y: Array, exposure: Array, members: list[Array]) -> Cloud:
    """`members` has the rows of each group. A sample keeps some of every group, and its highest."""
    generator, factor, rates = np.random.default_rng(0), along.factor, y / exposure
    places, levels = along.values, None
    if places is None:
        places, present = pd.factorize(factor.codes.astype(np.intp) % (len(factor.levels) + 1), sort=True)
        levels = [(*factor.levels, None)[code] for code in present]
    centres, points = [], []
    for group, rows in enumerate(members):
        if not len(rows := rows[np.isfinite(places[rows])]):
            centres.append([np.nan, np.nan])
            continue
        centres.append([places[rows].mean(), y[rows].sum(dtype=float) / exposure[rows].sum()])
        if len(rows) > (most := max(_POINTS * len(rows) // len(y), _FEWEST)):
            rows = np.union1d(generator.choice(rows, most, replace=False), rows[rates[rows].argmax()])
        points.append(np.column_stack([np.full(len(rows), group), places[rows], rates[rows], exposure[rows]]))
    return Cloud(
        along.name,
        levels,
        along.kind,
        pd.DataFrame(centres, columns=["place", "mean"]),
        pd.DataFrame(np.concatenate(points), columns=["group", "place", "value", "exposure"]),
        int(np.sum(~np.isfinite(places))),
    )
