"""The plot of a treatment's ratio, period by period."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from countfit.present.canvas import BLUE, GREY, ORANGE, axes_for, figure_of, label, log_scale
from countfit.study import Study


def plot_event_study(study: Study, given: Any) -> Figure:
    ax, table, handles = axes_for(given), study.event_study, []
    table = table[(table["estimate"] > 0) & np.isfinite(table["estimate"])]
    # Marks shrink where there are many periods.
    scale, names = min(1.0, max(40 / max(len(table), 1), 0.25)), []
    for own, colour, marker, name in (
        (table[table["period"] < 0], BLUE, "s", "Before: against all earlier periods"),
        (table[table["period"] >= 0], ORANGE, "o", "After: against no treatment"),
    ):
        if len(own):
            ax.vlines(
                own["period"], own["conf_low"], own["conf_high"], color=colour, linewidth=1.8 * scale, alpha=scale
            )
            handles += ax.plot(own["period"], own["estimate"], marker, color=colour, markersize=5.5 * scale**0.5)
            names.append(name)
    ax.axhline(1, color=GREY, linewidth=0.9, linestyle="--")
    ax.axvline(-0.5, ymax=0.88, color=GREY, linewidth=0.9)
    log_scale(ax, "y", np.append(table[["estimate", "conf_low", "conf_high"]].to_numpy(), 1.0))
    ax.set_xlim(
        min(study.event_study["period"].min(), -1) - 0.6 / scale, study.event_study["period"].max() + 0.6 / scale
    )
    ax.xaxis.set_major_locator(MaxNLocator(14, integer=True, steps=[1, 2, 5, 10]))
    if handles:
        # Room at the top keeps the key off the intervals.
        low, high = ax.get_ylim()
        ax.set_ylim(low, high * (high / low) ** 0.14)
        ax.legend(handles, names, loc="upper center", ncols=2, frameon=False, fontsize=9, handletextpad=0.2)
    label(
        ax,
        f"{study.outcome} around the start of treatment",
        "Periods since the start",
        f"Rate ratio, with {100 * study.level:g}% interval",
    )
    return figure_of(ax)
