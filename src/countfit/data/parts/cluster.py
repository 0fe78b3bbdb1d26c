"""A Dask DataFrame. Questions go out to its partitions, and only sums come back."""

import io
import math
import pickle
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import cloudpickle
import dask
import numpy as np
import pandas as pd

from countfit.data.frames import PandasTable
from countfit.data.parts.joining import Piece
from countfit.data.parts.part import Gathered, Part, Picks
from countfit.data.parts.partitioned import Partitioned, Pick, Total, Work
from countfit.data.passes import numerical_work
from countfit.data.progress import row_counter
from countfit.data.reading.table import refusing
from countfit.data.sums import Collected, add
from countfit.data.table import Table
from countfit.errors import CountfitError

_DESCRIPTION = "The Dask data"
# Sums are added in groups of this many, on the workers, until no more than that are left.
_FAN_IN = 16
# A block's arrays fit in the first. The second is small enough to be taken from the heap.
_ROOM_BYTES, _PIECE_BYTES = 24_000_000, 120_000
_heap = threading.local()


class DaskTable(Partitioned):
    alternative, is_local = "data.compute()", False

    def __init__(self, frame: Any) -> None:
        self._frame = frame
        self._tasks: dict[tuple[str, ...], list[Any]] = {}
        self.index_names = [frame.index.name]
        super().__init__(list(frame.columns))
        self.number_names = [name for name, dtype in zip(self.names, frame.dtypes, strict=True) if dtype.kind in "fiu"]

    def parts(self, columns: Sequence[str], part_rows: int) -> Iterator[Callable[[], Part]]:
        raise self.needs_rows("This")

    def partitions(self, columns: Sequence[str]) -> list[Any]:
        if (key := tuple(columns)) not in self._tasks:
            labels = [self._frame.columns[self.names.index(name)] for name in columns]
            self._tasks[key] = self._frame[labels].to_delayed()
        return self._tasks[key]

    def total(self, function: Callable[[Part], Total], columns: Sequence[str], work: Work, width: int) -> Total:
        try:
            return self._total(function, columns, work)
        except CountfitError:
            # A column of objects has no type in a partition where it is empty.
            if not (unknown := [name for name in columns if name not in (*self.number_names, *self._types)]):
                raise
        found = self._total(lambda part: part.specimens(unknown), unknown, work)
        self._types |= found or {}
        return self._total(function, columns, work)

    def _total(self, function: Callable[[Part], Total], columns: Sequence[str], work: Work) -> Total:
        with refusing(_DESCRIPTION):
            sums = self._sums(function, columns)
            with row_counter(f"Pass {self.n_passes}", self.expected_rows, work.progress) as count:
                self.expected_rows, result = reduce(add, _computed(sums, count))
        return result

    def gather(self, pick: Pick, columns: Sequence[str], work: Work, width: int, most_rows: float = math.inf) -> Any:
        """The rows meet on one worker, and stay there."""
        with refusing(_DESCRIPTION):
            picks = self._sums(lambda part: Collected((part.picked(columns, pick(part)),)), columns)
            return _OnWorker(columns, dask.delayed(_gathered)(list(columns), *picks).persist())

    def _sums(self, function: Callable[[Part], Any], columns: Sequence[str]) -> list[Any]:
        self.n_passes += 1
        question = dask.delayed(_shipped(function, self._types), traverse=False, pure=False)
        sums = [dask.delayed(_answer)(question, each, number) for number, each in enumerate(self.partitions(columns))]
        while len(sums) > _FAN_IN:
            sums = [dask.delayed(_sum)(*sums[start : start + _FAN_IN]) for start in range(0, len(sums), _FAN_IN)]
        return sums

    def lazily(self, function: Callable[[Part], Any], columns: Sequence[str], meta: Any) -> Any:
        """A Dask column or table, with `function` of each partition."""
        labels = [self._frame.columns[self.names.index(name)] for name in columns]
        return self._frame[labels].map_partitions(partial(_mapped, _shipped(function, self._types)), meta=meta)


class _OnWorker(DaskTable):
    def __init__(self, names: Sequence[str], task: Any) -> None:
        Partitioned.__init__(self, names)
        self._task = task

    def partitions(self, columns: Sequence[str]) -> list[Any]:
        return [self._task]


class _Shipper(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, thing: Any) -> Any:
        """A question refers to its model, and so to the whole frame, which the partitions have no use for."""
        return (type(None), ()) if isinstance(thing, DaskTable) else super().reducer_override(thing)


def _shipped(function: Callable[[Part], Any], types: dict[str, Piece]) -> bytes:
    out = io.BytesIO()
    _Shipper(out).dump((function, types))
    return out.getvalue()


def _answer(question: bytes, partition: pd.DataFrame | Table, number: int) -> list[Any]:
    function, types = pickle.loads(question)
    part = Part(partition if isinstance(partition, Table) else PandasTable(partition), number, None, types)
    _make_room()
    with numerical_work():
        return [part.n_rows, function(part)]


def _make_room() -> None:
    """Dask sets its workers' allocator to hand freed memory back to the system at once, so each array of each block
    would fault its pages in anew, which triples the time of a pass. A gap in the heap, held open by one small piece
    above it, is reused instead."""
    pieces = [np.empty(_PIECE_BYTES, np.uint8) for _ in range(_ROOM_BYTES // _PIECE_BYTES)]
    _heap.lid = max(pieces, key=lambda piece: piece.__array_interface__["data"][0])


def _mapped(question: bytes, partition: pd.DataFrame) -> Any:
    return _answer(question, partition, 0)[1]


def _sum(*sums: Any) -> Any:
    return reduce(add, sums)


def _gathered(names: list[str], *sums: Any) -> Table:
    picks: Collected[Picks] = reduce(add, sums)[1]
    # Joining empties the picks, and Dask may need these again.
    return Gathered(names, [replace(each, pieces=dict(each.pieces)) for each in picks.items])


def _computed(sums: list[Any], count: Callable[[int], object]) -> Sequence[Any]:
    """On the user's cluster if there is one, and else by Dask's own default."""
    distributed = sys.modules.get("distributed")
    client = getattr(dask.base.get_scheduler(collections=sums), "__self__", None)
    if distributed is None or not isinstance(client, distributed.Client):
        results = dask.compute(*sums)
        count(sum(n_rows for n_rows, _ in results))
        return results
    futures, by_key = client.compute(sums), {}
    try:
        for future, result in distributed.as_completed(futures, with_results=True):
            by_key[future.key] = result
            count(result[0])
    finally:
        client.cancel(futures)
    return [by_key[future.key] for future in futures]
