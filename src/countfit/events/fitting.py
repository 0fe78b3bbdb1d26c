"""`fit_events`: read the times and places, find the maximum, and say what stands out."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from countfit.api.calling import warn
from countfit.data.passes import numerical_work
from countfit.design.options import check_positive, check_seed
from countfit.errors import CountfitError
from countfit.events.clock import read_times, untied
from countfit.events.model import EventsFit
from countfit.events.process import Process
from countfit.events.region import apart, read_places
from countfit.events.search import CHANCE_GAIN, Maximum, in_space, in_time
from countfit.findings import Finding
from countfit.numerics.arrays import Array


def fit_events(
    times: Any,
    end: Any,
    coords: Any = None,
    *,
    start: Any = None,
    resolution: float | None = None,
    planar: bool | None = None,
    bandwidth: float | None = None,
    seed: Any = 0,
) -> EventsFit:
    """Fit the intensity ``background + branching * decay * sum(exp(-decay * (t - earlier times)))``.

    Parameters
    ----------
    times
        When each event happened, in any order: numbers, or dates, which are measured in days.
    start, end
        The watch. It starts by default at 0, or at the midnight before the first date. An end that is a date
        without a time of day includes that day.
    coords
        Two columns with each event's place. Offspring then fall around their parent with a Gaussian `spread`, and
        the background varies over the map.
    planar
        False if `coords` is latitude and longitude, True if it is a flat map. By default, the columns' names tell.
    bandwidth
        How widely the background's map is smoothed; ``math.inf`` makes it even. By default, the likeliest.
    resolution
        The step to which the times were rounded; each is placed at random within its step. By default that is done
        where many times tie on a grid, and 0 takes them as exact.
    seed
        For that, and for parting events at the very same place.
    """
    if coords is None and (planar is not None or bandwidth is not None):
        raise CountfitError("planar and bandwidth describe a map, so they need coords. Give that, or leave them out.")
    if bandwidth is not None and not (isinstance(bandwidth, float) and bandwidth == math.inf):
        bandwidth = check_positive("bandwidth", bandwidth)
    indexed = coords[0] if isinstance(coords, list | tuple) and coords else coords
    is_indexed = isinstance(times, pd.Series) and isinstance(indexed, pd.Series | pd.DataFrame)
    if is_indexed and not times.index.equals(indexed.index):
        raise CountfitError(
            "times and coords have different indexes, so their rows may not match. Take both from one table or, to "
            "match them by position, pass times.to_numpy()."
        )
    generator = check_seed(seed)
    with numerical_work():
        clock, elapsed = read_times(times, start, end)
        region, places = (None, None) if coords is None else read_places(coords, planar, len(elapsed))
        # Sorting before the draws makes the fit the same for any order of the rows.
        order = np.argsort(elapsed, kind="stable") if places is None else np.lexsort([*places.T, elapsed])
        clock, elapsed, notes = untied(clock, elapsed[order], resolution, generator)
        again = np.argsort(elapsed, kind="stable")
        order, elapsed = order[again], elapsed[again]
        if region is None or places is None:
            best = in_time(elapsed, clock.length)
        else:
            places, moved = apart(region, places[order], generator)
            best, notes = in_space(elapsed, places, clock.length, region, bandwidth), notes + moved
        findings = (
            *(_late_start(elapsed) if start is None and not clock.is_dates else ()),
            *_findings(best, clock.length),
        )
        fitted = EventsFit(Process(clock, elapsed, places, region, best), order, findings, tuple(notes))
    warn(findings)
    return fitted


def _late_start(elapsed: Array) -> Iterator[Finding]:
    if elapsed[0] > 3 * (elapsed[-1] - elapsed[0]):
        yield Finding(
            "boundary",
            "warning",
            f"The watch is taken to begin at 0, but the first event is at {elapsed[0]:,.10g}, and so long a silence "
            "decides the fit. If the times are years or timestamps, give the moment when it began as start=.",
        )


def _findings(best: Maximum, length: float) -> Iterator[Finding]:
    branching, decay = np.exp(best.point[1:3])
    gain = best.loglik - best.null_loglik
    trend = "A background that rises or falls looks like that too; if so, fit a stretch in which it is steady."
    if best.is_too_wide:
        yield Finding(
            "not_converged",
            "warning",
            "Triggering over a wider reach would fit better, but gives each event too many possible parents to list, "
            f"so this is not the maximum. {trend} Or fit a smaller region.",
        )
    elif not branching:
        yield Finding(
            "boundary", "note", "No event seems to trigger another, so the branching is 0 and nothing decays."
        )
    elif gain < CHANCE_GAIN[len(best.point)]:
        yield Finding(
            "boundary",
            "warning",
            f"Triggering gains only {gain:.1f} in log-likelihood, as independent events often do by chance. The "
            "branching may well be 0, and then the other estimates and all the intervals mean nothing.",
        )
    elif decay * length < 10:
        yield Finding(
            "boundary",
            "warning",
            f"The triggering fades so slowly that the watch is too short to measure its size. {trend}",
        )
    if not best.converged:
        yield Finding("not_converged", "warning", "The search found no maximum, so the estimates cannot be trusted.")
    if branching >= 1 and gain >= CHANCE_GAIN[len(best.point)]:
        yield Finding(
            "explosive",
            "warning",
            f"Each event triggers {branching:,.2f} more, which is not below 1, so the process would grow without end. "
            + trend,
        )
