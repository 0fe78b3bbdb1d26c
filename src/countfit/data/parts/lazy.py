"""A Polars LazyFrame and an Arrow dataset, read in batches."""

import sys
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from countfit.data.columns import Factor
from countfit.data.frames import ArrowTable, PolarsTable
from countfit.data.parts.files import require_unchanged
from countfit.data.parts.part import Part, Place, changed_rows
from countfit.data.parts.partitioned import Partitioned, Total, Work
from countfit.data.reading.source import stamp
from countfit.data.reading.table import refusing
from countfit.data.reading.typed import as_stored
from countfit.data.sums import add
from countfit.data.table import Table
from countfit.numerics.arrays import Array

# A query that sums in single precision gives other last digits each time.
_ROUNDING = 1e-7


class _Batched(Partitioned):
    """Batches come in sizes that may differ from pass to pass, so they are cut afresh."""

    description: str
    may_reorder = True

    def __init__(self, names: Sequence[Any]) -> None:
        super().__init__(names)
        self._checksums: dict[Any, float] = {}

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

    def each(
        self, function: Callable[[Part], Total], columns: Sequence[str], work: Work, width: int
    ) -> Iterator[Total]:
        """The rows may come in another order, as after a `group_by`, but must be the same rows."""
        sums: dict[Any, Array] = {}
        for result, own in super().each(lambda part: (function(part), _checksums(part)), columns, work, width):
            sums = add(sums, own)
            yield result
        for key, (total, size, n_rows) in sums.items():
            # A part that a filter empties does not convert all its columns.
            if n_rows == self.expected_rows and abs(total - self._checksums.setdefault(key, total)) > _ROUNDING * size:
                raise changed_rows()


def _checksums(part: Part) -> dict[Any, Array]:
    """Of each column of numbers, and of its product with the next: the sum, a bound on its size, and the rows."""
    numbers = {
        name: column.astype(float, copy=False)
        for name, column in sorted(part.converted.items())
        if not isinstance(column, Factor) and column.dtype.kind in "fiu"
    }
    numbers = {
        name: x if part.inner.is_complete(name) else np.where(np.isfinite(x), x, 0) for name, x in numbers.items()
    }
    with np.errstate(all="ignore"):
        norms = {name: np.sqrt(x @ x) for name, x in numbers.items()}
        sums = {name: np.array([x.sum(), norms[name] * np.sqrt(len(x)), len(x)]) for name, x in numbers.items()}
        return sums | {
            (a, b): np.array([numbers[a] @ numbers[b], norms[a] * norms[b], part.n_rows]) for a, b in pairwise(numbers)
        }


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
        polars, mark = sys.modules["polars"], "_" * (1 + max(map(len, columns)))
        # By place, since Polars takes a name such as ^a$ or * for a pattern.
        rows = self._frame.select(polars.nth([self.names.index(name) for name in columns]))
        # When Polars panics at a damaged file, its batches just stop. Only a marked last row shows that all came.
        marked = polars.concat([each.with_columns(**{mark: each is not rows}) for each in (rows, rows.clear(1))])
        is_whole = False
        for batch in filter(len, marked.collect_batches(chunk_size=part_rows, maintain_order=True)):
            is_whole = batch[-1, mark]
            yield batch.drop(mark).head(len(batch) - is_whole)
        if not is_whole:
            raise ValueError("Polars stopped before the last row, and printed why. A file may be damaged")

    def joined(self, batches: list[Any]) -> Table:
        return _PolarsPart(sys.modules["polars"].concat(batches, rechunk=True))


class ArrowDataset(_Batched):
    alternative, description = "data.to_table()", "The dataset"

    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset
        super().__init__(dataset.schema.names)
        is_on_disk = getattr(getattr(dataset, "filesystem", None), "type_name", None) == "local"
        self._stamps = {Path(each): stamp(Path(each)) for each in (dataset.files if is_on_disk else ())}

    @property
    def paths(self) -> list[Path]:
        return list(self._stamps)

    def _require_unchanged(self) -> None:
        for path, first in self._stamps.items():
            require_unchanged(path, first, path.name)

    def batches(self, columns: Sequence[str], part_rows: int) -> Iterable[Any]:
        arrow = sys.modules["pyarrow.dataset"]
        options = None
        if isinstance(getattr(self._dataset, "format", None), arrow.ParquetFileFormat):
            # By default a whole file is read ahead.
            options = arrow.ParquetFragmentScanOptions(pre_buffer=False, use_buffered_stream=True, buffer_size=1 << 20)
        self._require_unchanged()
        for batch in self._dataset.to_batches(
            columns={name: arrow.field(name) for name in columns},
            batch_size=part_rows,
            batch_readahead=1,
            fragment_readahead=1,
            fragment_scan_options=options,
            use_threads=False,
        ):
            batch.validate(full=True)
            yield batch
        self._require_unchanged()

    def joined(self, batches: list[Any]) -> Table:
        return _ArrowPart(sys.modules["pyarrow"].Table.from_batches(batches))
