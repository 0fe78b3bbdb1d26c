"""Predictions for a table that comes in parts: joined, left as a Dask column, or handed on one part at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import pandas as pd

from countfit.data.parts.part import distinct_findings
from countfit.data.parts.partitioned import Partitioned, Work, memory_budget
from countfit.data.table import Selection, Table
from countfit.design.encode import filter_columns
from countfit.design.selection import filter_rows
from countfit.findings import Finding
from countfit.prediction.intervals import interval_table
from countfit.prediction.predict import Target
from countfit.result import Result

Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Request:
    """`interval` is None for `kind` alone. The rows of the fit itself pass its filter, and are never refused."""

    result: Result
    is_new: bool
    kind: str = "response"
    interval: str | None = None
    level: float = 0.95

    @property
    def names(self) -> list[str]:
        return ["estimate", "low", "high"] if self.interval else ["predicted"]

    @property
    def work(self) -> Work:
        return Work(self.result.spec.threads, self.result.spec.progress)

    def selection(self, table: Table) -> Selection:
        return filter_rows(table, None if self.is_new else self.result.spec.where, fitting=False)

    def answer(self, selection: Selection) -> tuple[pd.DataFrame, list[Finding]]:
        if not len(selection):
            return pd.DataFrame(columns=self.names, index=selection.index, dtype=float), []
        target = Target.on_new(self.result, selection, strict=self.is_new)
        if self.interval:
            table, findings = interval_table(target, self.interval, self.level)
        else:
            values, findings = target.predict(self.kind)
            table = pd.DataFrame({"predicted": values}, selection.index)
        return table, findings if self.is_new else []

    def columns(self, table: Table) -> list[str]:
        """One that is missing is left for the prediction to explain."""
        names = [
            *self.result.encoding.formula.inputs,
            *filter_columns(None if self.is_new else self.result.spec.where, table),
        ]
        return list(dict.fromkeys(filter(None, map(table.find, names)))) or table.names[:1]


def predicted(request: Request, table: Partitioned) -> tuple[Any, list[Finding]]:
    """A pandas table or, for a Dask one, its like."""
    columns = request.columns(table)
    if not table.is_local:
        meta = pd.DataFrame(columns=request.names, dtype=float)
        return table.lazily(lambda part: request.answer(request.selection(part))[0], columns, meta), []  # type: ignore[attr-defined]
    return table.settled(lambda: _joined(request, table, columns), columns, request.work)


def _joined(request: Request, table: Partitioned, columns: list[str]) -> tuple[pd.DataFrame, list[Finding]]:
    """Each row is labelled with its place in the whole table."""

    def placed(selection: Selection, values: pd.DataFrame) -> tuple[int, pd.DataFrame]:
        return selection.table.n_rows, values

    tables, n_before, n_rows = [], 0, 0
    findings: list[Finding] = []
    for (n_in_part, own), noticed in _answers(request, table, columns, placed):
        tables.append(own.set_axis(own.index + n_before))
        findings, n_before = distinct_findings([*findings, *noticed]), n_before + n_in_part
        if 8 * len(request.names) * (n_rows := n_rows + len(own)) > max(memory_budget(), 1e8):
            raise table.needs_rows("A table of so many predictions", "fit.write_predictions(path) streams them. ")
    return pd.concat(tables or [pd.DataFrame(columns=request.names, dtype=float)]), findings


def by_part(
    request: Request, table: Table, finish: Callable[[Selection, pd.DataFrame], Answer]
) -> Iterator[tuple[Answer, list[Finding]]]:
    """With all the columns. What is handed on cannot be taken back, so how to read files is settled first."""
    if isinstance(table, Partitioned):
        fitted = () if request.is_new else map(table.require, request.result.encoding.formula.used)
        table.settle(list(dict.fromkeys([*request.columns(table), *fitted])), request.work)
    return _answers(request, table, table.names, finish)


def _answers(
    request: Request, table: Table, columns: list[str], finish: Callable[[Selection, pd.DataFrame], Answer]
) -> Iterator[tuple[Answer, list[Finding]]]:
    def of_part(part: Table) -> tuple[Answer, list[Finding]]:
        values, findings = request.answer(selection := request.selection(part))
        return finish(selection, values), findings

    if not isinstance(table, Partitioned):
        return iter([of_part(table)])
    return table.each(of_part, columns, request.work, 2 * len(columns))
