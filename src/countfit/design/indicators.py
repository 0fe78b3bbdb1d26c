"""Columns of 0 and 1 that are the levels of one category, as `get_dummies` makes them, turned back into codes."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from countfit.data.columns import Indicator
from countfit.design.encoding import Layout, Member, Members
from countfit.design.rows import Rows
from countfit.numerics.arrays import Array

# By column: the rows in which it is 1.
Run = dict[int, Array]

# Other columns give themselves away within so many rows.
_HEAD = 2_000


def exclusive_runs(ones: Iterable[tuple[int, Array]], n_rows: int) -> Iterator[Run]:
    """Successive columns, no two of which have a 1 in the same row."""
    run: Run = {}
    # By row: the last column with a 1 in it.
    latest = np.full(n_rows, -1, dtype=np.int32)
    for column, rows in ones:
        if run and latest[rows].max(initial=-1) >= next(iter(run)):
            yield run
            run = {}
        run[column], latest[rows] = rows, column
    if run:
        yield run


def as_indicators(run: Run, n_rows: int, group: str) -> dict[int, Indicator]:
    codes = np.zeros(n_rows, np.min_scalar_type(len(run)))
    for level, rows in enumerate(run.values(), start=1):
        codes[rows] = level
    return {column: Indicator(group, codes, len(run) + 1, level) for level, column in enumerate(run, start=1)}


def with_indicators_coded(layout: Layout, rows: Rows, more_than: int) -> tuple[Rows, list[Members]]:
    """The rows with further codes, and the layout's columns in their terms. Short runs are not looked for."""
    found, candidates = {}, {}
    for column, members in enumerate(layout.columns):
        key, place = members[0] if len(members) == 1 else ("", 0)
        if key in rows.numbers and isinstance(held := rows.numbers[key][place], Indicator):
            found[column] = held
        elif key in rows.numbers or rows.n_levels.get(key) == 2:
            candidates[column] = key, place
    for n_rows in (min(_HEAD, len(rows)), len(rows)):
        ones = ((column, _ones(rows, member, n_rows)) for column, member in candidates.items())
        runs = exclusive_runs(((column, at) for column, at in ones if at is not None), n_rows)
        if not (long_runs := [run for run in runs if len(run) > more_than]):
            break
        candidates = {column: candidates[column] for run in long_runs for column in run}
    for number, run in enumerate(long_runs):
        found |= as_indicators(run, len(rows), f"run {number}")
    if not found:
        return rows, list(layout.columns)

    # No variable is spelled with this sign.
    groups = {f"#{each.group}": each for each in found.values()}
    columns = [
        ((f"#{found[column].group}", found[column].level),) if column in found else members
        for column, members in enumerate(layout.columns)
    ]
    codes = rows.codes | {key: each.codes[:] for key, each in groups.items()}
    n_levels = rows.n_levels | {key: each.n_levels for key, each in groups.items()}
    return replace(rows, codes=codes, n_levels=n_levels), columns


def _ones(rows: Rows, member: Member, n_rows: int) -> Array | None:
    """Where a column is 1 among its first rows; None if it is not 0 in the others."""
    key, place = member
    if key in rows.codes:
        return np.flatnonzero(rows.codes[key][:n_rows] == place)
    column = rows.numbers[key][place]
    if not set(column[:4].tolist()) <= {0, 1}:
        return None
    values = column[:n_rows]
    at = np.flatnonzero(values != 0)
    return at if (values[at] == 1).all() else None
