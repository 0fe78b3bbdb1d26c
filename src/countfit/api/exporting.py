"""Rows with their predictions, as CSV or Parquet, written a part at a time."""

import bz2
import gzip
import lzma
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Any

import pandas as pd

from countfit.data.parts.part import distinct_findings
from countfit.data.parts.partitioned import Partitioned
from countfit.data.table import Selection, Table
from countfit.errors import CountfitError
from countfit.findings import Finding
from countfit.prediction.batches import Request, by_part
from countfit.present.formats import rows_as_csv, with_added
from countfit.writing import as_path, atomically, file_identity

_PACKERS: dict[str, Callable[[IO[bytes]], Any]] = {
    # Left to itself, gzip would record the draft's name as the one to unpack to.
    ".gz": lambda file: gzip.GzipFile("", "wb", fileobj=file),
    ".bz2": lambda file: bz2.BZ2File(file, "wb"),
    ".xz": lambda file: lzma.LZMAFile(file, "wb"),  # noqa: SIM115  The caller closes it.
}


def write_predictions(request: Request, table: Table, path: Any) -> tuple[Path, list[Finding]]:
    if isinstance(table, Partitioned) and not table.is_local:
        raise CountfitError(
            "The predictions of a Dask table stay on its workers. Write them from there, as in "
            'data.assign(predicted=fit.predict(data)).to_parquet("folder").'
        )
    if file_identity(path) in map(file_identity, table.paths):
        raise CountfitError(f"{str(path)!r} holds the data, which the predictions would replace. Choose another file.")
    # Held for a fit are only some of its columns, and as they were understood, not as they are written.
    table = table.source
    suffix = as_path(path).suffix.lower()
    with atomically(path) as file, _PACKERS.get(suffix, nullcontext)(file) as out:
        findings = (_as_parquet if suffix in (".parquet", ".pq") else write_csv)(request, table, out)
    return as_path(path), findings


def write_csv(request: Request, table: Table, file: IO[bytes]) -> list[Finding]:
    def as_text(selection: Selection, values: pd.DataFrame) -> tuple[str, str]:
        rows, added = _rows(selection), _added(values)
        header = rows_as_csv(rows.iloc[:0], dict.fromkeys(added, ()))
        return header, rows_as_csv(rows, added).removeprefix(header)

    findings: list[Finding] = []
    for place, (header, body) in enumerate(_noting(by_part(request, table, as_text), findings)):
        file.write((body if place else header + body).encode(errors="backslashreplace"))
    return findings


def _as_parquet(request: Request, table: Table, file: IO[bytes]) -> list[Finding]:
    if not find_spec("pyarrow"):
        raise CountfitError("Writing Parquet needs pyarrow. Install it with: pip install pyarrow")
    from countfit.data.parts.output import ParquetOutput

    def as_arrow(selection: Selection, values: pd.DataFrame) -> Any:
        return ParquetOutput.part(with_added(_rows(selection), _added(values)))

    findings: list[Finding] = []
    ParquetOutput(file).write(lambda: _noting(by_part(request, table, as_arrow), findings))
    return findings


def _rows(selection: Selection) -> pd.DataFrame:
    rows = selection.table.as_written()
    return rows if selection.positions is None else rows.iloc[selection.positions]


def _added(values: pd.DataFrame) -> dict[str, Any]:
    return {"predicted" if name == "estimate" else name: values[name].to_numpy() for name in values}


def _noting(answers: Iterator[tuple[Any, list[Finding]]], findings: list[Finding]) -> Iterator[Any]:
    answer = None
    for answer, noticed in answers:
        findings[:] = distinct_findings([*findings, *noticed])
        yield answer
    if answer is None:
        raise CountfitError("The table has no rows, so there is nothing to predict.")
