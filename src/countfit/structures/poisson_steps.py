"""Better steps than Newton's for a Poisson likelihood with an intercept. They change the way, and never the end.

Newton's step is right for the ratios of the means, but takes them for their logs. For the intercept and for the levels
of a category that can be undone, which saves about one step in three.
"""

import math

import numpy as np

from countfit.design.design import Design
from countfit.numerics.arrays import Array


class PoissonSteps:
    def __init__(self, design: Design) -> None:
        coordinates = design.coordinates
        categories = design.matrix.categories if coordinates.is_plain else []
        self._columns = self._owners = np.zeros(0, dtype=int)
        if categories := [columns for columns in categories if not coordinates.centres[columns[0]]]:
            self._columns = np.concatenate(categories)
            self._owners = np.repeat(np.arange(len(categories)), list(map(len, categories)))

    def improved(self, score: float, totals: Array, step: Array, gain: float) -> Array:
        """`score` and `totals` are the intercept's gradient and curvature: the sums of residuals, and of means."""
        total = float(totals[0])
        shortfall = score / total if total > 0 else math.inf
        if not -0.5 < shortfall < 2.0:
            return step
        ratio = 1.0 + shortfall
        improved = step / ratio
        # Spreading the log means raises their sum by half their variance.
        variance = (2.0 * gain / total - shortfall**2) / ratio**2
        if len(self._columns):
            variance -= self._mend_levels(improved, totals[self._columns] / total, variance)
        improved[0] += math.log(ratio) - shortfall / ratio - math.log1p(max(variance, 0.0) / 2.0)
        return improved

    def _mend_levels(self, step: Array, shares: Array, variance: float) -> float:
        """Turn each level's move from its category's average into a log. Returns the variance that this deals with."""
        averages = np.bincount(self._owners, shares * step[self._columns])
        moves = step[self._columns] - averages[self._owners]
        own = float(shares.dot(moves * moves) + (1.0 - np.bincount(self._owners, shares)).dot(averages * averages))
        if own > 1.5 * variance:
            # Other columns undo these moves, so they are no ratios of means.
            return 0.0
        of_references = _log_of_ratio(-averages)
        step[self._columns] = _log_of_ratio(moves) - of_references[self._owners]
        step[0] += (of_references + averages).sum()
        return own


def _log_of_ratio(excess: Array) -> Array:
    """A level without events has a ratio of 0, and must still take finite steps."""
    held = np.maximum(excess, -0.6)
    return np.log1p(held) + (excess - held)
