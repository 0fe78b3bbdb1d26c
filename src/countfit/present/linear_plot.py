"""The picture of the counts against a linear model and a count model."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from countfit.diagnostics import curves
from countfit.diagnostics.linear import Along
from countfit.present.canvas import (
    INK,
    ORANGE,
    along_x,
    apart,
    axes_for,
    axis_name,
    figure_of,
    fit_tail,
    label,
    legend,
    scatter,
    short,
)


def against_linear(expected: pd.DataFrame, along: Along | None, given: Any, outcome: str, family: str) -> Figure:
    own, ones = expected["linear"].to_numpy(), np.ones(len(expected))
    course = along or Along(f"{short(outcome, 30)} that the linear model expects", "f", own, ones, ones, False)
    ((x, y), (places, linear, count)), ax = curves.linear_cloud(expected, course), axes_for(given, 4.4)
    # Along itself, the linear model is known from end to end.
    straight = [np.linspace(x.min(), x.max(), 200)] * 2
    y_scale, (x_scale, x, places) = fit_tail(ax, "y", y), along_x(ax, course.kind, x, places)
    scatter(ax, x, apart(y, 2))
    marker = "" if course.is_alone and len(places) > 2 else "o"
    handles: list[Any] = [
        *ax.plot(*((places, linear) if along else straight), color=INK, linewidth=1.6, linestyle="--", zorder=3),
        *ax.plot(places, count, color=ORANGE, linewidth=2, marker=marker, markersize=3.5),
    ]
    names, lowest = ["Linear", family], (linear if along else own).min()
    if lowest < -1e-9 * linear.max():
        handles.append((ax.axhspan if along else ax.axvspan)(lowest, 0, color="#ececec", zorder=0))
        names.append("A negative count is expected")
    legend(ax, handles, names)
    n_placed = int(np.isfinite(course.values).sum())
    key = f"Dots: {'a sample of ' * (len(x) < n_placed)}rows{', jittered' * (not (y % 1).any())}."
    key += " Lines: means in groups of rows." * (not course.is_alone)
    across = axis_name(course.name, x_scale, len(expected) - n_placed)
    label(ax, "The counts against a linear model", across, short(outcome, 32) + y_scale, key)
    return figure_of(ax)
