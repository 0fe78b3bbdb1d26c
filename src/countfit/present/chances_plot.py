"""The picture of the probability of each count."""

from typing import Any

from matplotlib.figure import Figure

from countfit.numerics.arrays import Array
from countfit.numerics.rounding import number
from countfit.present.canvas import (
    COLOURS,
    MARKERS,
    axes_for,
    figure_of,
    fit_tail,
    label,
    legend,
)
from countfit.present.display import capitalised


def chances(counts: Array, shares: Array, means: Array, variances: Array, family: str, given: Any) -> Figure:
    """`shares` has a column for each distribution."""
    ax, is_spaced, handles = axes_for(given), counts[-1] < 60, list[Any]()
    for own, colour, marker in zip(shares.T, COLOURS, MARKERS, strict=False):
        if is_spaced and len(means) == 1:
            handles.append(ax.bar(counts, own, 0.85, color=colour))
        else:
            handles += ax.plot(counts, own, marker=marker * int(is_spaced), color=colour, markersize=4.5, linewidth=1.2)
    scale = fit_tail(ax, "x", counts)
    ax.set_ylim(bottom=0)
    ax.grid(axis="y", color="#ececec")
    names = [f"Mean {number(m, 3)}, variance {number(v, 3)}" for m, v in zip(means, variances, strict=True)]
    legend(ax, handles, names)
    label(ax, f"{capitalised(family)} distribution{'s' * (len(means) > 1)}", "Count" + scale, "Probability")
    return figure_of(ax)
