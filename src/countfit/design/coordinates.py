"""The map between the parameters that the solver moves and the coefficients that users read.

Three scales are in play. *Raw* coefficients multiply the columns as the formula gives them. *Centred*
ones multiply the columns less their centres. *Parameters* belong to the identified columns only,
each badly conditioned one having been replaced by what is left of it after the earlier ones.
"""

from dataclasses import dataclass, field

import numpy as np

from countfit.numerics.arrays import Array


@dataclass(frozen=True)
class Coordinates:
    centres: Array
    # How far each column's values lie from its centre, before and after any replacement.
    column_reach: Array
    basis_reach: Array
    # The columns that have a parameter.
    kept: Array
    # By column: the centred combination that stands in for it.
    replaced: dict[int, Array] = field(default_factory=dict)
    # By dropped column, in the order found: a centred combination that is 0 in every row that counts.
    nulls: dict[int, Array] = field(default_factory=dict)
    # The first so many nulls are plain collinearity; later ones arose when rows went to a limit.
    n_aliased: int = 0
    # Centred directions in which the estimate runs to infinity. The first to move a row decides it.
    directions: tuple[Array, ...] = ()

    @classmethod
    def plain(cls, centres: Array, reach: Array) -> "Coordinates":
        return cls(centres, reach, reach, np.arange(len(centres)))

    @property
    def is_plain(self) -> bool:
        return not self.replaced and not self.nulls

    @property
    def aliased(self) -> list[int]:
        return list(self.nulls)[: self.n_aliased]

    def centred(self, parameters: Array) -> Array:
        """Centred coefficients, 0 for a dropped column. A matrix is taken column by column."""
        if self.is_plain:
            return parameters
        placed = np.zeros((len(self.centres), *parameters.shape[1:]))
        placed[self.kept] = parameters
        if not self.replaced:
            return placed
        columns = list(self.replaced)
        amounts = placed[columns]
        placed[columns] = 0.0
        return placed + np.array(list(self.replaced.values())).T @ amounts

    def uncentred(self, centred: Array) -> Array:
        raw = centred.copy()
        if len(raw):
            raw[0] -= self.centres @ centred
        return raw

    def raw(self, parameters: Array) -> Array:
        return self.uncentred(self.centred(parameters))

    def recentred(self, raw: Array) -> Array:
        centred = raw.copy()
        if len(raw):
            centred[0] += self.centres @ raw
        return centred

    def without_nulls(self, centred: Array) -> Array:
        """The same predictor in every row that counts, from the kept columns alone."""
        for column, null in self.nulls.items():
            if centred[column]:
                centred = centred - centred[column] * null
        return centred

    def parameters(self, centred: Array) -> Array:
        """The inverse of `centred`."""
        remaining = self.without_nulls(centred).copy()
        # A replacement mixes in earlier columns only, so the last can be read off first.
        for column in sorted(self.replaced, reverse=True):
            amount = remaining[column]
            remaining -= amount * self.replaced[column]
            remaining[column] = amount
        return remaining[self.kept]
