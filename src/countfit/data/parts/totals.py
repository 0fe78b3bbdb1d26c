"""A file's last row may sum up all the others, which no single part can show."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from countfit.data.columns import Column, Factor
from countfit.data.parts.part import Part
from countfit.data.parts.partitioned import Total
from countfit.data.reading.notes import as_findings
from countfit.data.reading.totals import CONVINCING, ROUNDING, left_out
from countfit.data.sums import Extremes
from countfit.data.table import Table
from countfit.findings import Finding

# Adds up a function of each part, which has these columns.
Over = Callable[[Callable[[Part], Any], list[str]], Any]


class LastRows:
    def __init__(self) -> None:
        # By file and part: the name of the last row, and the sum and the last value of each column of numbers.
        self._noted: dict[str, dict[int, tuple[str, dict[str, tuple[float, float]]]]] = {}

    def noting(self, function: Callable[[Part], Total], part: Part) -> Total:
        result = function(part)
        if part.n_rows:
            sums = {
                name: (_sum(column), float(column[-1]))
                for name, column in part.converted.items()
                if not isinstance(column, Factor) and column.dtype.kind in "fiu"
            }
            self._noted.setdefault(part.description, {})[part.number] = part.row_name(part.n_rows - 1), sums
        return result

    def totals(self, over: Over) -> set[str]:
        """The names of the last rows that are totals. Only a likely one takes a pass."""
        ends = {file: parts[max(parts)] for file, parts in self._noted.items()}
        gaps = {}
        for file, parts in self._noted.items():
            for name, (_, last) in ends[file][1].items():
                others = sum(sums[name][0] for _, sums in parts.values() if name in sums) - last
                if 0 < last < np.inf and abs(others - last) <= ROUNDING * last:
                    gaps[file, name] = others - last
        if not gaps:
            return set()

        def terms(part: Part) -> dict[tuple[str, str], list[Any]]:
            columns: Any = {key: part.column(key[1]) for key in gaps if key[0] == part.description}
            known = {key: each[each == each] for key, each in columns.items() if not isinstance(each, Factor)}
            return {key: [Extremes.of(x), np.count_nonzero(x), np.count_nonzero(x % 1)] for key, x in known.items()}

        return {
            ends[file][0]
            for (file, name), (span, n_terms, n_fractions) in over(terms, sorted({name for _, name in gaps})).items()
            if span.low >= 0 and n_terms > CONVINCING and (n_fractions or not gaps[file, name])
        }


def _sum(values: Any) -> float:
    with np.errstate(all="ignore"):
        return float(total if (total := values.sum(dtype=float)) == total else np.nansum(values, dtype=float))


class WithoutLastRow(Table):
    def __init__(self, table: Table, row_name: str) -> None:
        self._table, self._row_name = table, row_name
        super().__init__(table.names, table.n_rows - 1)

    def series(self, place: int) -> "pd.Series[Any]":
        return self._table.series(place).iloc[:-1]

    def convert(self, place: int) -> Column:
        return self._table.column(self.names[place])[:-1]

    def as_written(self) -> pd.DataFrame:
        return self._table.as_written().iloc[:-1]

    def findings(self, names: Iterable[str]) -> list[Finding]:
        return [*self._table.findings(names), *as_findings([left_out(self._row_name, warn=True)])]
