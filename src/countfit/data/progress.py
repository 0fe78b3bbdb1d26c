"""A bar for long work. By default it shows in a terminal or a notebook, and only once the work has taken a second."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

Item = TypeVar("Item")


def with_progress(items: Sequence[Item], label: str, wanted: bool | None) -> Iterable[Item]:
    return _bar(wanted, iterable=items, desc=label, unit="") if _is_shown(wanted) else items


@contextmanager
def row_counter(label: str, n_rows: int | None, wanted: bool | None) -> Iterator[Callable[[int], object]]:
    """Gives the function that is told of more rows."""
    if not _is_shown(wanted):
        yield lambda more: None
        return
    with _bar(wanted, total=n_rows, desc=label, unit=" rows", unit_scale=True) as bar:
        yield bar.update


def _is_shown(wanted: bool | None) -> bool:
    is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return is_watched if wanted is None else wanted


def _bar(wanted: bool | None, **options: Any) -> Any:
    from tqdm import tqdm

    bar = tqdm(delay=1, leave=False, **options)
    if wanted:
        # Not while it is being made: Ctrl-C would then leave it half built.
        bar.delay = 0
        bar.refresh()
    return bar
