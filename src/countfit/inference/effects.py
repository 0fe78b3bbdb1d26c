"""Average marginal effects: how many more events, for one more unit of a number or for another level."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from countfit.data.columns import level_name
from countfit.data.progress import with_progress
from countfit.design.rows import Rows, spread_positions
from countfit.design.scenarios import Input, Scenarios
from countfit.findings import Finding
from countfit.formula import operators
from countfit.inference.averages import (
    about_effects,
    average,
    average_errors,
    moves_the_mean,
    settings,
    table_of,
    undetermined,
)
from countfit.inference.wald import COLUMNS, wald_columns
from countfit.numerics.arrays import Array
from countfit.prediction.predict import PREDICTION_TYPES, Target
from countfit.result import Result

# As a share of the variable's spread. Central differences then keep about eight digits.
_STEP = 1e-5


def effects(result: Result, rows: Rows, at: Any, level: float) -> tuple[pd.DataFrame, list[Finding]]:
    scenarios = Scenarios(result.encoding, rows)
    predictors = [chosen for chosen in scenarios.predictors if moves_the_mean(result, chosen)]
    jobs = [(line, chosen) for line in settings(scenarios, None, at) for chosen in predictors]
    lines, terms, averages = [], [], [np.empty((0, len(result.parameters) + 1))]
    for line, chosen in with_progress(jobs, "Effects", result.spec.progress):
        for term, effect in _effects_of(result, scenarios, scenarios.setting(line), chosen):
            lines.append(line)
            terms.append(term)
            averages.append(effect[None])
    stacked = np.concatenate(averages)
    numbers = wald_columns(stacked[:, 0], average_errors(result, stacked), result.test_df, level)
    table = table_of(lines, {"term": terms, **dict(zip(COLUMNS, numbers, strict=True)), **about_effects(result)})
    return table, undetermined(stacked[:, 0], "effects")


def _effects_of(result: Result, observed: Scenarios, scenario: Scenarios, chosen: Input) -> Iterator[tuple[str, Array]]:
    if chosen.levels is not None:
        reference, *others = (average(result, scenario.setting({chosen: level}).rows) for level in chosen.levels)
        for level, other in zip(chosen.levels[1:], others, strict=True):
            yield f"{chosen.label}[T.{level_name(level)}]", other - reference
        return
    step = _step(observed, scenario, chosen)
    if not result.is_regular and not _has_slope(result, scenario, chosen, step):
        yield chosen.label, np.full(len(result.parameters) + 1, np.nan)
        return
    factor = 1 / step if np.ndim(step) else None
    up, down = (
        average(result, scenario.shifting(chosen, side * step, categories_too=False), factor) for side in (1, -1)
    )
    yield chosen.label, (up - down) / (2 if np.ndim(step) else 2 * step)


def _has_slope(result: Result, scenario: Scenarios, chosen: Input, step: Any) -> bool:
    """Whether the data determine one. The step of a derivative is too short to tell from rounding error."""
    here, there = (
        Target(result, rows) for rows in (scenario.rows, scenario.shifting(chosen, 1e3 * step, categories_too=False))
    )
    # Where a row's predictor jumps to infinity, the mean is a step in this number.
    is_step = any(
        not np.array_equal(here.model.sides(name), there.model.sides(name))
        for name, part in result.parts.items()
        if name != "dispersion" and part.coordinates.directions
    )
    return not is_step and there.undetermined(PREDICTION_TYPES["response"]) is None


def _step(observed: Scenarios, scenario: Scenarios, chosen: Input) -> Any:
    column = np.asarray(observed.rows.selection.column(chosen.name))
    if column.dtype.kind in "mM":
        return 1 / 86_400 * max(1, round(_STEP * 86_400 * operators.numbers(column).std()))
    sample = column if len(column) < 8192 else column[spread_positions(len(column), 2048)]
    spread = float(sample.std(dtype=float) or column.std(dtype=float) or 1.0)
    # A power of two changes no other digit of the values that it is added to.
    step = 2.0 ** np.floor(np.log2(max(_STEP * spread, 1e-12 * float(np.abs(sample).max()))))
    if any(mark in key for key in chosen.keys for mark in ("log", "sqrt", "/", "^-")):
        # Such a function changes fastest near 0, which a step must not reach.
        values = operators.numbers(scenario.rows.selection.column(chosen.name))
        if values.min() > 0:
            return np.minimum(step, _STEP * values)
    return step
