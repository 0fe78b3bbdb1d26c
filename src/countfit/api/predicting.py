"""The methods of a `Fit` that answer row by row."""

from pathlib import Path
from typing import Any

import pandas as pd

from countfit.api.calling import numerical, warned
from countfit.api.exporting import write_predictions
from countfit.data.parts.partitioned import Partitioned
from countfit.data.sources import as_table
from countfit.data.table import Selection, Table
from countfit.design.encode import FittedData
from countfit.design.options import check_choice, check_level, check_seed
from countfit.errors import CountfitError
from countfit.numerics.arrays import Array
from countfit.prediction.augment import augment
from countfit.prediction.batches import Request, predicted
from countfit.prediction.intervals import interval_table
from countfit.prediction.predict import PREDICTION_TYPES, Target
from countfit.prediction.residuals import RESIDUAL_TYPES, default_residual_type, residuals
from countfit.present.chances import Distribution
from countfit.result import Result

_INTERVALS = ("mean", "count")
_STREAM_INSTEAD = 'Predictions can be streamed, and plot("residuals") draws a sample. '


class Predicting:
    _result: Result
    _maybe_data: FittedData | None

    @numerical
    def predict(self, new: Any = None, type: str = "response", random: bool = True) -> Any:
        """The expected count of each row.

        `type` may also be ``"link"``, the count part's linear predictor; ``"count"``, its mean before any
        inflation or truncation; or ``"zero"``, the probability of a structural zero (of any zero, in a
        hurdle model). Without `new`, the rows are those of the fitted table that passed `where`. A row with
        a missing input gets NaN, so the result always lines up with the table. ``random=False`` sets
        every random effect to 0. The result is an array or, for a Dask table, a lazy Dask column.
        """
        kind, table = check_choice("type", type, PREDICTION_TYPES), self._table(new)
        if isinstance(table, Partitioned):
            values, findings = predicted(Request(self._result.using(random), new is not None, kind), table)
            return warned(values["predicted"].to_numpy(copy=True) if table.is_local else values["predicted"], findings)
        values, findings = self._to_predict(new if new is None else table, random).predict(kind)
        return warned(values, [] if new is None else findings)

    @numerical
    def predict_interval(
        self, new: Any = None, kind: str = "mean", level: float = 0.95, random: bool = True
    ) -> pd.DataFrame:
        """The rows of `predict` with intervals: for the expected count, or with ``kind="count"`` for a new one."""
        kind, level, table = check_choice("kind", kind, _INTERVALS), check_level(level), self._table(new)
        if isinstance(table, Partitioned):
            return warned(
                *predicted(Request(self._result.using(random), new is not None, "response", kind, level), table)
            )
        limits, findings = interval_table(self._to_predict(new if new is None else table, random), kind, level)
        return warned(limits, [] if new is None else findings)

    @numerical
    def write_predictions(
        self,
        path: Any,
        new: Any = None,
        type: str = "response",
        *,
        interval: str | None = None,
        level: float | None = None,
        random: bool = True,
    ) -> Path:
        """Write the rows of `predict` with their predictions, as Parquet if `path` ends so and otherwise as CSV.

        `interval` adds that of the "mean" or of a new "count". Data beyond memory are streamed.
        """
        request = self._request(new is not None, type, interval, level, random)
        return warned(*write_predictions(request, self._table(new), path))

    def _request(self, is_new: bool, type: str, interval: str | None, level: float | None, random: bool) -> Request:
        kind = check_choice("type", type, PREDICTION_TYPES)
        if interval is None and level is not None:
            raise CountfitError("level is that of an interval. Add interval, which is mean or count.")
        if interval is not None and kind != "response":
            raise CountfitError("An interval is for the count itself, so it cannot go with another type.")
        interval = None if interval is None else check_choice("interval", interval, _INTERVALS)
        return Request(
            self._result.using(random), is_new, kind, interval, check_level(0.95 if level is None else level)
        )

    @numerical
    def distribution(self, new: Any = None, random: bool = True) -> Distribution:
        """The distribution of the count in each fitted or new row: pmf, cdf, sf, ppf, mean, var, rvs and plot."""
        if new is None:
            self._data.rows.require_in_memory("distribution()", "distribution(new) takes any rows that fit. ")
        return Distribution(
            Target(self._result.using(random), self._data.rows) if new is None else self._to_predict(new, random)
        )

    @numerical
    def residuals(self, type: str | None = None, seed: Any = 0) -> Array:
        """One residual for each fitted row: ``"deviance"``, ``"pearson"``, ``"response"`` or ``"quantile"``.

        The default is ``"deviance"`` or, in a model that has none, ``"quantile"``, which is randomised by `seed`.
        """
        self._data.rows.require_in_memory("residuals()", _STREAM_INSTEAD)
        kind = default_residual_type(self._result) if type is None else check_choice("type", type, RESIDUAL_TYPES)
        return residuals(self._fitted, kind, check_seed(seed))

    @numerical
    def augment(self, seed: Any = 0) -> pd.DataFrame:
        """The fitted rows under their original index, with their fitted means and residuals."""
        self._data.rows.require_in_memory("augment()", _STREAM_INSTEAD)
        return augment(self._fitted, check_seed(seed))

    @property
    def _data(self) -> FittedData:
        if self._maybe_data is None:
            raise CountfitError(
                "A saved model holds no rows, and this needs them. Load it with its data: cf.load(path, data)."
            )
        return self._maybe_data

    @property
    def _fitted(self) -> Target:
        return Target(self._result, self._data.rows)

    def _table(self, new: Any) -> Table:
        return self._data.filtered.table if new is None else as_table(new)

    def _to_predict(self, new: Any, random: bool) -> Target:
        result = self._result.using(random)
        return (
            Target.on_filtered(result, self._data) if new is None else Target.on_new(result, Selection(as_table(new)))
        )
