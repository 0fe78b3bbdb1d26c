"""Actual against expected counts, in the groups that any column makes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from countfit.data.columns import Column, Factor, Level
from countfit.data.parts.part import Gathered, Picks, Place
from countfit.data.parts.partitioned import Partitioned, Work
from countfit.data.sums import Keyed
from countfit.data.table import Table
from countfit.design.encoding import MAX_COLUMNS
from countfit.design.groups import cluster_keys
from countfit.design.rows import Rows
from countfit.design.scenarios import category_column
from countfit.design.selection import Dropped
from countfit.errors import CountfitError, counted
from countfit.findings import Finding
from countfit.formula.tree import Node, names_in
from countfit.inference.bands import Banding, Over, banding
from countfit.numerics.arrays import Array
from countfit.numerics.tails import critical_value
from countfit.prediction.observed import exposures, observed, observed_columns
from countfit.prediction.predict import Target
from countfit.result import Result

_SUMS = ("rows", "exposure", "actual", "expected", "variance")


@dataclass(frozen=True)
class Experience:
    """`table` has a line for each group of each column, and then one for all the rows."""

    table: pd.DataFrame
    is_clustered: bool
    findings: list[Finding]


def actual_expected(result: Result, data: Rows | Table, by: Sequence[str], bands: Any, level: float) -> Experience:
    """`data` are the fitted rows, or a table of new ones."""
    table = data.selection.table if isinstance(data, Rows) else data
    names = list(dict.fromkeys(map(table.require, by)))
    clusters = [
        way
        for way in result.encoding.formula.clusters
        if all(name.name in table for node in way for name in names_in(node))
    ]
    columns = [*names, *(name.name for way in clusters for node in way for name in names_in(node))]
    specimens = _specimens(result, table, columns, names)
    over = _adding_up(result, data, columns)
    bandings = _bandings(result, table, specimens, bands, lambda job: over(lambda part: job(part.rows))[0])
    (sums, n_open), dropped = over(lambda part: _sums(part, bandings, clusters))
    lines = [
        (each.name, label, *_line(own[group], level))
        for each, own in zip(bandings, sums, strict=False)
        for group, label in _few(each.name, each.labelled(own)).items()
    ]
    if not sums[-1]:
        raise CountfitError("The fit can predict none of these rows. See predict(new) for the reason.")
    lines.append(("All", "", *_line(sums[-1][0], level)))
    frame = pd.DataFrame(lines, columns=["factor", "level", *_SUMS[:-1], "ratio", "conf_low", "conf_high"])
    findings = list(dropped.findings)
    if n_open:
        findings.append(Finding("collinear", "warning", f"Left out {counted(n_open, 'row')} with no prediction."))
    return Experience(frame.astype({"rows": int}), bool(clusters), findings)


def _adding_up(result: Result, data: Rows | Table, columns: list[str]) -> Callable[[Callable[[Target], Any]], Any]:
    """The function that adds up a job over the rows, and says which were left out."""
    if isinstance(data, Rows):
        return lambda job: (Target(result, data).over(job, columns), Dropped())
    wanted = list(dict.fromkeys([*observed_columns(result.encoding.formula, data), *map(data.require, columns)]))

    def over(job: Callable[[Target], Any]) -> Any:
        def of_part(part: Table) -> list[Any]:
            target, dropped = observed(result, part)
            return [None if target is None else job(target), dropped]

        work = Work(result.spec.threads, result.spec.progress)
        if isinstance(data, Partitioned):
            total = data.settled(lambda: data.total(of_part, wanted, work, len(wanted)), wanted, work)
        else:
            total = of_part(data)
        if total is None or total[0] is None:
            raise CountfitError("No new row has both a count and every input, so there is nothing to compare.")
        return total

    return over


def _specimens(result: Result, table: Table, columns: list[str], names: list[str]) -> dict[str, Column]:
    """The type and levels of each of `names`. For a stream, that pass also settles how `columns` are read."""
    if not isinstance(table, Partitioned):
        table.prepare(columns)
        return {name: table.specimen(name) for name in names}
    work, read = Work(result.spec.threads, result.spec.progress), list(dict.fromkeys(map(table.require, columns)))
    pieces = table.settled(lambda: table.total(lambda part: part.specimens(read), read, work, len(read)), read, work)
    if pieces is None:
        raise CountfitError("The table has no rows, so there is nothing to compare.")
    found = Gathered(read, [Picks(Place(), 0, None, dict(pieces), [])])
    return {name: found.column(name) for name in names}


def _bandings(result: Result, table: Table, specimens: dict[str, Column], bands: Any, over: Over) -> list[Banding]:
    names = list(specimens)
    numeric = [name for name in names if not isinstance(specimens[name], Factor)]
    if isinstance(bands, Mapping):
        asked = {table.require(str(name)): own for name, own in bands.items()}
    else:
        asked = {} if bands is None else dict.fromkeys(numeric or names, bands)
    if stray := [name for name in asked if name not in numeric]:
        raise CountfitError(f"bands cuts the numbers and dates among by, and {stray[0]!r} is not one. Leave it out.")
    categories = {table.find(name) for name in map(category_column, result.encoding.variables.values()) if name}
    return [banding(name, specimens[name], name in categories, asked.get(name), over) for name in names]


def _few(name: str, groups: Any) -> Any:
    if len(groups) > MAX_COLUMNS:
        raise CountfitError(f"Column {name!r} has more than {MAX_COLUMNS:,} levels, too many for a line each.")
    return groups


def _sums(part: Target, bandings: list[Banding], clusters: list[tuple[Node, ...]]) -> list[Any]:
    """For each column and then for all rows, the sums by group. Also how many rows have no prediction."""
    result, rows = part.result, part.rows
    means = part.predict("response")[0]
    is_known = ~np.isnan(means)
    copies = np.ones(len(rows)) if rows.freq is None else rows.freq
    weight = copies if rows.weight is None else rows.weight
    # The weight of a fraction, which is a rate, is its precision. That of a count says nothing of how it varies.
    again = weight / copies if result.has_whole_counts else result.mean_weight
    variances = part.per_row(lambda block, given: result.family.moments(given)[1]) * _excess(result)
    values = [copies, weight * exposures(result, rows), weight * rows.y, weight * means, weight * again * variances]
    values = [each[is_known] for each in values]
    keys = [cluster_keys(way, rows.selection)[is_known] for way in clusters]
    factors = [*(each.groups(rows) for each in bandings), Factor(np.zeros(len(rows), dtype=np.int8), (0,))]
    names = [*(each.name for each in bandings), ""]
    sums = [_by_group(name, factor[is_known], values, keys) for name, factor in zip(names, factors, strict=True)]
    return [sums, copies[~is_known].sum()]


def _excess(result: Result) -> float:
    """A fit with robust errors does not trust its family's variance either."""
    if not result.family.has_likelihood:
        return result.variance_ratio
    return 1.0 if result.robustness is None else max(result.variance_ratio, 1.0)


def _by_group(name: str, factor: Factor, values: list[Array], keys: list[Array]) -> dict[Level | None, list[Any]]:
    """The sums, and then for each way of clustering the actual and expected counts by cluster."""
    codes, levels = factor.codes.astype(np.intp) + 1, (None, *factor.levels)
    sums = np.array([np.bincount(codes, each, len(levels)) for each in values])
    found: dict[Level | None, list[Any]] = {
        levels[code]: [sums[:, code]] for code in _few(name, np.flatnonzero(sums[0]))
    }
    for own in keys:
        cells = pd.DataFrame({"actual": values[2], "expected": values[3]}).groupby([codes, own]).sum()
        for code, cell in cells.groupby(level=0):
            found[levels[code]].append(Keyed.of(cell.index.get_level_values(1).to_numpy(), cell.to_numpy().T))
    return found


def _line(sums: list[Any], level: float) -> list[float]:
    """Garwood's exact limits, for a count scaled so that its variance is its mean."""
    (n_rows, exposure, actual, expected, variance), *by_cluster = sums
    ratio, scale = actual / expected, variance / expected
    for keyed in by_cluster:
        theirs, ours = keyed.merged()[1]
        if (n_clusters := len(theirs)) < 2:
            scale = np.nan
        elif actual:
            # As elsewhere, a variance from few clusters is used with Student's t.
            widening = (critical_value(level, n_clusters - 1) / critical_value(level, np.inf)) ** 2
            between = np.sum((theirs - ratio * ours) ** 2) * n_clusters / (n_clusters - 1)
            scale = np.maximum(scale, widening * between / actual)
    tail, count = (1 - level) / 2, actual / scale
    low = special.gammaincinv(count, tail) if count else 0.0
    limits = np.array([low, special.gammainccinv(count + 1, tail)]) * scale / expected
    return [n_rows, exposure, actual, expected, ratio, *(limits if expected else [np.nan, np.nan])]
