"""Averages over the fitted rows under some scenario, each with its gradient for the delta method."""

import math
from collections.abc import Container, Iterable, Mapping
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from countfit.design.options import check_columns
from countfit.design.rows import Rows, part_of
from countfit.design.scenarios import Input, Scenarios
from countfit.errors import CountfitError
from countfit.families.inputs import Predictors
from countfit.findings import Finding
from countfit.inference.wald import delta_errors
from countfit.numerics.arrays import Array, Reals
from countfit.prediction.means import mean_and_slopes
from countfit.prediction.predict import PREDICTION_TYPES, Target, at_limit, uncapped
from countfit.result import Result
from countfit.structures.plain import Block

MAX_COMBINATIONS = 5_000
_NODES = 21

Setting = dict[Input, Any]


def average(result: Result, rows: Rows, factor: Reals = None) -> Array:
    """The mean expected count, each row's times `factor`, and then its gradient. NaN if the data leave it open."""
    if result.effects is not None and result.effects.use == "averaged":
        spread = np.sqrt(result.effects.row_variances(result.encoding, rows, among_groups=True))
        nodes, weights = np.polynomial.hermite_e.hermegauss(_NODES)
        offsets = (rows.offsets | {"count": rows.offsets.get("count", 0.0) + node * spread} for node in nodes)
        return (
            weights
            / weights.sum()
            @ np.array([average(result.using(False), replace(rows, offsets=each), factor) for each in offsets])
        )
    target = Target(result, rows)

    def of_block(block: Block, predictors: Predictors) -> Array:
        mean, slopes = mean_and_slopes(result.family, block, predictors)
        mean = at_limit(mean) if block.sides else uncapped(mean)
        if factor is not None:
            times = part_of(factor, block.span)
            mean, slopes = mean * times, {part: slope * times for part, slope in slopes.items()}
        gradient = target.model.summed(block, {part: block.weighted(slope) for part, slope in slopes.items()})
        return np.append(block.sum(mean), gradient)

    totals = target.total(of_block) / (len(rows) * rows.mean_weight)
    return totals if target.undetermined(PREDICTION_TYPES["response"]) is None else totals * np.nan


def average_errors(result: Result, averages: Array) -> Array:
    """For a line of `average` each, or of differences between them."""
    estimates = averages[:, 0]
    return np.sqrt(delta_errors(result, estimates, averages[:, 1:]) ** 2 + result.level_variance * estimates**2)


def about_effects(result: Result) -> dict[str, str]:
    """The column that says how a table treats random effects."""
    if result.effects is None or not result.effects.are_random:
        return {}
    return {
        "random_effects": {"estimated": "conditional on estimates", "zero": "at zero", "averaged": "averaged over"}[
            result.effects.use
        ]
    }


def moves_the_mean(result: Result, chosen: Input) -> bool:
    """False for what only the dispersion depends on, unless truncation lets that move the mean."""
    family, layouts = result.family, result.encoding.layouts
    parts = [part for part in layouts if part != "dispersion" or (family.zeros and not family.is_mixture)]
    return any(chosen.keys & set(term) for part in parts for term in layouts[part].terms)


def settings(scenarios: Scenarios, by: Any, at: Any) -> list[Setting]:
    """Every combination of the levels of `by` and the values in `at`, the last changing fastest."""
    if at is not None and not isinstance(at, Mapping):
        raise CountfitError('at must map columns to values, as in at={"age": [30, 40, 50]}.')
    given = {}
    for name, values in (at or {}).items():
        chosen = scenarios.find(name, "at", by_level=False)
        given[chosen] = [
            scenarios.checked(chosen, value) for value in (values if pd.api.types.is_list_like(values) else [values])
        ]
        if not given[chosen]:
            raise CountfitError(f"at gives no value for {name!r}. Give one, or leave it out.")
    grid: dict[Input, list[Any]] = {}
    for name in () if by is None else check_columns("by", by):
        chosen = scenarios.find(name, "by", by_level=scenarios.find(name, "by", by_level=False) not in given)
        grid[chosen] = given[chosen] if chosen in given else scenarios.values(chosen)
    grid |= given
    if (size := math.prod(map(len, grid.values()))) > MAX_COMBINATIONS:
        raise CountfitError(f"by and at make {size:,} combinations, and the most is {MAX_COMBINATIONS:,}. Use fewer.")
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]


def table_of(lines: list[Setting], columns: Mapping[str, Any]) -> pd.DataFrame:
    """A column for each input that was set, and then these."""
    inputs = list(lines[0]) if lines else []
    names = names_beside([chosen.name for chosen in inputs], columns)
    leading = {name: [line[chosen] for line in lines] for name, chosen in zip(names, inputs, strict=True)}
    return pd.DataFrame(leading | dict(columns))


def names_beside(names: Iterable[str], own: Container[str]) -> list[str]:
    """A table's own columns keep their names, and a user's that would clash gains an underscore."""
    found: list[str] = []
    for name in names:
        while name in own or name in found:
            name += "_"
        found.append(name)
    return found


def undetermined(estimates: Array, what: str) -> list[Finding]:
    if not (n_open := np.count_nonzero(np.isnan(estimates))):
        return []
    message = (
        f"{n_open:,} of {len(estimates):,} {what} are NaN: they need a combination of values that the fitted "
        "rows never show, or at which the model is undefined. Merge levels, or drop a collinear term."
    )
    return [Finding("collinear", "warning", message)]
