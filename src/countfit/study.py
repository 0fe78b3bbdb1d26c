"""A difference-in-differences study from start to end: who was treated when, the fits, and their findings."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace

import numpy as np
import pandas as pd

from countfit import workflow
from countfit.data.frames import PandasTable
from countfit.data.table import Selection, Table
from countfit.design.model_formula import ModelFormula, column_option, read_formula
from countfit.design.rows import Rows
from countfit.design.schedule import Schedule, treatment_flags
from countfit.design.selection import Dropped, filter_rows, require_some_rows, require_something_to_fit, select_rows
from countfit.design.spec import ModelSpec
from countfit.errors import CountfitError, counted, listed
from countfit.findings import Finding, Severity
from countfit.formula.evaluate import columns_in
from countfit.formula.parser import parse
from countfit.formula.tree import Dot, Node, names_in, quoted
from countfit.inference.treatment import Comparison, Impact, Side
from countfit.numerics.arrays import Array
from countfit.numerics.rounding import number, p_phrase
from countfit.prediction.predict import Target

# The event study goes back this many periods.
_LEADS = 8
_FEW_CLUSTERS = 6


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
    family, node = spec.build_family(), column_option("treated", treated, table)
    spec, formula = _without_roles(spec, node, table)
    filtered = filter_rows(table, spec.where)
    require_some_rows(table.n_rows, len(filtered), spec.where)
    flags = treatment_flags(node, filtered)
    is_known, unknown = ~np.isnan(flags), Dropped(len(filtered))
    if not is_known.all():
        unknown = unknown.also(Rows(filtered, 1), ~is_known, f"for a missing value in {treated!r}")
    rows, dropped = select_rows(filtered[is_known] if is_known.any() else filtered, formula, family, {}, 1)
    require_something_to_fit(formula, family, rows.fact, dropped)
    schedule = Schedule.of(formula, node, flags, filtered, rows.selection)
    since, is_on = schedule.since, schedule.since >= 0

    name = _free_name(table, "period")
    frame = rows.selection.to_pandas().assign(**{name: schedule.periods})
    both_ways = replace(spec, absorb=(*spec.absorb, name), where=None, time=None, cluster=())
    panel = _Panel(both_ways, frame, rows, schedule)
    comparison, findings = panel.compare(~is_on, is_on)
    usable = comparison.treated.positions
    overall = comparison.impact(np.ones(len(usable), dtype=bool), level)
    if not overall.expected > 0:
        raise CountfitError(
            "The treated units had no events before their treatment, or their controls none during it, so no ratio can "
            "be formed. Use longer periods."
        )

    leads = np.unique(since[np.isfinite(since) & ~is_on])[1:]
    by_period = {lead: panel.placebo(since < lead, since == lead, level) for lead in leads[-_LEADS:]}
    lags, starts = since[usable], (schedule.periods - since)[usable].astype(int)
    by_period |= {lag: comparison.impact(lags == lag, level) for lag in np.unique(lags)}
    events = [{"period": int(lag), **asdict(impact)} for lag, impact in by_period.items() if impact is not None]
    cohorts = [
        {"cohort": schedule.times.iloc[start], **asdict(comparison.impact(starts == start, level))}
        for start in np.unique(starts)
    ]
    # As if the treatment had started halfway through a typical unit's untreated periods.
    halfway = -max(np.median(starts) // 2, 1)
    earlier = panel.placebo(since < halfway, ~is_on & (since >= halfway), level)
    findings = [
        *_findings(overall, earlier, spec),
        *findings,
        *unknown.findings,
        *dropped.findings,
        *table.findings((*formula.used, *columns_in(node, table))),
    ]
    n_units, n_treated = (len(np.unique(units)) for units in (schedule.units, schedule.units[usable]))
    tables = pd.DataFrame(cohorts), pd.DataFrame(events)
    return Study(formula.outcome.text, overall, *tables, earlier, n_units, n_treated, tuple(findings), level)


def _without_roles(spec: ModelSpec, treated: Node, table: Table) -> tuple[ModelSpec, ModelFormula]:
    """A `.` in the formula stands for none of the columns that say who is treated, when, or in which cluster."""
    family = spec.build_family()
    formula = read_formula(spec, family, table)
    assert formula.time is not None
    roles = [name for node in (treated, formula.time, *formula.clusters[0]) for name in columns_in(node, table)]
    if _has_dot(parse(spec.formula, "formula")):
        written = {table.find(name.name) for name in names_in(parse(spec.formula, "formula"))}
        unwritten = [quoted(name) for name in dict.fromkeys(roles) if table.find(name) not in written]
        spec = replace(spec, formula=" - ".join([spec.formula, *unwritten]))
        formula = read_formula(spec, family, table)
    if any(node.text == treated.text for node in formula.variables.values()):
        raise CountfitError(f"{treated.text!r} says who is treated, so it cannot be in the formula too. Take it out.")
    return spec, formula


def _has_dot(node: Node) -> bool:
    return isinstance(node, Dot) or any(map(_has_dot, node.children))


@dataclass(frozen=True)
class _Panel:
    """`spec` absorbs the units and the periods. `frame`, `rows` and `schedule` are the same rows."""

    spec: ModelSpec
    frame: pd.DataFrame
    rows: Rows
    schedule: Schedule

    def compare(self, is_untreated: Array, is_treated: Array) -> tuple[Comparison, list[Finding]]:
        is_comparable = is_treated & self._has_controls(is_untreated)
        if not is_comparable.any():
            raise CountfitError(
                "No treated row has both earlier untreated rows of its own unit and untreated units with events in its "
                "own period. treated must be true only from the start of treatment, and some units must start later "
                "or never."
            )
        result, data = workflow.run(self.spec, PandasTable(self.frame[is_untreated]))
        if not result.converged:
            raise CountfitError("The model of the untreated rows did not converge. Use fewer predictors.")
        table, positions = PandasTable(self.frame), np.flatnonzero(is_comparable)
        is_told = np.isfinite(Target.on_new(result, Selection(table, positions), strict=False).predict("response")[0])
        is_untold = np.zeros(len(is_treated), dtype=bool)
        is_untold[positions[~is_told]] = True
        if is_told.mean() < 0.5:
            terms = listed([repr(key) for key in result.encoding.variables], most=4)
            remedy = f"Of the predictors ({terms}), take out any that varies only under treatment."
            raise CountfitError(
                f"The untreated rows cannot tell what to expect in {self.rows.selection.cite(is_untold)}.\n"
                + (remedy if terms else "No untreated unit is seen both before and after the start.")
            )
        findings = [replace(each, remedy={}) for each in result.findings if each.code == "offset_not_logged"]
        count = result.parts["count"]
        if idle := [count.names[column] for column in count.coordinates.aliased]:
            message = f"The units, the periods and the other predictors already account for {listed(idle, most=3)}."
            findings.append(Finding("collinear", "note", message))
        for lost, reason in (
            (is_treated & ~is_comparable, "whose unit was never seen untreated, or whose period has no controls"),
            (is_untold, "with values of the predictors that no untreated row can speak for"),
        ):
            if lost.any():
                severity: Severity = "warning" if lost.sum() > 0.1 * is_treated.sum() else "note"
                message = f"Left out {counted(int(lost.sum()), 'treated row')} of {is_treated.sum():,}, {reason}."
                findings.append(Finding("rows_dropped", severity, message))
        fitted, positions = data.rows.selection.positions, positions[is_told]
        untreated = self._side(
            Target(result, data.rows), np.flatnonzero(is_untreated)[... if fitted is None else fitted]
        )
        treated = self._side(Target.on_new(result, Selection(table, positions)), positions)
        return Comparison(self.schedule, untreated, treated), findings

    def placebo(self, is_untreated: Array, is_treated: Array, level: float) -> Impact | None:
        """The same estimate for rows that were not yet treated; None if nothing comes before them."""
        try:
            comparison = self.compare(is_untreated, is_treated)[0]
        except CountfitError:
            return None
        return comparison.impact(np.ones(len(comparison.treated.positions), dtype=bool), level)

    def _has_controls(self, is_untreated: Array) -> Array:
        """A unit without events says nothing of its periods, and a period without events nothing of its units."""
        units, periods, has_events = self.schedule.units, self.schedule.periods, is_untreated & (self.rows.y > 0)

        def anywhere_in(codes: Array, flags: Array) -> Array:
            return (np.bincount(codes, flags) > 0)[codes]

        return anywhere_in(units, is_untreated & anywhere_in(periods, has_events)) & anywhere_in(
            periods, is_untreated & anywhere_in(units, has_events)
        )

    def _side(self, target: Target, positions: Array) -> Side:
        weight = 1.0 if self.rows.weight is None else self.rows.weight[positions]
        return Side(target, positions, self.rows.y[positions] * weight, target.predict("response")[0] * weight)


def _free_name(table: Table, name: str) -> str:
    while name in table:
        name += "_"
    return name


def _findings(overall: Impact, test: Impact | None, spec: ModelSpec) -> Iterator[Finding]:
    if test is not None and test.p_value < 0.05:
        message = (
            "The treated units were already moving apart from the others before their treatment (ratio "
            f"{number(test.estimate, 3)}, {p_phrase(test.p_value)}). The ratio would then mix that drift with the "
            "effect. Look at the event study, and find closer controls."
        )
        yield Finding("earlier_trends", "warning", message)
    is_bare = np.isnan(overall.p_value)
    if overall.observed == 0:
        message = "There were no events under treatment, so the ratio is 0 and has no interval. Use longer periods."
        yield Finding("separation", "warning", message)
    elif is_bare or min(overall.n_clusters, overall.n_controls) < _FEW_CLUSTERS:
        counts = f"{overall.n_clusters:,} treated and {counted(overall.n_controls, 'control cluster')}"
        harm = (
            "no interval can be given: one cluster alone cannot show how much clusters vary"
            if is_bare
            else "the interval is rough, and so is the test of earlier trends"
        )
        yield Finding("few_clusters", "warning", f"With {counts} of {spec.cluster[0]!r}, {harm}.")
