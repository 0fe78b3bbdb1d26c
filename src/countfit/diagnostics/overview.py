"""A table before any model: which columns could be counts, and how one of them is spread."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from countfit.data.columns import Column, Factor, as_factor, is_missing, level_name
from countfit.data.table import Selection, Table
from countfit.design.groups import combined
from countfit.design.values import amounts
from countfit.errors import CountfitError
from countfit.formula import tree
from countfit.numerics.arrays import Array

_BARS, _MOST_GROUPS = 16, 200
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
        columns=[
            "column",
            "type",
            "missing",
            "distinct",
            "mean",
            "variance",
            "min",
            "max",
            "zeros",
            "merit",
            "problem",
        ],
    )
    ranks = frame.pop("merit").astype(float).rank(method="first", ascending=False)
    return frame.assign(likely_count=ranks).astype(
        {"missing": "Int64", "distinct": "Int64", "zeros": "Int64", "likely_count": "Int64"}
    )


def _facts(name: str, column: Column) -> dict[str, Any]:
    missing = is_missing(column)
    values = column.codes[~missing] if isinstance(column, Factor) else column[~missing]
    facts: dict[str, Any] = {"missing": int(missing.sum()), "distinct": len(pd.unique(values))}
    if isinstance(column, Factor) or column.dtype.kind in "mM" or not len(values):
        return facts | {"type": "empty" if not len(values) else "category" if isinstance(column, Factor) else "date"}
    facts |= _moments(values) | {"min": float(values.min()), "max": float(values.max())}
    is_whole = bool(np.isfinite(facts["mean"]) and (values == np.rint(values)).all())
    if is_whole and facts["min"] >= 0 and facts["distinct"] > 1:
        facts["merit"] = _merit(name, values, facts)
    return facts | {"type": "whole number" if is_whole else "number"}


def _moments(values: Array) -> dict[str, Any]:
    variance = values.var(ddof=1, dtype=float) if len(values) > 1 else math.nan
    return {"mean": float(values.mean(dtype=float)), "variance": float(variance), "zeros": int((values == 0).sum())}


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
class Spread:
    outcome: str
    # A row for each group, or one for all rows.
    groups: pd.DataFrame
    # The label of each bar, and its number of rows.
    histogram: dict[str, int]


def spread_of(table: Table, outcome: str, by: tuple[str, ...]) -> Spread:
    table.prepare([outcome, *by])
    selection = Selection(table)[~is_missing(table.column(outcome))]
    if not len(selection):
        raise CountfitError(f"Column {outcome!r} has no values. Choose another outcome.")
    y = amounts(tree.name(outcome), selection, "counts")
    factors = [as_factor(selection.column(name)) for name in by]
    codes = (
        pd.factorize(combined([factor.codes.astype(np.intp) + 1 for factor in factors]))[0]
        if by
        else np.zeros(len(y), dtype=int)
    )
    if codes.max() >= _MOST_GROUPS:
        raise CountfitError(
            f"by makes {codes.max() + 1:,} groups, and the most is {_MOST_GROUPS}. Choose columns of categories."
        )
    members = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    lines = []
    for rows in sorted(
        members, key=lambda rows: [factor.codes[rows[0]] % (len(factor.levels) + 1) for factor in factors]
    ):
        facts = _moments(y[rows])
        ratio = facts["variance"] / facts["mean"] if facts["mean"] else math.nan
        levels = [(*factor.levels, None)[factor.codes[rows[0]]] for factor in factors]
        lines.append(
            [
                *levels,
                len(rows),
                float(np.median(y[rows])),
                facts["mean"],
                facts["variance"],
                ratio,
                facts["zeros"],
                len(rows) * math.exp(-facts["mean"]),
                y[rows].max(),
            ]
        )
    names = [*by, "rows", "median", "mean", "variance", "variance_to_mean", "zeros", "poisson_zeros", "max"]
    return Spread(outcome, pd.DataFrame(lines, columns=names), _histogram(y))


def _histogram(y: Array) -> dict[str, int]:
    low, high = np.quantile(y, [0.0, 0.99], method="higher").tolist()
    is_whole = bool((y == np.rint(y)).all())
    low = 0 if low < high / 4 else low
    rough = (high - low + is_whole) / _BARS or 1.0
    power = 10.0 ** math.floor(math.log10(rough))
    width = max(next(factor * power for factor in (1, 2, 5, 10) if factor * power >= rough), 1.0 * is_whole)
    edges = np.arange(low // width, high // width + 2) * width
    sizes = np.bincount(np.searchsorted(edges[1:], y, side="right"), minlength=len(edges)).tolist()

    def shown(value: float) -> str:
        return level_name(float(f"{value:.12g}"))

    labels = [
        shown(edge) + ("" if is_whole and width == 1 else f" to {shown(edge + width - is_whole)}")
        for edge in edges[:-1]
    ]
    return dict(zip(labels, sizes, strict=False)) | ({f"{shown(edges[-1])} and up": sizes[-1]} if sizes[-1] else {})
