"""`cf.read` and `cf.scan`."""

import os
import warnings
from collections.abc import Sequence
from typing import Any

import pandas as pd

from countfit.data.parts.files import table_at
from countfit.data.reading.notes import ATTRIBUTE, as_findings
from countfit.data.reading.overrides import make_overrides
from countfit.data.reading.table import FileTable
from countfit.data.table import Table
from countfit.errors import CountfitWarning
from countfit.writing import as_path


def read(
    path: Any,
    *,
    sheet: str | int | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header: int | None = None,
    missing: str | float | Sequence[str | float] | None = None,
    dates: str | None = None,
    totals: str | None = None,
    **unknown: Any,
) -> pd.DataFrame:
    """Read a table from a CSV, TSV, Excel, Parquet, Arrow, Stata or SPSS file, compressed or not.

    Whatever is not given is detected. ``table.attrs["countfit"]`` records what was decided, and a fit of
    the table reports it.

    Parameters
    ----------
    path
        A path, or a file opened in binary mode. The files of a folder or a pattern are joined.
    sheet
        The sheet of a workbook, by name or by number from 1.
    sep
        The sign between the columns of a text file, such as ``";"`` or ``"tab"``.
    decimal
        ``"."`` or ``","``. The other then marks thousands.
    encoding
        Of a text, Stata or SPSS file, such as ``"cp1250"``.
    header
        The row that holds the names, counted from 1 as a spreadsheet does.
    missing
        Further spellings of a missing value, such as ``["unknown", -99]``. They apply to every column.
    dates
        ``"dmy"`` or ``"mdy"``: the order in dates such as 01/02/2024.
    totals
        ``"keep"`` reads every row as data. ``"drop"`` also leaves out rows that are only labelled as totals.

    Raises
    ------
    CountfitError
        If the file is damaged or ambiguous, or an option cannot apply to it.
    """
    overrides = make_overrides(
        sheet=sheet,
        sep=sep,
        decimal=decimal,
        encoding=encoding,
        header=header,
        missing=missing,
        dates=dates,
        totals=totals,
        **unknown,
    )
    table = (
        table_at(path, overrides, may_stream=False)
        if isinstance(path, str | os.PathLike)
        else FileTable(path, overrides)
    )
    if isinstance(table, FileTable):
        frame = table.to_pandas()
        frame.attrs = {ATTRIBUTE: table.describe()}
    else:
        frame = table.everything()
    for finding in as_findings(frame.attrs[ATTRIBUTE]["notes"]):
        if finding.severity == "warning":
            warnings.warn(str(finding), CountfitWarning, stacklevel=2)
    return frame


def scan(path: Any, **overrides: Any) -> Table:
    """A file, folder or pattern with the overrides of `read`, to give as data. It is streamed if it is large."""
    return table_at(as_path(path), make_overrides(**overrides))
