"""Which areas border on which, from any of the forms that people hold it in; and places on the globe."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from countfit.data.table import Selection
from countfit.errors import CountfitError, suggest
from countfit.numerics.arrays import Array

EARTH_RADIUS = 6371.0
_FORMS = (
    "neighbours must be a list with each row's neighbours as row numbers from 0, a dict from each area's name to "
    "those of its neighbours, a square matrix, a table with the areas as its index and columns, or a libpysal object"
)


@dataclass(frozen=True, repr=False, eq=False)
class Neighbours:
    # A SciPy CSR array with a positive entry where the column's area is a neighbour of the row's.
    weights: Any
    # In the order of the rows; None where areas are known by their row numbers.
    names: tuple[Any, ...] | None = None

    def __len__(self) -> int:
        return int(self.weights.shape[0])

    @property
    def adjacency(self) -> Any:
        """For a spatial effect: symmetric, with a 1 wherever either area names the other."""
        weights = self.weights
        if not weights.nnz:
            raise CountfitError(
                "No area of the map has a neighbour. Check the map, or use a random effect, (1 | area)."
            )
        # Standardising by row leaves all the weights of a row equal, and says nothing more than 1s would.
        rows = np.repeat(np.arange(len(self)), np.diff(weights.indptr))
        if len(uneven := rows[~np.isclose(weights.data, weights.data[weights.indptr[rows]], atol=0)]):
            raise CountfitError(
                f"In neighbours, {_area(int(uneven[0]), self.names)} gives its neighbours unequal weights, but a "
                "spatial effect treats them all alike. Give 1 for each link to keep, and 0 for the rest."
            )
        return ((weights + weights.T) > 0).astype(float)

    @property
    def islands(self) -> Array:
        """A mask of the areas that have no neighbour, and are nobody's."""
        return self.weights.sum(axis=0) + self.weights.sum(axis=1) == 0

    def to_lists(self) -> list[list[int]]:
        return [row.tolist() for row in np.split(self.weights.indices, self.weights.indptr[1:-1])]

    def __repr__(self) -> str:
        return (
            f"Neighbours of {len(self):,} areas: {self.weights.nnz / len(self):.1f} each on average, and "
            f"{np.count_nonzero(self.islands):,} with none"
        )


def read_neighbours(given: Any) -> Neighbours:
    from scipy import sparse  # Fits without places should not wait for its import.

    if isinstance(given, Neighbours):
        return given
    names = None
    if isinstance(given, Mapping):
        names, matrix = tuple(given), _from_lists(list(given.values()), list(given))
    elif isinstance(given, pd.DataFrame) and given.index.is_unique and given.index.equals(given.columns):
        names, matrix = tuple(given.index.tolist()), given.apply(pd.to_numeric, errors="coerce").to_numpy(float)
    elif sparse.issparse(given) or _is_dense_matrix(given):
        matrix = given
    elif sparse.issparse(getattr(given, "sparse", None)):
        # libpysal's W calls the order of its areas id_order, and its Graph unique_ids.
        order = given.id_order if hasattr(given, "id_order") else getattr(given, "unique_ids", None)
        names, matrix = None if order is None else tuple(pd.Index(order).tolist()), given.sparse
    elif pd.api.types.is_list_like(given, allow_sets=False) and not isinstance(given, pd.DataFrame):
        matrix = _from_lists(list(given), None)
    else:
        raise CountfitError(f"{_FORMS}, not a {type(given).__name__}.")

    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not matrix.shape[0]:
        raise CountfitError(f"neighbours must have a row and a column for each area, but its shape is {matrix.shape}.")
    weights = sparse.csr_array(matrix, dtype=float, copy=True)
    weights.sum_duplicates()
    weights.eliminate_zeros()
    if not (np.isfinite(weights.data) & (weights.data > 0)).all():
        raise CountfitError("neighbours has a weight that is negative, missing or infinite. Use 0 for no link.")
    if len(selfish := np.flatnonzero(weights.diagonal())):
        raise CountfitError(
            f"In neighbours, {_area(int(selfish[0]), names)} is its own neighbour. Take such links out"
            f"{'' if names else ', and check that the row numbers count from 0'}."
        )
    return Neighbours(weights, names)


def _is_dense_matrix(given: Any) -> bool:
    """A square array of row numbers would have to list every area as its own neighbour."""
    return isinstance(given, np.ndarray) and given.ndim == 2 and len(given) == given.shape[1] and given.dtype != object


def _area(place: int, names: Any) -> str:
    return f"row {place}" if names is None else repr(names[place])


def _from_lists(lists: list[Any], names: list[Any] | None) -> Any:
    from scipy import sparse

    n = len(lists)
    for place, members in enumerate(lists):
        if not pd.api.types.is_list_like(members) or isinstance(members, Mapping):
            raise CountfitError(f"{_FORMS}, but {_area(place, names)} has {members!r:.60}. An island has [].")
    lists = [list(members) for members in lists]
    rows, listed = np.repeat(np.arange(n), list(map(len, lists))), list(chain.from_iterable(lists))
    place_of: dict[Any, int] = {name: place for place, name in enumerate(range(n) if names is None else names)}
    try:
        columns = np.array([place_of.get(member, -1) for member in listed], dtype=np.intp)
    except TypeError:
        raise CountfitError(f"{_FORMS}, with no lists within those lists.") from None
    if len(unknown := np.flatnonzero(columns < 0)):
        member = listed[unknown[0]]
        member = member.item() if isinstance(member, np.generic) else member
        remedy = f"Row numbers run from 0 to {n - 1:,}; if yours count from 1, as R's do, subtract 1."
        if names is not None:
            remedy = f"Give every area an entry of its own. {suggest(str(member), list(map(str, names)), 'areas')}"
        raise CountfitError(
            f"In neighbours, {_area(int(rows[unknown[0]]), names)} names {member!r:.60}, which is no area. {remedy}"
        )
    if names is None and n > 2 and len(listed) == n * n and columns.max() <= 1:
        return np.array(lists, dtype=float)
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=(n, n)) > 0


def on_globe(latitude: Array, longitude: Array, rows: Selection) -> Array:
    """Points in space, in km from the earth's centre, where neither the date line nor a pole is special."""
    for name, degrees, low, high in (("latitude", latitude, -90, 90), ("longitude", longitude, -180, 360)):
        if not isinstance(degrees, np.ndarray) or degrees.dtype.kind not in "fiu":
            raise CountfitError(f"The {name} must hold numbers, in decimal degrees such as -33.87.")
        if (broken := ~((degrees >= low) & (degrees <= high))).any():
            raise CountfitError(
                f"The {name} must lie between {low} and {high} degrees, but does not in "
                f"{rows.cite(broken, degrees)}.\nGive the latitude first and the longitude second, in degrees."
            )
    north, east = np.radians(latitude, dtype=float), np.radians(longitude, dtype=float)
    return EARTH_RADIUS * np.column_stack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)])


def chord(distance: float) -> float:
    """The straight line under a great-circle distance, with a micrometre to spare for rounding."""
    return float(2 * EARTH_RADIUS * np.sin(min(distance / (2 * EARTH_RADIUS), np.pi / 2))) + 1e-9
