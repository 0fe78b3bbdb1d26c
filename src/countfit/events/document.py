"""A self-exciting process as plain data and back. It lists no events."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from countfit.errors import CountfitError
from countfit.events.clock import Clock
from countfit.events.process import Process
from countfit.events.region import CELLS, Region
from countfit.events.search import Maximum
from countfit.findings import Finding
from countfit.numerics.arrays import Array
from countfit.storage.document import sealed
from countfit.storage.estimates import read_finding
from countfit.storage.plain import real, reals, require, symmetric, triangle, typed

_STATISTICS = ("duration", "loglik", "null_loglik", "aic", "triggered_share", "ks_statistic", "ks_p_value")


@dataclass(frozen=True)
class SavedEvents:
    # Without its events.
    process: Process
    # The intensity above the background at the end of the watch. It is all that the future sees of the past.
    excess: float
    glance: dict[str, Any]
    findings: tuple[Finding, ...]
    notes: tuple[str, ...]

    def intensity(self, at: Array) -> Array:
        background, _, decay = self.process.estimates[:3]
        if ((since := at - self.process.clock.length) < 0).any():
            raise CountfitError(
                "A saved process holds no events, so it knows its intensity only from the end of the watch on. Give "
                "later times, or use cf.fit_events again."
            )
        return background + self.excess * np.exp(-decay * since)


def as_text(saved: SavedEvents) -> str:
    clock, region, best = saved.process.clock, saved.process.region, saved.process.best
    model = {
        "kind": "events",
        "start": str(clock.origin) if clock.is_dates else clock.origin,
        "zone": clock.zone and _zone_name(clock),
        "log_parameters": best.point,
        "covariance": triangle(best.covariance),
        "map": region and vars(region) | {"bandwidth": best.bandwidth, "density": best.background_map},
        "excess": saved.excess,
        "glance": saved.glance,
        "findings": [finding.to_dict() for finding in saved.findings],
        "notes": saved.notes,
    }
    return sealed(model, is_small=region is None)


def _zone_name(clock: Clock) -> str:
    """A zone without a name of its own is known by its offset at the start."""
    name = getattr(clock.zone, "key", None) or getattr(clock.zone, "zone", None)
    return name or pd.Timestamp(clock.origin, tz="UTC").tz_convert(clock.zone).isoformat()[-6:]


def read_events(model: Any) -> SavedEvents:
    given = model["glance"]
    glance: dict[str, Any] = {"nobs": typed(given["nobs"], int), **{name: real(given[name]) for name in _STATISTICS}}
    glance["converged"] = typed(given["converged"], bool)
    start, zone = model["start"], model["zone"]
    origin = np.datetime64(start, "us") if isinstance(start, str) else real(start)
    require(0 < glance["duration"] < np.inf and np.isfinite(origin), "watch")
    if zone is not None:
        # Pandas would take a name with this prefix for the path of a file.
        require(not typed(zone, str).startswith("dateutil/"), "time zone")
        zone = pd.Timestamp(0, tz=zone).tz
    clock = Clock(origin, glance["duration"], zone)
    clock.shown(np.array([0.0, clock.length]))

    region, density, bandwidth = (None, None, None) if model["map"] is None else _read_map(model["map"])
    size = 3 if region is None else 4
    point, covariance = reals(model["log_parameters"], size), symmetric(model["covariance"], size)
    require(np.isfinite(point[0]) and (point[1] == -np.inf or (np.abs(point) < 700).all()), "list of parameters")
    logliks = glance["loglik"], glance["null_loglik"]
    best = Maximum(point, covariance, *logliks, glance["converged"], np.zeros(0), density, bandwidth)
    return SavedEvents(
        Process(clock, np.zeros(0), None, region, best),
        real(model["excess"]),
        glance,
        tuple(map(read_finding, model["findings"])),
        tuple(typed(note, str) for note in model["notes"]),
    )


def _read_map(data: Any) -> tuple[Region, Array, float]:
    across, up = (typed(name, str) for name in data["names"])
    frame = None if data["frame"] is None else np.array([reals(row, 3) for row in data["frame"]]).reshape(3, 3)
    region = Region(reals(data["low"], 2), reals(data["high"], 2), (across, up), frame)
    density = reals(data["density"], CELLS**2)
    require((region.size > 0).all() and (density > 0).all() and np.isfinite(density.sum() + region.size.sum()), "map")
    return region, density, real(data["bandwidth"])
