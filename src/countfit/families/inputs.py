"""The two bundles that a family works on: observed counts, and the predictors of the same rows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from countfit.numerics.arrays import Array, Reals

# A predictor this far out stands for infinity: exp(-FAR) vanishes beside any count, yet its square
# and its reciprocal's square are ordinary numbers, so no family needs a case for its limits.
FAR = 100.0
# A mean is never computed beyond this log, so that its square stays finite.
MAX_LOG_MEAN = 300.0


def varies_by_row(values: Reals) -> bool:
    return isinstance(values, np.ndarray) and values.ndim > 0 and values.shape[-1] != 1


@dataclass(slots=True)
class Predictors:
    """One linear predictor per part of the model, and a bounded count's trials. Rows are the last axis."""

    count: Reals
    dispersion: Reals = None
    zero: Reals = None
    trials: Reals = None
    _remembered: dict[str, Reals] = field(default_factory=dict, init=False, repr=False)

    def remembered(self, key: str, compute: Callable[[], Reals]) -> Reals:
        """A row-wise function of the predictors, computed once."""
        if key not in self._remembered:
            self._remembered[key] = compute()
        return self._remembered[key]

    @property
    def mu(self) -> Reals:
        return self.remembered("mu", lambda: np.exp(np.minimum(self.count, MAX_LOG_MEAN)))

    def take(self, rows: Array) -> "Predictors":
        def cut(values: Reals) -> Reals:
            return values.take(rows, axis=-1) if varies_by_row(values) else values

        taken = Predictors(self.count.take(rows, axis=-1), cut(self.dispersion), cut(self.zero), cut(self.trials))
        taken._remembered = {
            key: values.take(rows, axis=-1) if np.shape(values)[-1:] == self.count.shape[-1:] else values
            for key, values in self._remembered.items()
        }
        return taken


class Counts:
    """Observed counts, able to evaluate a costly function once per distinct value."""

    def __init__(self, y: Reals, *, whole: bool = True) -> None:
        self.y = np.asarray(y, dtype=float)
        self._may_tabulate = whole and self.y.size >= 64
        self._lookup: Any = None

    @property
    def are_huge(self) -> bool:
        """Whether log y! is so large that a log-density which subtracts it would lose digits that matter."""
        return bool(self.y.max(initial=0.0) > 1e5)

    def per_value(self, function: Callable[..., list[Reals]], *parameters: Reals) -> list[Reals]:
        """`function(y, *parameters)`, by way of a table where the parameters are the same in every row."""
        if not self._may_tabulate or any(map(varies_by_row, parameters)):
            return function(self.y, *parameters)
        if self._lookup is None:
            if (top := self.y.max()) > self.y.size / 2:
                self._may_tabulate = False
                return function(self.y, *parameters)
            self._lookup = np.arange(top + 1), self.y.astype(np.intp)
        values, codes = self._lookup
        return [table.take(codes, axis=-1, mode="clip") for table in function(values, *parameters)]


ZERO = Counts(0.0)
