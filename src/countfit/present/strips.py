"""The picture of an outcome against a predictor, before any model."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from countfit.diagnostics.overview import Spread
from countfit.errors import CountfitError, listed
from countfit.numerics.arrays import Array
from countfit.present.canvas import (
    COLOURS,
    GREY,
    INK,
    MARKERS,
    along_x,
    apart,
    axes_for,
    axis_name,
    figure_of,
    fit_tail,
    label,
    legend,
    name_levels,
    scatter,
    short,
)
from countfit.present.labels import value_name

_MOST_LEVELS = 60


def plot_cloud(spread: Spread, given: Any) -> Figure:
    assert spread.cloud is not None
    cloud, by, is_rate = spread.cloud, list(spread.by[:-1]), spread.exposure is not None
    named = [", ".join(map(value_name, values[: len(by)])) for values in spread.groups.itertuples(index=False)]
    lines, names = pd.factorize(np.array(named))
    if len(names) > len(COLOURS):
        raise CountfitError(f"by makes {len(names)} groups, and {len(COLOURS)} can be told apart. Choose fewer.")
    if len(cloud.levels or ()) > _MOST_LEVELS:
        raise CountfitError(f"{cloud.name!r} has more than {_MOST_LEVELS} levels, too many to draw. Merge some.")
    ax, generator, points = axes_for(given, 4.4), np.random.default_rng(0), cloud.points
    groups, x, y = points["group"].to_numpy(int), points["place"].to_numpy(), points["value"].to_numpy()
    centres, means = cloud.centres.to_numpy().T
    x_scale, y_scale = "", fit_tail(ax, "y", y)
    if cloud.levels is not None:
        width = 0.8 / len(names)
        centres = centres + (dodge := (lines - (len(names) - 1) / 2) * width)
        x = x + dodge[groups] + width * generator.uniform(-0.3, 0.3, len(x))
        if not is_rate:
            _boxes(ax, centres, 0.8 * width, spread.groups)
        name_levels(ax, [value_name(level) for level in cloud.levels])
    else:
        x_scale, x, centres = along_x(ax, cloud.kind, x, centres)
    sizes = 2 + (30 if len(x) > 500 else 80) * points["exposure"] / points["exposure"].max() if is_rate else None
    scatter(ax, x, y if is_rate else apart(y, 2), sizes, np.array(COLOURS)[lines[groups]])
    handles = []
    for line, marker in enumerate(MARKERS[: len(names)] if by else "D"):
        # Levels have no order to follow, but lines that are not parallel show an interaction.
        style = "-" if by or cloud.levels is None else ""
        colour, own = COLOURS[line if by else 1], lines == line
        handles += ax.plot(centres[own], means[own], marker + style, color=colour, mec="white", ms=7, lw=2, zorder=4)
    if by:
        # Beside the plot, since the points may reach every corner.
        legend(
            ax,
            handles,
            [short(name, 18) for name in names],
            short(listed(by), 20),
            loc="upper left",
            bbox_to_anchor=(1, 1),
        )
    ax.grid(axis="y", color="#ececec")
    is_sample = len(x) < int(spread.groups["rows"].sum()) - cloud.n_unplaced
    key = f"Dots: {'a sample of ' * is_sample}rows, {'sized by exposure' if is_rate else 'jittered'}. "
    key += f"{'Lines' if by else 'Diamonds'}: {'pooled rates' if is_rate else 'means'}."
    key += " Boxes: quartiles." * (cloud.levels is not None and not is_rate)
    outcome = (
        short(spread.outcome, 18) + f" per {short(spread.exposure or '', 14)}" if is_rate else short(spread.outcome, 32)
    )
    label(
        ax,
        f"{spread.outcome} against {cloud.name}",
        axis_name(cloud.name, x_scale, cloud.n_unplaced),
        outcome + y_scale,
        key,
    )
    return figure_of(ax)


def _boxes(ax: Axes, places: Array, width: float, facts: pd.DataFrame) -> None:
    low = facts["lower_quartile"]
    ax.use_sticky_edges = False
    ax.bar(places, facts["upper_quartile"] - low, width, bottom=low, fill=False, edgecolor=GREY, zorder=2)
    ax.hlines(facts["median"], places - width / 2, places + width / 2, color=INK, linewidth=1.6, zorder=3)
