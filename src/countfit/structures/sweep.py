"""Weighted least squares on many dummies, without the dummies.

The rows are sorted by the grouping with the most levels, whose effects are then group means. The other groupings'
effects, the *rest*, solve what is left of the normal equations.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from countfit.data import passes
from countfit.numerics.arrays import Array
from countfit.numerics.linalg import cholesky, solve_factored

_BLOCK_ROWS = 32_000
# Conjugate gradients get this long on the bare rows, and then on the assembled equations, before those are factorised.
_PATIENCE = (25, 300, 200)
_DENSE = 1_200
# Dummies are always collinear. This much of the diagonal picks one solution, and changes no digit that matters.
_RIDGE = 1e-10


@dataclass(frozen=True)
class Run:
    """Whole groups of the first grouping, and their rows."""

    rows: slice
    groups: slice
    starts: Array
    sizes: Array

    def totals(self, values: Array) -> Array:
        return np.add.reduceat(values, self.starts, axis=-1)

    def spread(self, by_group: Array) -> Array:
        return np.repeat(by_group, self.sizes, axis=-1)


class Dummies:
    """`codes` number each grouping's levels from 0 with none unused, the grouping with the most first."""

    def __init__(self, codes: list[Array], n_levels: list[int], threads: int) -> None:
        n_rows, self.threads, self.n_levels = len(codes[0]), threads, n_levels
        # A sparse matrix's change of layout is a counting sort.
        by_group = sparse.csr_array(
            (np.ones(n_rows, dtype=np.int8), codes[0], np.arange(n_rows + 1)), (n_rows, n_levels[0])
        ).tocsc()
        self.order, self.bounds = by_group.indices.astype(np.intp, copy=False), by_group.indptr
        self.rest_bounds = np.cumsum([0, *n_levels[1:]])
        self.n_rest = int(self.rest_bounds[-1])
        self.rest = np.empty((len(codes) - 1, n_rows), dtype=np.intp)
        for places, own, first in zip(self.rest, codes[1:], self.rest_bounds, strict=False):
            # Narrow codes stay in the cache while they are picked from all over.
            np.add(own.astype(np.min_scalar_type(self.n_rest)).take(self.order, mode="clip"), first, out=places)
        cuts = np.unique(
            np.append(np.searchsorted(self.bounds, np.arange(0, n_rows, max(_BLOCK_ROWS, self.n_rest))), n_levels[0])
        )
        self.runs = [
            Run(
                slice(self.bounds[first], self.bounds[last]),
                slice(first, last),
                self.bounds[first:last] - self.bounds[first],
                np.diff(self.bounds[first : last + 1]),
            )
            for first, last in pairwise(cuts)
        ]
        # How hard the rest has proved to solve for: an index into _PATIENCE.
        self.difficulty = 0

    def rest_totals(self, run: Run, values: Array) -> Array:
        totals: list[Array] = [np.bincount(places[run.rows], values, self.n_rest) for places in self.rest]
        return sum(totals[1:], totals[0]) if totals else np.zeros(0)

    def rest_values(self, rows: Array | slice, effects: Array) -> Any:
        values = [effects.take(places[rows], axis=-1, mode="clip") for places in self.rest]
        return sum(values[1:], values[0]) if values else 0.0

    def by_grouping(self, first: Array, rest: Array) -> list[Array]:
        return [first, *(rest[..., start:stop] for start, stop in pairwise(self.rest_bounds))]

    def spread(self, by_group: Array) -> Array:
        return np.repeat(by_group, np.diff(self.bounds), axis=-1)

    def means(self, values: Array, weights: Array) -> Array:
        """Within the groups of the first grouping."""
        return np.add.reduceat(values * weights, self.bounds[:-1]) / np.add.reduceat(weights, self.bounds[:-1])

    def values(self, first: Array, rest: Array) -> Array:
        """Each row's sum of effects."""
        return self.spread(first) + self.rest_values(slice(None), rest)

    @cached_property
    def _rest_indices(self) -> Array:
        return self.rest.T.astype(np.int32).ravel()

    def linking(self, weights: Array, bounds: Array) -> Any:
        """The weights of each rest level among the rows between `bounds`."""
        data = weights if len(self.rest) == 1 else np.repeat(weights, len(self.rest))
        pointers = (bounds * len(self.rest)).astype(np.int32 if len(data) < 2**31 else np.int64)
        return sparse.csr_array((data, self._rest_indices, pointers), (len(bounds) - 1, self.n_rest))

    @cached_property
    def rest_matrix(self) -> Any:
        return self.linking(np.ones(self.rest.shape[1]), np.arange(self.rest.shape[1] + 1))


@dataclass(frozen=True)
class Regression:
    """Of some columns on the dummies: X'WX of what is left of them, their group means, and their rest effects."""

    gram: Array
    # The diagonal of X'WX with only the group means taken out.
    squares: Array
    means: Array
    rest: Array


class Sweep:
    def __init__(self, dummies: Dummies, weights: Array) -> None:
        self.dummies, self.weights = dummies, weights
        self.group_weights = np.add.reduceat(weights, dummies.bounds[:-1]) + 1e-300
        self.rest_weights = sum(
            (np.bincount(places, weights, dummies.n_rest) for places in dummies.rest), np.full(dummies.n_rest, 1e-300)
        )
        self._links = dummies.linking(weights, dummies.bounds) if dummies.n_rest else None

    def regress(self, columns: Array, tolerance: float, guess: Array | None = None) -> Regression:
        dummies = self.dummies
        means = np.empty((len(columns), len(self.group_weights)))

        def of_run(run: Run) -> list[Array]:
            some, weights = columns[:, run.rows], self.weights[run.rows]
            weighted = some * weights
            means[:, run.groups] = run.totals(weighted) / self.group_weights[run.groups]
            within = run.spread(means[:, run.groups])
            np.subtract(some, within, out=within)
            np.multiply(within, weights, out=weighted)
            totals = np.array([dummies.rest_totals(run, column) for column in weighted])
            return [weighted @ within.T, totals.reshape(len(columns), dummies.n_rest)]

        gram, totals = passes.total(of_run, dummies.runs, dummies.threads)
        squares = gram.diagonal()
        rest, left = self.solve(totals, tolerance**2 * squares, guess)
        # In this form, what the solver left undone has only a second-order effect.
        gram = gram - (totals + left) @ rest.T
        return Regression((gram + gram.T) / 2, squares, means, rest)

    def first_effects(self, regression: Regression) -> Array:
        if self._links is None:
            return regression.means
        return regression.means - (self._links @ regression.rest.T).T / self.group_weights

    def size(self, right: Array) -> float:
        return float(right**2 @ (1 / self.rest_weights))

    def solve(self, rights: Array, enough: Array, guess: Array | None = None) -> tuple[Array, Array]:
        """The rest effects for each line of `rights`, and the residuals, whose `size` is brought down to `enough`."""
        dummies = self.dummies
        found, left = np.zeros_like(rights) if guess is None else guess.copy(), np.zeros_like(rights)
        unsolved = list(range(len(rights))) if dummies.n_rest else []
        while unsolved:
            times, precondition = self._operators(dummies.difficulty)

            def of_line(line: int, times: Any = times, precondition: Any = precondition) -> bool:
                left[line] = rights[line] - times(found[line]) if found[line].any() else rights[line]
                return _conjugate_gradients(
                    times,
                    precondition,
                    found[line],
                    left[line],
                    self.rest_weights,
                    enough[line],
                    _PATIENCE[dummies.difficulty],
                )

            solved = list(passes.each(of_line, unsolved, dummies.threads if len(self.weights) > 50_000 else 1))
            unsolved = [
                line for line, is_done in zip(unsolved, solved, strict=True) if not is_done and dummies.difficulty < 2
            ]
            dummies.difficulty += bool(unsolved)
        return found, left

    def _operators(self, difficulty: int) -> tuple[Callable[[Array], Array], Callable[[Array], Array]]:
        if difficulty == 0:
            return self._times, lambda vector: vector / self.rest_weights
        matrix = self.assembled
        if difficulty == 1 and self.dummies.n_rest > _DENSE:
            # A level that no one leaves has nothing on the diagonal but rounding error.
            diagonal = np.maximum(matrix.diagonal(), 1e-4 * self.rest_weights)
            return matrix.__matmul__, lambda vector: vector / diagonal
        return matrix.__matmul__, self._factorised

    def _times(self, effects: Array) -> Array:
        links, dummies = self._links, self.dummies
        assert links is not None
        own = (
            self.rest_weights * effects
            if len(dummies.rest) == 1
            else (self.weights * (dummies.rest_matrix @ effects)) @ dummies.rest_matrix
        )
        return own - self._links_back @ (links @ effects / self.group_weights)

    @cached_property
    def _links_back(self) -> Any:
        assert self._links is not None
        return self._links.T

    @cached_property
    def assembled(self) -> Any:
        """The equations for the rest. Where groups are poorly connected, they have few entries."""
        assert self._links is not None
        links, rest = self._links.copy(), self.dummies.rest_matrix
        links.sum_duplicates()
        own = self.dummies.linking(self.weights, np.arange(len(self.weights) + 1)).T @ rest
        return (own - links.T @ (sparse.diags_array(1 / self.group_weights) @ links)).tocsr()

    @cached_property
    def _factorised(self) -> Callable[[Array], Array]:
        """Conjugate gradients are slow just where the groups fall apart easily, and there a factor stays sparse."""
        matrix = self.assembled + sparse.diags_array(_RIDGE * self.rest_weights)
        if self.dummies.n_rest <= _DENSE and (factor := cholesky(matrix.toarray())) is not None:
            return lambda vector: solve_factored(factor, vector)
        return splu(matrix.tocsc(), permc_spec="COLAMD", diag_pivot_thresh=0.0, options={"SymmetricMode": True}).solve


def _conjugate_gradients(
    times: Callable[[Array], Array],
    precondition: Callable[[Array], Array],
    x: Array,
    residual: Array,
    scale: Array,
    enough: float,
    most: int,
) -> bool:
    """Improves `x` and its `residual` in place. SciPy's would chase rounding error along the collinear directions."""
    direction, before = np.zeros_like(x), 1.0
    for _ in range(most):
        if not residual**2 @ (1 / scale) > enough:
            return True
        eased = precondition(residual)
        size = float(residual @ eased)
        direction = eased + size / before * direction
        bent = times(direction)
        if not direction @ bent > 1e-14 * (direction**2 @ scale):
            return True
        step, before = size / (direction @ bent), size
        x += step * direction
        residual -= step * bent
    return False
