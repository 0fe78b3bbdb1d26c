"""`fit` and the `Fit` that it returns."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from countfit import workflow
from countfit.data.passes import numerical_work
from countfit.data.sources import as_table
from countfit.data.table import Selection
from countfit.design.encode import FittedData
from countfit.design.spec import check_choice, check_level, make_spec
from countfit.errors import CountfitWarning
from countfit.findings import Finding
from countfit.inference.glance import Statistics, model_statistics
from countfit.inference.tidy import tidy
from countfit.numerics.arrays import Array
from countfit.prediction.augment import augment
from countfit.prediction.predict import PREDICTION_TYPES, predict
from countfit.prediction.residuals import RESIDUAL_TYPES, residuals
from countfit.present.display import display_of
from countfit.present.summary import Summary
from countfit.result import Result


def fit(
    formula: str,
    data: Any,
    *,
    family: str | None = None,
    link: str | None = None,
    exposure: str | None = None,
    weights: str | None = None,
    freq: str | None = None,
    theta: float | None = None,
    categorical: Sequence[str] | None = None,
    reference: Mapping[str, Any] | None = None,
    where: str | None = None,
    start: Mapping[str, Mapping[str, float]] | None = None,
    threads: int | None = None,
) -> "Fit":
    """Fit a regression on counts.

    Parameters
    ----------
    formula
        In R's notation, such as ``"visits ~ age * smoker"``. It is interpreted, and never run as Python.
    data
        A pandas, Polars or Arrow table, a dict of columns, or the path of a CSV or Parquet file.
        It is never changed.
    family
        ``"poisson"``, ``"quasipoisson"`` or ``"negbin"``.
    link
        ``"log"`` (the default), ``"identity"`` or ``"sqrt"``.
    exposure
        The column, or product of columns, that says how long or how widely each row was watched.
    weights
        A column that multiplies each row's log-likelihood, as in R's ``glm``.
    freq
        A column that says how many identical rows each row stands for.
    theta
        Holds the negative binomial's theta at this value.
    categorical
        Columns to treat as categories although they hold numbers.
    reference
        By column, the level that the others are compared with, or ``countfit.LARGEST``.
    where
        Fit only the rows that meet this condition, such as ``"age >= 18 and region == 'north'"``.
    start
        Starting values by part and term, such as ``{"count": {"age": 0.1}}``.
    threads
        How many cores to use; by default, all. The result is the same for any number.

    Raises
    ------
    CountfitError
        If the input cannot be fitted. The message names the column, the rows and the remedy.
    """
    spec = make_spec(
        formula,
        family=family,
        link=link,
        exposure=exposure,
        weights=weights,
        freq=freq,
        theta=theta,
        categorical=categorical,
        reference=reference,
        where=where,
        start=start,
        threads=threads,
    )
    with numerical_work():
        result, fitted = workflow.run(spec, data)
    _warn(result.findings)
    return Fit(result, fitted)


def _warn(findings: Iterable[Finding]) -> None:
    for finding in findings:
        if finding.severity == "warning":
            warnings.warn(str(finding), CountfitWarning, stacklevel=3)


class Fit:
    """A fitted model. Print it for ratios, a summary and findings."""

    def __init__(self, result: Result, data: FittedData) -> None:
        self._result, self._data = result, data

    @property
    def coef(self) -> "pd.Series[float]":
        """The count part's coefficients, on the scale of the link."""
        terms = pd.Index(self._result.parts["count"].names, name="term")
        return pd.Series(self._result.coefficients("count"), terms, name="estimate")

    @property
    def vcov(self) -> pd.DataFrame:
        """The covariance of `coef`."""
        terms = list(self._result.parts["count"].names)
        return pd.DataFrame(self._result.coefficient_covariance("count"), terms, terms)

    @property
    def findings(self) -> list[Finding]:
        """What the fit noticed. Those of severity "warning" were also issued as `CountfitWarning`."""
        return list(self._result.findings)

    def tidy(self, exponentiate: bool = False, level: float = 0.95, ci: str = "wald") -> pd.DataFrame:
        """One row per coefficient, with its standard error, test and interval.

        `exponentiate` turns the estimate and its interval into ratios, and leaves the rest as it is.
        """
        check_choice("ci", ci, ["wald"])
        with np.errstate(all="ignore"):
            return tidy(self._result, exponentiate, check_level(level))

    def glance(self) -> dict[str, Any]:
        """Statistics of the whole model; None where one has no meaning."""
        return dict(self._statistics.glance)

    def summary(self, exponentiate: bool = True, level: float = 0.95) -> Summary:
        """What `print(fit)` shows, at another level or with coefficients in place of ratios."""
        return Summary(display_of(self._result, self._statistics, exponentiate, check_level(level)))

    def predict(self, new: Any = None, type: str = "response") -> Array:
        """The expected count of each row, or with ``type="link"`` its linear predictor.

        Without `new`, the rows are those of the fitted table that passed `where`. A row with a
        missing input gets NaN, so the result always lines up with the table.
        """
        check_choice("type", type, PREDICTION_TYPES)
        with numerical_work():
            prediction = predict(self._result, self._data, None if new is None else Selection(as_table(new)), type)
        _warn(prediction.findings)
        return prediction.values

    def residuals(self, type: str = "deviance") -> Array:
        """One residual for each fitted row: ``"deviance"``, ``"pearson"`` or ``"response"``."""
        check_choice("type", type, RESIDUAL_TYPES)
        with numerical_work():
            return residuals(self._result, self._data.rows, type)

    def augment(self) -> pd.DataFrame:
        """The fitted rows under their original index, with their fitted means and residuals."""
        with numerical_work():
            return augment(self._result, self._data.rows)

    @cached_property
    def _statistics(self) -> Statistics:
        with numerical_work():
            return model_statistics(self._result, self._data.rows)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()
