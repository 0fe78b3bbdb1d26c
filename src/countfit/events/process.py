"""What follows from a fitted process: its intensity, its residuals, and new histories."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from countfit.errors import CountfitError
from countfit.events.clock import Clock
from countfit.events.likelihood import accumulated
from countfit.events.pairs import gather, triggered
from countfit.events.region import CELLS, Region
from countfit.events.search import Maximum
from countfit.numerics.arrays import Array

MAX_SIMULATED = 20_000_000


@dataclass(frozen=True)
class Process:
    clock: Clock
    # Sorted, and counted from the start.
    times: Array
    places: Array | None
    region: Region | None
    best: Maximum

    @property
    def estimates(self) -> Array:
        """Without triggering the scales do not matter, so any number stands for them."""
        return np.nan_to_num(np.exp(self.best.point), nan=1.0, posinf=np.inf)

    def _offspring(self) -> tuple[Array, Array]:
        """Each event's expected offspring on the map, and those still due from all events just after each."""
        own = np.full(len(self.times), self.estimates[1])
        if self.region is not None and self.places is not None:
            own *= self.region.mass_inside(self.places, self.estimates[3])[0]
        return own, accumulated(np.exp(-self.estimates[2] * np.diff(self.times)), own)

    def intensity(self, at: Array) -> Array:
        """Over the whole map, from the events strictly before each moment."""
        background, _, decay = self.estimates[:3]
        last = np.searchsorted(self.times, at) - 1
        due = np.where(last >= 0, self._offspring()[1][last] * np.exp(-decay * np.abs(at - self.times[last])), 0.0)
        return background + decay * due

    def local_intensity(self, at: Array, where: Array) -> Array:
        """Per unit of area; NaN off the map."""
        assert self.region is not None
        assert self.places is not None
        assert self.best.background_map is not None
        values = self.estimates[0] * self.best.background_map[self.region.cells(where)]
        if self.estimates[1]:
            runs = gather(self.times, self.places, at, where, self.best.point[2:], 100_000_000)
            if runs is None:
                raise CountfitError("These points have too many events nearby to list at once. Ask for fewer.")
            values = values + self.estimates[1] * triggered(runs, self.best.point[2:])
        return np.where(self.region.holds(where), values, np.nan)

    def residuals(self) -> Array:
        """The integral of the intensity from each event's predecessor to it."""
        background, _, decay = self.estimates[:3]
        gaps = np.diff(self.times, prepend=0.0)
        return background * gaps - np.append(0.0, self._offspring()[1][:-1]) * np.expm1(-decay * gaps)

    def simulate(self, generator: np.random.Generator) -> pd.DataFrame:
        """A generation at a time: the background's events, then their offspring, and so on."""
        (background, branching, decay, *spread), region, length = self.estimates, self.region, self.clock.length
        times = generator.uniform(0, length, generator.poisson(background * length))
        places = np.zeros((len(times), 0))
        if region is not None and (density := self.best.background_map) is not None:
            cells = np.column_stack(np.divmod(generator.choice(CELLS**2, len(times), p=density / density.sum()), CELLS))
            places = region.low + (cells + generator.random(cells.shape)) * region.size / CELLS
        generations: list[tuple[Array, Array, Array]] = []
        total = 0
        while len(times) or not generations:
            generations.append((times, places, np.full(len(times), len(generations))))
            # Only offspring before the end are drawn, since a slow decay can put nearly all of them after it.
            due = -np.expm1(-decay * (length - times))
            if (total := total + len(times)) + branching * due.sum() > MAX_SIMULATED:
                raise CountfitError(f"The process grew past {MAX_SIMULATED:,} events. See the fit's findings.")
            parents = np.repeat(np.arange(len(times)), generator.poisson(branching * due))
            times = times[parents] - np.log1p(-due[parents] * generator.random(len(parents))) / decay
            places = places[parents]
            if region is not None:
                places = generator.normal(places, spread[0])
                times, places = times[region.holds(places)], places[region.holds(places)]
        times, places, depth = map(np.concatenate, zip(*generations, strict=True))
        order = np.argsort(times)
        where = {} if region is None else region.shown(places[order])
        return pd.DataFrame({"time": self.clock.shown(times[order]), **where, "generation": depth[order]})
