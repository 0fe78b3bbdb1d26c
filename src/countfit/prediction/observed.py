"""New rows whose counts are known, so that a fit can be judged on them."""

from dataclasses import replace

import numpy as np

from countfit.data.passes import usable_cores
from countfit.data.table import Selection, Table
from countfit.design.model_formula import ModelFormula
from countfit.design.rows import Rows
from countfit.design.selection import Dropped, select_rows
from countfit.formula import tree
from countfit.formula.evaluate import columns_in
from countfit.numerics.arrays import Array
from countfit.prediction.predict import Target
from countfit.result import Result


def exposures(result: Result, rows: Rows) -> Array:
    """Each row's exposure or trials. Where the model has neither, each row has 1."""
    sizes = rows.trials
    if sizes is None:
        sizes = np.exp(rows.offsets.get("count", 0.0) if result.family.link.name == "log" else 0.0)
    return np.broadcast_to(sizes, len(rows))


def observed_columns(formula: ModelFormula, table: Table) -> list[str]:
    """What a prediction needs, the outcome, and any weights."""
    amounts = (name for node in formula.amounts for name in columns_in(node, table))
    return list(dict.fromkeys(map(table.require, [*amounts, *formula.inputs])))


def observed(result: Result, table: Table, weights: str | None = None) -> tuple[Target | None, Dropped]:
    """The rows are checked and left out as in a fit; None if none remains. `weights` displaces the fit's column."""
    encoding, formula = result.encoding, result.encoding.formula
    formula = formula if weights is None else replace(formula, weights=tree.name(weights))
    formula = replace(formula, used=tuple(observed_columns(formula, table)))
    table.prepare(formula.used)
    threads = result.spec.threads or usable_cores()
    known, dropped = select_rows(Selection(table), formula, result.family, encoding.learned, threads)
    if not len(known):
        return None, dropped
    rows = Target.on_new(result, known.selection).rows
    return Target(result, replace(rows, y=known.y, whole=known.whole, freq=known.freq, weight=known.weight)), dropped
