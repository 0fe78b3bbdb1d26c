"""A sparse positive definite matrix as a chain of dense blocks: solves, the determinant, and part of the inverse.

SciPy's sparse factorisation gives no entries of the inverse, which the gradient of a determinant needs.
"""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import lapack
from scipy.sparse.csgraph import reverse_cuthill_mckee

from countfit.numerics.arrays import Array


class Band:
    """An order of the unknowns in which every entry of a pattern lies in a diagonal block or just beside one."""

    def __init__(self, pattern: Any) -> None:
        self.size = pattern.shape[0]
        self.places = np.arange(self.size)
        self.width = self.size
        if self.size > 200 and pattern.nnz < self.size**2 / 8:
            self.places[reverse_cuthill_mckee(pattern.tocsr(), symmetric_mode=True)] = np.arange(self.size)
            entries = pattern.tocoo()
            width = max(int(np.abs(self.places[entries.row] - self.places[entries.col]).max()), 48)
            self.width = width if 3 * width < self.size else self.size
        self.n_blocks = -(-self.size // self.width)

    def locate(self, rows: Array, columns: Array) -> tuple[Array, ...]:
        """Indices into an array of the diagonal blocks and of those beneath them."""
        first, second = self.places[rows], self.places[columns]
        (low_block, low), (high_block, high) = (
            divmod(each(first, second), self.width) for each in (np.minimum, np.maximum)
        )
        return high_block - low_block, low_block, high, low


class BandedCholesky:
    """Raises LinAlgError unless the matrix is positive definite."""

    def __init__(self, band: Band, matrix: Any) -> None:
        self.band, entries = band, matrix.tocoo()
        blocks = np.zeros((min(band.n_blocks, 2), band.n_blocks, band.width, band.width))
        blocks[band.locate(entries.row, entries.col)] = entries.data
        padding = np.arange(band.size, band.n_blocks * band.width) % band.width
        blocks[0, -1, padding, padding] = 1.0
        self.log_determinant = 0.0
        # In place: each diagonal block becomes its factor's inverse, and the one beneath it the factor's own.
        for place in range(band.n_blocks):
            if place:
                blocks[0, place] -= blocks[1, place - 1] @ blocks[1, place - 1].T
            factor, failed = lapack.dpotrf(blocks[0, place], lower=1)
            if failed or not np.isfinite(factor.diagonal()).all():
                raise np.linalg.LinAlgError
            self.log_determinant += 2 * float(np.log(factor.diagonal()).sum())
            blocks[0, place] = lapack.dtrtri(factor, lower=1)[0]
            if place + 1 < band.n_blocks:
                blocks[1, place] = blocks[1, place] @ blocks[0, place].T
        self._blocks = blocks

    def solve(self, right: Array) -> Array:
        band, blocks = self.band, self._blocks
        padded = np.zeros(band.n_blocks * band.width)
        padded[band.places] = right
        x = padded.reshape(band.n_blocks, band.width)
        for place in range(band.n_blocks):
            x[place] = blocks[0, place] @ (x[place] - blocks[1, place - 1] @ x[place - 1] if place else x[place])
        for place in reversed(range(band.n_blocks)):
            is_last = place + 1 == band.n_blocks
            x[place] = (x[place] if is_last else x[place] - x[place + 1] @ blocks[1, place]) @ blocks[0, place]
        return padded[band.places]

    def inverse_at(self, rows: Array, columns: Array) -> Array:
        """Only for entries of the pattern."""
        return self._inverse[self.band.locate(rows, columns)]

    @cached_property
    def _inverse(self) -> Array:
        """Takahashi's recursion, from the last block back."""
        blocks, inverse = self._blocks, np.empty_like(self._blocks)
        for place in reversed(range(self.band.n_blocks)):
            inverse[0, place] = blocks[0, place].T @ blocks[0, place]
            if place + 1 < self.band.n_blocks:
                link = blocks[1, place] @ blocks[0, place]
                inverse[1, place] = -inverse[0, place + 1] @ link
                inverse[0, place] -= link.T @ inverse[1, place]
        return inverse
