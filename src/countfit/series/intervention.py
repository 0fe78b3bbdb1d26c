"""What a change did to a series: the counts that followed it, against those that the model gives without it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from countfit.data.columns import to_series
from countfit.data.sources import as_table
from countfit.data.table import Selection
from countfit.design.options import check_whole
from countfit.errors import CountfitError, counted, suggest
from countfit.inference.records import Contrast
from countfit.inference.wald import contrast
from countfit.numerics.rounding import p_phrase
from countfit.present.display import Display
from countfit.rates.shown import Shown, ranged
from countfit.series.fitting import Series
from countfit.series.forecast import MAX_STEPS
from countfit.series.paths import Course, central

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class Intervention(Shown):
    """`estimate` is the ratio of the `observed` events to those `expected` without the change, over all its periods.

    `table` has, for every period, `observed` and, from the change on, `expected`, `low` and `high`.
    """

    variable: str
    outcome: str
    immediate: Contrast
    observed: int
    expected: float
    estimate: float
    conf_low: float
    conf_high: float
    difference: float
    difference_low: float
    difference_high: float
    level: float
    table: pd.DataFrame

    def plot(self, ax: Any = None) -> "Figure":
        from countfit.series.plots import intervention

        return intervention(self, ax)

    def _display(self) -> Display:
        after, now = self.table.index[self.table["expected"].notna()], self.immediate
        limits = f"{100 * self.level:g}% interval {self.difference_low:+,.0f} to {self.difference_high:+,.0f}"
        at_once = ranged(now.estimate, now.conf_low, now.conf_high, self.level, is_ratio=True)
        lines = [
            ("Periods", f"{len(after):,}, from {after[:1].astype(str)[0]}"),
            ("Ratio at once", at_once + ("" if np.isnan(now.p_value) else f", {p_phrase(now.p_value)}")),
            ("Ratio in all", ranged(self.estimate, self.conf_low, self.conf_high, self.level, is_ratio=True)),
            ("Events", f"{self.observed:,}, against {self.expected:,.0f} expected without the change"),
            ("Difference", f"{self.difference:+,.0f} ({limits})"),
        ]
        note = "Whatever else changed at the same time, and is not in the model, is counted as part of the effect."
        return Display(f"Effect of {self.variable} on {self.outcome}", lines, [], notes=(note,))


def intervention(
    series: Series, variable: Any, baseline: Any, periods: Any, level: float, paths: int, generator: np.random.Generator
) -> Intervention:
    selection, inputs = series.periods.selection, series.encoding.formula.inputs
    frame = pd.DataFrame({name: to_series(selection.column(name)) for name in inputs})
    own = [
        name
        for name in inputs
        if isinstance(variable, str) and selection.table.find(name) == selection.table.find(variable)
    ]
    if not own:
        raise CountfitError(
            f"The formula has no predictor {variable!r}. {suggest(str(variable), inputs, 'predictors')}"
        )
    values = frame[own[0]]
    baseline = values.iloc[0] if baseline is None else baseline
    if not pd.api.types.is_scalar(baseline) or (is_changed := (values != baseline).to_numpy()).all():
        raise CountfitError(f"baseline must be a value that {variable!r} has before the change, not {baseline!r}.")
    if not is_changed.any():
        raise CountfitError(f"{variable!r} is the same in every period, so there is no change to assess.")
    first = int(is_changed.argmax())
    if first < max(series.dynamics.depth, 1):
        raise CountfitError(
            f"{variable!r} leaves its baseline within the first {counted(max(series.dynamics.depth, 1), 'period')}, "
            "so the series has no past without it. Check baseline=, or use shorter lags."
        )
    most = len(frame) - first
    if periods is None and most > MAX_STEPS:
        raise CountfitError(f"The change is followed by {most:,} periods. Give periods= of at most {MAX_STEPS:,}.")
    span = slice(first, first + (most if periods is None else check_whole("periods", periods, 1, min(most, MAX_STEPS))))
    frame = frame.set_axis(selection.index).iloc[span]
    without = frame.assign(**{own[0]: values.iloc[np.zeros(len(frame), dtype=int)].array})
    actual, course = (Course.through(series.outlook(first), Selection(as_table(each))) for each in (frame, without))

    expected = np.array([means.mean() for means, _ in course.run(paths, generator, uncertain=False)])
    totals, limits = np.zeros(paths), []
    for _, counts in course.run(paths, generator, uncertain=True):
        totals += counts
        limits.append(central(counts, level))
    table = pd.DataFrame({"observed": series.periods.y, "expected": np.nan, "low": np.nan, "high": np.nan})
    table.iloc[span, 1:] = np.column_stack([expected, limits])
    observed, total, (fewest, most_events) = series.periods.y[span].sum(), expected.sum(), central(totals, level)
    ratios = observed / np.array([total, most_events, fewest])
    differences = observed - np.array([total, most_events, fewest])
    return Intervention(
        variable,
        series.encoding.formula.outcome.text,
        _immediate(actual, course, variable, level),
        int(observed),
        float(total),
        *(*ratios.tolist(), *differences.tolist(), level, table.set_axis(series.labels)),
    )


def _immediate(actual: Course, without: Course, variable: str, level: float) -> Contrast:
    """In the first period in which the terms differ, the past is still the same."""
    result, changes = actual.outlook.result, actual.columns - without.columns
    if not changes.any() or (actual.offset != without.offset).any():
        raise CountfitError(f"{variable!r} must change a term of the formula in these periods, and not the exposure.")
    weights = dict(zip(result.parts["count"].names, changes[changes.any(axis=1).argmax()].tolist(), strict=True))
    return contrast(result, weights, "count", True, level)
