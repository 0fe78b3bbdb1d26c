"""The whole fit of a series: order the rows, add their past, estimate, choose a family, and check."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from countfit.data.table import Selection, Table
from countfit.design.encode import encode_for_fit
from countfit.design.encoding import Encoding
from countfit.design.rows import Rows
from countfit.design.spec import ModelSpec
from countfit.design.values import subject
from countfit.diagnostics import dispersion, estimates, exposure
from countfit.errors import CountfitError, counted
from countfit.estimation.estimate import estimate
from countfit.families import FAMILIES
from countfit.findings import Finding
from countfit.formula.evaluate import columns_in
from countfit.formula.tree import Name
from countfit.inference.covariance import with_chosen_covariance
from countfit.inference.likelihoods import totals
from countfit.numerics.arrays import Array
from countfit.prediction.predict import Target
from countfit.result import Result
from countfit.series import checks
from countfit.series.dynamics import Dynamics, with_columns
from countfit.series.feedback import with_past_means
from countfit.series.outlook import Outlook
from countfit.series.timeline import Calendar, in_time_order, labels_of
from countfit.structures.plain import Model

# On the boundary, this is the 5% point of the likelihood ratio.
_WIDER = 2.71


@dataclass(frozen=True)
class Series:
    """A fitted series. Everything here is in time order."""

    result: Result
    dynamics: Dynamics
    # The formula's own terms, which are all that new rows hold.
    encoding: Encoding
    # All the periods, and those that have a past, with that past as columns.
    periods: Rows
    rows: Rows
    labels: "pd.Index[Any]"
    filtered: Selection
    # For each period, what later ones see of its count and of its mean.
    count_history: Array
    mean_history: Array

    @property
    def fitted(self) -> Target:
        return Target(self.result, self.rows)

    def outlook(self, first: int | None = None) -> Outlook:
        """From just before the period at `first`, by default the one after the last."""
        dynamics, time, table = self.dynamics, self.encoding.formula.time, self.filtered.table
        first = len(self.periods) if first is None else first
        counts, means = (
            history[first - max(lags, default=0) : first]
            for history, lags in ((self.count_history, dynamics.past_counts), (self.mean_history, dynamics.past_means))
        )
        seen = [self.rows.numbers[name][0][-1:][0] for name in dynamics.count_terms + dynamics.mean_terms]
        past = (self.result, dynamics, self.encoding, first, counts, means, np.array(seen, dtype=float))
        if time is None or first < len(self.periods):
            return Outlook(*past)
        inputs = self.encoding.formula.inputs
        clocks = tuple(name for name in inputs if isinstance(time, Name) and table.find(name) == table.find(time.name))
        return Outlook(*past, Calendar.of(self.labels), tuple(columns_in(time, table)), clocks)


def run(spec: ModelSpec, dynamics: Dynamics, table: Table) -> Series:
    encoding, data, dropped = encode_for_fit(spec, spec.build_family(), table)
    if encoding.formula.groups:
        raise CountfitError(
            "A series has no random effects. For a panel, use cf.fit with log(lagged + 1) as a predictor."
        )
    periods, depth = in_time_order(data, encoding.formula.time, dropped.findings), dynamics.depth
    n, y = len(periods), np.asarray(periods.y, dtype=float)
    columns = dynamics.waves(np.arange(depth, n))
    _require_enough(encoding, dynamics, periods, len(columns))

    base = np.broadcast_to(periods.offsets["count"] if dynamics.feedback == "rates" else 0.0, n)
    count_history, start = np.log1p(y) - base, float(np.log(y.sum()) - np.logaddexp.reduce(base))
    for name, lag in zip(dynamics.count_terms, dynamics.past_counts, strict=True):
        columns[name] = count_history[depth - lag : n - lag]
    rows = periods.take(np.arange(depth, n))
    rows.numbers.update({name: [column] for name, column in columns.items()})
    # The time column has done its job, and in forms that an ordinary fit does not read.
    wider = with_columns(replace(encoding, formula=replace(encoding.formula, time=None)), list(columns))

    def fit_with(family: str, encoding: Encoding) -> tuple[Result, Rows, Model]:
        glm = estimate(spec, FAMILIES[family], encoding, rows, dropped.count)
        if not dynamics.past_means:
            found = [*estimates.not_converged(glm), *estimates.limits(glm), *estimates.collinear(glm)]
            return glm.result.with_findings(*found), rows, glm.model
        result, full_rows, tangent = with_past_means(glm, dynamics, base[depth:], start)
        return result.with_findings(*estimates.collinear(glm)), full_rows, tangent

    fit, reasons = fit_with(spec.first_family.name, wider), []
    if spec.is_auto and spec.theta is None:
        other = fit_with("negbin", wider.with_dispersion())
        plain, wide = (totals(model, result.parameters)[0] for result, _, model in (fit, other))
        fit = other if 2 * (wide - plain) > _WIDER else fit
        reasons.append(_reason(fit[0], max(2 * (wide - plain), 0.0)))
    result = with_chosen_covariance(fit[0], fit[2])
    fitted = Target(result, fit[1])
    findings = [
        *result.findings,
        *checks.explosive(result, dynamics),
        *exposure.offset_not_logged(fitted),
        *map(checks.without_quasi, dispersion.overdispersion(fitted, above=1.15, p_value=0.004)),
        *checks.autocorrelated(fitted, dynamics),
        *reasons,
        *dropped.findings,
        *table.findings(encoding.formula.used),
    ]
    mean_history = np.append(np.full(depth, start), fitted.predict("link")[0] - base[depth:])
    labels = labels_of(periods, encoding.formula.time)
    result = replace(result, findings=tuple(findings))
    return Series(result, dynamics, encoding, periods, fit[1], labels, data.filtered, count_history, mean_history)


def _require_enough(encoding: Encoding, dynamics: Dynamics, periods: Rows, n_waves: int) -> None:
    outcome, depth = encoding.formula.outcome, dynamics.depth
    if not periods.whole:
        raise CountfitError(
            f"{subject(outcome)} must hold whole numbers, but has fractions in "
            f"{periods.selection.cite(periods.y != np.rint(periods.y), periods.y)}.\n"
            "If these are rates, model the counts with exposure=."
        )
    size = len(encoding.layouts["count"].names) + n_waves + len(dynamics.past_counts) + len(dynamics.past_means)
    if len(periods) - depth <= max(size, 2):
        raise CountfitError(
            f"The series is too short: it has {counted(len(periods), 'period')}, of which the first {depth:,} serve "
            f"only as a past, and the model has {counted(size, 'coefficient')}. Use shorter lags or fewer terms."
        )
    if not periods.y[depth:].any():
        raise CountfitError(f"{subject(outcome)} is 0 after its first {counted(depth, 'period')}: there is no rate.")
    if dynamics.feedback == "rates" and "count" not in periods.offsets:
        raise CountfitError('feedback="rates" divides the past by its exposure. Give exposure=, or leave it out.')


def _reason(result: Result, statistic: float) -> Finding:
    errors = "" if result.spec.cov else " The standard errors are robust, so they do not rest on that choice."
    return Finding(
        "family_chosen",
        "note",
        f"Chose the {result.family.title} family: given their past, the counts vary "
        f"{'more' if statistic > _WIDER else 'no more'} than Poisson counts would by chance (likelihood-ratio "
        f"statistic {statistic:,.1f}).{errors}",
    )
