"""The comparisons that a plain account of a fit is made of: few, concrete, and each with its baseline."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from countfit.design.rows import POOL, Rows
from countfit.design.scenarios import Input, Scenarios
from countfit.errors import CountfitError
from countfit.inference.averages import Setting, average
from countfit.inference.margins import exposures
from countfit.inference.ratios import log_ratio, summary_of, varies_with
from countfit.inference.wald import delta_errors, wald_columns
from countfit.numerics.arrays import Array
from countfit.result import Result

MOST_PREDICTORS, MOST_LEVELS = 25, 7


@dataclass(frozen=True)
class Ratio:
    estimate: float
    low: float
    high: float


@dataclass(frozen=True)
class Comparison:
    """Every fitted row with one input at `after`, against every row with it at `before`."""

    before: Any
    after: Any
    held: Setting
    baseline: float
    changed: float
    ratio: Ratio
    # For an input in the zero part, the ratio within each part that holds it.
    by_part: dict[str, Ratio] = field(default_factory=dict)


@dataclass(frozen=True)
class Account:
    subject: Input
    comparisons: list[Comparison]
    # For a number whose ratio is the same for every step of this size.
    step: float | None = None
    partners: tuple[str, ...] = ()
    n_levels_left_out: int = 0


@dataclass(frozen=True)
class Story:
    # The expected count in an average row, or per `per` units of exposure.
    typical: float
    per: float | None
    accounts: list[Account]
    n_left_out: int


def story(result: Result, rows: Rows, level: float) -> Story:
    return rows.on_pool(lambda pool: _story(result, pool.sample(POOL), level))


def _story(result: Result, rows: Rows, level: float) -> Story:
    # In a typical group the comparisons are those of the table, whatever the random slopes.
    result = result.using(not result.encoding.formula.is_mixed)
    scenarios, per = Scenarios(result.encoding, rows), rate_unit(result, rows)
    teller = _Teller(result, scenarios, per, level)
    predictors = [each for each in scenarios.predictors if teller.parts_with(each)]
    accounts = [teller.account(each) for each in predictors[:MOST_PREDICTORS]]
    return Story(float(teller.mean(rows)[0]), per, accounts, len(predictors) - len(accounts))


def rate_unit(result: Result, rows: Rows) -> float | None:
    """The power of ten of exposure in which a typical rate is 1 or more; 100 for a share of trials."""
    if result.family.is_bounded:
        return 100.0
    if "count" not in rows.offsets or result.family.link.name != "log":
        return None
    rate = rows.mean_count / rows.average(np.broadcast_to(exposures(result, rows), len(rows)))
    return 10.0 ** min(max(math.ceil(-math.log10(rate)), 0), 12) if 0 < rate < 0.3 else 1.0


def round_step(values: Array) -> float:
    """1, 2 or 5 times a power of ten, no larger than the values' usual spread; 1 for small whole numbers."""
    low, high = np.quantile(values, [0.16, 0.84])
    spread = (high - low) / 2 or values.std() or 1.0
    power = 10.0 ** math.floor(math.log10(spread))
    step = power * max(factor for factor in (1, 2, 5) if factor * power <= spread * 1.001)
    return 1.0 if step < 5 and (step >= 1 or (values == np.rint(values)).all()) else step


class _Teller:
    def __init__(self, result: Result, scenarios: Scenarios, per: float | None, level: float) -> None:
        self.result, self.scenarios, self.per, self.level = result, scenarios, per, level

    def parts_with(self, subject: Input) -> list[str]:
        layouts = self.result.encoding.layouts
        return [
            part
            for part in layouts
            if part != "dispersion" and any(subject.keys & set(term) for term in layouts[part].terms)
        ]

    def mean(self, rows: Rows) -> Array:
        return average(self.result, rows, None if self.per is None else self.per / exposures(self.result, rows))

    def account(self, subject: Input) -> Account:
        varying = varies_with(self.result, self.scenarios, subject, {}, None)
        partners = [each for each in varying if each.name != subject.name and not each.keys <= subject.keys]
        held: list[Setting] = [{}]
        if partners:
            marks = self._landmarks(partners[0])
            is_long = subject.levels is not None and len(subject.levels) > 2 and partners[0].levels is None
            held = [{partners[0]: value} for value in (marks[::2] if is_long and len(marks) == 3 else marks)]
        step, left_out = None, 0
        if subject.levels is not None:
            reference, *others = self._landmarks(subject)
            pairs, left_out = [(reference, other) for other in others], len(subject.levels) - 1 - len(others)
        elif len(partners) < len(varying) or not self._is_number(subject) or len(self._landmarks(subject)) == 2:
            pairs = list(pairwise(self._landmarks(subject)))
        else:
            values = np.asarray(self.scenarios.rows.selection.column(subject.name), dtype=float)
            step = round_step(values)
            start = max(_rounded(float(np.median(values)) - step / 2, step), float(values.min()))
            pairs = [(start, round(start + step, 12))]
        comparisons = [each for setting in held for each in self._comparisons(subject, pairs, setting)]
        return Account(subject, comparisons, step, tuple(each.name for each in partners), left_out)

    def _is_number(self, subject: Input) -> bool:
        return np.asarray(self.scenarios.rows.selection.table.column(subject.name)).dtype.kind in "fiu"

    def _landmarks(self, subject: Input) -> list[Any]:
        """The levels, or of many the reference and the most common; a low, a middle and a high number."""
        rows = self.scenarios.rows
        if subject.levels is not None:
            key = next(
                (key for key in subject.keys if self.result.encoding.variables[key].levels == subject.levels), None
            )
            if len(subject.levels) <= MOST_LEVELS or key is None:
                return list(subject.levels[:MOST_LEVELS])
            common = np.argsort(-np.bincount(rows.codes[key], rows.freq, len(subject.levels))[1:], kind="stable")
            return [subject.levels[code] for code in (0, *np.sort(common[: MOST_LEVELS - 2]) + 1)]
        values = np.sort(np.asarray(rows.selection.column(subject.name)))
        marks = np.unique(values[(np.array([0.1, 0.5, 0.9]) * len(values)).astype(int)])
        if len(marks) < 3:
            marks = np.unique(values[[0, len(values) // 2, -1]])
        if values.dtype.kind != "f":
            return list(marks) if values.dtype.kind in "mM" else marks.tolist()
        grain = round_step(values) / 5
        rounded = [_rounded(mark, grain) for mark in marks]
        return [
            near if values[0] <= near <= values[-1] and len(set(rounded)) == len(marks) else float(mark)
            for near, mark in zip(rounded, marks, strict=True)
        ]

    def _comparisons(self, subject: Input, pairs: list[tuple[Any, Any]], held: Setting) -> Iterator[Comparison]:
        parts = self.parts_with(subject)
        parts = [part for part in parts if "zero" in parts and (part == "zero" or self.result.family.link.ratio)]
        sides = {}
        for value in dict.fromkeys(value for pair in pairs for value in pair):
            try:
                rows = self.scenarios.setting(held | {subject: value}).rows
            except CountfitError:
                # The model is undefined there, and the other comparisons still stand.
                continue
            sides[value] = {"response": self.mean(rows)} | {part: summary_of(self.result, rows, part) for part in parts}
        for before, after in pairs:
            if before in sides and after in sides:
                ratios = {part: self._ratio(part, sides[after][part], bottom) for part, bottom in sides[before].items()}
                means = (float(sides[value]["response"][0]) for value in (before, after))
                yield Comparison(before, after, held, next(means), next(means), ratios.pop("response"), ratios)

    def _ratio(self, part: str, top: Array, bottom: Array) -> Ratio:
        found = log_ratio(self.result, part, top, bottom)
        numbers = wald_columns(
            found[:1], delta_errors(self.result, found[:1], found[None, 1:]), self.result.test_df, self.level
        )
        return Ratio(*np.exp(numbers[[0, 4, 5], 0]).tolist())


def _rounded(value: float, step: float) -> float:
    grain = 10.0 ** math.floor(math.log10(step))
    return float(f"{round(value / grain) * grain:.12g}")
