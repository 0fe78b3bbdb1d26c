"""The fitted rows, with what the fit says about each."""

import numpy as np
import pandas as pd

from countfit.prediction.predict import Target
from countfit.prediction.residuals import default_residual_type, residuals


def augment(fitted: Target, generator: np.random.Generator) -> pd.DataFrame:
    table = fitted.rows.selection.to_pandas()
    added = {"fitted": fitted.predict("response")[0], "residual": residuals(fitted, "response", generator)}
    for kind in ("pearson", default_residual_type(fitted.result)):
        added[f"{kind}_residual"] = residuals(fitted, kind, generator)
    for name, values in added.items():
        # The user's own column of that name must survive.
        while name in table.columns:
            name += "_"
        table[name] = values
    return table
