"""Ratios for one variable: per step, within each level of another, or for all pairs of its levels."""

from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from countfit.data.columns import level_name
from countfit.design.options import check_choice, is_number
from countfit.design.rows import Rows
from countfit.design.scenarios import Input, Scenarios
from countfit.errors import CountfitError, counted, listed
from countfit.estimation.submodels import on_raw_columns
from countfit.findings import Finding
from countfit.formula.tree import Name
from countfit.inference.averages import (
    MAX_COMBINATIONS,
    Setting,
    average,
    moves_the_mean,
    settings,
    table_of,
    undetermined,
)
from countfit.inference.wald import COLUMNS, delta_errors, exponentiated, linear, wald_columns
from countfit.numerics.arrays import Array
from countfit.numerics.ranges import range_critical, range_p
from countfit.numerics.tails import critical_value
from countfit.result import Result

ADJUSTMENTS = ("tukey", "bonferroni", "none")


@dataclass(frozen=True)
class Question:
    variable: Any
    by: Any = None
    at: Any = None
    step: Any = 1
    pairs: bool = False
    adjust: str | None = None
    # The part whose coefficients make the ratio, or "response" for the ratio of expected counts.
    part: str | None = None


def ratios(result: Result, rows: Rows, question: Question, level: float) -> tuple[pd.DataFrame, list[Finding]]:
    scenarios = Scenarios(result.encoding, rows)
    chosen, lines = scenarios.find(question.variable, "variable"), settings(scenarios, question.by, question.at)
    _check(question, chosen, lines)
    part = _part(result, question, chosen)
    # How the ratio varies from row to row: through a partner in an interaction, or along a curve.
    varying = varies_with(result, scenarios, chosen, lines[0], None if part == "response" else part)
    if (
        part == "response"
        and question.part is None
        and not varying
        and result.family.zeros is None
        and result.family.link.ratio
    ):
        part = "count"
    pairs = _pairs(chosen, question, scenarios.is_date(chosen))

    def sides_of(line: Setting, observed: Scenarios) -> Array:
        scenario = observed.setting(line)
        changed = (
            (scenario.rows, scenario.shifting(chosen, question.step, categories_too=True))
            if chosen.levels is None
            else (scenario.setting({chosen: each}).rows for each in chosen.levels)
        )
        return np.array([summary_of(result, each, part) for each in changed])

    def averaged(observed: Scenarios) -> list[Array]:
        return observed.averages([partial(sides_of, line) for line in lines], "Ratios", result.spec.progress)

    if part != "response" and not varying:
        by_line = rows.on_pool(lambda pool: averaged(scenarios.on(pool.take(np.arange(1)))))
    else:
        by_line = averaged(scenarios)
    logs = []
    for sides in by_line:
        found = np.array([log_ratio(result, part, sides[top], sides[bottom]) for bottom, top, _ in pairs])
        logs.append(_with_intervals(result, found, question, len(sides), level))
    columns = dict(zip(COLUMNS, exponentiated(np.concatenate(logs, axis=1)), strict=True))
    table = {"term": [name for _, _, name in pairs] * len(lines), "estimate": columns.pop("estimate")}
    table |= {"percent_change": 100 * (table["estimate"] - 1), **columns, "measure": _measure(result, part)}
    if varying:
        table["averaged_over"] = listed([each.name for each in varying], most=8)
    return table_of([line for line in lines for _ in pairs], table), undetermined(table["estimate"], "ratios")


def _check(question: Question, chosen: Input, lines: list[Setting]) -> None:
    if not chosen.keys:
        raise CountfitError(
            f"{chosen.name!r} is an exposure, an offset or the trials, and has no ratio. Name a predictor."
        )
    if chosen.levels is None:
        if question.pairs:
            raise CountfitError(
                f"{chosen.name!r} is a number, so it has no pairs of levels. Use step=, or fit it as categorical."
            )
        if not is_number(question.step) or not question.step:
            raise CountfitError(f"step must be a number other than 0, such as 10, not {question.step!r}.")
    elif not is_number(question.step) or question.step != 1:
        raise CountfitError(f"{chosen.name!r} is a category, which has no steps. Leave step out.")
    elif any(chosen.keys <= other.keys and chosen.name == other.name for other in lines[0]):
        raise CountfitError(
            f"The levels of {chosen.name!r} cannot be compared while by or at holds it. Take it out of those."
        )
    elif len(chosen.levels) < 2:
        raise CountfitError(f"{chosen.name!r} has one level in the fitted rows, so there is nothing to compare.")
    elif question.pairs and len(lines) * len(chosen.levels) ** 2 > 20 * MAX_COMBINATIONS:
        raise CountfitError(
            f"{counted(len(chosen.levels), 'level')} make too many pairs. Merge levels, or leave pairs out."
        )
    if question.adjust is not None:
        check_choice("adjust", question.adjust, ADJUSTMENTS)
        if not question.pairs:
            raise CountfitError("adjust allows for comparing all pairs, so it needs pairs=True.")


def _part(result: Result, question: Question, chosen: Input) -> str:
    """By default the ratio is of expected counts, but for a bounded count it is the one that the fit prints."""
    family = result.family
    if question.part in (None, "response") and not moves_the_mean(result, chosen):
        raise CountfitError(
            f'{chosen.name!r} changes only the dispersion, and not the expected count. Use part="dispersion".'
        )
    if question.part is None:
        return "count" if family.is_bounded and family.link.ratio else "response"
    part = check_choice("part", question.part, ["response", *result.parts])
    if part == "count" and family.link.ratio is None:
        raise CountfitError(f"Under the {family.link.name} link a coefficient is no log ratio. Leave part out.")
    if part != "response" and not any(chosen.keys & set(term) for term in result.encoding.layouts[part].terms):
        raise CountfitError(f"{chosen.name!r} is not in the {part} part. Leave part out.")
    return part


def varies_with(result: Result, scenarios: Scenarios, chosen: Input, held: Setting, part: str | None) -> list[Input]:
    """The inputs, other than those held, on which the ratio for `chosen` depends through the formula."""
    layouts, variables = result.encoding.layouts, result.encoding.variables
    terms = [term for name in ([part] if part else layouts) for term in layouts[name].terms if chosen.keys & set(term)]
    keys, fixed = {key for term in terms for key in term}, {each.name for each in held}
    is_straight = chosen.levels is not None or all(isinstance(variables[key].node, Name) for key in chosen.keys & keys)
    return [
        each
        for each in scenarios.predictors
        if each.keys & keys and each.name not in fixed and not _is_held(each, held)
        if not (is_straight and each.keys <= chosen.keys and (each.name == chosen.name or not each.is_column))
    ]


def _is_held(made: Input, held: Setting) -> bool:
    return not made.is_column and any(made.keys <= each.keys for each in held)


def _pairs(chosen: Input, question: Question, is_date: bool) -> list[tuple[int, int, str]]:
    """The places of each ratio's denominator and numerator, and its name."""
    if chosen.levels is None:
        unit = "" if not is_date else " day" if question.step == 1 else " days"
        return [(0, 1, f"{chosen.name}: per {question.step:,.10g}{unit}")]
    names = [level_name(level) for level in chosen.levels]
    places = combinations(range(len(names)), 2) if question.pairs else ((0, top) for top in range(1, len(names)))
    return [(bottom, top, f"{chosen.name}: {names[top]} vs {names[bottom]}") for bottom, top in places]


def summary_of(result: Result, rows: Rows, part: str) -> Array:
    """The mean expected count with its gradient, or the mean of each of a part's columns."""
    if part == "response":
        return average(result, rows)
    model = on_raw_columns(result.model_on(rows))
    totals = model.total(lambda block: block.matrices[part].totals(block.weighted(1.0)))
    return model.designs[part].gathered(totals) / (len(rows) * rows.mean_weight)


def log_ratio(result: Result, part: str, top: Array, bottom: Array) -> Array:
    """Its value, and then its gradient."""
    if part == "response":
        return np.append(np.log(top[0] / bottom[0]), top[1:] / top[0] - bottom[1:] / bottom[0])
    return np.append(*linear(result, part, top - bottom, strict=True))


def _with_intervals(result: Result, logs: Array, question: Question, n_levels: int, level: float) -> Array:
    estimates, df = logs[:, 0], result.test_df
    numbers = wald_columns(estimates, delta_errors(result, estimates, logs[:, 1:]), df, level)
    if not question.pairs or n_levels == 2 or question.adjust == "none":
        return numbers
    if question.adjust == "bonferroni":
        numbers[3], critical = np.minimum(numbers[3] * len(logs), 1.0), critical_value(1 - (1 - level) / len(logs), df)
    else:
        # Far in the tail the integral runs out of digits, and these bounds take over.
        numbers[3] = np.clip(range_p(numbers[2], n_levels, df), numbers[3], numbers[3] * len(logs))
        critical = range_critical(level, n_levels, df)
    numbers[4:] = estimates + np.array([[-critical], [critical]]) * numbers[1]
    return numbers


def _measure(result: Result, part: str) -> str:
    if part == "response":
        return "risk ratio" if result.family.is_bounded else "rate ratio"
    return {"zero": "odds ratio", "dispersion": "ratio"}.get(part) or str(result.family.link.ratio).lower()
