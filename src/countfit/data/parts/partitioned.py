"""A table that need not fit in memory: a question is put to each of its parts, and the answers are added."""

import math
import os
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, TypeVar

import pandas as pd

from countfit.data.columns import Column
from countfit.data.parts.joining import Piece
from countfit.data.parts.part import Gathered, Part, Picks
from countfit.data.passes import each_ahead, usable_cores
from countfit.data.progress import row_counter
from countfit.data.sums import add
from countfit.data.table import Table
from countfit.errors import CountfitError
from countfit.numerics.arrays import Array

Total = TypeVar("Total")
Pick = Callable[[Part], Array | None]

BUDGET_VARIABLE, _DEFAULT_MEGABYTES = "COUNTFIT_MEMORY_MB", 500
# A part's columns take about this much, and working on one takes a few times as much.
PART_BYTES = 12_000_000


def memory_budget() -> float:
    """The bytes that the columns of a fit may take, at eight a cell, before they are streamed."""
    text = os.environ.get(BUDGET_VARIABLE) or str(_DEFAULT_MEGABYTES)
    try:
        megabytes = float(text)
    except ValueError:
        megabytes = math.nan
    if not megabytes >= 0:
        raise CountfitError(f"{BUDGET_VARIABLE} must be a number of megabytes, such as 2000, not {text!r}.")
    return 1e6 * megabytes


def _part_rows(width: int) -> int:
    return max(PART_BYTES // (8 * max(width, 4)), 1_000)


@dataclass(frozen=True)
class Work:
    threads: int | None = None
    progress: bool | None = None


class Partitioned(Table):
    """Asked for a whole column, it gathers that as far as the budget allows."""

    # Known or estimated before any pass; None if it cannot be.
    expected_rows: int | None = None
    # What a user can give in its place for work that needs all the rows.
    alternative = "cf.read(path)"
    # Whether it may be gathered at all.
    is_local = True
    # Where gathered rows cannot fetch further columns: those that hold numbers.
    number_names: Sequence[str] = ()

    def __init__(self, names: Sequence[Any]) -> None:
        super().__init__(names, 0)
        self.n_passes = 0
        self.specimens: dict[str, Column] = {}
        # Of columns that are empty in some part, where they may be stored with any type or with none.
        self._types: dict[str, Piece] = {}
        self._whole: Table | None = None
        self._asked: set[str] = set()

    @abstractmethod
    def parts(self, columns: Sequence[str], part_rows: int) -> Iterator[Callable[[], Part]]:
        """The same parts on every call, each still to be opened. They hold at least these columns."""

    def each(
        self, function: Callable[[Part], Total], columns: Sequence[str], work: Work, width: int
    ) -> Iterator[Total]:
        """One pass. `width` sets the size of the parts, so passes that must match their rows give the same."""
        self.n_passes += 1
        threads = min(work.threads or usable_cores(), max(int(memory_budget() // (5 * PART_BYTES)), 2))

        def of_part(opened: Callable[[], Part]) -> tuple[int, Total]:
            part = opened()
            while True:
                known = dict(self._types)
                typed = Part(part.inner, part.number, part.place, known)
                try:
                    return part.n_rows, function(typed)
                except CountfitError:
                    if not self._finds_types([name for name in typed.blank if name not in known]):
                        raise

        parts, n_rows = self.parts(columns, _part_rows(width)), 0
        with row_counter(f"Pass {self.n_passes}", self.expected_rows, work.progress) as count:
            for size, result in (
                each_ahead(of_part, parts, threads, threads + 1) if threads > 1 else map(of_part, parts)
            ):
                count(size)
                n_rows += size
                yield result
        self.expected_rows = n_rows

    def _finds_types(self, names: Sequence[str]) -> bool:
        """Each from the first part that has a value."""
        for name in set(names) - self._types.keys():
            pieces = (opened().pieces([name], slice(0))[name] for opened in self.parts([name], _part_rows(1)))
            if (found := next((piece for piece in pieces if piece.has_type), None)) is not None:
                self._types[name] = found
        return any(name in self._types for name in names)

    def total(self, function: Callable[[Part], Total], columns: Sequence[str], work: Work, width: int) -> Total:
        return reduce(add, self.each(function, columns, work, width), None)

    def settled(self, attempt: Callable[[], Total], columns: Sequence[str], work: Work) -> Total:
        """Files try again where one part shows that another was misread."""
        return attempt()

    def settle(self, columns: Sequence[str], work: Work) -> None:
        """The same in advance, for a pass that cannot be repeated."""

    def gather(self, pick: Pick, columns: Sequence[str], work: Work, width: int, most_rows: float = math.inf) -> Any:
        """The rows that `pick` names in each part, as one table; None once they are more than `most_rows`."""

        def attempt() -> Table | None:
            picks, n_rows = [], 0
            for each in self.each(lambda part: part.picked(columns, pick(part)), columns, work, width):
                picks.append(each)
                if (n_rows := n_rows + len(each)) > most_rows:
                    return None
            return Gathered(self.names, picks, partial(self._fetch, work, width), self)

        return self.settled(attempt, columns, work)

    def _fetch(self, work: Work, width: int, columns: list[str], positions: list[Array | None]) -> list[Picks]:
        def attempt() -> list[Picks]:
            picks = list(self.each(lambda part: part.picked(columns, positions[part.number]), columns, work, width))
            # Joining is what shows that types differ.
            Gathered(self.names, [each.emptied() for each in picks])
            return picks

        return self.settled(attempt, columns, work)

    def held(self, columns: Sequence[str], work: Work, pick: Pick | None = None) -> Table | None:
        """These columns in memory if they fit the budget: of all the rows, or else of those that `pick` keeps."""
        if not self.is_local:
            return None
        most_rows = memory_budget() / (8 * max(len(columns), 1))
        if (self.expected_rows or 0) <= most_rows and (whole := self._all_rows(columns, work, most_rows)) is not None:
            return whole
        return None if pick is None else self.gather(pick, columns, work, len(columns), most_rows)

    def _all_rows(self, columns: Sequence[str], work: Work, most_rows: float) -> Table | None:
        return self.gather(lambda part: None, columns, work, len(columns), most_rows)

    def needs_rows(self, what: str, instead: str = "") -> CountfitError:
        if self.is_local:
            cause = f"these data are streamed, being larger than the budget of {memory_budget() / 1e6:,.0f} MB"
            remedy = f"give {self.alternative} as the data or raise {BUDGET_VARIABLE}"
        else:
            cause, remedy = "these stay in their Dask partitions", f"give {self.alternative} as the data"
        return CountfitError(
            f"{what} needs all the rows in memory, and {cause}. {instead}"
            f"{'Or, if' if instead else 'If'} memory allows, {remedy}; otherwise take fewer rows."
        )

    def prepare(self, names: Iterable[str]) -> None:
        self._asked.update(found for name in names if (found := self.find(name)) is not None)
        columns = sorted(self._asked) or self.names[:1]
        self._whole = self._whole or self.held(columns, Work())
        if self._whole is None or 8 * len(columns) * self._whole.n_rows > memory_budget():
            self._asked.clear()
            raise self.needs_rows("This")
        self._whole.prepare(columns)

    def _holding(self, *names: str) -> Table:
        self.prepare(names)
        assert self._whole is not None
        return self._whole

    @property
    def n_rows(self) -> int:
        return self._holding().n_rows

    def series(self, place: int) -> "pd.Series[Any]":
        return self._holding(self.names[place]).series(place)

    def convert(self, place: int) -> Column:
        return self._holding(self.names[place]).column(self.names[place])

    def specimen(self, name: str) -> Column:
        found = self.specimens.get(self.require(name))
        return self.column(name) if found is None else found

    def to_pandas(self) -> pd.DataFrame:
        return self._holding(*self.names).to_pandas()

    def row_name(self, position: int) -> str:
        return self._holding().row_name(position)
