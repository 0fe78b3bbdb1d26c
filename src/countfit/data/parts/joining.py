"""The pieces of one column, from several parts, as one column."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from countfit.data.columns import Column, Factor, Level, as_factor, is_missing
from countfit.errors import CountfitError

# Of a column with more levels than this, only the type is followed from part to part.
MOST_LEVELS = 100_000


class MixedTypesError(CountfitError):
    """A column holds numbers in one part and text or dates in another."""

    column: str


@dataclass(frozen=True)
class Piece:
    name: str
    values: Column
    # Where it comes from, for a message.
    origin: str
    # False where every value is missing, which a column of any type can be.
    has_type: bool = True

    @classmethod
    def of(cls, name: str, column: Column, rows: np.ndarray | slice, origin: str) -> "Piece":
        has_type = not is_missing(column[:1]).all() or not is_missing(column).all()
        values = column[rows]
        if isinstance(rows, slice):
            # A view would keep its whole part in memory.
            values = replace(values, codes=values.codes.copy()) if isinstance(values, Factor) else values.copy()
        return cls(name, values, origin, has_type)

    @property
    def kind(self) -> str:
        if isinstance(self.values, Factor):
            is_text = any(isinstance(level, str) for level in self.values.levels[:1])
            return "true or false" if self.values.is_boolean else "text" if is_text else "numbers"
        return {"M": "dates", "m": "durations"}.get(self.values.dtype.kind, "numbers")

    def __len__(self) -> int:
        return len(self.values.codes if isinstance(self.values, Factor) else self.values)

    @property
    def is_crowded(self) -> bool:
        return isinstance(self.values, Factor) and len(self.values.levels) > MOST_LEVELS

    def __add__(self, other: "Piece") -> "Piece":
        """For specimens, which have no rows."""
        return self if self.is_crowded and other.kind == self.kind else joined([self, other])


def joined(pieces: Sequence[Piece]) -> Piece:
    typed = [piece for piece in pieces if piece.has_type] or pieces[:1]
    first = typed[0]
    for other in typed:
        if other.kind != first.kind:
            error = MixedTypesError(
                f"Column {first.name!r} holds {first.kind} in {first.origin}, but {other.kind} in {other.origin}. "
                "Give it one type everywhere."
            )
            error.column = first.name
            raise error
    columns = [piece.values if piece.has_type or piece is first else all_missing(first, len(piece)) for piece in pieces]
    arrays = [column for column in columns if not isinstance(column, Factor)]
    if len(arrays) == len(columns):
        return replace(first, values=np.concatenate(arrays))
    factors = [as_factor(column) if not isinstance(column, Factor) else column for column in columns]
    levels = _all_levels(factors)
    places = {level: code for code, level in enumerate(levels)}
    codes = [
        (each if each.levels == levels else each.recoded([places[level] for level in each.levels], levels)).codes
        for each in factors
    ]
    numbers = {level: n for each in factors for level, n in zip(each.levels, each.numbers or (), strict=False)}
    behind = tuple(numbers[level] for level in levels) if levels and len(numbers) == len(levels) else None
    return replace(first, values=Factor(np.concatenate(codes), levels, any(each.declared for each in factors), behind))


def all_missing(like: Piece, n_rows: int) -> Column:
    if isinstance(like.values, Factor):
        return replace(like.values, codes=np.full(n_rows, -1, dtype=np.int8))
    if like.values.dtype.kind in "mM":
        return np.full(n_rows, "NaT", dtype=like.values.dtype)
    return np.full(n_rows, np.nan) if n_rows else like.values[:0]


def _all_levels(factors: Sequence[Factor]) -> tuple[Level, ...]:
    """Sorted, unless some part has an order of its own."""
    orders = dict.fromkeys(each.levels for each in factors)
    if len(orders) == 1:
        return factors[0].levels
    own = [order for order in orders if list(order) != sorted(order)]
    levels = tuple(dict.fromkeys(level for order in (*own, *orders) for level in order))
    return levels if own else tuple(sorted(levels))
