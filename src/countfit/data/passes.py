"""Work over row blocks on a thread pool. No other computation starts threads."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, reduce
from typing import Any, TypeVar

import numpy as np
import scipy.linalg  # noqa: F401  Its BLAS must be loaded before the libraries are listed.
from threadpoolctl import ThreadpoolController

from countfit.data.sums import add

Item = TypeVar("Item")
Total = TypeVar("Total")


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def spans(n_rows: int, block_rows: int) -> list[slice]:
    """Row blocks of nearly equal size. They depend on the data alone, never on the number of threads."""
    n_blocks = max(1, -(-n_rows // block_rows))
    size = max(1, -(-n_rows // n_blocks))
    # Products are worked out in pieces of 512 rows, and a remainder costs a call of its own.
    size += -size % 512 if size > 8192 else 0
    return [slice(start, min(start + size, n_rows)) for start in range(0, max(n_rows, 1), size)]


def each(function: Callable[[Item], Total], items: Sequence[Item], threads: int) -> Iterator[Total]:
    """`function` of each item, in order. Call it inside `numerical_work`."""
    if threads == 1 or len(items) <= 1:
        return map(function, items)
    return each_ahead(function, items, min(threads, len(items)), ahead=len(items))


def each_ahead(function: Callable[[Item], Total], items: Iterable[Item], threads: int, ahead: int) -> Iterator[Total]:
    """As `each`, with no more than `ahead` items in hand at a time."""
    pool = _pool(threads)
    waiting: deque[Future[Total]] = deque()
    try:
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) >= ahead:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def total(function: Callable[[Item], Total], items: Sequence[Item], threads: int) -> Total:
    """The sum, in the items' order. The calling thread takes its share: waking it for each result costs a tenth."""
    if threads == 1 or len(items) == 1:
        return reduce(add, map(function, items))
    waiting, ordered = iter(list(enumerate(items))), _OrderedSum()
    errors: dict[int, Exception] = {}

    def work() -> None:
        try:
            for place, item in waiting:
                ordered.add(place, function(item))
        except Exception as error:
            errors[place] = error
        finally:
            # After an error or an interrupt, the other threads start nothing new.
            deque(waiting, maxlen=0)

    with _pool(threads - 1) as pool:
        others = [pool.submit(work) for _ in range(min(threads, len(items)) - 1)]
        work()
    for other in others:
        other.result()
    if errors:
        # Every earlier item has been worked out, so this is the error that one thread would meet.
        raise errors[min(errors)]
    return ordered.total


class _OrderedSum:
    """Adds results in the order of their places, whatever order they come in."""

    def __init__(self) -> None:
        self.total: Any = None
        self._lock, self._next = threading.Lock(), 0
        self._early: dict[int, Any] = {}

    def add(self, place: int, result: Any) -> None:
        with self._lock:
            self._early[place] = result
            while self._next in self._early:
                self.total = add(self.total, self._early.pop(self._next))
                self._next += 1


def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, initializer=lambda: np.seterr(all="ignore"))


@cache
def _blas_libraries() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


class _SingleThreadedBlas:
    """Counts its holders, so that fits which overlap in the user's own threads restore the right setting."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._before: list[int] = []

    def __enter__(self) -> None:
        with self._lock:
            if self._holders == 0:
                self._before = [library.get_num_threads() for library in _blas_libraries()]
                _set_blas_threads([1] * len(self._before))
            self._holders += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._holders -= 1
            if self._holders == 0:
                _set_blas_threads(self._before)


def _set_blas_threads(counts: list[int]) -> None:
    for library, threads in zip(_blas_libraries(), counts, strict=True):
        library.set_num_threads(threads)
        # Newer versions of threadpoolctl would ignore every other thread from now on.
        if hasattr(library, "clear_controlling_thread"):
            library.clear_controlling_thread()


_SINGLE_THREADED_BLAS = _SingleThreadedBlas()


@contextmanager
def numerical_work() -> Iterator[None]:
    """The setting in which every computation runs, undone on the way out.

    BLAS keeps to one thread, since its own would fight the pool and change the order of its sums.
    Floating-point warnings are off: a trial step may overflow, and results are checked instead.
    """
    with _SINGLE_THREADED_BLAS, np.errstate(all="ignore"):
        yield
