"""A table before any model: which columns could be counts, and how one of them is spread."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from countfit.data.columns import Column, Factor, as_factor, is_missing, level_name
from countfit.data.table import Selection, Table
from countfit.design.groups import combined
from countfit.design.model_formula import column_option
from countfit.design.values import amounts, subject
from countfit.diagnostics.against import Cloud, cloud_of, predictor
from countfit.errors import CountfitError, listed
from countfit.formula import tree
from countfit.formula.evaluate import columns_in
from countfit.inference.averages import names_beside
from countfit.numerics.arrays import Array

_BARS, _FINE_BARS, _MOST_GROUPS = 16, 64, 200
RANGE = ("min", "lower_quartile", "median", "upper_quartile", "max")
MOMENTS = ("mean", "variance", "variance_to_mean", "zeros", "poisson_zeros")
RATES = ("events", "exposure", "rate")
_COUNT_WORDS = ("count", "num", "n_", "events", "cases", "claims", "visits", "days", "deaths", "total")
_OTHER_WORDS = ("id", "year", "code", "age", "month", "day", "hour", "zip", "rating", "score")


def columns_table(table: Table) -> pd.DataFrame:
    """A row for each column. `likely_count` ranks those that could be an outcome, from 1."""
    table.prepare(table.names)
    lines = []
    for name in table.names:
        try:
            lines.append({"column": name} | _facts(name, table.column(name)))
        except CountfitError as error:
            lines.append({"column": name, "type": "unusable", "problem": str(error)})
    frame = pd.DataFrame(
        lines,
        columns=["column", "type", "missing", "distinct", "mean", "variance", *RANGE, "zeros", "merit", "problem"],
    )
    ranks = frame.pop("merit").astype(float).rank(method="first", ascending=False)
    return frame.assign(likely_count=ranks).astype(
        {"missing": "Int64", "distinct": "Int64", "zeros": "Int64", "likely_count": "Int64"}
    )


def _facts(name: str, column: Column) -> dict[str, Any]:
    missing = is_missing(column)
    values = column.codes[~missing] if isinstance(column, Factor) else column[~missing]
    facts: dict[str, Any] = {"missing": int(missing.sum()), "distinct": len(pd.unique(values))}
    if isinstance(column, Factor) or not len(values):
        return facts | {"type": "category" if len(values) else "empty"}
    if column.dtype.kind in "mM":
        return facts | {"type": "date" if column.dtype.kind == "M" else "duration"}
    facts |= _summary(values)
    is_whole = bool(np.isfinite(facts["mean"]) and (values == np.rint(values)).all())
    if is_whole and facts["min"] >= 0 and facts["distinct"] > 1:
        facts["merit"] = _merit(name, values, facts)
    return facts | {"type": "whole number" if is_whole else "number"}


def _summary(values: Array) -> dict[str, Any]:
    mean = float(values.mean(dtype=float))
    variance = float(values.var(ddof=1, dtype=float)) if len(values) > 1 else math.nan
    # Narrow integers would overflow between two neighbours.
    quartiles = np.quantile(values.astype(float), [0.25, 0.5, 0.75], overwrite_input=True)
    five = map(float, [values.min(), *quartiles, values.max()])
    return dict(zip(RANGE, five, strict=True), mean=mean, variance=variance, zeros=int((values == 0).sum()))


def _merit(name: str, values: Array, facts: dict[str, Any]) -> float:
    """Counts are skewed, reach 0, and vary at least as much as their mean. Identifiers and years do not."""
    words = name.casefold().replace(" ", "_").replace(".", "_")
    is_serial = facts["distinct"] == len(values) > 10 and facts["max"] - facts["min"] < 1.5 * len(values)
    is_year = facts["min"] >= 1500 and facts["max"] <= 2200 and facts["variance"] < facts["mean"] * 0.8
    if is_serial or is_year or words.split("_")[-1] == "id":
        return math.nan
    skew = float(np.mean((values - facts["mean"]) ** 3)) / facts["variance"] ** 1.5
    merit = min(skew, 1.5) + (facts["zeros"] > 0) + (facts["variance"] > 0.7 * facts["mean"]) - 3 * (facts["max"] == 1)
    return merit + 1.5 * any(word in words for word in _COUNT_WORDS) - 1.5 * (words.split("_")[-1] in _OTHER_WORDS)


@dataclass(frozen=True)
class Histogram:
    """Each bar starts at its edge. The last holds all that is higher."""

    edges: Array
    is_whole: bool
    # A row for each group, and a column for each bar.
    sizes: Array

    @property
    def width(self) -> float:
        return float(self.edges[1] - self.edges[0])


@dataclass(frozen=True)
class Spread:
    outcome: str
    # With a `cloud`, its predictor comes last.
    by: tuple[str, ...]
    # A row for each group, or one for all rows: its levels, its number of rows, `RANGE`, `MOMENTS` and any `RATES`.
    groups: pd.DataFrame
    # The label of each bar of a histogram that is short enough to print, and its number of rows.
    histogram: dict[str, int]
    fine: Histogram
    exposure: str | None
    cloud: Cloud | None


def spread_of(
    table: Table, outcome: str, by: tuple[str, ...], against: str | None, bands: Any, exposure: str | None
) -> Spread:
    table.prepare([outcome, *by, *filter(None, [against])])
    selection = Selection(table)[~is_missing(table.column(outcome))]
    if not len(selection):
        raise CountfitError(f"Column {outcome!r} has no values. Choose another outcome.")
    selection, sizes = (
        (selection, np.ones(len(selection))) if exposure is None else _exposed(selection, outcome, exposure)
    )
    y = amounts(tree.name(outcome), selection, "counts")
    factors = [as_factor(selection.column(name)) for name in by]
    if along := None if against is None else predictor(selection, against, bands):
        by, factors = (*by, along.name), [*factors, along.factor]
    codes = (
        pd.factorize(combined([factor.codes.astype(np.intp) + 1 for factor in factors]))[0]
        if by
        else np.zeros(len(y), dtype=int)
    )
    if codes.max() >= _MOST_GROUPS:
        raise CountfitError(
            f"There are {codes.max() + 1:,} groups of {listed(list(by))}, and the most is {_MOST_GROUPS}. Choose "
            "columns with fewer categories. A number goes in against=."
        )
    members = np.split(np.argsort(codes.astype(np.int16), kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    members.sort(key=lambda rows: [factor.codes[rows[0]] % (len(factor.levels) + 1) for factor in factors])
    samples, lines = [y[rows] for rows in members], []
    names = RANGE + MOMENTS + (() if exposure is None else RATES)
    for rows, sample in zip(members, samples, strict=True):
        facts = _summary(sample)
        facts["variance_to_mean"] = facts["variance"] / facts["mean"] if facts["mean"] else math.nan
        facts["events"], facts["exposure"] = sample.sum(dtype=float), sizes[rows].sum()
        facts["rate"] = facts["events"] / facts["exposure"]
        facts["poisson_zeros"] = np.exp(-facts["rate"] * sizes[rows]).sum()
        levels = [(*factor.levels, None)[factor.codes[rows[0]]] for factor in factors]
        lines.append([*levels, len(rows), *(facts[name] for name in names)])
    groups = pd.DataFrame(lines, columns=[*names_beside(by, ("rows", *names)), "rows", *names])
    span, is_whole = np.quantile(y, [0.0, 0.99], method="higher").tolist(), bool((y == np.rint(y)).all())
    coarse, fine = _histogram([y], span, is_whole, _BARS), _histogram(samples, span, is_whole, _FINE_BARS)
    cloud = None if along is None else cloud_of(along, y, sizes, members)
    return Spread(outcome, by, groups, _labelled(coarse), fine, exposure, cloud)


def _exposed(selection: Selection, outcome: str, exposure: str) -> tuple[Selection, Array]:
    """As in a fit, a row is left out if its exposure is missing, or if it has neither exposure nor events."""
    node = column_option("exposure", exposure, selection.table)
    for name in columns_in(node, selection.table):
        selection = selection[~is_missing(selection.column(name))]
    if not len(selection) or not (sizes := amounts(node, selection, "exposures")).any():
        raise CountfitError(f"{subject(node)} gives no exposure to any row with a count. Choose another.")
    if (impossible := (sizes == 0) & (amounts(tree.name(outcome), selection, "counts") > 0)).any():
        raise CountfitError(
            f"{subject(node)} says there was no exposure, yet events were counted in {selection.cite(impossible)}.\n"
            "Correct those rows, or leave them out."
        )
    return selection[sizes > 0], sizes[sizes > 0]


def _histogram(samples: list[Array], span: list[float], is_whole: bool, most: int) -> Histogram:
    low, high = span
    low = 0 if low < high / 4 else low
    rough = (high - low + is_whole) / most or 1.0
    power = 10.0 ** math.floor(math.log10(rough))
    width = max(next(factor * power for factor in (1, 2, 5, 10) if factor * power >= rough), 1.0 * is_whole)
    # Unrounded, three tenths would be a little more than 0.3, and that value would fall in the bar below.
    edges = np.round(np.arange(low // width, high // width + 2) * width, max(-math.floor(math.log10(power)), 0))
    sizes = [np.bincount(np.searchsorted(edges[1:], y, side="right"), minlength=len(edges)) for y in samples]
    return Histogram(edges, is_whole, np.array(sizes))


def _labelled(bars: Histogram) -> dict[str, int]:
    def shown(value: float) -> str:
        return level_name(float(f"{value:.12g}"))

    edges, sizes = bars.edges, bars.sizes[0].tolist()
    labels = [
        shown(edge) + ("" if bars.is_whole and bars.width == 1 else f" to {shown(following - bars.is_whole)}")
        for edge, following in pairwise(edges)
    ]
    return dict(zip(labels, sizes, strict=False)) | ({f"{shown(edges[-1])} and up": sizes[-1]} if sizes[-1] else {})
