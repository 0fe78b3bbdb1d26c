"""Work over row blocks on a thread pool. This is the only module that knows of threads."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import numpy as np
import scipy.linalg  # noqa: F401  Its BLAS must be loaded before the libraries are listed.
from threadpoolctl import ThreadpoolController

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
    return [slice(start, min(start + size, n_rows)) for start in range(0, max(n_rows, 1), size)]


def each(function: Callable[[Item], Total], items: Sequence[Item], threads: int) -> Iterator[Total]:
    """`function` of each item, in order. Call it inside `numerical_work`."""
    if threads == 1 or len(items) <= 1:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(min(threads, len(items)), initializer=lambda: np.seterr(all="ignore"))
    try:
        yield from pool.map(function, items)
    finally:
        pool.shutdown(cancel_futures=True)


def total(function: Callable[[Item], Total], items: Sequence[Item], threads: int) -> Total:
    """The sum of numbers, arrays, or nested lists and dicts of them, added in the items' order."""
    if len(items) == 1:
        return function(items[0])
    results = each(function, items, threads)
    result = next(results)
    for more in results:
        result = _add(result, more)
    return result


def _add(left: Any, right: Any) -> Any:
    if isinstance(left, dict):
        return {key: _add(value, right[key]) for key, value in left.items()}
    if isinstance(left, list | tuple):
        return [_add(first, second) for first, second in zip(left, right, strict=True)]
    return left + right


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
                for library in _blas_libraries():
                    library.set_num_threads(1)
            self._holders += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._holders -= 1
            if self._holders == 0:
                for library, threads in zip(_blas_libraries(), self._before, strict=True):
                    library.set_num_threads(threads)


_SINGLE_THREADED_BLAS = _SingleThreadedBlas()


@contextmanager
def numerical_work() -> Iterator[None]:
    """The setting in which every computation runs, undone on the way out.

    BLAS keeps to one thread, since its own would fight the pool and change the order of its sums.
    Floating-point warnings are off: a trial step may overflow, and results are checked instead.
    """
    with _SINGLE_THREADED_BLAS, np.errstate(all="ignore"):
        yield
