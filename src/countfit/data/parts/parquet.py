"""A Parquet file in batches of rows."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from countfit.data.columns import Column, Factor
from countfit.data.frames import ArrowTable
from countfit.data.names import trimmed
from countfit.data.parts.part import Opener, Place
from countfit.data.parts.spellings import Spellings
from countfit.data.reading.cells import CellReader
from countfit.data.reading.notes import Note, as_findings
from countfit.data.reading.overrides import Overrides
from countfit.data.reading.typed import as_stored, stored_columns
from countfit.data.table import Table
from countfit.findings import Finding


class ParquetBatches:
    is_text = False

    def __init__(self, path: Path, name: str, overrides: Overrides) -> None:
        overrides.allow_only(("missing", "totals"), f"{name}, whose format is Parquet")
        self._path, self._name, self._overrides = path, name, overrides
        with self._opened() as file:
            self.n_rows = file.metadata.num_rows
            stored, self._ranges = stored_columns(file.schema_arrow, self.n_rows)
        self.names = [trimmed(name) for name in stored]
        self._stored = dict(zip(self.names, stored, strict=True))

    def _opened(self) -> Any:
        from pyarrow.parquet import ParquetFile

        # Without a buffer, whole row groups are read at once, however large they are.
        return ParquetFile(self._path, pre_buffer=False, buffer_size=1 << 20, page_checksum_verification=True)

    def pieces(self, columns: Sequence[str], part_rows: int, spellings: Spellings) -> Iterator[Opener]:
        def opened(batch: Any, n_before: int) -> tuple[Table, Place]:
            for name in self._ranges.keys() & wanted:
                own = self._ranges[name][n_before : n_before + len(batch)]
                batch = batch.append_column(name, np.arange(own.start, own.stop, own.step))
            batch = batch.rename_columns([trimmed(name) for name in batch.schema.names])
            return _Batch(batch, self._overrides), Place(n_before, self._name)

        wanted = [self._stored[name] for name in columns]
        n_before, stored = 0, [name for name in wanted if name not in self._ranges]
        with self._opened() as file:
            # Group by group, so that where the batches end does not depend on which columns are read.
            for group in range(file.num_row_groups):
                for batch in file.iter_batches(part_rows, [group], stored, use_threads=False):
                    batch.validate(full=True)
                    yield partial(opened, batch, n_before)
                    n_before += len(batch)


class _Batch(ArrowTable):
    """With its text and its codes for missing treated as in a file that is read whole."""

    def __init__(self, batch: Any, overrides: Overrides) -> None:
        super().__init__(batch)
        self._overrides, self._notes = overrides, list[Note]()

    def convert(self, place: int) -> Column:
        column, reader = (
            super().convert(place),
            CellReader(self.names[place], self._overrides, None, self._notes, False),
        )
        is_declared = isinstance(column, Factor) and column.declared
        return reader.without_missing_levels(column) if is_declared else reader.read(column, is_typed=True)  # type: ignore[arg-type]

    def as_written(self) -> pd.DataFrame:
        return as_stored(self._table)

    def findings(self, names: Iterable[str]) -> list[Finding]:
        return as_findings(self._notes)
