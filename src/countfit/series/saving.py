"""What `load` makes of a saved series."""

import math
from dataclasses import dataclass
from typing import Any

from countfit.data.sources import as_table
from countfit.errors import CountfitError
from countfit.series.document import SavedSeries, read_series
from countfit.series.fitting import run
from countfit.series.model import SeriesFit


@dataclass(frozen=True)
class Loaded:
    saved: SavedSeries

    def opened(self, data: Any) -> SeriesFit:
        """Each past mean rests on all earlier periods, so with its data the series is fitted again, and compared."""
        if data is None:
            return SeriesFit(self.saved)
        outlook = self.saved.outlook
        series = run(outlook.result.spec, outlook.dynamics, as_table(data))
        fit, again = SeriesFit(series), series.outlook()
        is_alike = math.isclose(fit.glance()["loglik"], self.saved.regression.fingerprint, rel_tol=1e-9, abs_tol=1e-6)
        if not is_alike or (again.first, again.calendar) != (outlook.first, outlook.calendar):
            raise CountfitError(
                "These are not the data that the series was fitted to. To forecast from its last periods, load it "
                "without data; to go on from newer ones, use cf.fit_series."
            )
        return fit


def read(model: Any) -> Loaded:
    return Loaded(read_series(model))
