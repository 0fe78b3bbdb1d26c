"""Control charts of periods and funnel plots of units, with exact limits that follow each row's exposure."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from countfit.api.calling import numerical
from countfit.design.options import check_choice, check_positive, check_share, check_whole
from countfit.errors import CountfitError, counted
from countfit.numerics.arrays import Array
from countfit.numerics.rounding import number, p_value
from countfit.present.display import Display, Grid
from countfit.rates.inputs import amounts, beside, counts_in
from countfit.rates.limits import Law, Usual
from countfit.rates.periods import first_days
from countfit.rates.planning import check_theta
from countfit.rates.shown import Shown, per_phrase
from countfit.rates.usual import usual_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_SHOWN = 20
_FEW_ROWS = 20


@dataclass(frozen=True, repr=False, eq=False)
class Chart(Shown):
    """`table` has `count`, `exposure`, `rate`, `expected`, the limits `low` and `high` in counts, `p_value`
    and `signal`, which is "high", "low" or "".
    """

    table: pd.DataFrame
    # Events per unit of exposure.
    rate: float
    # Infinite for Poisson limits.
    theta: float
    alpha: float
    # The chance of a signal in a usual row. Counts are whole, so it is below `alpha`.
    false_alarm_rate: float
    per: float
    outcome: str
    is_funnel: bool
    # How many leading rows set the limits; None for all.
    baseline: int | None
    notes: tuple[str, ...]

    @property
    def signals(self) -> pd.DataFrame:
        """The rows outside their limits."""
        return self.table[self.table["signal"] != ""]

    @numerical
    def plot(self, ax: Any = None) -> "Figure":
        from countfit.rates import plots

        return (plots.funnel if self.is_funnel else plots.control_chart)(self, ax)

    def _display(self) -> Display:
        noun, signals = "unit" if self.is_funnel else "period", self.signals
        spread = "Poisson" if math.isinf(self.theta) else f"negative binomial with theta {number(self.theta, 3)}"
        by_chance = number(self.false_alarm_rate * len(self.table), 2)
        per = f"per {noun}" if self.per == 1 and (self.table["exposure"] == 1).all() else per_phrase(self.per)
        lines = [
            ("Usual rate", f"{number(self.rate * self.per)} {per}"),
            ("Limits", f"exact {100 * (1 - self.alpha):.10g}%, {spread}"),
            ("Signals", f"{len(signals):,} in {counted(len(self.table), noun)}; chance alone would give {by_chance}"),
        ]
        shown = signals.iloc[np.sort(np.argsort(signals["p_value"].to_numpy(), kind="stable")[:_MOST_SHOWN])]
        rows = [
            [name, row.signal, f"{row.count:,}", number(row.expected, 3), f"{row.low:,} to {row.high:,}", p]
            for name, row, p in zip(
                shown.index.map(str), shown.itertuples(), map(p_value, shown["p_value"]), strict=True
            )
        ]
        if isinstance(shown.index, pd.DatetimeIndex):
            rows = [[name, *row[1:]] for name, row in zip(shown.index.astype(str), rows, strict=True)]
        caption = f"The {_MOST_SHOWN} strongest; signals holds them all." if len(signals) > _MOST_SHOWN else ""
        grid = Grid(caption, [noun.capitalize(), "Signal", "Count", "Expected", "Limits", "p-value"], rows, 2)
        title = f"{'Funnel plot' if self.is_funnel else 'Control chart'} of {self.outcome}"
        return Display(title, lines, [grid], notes=self.notes)


@numerical
def control_chart(
    counts: Any,
    exposure: Any = 1,
    *,
    labels: Any = None,
    baseline: int | None = None,
    family: str = "auto",
    rate: float | None = None,
    theta: float | None = None,
    alpha: float = 0.0027,
    per: float = 1,
) -> Chart:
    """Limits and signals for counts in time order. `alpha` is that of three-sigma limits.

    The usual `rate` per unit of exposure, and `theta`, are estimated unless given: from the first `baseline`
    periods or else from all, without gross outliers. `family` is "poisson", "negbin" or "auto", which takes the
    negative binomial if the counts vary more than Poisson counts. `labels` name the periods, by default with the
    index of `counts`. Rates are shown `per` so many units of exposure.
    """
    return _chart(counts, exposure, labels, baseline, family, rate, theta, alpha, per, is_funnel=False)


@numerical
def funnel(
    counts: Any,
    exposure: Any,
    *,
    labels: Any = None,
    family: str = "auto",
    rate: float | None = None,
    theta: float | None = None,
    alpha: float = 0.002,
    per: float = 1,
) -> Chart:
    """Limits and signals for units of different sizes, such as hospitals. The options are `control_chart`'s.

    For standardised ratios, give the expected counts as `exposure`, and ``rate=1``.
    """
    return _chart(counts, exposure, labels, None, family, rate, theta, alpha, per, is_funnel=True)


def _chart(
    counts: Any,
    exposure: Any,
    labels: Any,
    baseline: Any,
    family: str,
    rate: Any,
    theta: Any,
    alpha: float,
    per: float,
    *,
    is_funnel: bool,
) -> Chart:
    series, alpha, per = counts_in("counts", counts), check_share("alpha", alpha, 0.0027), check_positive("per", per)
    y, watched = series.to_numpy(), amounts("exposure", exposure, series)
    rate = None if rate is None else check_positive("rate", rate)
    if check_choice("family", family, ["auto", "poisson", "negbin"]) == "poisson" and check_theta(theta):
        raise CountfitError('Poisson counts have no theta. Use family="negbin", or leave theta out.')
    family = "poisson" if theta is not None and check_theta(theta) is None else family
    theta = check_theta(theta)
    is_given = rate is not None and (theta is not None or family == "poisson")
    if labels is not None and not pd.api.types.is_list_like(labels):
        raise CountfitError("labels must hold a name for each row, as in labels=data['month'].")
    index = series.index if labels is None else pd.Index(beside("labels", labels, series))
    if not is_funnel and not _are_in_order(index, are_periods=labels is not None):
        raise CountfitError("The periods are out of order, repeated or missing. Give one row for each, sorted.")
    if baseline is not None:
        if is_given:
            raise CountfitError("The limits are given in full, so a baseline has nothing to estimate. Leave it out.")
        baseline = check_whole("baseline", baseline, 2, max(len(y), 2))
    if len(y) < 2 and not is_given:
        raise CountfitError("One count cannot set its own limits. Give more counts, or rate= and family='poisson'.")

    usual, later, kept = usual_of(y[:baseline], watched[:baseline], family, rate, theta, alpha)
    # A count that helped to set the limits draws them towards itself. A later one does not, and needs wider ones.
    judged = [_judged(usual, y[:baseline], watched[:baseline], alpha)]
    if len(y) > len(kept):
        judged.append(_judged(later, y[baseline:], watched[baseline:], alpha))
    low, high, p_values, chances = np.hstack(judged)
    columns = {
        "count": y.astype(np.int64),
        "exposure": watched,
        "rate": per * y / watched,
        "expected": usual.rate * watched,
        "low": low.astype(np.int64),
        "high": np.minimum(high, 2.0**62).astype(np.int64),
        "p_value": p_values,
        "signal": np.select([y > high, y < low], ["high", "low"], ""),
    }
    false_alarms = float(chances.mean())
    notes = () if is_given else _notes(usual, kept, family == "auto" and theta is None, len(y) > len(kept), is_funnel)
    if is_funnel and index.has_duplicates:
        notes += (
            f"Names such as {str(index[index.duplicated()][0])!r} repeat, and each row was judged on its own. "
            "To judge the names, add up their counts and exposures first.",
        )
    outcome = "counts" if series.name is None else str(series.name)
    table = pd.DataFrame(columns, index)
    return Chart(table, usual.rate, usual.theta, alpha, false_alarms, per, outcome, is_funnel, baseline, notes)


def _are_in_order(index: "pd.Index[Any]", *, are_periods: bool) -> bool:
    """Numbers may start again, as the weeks of each year do, so they are faulted only if they run backwards."""
    if index.dtype.kind in "fiu":
        return not (are_periods and len(index) > 2 and index.is_monotonic_decreasing and index.is_unique)
    dates = index if isinstance(index, pd.DatetimeIndex | pd.PeriodIndex) else first_days(index.tolist())
    return dates is None or (dates.is_monotonic_increasing and dates.is_unique)


def _judged(law: Law, y: Array, exposure: Array, alpha: float) -> Array:
    """Each count's two limits, its p-value, and the chance that a usual count would signal."""
    low, high = law.limits(exposure, alpha)
    return np.array([low, high, law.p_values(y, exposure), np.add(*law.beyond(low, high, exposure))])


def _notes(usual: Usual, kept: Any, is_chosen: bool, baseline: bool, is_funnel: bool) -> tuple[str, ...]:
    noun, n_outliers = "unit" if is_funnel else "period", int(np.count_nonzero(~kept))
    text = f"The limits were estimated from {'the first' if baseline else 'all'} {counted(len(kept), noun)}"
    text += f", less {counted(n_outliers, 'gross outlier')}." if n_outliers else "."
    if len(kept) < _FEW_ROWS:
        text += " So few can show only large departures."
    if baseline:
        text += " Later limits allow for the error in those estimates"
        text += (
            ', and for more spread than a Poisson count has unless family="poisson".'
            if is_chosen and math.isinf(usual.theta)
            else "."
        )
    if is_chosen and math.isfinite(usual.theta):
        text += ' The counts vary more than Poisson counts, so the limits are wider; family="poisson" forbids that.'
        if not is_funnel and not baseline:
            text += " A trend or a lasting shift widens them too: to detect one, give a baseline."
    return (text,)
