"""A predictor that is the outcome of an earlier period, unlogged: under the log link it feeds on itself."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from countfit.data.columns import Factor
from countfit.data.table import Selection
from countfit.errors import CountfitError
from countfit.findings import Finding
from countfit.formula import operators
from countfit.formula.evaluate import Interpreter
from countfit.formula.tree import Name, Node, names_in
from countfit.numerics.arrays import Array
from countfit.numerics.rounding import number
from countfit.prediction.predict import Target

# A predictor must match this many counts, and this share of those that chance would not. The first periods of
# each group of a panel match nothing.
_FEWEST, _SHARE = 8, 0.45
_MOST_COLUMNS = 12
_MOST_SEARCHED = 20_000
_TIME_LIKE = re.compile(r"year|quarter|month|week|day|date|hour|time|period|wave|visit|^t$", re.IGNORECASE)


def lagged_outcome(fitted: Target) -> Iterator[Finding]:
    result, rows = fitted.result, fitted.rows
    family, encoding = result.family, result.encoding
    if family.link.name != "log" or family.is_bounded or result.largest_count <= 1 or rows.is_streamed:
        return
    # The rows that were left out still lend their counts to the next ones.
    everything, layout = Selection(rows.selection.table), encoding.layouts["count"]
    for term, (column, *_) in layout.terms.items():
        variable = encoding.variables[term[0]]
        if len(term) > 1 or not isinstance(variable.node, Name) or variable.levels is not None or variable.is_date:
            continue
        x = np.asarray(rows.numbers[term[0]][0][: len(rows)], dtype=float)
        if not 0.5 < x.mean() / rows.y.mean() < 2 or np.isin(x[:2000], rows.y).mean() < _SHARE:
            continue
        x, y = (_numbers(node, everything) for node in (variable.node, encoding.formula.outcome))
        if any(_is_shifted(x[order], y[order]) for order in _orders(fitted, everything, variable.node.name)):
            yield _finding(variable.node.text, encoding.formula.outcome.text, result.coefficients("count")[column])


def _numbers(node: Node, selection: Selection) -> Array:
    return np.asarray(operators.numbers(Interpreter(selection).value(node)), dtype=float)


def _orders(fitted: Target, everything: Selection, lagged: str) -> Iterator[Array | slice]:
    """The ways in which the rows may follow each other: as they stand, by time, and by either within a group."""
    yield slice(_MOST_SEARCHED)
    formula, table = fitted.result.encoding.formula, everything.table
    clocks = [] if formula.time is None else [name.name for name in names_in(formula.time)]
    clusters = [name.name for nodes in formula.clusters for node in nodes for name in names_in(node)]
    taken = {lagged, *(name.name for name in names_in(formula.outcome))}
    clocks = clocks or [name for name in table.names if _TIME_LIKE.search(name) and name not in taken][:3]
    groups = [name for name in dict.fromkeys([*clusters, *table.names]) if name not in taken][:_MOST_COLUMNS]
    table.prepare([*clocks, *groups])
    ranks = {name: rank for name in dict.fromkeys([*clocks, *groups]) if (rank := _ranks(everything, name)) is not None}
    clocks = [name for name in clocks if name in ranks]
    # Several clocks may be the parts of one, as year and month are.
    timings = [[], *([name] for name in clocks), *([clocks] if len(clocks) > 1 else [])]
    panels = [
        [name] for name in groups if name in ranks and name not in clocks and ranks[name].max() < len(everything) / 2
    ]
    for group in ([], *panels):
        for timing in timings:
            if keys := group + timing:
                yield _first_in_order([ranks[name] for name in keys])


def _first_in_order(keys: list[Array]) -> Array:
    """A large table is cut to its first groups and periods before it is sorted."""
    rows = np.arange(len(keys[0]))
    for key in keys:
        if len(rows) > 2 * _MOST_SEARCHED:
            values = key[rows]
            rows = rows[values <= np.quantile(values[:: len(values) // 2_000 | 1], _MOST_SEARCHED / len(values))]
    return rows[np.lexsort([key[rows] for key in reversed(keys)])[:_MOST_SEARCHED]]


def _ranks(selection: Selection, name: str) -> Array | None:
    try:
        column = selection.column(name)
    except CountfitError:
        # A column that the model does not use need not be fit for use.
        return None
    if isinstance(column, Factor):
        return column.codes
    # Fractions are measurements, and name no group.
    is_measurement = column.dtype.kind == "f" and (column[:100] % 1 > 0).any() and not _TIME_LIKE.search(name)
    return None if is_measurement else pd.factorize(column, sort=True)[0]


def _is_shifted(x: Array, y: Array) -> bool:
    """Whether `x` is `y` some rows up or down. Each count gets a random tone, so one correlation tries all shifts."""
    n = len(x)
    codes, distinct = pd.factorize(np.concatenate([x, y]))
    tones = np.append(np.exp(2j * np.pi * np.random.default_rng(0).random(len(distinct))), 0)[codes]
    spectra = [np.fft.fft(half - half.mean(), 1 << (2 * n).bit_length()) for half in (tones[:n], tones[n:])]
    harmony = np.fft.ifft(spectra[0] * spectra[1].conj()).real
    # Zeros, and counts that merely persist, would match without being a lag.
    telling = np.flatnonzero((x > 0) & (x != y))
    if len(telling) < _FEWEST:
        return False
    frequencies = np.bincount(codes[n:][codes[n:] >= 0], minlength=len(distinct)) / n

    def matches(shift: int) -> int:
        rows = telling[(telling >= shift) & (telling - shift < n)]
        return int(np.count_nonzero(x[rows] == y[rows - shift]))

    for best in np.argpartition(harmony, -3)[-3:]:
        shift = best if best < n else best - len(harmony)
        # In sorted rows, long runs match at the next shift just as well. A true lag matches at one alone.
        by_chance = max(frequencies[codes[telling]].sum(), matches(shift - 1), matches(shift + 1))
        if matches(shift) - by_chance >= max(_FEWEST, _SHARE * (len(telling) - by_chance), 4 * np.sqrt(by_chance)):
            return True
    return False


def _finding(term: str, outcome: str, coefficient: float) -> Finding:
    harm = (
        f"Each further event multiplies the next expected count by {number(float(np.exp(coefficient)))}, so a count "
        "that is high enough raises the next one further, without end"
        if coefficient > 0
        else "Its coefficient is not positive here, but with any positive one a high count would grow without end"
    )
    return Finding(
        "explosive",
        "warning" if coefficient > 0 else "note",
        f"{term} is {outcome} of another period, as a raw count. {harm}. Put log({term} + 1) in its place or, for "
        "one series, use cf.fit_series.",
    )
