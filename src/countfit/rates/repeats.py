"""How far events concentrate on a few people or places, against what chance alone would give."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from countfit.api.calling import numerical
from countfit.design.options import check_level, check_seed, check_whole
from countfit.errors import CountfitError, counted
from countfit.numerics.arrays import Array
from countfit.numerics.rounding import p_value
from countfit.present.display import Display, Grid
from countfit.rates.inputs import amounts, counts_in
from countfit.rates.shown import Shown

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_UNITS = 100_000_000
# By name: its label, and whether more (1) or less (-1) of it means concentration.
_MEASURES = {
    "affected": ("Units with any event", -1),
    "repeated": ("Of those, units with two or more", 1),
    "repeats": ("Events that are repeats", 1),
    "top_5_percent": ("Events in the top 5% of units", 1),
    "half_of_events": ("Units that hold half the events", -1),
    "gini": ("Gini coefficient", 1),
}
# The shares of the units at which the curve is taken. It is steepest at the start.
_SHARES = np.linspace(0, 1, 201) ** 2


@dataclass(frozen=True, repr=False, eq=False)
class Concentration(Shown):
    """`table` has a row per measure: `observed`, then `expected`, `low` and `high` by chance, and `p_value`.

    `curve` has the first four for the share of events in each top share of the units.
    """

    table: pd.DataFrame
    curve: pd.DataFrame
    n_units: int
    n_events: int
    level: float
    replicates: int
    has_zeros: bool

    @property
    def p_value(self) -> float:
        """Of the Gini coefficient: one-sided, against more concentration than chance gives."""
        return float(self.table.loc["gini", "p_value"])

    def plot(self, ax: Any = None) -> "Figure":
        from countfit.rates.plots import concentration_curve

        return concentration_curve(self, ax)

    def _display(self) -> Display:
        rows = []
        for name, (*values, p) in zip(self.table.index, self.table.to_numpy(), strict=True):
            observed, expected, low, high = (f"{value:.3f}" if name == "gini" else f"{value:.1%}" for value in values)
            rows.append([_MEASURES[name][0], observed, expected, f"{low} to {high}", p_value(p)])
        notes = [f"Chance is {self.replicates:,} random allocations of the same events to the same units."]
        if not self.has_zeros:
            notes.append("Every unit has an event. If those without one are not listed, give the total as units=.")
        grid = Grid("", ["", "Observed", "By chance", f"{100 * self.level:g}% range", "p-value"], rows)
        title = f"Concentration of {counted(self.n_events, 'event')} among {counted(self.n_units, 'unit')}"
        return Display(title, [], [grid], notes=tuple(notes))


@numerical
def concentration(
    counts: Any,
    exposure: Any = None,
    *,
    units: int | None = None,
    level: float = 0.95,
    replicates: int | None = None,
    seed: Any = 0,
) -> Concentration:
    """Repeat victimisation and concentration in `counts`, one for each person or place, beside those of chance.

    By chance, each event falls on any unit alike, or in proportion to `exposure`. `units` is the number of all
    units, where `counts` lists only those with events. `replicates` is 999, or as few as 99 for very many units.
    """
    series, level, generator = counts_in("counts", counts), check_level(level), check_seed(seed)
    y = series.to_numpy(np.int64)
    if units is not None:
        if exposure is not None:
            raise CountfitError(
                "The unlisted units have no exposure. List them with a count of 0, and leave units out."
            )
        y = np.pad(y, (0, check_whole("units", units, len(y), MAX_UNITS) - len(y)))
    if len(y) < 2 or not 2 <= series.sum() < 2**53:
        raise CountfitError("counts must hold at least two units and two events, or nothing can concentrate.")
    chances = np.ones(len(y)) if exposure is None else amounts("exposure", exposure, series)
    chances, total = chances / chances.sum(), int(y.sum())
    if replicates is None:
        replicates = int(np.clip(30_000_000 // len(y), 99, 999))
    replicates = check_whole("replicates", replicates, 20, 100_000)

    observed = _measures(y)
    simulated = np.array([_measures(generator.multinomial(total, chances)) for _ in range(replicates)])
    low, high = np.quantile(simulated, [(1 - level) / 2, (1 + level) / 2], axis=0)
    both = pd.DataFrame({"observed": observed, "expected": simulated.mean(axis=0), "low": low, "high": high})
    n = len(_MEASURES)
    excess = (simulated - observed)[:, :n] * [side for _, side in _MEASURES.values()]
    table = both[:n].assign(p_value=(1 + (excess >= -1e-12).sum(axis=0)) / (1 + replicates))
    return Concentration(
        table.set_axis(pd.Index(_MEASURES, name="measure")),
        both[n:].set_axis(pd.Index(_SHARES, name="share_of_units")),
        len(y),
        total,
        level,
        replicates,
        has_zeros=not y.all(),
    )


def _measures(y: Array) -> Array:
    """Each of `_MEASURES`, and then the curve."""
    ranked = np.sort(y[y > 0])[::-1]
    n, affected, total = len(y), len(ranked), ranked.sum()
    held = np.append(0, np.cumsum(ranked)) / total
    top = np.interp(np.append(0.05, _SHARES) * n, np.arange(affected + 1), held)
    area = (held.sum() - 0.5 + n - affected) / n
    repeated = np.count_nonzero(ranked > 1) / affected
    half = np.searchsorted(held, 0.5) / n
    return np.array([affected / n, repeated, 1 - affected / total, top[0], half, 2 * area - 1, *top[1:]])
