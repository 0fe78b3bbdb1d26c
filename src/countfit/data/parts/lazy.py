"""A Polars LazyFrame and an Arrow dataset, read in batches."""

import sys
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from importlib.util import find_spec
from typing import Any

import pandas as pd

from countfit.data.frames import ArrowTable, PolarsTable
from countfit.data.parts.part import Part, Place
from countfit.data.parts.partitioned import Partitioned
from countfit.data.reading.table import refusing
from countfit.data.reading.typed import as_stored
from countfit.data.table import Table


class _Batched(Partitioned):
    """Batches come in sizes that may differ from pass to pass, so they are cut afresh."""

    description: str

    @abstractmethod
    def batches(self, columns: Sequence[str], part_rows: int) -> Iterable[Any]: ...

    @abstractmethod
    def joined(self, batches: list[Any]) -> Table: ...

    def parts(self, columns: Sequence[str], part_rows: int) -> Iterator[Callable[[], Part]]:
        def opened(number: int, batches: list[Any]) -> Part:
            return Part(self.joined(batches), number, Place(number * part_rows))

        with refusing(self.description):
            for number, batches in enumerate(_regrouped(self.batches(columns, part_rows), part_rows)):
                yield partial(opened, number, batches)


def _regrouped(batches: Iterable[Any], n_rows: int) -> Iterator[list[Any]]:
    group, room = [], n_rows
    for batch in batches:
        while len(batch):
            group.append(batch.slice(0, room))
            batch, room = batch.slice(len(group[-1])), room - len(group[-1])
            if not room:
                yield group
                group, room = [], n_rows
    if group:
        yield group


class _PolarsPart(PolarsTable):
    def as_written(self) -> pd.DataFrame:
        return as_stored(self._frame.to_arrow()) if find_spec("pyarrow") else self.to_pandas()


class _ArrowPart(ArrowTable):
    def as_written(self) -> pd.DataFrame:
        return as_stored(self._table)


class LazyFrame(_Batched):
    alternative, description = "data.collect()", "The LazyFrame"

    def __init__(self, frame: Any) -> None:
        self._frame = frame.clone()
        with refusing(self.description):
            super().__init__(frame.collect_schema().names())

    def batches(self, columns: Sequence[str], part_rows: int) -> Iterable[Any]:
        # By place, since Polars takes a name such as ^a$ or * for a pattern.
        chosen = sys.modules["polars"].nth([self.names.index(name) for name in columns])
        return self._frame.select(chosen).collect_batches(chunk_size=part_rows, maintain_order=True)

    def joined(self, batches: list[Any]) -> Table:
        return _PolarsPart(sys.modules["polars"].concat(batches, rechunk=True))


class ArrowDataset(_Batched):
    alternative, description = "data.to_table()", "The dataset"

    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset
        super().__init__(dataset.schema.names)

    def batches(self, columns: Sequence[str], part_rows: int) -> Iterable[Any]:
        arrow = sys.modules["pyarrow.dataset"]
        options = None
        if isinstance(getattr(self._dataset, "format", None), arrow.ParquetFileFormat):
            # By default a whole file is read ahead.
            options = arrow.ParquetFragmentScanOptions(pre_buffer=False, use_buffered_stream=True, buffer_size=1 << 20)
        return self._dataset.to_batches(
            columns={name: arrow.field(name) for name in columns},
            batch_size=part_rows,
            batch_readahead=1,
            fragment_readahead=1,
            fragment_scan_options=options,
            use_threads=False,
        )

    def joined(self, batches: list[Any]) -> Table:
        return _ArrowPart(sys.modules["pyarrow"].Table.from_batches(batches))
