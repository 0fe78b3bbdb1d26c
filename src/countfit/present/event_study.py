"""The plot of a treatment's ratio, period by period."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from countfit.present.canvas import BLUE, GREY, ORANGE, axes_for, figure_of, label, legend, log_scale
from countfit.study import Study


def plot_event_study(study: Study, given: Any) -> Figure:
    ax, table, handles = axes_for(given), study.event_study, []
    table = table[(table["estimate"] > 0) & np.isfinite(table["estimate"])]
    for own, colour, marker in ((table[table["period"] < 0], BLUE, "s"), (table[table["period"] >= 0], ORANGE, "o")):
        ax.vlines(own["period"], own["conf_low"], own["conf_high"], color=colour, linewidth=1.8)
        handles += ax.plot(own["period"], own["estimate"], marker, color=colour, markersize=5.5)
    ax.axhline(1, color=GREY, linewidth=0.9, linestyle="--")
    ax.axvline(-0.5, color=GREY, linewidth=0.9)
    log_scale(ax, "y", table[["estimate", "conf_low", "conf_high"]].to_numpy().ravel())
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    legend(ax, handles, ["Before: each period against all earlier ones", "After: against no treatment"])
    label(
        ax,
        f"{study.outcome} around the start of treatment",
        "Periods since the start",
        f"Rate ratio, with {100 * study.level:g}% interval",
    )
    return figure_of(ax)
