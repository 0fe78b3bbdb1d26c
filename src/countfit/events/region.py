"""Where events happen: a flat map of their places, and the background's density on it."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import fft, special
from scipy.spatial import cKDTree

from countfit.data.sources import as_table
from countfit.design.neighbours import EARTH_RADIUS, on_globe
from countfit.design.options import check_flag
from countfit.errors import CountfitError, counted
from countfit.events.likelihood import best_share
from countfit.numerics.arrays import Array, Reals
from countfit.rates.inputs import numbers, rows_of

# So far from its centre, in km, the flat map stretches distances by 2%.
MAX_RADIUS = 2_500
CELLS, _SPELLS = 256, 8
_POWERS = (1.0, 1.25, 1.5, 2.0)
_LATITUDE = re.compile(r"(^|[^a-z])lat(itude)?($|[^a-z])", re.IGNORECASE)
_LONGITUDE = re.compile(r"(^|[^a-z])(lon|lng|long|longitude)($|[^a-z])", re.IGNORECASE)


@dataclass(frozen=True)
class Region:
    """The smallest rectangle that holds the events. Degrees become km by Lambert's equal-area projection."""

    low: Array
    high: Array
    names: tuple[str, str]
    # East, north and up at the centre of the map; None for coordinates that were flat to begin with.
    frame: Array | None

    @property
    def size(self) -> Array:
        return self.high - self.low

    def flat(self, coords: Any) -> Array:
        return _flattened(_columns(coords), self.frame)

    def shown(self, places: Array) -> dict[str, Array]:
        """The inverse of `flat`."""
        if self.frame is None:
            return dict(zip(self.names, places.T, strict=True))
        height = 1 - (places**2).sum(axis=1) / (2 * EARTH_RADIUS**2)
        x, y, z = (np.column_stack([places / EARTH_RADIUS * np.sqrt((1 + height) / 2)[:, None], height]) @ self.frame).T
        return dict(zip(self.names, np.degrees([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)]), strict=True))

    def holds(self, places: Array) -> Array:
        return np.asarray(((places >= self.low) & (places <= self.high)).all(axis=1))

    def cells(self, places: Array) -> Array:
        steps = np.clip((places - self.low) / self.size * CELLS, 0, CELLS - 1).astype(np.intp)
        return steps[:, 0] * CELLS + steps[:, 1]

    def mass_inside(self, places: Array, spread: float) -> Array:
        """The share of a Gaussian around each place that lies inside, and two derivatives in the log of `spread`."""
        z = np.array([self.high - places, places - self.low]) / spread
        slope = -z * np.exp(-z * z / 2) / math.sqrt(2 * math.pi)
        (x, y), (x1, y1), (x2, y2) = (
            each.sum(axis=0).T for each in (special.erf(z / math.sqrt(2)) / 2, slope, slope * (z * z - 1))
        )
        return np.array([x * y, x1 * y + x * y1, x2 * y + 2 * x1 * y1 + x * y2])


def _columns(coords: Any) -> list["pd.Series[float]"]:
    if isinstance(coords, dict) or hasattr(coords, "columns"):
        given = [column for _, column in as_table(coords).to_pandas().items()]
    elif isinstance(coords, list | tuple) and len(coords) == 2 and not isinstance(coords[0], list | tuple):
        given = list(coords)
    else:
        table = np.asarray(coords, dtype=object if isinstance(coords, list | tuple) else None)
        given = [] if table.ndim != 2 else list(table.T if table.shape[1] == 2 else table)
    columns = [numbers("coords", column) for column in given] if len(given) == 2 else []
    if not columns or len(columns[0]) != len(columns[1]):
        raise CountfitError("coords must be two columns with a row for each event, such as data[['lat', 'lon']].")
    return columns[::-1] if _are_degrees(columns[::-1]) else columns


def _are_degrees(columns: list["pd.Series[float]"]) -> bool:
    return bool(_LATITUDE.search(str(columns[0].name)) and _LONGITUDE.search(str(columns[1].name)))


def _flattened(columns: list["pd.Series[float]"], frame: Array | None) -> Array:
    if frame is None:
        return np.column_stack(columns)
    turned = on_globe(columns[0].to_numpy(), columns[1].to_numpy(), rows_of(columns[0])) @ frame.T
    return turned[:, :2] * np.sqrt(2 / np.maximum(1 + turned[:, 2:] / EARTH_RADIUS, 1e-12))


def read_places(coords: Any, planar: Any, n_events: int) -> tuple[Region, Array]:
    columns, frame = _columns(coords), None
    rows, names = rows_of(columns[0]), ("x", "y")
    if len(rows) != n_events:
        raise CountfitError(f"coords has {counted(len(rows), 'row')} for {counted(n_events, 'event')}. Give one each.")
    if _are_degrees(columns) if planar is None else not check_flag("planar", planar):
        x, y, z = np.median(on_globe(columns[0].to_numpy(), columns[1].to_numpy(), rows), axis=0)
        north, east = math.atan2(z, math.hypot(x, y)), math.atan2(y, x)
        up = np.array([math.cos(north) * math.cos(east), math.cos(north) * math.sin(east), math.sin(north)])
        eastward = np.array([-math.sin(east), math.cos(east), 0.0])
        frame, names = np.array([eastward, np.cross(up, eastward), up]), ("latitude", "longitude")
    if all(isinstance(column.name, str) for column in columns) and columns[0].name != columns[1].name:
        names = (str(columns[0].name), str(columns[1].name))
    places = _flattened(columns, frame)
    low, high = np.quantile(places, [0.02, 0.98], axis=0)
    if not (high > low).all():
        raise CountfitError(
            "Nearly all the events lie at one place or on one line, so they have no map. Leave coords out."
        )
    is_stray = (np.abs(places - (low + high) / 2) > 10 * (high - low).max()).any(axis=1)
    if frame is not None:
        is_stray |= np.hypot(*places.T) > MAX_RADIUS
    if is_stray.any():
        limit = "" if frame is None else f" A map may reach {MAX_RADIUS:,} km from its centre."
        raise CountfitError(
            f"coords lies far from the other events in {rows.cite(is_stray)}.\n"
            f"Correct those places, or leave those events out.{limit}"
        )
    return Region(places.min(axis=0), places.max(axis=0), names, frame), places


def apart(region: Region, places: Array, generator: np.random.Generator) -> tuple[Array, list[str]]:
    """Events at the very same place, moved up to halfway to the next: else the likeliest spread would be 0."""
    distinct, codes, sizes = np.unique(places @ [1, 1j], return_inverse=True, return_counts=True)
    is_shared, points = sizes[codes] > 1, np.column_stack([distinct.real, distinct.imag])
    if not is_shared.any():
        return places, []
    room = cKDTree(points).query(places[is_shared], 2)[0][:, 1:] / 2
    moved = places.copy()
    low, high = np.maximum(places[is_shared] - room, region.low), np.minimum(places[is_shared] + room, region.high)
    moved[is_shared] = generator.uniform(low, high)
    return moved, [
        f"{counted(is_shared.sum(), 'event')} share a place with another, so each was moved at random, up to halfway "
        "to the next place. A spread much smaller than that cannot be measured."
    ]


class Smoothing(NamedTuple):
    bandwidth: float
    # Smoothing flattens a peak, and a power above 1 raises it again.
    power: float = 1.0
    # The share of the background that lies evenly, where the events are too few to show a shape.
    even: float = 0.0


@dataclass(frozen=True)
class Background:
    """Smooth maps of weighted events, one for each spell of time from the events of all the other spells.

    A map made from all events would have a bump at every cluster, and would explain the triggering away.
    """

    region: Region
    cells: Array
    spells: Array
    # The cosine transform of each spell's histogram. In it, smoothing that reflects at the edges is a product.
    spectra: Array

    @classmethod
    def of(cls, region: Region, places: Array, weights: Array) -> "Background":
        cells, spells = region.cells(places), np.arange(len(places)) * _SPELLS // len(places)
        histograms = np.bincount(spells * CELLS**2 + cells, weights, _SPELLS * CELLS**2).reshape(-1, CELLS, CELLS)
        return cls(region, cells, spells, fft.dctn(histograms, axes=(1, 2)))

    def _smoothed(self, spectra: Array, bandwidth: float) -> Array:
        waves = np.pi * np.arange(CELLS) * min(bandwidth, 1e3 * self.region.size.max())
        first, second = (np.exp(-0.5 * (waves / side) ** 2) for side in self.region.size)
        maps = np.maximum(fft.idctn(spectra * np.outer(first, second), axes=(1, 2)), 0.0).reshape(-1, CELLS**2)
        # One event's worth lies everywhere, so that no place is impossible.
        return maps + 1 / CELLS**2

    def _mixed(self, shares: Array, even: float) -> Array:
        """Per unit of area, from each cell's share of a map."""
        return ((1 - even) * CELLS**2 * shares + even) / self.region.size.prod()

    def likeliest(self, bandwidths: list[float], offspring: Reals) -> tuple[Smoothing, Array]:
        """The smoothing, and its density at the events. `offspring` is in units of the background's rate.

        Whatever the map misses of a hot spot is taken for triggering, so its shape is fitted as well as its width.
        """

        def gain(candidate: tuple[Smoothing, Array]) -> float:
            return float(np.log(candidate[1] + offspring).sum())

        def shaped(bandwidth: float, powers: tuple[float, ...]) -> Iterator[tuple[Smoothing, Array]]:
            maps = self._smoothed(others, bandwidth)
            for power in powers:
                shares = self._shares(maps**power)
                plain, flat = self._mixed(shares, 0.0), self._mixed(shares, 1.0)
                even = best_share(plain + offspring, flat + offspring)[0] if len(powers) > 1 else 0.0
                yield Smoothing(bandwidth, power, even), self._mixed(shares, even)

        others = self.spectra.sum(axis=0) - self.spectra
        best = max((each for bandwidth in bandwidths for each in shaped(bandwidth, (1.0,))), key=gain)
        if len(bandwidths) == 1 or math.isinf(best[0].bandwidth):
            return best
        at = bandwidths.index(best[0].bandwidth)
        return max((each for width in bandwidths[max(at - 1, 1) : at + 1] for each in shaped(width, _POWERS)), key=gain)

    def at_events(self, smoothing: Smoothing) -> Array:
        maps = self._smoothed(self.spectra.sum(axis=0) - self.spectra, smoothing.bandwidth)
        return self._mixed(self._shares(maps**smoothing.power), smoothing.even)

    def _shares(self, maps: Array) -> Array:
        return maps[self.spells, self.cells] / maps.sum(axis=1)[self.spells]

    def by_cell(self, smoothing: Smoothing) -> Array:
        raised = self._smoothed(self.spectra.sum(axis=0)[None], smoothing.bandwidth)[0] ** smoothing.power
        return self._mixed(raised / raised.sum(), smoothing.even)
