"""Average marginal effects: how many more events, for one more unit of a number or for another level."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from countfit.data.columns import level_name
from countfit.design.rows import Rows, spread_positions
from countfit.design.scenarios import Input, Scenarios
from countfit.findings import Finding
from countfit.formula import operators
from countfit.formula.tree import Name, names_in
from countfit.inference.averages import (
    Setting,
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
    every_line = settings(scenarios, None, at)
    jobs = [(line, chosen) for line in every_line for chosen in predictors]
    linear = {chosen: slopes for chosen in predictors if (slopes := _own_coefficients(result, chosen))}
    steps = {chosen: _step(rows, chosen) for chosen in predictors if chosen.levels is None and chosen not in linear}
    # Any number of straight terms share one derivative in each part's predictor.
    parts, general = (
        sorted({part for slopes in linear.values() for part in slopes}),
        [job for job in jobs if job[1] not in linear],
    )
    tasks = [partial(_effects_of, result, line, chosen, steps.get(chosen, 0.0)) for line, chosen in general]
    tasks += [partial(_by_predictor, result, line, parts) for line in every_line if parts]
    found = scenarios.averages(tasks, "Effects", result.spec.progress)
    own, averages = iter(found), []
    for place, _ in enumerate(every_line):
        for chosen in predictors:
            if chosen in linear:
                averages.append(_chained(linear[chosen], dict(zip(parts, found[len(general) + place], strict=True))))
            else:
                averages.append(next(own))
    lines = [line for line, chosen in jobs for _ in _terms(chosen)]
    terms = [term for _, chosen in jobs for term in _terms(chosen)]
    stacked = np.concatenate([np.empty((0, len(result.parameters) + 1)), *averages])
    numbers = wald_columns(stacked[:, 0], average_errors(result, stacked), result.test_df, level)
    table = table_of(lines, {"term": terms, **dict(zip(COLUMNS, numbers, strict=True)), **about_effects(result)})
    return table, undetermined(stacked[:, 0], "effects")


def _own_coefficients(result: Result, chosen: Input) -> dict[str, Array]:
    """For a number that is in the model only as itself: by part, its coefficient and then that one's gradient."""
    encoding, key = result.encoding, min(chosen.keys)
    is_itself = len(chosen.keys) == 1 and chosen.levels is None and isinstance(encoding.variables[key].node, Name)
    if not is_itself or not result.is_regular or result.family.link.positive or result.effects is not None:
        return {}
    if any(name.name == chosen.name for node in encoding.formula.amounts for name in names_in(node)):
        return {}
    slopes = {}
    for name, part in result.parts.items():
        for column, members in enumerate(encoding.layouts[name].columns):
            if (key, 0) in members and len(members) > 1:
                return {}
            if (key, 0) in members:
                gradient = np.zeros(len(result.parameters))
                gradient[part.place] = part.coordinates.raw(np.eye(len(part.coordinates.kept)))[column]
                slopes[name] = np.append(gradient @ result.parameters, gradient)
    return slopes


def _by_predictor(result: Result, line: Setting, parts: list[str], observed: Scenarios) -> Array:
    rows = observed.setting(line).rows
    up, down = (
        np.array([average(result, rows.with_offset(part, rows.offsets.get(part, 0.0) + step)) for part in parts])
        for step in (_STEP, -_STEP)
    )
    return (up - down) / (2 * _STEP)


def _chained(coefficients: dict[str, Array], derivatives: dict[str, Array]) -> Array:
    effect = sum(
        own[0] * derivatives[part] + np.append(0.0, derivatives[part][0] * own[1:])
        for part, own in coefficients.items()
    )
    return np.array([effect])


def _terms(chosen: Input) -> list[str]:
    if chosen.levels is None:
        return [chosen.label]
    return [f"{chosen.label}[T.{level_name(level)}]" for level in chosen.levels[1:]]


def _effects_of(result: Result, line: Setting, chosen: Input, step: Any, observed: Scenarios) -> Array:
    """A line for each of the input's terms."""
    scenario = observed.setting(line)
    if chosen.levels is not None:
        means = np.array([average(result, scenario.setting({chosen: level}).rows) for level in chosen.levels])
        return means[1:] - means[0]
    if any(mark in key for key in chosen.keys for mark in ("log", "sqrt", "/", "^-")) and not observed.is_date(chosen):
        # Such a function changes fastest near 0, which a step must not reach.
        values = np.asarray(scenario.rows.selection.column(chosen.name))
        step = np.where(values > 0, np.minimum(step, _STEP * values), step) if values.dtype.kind != "m" else step
    if not result.is_regular and not _has_slope(result, scenario, chosen, step):
        return np.full((1, len(result.parameters) + 1), np.nan)
    factor = 1 / step if np.ndim(step) else None
    up, down = (
        average(result, scenario.shifting(chosen, side * step, categories_too=False), factor) for side in (1, -1)
    )
    return (up - down)[None] / (2 if np.ndim(step) else 2 * step)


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


def _step(rows: Rows, chosen: Input) -> float:
    def on_pool(pool: Rows) -> float:
        column = np.asarray(pool.selection.column(chosen.name))
        sample = column if len(column) < 8192 else column[spread_positions(len(column), 2048)]
        if column.dtype.kind in "mM":
            return 1 / 86_400 * max(1, round(_STEP * 86_400 * operators.numbers(sample).std()))
        spread = float(sample.std(dtype=float) or column.std(dtype=float) or 1.0)
        # A power of two changes no other digit of the values that it is added to.
        return 2.0 ** np.floor(np.log2(max(_STEP * spread, 1e-12 * float(np.abs(sample).max()))))

    return rows.on_pool(on_pool)
