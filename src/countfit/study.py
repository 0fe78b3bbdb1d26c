"""A difference-in-differences study from start to end: who was treated when, the fits, and their findings."""

from dataclasses import asdict, dataclass, replace

import numpy as np
import pandas as pd

from countfit import workflow
from countfit.data.columns import to_series
from countfit.data.sources import PandasTable
from countfit.data.table import Selection, Table
from countfit.design.groups import cluster_codes, periods
from countfit.design.model_formula import column_option, read_formula
from countfit.design.rows import Rows
from countfit.design.selection import filter_rows, select_rows
from countfit.design.spec import ModelSpec
from countfit.errors import CountfitError, counted
from countfit.findings import Finding
from countfit.formula import operators
from countfit.formula.evaluate import Interpreter, columns_in
from countfit.inference.treatment import Comparison, Impact, Treated
from countfit.numerics.arrays import Array
from countfit.numerics.rounding import number, p_phrase
from countfit.prediction.predict import Target

MAX_PERIODS = 600
# The event study goes back this many periods.
_LEADS = 8
_FEW_TREATED = 6


@dataclass(frozen=True)
class Study:
    outcome: str
    overall: Impact
    cohorts: pd.DataFrame
    event_study: pd.DataFrame
    # The same ratio for the periods just before treatment, where it should be 1; None with only one such period.
    earlier_trends: Impact | None
    n_units: int
    n_treated_units: int
    findings: tuple[Finding, ...]
    level: float


def study(spec: ModelSpec, table: Table, treated: str, level: float) -> Study:
    """`spec` absorbs the unit, and has a cluster and a time."""
    family = spec.build_family()
    formula, node = read_formula(spec, family, table), column_option("treated", treated, table)
    time = formula.time
    assert time is not None
    if repeated := set(map(table.find, columns_in(node, table))) & {
        table.find(name) for name in formula.inputs if name not in formula.group_columns
    } - {table.find(time.text)}:
        raise CountfitError(
            f"{min(map(str, repeated))!r} says who is treated, so it cannot be in the formula too. Take it out."
        )
    formula = replace(formula, used=(*formula.used, *columns_in(node, table)))
    rows, dropped = select_rows(filter_rows(table, spec.where), formula, family, {}, spec.threads or 1)
    try:
        is_on = np.broadcast_to(operators.truth(Interpreter(rows.selection).value(node)) == 1, len(rows))
    except ValueError:
        raise node.place.error(
            'treated must be true, or 1, just in the rows under treatment, as in treated="group and after".'
        ) from None
    units, clusters = (cluster_codes(nodes, rows.selection) for nodes in (formula.groups[0].nodes, formula.clusters[0]))
    period = periods(time, rows.selection)
    since = period - _starts(rows, units, clusters, period, is_on, spec)

    frame, name = rows.selection.to_pandas(), _free_name(table, "period")
    frame[name] = pd.Categorical(period)
    panel = _Panel(replace(spec, formula=f"{spec.formula} + {name}", where=None, time=None), frame, rows, clusters)
    comparison, usable = panel.compare(~is_on, is_on)
    overall = comparison.impact(np.ones(len(usable), dtype=bool), level)
    if not overall.expected > 0:
        raise CountfitError(
            "The treated units had no events before their treatment, so no ratio can be formed. Use longer periods."
        )

    leads = np.unique(since[np.isfinite(since) & ~is_on])[1:]
    by_period = {lead: panel.placebo(since < lead, since == lead, level) for lead in leads[-_LEADS:]}
    by_period |= {lag: comparison.impact(since[usable] == lag, level) for lag in np.unique(since[usable])}
    events = pd.DataFrame(
        [{"period": int(lag), **asdict(impact)} for lag, impact in by_period.items() if impact is not None]
    )
    # As if the treatment had started halfway through a typical unit's untreated periods.
    window = np.unique(since[~is_on & (since >= -np.median((period - since)[usable]) / 2)])
    earlier = (
        panel.placebo(since < window[0], ~is_on & (since >= window[0]), level) if len(window) and len(leads) else None
    )

    times, started = to_series(Interpreter(rows.selection).value(time)), (period - since)[usable]
    cohorts = [
        {"cohort": times.iloc[np.argmax(period == start)], **asdict(comparison.impact(started == start, level))}
        for start in np.unique(started)
    ]
    findings = [
        *_findings(overall, earlier, int(is_on.sum()) - len(usable), spec),
        *dropped.findings,
        *table.findings(formula.used),
    ]
    counts = int(units.max()) + 1, len(np.unique(units[usable]))
    return Study(formula.outcome.text, overall, pd.DataFrame(cohorts), events, earlier, *counts, tuple(findings), level)


@dataclass(frozen=True)
class _Panel:
    """`spec` has the periods among its terms, and `frame` and `rows` are the same rows."""

    spec: ModelSpec
    frame: pd.DataFrame
    rows: Rows
    clusters: Array

    def compare(self, is_untreated: Array, is_treated: Array) -> tuple[Comparison, Array]:
        """With the positions of the treated rows that have untreated ones of their unit, and of their period."""
        result, data = workflow.run(replace(self.spec, cluster=()), PandasTable(self.frame[is_untreated]))
        if not result.converged:
            raise CountfitError("The model of the untreated rows did not converge. Use fewer predictors.")
        table, positions = PandasTable(self.frame), np.flatnonzero(is_treated)
        positions = positions[
            np.isfinite(Target.on_new(result, Selection(table, positions), strict=False).predict("response")[0])
        ]
        if not len(positions):
            raise CountfitError(
                "No treated row has both earlier untreated rows of its own unit and untreated units in its own period. "
                "treated must be true only from the start of treatment, and some units must start later or never."
            )
        weight = np.ones(len(positions)) if self.rows.weight is None else self.rows.weight[positions]
        treated = Treated(
            Target.on_new(result, Selection(table, positions)),
            self.rows.y[positions] * weight,
            weight,
            self.clusters[positions],
        )
        fitted = data.rows.selection.positions
        clusters = self.clusters[is_untreated][slice(None) if fitted is None else fitted]
        return Comparison(Target(result, data.rows), clusters, treated), positions

    def placebo(self, is_untreated: Array, is_treated: Array, level: float) -> Impact | None:
        """The same estimate for rows that were not yet treated; None if nothing comes before them."""
        try:
            comparison, usable = self.compare(is_untreated, is_treated)
        except CountfitError:
            return None
        return comparison.impact(np.ones(len(usable), dtype=bool), level)


def _free_name(table: Table, name: str) -> str:
    while name in table:
        name += "_"
    return name


def _starts(rows: Rows, units: Array, clusters: Array, period: Array, is_on: Array, spec: ModelSpec) -> Array:
    """For each row, the period in which its unit's treatment starts; infinite if it never does."""
    if is_on.all() or not is_on.any():
        raise CountfitError(
            f"{'Every' if is_on.any() else 'No'} row is treated, so there is nothing to compare. Check treated=."
        )
    if (n_periods := len(np.unique(period))) > MAX_PERIODS:
        raise CountfitError(
            f"{spec.time!r} has {n_periods:,} periods, and the most is {MAX_PERIODS}. Use longer ones, such as weeks "
            "or months."
        )
    starts = np.full(units.max() + 1, np.inf)
    np.minimum.at(starts, units[is_on], period[is_on])
    if (lapsed := ~is_on & (period >= starts[units])).any():
        raise CountfitError(
            f"Treatment stops again in {rows.selection.cite(lapsed)}.\nIts effect may linger, so such rows are "
            "no sound controls. Mark a unit as treated from its start onwards, or leave those rows out with where=."
        )
    cluster_of = np.empty(len(starts), dtype=np.intp)
    cluster_of[units] = clusters
    if (cluster_of[units] != clusters).any():
        raise CountfitError(
            f"A unit's rows lie in several clusters of {spec.cluster[0]!r}. Cluster by the unit, or by something that "
            "holds whole units."
        )
    return starts[units]


def _findings(overall: Impact, test: Impact | None, n_left_out: int, spec: ModelSpec) -> list[Finding]:
    findings = []
    if test is not None and test.p_value < 0.05:
        message = (
            "The treated units were already moving apart from the others before their treatment (ratio "
            f"{number(test.estimate, 3)}, {p_phrase(test.p_value)}). The ratio would then mix that drift with the "
            "effect. Look at the event study, and find closer controls."
        )
        findings.append(Finding("earlier_trends", "warning", message))
    if overall.n_clusters < _FEW_TREATED:
        harm = (
            "no interval can be given"
            if overall.n_clusters < 2
            else "the interval is rough, and so is the test of earlier trends"
        )
        findings.append(
            Finding(
                "few_clusters",
                "warning",
                f"With {counted(overall.n_clusters, 'treated cluster')} of {spec.cluster[0]!r}, {harm}.",
            )
        )
    if n_left_out:
        message = (
            f"Left out {counted(n_left_out, 'treated row')} with nothing to compare: the unit was never seen "
            "untreated, or no unit was untreated in that period."
        )
        findings.append(Finding("rows_dropped", "note", message))
    return findings
