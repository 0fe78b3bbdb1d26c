"""Pictures of charts, plans and concentration."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter, StrMethodFormatter

from countfit.numerics.arrays import Array
from countfit.present.canvas import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    PALE,
    axes_for,
    figure_of,
    label,
    legend,
    name_points,
    short,
)
from countfit.present.labels import value_name
from countfit.rates.limits import Usual
from countfit.rates.shown import per_phrase

if TYPE_CHECKING:
    from countfit.rates.charts import Chart
    from countfit.rates.planning import Plan
    from countfit.rates.repeats import Concentration

BAND = "#e4e4e4"
_MOST_NAMED = 8


def time_axis(ax: Axes, index: "pd.Index[Any]") -> Array:
    """Where each period lies. Dates and rising numbers stand for themselves, and anything else for its place."""
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp()
    if isinstance(index, pd.DatetimeIndex):
        ax.xaxis.set_major_locator(locator := AutoDateLocator(minticks=4, maxticks=9))  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
        return index.tz_localize(None).to_numpy()
    if index.dtype.kind in "fiu" and index.is_monotonic_increasing and index.is_unique:
        ax.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=index.dtype.kind != "f"))
        return index.to_numpy()
    places = np.arange(0, len(index), -(-len(index) // 6))
    ax.set_xticks(places, [short(str(name), 12) for name in index[places]], parse_math=False)
    return np.arange(len(index))


def legend_above(ax: Axes, handles: list[Any], names: list[str]) -> None:
    """In a strip of its own, since data that run from edge to edge leave no free corner."""
    low, high = ax.get_ylim()
    ax.set_ylim(low, high + 0.14 * (high - low))
    ax.legend(handles, names, loc="upper left", ncols=len(names), frameon=False, fontsize=9, columnspacing=1.2)


def _rate_label(chart: "Chart") -> str:
    is_count = chart.per == 1 and (chart.table["exposure"] == 1).all()
    return chart.outcome if is_count else f"{chart.outcome} {per_phrase(chart.per)}"


def _limits_label(alpha: float) -> str:
    return f"{100 * (1 - alpha):.10g}% limits"


def control_chart(chart: "Chart", given: Any) -> Figure:
    ax, table = axes_for(given), chart.table
    x, scale, rates = time_axis(ax, table.index), chart.per / table["exposure"], table["rate"].to_numpy()
    is_crowd, is_signal = len(x) > 200, (table["signal"] != "").to_numpy()
    band = ax.fill_between(x, table["low"] * scale, table["high"] * scale, step="mid", color=BAND, linewidth=0)
    centre = ax.axhline(chart.rate * chart.per, color=INK, linewidth=0.9)
    ax.plot(x, rates, color=BLUE, linewidth=0.5 if is_crowd else 1, marker="" if is_crowd else "o", markersize=3)
    signals = ax.scatter(x[is_signal], rates[is_signal], 40, color=ORANGE, marker="D", linewidths=0, zorder=3)
    handles, names = [centre, band, signals], ["Usual rate", _limits_label(chart.alpha), "Signal"]
    if chart.baseline is not None and chart.baseline < len(x):
        handles.append(ax.axvline(x[chart.baseline - 1], ymax=0.87, color=GREY, linestyle=":", linewidth=1.2))
        names.append("End of baseline")
    legend_above(ax, handles, names)
    label(ax, f"Control chart of {chart.outcome}", str(table.index.name or "Period"), _rate_label(chart))
    return figure_of(ax)


def funnel(chart: "Chart", given: Any) -> Figure:
    ax, table, usual = axes_for(given), chart.table, Usual(chart.rate, chart.theta)
    sizes, rates = table["exposure"].to_numpy(), table["rate"].to_numpy()
    grid = np.geomspace(0.9 * sizes.min(), 1.04 * sizes.max(), 600)
    alphas = [chart.alpha, 0.05] if chart.alpha < 0.05 else [chart.alpha]
    bands = []
    for alpha, colour in zip(alphas, (BAND, PALE), strict=False):
        low, high = np.array(usual.limits(grid, alpha)) * chart.per / grid
        bands.append(ax.fill_between(grid, low, high, color=colour, linewidth=0))
    centre = ax.axhline(chart.rate * chart.per, color=INK, linewidth=0.9)
    is_signal = (table["signal"] != "").to_numpy()
    ax.scatter(sizes[~is_signal], rates[~is_signal], 16 if len(sizes) < 500 else 5, color=BLUE, linewidths=0)
    signals = ax.scatter(sizes[is_signal], rates[is_signal], 36, color=ORANGE, marker="D", linewidths=0)
    # The limits of a tiny unit would squeeze all the others into a line.
    top = 1.08 * max(rates.max(), float(np.quantile(table["high"] * chart.per / sizes, 0.8)))
    ax.set_ylim(max(ax.get_ylim()[0], -0.02 * top), top)
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
    legend_above(ax, [centre, *bands, signals], ["Usual rate", *map(_limits_label, alphas), "Signal"])
    named = np.argsort(table["p_value"].to_numpy())[: min(is_signal.sum(), _MOST_NAMED)]
    name_points(ax, sizes[named], rates[named], list(map(value_name, table.index[named])))
    label(ax, f"Funnel plot of {chart.outcome}", "Exposure", _rate_label(chart))
    return figure_of(ax)


def power_curve(plan: "Plan", given: Any) -> Figure:
    ax, sizes = axes_for(given), np.linspace(0, max(plan.n_for(0.99), 1.1 * plan.n), 300)
    (curve,) = ax.plot(sizes, plan.power_at(sizes), color=BLUE, linewidth=2)
    ax.plot([0, plan.n, plan.n], [plan.power, plan.power, 0], color=GREY, linestyle=":", linewidth=1.2)
    point = ax.scatter([plan.n], [plan.power], 40, color=ORANGE, zorder=3, clip_on=False)
    ax.set(xlim=(0, sizes[-1]), ylim=(0, 1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
    legend(ax, [curve, point], [f"Two-sided test at {plan.alpha:g}", f"{plan.n:,.10g} subjects: {plan.power:.1%}"])
    group = "each group" if plan.allocation == 1 else "the first group"
    label(ax, f"Power to detect a rate ratio of {plan.ratio:g}", f"Subjects in {group}", "Power")
    return figure_of(ax)


def concentration_curve(result: "Concentration", given: Any) -> Figure:
    ax, curve = axes_for(given), result.curve
    band = ax.fill_between(curve.index, curve["low"], curve["high"], color=BAND, linewidth=0)
    (chance,) = ax.plot(curve["expected"], color=INK, linewidth=1, linestyle="--")
    (observed,) = ax.plot(curve["observed"], color=BLUE, linewidth=2)
    rising = curve.index[(curve[["observed", "low"]] < 1).any(axis=1)]
    ax.set(xlim=(0, min(1.0, 1.25 * max(rising.max(), curve.index[1]))), ylim=(0, 1.02))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    legend(ax, [observed, (band, chance)], ["Observed", f"By chance, with its {100 * result.level:g}% range"])
    label(ax, "Concentration of events", "Share of units, those with most events first", "Share of events")
    return figure_of(ax)
