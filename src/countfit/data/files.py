"""CSV and Parquet files as pandas tables."""

import csv
import os
import warnings
from pathlib import Path
from typing import Any

import pandas as pd

from countfit.data.columns import ISO_DATE
from countfit.errors import CountfitError

# These mean "missing" among numbers only: in a column of text, NA may be North America.
_MISSING_NUMBER = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "."]
_TRUTH_VALUES = {"TRUE": True, "True": True, "FALSE": False, "False": False}


def read_file(path: str | os.PathLike[str]) -> pd.DataFrame:
    # A Path, unlike text, is never taken for a URL by pandas.
    file = Path(path).expanduser()
    try:
        if not file.is_file():
            raise CountfitError(f"There is no file {str(path)!r}. Check the path, which starts from {Path.cwd()}.")
        return _read_parquet(file) if file.suffix.lower() in (".parquet", ".pq") else _read_csv(file)
    except CountfitError:
        raise
    except UnicodeDecodeError:
        raise CountfitError(f"{file.name} is not UTF-8 text. Save it as CSV in UTF-8, or as Parquet.") from None
    except (OSError, ValueError, EOFError, csv.Error) as error:
        raise CountfitError(f"{file.name} cannot be read as a table: {str(error).strip()}") from None


def _read_parquet(file: Path) -> pd.DataFrame:
    try:
        frame = pd.read_parquet(file, engine="pyarrow")
        # A named index is a column to anyone who did not write the file.
        return frame.reset_index(drop=not all(frame.index.names), allow_duplicates=True)
    except ImportError:
        raise CountfitError("Reading Parquet needs pyarrow. Install it with: pip install pyarrow") from None


def _read_csv(file: Path) -> pd.DataFrame:
    options: dict[str, Any] = {"keep_default_na": False, "index_col": False, "low_memory": False}
    with warnings.catch_warnings():
        warnings.simplefilter("error", pd.errors.ParserWarning)
        try:
            frame = pd.read_csv(file, na_values=[""], **options)
        except pd.errors.ParserWarning:
            raise ValueError("its rows have more fields than its first line has names") from None
    # pandas renames a repeated name to `x.1`, and a formula would silently take the first.
    header = pd.read_csv(file, header=None, nrows=1, dtype=str, **options).iloc[0]
    if len(header) == 1 and any(mark in header.iloc[0] for mark in ";\t|"):
        raise ValueError("its columns are not separated by commas. Save it as comma-separated text.")
    for name in frame.select_dtypes("str"):
        frame[name] = _without_missing_marks(frame[name])
    frame.columns = [written or given for written, given in zip(header, frame.columns, strict=True)]
    return frame


def _without_missing_marks(text: "pd.Series[Any]") -> "pd.Series[Any]":
    """The column as numbers, dates or truth values, if that is all it holds beside spellings of "missing"."""
    stripped = text.str.strip()
    values = stripped.mask(stripped.isin(_MISSING_NUMBER))
    try:
        first = values.dropna().head(1).tolist()
        if first and ISO_DATE.match(first[0]):
            return pd.to_datetime(values, format="ISO8601")
        return pd.to_numeric(values)
    except ValueError:
        return values.map(_TRUTH_VALUES).astype("boolean") if values.dropna().isin(_TRUTH_VALUES).all() else text
