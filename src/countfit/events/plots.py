"""Pictures of a self-exciting process."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy import special

from countfit.errors import CountfitError
from countfit.events.process import Process
from countfit.events.region import CELLS
from countfit.present.canvas import BLUE, INK, ORANGE, axes_for, figure_of, label, legend
from countfit.rates.plots import BAND, legend_above, time_axis

# More events than this would be a smear.
_MOST = 1_000
_MOST_PLACES = 5_000


def intensity(process: Process, given: Any) -> Figure:
    ax, times, clock = axes_for(given), process.times[-_MOST:], process.clock
    is_cut = len(process.times) > _MOST
    grid = np.linspace(times[0] if is_cut else 0.0, clock.length, 3_000)
    at = np.unique(np.concatenate([grid, times, np.nextafter(times, np.inf)]))
    time_axis(ax, clock.shown(grid))
    x, ticks = (clock.shown(each).tz_localize(None) if clock.is_dates else clock.shown(each) for each in (at, times))
    values = process.intensity(at)
    (line,) = ax.plot(x, values, color=BLUE, linewidth=0.8)
    floor = ax.axhline(process.estimates[0], color=ORANGE, linewidth=1.2, linestyle="--")
    (events,) = ax.plot(
        ticks, np.full(len(times), -0.04 * values.max()), "|", color=INK, alpha=0.5, markeredgewidth=0.6
    )
    legend_above(ax, [line, floor, events], ["Intensity", "Background", "Event"])
    title = f"Intensity over the last {_MOST:,} events" if is_cut else "Intensity over time"
    label(ax, title, "" if clock.is_dates else "Time", f"Events per {'day' if clock.is_dates else 'unit of time'}")
    return figure_of(ax)


def residuals(process: Process, given: Any) -> Figure:
    ax, gaps = axes_for(given), np.sort(process.residuals())
    n = len(gaps)
    ranks = np.unique(np.append(np.linspace(1, n, 300), n + 1 - np.geomspace(1, n, 300)).round().astype(int))
    low, middle, high = (-np.log(special.betaincinv(n + 1 - ranks, ranks, p)) for p in (0.975, 0.5, 0.025))
    band = ax.fill_between(middle, low, high, color=BAND, linewidth=0)
    ax.plot(middle[[0, -1]], middle[[0, -1]], color=INK, linewidth=0.9)
    points = ax.scatter(middle, gaps[ranks - 1], 12, color=BLUE, linewidths=0, zorder=3)
    legend(ax, [points, band], ["Residuals", "95% range if the model is right"])
    label(ax, "Residuals: a good fit follows the line", "Exponential quantile", "Events expected in a gap")
    return figure_of(ax)


def background_map(process: Process, given: Any) -> Figure:
    region, places, best = process.region, process.places, process.best
    if region is None or places is None or best.background_map is None:
        raise CountfitError("This process was fitted without places, so it has no map. Fit it with coords.")
    ax, density = axes_for(given, 5.2), process.estimates[0] * best.background_map.reshape(CELLS, CELLS).T
    extent = (region.low[0], region.high[0], region.low[1], region.high[1])
    image = ax.imshow(density, "Greys", origin="lower", extent=extent, vmin=0, vmax=1.8 * density.max())
    shown = np.unique(np.linspace(0, len(places) - 1, _MOST_PLACES).astype(int))
    is_triggered, size = best.triggered[shown] > 0.5, 10 if len(shown) < 1_000 else 4
    kinds = [
        ax.scatter(places[shown[chosen], 0], places[shown[chosen], 1], size, color=colour, marker=marker, linewidths=0)
        for chosen, colour, marker in ((~is_triggered, BLUE, "o"), (is_triggered, ORANGE, "^"))
    ]
    names = ["Likely background", "Likely triggered"]
    ax.legend(
        kinds,
        names,
        frameon=False,
        fontsize=9,
        markerscale=2.5,
        loc="upper center",
        bbox_to_anchor=(0.5, -0.11),
        ncols=2,
    )
    area = "unit of area" if region.frame is None else "square km"
    bar = figure_of(ax).colorbar(image, ax=ax, shrink=0.7, boundaries=np.linspace(0, density.max(), 100), format="%.2g")
    bar.set_label(f"Background per {area} and {'day' if process.clock.is_dates else 'unit of time'}", fontsize=9)
    bar.set_ticks([0, density.max() / 2, density.max()])
    across, up = region.names if region.frame is None else ("km east of the centre", "km north of the centre")
    label(ax, "Events and their background" + " (a sample)" * (len(shown) < len(places)), across, up)
    return figure_of(ax)
