"""What a series adds to a formula: past counts, past means and seasons, each as columns of the count part."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from countfit.design.encoding import Encoding, Layout, Variable
from countfit.design.options import check_choice, check_whole, is_number
from countfit.errors import CountfitError
from countfit.formula.tree import Name, Place
from countfit.numerics.arrays import Array

MAX_LAG, MAX_MEAN_LAG, MAX_TERMS = 10_000, 400, 100


@dataclass(frozen=True)
class Dynamics:
    past_counts: tuple[int, ...]
    past_means: tuple[int, ...]
    # The length of each cycle, in periods.
    season: tuple[float, ...]
    harmonics: int | None
    # "counts" or "rates": whether the past enters as it was, or over its exposure.
    feedback: str
    warmup: int | None = None

    @property
    def depth(self) -> int:
        """How many first rows serve only as a past."""
        return max((self.warmup or 0, *self.past_counts, *self.past_means))

    @property
    def count_terms(self) -> list[str]:
        return [f"past_count[{lag}]" for lag in self.past_counts]

    @property
    def mean_terms(self) -> list[str]:
        return [f"past_mean[{lag}]" for lag in self.past_means]

    @property
    def terms(self) -> list[str]:
        """The names of all the columns that it adds, in order."""
        return [*self.waves(np.zeros(0)), *self.count_terms, *self.mean_terms]

    def waves(self, periods: Array) -> dict[str, Array]:
        """A sine and a cosine for each harmonic that the periods are close enough together to show."""
        columns, seen = {}, set()
        for length in self.season:
            for harmonic in range(1, min(self.harmonics or 2, int(length // 2)) + 1):
                if (frequency := harmonic / length) not in seen:
                    seen.add(frequency)
                    if frequency != 0.5:
                        columns[f"season_sin[{harmonic}/{length:g}]"] = np.sin(2 * np.pi * frequency * periods)
                    columns[f"season_cos[{harmonic}/{length:g}]"] = np.cos(2 * np.pi * frequency * periods)
        return columns


def make_dynamics(
    past_counts: Any, past_means: Any, season: Any, harmonics: Any, feedback: Any, warmup: Any
) -> Dynamics:
    counts, means = _lags("past_counts", past_counts, MAX_LAG), _lags("past_means", past_means, MAX_MEAN_LAG)
    if means and not counts:
        raise CountfitError("past_means carry on what past counts began, so they need past_counts=[1] too.")
    lengths = _listed("season", season)
    if not all(is_number(length) and length >= 2 for length in lengths):
        raise CountfitError(f"season must be the periods in a cycle, such as 12 or [7, 365.25], not {season!r}.")
    if harmonics is not None:
        if not lengths:
            raise CountfitError("harmonics shape a season, so they need its length too, as in season=12.")
        harmonics = check_whole("harmonics", harmonics, 1, min(int(max(lengths) // 2), MAX_TERMS))
    feedback = check_choice("feedback", feedback, ["counts", "rates"])
    if feedback == "rates" and not counts:
        raise CountfitError('feedback="rates" says how past counts enter, so it needs past_counts=[1] too.')
    if warmup is not None:
        warmup = check_whole("warmup, which covers the longest lag,", warmup, max((0, *counts, *means)))
    return Dynamics(counts, means, tuple(map(float, lengths)), harmonics, feedback, warmup)


def _listed(option: str, value: Any) -> list[Any]:
    values = [] if value is None else value if pd.api.types.is_list_like(value) else [value]
    values = [each for each, _ in zip(values, range(MAX_TERMS + 1), strict=False)]
    if len(values) > MAX_TERMS:
        raise CountfitError(f"{option} lists more than {MAX_TERMS} values. A long memory needs only past_means=[1].")
    return values


def _lags(option: str, value: Any, most: int) -> tuple[int, ...]:
    if is_number(value) and value > 1:
        raise CountfitError(f"{option} lists lags: [{value}] is that lag alone, and [1, 2] the last two periods.")
    return tuple(sorted({check_whole(f"Each lag in {option}", lag, 1, most) for lag in _listed(option, value)}))


def with_columns(encoding: Encoding, names: list[str]) -> Encoding:
    """The count part with further columns of numbers, which no table holds."""
    layout = encoding.layouts["count"]
    if taken := set(names) & {*layout.names, *encoding.variables}:
        raise CountfitError(f"The series has a term of its own called {min(taken)}. Rename that column.")
    wider = Layout((*layout.names, *names), (*layout.columns, *(((name, 0),) for name in names)))
    variables = encoding.variables | {name: Variable(Name(name, Place(name), name)) for name in names}
    return replace(encoding, variables=variables, layouts=encoding.layouts | {"count": wider})
