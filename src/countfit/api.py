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
from countfit.design.spec import check_choice, check_level, check_seed, make_spec
from countfit.errors import CountfitWarning
from countfit.findings import Finding
from countfit.inference.glance import Statistics, model_statistics
from countfit.inference.population import PopulationSize, population_size
from countfit.inference.tidy import tidy
from countfit.numerics.arrays import Array
from countfit.prediction.augment import augment
from countfit.prediction.distribution import Distribution
from countfit.prediction.predict import PREDICTION_TYPES, Target, predict
from countfit.prediction.residuals import RESIDUAL_TYPES, default_residual_type, residuals
from countfit.present.display import display_of
from countfit.present.summary import Summary
from countfit.result import Result


def fit(
    formula: str,
    data: Any,
    *,
    family: str | None = None,
    zeros: str | None = None,
    link: str | None = None,
    exposure: str | None = None,
    trials: str | int | None = None,
    weights: str | None = None,
    freq: str | None = None,
    theta: float | None = None,
    dispersion: str | None = None,
    categorical: Sequence[str] | None = None,
    reference: Mapping[str, Any] | None = None,
    where: str | None = None,
    start: Mapping[str, Mapping[str, float]] | None = None,
    threads: int | None = None,
    **unknown: Any,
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
        ``"poisson"``, ``"quasipoisson"``, ``"negbin"``, ``"negbin1"``, ``"genpoisson"`` or ``"compoisson"``;
        for counts with an upper limit, ``"binomial"``, ``"quasibinomial"`` or ``"betabinomial"``.
    zeros
        ``"inflated"``, ``"hurdle"`` or ``"truncated"``. The first two take their own terms after a bar:
        ``"y ~ a + b | c"``.
    link
        ``"log"`` (the default), ``"identity"`` or ``"sqrt"``; for counts with an upper limit,
        ``"logit"`` (the default), ``"probit"`` or ``"cloglog"``.
    exposure
        The column, or product of columns, that says how long or how widely each row was watched.
    trials
        The upper limit of a bounded count, as a column or a number; by default, 1.
    weights
        A column that multiplies each row's log-likelihood, as in R's ``glm``.
    freq
        A column that says how many identical rows each row stands for.
    theta
        Holds the negative binomial's theta at this value.
    dispersion
        A formula such as ``"~ group"`` for the log of the family's dispersion parameter.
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
        zeros=zeros,
        link=link,
        exposure=exposure,
        trials=trials,
        weights=weights,
        freq=freq,
        theta=theta,
        dispersion=dispersion,
        categorical=categorical,
        reference=reference,
        where=where,
        start=start,
        threads=threads,
        **unknown,
    )
    with numerical_work():
        result, fitted = workflow.run(spec, data)
    _warn(result.findings)
    return Fit(result, fitted)


def _selection(new: Any) -> Selection | None:
    return None if new is None else Selection(as_table(new))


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
        """The expected count of each row.

        `type` may also be ``"link"``, the count part's linear predictor; ``"count"``, its mean before any
        inflation or truncation; or ``"zero"``, the probability of a structural zero (of any zero, in a
        hurdle model). Without `new`, the rows are those of the fitted table that passed `where`. A row with
        a missing input gets NaN, so the result always lines up with the table.
        """
        check_choice("type", type, PREDICTION_TYPES)
        with numerical_work():
            values, findings = predict(self._result, self._data, _selection(new), type)
        _warn(findings)
        return values

    def distribution(self, new: Any = None) -> Distribution:
        """The distribution of the count in each fitted or new row: pmf, cdf, sf, ppf, mean, var and rvs."""
        with numerical_work():
            return Distribution(self._target(new))

    def residuals(self, type: str | None = None, seed: Any = 0) -> Array:
        """One residual for each fitted row: ``"deviance"``, ``"pearson"``, ``"response"`` or ``"quantile"``.

        The default is ``"deviance"`` or, in a model that has none, ``"quantile"``, which is randomised by `seed`.
        """
        kind = default_residual_type(self._result) if type is None else check_choice("type", type, RESIDUAL_TYPES)
        with numerical_work():
            return residuals(self._target(), kind, check_seed(seed))

    def augment(self, seed: Any = 0) -> pd.DataFrame:
        """The fitted rows under their original index, with their fitted means and residuals."""
        with numerical_work():
            return augment(self._target(), check_seed(seed))

    def population_size(self, level: float = 0.95) -> PopulationSize:
        """For ``zeros="truncated"``: how many there are in all, those never seen included."""
        with numerical_work():
            return population_size(self._target(), check_level(level))

    def _target(self, new: Any = None) -> Target:
        return Target.of(self._result, self._data, _selection(new))

    @cached_property
    def _statistics(self) -> Statistics:
        with numerical_work():
            return model_statistics(self._result, self._data.rows)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()
