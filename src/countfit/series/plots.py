"""Pictures of a series: its fit, its forecast, its residuals' memory, and an intervention."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from countfit.design.encoding import Variable
from countfit.numerics.arrays import Array
from countfit.present.canvas import BLUE, GREY, INK, ORANGE, PALE, axes_for, figure_of, label
from countfit.rates.plots import BAND, legend_above, time_axis
from countfit.series.fitting import Series

if TYPE_CHECKING:
    from countfit.series.intervention import Intervention

# More periods than this would be a smear, so only the last are drawn.
_MOST = 2_000


def _outcome(series: Series) -> str:
    return Variable(series.encoding.formula.outcome).label


def _observed(ax: Axes, x: Array, y: Array) -> Any:
    return ax.plot(x, y, color=GREY, linewidth=0.7, marker="o" if len(x) < 250 else "", markersize=2.5)[0]


def _finish(ax: Axes, entries: dict[str, Any], title: str, labels: "pd.Index[Any]", outcome: str) -> Figure:
    ax.yaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
    legend_above(ax, list(entries.values()), list(entries))
    label(ax, title, str(labels.name or "Period"), outcome)
    return figure_of(ax)


def _ahead(ax: Axes, x: Array, table: pd.DataFrame, centre: str) -> tuple[Any, Any]:
    if len(x) == 1:
        band: Any = ax.vlines(x, table["low"], table["high"], color=PALE, linewidth=6)
    else:
        band = ax.fill_between(x, table["low"], table["high"], color=PALE, linewidth=0)
    return ax.plot(x, table[centre], color=BLUE, linewidth=2, marker="o" if len(x) == 1 else "")[0], band


def fitted(series: Series, given: Any) -> Figure:
    ax, labels = axes_for(given), series.labels[-_MOST:]
    x, means = time_axis(ax, labels), series.fitted.predict("response")[0][-_MOST:]
    observed = _observed(ax, x, series.periods.y[-_MOST:])
    (expected,) = ax.plot(x[-len(means) :], means, color=BLUE, linewidth=1.5 if len(x) < 400 else 0.8)
    title = _outcome(series) + (f", the last {_MOST:,} periods" if len(series.labels) > _MOST else " over time")
    return _finish(ax, {"Observed": observed, "Expected from the past": expected}, title, labels, _outcome(series))


def forecast(series: Series, table: pd.DataFrame, level: float, given: Any) -> Figure:
    ax, n = axes_for(given), len(series.labels)
    shown = min(n, max(60, 4 * len(table)))
    if table.columns[1] == "estimate":
        labels = pd.RangeIndex(n - shown + 1, n + len(table) + 1)
    else:
        labels = series.labels[-shown:].append(pd.Index(table.iloc[:, 1])).rename(series.labels.name)
    x = time_axis(ax, labels)
    observed = _observed(ax, x[:shown], series.periods.y[-shown:])
    line, band = _ahead(ax, x[shown:], table, "estimate")
    entries = {"Observed": observed, "Forecast": line, f"{100 * level:g}% interval": band}
    return _finish(ax, entries, f"Forecast of {_outcome(series)}", labels, _outcome(series))


def autocorrelation(table: pd.DataFrame, given: Any) -> Figure:
    ax, limit = axes_for(given), table["limit"].iloc[0]
    band = ax.axhspan(-limit, limit, color=BAND, linewidth=0)
    colours = np.where(table["correlation"].abs() > limit, ORANGE, BLUE)
    ax.bar(table["lag"], table["correlation"], 0.5, color=colours.tolist())
    ax.axhline(0, color=INK, linewidth=0.9)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set_ylim(min(ax.get_ylim()[0], -1.5 * limit), max(ax.get_ylim()[1], 1.5 * limit))
    legend_above(ax, [band], ["95% range if no dependence is left"])
    label(ax, "Autocorrelation: a good fit stays in the band", "Lag", "Correlation of Pearson residuals")
    return figure_of(ax)


def intervention(effect: "Intervention", given: Any) -> Figure:
    ax, after = axes_for(given), np.flatnonzero(effect.table["expected"].notna())
    table = effect.table.iloc[max(after[0] - max(60, 3 * len(after)), 0) : after[-1] + 1]
    x = time_axis(ax, table.index)
    line, band = _ahead(ax, x[-len(after) :], table.iloc[-len(after) :], "expected")
    observed = _observed(ax, x, table["observed"].to_numpy())
    ax.axvline(x[-len(after)], ymax=0.87, color=INK, linestyle=":", linewidth=1)
    entries = {"Observed": observed, "Without the change": line, f"{100 * effect.level:g}% interval": band}
    return _finish(ax, entries, f"Effect of {effect.variable} on {effect.outcome}", table.index, effect.outcome)
