"""Values as strict JSON, and back with their types checked."""

import math
from typing import Any, TypeVar

import numpy as np

from countfit.numerics.arrays import Array

Kind = TypeVar("Kind")

_SPELLINGS = {"NaN": math.nan, "Infinity": math.inf, "-Infinity": -math.inf}


def strict(value: Any) -> Any:
    """JSON has no NaN or infinity, so they become text."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist() if value.dtype.kind != "f" or np.isfinite(value).all() else strict(value.tolist())
    if isinstance(value, dict):
        return {str(key): strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [strict(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    return value


def loose(value: Any) -> Any:
    """The inverse of `strict`, where no text can be one of its spellings."""
    if isinstance(value, list):
        return [loose(item) for item in value]
    return _SPELLINGS.get(value, value) if isinstance(value, str) else value


def require(holds: Any, what: str) -> None:
    if not holds:
        raise ValueError(f"its {what} is not as it was saved")


def typed(value: Any, kind: type[Kind]) -> Kind:
    if type(value) is not kind:
        raise ValueError(f"it has a {type(value).__name__} where a {kind.__name__} belongs")
    return value


def real(value: Any) -> float:
    value = loose(value)
    return float(value) if type(value) is int else typed(value, float)


def reals(values: Any, length: int) -> Array:
    require(len(typed(values, list)) == length, "number of values")
    return np.fromiter(map(real, values), float, length)


def triangle(matrix: Array) -> Array:
    return matrix[np.tri(len(matrix), dtype=bool)]


def symmetric(values: Any, size: int) -> Array:
    lower = reals(values, size * (size + 1) // 2)
    matrix, is_lower = np.zeros((size, size)), np.tri(size, dtype=bool)
    matrix[is_lower] = matrix.T[is_lower] = lower
    return matrix
