"""Formats that store each column's type: Parquet, Arrow, Stata and SPSS."""

import io
from collections import Counter
from collections.abc import Sequence
from typing import IO, Any

import numpy as np
import pandas as pd

from countfit.data.columns import Factor, arrow_series, level_name
from countfit.data.names import trimmed
from countfit.data.reading.grid import Cells, Grid
from countfit.data.reading.notes import note, quoted
from countfit.data.reading.overrides import Overrides, how_to_say
from countfit.errors import CountfitError, listed

MAX_CELLS = 2_000_000_000


class ArrowGrid(Grid):
    def __init__(self, file: IO[bytes], format: str) -> None:
        super().__init__()
        try:
            import pyarrow.ipc
            import pyarrow.parquet
        except ImportError:
            raise CountfitError(f"Reading {format} needs pyarrow. Install it with: pip install pyarrow") from None
        self._parquet = self._table = None
        if format == "Parquet":
            self._parquet = pyarrow.parquet.ParquetFile(file)
            schema, self._n_rows = self._parquet.schema_arrow, self._parquet.metadata.num_rows
        else:
            is_stream = file.read(6) != b"ARROW1"
            file.seek(0)
            self._table = (pyarrow.ipc.open_stream if is_stream else pyarrow.ipc.open_file)(file).read_all()
            # Damaged offsets would otherwise crash the process when they are followed.
            self._table.validate(full=True)
            schema, self._n_rows = self._table.schema, self._table.num_rows
        self._stored, self._ranges = stored_columns(schema, self._n_rows)
        self.names = [trimmed(name) for name in self._stored]

    def read(self, places: Sequence[int]) -> dict[int, Cells]:
        if self._n_rows * len(places) > MAX_CELLS:
            raise ValueError(f"the columns needed hold more than the limit of {MAX_CELLS:,} cells")
        wanted = {self._stored[place] for place in places} - self._ranges.keys()
        table: Any = self._table if self._parquet is None else self._parquet.read(sorted(wanted))
        columns: dict[int, Cells] = {}
        for place in places:
            name = self._stored[place]
            if name in wanted:
                at = table.schema.get_all_field_indices(name)[self._stored[:place].count(name)]
                columns[place] = arrow_series(table.column(at))
            else:
                columns[place] = np.arange((own := self._ranges[name]).start, own.stop, own.step)
        return columns

    def as_written(self) -> pd.DataFrame:
        table: Any = self._table if self._parquet is None else self._parquet.read()
        frame = as_stored(table.select([at for at, name in enumerate(table.schema.names) if name in self._stored]))
        ranges = self.read(range(frame.shape[1], len(self.names)))
        return pd.concat([frame, pd.DataFrame(ranges)], axis=1).set_axis(self.names, axis=1)


def stored_columns(schema: Any, n_rows: int) -> tuple[list[str], dict[str, range]]:
    """The names, with pandas' index if it has one, and the values of an index that is stored as its two ends."""
    names = [name for name in schema.names if not name.startswith(("__index_level_", "__null_dask_"))]
    indexes = [each for each in (schema.pandas_metadata or {}).get("index_columns", []) if isinstance(each, dict)]
    ranges = {str(each["name"]): range(each["start"], each["stop"], each["step"]) for each in indexes if each["name"]}
    # Arrow keeps the ends when it filters rows, and they then describe another table.
    ranges = {name: values for name, values in ranges.items() if name not in names and len(values) == n_rows}
    return [*names, *ranges], ranges


def as_stored(table: Any) -> pd.DataFrame:
    """An Arrow table with the types that pandas would change: one gap makes floats of identifiers, and rounds them."""
    from pyarrow import types

    exact = (types.is_integer, types.is_boolean, types.is_decimal, types.is_date, types.is_nested)
    return table.to_pandas(
        ignore_metadata=True,
        types_mapper=lambda kind: pd.ArrowDtype(kind) if any(test(kind) for test in exact) else None,
    )


class LabelledGrid(Grid):
    """Stata and SPSS, whose numbers may carry labels. What they declare as missing is missing."""

    def __init__(self, content: bytes, format: str, overrides: Overrides) -> None:
        super().__init__()
        import pyreadstat

        self._content, self._overrides = content, overrides
        self._reader: Any = pyreadstat.read_dta if format == "Stata" else pyreadstat.read_sav
        self._about = self._call(metadataonly=True)[1]
        self.names = list(self._about.column_names)
        self.decisions["encoding"] = overrides.encoding or self._about.file_encoding

    def read(self, places: Sequence[int]) -> dict[int, Cells]:
        if (self._about.number_rows or 0) * len(places) > MAX_CELLS:
            raise ValueError(f"the columns needed hold more than the limit of {MAX_CELLS:,} cells")
        frame = self._call(usecols=[self.names[place] for place in places], dates_as_pandas_datetime=True)[0]
        return {place: self._column(self.names[place], frame[self.names[place]]) for place in places}

    def _call(self, **options: Any) -> Any:
        return self._reader(io.BytesIO(self._content), encoding=self._overrides.encoding, **options)

    def _column(self, name: str, series: "pd.Series[Any]") -> Cells:
        stored_as = self._about.readstat_variable_types[name]
        labels = self._about.variable_value_labels.get(name, {})
        if stored_as == "string":
            return series.map(lambda code: labels.get(code, code)) if labels else series
        if series.dtype.kind == "M" or pd.api.types.infer_dtype(series) in ("date", "time", "datetime"):
            return series
        # Single precision stays so, or 0.1 would no longer equal the 0.1 of a filter.
        values = series.to_numpy(np.float32 if stored_as == "float" else float, na_value=np.nan)
        codes, distinct = pd.factorize(values, sort=True)
        absent = set(self._overrides.missing or ())
        kept = [code for code in distinct.tolist() if absent.isdisjoint([level_name(code), labels.get(code)])]
        labelled = {code: trimmed(labels[code]) for code in kept if code in labels}
        if labelled and len(labelled) == len(kept):
            uses = Counter(labelled.values())
            levels = [text if uses[text] == 1 else f"{text} ({level_name(code)})" for code, text in labelled.items()]
            places = {code: place for place, code in enumerate(kept)}
            new_codes = [places.get(code, -1) for code in distinct.tolist()]
            return Factor(np.append(new_codes, -1)[codes], tuple(levels), numbers=tuple(kept))
        if labelled:
            self._note_some_labels(name, labelled, kept)
        return values if len(kept) == len(distinct) else np.where(np.isin(values, kept), values, np.nan)

    def _note_some_labels(self, name: str, labelled: dict[float, str], values: list[float]) -> None:
        """A label on a code below zero, or far above the other values, usually says why there is no answer."""
        top = max(value for value in values if value not in labelled)
        outlying = [code for code in labelled if code < 0 or code > top + 1]
        shown = listed([f"{level_name(code)} ({quoted(text)})" for code, text in labelled.items()])
        message = f"Column {name!r} was read as numbers, since it has labels only for {shown}."
        if outlying:
            message += f" If that means missing, say so with {how_to_say('missing', level_name(outlying[0]))}."
        self.notes.append(note(message, name, warn=bool(outlying)))
