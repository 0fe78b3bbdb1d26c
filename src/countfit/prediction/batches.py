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
    tables, n_rows = [pd.DataFrame(columns=request.names, dtype=float)], 0
    findings: list[Finding] = []
    for own, noticed in by_part(request, table, columns, lambda selection, values: values):
        tables.append(own)
        findings = distinct_findings([*findings, *noticed])
        if 8 * len(request.names) * (n_rows := n_rows + len(own)) > max(memory_budget(), 1e8):
            raise table.needs_rows("A table of so many predictions", "fit.write_predictions(path) streams them. ")
    return pd.concat(tables, ignore_index=True), findings


def by_part(
    request: Request, table: Table, columns: list[str], finish: Callable[[Selection, pd.DataFrame], Answer]
) -> Iterator[tuple[Answer, list[Finding]]]:
    def of_part(part: Table) -> tuple[Answer, list[Finding]]:
        values, findings = request.answer(selection := request.selection(part))
        return finish(selection, values), findings

    if not isinstance(table, Partitioned):
        return iter([of_part(table)])
    spec = request.result.spec
    return table.each(of_part, columns, Work(spec.threads, spec.progress), 2 * len(columns))
