"""`Fit`: a result with its data, and every question that can be put to them."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from countfit import workflow
from countfit.api.calling import numerical, warn, warned
from countfit.api.changes import changed_spec
from countfit.api.predicting import Predicting
from countfit.data.passes import numerical_work
from countfit.data.sources import as_table
from countfit.data.table import Table
from countfit.design.encode import FittedData
from countfit.design.options import (
    check_choice,
    check_columns,
    check_flag,
    check_level,
    check_positive,
    check_whole,
)
from countfit.design.prepare import rows_again
from countfit.design.spec import ModelSpec
from countfit.diagnostics.checks import all_findings
from countfit.diagnostics.dispersion import DispersionTest, dispersion_test
from countfit.diagnostics.exposure import ExposureTest, exposure_test
from countfit.diagnostics.frequencies import MAX_COUNT, ZerosTest, frequencies, zeros_test
from countfit.diagnostics.influence import influence
from countfit.diagnostics.linear import versus_linear
from countfit.errors import CountfitError
from countfit.findings import Finding
from countfit.inference import groups
from countfit.inference.effects import effects
from countfit.inference.experience import actual_expected
from countfit.inference.glance import Statistics, model_statistics
from countfit.inference.margins import margins
from countfit.inference.nesting import require_same_rows
from countfit.inference.population import PopulationSize, population_size
from countfit.inference.profile import profile_limits, require_likelihood_errors
from countfit.inference.rating import rating
from countfit.inference.ratios import Question, ratios
from countfit.inference.records import Contrast
from countfit.inference.story import story
from countfit.inference.terms import term_tests
from countfit.inference.tidy import reported_parts, tidy
from countfit.inference.wald import contrast
from countfit.numerics.arrays import Array
from countfit.prediction.predict import Target
from countfit.prediction.smoothing import smoothed_rates
from countfit.present.comparison import Entry, paper_table
from countfit.present.display import display_of
from countfit.present.factors import experience_table, rating_table
from countfit.present.html import write_report
from countfit.present.linear import LinearComparison, linear_table
from countfit.present.methods import reading_code, reproducing_code
from countfit.present.paper import PaperTable
from countfit.present.prose import Prose, explanation
from countfit.present.summary import Findings, Summary
from countfit.result import Result
from countfit.storage.document import Saved, as_text, fingerprint
from countfit.writing import write_atomically

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_RANDOM = (True, False, "average")


class Fit(Predicting):
    """A fitted model. Print it for ratios, a summary and findings."""

    def __init__(self, result: Result, data: FittedData | None, saved: Saved | None = None) -> None:
        self._result, self._maybe_data, self._saved = result, data, saved

    @classmethod
    def of(cls, spec: ModelSpec, table: Table) -> "Fit":
        with numerical_work():
            return cls(*workflow.run(spec, table))

    def refit(self, formula: str | None = None, **changes: Any) -> "Fit":
        """A fit of the same data with another formula or other options. None restores an option's default."""
        fitted = Fit.of(changed_spec(self._result.spec, formula, changes), self._data.filtered.table.source)
        warn(fitted.findings)
        return fitted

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
        return Findings(self._result.findings)

    def tidy(self, exponentiate: bool = False, level: float = 0.95, ci: str = "wald") -> pd.DataFrame:
        """One row per coefficient, with its standard error, test and interval (`ci` is "wald" or "profile").

        `exponentiate` turns the estimate and its interval into ratios, and leaves the rest as it is.
        """
        return tidy(self._result, check_flag("exponentiate", exponentiate), check_level(level), self._limits(ci, level))

    def glance(self) -> dict[str, Any]:
        """Statistics of the whole model; None where one has no meaning."""
        return dict(self._statistics.glance)

    @numerical
    def summary(self, exponentiate: bool = True, level: float = 0.95, ci: str = "wald") -> Summary:
        """What `print(fit)` shows, with other intervals or with coefficients in place of ratios."""
        exponentiate = check_flag("exponentiate", exponentiate)
        return Summary(
            display_of(self._result, self._statistics, exponentiate, check_level(level), self._limits(ci, level))
        )

    @numerical
    def table(self, exponentiate: bool = True, level: float = 0.95, ci: str = "wald") -> PaperTable:
        """A table for a paper, with `to_markdown`, `to_latex`, `to_html`, `to_excel` and `save`."""
        return paper_table(
            [self._entry("Model", ci, check_level(level))], check_flag("exponentiate", exponentiate), level
        )

    @numerical
    def explain(self, level: float = 0.95) -> Prose:
        """The result in plain language, as text."""
        if self._saved is not None and self._maybe_data is None and level == 0.95:
            return Prose(self._saved.explanation)
        return explanation(self._result, story(self._result, self._data.rows, check_level(level)), level)

    @numerical
    def contrast(
        self, weights: Mapping[str, float], exponentiate: bool = False, level: float = 0.95, part: str = "count"
    ) -> Contrast:
        """A weighted sum of one part's coefficients, such as ``{"wool[T.B]": 1, "wool[T.B]:tension[T.M]": 1}``."""
        return contrast(
            self._result,
            weights,
            check_choice("part", part, reported_parts(self._result)),
            check_flag("exponentiate", exponentiate),
            check_level(level),
        )

    @numerical
    def ratios(
        self,
        variable: str,
        by: str | Sequence[str] | None = None,
        step: float = 1,
        pairs: bool = False,
        *,
        at: Mapping[str, Any] | None = None,
        adjust: str | None = None,
        part: str | None = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Ratios and percent change for one variable: per `step` of a number, or against a category's reference.

        They are given within each level of `by` and at the values in `at`, and are averaged over any other partner
        in an interaction. `pairs` compares all levels, adjusted by "tukey" (the default), "bonferroni" or "none".
        The ratio is of expected counts unless `part` names "count" or "zero"; for a bounded count it is the odds
        ratio, and ``part="response"`` gives the risk ratio.
        """
        question = Question(variable, by, at, step, check_flag("pairs", pairs), adjust, part)
        return warned(*ratios(self._result, self._data.rows, question, check_level(level)))

    @numerical
    def margins(
        self,
        by: str | Sequence[str] | None = None,
        at: Mapping[str, Any] | None = None,
        per: float | None = None,
        level: float = 0.95,
        random: bool | str = True,
    ) -> pd.DataFrame:
        """The expected count if every row had each combination of the levels of `by` and the values in `at`.

        With `per`, the rate per so many units of exposure, or per so many trials. Random effects are at their
        estimates, or with ``random=False`` at 0, or with ``random="average"`` averaged over their distribution.
        """
        per = None if per is None else check_positive("per", per)
        return warned(*margins(self._result.using(random, _RANDOM), self._data.rows, by, at, per, check_level(level)))

    @numerical
    def effects(
        self, at: Mapping[str, Any] | None = None, level: float = 0.95, random: bool | str = True
    ) -> pd.DataFrame:
        """Average marginal effects: the change in the expected count per unit of a number, or for a level."""
        return warned(*effects(self._result.using(random, _RANDOM), self._data.rows, at, check_level(level)))

    @numerical
    def actual_expected(
        self, by: str | Sequence[str], new: Any = None, bands: Any = None, level: float = 0.95, random: bool = True
    ) -> PaperTable:
        """Actual against expected counts for each level of each column in `by`, in the model or not.

        The rows are the fitted ones, or those of `new`. Numbers and dates with many values are cut into ten bands;
        `bands` is another number, a list of edges, or either by column. `estimates` holds the unrounded numbers.
        """
        result, data = self._result.using(random), self._data.rows if new is None else as_table(new)
        found = actual_expected(result, data, check_columns("by", by), bands, check_level(level))
        return warned(experience_table(result, found, new is not None, level), found.findings)

    @numerical
    def rating_table(
        self, base: Any = None, at: Mapping[str, Any] | None = None, per: float = 1, level: float = 0.95
    ) -> PaperTable:
        """The base rate `per` so much exposure, and each factor's relativities with its base level at 1.

        `base` maps columns to base levels other than the reference, or is ``countfit.LARGEST`` for those with the
        most exposure. Factors that interact share one table. `at` gives the values at which to rate a number.
        """
        per, level = check_positive("per", per), check_level(level)
        return rating_table(self._result, rating(self._result, self._data.rows, base, at, per, level), per, level)

    @numerical
    def anova(self) -> pd.DataFrame:
        """A test of each term, after all the terms that do not contain it. Under robust errors it is Wald's."""
        return term_tests(self._result, None if self._result.robustness else self._data.rows)

    @numerical
    def population_size(self, level: float = 0.95) -> PopulationSize:
        """For ``zeros="truncated"``: how many there are in all, those never seen included."""
        return population_size(self._fitted, check_level(level))

    @numerical
    def variance_components(self, level: float = 0.95) -> pd.DataFrame:
        """The standard deviation of each random effect, with its interval and its correlations."""
        return groups.variance_components(self._result, check_level(level))

    @numerical
    def random_effects(self, level: float = 0.95) -> pd.DataFrame:
        """Each group's random effects on the scale of the link, with their uncertainty."""
        return groups.random_effects(self._result, check_level(level))

    @numerical
    def absorbed_effects(self) -> pd.DataFrame:
        """Each absorbed group's effect on the log scale."""
        return groups.absorbed_effects(self._result)

    @numerical
    def smoothed_rates(self, per: float = 1, level: float = 0.95) -> pd.DataFrame:
        """For each fitted row: its raw rate `per` units of exposure, and the rate that its random effects give."""
        return smoothed_rates(self._fitted, check_positive("per", per), check_level(level))

    @numerical
    def test_variance(self) -> pd.DataFrame:
        """A likelihood-ratio test of each random effect's variance against 0, allowing for that boundary."""
        return groups.variance_tests(self._result, self._data.rows)

    @numerical
    def check(self) -> list[Finding]:
        """Run every diagnostic, and return all findings, the warnings first. The fit is unchanged."""
        return Findings(all_findings(self._fitted))

    @numerical
    def test_dispersion(self) -> DispersionTest:
        """Cameron and Trivedi's test of overdispersion, with the range that chance gives in data of this size."""
        return dispersion_test(self._fitted)

    @numerical
    def test_zeros(self) -> ZerosTest:
        """The number of zeros against the number that the model expects."""
        return zeros_test(self._fitted)

    @numerical
    def test_exposure(self) -> ExposureTest:
        """Free the coefficient of the log exposure, and test it against 1."""
        return exposure_test(self._fitted)

    @numerical
    def frequencies(self, max_count: int | None = None) -> pd.DataFrame:
        """Observed and expected numbers of rows with each count. The last line holds `max_count` and above."""
        return frequencies(
            self._fitted, None if max_count is None else check_whole("max_count", max_count, 0, MAX_COUNT)
        )

    @numerical
    def influence(self) -> pd.DataFrame:
        """The leverage and Cook's distance of each fitted row."""
        return influence(self._fitted)

    @numerical
    def versus_linear(self, level: float = 0.95, *, against: str | None = None) -> LinearComparison:
        """This fit beside least squares on the count and on log(count + 1), with the same rows and terms.

        It shows coefficients, negative predictions and the spread that each model assumes, and has a `plot`.
        That runs along the numbers or dates that `against` names, or else along what the linear model expects.
        """
        return linear_table(self._result, versus_linear(self._fitted, check_level(level), against))

    @numerical
    def plot(
        self,
        kind: str = "coefficients",
        ax: Any = None,
        *,
        variable: str | None = None,
        by: str | None = None,
        level: float | None = None,
        against: "Fit | Sequence[Fit] | Mapping[str, Fit] | None" = None,
    ) -> "Figure":
        """A Matplotlib figure, new or that of `ax`.

        `kind` is "coefficients", "frequencies", "rootogram", "residuals", "qq", "variance", "influence", or "effect",
        which takes a `variable` and optionally another as `by`; or "random_effects", of the grouping `variable`.
        "frequencies" adds a line for each fit of the same rows in `against`, which a dict also names.
        """
        from countfit.present.plots import plot  # Matplotlib takes a third of a second to load.

        if isinstance(against, Mapping):
            named: list[tuple[str | None, Any]] = [(str(name), other) for name, other in against.items()]
        elif isinstance(against, list | tuple):
            named = [(None, other) for other in against]
        else:
            named = [] if against is None else [(None, against)]
        for _, other in named:
            require_same_rows(*alike([self, checked(other)]))
        lines = [(name, other._fitted) for name, other in named]
        return plot(kind, self._result, lambda: self._fitted, ax, variable, by, level, lines)

    def report(self, path: Any, level: float = 0.95) -> Path:
        """Write one HTML file with findings, prose, tables, plots, methods and code. It names no single row."""
        return write_report(path, lambda: self.report_html(level))

    @numerical
    def report_html(self, level: float = 0.95, data: str | None = None) -> str:
        """What `report` writes. `data` is as in `code`."""
        from countfit.present.report import report_html

        return report_html(self._fitted, self._statistics, self.code(data), check_level(level))

    def code(self, data: str | None = None) -> str:
        """Python code that makes this fit again. `data` is the code that sets the variable of that name."""
        origin = None if self._maybe_data is None else self._data.filtered.table.origin
        return reproducing_code(self._result, reading_code(origin) if data is None else data)

    def save(self, path: Any) -> Path:
        """Write the model as JSON that holds no rows. `countfit.load` opens it."""
        return write_atomically(path, self.to_json())

    @numerical
    def to_json(self) -> str:
        """What `save` writes."""
        return as_text(self._as_saved())

    def _as_saved(self) -> Saved:
        result = self._result
        return self._saved or Saved(result, self._statistics, str(self.explain()), fingerprint(result, self._data.rows))

    @numerical
    def _without_rows(self) -> "Fit":
        return Fit(self._result, None, self._as_saved())

    def _limits(self, ci: str, level: float) -> Array | None:
        if check_choice("ci", ci, ["wald", "profile"]) == "wald":
            return None
        require_likelihood_errors(self._result)
        with numerical_work():
            return profile_limits(self._result, self._data.rows, reported_parts(self._result), check_level(level))

    def _entry(self, name: str, ci: str, level: float) -> Entry:
        return Entry(name, self._result, self._statistics, self._limits(ci, level))

    @cached_property
    @numerical
    def _statistics(self) -> Statistics:
        return self._saved.statistics if self._saved else model_statistics(self._result, self._data.rows)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


def checked(fit: Any) -> Fit:
    if not isinstance(fit, Fit):
        raise CountfitError(f"Give fits that cf.fit made, one to an argument, not a {type(fit).__name__}.")
    return fit


def alike(fits: list[Fit]) -> list[Target]:
    """Of the same file, a small model may be held where a larger one is streamed. Then both are streamed here."""
    targets = [fit._fitted for fit in fits]
    if (streamed := next((each.rows for each in targets if each.rows.is_streamed), None)) is None:
        return targets
    for place, (fit, target) in enumerate(zip(fits, targets, strict=True)):
        if target.rows.selection.table is not (table := streamed.selection.table):
            result = target.result
            rows = rows_again(result.spec, result.encoding, result.family, table, hold=False).rows
            if not math.isclose(fingerprint(result, rows), fingerprint(result, fit._data.rows), rel_tol=1e-9):
                raise CountfitError("The fits use different rows. Fit both to one table, with the same where=.")
            targets[place] = Target(result, rows)
    return targets
