"""One part of a large table, and rows picked from many parts."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from countfit.data.columns import Column, Factor, is_missing, to_series
from countfit.data.parts.joining import Piece, all_missing, joined
from countfit.data.table import Table
from countfit.errors import CountfitError
from countfit.findings import Finding
from countfit.numerics.arrays import Array


@dataclass(frozen=True)
class Place:
    """Where a part's rows stand in their file, or in a table that has none."""

    n_before: int = 0
    file: str | None = None
    # In a text file: how many lines below the part's first each row is, if some were no data.
    lines: Array | None = None

    def row_name(self, position: int) -> str:
        row = self.n_before + (position if self.lines is None else self.lines[position])
        return f"row {row}" if self.file is None else f"data row {row + 1} of {self.file}"


# Reads one part of a file.
Opener: TypeAlias = Callable[[], tuple[Table, Place]]


class Part(Table):
    is_part = True

    def __init__(
        self, inner: Table, number: int, place: Place | None, types: Mapping[str, Piece] | None = None
    ) -> None:
        """Without a `place`, rows go by the labels of their index. A column that is empty here takes its `types`."""
        self.inner, self.number, self.place, self._types = inner, number, place, types or {}
        super().__init__(inner.names, inner.n_rows)

    @property
    def description(self) -> str:
        return self.place.file if self.place and self.place.file else f"partition {self.number}"

    def series(self, place: int) -> "pd.Series[Any]":
        return self.inner.series(place)

    def convert(self, place: int) -> Column:
        column, like = self.inner.column(self.names[place]), self._types.get(self.names[place])
        return all_missing(like, self.n_rows) if like is not None and is_missing(column).all() else column

    @property
    def converted(self) -> Mapping[str, Column]:
        """The columns that have been asked for."""
        return self._columns

    @property
    def blank(self) -> list[str]:
        """Those of them that have no value here."""
        return [name for name, column in self._columns.items() if is_missing(column).all()]

    def prepare(self, names: Iterable[str]) -> None:
        self.inner.prepare(names)

    def as_written(self) -> pd.DataFrame:
        return self.inner.as_written()

    def findings(self, names: Iterable[str]) -> list[Finding]:
        return self.inner.findings(names)

    @property
    def index(self) -> "pd.Index[Any]":
        return self.inner.index

    def row_name(self, position: int) -> str:
        return self.inner.row_name(position) if self.place is None else self.place.row_name(position)

    def pieces(self, names: Iterable[str], rows: Array | slice) -> dict[str, Piece]:
        return {name: Piece.of(name, self.column(name), rows, self.description) for name in names}

    def specimens(self, names: Iterable[str]) -> dict[str, Piece] | None:
        return self.pieces(names, slice(0)) if self.n_rows else None

    def picked(self, names: Iterable[str], positions: Array | None) -> "Picks":
        pieces = self.pieces(names, slice(None) if positions is None else positions)
        return Picks(self.place or Place(), self.n_rows, positions, pieces, self.findings(pieces))


@dataclass(frozen=True)
class Picks:
    """The rows of one part at `positions`, or all of them."""

    place: Place
    n_in_part: int
    positions: Array | None
    pieces: dict[str, Piece]
    findings: list[Finding]

    def __len__(self) -> int:
        return self.n_in_part if self.positions is None else len(self.positions)

    def emptied(self) -> "Picks":
        """With only the types of its columns."""
        pieces = {name: replace(piece, values=piece.values[:0]) for name, piece in self.pieces.items()}
        return replace(self, pieces=pieces)


class Gathered(Table):
    """Rows from all the parts, in memory. `fetch` reads the same rows of further columns."""

    def __init__(
        self,
        names: Sequence[str],
        picks: list[Picks],
        fetch: Callable[[list[str], list[Array | None]], list[Picks]] | None = None,
        source: Table | None = None,
    ) -> None:
        self._ends = np.cumsum([len(each) for each in picks])
        super().__init__(names, int(self._ends[-1]) if picks else 0)
        self._picks, self._fetch, self._source = [replace(each, pieces={}) for each in picks], fetch, source
        self.origin = None if source is None else source.origin
        self._held: dict[str, Column] = {}
        self._findings: list[Finding] = []
        self._take_in(picks)

    def _take_in(self, picks: list[Picks]) -> None:
        for name in list(picks[0].pieces) if picks else ():
            # Each column's pieces are let go as it is joined, so that the table is never held twice.
            self._held[name] = joined([each.pieces.pop(name) for each in picks]).values
        self._findings += distinct_findings(finding for each in picks for finding in each.findings)

    @property
    def source(self) -> Table:
        return self._source or self

    def prepare(self, names: Iterable[str]) -> None:
        wanted = [name for name in dict.fromkeys(map(self.find, names)) if name is not None and name not in self._held]
        if wanted and self._fetch is not None:
            # Only columns that are already here can show whether a lazy table has kept its order.
            again = list(self._held)[:4] if getattr(self._source, "may_reorder", False) else []
            picks = self._fetch([*wanted, *again], [each.positions for each in self._picks])
            for name in again:
                if not _are_same(joined([each.pieces.pop(name) for each in picks]).values, self._held[name]):
                    raise changed_rows()
            self._take_in(picks)

    def convert(self, place: int) -> Column:
        self.prepare([self.names[place]])
        return self._held[self.names[place]]

    def series(self, place: int) -> "pd.Series[Any]":
        return to_series(self.convert(place)).set_axis(self.index)

    def to_pandas(self) -> pd.DataFrame:
        self.prepare(self.names)
        return super().to_pandas()

    def findings(self, names: Iterable[str]) -> list[Finding]:
        return distinct_findings(self._findings)

    @cached_property
    def index(self) -> "pd.Index[Any]":
        """Each row's place in the whole table."""
        if all(each.positions is None for each in self._picks):
            return pd.RangeIndex(self.n_rows)
        starts = np.cumsum([0, *(each.n_in_part for each in self._picks[:-1])])
        own = (np.arange(each.n_in_part) if each.positions is None else each.positions for each in self._picks)
        return pd.Index(np.concatenate([start + positions for start, positions in zip(starts, own, strict=True)]))

    def row_name(self, position: int) -> str:
        which = int(np.searchsorted(self._ends, position, side="right"))
        picks = self._picks[which]
        within = position - (self._ends[which] - len(picks))
        return picks.place.row_name(within if picks.positions is None else picks.positions[within])


def _are_same(one: Column, other: Column) -> bool:
    if isinstance(one, Factor) or isinstance(other, Factor) or one.dtype.kind != "f":
        return to_series(one).equals(to_series(other))
    return one.shape == other.shape and np.allclose(one, other, rtol=1e-6, atol=0, equal_nan=True)


def changed_rows() -> CountfitError:
    return CountfitError(
        "The data gave other rows on a later pass than on the first. Keep them as they are while they are fitted; "
        "for a lazy table, fix any seed or order, or write it to Parquet first."
    )


def distinct_findings(findings: Iterable[Finding], most: int = 12) -> list[Finding]:
    """Parts say the same things with other examples, so the start of a message stands for it. Warnings come first."""
    first: dict[str, Finding] = {}
    for finding in findings:
        first.setdefault(finding.message.partition(",")[0] + finding.severity, finding)
    return sorted(first.values(), key=lambda finding: finding.severity != "warning")[:most]
