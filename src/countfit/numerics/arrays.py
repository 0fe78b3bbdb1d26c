"""The array types that every layer passes around, and views of them."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

# One number per row, or a single number that stands for every row.
Reals: TypeAlias = Any


def adjacent_lines(arrays: dict[int, Any]) -> Iterator[tuple[slice, Array]]:
    """Runs of consecutive keys whose arrays are neighbouring rows or columns of one matrix, each as a view of them."""

    def step(line: Array) -> int:
        return line.nbytes if line.flags.c_contiguous else line.itemsize

    def place(item: tuple[int, Any]) -> Any:
        key, line = item
        if not isinstance(line, np.ndarray) or line.base is None:
            return key
        return id(line.base), line.dtype, len(line), line.strides, line.ctypes.data - key * step(line)

    for _, items in groupby(sorted(arrays.items()), place):
        (first, line), *rest = items
        if rest and rest[-1][0] == first + len(rest):
            shape, strides = (len(rest) + 1, len(line)), (step(line), *line.strides)
            yield slice(first, first + shape[0]), as_strided(line, shape, strides, writeable=False)
