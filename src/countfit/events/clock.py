"""Times as people record them, turned into distances from the start of the watch."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from countfit.data.columns import Factor, from_series
from countfit.design.options import is_number
from countfit.errors import CountfitError, counted
from countfit.formula import operators
from countfit.numerics.arrays import Array
from countfit.rates.inputs import as_series, require, rows_of

_DAY = np.timedelta64(1, "D")
# Below this share of tied events, taking the times as exact biases nothing that matters.
_MANY_TIES = 0.02


@dataclass(frozen=True)
class Clock:
    """The watch began at `origin`, a number or a date, and lasted `length` units or days."""

    origin: Any
    length: float
    # Dates with a time zone are held in UTC, so that a change of the clocks neither adds nor hides an hour.
    zone: Any = None

    @property
    def is_dates(self) -> bool:
        return isinstance(self.origin, np.datetime64)

    def elapsed(self, name: str, values: Any) -> Array:
        moments = _moments(name, as_series(name, values), self.zone)
        if (moments.dtype.kind == "M") != self.is_dates:
            raise CountfitError(f"{name} must be {_kind(self.is_dates)}, as the times of the events are.")
        return (moments - self.origin) / _DAY if self.is_dates else moments - self.origin

    def shown(self, elapsed: Array) -> "pd.Index[Any]":
        if not self.is_dates:
            return pd.Index(self.origin + elapsed, name="time")
        dates = pd.DatetimeIndex(self.origin + np.rint(elapsed * 86_400e6).astype("m8[us]"), name="time")
        return dates if self.zone is None else dates.tz_localize("UTC").tz_convert(self.zone)


def _kind(is_dates: bool) -> str:
    return "dates, such as '2024-12-31'" if is_dates else "numbers"


def _moments(name: str, series: "pd.Series[Any]", zone: Any) -> Array:
    if isinstance(series.dtype, pd.DatetimeTZDtype):
        column = from_series(series.dt.tz_convert("UTC"), name)
        zone = None
    else:
        column = from_series(series, name)
    try:
        dates = operators.dates(column)
    except ValueError:
        dates = None
    if dates is not None:
        if zone is not None:
            local = pd.DatetimeIndex(dates).tz_localize(zone, np.zeros(len(dates), bool), "shift_forward")
            dates = local.tz_convert(None).to_numpy()
        column = dates.astype("M8[us]")
    elif isinstance(column, Factor) or column.dtype.kind not in "fiu":
        raise CountfitError(
            f"{name} must hold numbers or dates, not values such as {series.iloc[:1].tolist()[0]!r:.60}. "
            "Write dates as 2024-12-31, or convert them with pandas.to_datetime."
        )
    else:
        column = column.astype(float)
    require(name, series, column, ~np.isfinite(column), "a known time")
    return column


def read_times(times: Any, start: Any, end: Any) -> tuple[Clock, Array]:
    """Numbers count from 0 unless told otherwise, and dates from the midnight before the first."""
    series = as_series("times", times)
    zone = getattr(series.dtype, "tz", None)
    moments = _moments("times", series, zone)
    for name, value in (("start", start), ("end", end)):
        if pd.api.types.is_list_like(value):
            raise CountfitError(f"{name} must be one moment, not several.")
    is_dates = moments.dtype.kind == "M"
    if start is None:
        start = (moments.min().astype("M8[D]") if zone is None else series.min().normalize()) if is_dates else 0.0
    origin = _moments("start", as_series("start", start), zone)[0]
    if isinstance(origin, np.datetime64) != is_dates:
        raise CountfitError(f"start must be {_kind(is_dates)}, as the times of the events are.")
    clock = Clock(origin, np.inf, zone)
    elapsed, length = clock.elapsed("times", series), float(clock.elapsed("end", end)[0])
    if is_dates and _is_bare_date(end, series if zone else moments):
        length += 1.0
    if (outside := (elapsed < 0) | (elapsed > length)).any():
        raise CountfitError(
            f"times lies outside the watch, from {start} to {end}, in {rows_of(series).cite(outside, moments)}.\n"
            "Leave those events out, or move start= or end=."
        )
    if len(np.unique(elapsed[:10_000])) < 3 and len(np.unique(elapsed)) < 3:
        raise CountfitError(
            "times must hold at least three different moments, or nothing can be told of their pattern."
        )
    return Clock(origin, length, zone), elapsed


def _is_bare_date(end: Any, moments: Any) -> bool:
    """An end without a time of day includes that day, if it is written so or the events have no time of day either."""
    if isinstance(end, str):
        return len(end.strip()) <= len("2024-12-31")
    stamp, stamps = pd.Timestamp(end), pd.DatetimeIndex(moments)
    is_day = not hasattr(end, "hour") and np.datetime_data(np.datetime64(end).dtype)[0] == "D"
    return bool(is_day or (stamp == stamp.normalize() and stamps.is_normalized))


def untied(
    clock: Clock, elapsed: Array, resolution: Any, generator: np.random.Generator
) -> tuple[Clock, Array, list[str]]:
    """Sorted times that were rounded, each placed at random within its step, and what to say of that.

    Left on the grid, events would lose the parents that share their step, and the fit would find too little
    triggering that lasts too long.
    """
    if resolution is not None and not (is_number(resolution) and 0 <= resolution < clock.length):
        raise CountfitError(f"resolution must be the step to which times were rounded, or 0, not {resolution!r}.")
    gaps = np.diff(elapsed)
    n_tied, step = int(np.count_nonzero(gaps == 0)), float(gaps[gaps > 0].min())
    if resolution is None:
        multiples = gaps[gaps < 20 * step] / step
        # Records that are mere duplicates tie far more often than they are one step apart.
        is_grid = np.abs(multiples - np.rint(multiples)).max() < 0.15 and np.sum(np.rint(multiples) == 1) > n_tied / 10
        n_steps = np.count_nonzero(gaps) + 1
        is_full = n_steps > 0.5 * np.ptp(elapsed) / step
        resolution = step if n_tied > _MANY_TIES * len(elapsed) and (is_grid or is_full) else 0.0
    if not resolution:
        note = f"{counted(n_tied, 'event')} came at the very time of another. Such events cannot trigger each other."
        if n_tied > _MANY_TIES * len(elapsed):
            note += " Remove duplicate records or, if the times were rounded, give that step as resolution=."
        return clock, elapsed, [note] * bool(n_tied)
    length = clock.length + resolution * (elapsed[-1] == clock.length)
    spread = elapsed + generator.random(len(elapsed)) * np.minimum(resolution, length - elapsed)
    unit = f" {'day' if resolution == 1 else 'days'}" * clock.is_dates
    note = (
        f"The times are rounded to steps of {resolution:.4g}{unit}, and {counted(n_tied, 'event')} tied, so each was "
        "placed at random within its step. Triggering that is much faster than a step cannot be measured."
    )
    return Clock(clock.origin, float(length), clock.zone), spread, [note]
