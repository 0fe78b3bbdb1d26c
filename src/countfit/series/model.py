"""`fit_series`, and the questions that can be put to what it returns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
import pandas as pd

from countfit.api.calling import numerical, warn
from countfit.api.model import Fit
from countfit.data.passes import numerical_work
from countfit.data.sources import as_table
from countfit.design.encode import FittedData
from countfit.design.options import check_choice, check_level, check_seed, check_whole, make_spec
from countfit.diagnostics import frequencies
from countfit.errors import CountfitError
from countfit.findings import Finding
from countfit.inference.records import Contrast
from countfit.inference.terms import term_tests
from countfit.numerics.arrays import Array
from countfit.present.chances import Distribution
from countfit.present.html import write_report
from countfit.present.methods import reading_code
from countfit.present.paper import PaperTable
from countfit.present.prose import Prose
from countfit.present.summary import Findings, Summary
from countfit.series import checks, telling
from countfit.series.document import SavedSeries, as_text
from countfit.series.dynamics import make_dynamics
from countfit.series.fitting import Series, run
from countfit.series.forecast import forecast
from countfit.series.intervention import Intervention, intervention
from countfit.series.outlook import Outlook
from countfit.series.timeline import positions_of
from countfit.storage.document import Saved
from countfit.writing import write_atomically

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PATHS, MAX_PATHS = 10_000, 1_000_000
_OF_ANY_FIT = ("coefficients", "frequencies", "rootogram", "residuals", "qq")
_CARRIES_ON = "a change in one period carries on into the next. Use intervention() or forecast()"
_REFUSED = {
    **dict.fromkeys(["margins", "effects", "ratios"], _CARRIES_ON),
    "predict_interval": "its intervals depend on how far ahead a period is. Use forecast()",
    "influence": "no period can be left out of one. Look at residuals() or augment()",
}


def fit_series(
    formula: str,
    data: Any,
    past_counts: Sequence[int] = (1,),
    past_means: Sequence[int] = (),
    family: str = "auto",
    *,
    time: str | None = None,
    exposure: str | None = None,
    season: float | Sequence[float] | None = None,
    harmonics: int | None = None,
    feedback: str = "counts",
    warmup: int | None = None,
    theta: float | None = None,
    categorical: Sequence[str] | None = None,
    reference: Mapping[str, Any] | None = None,
    where: str | None = None,
    cov: str | None = None,
    **unknown: Any,
) -> "SeriesFit":
    """Fit log mean[t] = x[t]'beta + sum b[k] log(y[t - k] + 1) + sum a[l] log mean[t - l].

    Parameters
    ----------
    formula, data, exposure, theta, categorical, reference, where
        As in `fit`.
    past_counts, past_means
        The lags k and l. The first rows, as many as the longest lag, serve only as a past.
    family
        ``"poisson"``, ``"negbin"``, or ``"auto"``, which chooses between them and uses robust errors.
    time
        The column of periods or dates. The rows are sorted by it, and a gap or a repeat is refused. Without it,
        the rows are taken as consecutive periods.
    season, harmonics
        The length of a cycle in periods, or several; and how many pairs of a sine and a cosine shape each (2).
    feedback
        ``"rates"`` divides each past count and mean by its exposure, as suits an exposure that changes much.
    warmup
        How many first periods serve only as a past; by default, the longest lag. Fits to be compared need the same.
    cov
        ``"model"``, or ``"HC0"`` to ``"HC3"``.
    """
    if unknown:
        raise CountfitError(
            f"fit_series has no option {next(iter(unknown))!r}. Its options are past_counts, past_means, family, time, "
            "exposure, season, harmonics, feedback, warmup, theta, categorical, reference, where and cov."
        )
    check_choice("For a series, family", family, ["auto", "poisson", "negbin"])
    check_choice("For a series, cov", "model" if cov is None else cov, ["model", "HC0", "HC1", "HC2", "HC3"])
    dynamics = make_dynamics(past_counts, past_means, season, harmonics, feedback, warmup)
    columns = {"time": time, "exposure": exposure, "categorical": categorical, "reference": reference}
    spec = make_spec(formula, family=family, theta=theta, where=where, cov=cov, **columns)
    with numerical_work():
        fitted = SeriesFit(run(spec, dynamics, as_table(data)))
    warn(fitted.findings)
    return fitted


class SeriesFit:
    """A fitted series. What is given for each row is in the table's order, and is conditional on that row's past."""

    def __init__(self, source: Series | SavedSeries) -> None:
        self._source = source
        # Given their past the periods are ordinary rows, so an ordinary fit answers whatever holds that past fixed.
        if isinstance(source, SavedSeries):
            self._given_past = Fit(source.regression.result, None, source.regression)
        else:
            rows = source.rows.take(np.argsort(positions_of(source.rows)))
            self._given_past = Fit(source.result, FittedData(rows, source.filtered))

    def refit(self, formula: str | None = None, **changes: Any) -> "SeriesFit":
        """A fit of the same data with another formula or other options. None restores an option's default."""
        spec = self._series.result.spec
        options = spec.options | asdict(self._series.dynamics) | changes
        given = {name: value for name, value in options.items() if value is not None}
        return fit_series(spec.formula if formula is None else formula, self._series.filtered.table, **given)

    @property
    def coef(self) -> "pd.Series[float]":
        return self._given_past.coef

    @property
    def vcov(self) -> pd.DataFrame:
        return self._given_past.vcov

    @property
    def findings(self) -> list[Finding]:
        return self._given_past.findings

    @property
    def persistence(self) -> float:
        """The sum of the coefficients of the past. So much of a lasting shift in the log count is passed on."""
        return float(checks.past_weights(self._outlook.result, self._outlook.dynamics).sum())

    def tidy(self, exponentiate: bool = False, level: float = 0.95, ci: str = "wald") -> pd.DataFrame:
        """One row per coefficient, with its standard error, test and Wald interval."""
        return self._given_past.tidy(exponentiate, level, check_choice("For a series, ci", ci, ["wald"]))

    def glance(self) -> dict[str, Any]:
        """Statistics of the whole model. Its null model has neither predictors nor a past."""
        return self._given_past.glance() | {"persistence": self.persistence}

    def table(self, exponentiate: bool = False, level: float = 0.95) -> PaperTable:
        """A table for a paper."""
        return self._given_past.table(exponentiate, level)

    @numerical
    def summary(self, level: float = 0.95) -> Summary:
        """What `print(fit)` shows: ratios for the predictors, and coefficients for the season and the past."""
        return Summary(telling.display(self._outlook, self._given_past._statistics, check_level(level)))

    @numerical
    def explain(self, level: float = 0.95) -> Prose:
        """The result in plain language, as text."""
        if isinstance(self._source, SavedSeries) and level == 0.95:
            return Prose(self._source.regression.explanation)
        return telling.explanation(self._series, self._series.result.findings, check_level(level))

    @numerical
    def forecast(
        self, steps: int, new: Any = None, level: float = 0.95, *, paths: int = PATHS, seed: Any = 0
    ) -> pd.DataFrame:
        """The expected count of each coming period as `estimate`, and an interval for the count as `low` and `high`.

        `new` holds the future predictors and exposure: a row for each step, or one for all. The interval comes from
        simulated `paths`, and includes the uncertainty of the estimates.
        """
        paths = check_whole("paths", paths, 100, MAX_PATHS)
        return forecast(self._outlook, steps, new, check_level(level), paths, check_seed(seed))

    @numerical
    def intervention(
        self,
        variable: str,
        level: float = 0.95,
        *,
        baseline: Any = None,
        periods: int | None = None,
        paths: int = PATHS,
        seed: Any = 0,
    ) -> Intervention:
        """What followed a change in `variable`, against the same series had it stayed at `baseline`.

        The baseline is by default its first value, and the comparison runs for `periods` or to the end.
        """
        paths = check_whole("paths", paths, 100, MAX_PATHS)
        return intervention(self._series, variable, baseline, periods, check_level(level), paths, check_seed(seed))

    @numerical
    def autocorrelation(self, lags: int | None = None) -> pd.DataFrame:
        """The Pearson residuals' `correlation` at each lag, its 95% `limit`, and Ljung and Box's test up to there."""
        series, n = self._series, len(self._series.rows)
        lags = checks.usual_lags(series.dynamics, n) if lags is None else check_whole("lags", lags, 1, n - 1)
        return checks.autocorrelation(series.fitted, series.dynamics, lags)

    @numerical
    def predict(self, new: Any = None, type: str = "response", random: bool = True) -> Array:
        """Each row's expected count, or with ``type="link"`` its log. NaN for the rows that have no past."""
        if new is not None:
            raise CountfitError("A new row's count depends on the periods before it. Use forecast(steps, new).")
        self._outlook.result.using(random)
        series, kind = self._series, check_choice("type", type, ["response", "link"])
        values = np.full(series.filtered.table.n_rows, np.nan)
        values[positions_of(series.rows)] = series.fitted.predict(kind)[0]
        return values if series.filtered.positions is None else values[series.filtered.positions]

    def residuals(self, type: str | None = None, seed: Any = 0) -> Array:
        """One residual for each fitted row, as `Fit.residuals` gives."""
        return self._given_past.residuals(type, seed)

    def augment(self, seed: Any = 0) -> pd.DataFrame:
        """The fitted rows under their original index, with their fitted means and residuals."""
        return self._given_past.augment(seed)

    def distribution(self) -> Distribution:
        """The distribution of each fitted row's count."""
        return self._given_past.distribution()

    def frequencies(self, max_count: int | None = None) -> pd.DataFrame:
        """Observed and expected numbers of periods with each count."""
        return self._given_past.frequencies(max_count)

    def contrast(self, weights: Mapping[str, float], exponentiate: bool = False, level: float = 0.95) -> Contrast:
        """A weighted sum of the coefficients."""
        return self._given_past.contrast(weights, exponentiate, level)

    @numerical
    def anova(self) -> pd.DataFrame:
        """A Wald test of each term."""
        return term_tests(self._outlook.result, None)

    @numerical
    def check(self) -> list[Finding]:
        """The fit's findings and a check of its zeros, the warnings first."""
        zeros = [checks.without_zero_part(each) for each in frequencies.too_many_zeros(self._series.fitted)]
        return Findings(sorted([*self.findings, *zeros], key=lambda finding: finding.severity != "warning"))

    @numerical
    def plot(self, kind: str = "series", ax: Any = None, **options: Any) -> "Figure":
        """`kind` is "series", "forecast" or "autocorrelation", the last two with the options of those methods; or,
        as for any fit, "coefficients", "frequencies", "rootogram", "residuals" or "qq".
        """
        from countfit.series import plots  # Matplotlib takes a third of a second to load.

        check_choice("kind", kind, ["series", "forecast", "autocorrelation", *_OF_ANY_FIT])
        known = {"forecast": "steps new level paths seed", "autocorrelation": "lags", "coefficients": "level"}
        if strangers := [name for name in options if name not in known.get(kind, "").split()]:
            raise CountfitError(f"The {kind} plot has no option {strangers[0]!r}. Leave it out.")
        if kind == "forecast":
            return plots.forecast(
                self._series, self.forecast(**{"steps": 12} | options), options.get("level", 0.95), ax
            )
        if kind == "autocorrelation":
            return plots.autocorrelation(self.autocorrelation(**options), ax)
        return plots.fitted(self._series, ax) if kind == "series" else self._given_past.plot(kind, ax, **options)

    def report(self, path: Any, level: float = 0.95) -> Path:
        """Write one HTML file with findings, prose, tables, plots, methods and code. A plot shows the counts."""
        return write_report(path, lambda: self.report_html(level))

    @numerical
    def report_html(self, level: float = 0.95, data: str | None = None) -> str:
        """What `report` writes. `data` is as in `code`."""
        from countfit.series.report import report_html

        return report_html(self._series, self.summary(level).display, self.check(), self.code(data), level)

    def code(self, data: str | None = None) -> str:
        """Python code that makes this fit again. `data` is the code that sets the variable of that name."""
        origin = self._source.filtered.table.origin if isinstance(self._source, Series) else None
        return telling.code(self._outlook, reading_code(origin) if data is None else data)

    def save(self, path: Any) -> Path:
        """Write the model as JSON, with the last counts that a forecast needs. `countfit.load` opens it."""
        return write_atomically(path, self.to_json())

    @numerical
    def to_json(self) -> str:
        """What `save` writes."""
        statistics = self._given_past._statistics
        regression = Saved(self._outlook.result, statistics, str(self.explain()), statistics.glance["loglik"])
        return as_text(SavedSeries(regression, self._outlook))

    @property
    def _series(self) -> Series:
        if isinstance(self._source, SavedSeries):
            raise CountfitError(
                "A saved series holds only what a forecast needs, and this needs all its periods. Load it with its "
                "data: cf.load(path, data)."
            )
        return self._source

    @cached_property
    def _outlook(self) -> Outlook:
        return self._source.outlook if isinstance(self._source, SavedSeries) else self._source.outlook()

    @staticmethod
    def _comparable(fits: Sequence[Any]) -> list[Any]:
        """For `compare`: each series as an ordinary fit of its periods."""
        depths = {each._outlook.dynamics.depth if isinstance(each, SeriesFit) else 0 for each in fits}
        if len(depths) > 1:
            raise CountfitError(
                "These fits start in different periods, since the first serve only as a past, so their likelihoods "
                f"are not on one scale. Fit each with fit_series and warmup={max(depths)}."
            )
        return [each._given_past if isinstance(each, SeriesFit) else each for each in fits]

    def __getattr__(self, name: str) -> Callable[..., NoReturn]:
        if name.startswith("_") or not hasattr(Fit, name):
            raise AttributeError(f"'SeriesFit' object has no attribute {name!r}")
        reason = _REFUSED.get(
            name, "it is made for independent rows. Print the fit, or use explain(), check() and plot()"
        )

        def refuse(*arguments: Any, **options: Any) -> NoReturn:
            raise CountfitError(f"A series has no {name}(): {reason}.")

        return refuse

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()
