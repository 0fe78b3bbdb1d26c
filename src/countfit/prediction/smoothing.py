"""Raw rates beside smoothed ones, which borrow from other groups and from neighbours."""

from dataclasses import replace

import numpy as np
import pandas as pd

from countfit.errors import CountfitError
from countfit.prediction.intervals import interval_table
from countfit.prediction.predict import Target


def smoothed_rates(fitted: Target, per: float, level: float) -> pd.DataFrame:
    result, rows = fitted.result, fitted.rows
    if not result.encoding.formula.is_mixed:
        raise CountfitError(
            "smoothed_rates() needs something to smooth by: neighbours=, or a random effect such as (1 | area)."
        )
    sizes = rows.trials if result.family.is_bounded else np.exp(rows.offsets.get("count", 0.0))
    table = interval_table(replace(fitted, asked=rows.selection), "mean", level)[0].mul(per / sizes, axis=0)
    table.insert(0, "raw", rows.y * per / sizes)
    table.insert(0, "observed", rows.y)
    for place, (grouping, codes) in enumerate(zip(result.encoding.groupings, rows.groups, strict=True)):
        name = "area" if grouping.grouped.is_map else grouping.grouped.name
        while name in table:
            name += "_"
        table.insert(place, name, pd.Index(grouping.names, tupleize_cols=False)[codes].to_numpy())
    return table
