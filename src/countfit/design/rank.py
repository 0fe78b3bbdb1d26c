"""Find the collinear columns, and a well-conditioned basis for the rest.

X'X squares the condition of X, so it cannot tell a column that is nearly collinear from one that is.
It can tell which columns are in doubt. Each of those is replaced by its residual on the earlier ones,
computed row by row, and the next pass measures that residual directly. Ordinary designs need one look.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from countfit.design.coordinates import Coordinates
from countfit.design.design import Design
from countfit.numerics.arrays import Array
from countfit.numerics.linalg import cholesky, solve_factored, strong_columns

# A column that keeps less than this share of its sum of squares is in doubt.
WEAK = 1e-7
# A column is collinear where less than this share of its length is left.
_COLLINEAR = 2e-8
_ROUNDING = 64 * np.finfo(float).eps

# X'WX of a design, and the sum of the weights.
Gram = Callable[[Design], tuple[Array, float]]


def is_well_conditioned(gram: Array) -> bool:
    return not gram.size or cholesky(gram, WEAK) is not None


def find_basis(design: Design, gram_of: Gram, *, may_drop: bool = True) -> Coordinates:
    """With `may_drop` the weights must be 0 or 1; without, any weights serve and no column is lost."""
    coordinates = settled = design.coordinates
    n_columns = len(coordinates.centres)
    lengths = np.ones(n_columns)
    for attempt in range(6):
        gram, n_rows = gram_of(design)
        kept, squares = coordinates.kept, gram.diagonal()
        if not may_drop and not (np.isfinite(gram).all() and (squares > 0).all()):
            return settled
        if attempt == 0:
            lengths[kept] = np.sqrt(squares)
            # A replaced column's own length is not at hand, and its reach is near enough.
            for column in coordinates.replaced:
                lengths[column] = coordinates.column_reach[column] * np.sqrt(n_rows) / 3
        vectors = dict(coordinates.replaced)
        reach = coordinates.basis_reach.copy()
        reach[list(vectors)] = 3 * np.sqrt(squares[np.searchsorted(kept, list(vectors))] / max(n_rows, 1e-300))

        floors = _ROUNDING * np.abs(coordinates.centres) * np.sqrt(n_rows)
        raw_lengths = lengths + np.abs(coordinates.centres) * np.sqrt(n_rows)
        for column, vector in vectors.items():
            floors[column] = max(_COLLINEAR * lengths[column], _ROUNDING * (np.abs(vector) @ raw_lengths))
        is_null = (np.sqrt(squares) <= floors[kept]) & may_drop
        strong, factor = strong_columns(gram, np.where(is_null, np.inf, WEAK * squares))
        if strong.all():
            return replace(coordinates, basis_reach=reach)

        nulls, indicators = {}, design.matrix.indicators
        for place in np.flatnonzero(~strong).tolist():
            column = int(kept[place])
            vector, left = _residual(coordinates, gram, strong, factor, place)
            cleaned = np.where(np.abs(vector) * lengths > 1e-9 * (np.abs(vector) * lengths).max(), vector, 0.0)
            cleaned[column] = 1.0
            # Sums of indicators are exact, so there a residual is either zero or a good part of a row.
            is_exact = may_drop and indicators[cleaned != 0].all() and left < 1e-4
            vectors.pop(column, None)
            if is_null[place] or is_exact:
                nulls[column] = cleaned
            else:
                vectors[column] = vector
        coordinates = replace(
            coordinates,
            basis_reach=reach,
            kept=kept[~np.isin(kept, list(nulls))],
            replaced=_purged(vectors, nulls),
            nulls=coordinates.nulls | _purged(nulls, nulls),
        )
        if not vectors:
            break
        design = design.with_coordinates(coordinates)
    return coordinates


def _residual(coordinates: Coordinates, gram: Array, strong: Array, factor: Array, place: int) -> tuple[Array, float]:
    """The centred combination that takes the earlier strong columns out of one column, and what is left."""
    combination = np.zeros(len(gram))
    combination[place] = 1.0
    earlier = np.flatnonzero(strong[:place])
    if len(earlier) and gram[place, place] > 0:
        corner = factor[: len(earlier), : len(earlier)]
        combination[earlier] = -solve_factored(corner, gram[earlier, place])
    return coordinates.centred(combination), float(gram[place] @ combination)


def _purged(vectors: dict[int, Array], nulls: dict[int, Array]) -> dict[int, Array]:
    """The combinations with no share of a column that has just been dropped, other than their own."""
    purged = {}
    for column, vector in vectors.items():
        for dropped in sorted(nulls, reverse=True):
            if dropped != column and vector[dropped]:
                vector = vector - vector[dropped] * nulls[dropped]
        purged[column] = vector
    return purged
