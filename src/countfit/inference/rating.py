"""A rating table: a base rate, and for each factor the relativities that multiply it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from countfit.data.columns import as_factor, level_name
from countfit.design.levels import match_levels
from countfit.design.rows import Rows
from countfit.design.scenarios import Input, Scenarios
from countfit.design.spec import LARGEST
from countfit.errors import CountfitError, listed
from countfit.formula.tree import Name
from countfit.inference.averages import MAX_COMBINATIONS, Setting, settings
from countfit.inference.ratios import summary_of
from countfit.inference.wald import delta_errors, exponentiated, linear, wald_columns
from countfit.numerics.arrays import Array
from countfit.prediction.observed import exposures
from countfit.result import Result

_TIMES = " \N{MULTIPLICATION SIGN} "


@dataclass(frozen=True)
class _Factor:
    """Inputs that interact, with a line for each combination of their values. A slope has no values."""

    inputs: tuple[Input, ...]
    values: tuple[list[Any], ...] = ()
    # Whether every fitted row lies in one of the cells.
    is_whole: bool = False

    @property
    def cells(self) -> list[Setting]:
        return [dict(zip(self.inputs, cell, strict=True)) for cell in product(*self.values)]

    def totals(self, result: Result, rows: Rows) -> Array:
        """Exposure and events by cell."""
        places = np.zeros(len(rows), dtype=np.intp)
        for each, values in zip(self.inputs, self.values, strict=True):
            if not each.is_column:
                codes = rows.codes[each.name]
            elif each.levels is not None:
                codes = match_levels(as_factor(rows.selection.column(each.name)), each.levels).codes
            else:
                codes = np.searchsorted(values, np.asarray(rows.selection.column(each.name)))
            places = places * len(values) + codes
        weight = 1.0 if rows.weight is None else rows.weight
        size = math.prod(map(len, self.values))
        return np.array([np.bincount(places, weight * each, size) for each in (exposures(result, rows), rows.y)])


def rating(result: Result, rows: Rows, base: Any, at: Any, per: float, level: float) -> pd.DataFrame:
    """The first line is the base rate."""
    _require_a_product(result)
    scenarios = Scenarios(result.encoding, rows)
    factors = _factors(result, scenarios, at)
    columns = [each.name for factor in factors for each in factor.inputs if each.is_column]
    totals = rows.over(
        lambda part: [factor.totals(result, part) if factor.is_whole else None for factor in factors], None, columns
    )
    start = _base(scenarios, factors, totals, base)
    lines: list[tuple[str, str, Any, Any, Setting]] = [("Base rate", "", math.nan, math.nan, start)]
    for factor, sums in zip(factors, totals, strict=True):
        name = _TIMES.join(each.name for each in factor.inputs)
        if not factor.values:
            (number,) = factor.inputs
            label = f"each 1 above {level_name(start[number])}"
            lines.append((name, label, math.nan, math.nan, start | {number: start[number] + 1}))
            continue
        for place, cell in enumerate(factor.cells):
            exposure, events = (math.nan, math.nan) if sums is None else sums[:, place]
            lines.append((name, _TIMES.join(map(_shown, cell.values())), exposure, events, start | cell))

    def designs(pool: Rows) -> Array:
        one = scenarios.on(pool.take(np.arange(1)))
        return np.array([summary_of(result, one.setting(line[-1]).rows, "count") for line in lines])

    design = rows.on_pool(designs)
    design[1:] -= design[0]
    logs = np.array([np.append(*linear(result, "count", weights, strict=True)) for weights in design])
    if not np.isfinite(logs[0, 0]):
        raise CountfitError(
            "The base levels have no events, or never occur together, so nothing can be relative to them. Choose "
            "others with base=, or those with the most exposure with base=cf.LARGEST."
        )
    numbers = exponentiated(
        wald_columns(logs[:, 0], delta_errors(result, logs[:, 0], logs[:, 1:]), result.test_df, level)
    )
    table = pd.DataFrame([line[:-1] for line in lines], columns=["factor", "level", "exposure", "actual"])
    table[["estimate", "conf_low", "conf_high"]] = (numbers[[0, 4, 5]] * np.append(per, np.ones(len(lines) - 1))).T
    table["is_base"] = [place > 0 and line[-1] == start for place, line in enumerate(lines)]
    return table


def _require_a_product(result: Result) -> None:
    family, reason = result.family, None
    if family.link.name != "log":
        reason = f"under the {family.link.name} link the expected count is no such product"
    elif family.zeros is not None:
        reason = f'with zeros="{family.zeros}" the expected count is no such product'
    elif result.encoding.formula.absorbs:
        reason = "absorbed effects leave no base rate (write them as factor(column) instead)"
    if reason:
        raise CountfitError(
            f"A rating table is a base rate times a relativity for each factor, and {reason}. "
            "See margins() for expected counts, and ratios()."
        )


def _factors(result: Result, scenarios: Scenarios, at: Any) -> list[_Factor]:
    terms, variables = [set(term) for term in result.encoding.layouts["count"].terms], result.encoding.variables
    used = set().union(*terms)
    # A category that is made from a column follows that column, wherever the column has an effect of its own.
    chosen = [each for each in scenarios.predictors if each.is_column and each.keys & used]
    columns, covered = [each for each in scenarios.inputs.values() if each.is_column], set[str]()
    while (keys := {key for each in chosen for key in each.keys & used}) != covered:
        covered, chosen = keys, [each for each in columns if each.keys & keys]
    chosen += [each for each in scenarios.inputs.values() if not each.is_column and each.keys <= used - covered]
    order = list(variables)
    chosen.sort(key=lambda each: min(map(order.index, each.keys)))
    groups = {each: frozenset([each]) for each in chosen}
    for term in terms:
        joined = frozenset().union(*(groups[each] for each in chosen if each.keys & term))
        groups |= dict.fromkeys(joined, joined)
    given: dict[Input, list[Any]] = {}
    for name, values in _mapping("at", at).items():
        each = _among(scenarios, name, "at", chosen)
        if each.levels is not None:
            raise CountfitError(f"at gives the values at which to rate a number, and {name!r} is a category.")
        given[each] = list(dict.fromkeys(line[each] for line in settings(scenarios, None, {name: values})))
    factors = []
    for group in dict.fromkeys(groups.values()):
        inputs = tuple(each for each in chosen if each in group)
        first = inputs[0]
        is_straight = all(isinstance(variables[key].node, Name) for key in first.keys & used)
        if (
            len(inputs) == 1
            and first.levels is None
            and is_straight
            and not (first in given or scenarios.is_date(first))
        ):
            factors.append(_Factor(inputs))
            continue
        values = tuple(given[each] if each in given else scenarios.values(each) for each in inputs)
        if (size := math.prod(map(len, values))) > MAX_COMBINATIONS:
            raise CountfitError(
                f"{listed([each.name for each in inputs])} interact, and so need one table of {size:,} cells; the most "
                f"is {MAX_COMBINATIONS:,}. Merge levels, or use predict(new)."
            )
        factors.append(_Factor(inputs, values, group.isdisjoint(given)))
    return factors


def _base(scenarios: Scenarios, factors: list[_Factor], totals: list[Any], base: Any) -> Setting:
    """By default each reference level, the first value of a tabled number, and 0 for a slope."""
    usual: Setting = {}
    largest: Setting = {}
    for factor, sums in zip(factors, totals, strict=True):
        usual |= factor.cells[0] if factor.values else {factor.inputs[0]: 0}
        largest |= {} if sums is None else factor.cells[sums[0].argmax()]
    if base is LARGEST:
        return usual | largest
    for name, value in _mapping("base", base).items():
        each = _among(scenarios, name, "base", list(usual))
        if value is LARGEST and each not in largest:
            raise CountfitError(f"{name!r} has no exposure by level here, so none is the largest. Give a value.")
        usual[each] = largest[each] if value is LARGEST else scenarios.checked(each, value)
    return usual


def _mapping(option: str, value: Any) -> Mapping[str, Any]:
    if value is not None and not isinstance(value, Mapping):
        example = '{"age": [20, 40, 60]}' if option == "at" else '{"region": "north"}, or be cf.LARGEST'
        raise CountfitError(f"{option} must map columns to values, as in {option}={example}.")
    return value or {}


def _among(scenarios: Scenarios, name: str, option: str, inputs: list[Input]) -> Input:
    for by_level in (False, True):
        found = scenarios.find(name, option, by_level=by_level)
        for each in inputs:
            if (each.label, each.is_column) == (found.label, found.is_column):
                return each
    raise CountfitError(f"{option} names {name!r}, which is no factor of the rate. Leave it out.")


def _shown(value: Any) -> str:
    if isinstance(value, np.datetime64):
        return str(pd.Timestamp(value)).removesuffix(" 00:00:00")
    return level_name(value.item() if isinstance(value, np.generic) else value)
