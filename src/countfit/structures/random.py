"""Random effects as A u with u standard normal: the columns, the levels, and the factor between them.

A variance of 0 is then an ordinary point, where the likelihood is level, and not an edge.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from countfit.design.encoding import Encoding
from countfit.design.matrix import dense_columns
from countfit.design.rows import Rows
from countfit.errors import CountfitError, listed
from countfit.numerics.arrays import Array
from countfit.numerics.elimination import Pattern
from countfit.numerics.fronts import MAX_DENSE, TooDenseError
from countfit.numerics.sparse_cholesky import SparseCholesky
from countfit.structures.identified import check_groupings, check_slopes

# At 1 the precision on a map would be singular.
MOST_SPATIAL = 0.999


@dataclass(frozen=True)
class Slot:
    """Where one grouping lies among the columns and among the unknowns, which run effect by effect."""

    columns: slice
    unknowns: slice
    n_levels: int
    # From the effects of the standardised columns to those of the formula's.
    to_raw: Array


@dataclass(frozen=True)
class Prior:
    """The precision of the unknowns outside the first grouping."""

    matrix: Any
    log_determinant: float = 0.0
    # Their derivatives in the map's parameter.
    slope: Any = None
    determinant_slope: float = 0.0
    # The variance of a typical area's unknown about the map's mean: the geometric mean over the areas.
    spread: float = 1.0


class RandomDesign:
    """Its parameters are the free entries of a lower triangular factor and then, for a map, an angle."""

    def __init__(self, encoding: Encoding, rows: Rows) -> None:
        groupings = encoding.groupings
        check_groupings(groupings, rows)
        sizes = [len(each) * len(each.layout.names) * (each.neighbours is None) for each in groupings]
        self.slots: dict[int, Slot] = {}
        columns: list[Array] = []
        places, free, size = [], [], 0
        for which in sorted(range(len(groupings)), key=lambda which: -sizes[which]):
            grouping, first = groupings[which], len(columns)
            raw = dense_columns(grouping.layout, rows)
            to_raw = _standardising(raw, grouping.blocks, grouping.layout.columns)
            columns += list(standardised := to_raw.T @ raw)
            check_slopes(grouping, standardised, rows.groups[which])
            places += [size + effect * len(grouping) + rows.groups[which].astype(np.intp) for effect in range(len(raw))]
            free += [
                (first + row, first + column)
                for block in grouping.blocks
                for row in block
                for column in block
                if column <= row
            ]
            self.slots[which] = Slot(
                slice(first, len(columns)), slice(size, size + len(raw) * len(grouping)), len(grouping), to_raw
            )
            size += len(raw) * len(grouping)
        self.columns, self.free = np.array(columns), tuple(np.array(free).T)
        leader = next(iter(self.slots.values()))
        # Eliminating a few large groups first would tie all the areas within each to each other.
        n_areas = sum(len(each) for each in groupings if each.neighbours is not None)
        width = leader.columns.stop * (max(sizes) >= n_areas)
        n_first = width * leader.n_levels
        self._identity = sparse.eye_array(size - n_first, format="csr") if size > n_first else None
        self._roughness = None
        for which, grouping in enumerate(groupings):
            if grouping.neighbours is not None:
                # A map is sorted last.
                laplacian = sparse.diags_array(grouping.neighbours.sum(axis=1) - 1.0) - grouping.neighbours
                n_before = self.slots[which].unknowns.start - n_first
                self._areas = n_before + np.arange(len(grouping))
                self._roughness = sparse.block_diag([sparse.csr_array((n_before, n_before)), laplacian], format="coo")
        try:
            self.pattern = Pattern(np.array(places), width, leader.n_levels if width else 0, size, self._roughness)
        except TooDenseError:
            raise CountfitError(
                f"The {size:,} random effects of {listed([each.grouped.name for each in groupings])} are tied to each "
                f"other so densely that they would need more memory than {MAX_DENSE:,} that all meet. Use absorb= for "
                "groups so many, drop a grouping, or give a map's areas fewer neighbours."
            ) from None
        self._last_prior: tuple[float, Prior] | None = None
        self.size = len(free) + (self._roughness is not None)

    def start(self, sds: Array) -> Array:
        """Uncorrelated effects with these standard deviations, and a map that is half spatial."""
        return np.append(np.diag(sds)[self.free], [np.pi / 4] * (self._roughness is not None))

    def factor(self, parameters: Array) -> Array:
        factor = np.zeros((len(self.columns), len(self.columns)))
        factor[self.free] = parameters[: len(self.free[0])]
        return factor

    def spatial_share(self, parameters: Array) -> float:
        return MOST_SPATIAL * float(np.sin(parameters[-1])) ** 2

    def prior(self, parameters: Array) -> Prior:
        """On a map it is Leroux's: a mix of the identity and the neighbours' Laplacian, so islands need no care."""
        if self._roughness is None:
            return Prior(self._identity)
        # Differences in the other parameters leave it as it is.
        if self._last_prior is None or self._last_prior[0] != parameters[-1]:
            share, areas = self.spatial_share(parameters), self._areas
            matrix = self._identity + share * self._roughness
            slope, factor = (
                MOST_SPATIAL * np.sin(2 * parameters[-1]) * self._roughness,
                SparseCholesky(self.pattern.plan, matrix),
            )
            trace = float(factor.inverse_at(slope.row, slope.col) @ slope.data)
            spread = float(np.exp(np.log(factor.inverse_at(areas, areas) - 1 / (len(areas) * (1 - share))).mean()))
            self._last_prior = parameters[-1], Prior(matrix, factor.log_determinant, slope, trace, spread)
        return self._last_prior[1]


def _standardising(raw: Array, blocks: tuple[range, ...], members: tuple[Any, ...]) -> Array:
    """Within a block, effects may correlate freely, so its columns can be made orthonormal at no cost."""
    to_raw = np.zeros((len(raw), len(raw)))
    for block in blocks:
        own = slice(block.start, block.stop)
        triangle = np.linalg.qr(raw[own].T, mode="r") / np.sqrt(raw.shape[1])
        if (
            len(triangle) < len(block)
            or not (np.abs(triangle.diagonal()) > 1e-9 * np.linalg.norm(triangle, axis=0)).all()
        ):
            names = sorted({key for place in block for key, _ in members[place]})
            raise CountfitError(
                f"The random slopes of {', '.join(names)} are constant or collinear. Take one out of the parentheses."
            )
        to_raw[own, own] = np.linalg.inv(triangle * np.sign(triangle.diagonal())[:, None])
    return to_raw
