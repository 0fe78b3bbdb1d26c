"""The one exception and the one warning that countfit raises, and the phrases their messages share."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


class CountfitError(ValueError):
    """Input that cannot be fitted. The message names the column, the first rows at fault and the remedy."""


class CountfitWarning(UserWarning):
    """A finding that changes how a result should be read."""


def nearest(name: str, known: Iterable[str]) -> str | None:
    """The known name that `name` most likely stands for."""
    by_folded = {candidate.strip().casefold(): candidate for candidate in known}
    matches = get_close_matches(name.strip().casefold()[:200], by_folded, n=1)
    return by_folded[matches[0]] if matches else None


def suggest(name: str, known: Sequence[str], plural: str) -> str:
    """A sentence that offers the nearest of the `known` names, or else lists them."""
    match = nearest(name, known)
    if match is not None:
        return f"Did you mean {match!r}?"
    return f"The {plural} are {listed([repr(candidate) for candidate in known], most=12)}."


def listed(items: Sequence[str], most: int = 5) -> str:
    """`a, b and c`, cut short after `most` items."""
    if len(items) > most:
        return f"{', '.join(items[:most])} and {len(items) - most:,} more"
    if len(items) < 2:
        return "".join(items) or "none"
    return f"{', '.join(items[:-1])} and {items[-1]}"


def counted(number: float, noun: str) -> str:
    """`1 row`, `5,190 rows`."""
    return f"{number:,.0f} {noun}{'' if number == 1 else 's'}"
