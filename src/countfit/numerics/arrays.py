"""Names for the array types that every layer passes around."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

# One number per row, or a single number that stands for every row.
Reals: TypeAlias = Any
