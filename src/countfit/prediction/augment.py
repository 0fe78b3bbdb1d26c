"""The fitted rows, with what the fit says about each."""

import pandas as pd

from countfit.design.rows import Rows
from countfit.prediction.predict import predict_fitted
from countfit.prediction.residuals import residuals
from countfit.result import Result


def augment(result: Result, rows: Rows) -> pd.DataFrame:
    table = rows.selection.to_pandas()
    added = {
        "fitted": predict_fitted(result, rows, "response"),
        "residual": residuals(result, rows, "response"),
        "pearson_residual": residuals(result, rows, "pearson"),
        "deviance_residual": residuals(result, rows, "deviance"),
    }
    for name, values in added.items():
        # The user's own column of that name must survive.
        while name in table.columns:
            name += "_"
        table[name] = values
    return table
