"""The picture of a few distributions of counts."""

from typing import TYPE_CHECKING, Any

import numpy as np

from countfit.errors import CountfitError
from countfit.numerics.arrays import Array
from countfit.prediction import distribution

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_COUNTS = 200


class Distribution(distribution.Distribution):
    """The distributions that a fit gives some rows, at its estimates.

    Arguments broadcast against the rows, which are the last axis: ``pmf(0)`` has one value for each
    row, and ``pmf([[0], [1], [2]])`` a line of them for each count. Rows that cannot be predicted give NaN.
    """

    def plot(self, ax: Any = None) -> "Figure":
        """A Matplotlib figure, new or that of `ax`: the probability of each count, for up to seven rows."""
        from countfit.present.canvas import COLOURS  # Matplotlib takes a third of a second to load.
        from countfit.present.chances_plot import chances

        if not 0 < len(self) <= len(COLOURS):
            raise CountfitError(
                f"One plot can tell 1 to {len(COLOURS)} distributions apart, not {len(self):,}. Give distribution() a "
                'few rows, or draw all of them together with fit.plot("frequencies").'
            )
        if not (self.mean() < 1e15).all():
            raise CountfitError("Some rows' expected counts are missing, or too large to draw. Check their predictors.")
        low, high = self.ppf([[0.0005], [0.999]])
        counts = np.arange(max(high.max(), 1) + 1) if high.max() < _MOST_COUNTS else _some_counts(low, high)
        return chances(counts, self.pmf(counts[:, None]), self.mean(), self.var(), self._family.title, ax)


def _some_counts(low: Array, high: Array) -> Array:
    """Some across each row's range, and all of its lowest, where a wide distribution bends most."""
    return np.union1d(np.rint(np.linspace(low, high, _MOST_COUNTS)), low + np.arange(20)[:, None])
