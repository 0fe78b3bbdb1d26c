"""The picture of an outcome before any model."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from countfit.diagnostics.overview import Spread
from countfit.errors import CountfitError, counted, listed
from countfit.present.canvas import BLUE, GREY, INK, PALE, axes_for, figure_of, label, short
from countfit.present.labels import value_name

_MOST_GROUPS = 24


def plot_spread(spread: Spread, given: Any) -> Figure:
    """Groups lie one above another on the same scales, as shares, so that small ones can be compared with large."""
    bars, n_groups = spread.fine, len(spread.groups)
    if n_groups > _MOST_GROUPS:
        raise CountfitError(
            f"by makes {n_groups} groups, and {_MOST_GROUPS} can be drawn. Choose fewer, or use against=."
        )
    ax, totals = axes_for(given, max(4.0, 1.2 + 0.9 * n_groups)), bars.sizes.sum(axis=1)
    heights = bars.sizes / totals[:, None] if spread.by else bars.sizes
    # Above each group's bars is room for its name.
    floors = 1.4 * heights.max() * np.arange(n_groups)[::-1]
    is_single = bars.is_whole and bars.width == 1
    centres = bars.edges + (0 if is_single else bars.width / 2)
    for own, floor in zip(heights, floors, strict=True):
        ax.bar(centres, own, 0.85 * bars.width, bottom=floor, color=[BLUE] * (len(own) - 1) + [PALE])
    ax.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=bars.is_whole))
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
    ax.grid(axis="y", color="#ececec")
    if spread.by:
        levels = spread.groups.iloc[:, : len(spread.by)].itertuples(index=False)
        for values, total, floor in zip(levels, totals, floors, strict=True):
            name = f"{short(', '.join(map(value_name, values)))} ({counted(total, 'row')})"
            where = ax.get_yaxis_transform()
            ax.text(0.01, floor + 1.1 * heights.max(), name, transform=where, fontsize=9, color=INK, parse_math=False)
            ax.axhline(floor, color=GREY, linewidth=0.8)
        ticks = MaxNLocator(3, steps=[1, 2, 5, 10]).tick_values(0, heights.max())
        shares = [share for share in ticks if share <= heights.max()]
        ax.set_yticks(np.add.outer(floors, shares).ravel(), [f"{100 * share:g}%" for share in shares] * n_groups)
        ax.set_ylim(0, floors[0] + 1.4 * heights.max())
    else:
        ax.yaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
        ax.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    tail = f" (the pale bar is {bars.edges[-1]:,.10g} and up)" if bars.sizes[:, -1].any() else ""
    label(
        ax,
        f"Histogram of {spread.outcome}" + (f" by {listed(list(spread.by))}" if spread.by else ""),
        short(spread.outcome, 40) + tail,
        "Share of the group's rows" if spread.by else "Number of rows",
    )
    return figure_of(ax)
