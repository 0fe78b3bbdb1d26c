"""Expected counts and rates for chosen values of the predictors, averaged over the fitted rows."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from countfit.design.rows import Rows
from countfit.design.scenarios import Scenarios
from countfit.errors import CountfitError
from countfit.findings import Finding
from countfit.inference.averages import (
    Setting,
    about_effects,
    average,
    average_errors,
    settings,
    table_of,
    undetermined,
)
from countfit.numerics.arrays import Array, Reals
from countfit.numerics.tails import critical_value
from countfit.result import Result


def margins(
    result: Result, rows: Rows, by: Any, at: Any, per: float | None, level: float
) -> tuple[pd.DataFrame, list[Finding]]:
    scenarios = Scenarios(result.encoding, rows)
    lines = settings(scenarios, by, at)

    def margin(line: Setting, observed: Scenarios) -> Array:
        changed = observed.setting(line).rows
        ceiling = (per or changed.average(changed.trials)) if result.family.is_bounded else np.inf
        return np.append(ceiling, average(result, changed, None if per is None else per / exposures(result, changed)))

    found = np.array(scenarios.averages([partial(margin, line) for line in lines], "Margins", result.spec.progress))
    ceiling, averages, estimates = found[:, 0], found[:, 1:], found[:, 1]
    # On the log or the logit scale, so that no limit is impossible.
    room = 1.0 - estimates / ceiling
    errors = np.where((estimates > 0) & (room > 1e-12), average_errors(result, averages), np.nan)
    spread = np.exp(critical_value(level, result.test_df) * errors / estimates / room)
    low, high = (1.0 / (room / estimates * factor + 1.0 / ceiling) for factor in (spread, 1.0 / spread))
    columns = {"estimate": estimates, "std_error": errors, "conf_low": low, "conf_high": high}
    return table_of(lines, columns | about_effects(result)), undetermined(estimates, "margins")


def exposures(result: Result, rows: Rows) -> Reals:
    """What a rate is per: the exposure or, for a bounded count, the trials."""
    if result.family.is_bounded:
        return rows.trials
    if "count" not in rows.offsets or result.family.link.name != "log":
        raise CountfitError(
            "per gives a rate per unit of exposure, and this fit has none. Fit with exposure=, or leave per out."
        )
    return np.exp(rows.offsets["count"])
