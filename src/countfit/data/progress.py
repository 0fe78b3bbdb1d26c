"""A bar for long work."""

import sys
from collections.abc import Iterable, Sequence
from typing import TypeVar

Item = TypeVar("Item")


def with_progress(items: Sequence[Item], label: str, wanted: bool | None) -> Iterable[Item]:
    """By default the bar shows in a terminal or a notebook, and only once the work has taken a second."""
    is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not (is_watched if wanted is None else wanted):
        return items
    from tqdm import tqdm

    return tqdm(items, desc=label, delay=0 if wanted else 1, leave=False, unit="")
