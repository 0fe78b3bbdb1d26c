"""Moran's I: whether the values, or a fit's residuals, of neighbouring areas resemble each other."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse, special

from countfit.api.calling import numerical
from countfit.api.model import Fit
from countfit.data.columns import to_series
from countfit.design.neighbours import Neighbours, read_neighbours
from countfit.errors import CountfitError, counted, listed
from countfit.numerics.arrays import Array
from countfit.numerics.rounding import p_phrase
from countfit.present.display import Display
from countfit.rates.inputs import has_names, numbers
from countfit.rates.shown import Shown

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class Moran(Shown):
    """`table` has each area's standardised `value` and the mean of its `neighbours`."""

    estimate: float
    expected: float
    std_error: float
    statistic: float
    p_value: float
    n_islands: int
    n_missing: int
    subject: str
    table: pd.DataFrame

    def plot(self, ax: Any = None) -> "Figure":
        """Each area against its neighbours. The slope of the line is Moran's I."""
        from countfit.present.canvas import BLUE, GREY, ORANGE, axes_for, figure_of, label, legend

        ax, own, around = axes_for(ax), self.table["value"], self.table["neighbours"]
        for draw in (ax.axhline, ax.axvline):
            draw(0, color=GREY, linewidth=0.7)
        is_crowd = len(own) > 500
        points = ax.scatter(own, around, 6 if is_crowd else 18, color=BLUE, alpha=0.6, lw=0, rasterized=is_crowd)
        ends = np.array([own.min(), own.max()])
        (line,) = ax.plot(ends, around.mean() + self.estimate * ends, color=ORANGE, linewidth=2)
        legend(ax, [points, line], ["An area", f"I = {self.estimate:.3f}, {p_phrase(self.p_value)}"])
        label(ax, f"Moran's I of {self.subject}", "The area, in standard deviations", "Mean of its neighbours")
        return figure_of(ax)

    def _display(self) -> Display:
        left_out = [f"{self.n_islands:,} without neighbours"] * bool(self.n_islands)
        left_out += [f"{self.n_missing:,} without a value"] * bool(self.n_missing)
        lines = [
            ("Moran's I", f"{self.estimate:.3f}; chance alone would give {self.expected:.3f}"),
            ("Test", f"z = {self.statistic:.2f}, {p_phrase(self.p_value)} (one-sided, for neighbours being alike)"),
            ("Areas", f"{len(self.table):,}" + (f" (left out: {listed(left_out)})" if left_out else "")),
        ]
        return Display(f"Spatial autocorrelation of {self.subject}", lines, [])


@numerical
def moran(values: Any, neighbours: Any, *, area: str | None = None) -> Moran:
    """Moran's I with weights standardised by row, tested under randomisation against positive correlation.

    `values` has a number for each area, matched by its index where both it and `neighbours` name the areas. Or it
    is a fit, whose Pearson residuals are tested; `area` then names the column with each row's area, unless each row
    of the table is the area of that row number. Islands, and areas without a value, are left out.
    """
    links = read_neighbours(neighbours)
    if isinstance(values, Fit):
        subject, x = "the residuals", _residuals_by_area(values, links, area)
    elif area is not None:
        raise CountfitError("area names a column of a fit's table. For values, name the areas in their index.")
    else:
        series = numbers("values", values, may_be_missing=True)
        subject, x = "the values" if series.name is None else str(series.name), _values_by_area(series, links)

    known = np.flatnonzero(~np.isnan(x))
    used = known[~Neighbours(links.weights[known][:, known]).islands]
    if (n := len(used)) < 4:
        raise CountfitError(f"Moran's I needs four areas with a value and a neighbour, and there are {n}.")
    if np.ptp(x[used]) <= 1e-12 * np.abs(x[used]).max():
        raise CountfitError("Every area has the same value, so there is no pattern to test.")
    weights = links.weights[used][:, used]
    weights = sparse.diags_array(1 / np.maximum(weights.sum(axis=1), 1e-300)) @ weights
    z = (x[used] - x[used].mean()) / x[used].std()
    around, expected = weights @ z, -1 / (n - 1)
    estimate, variance = float(z @ around / weights.sum()), _second_moment(weights, z) - expected**2
    if not variance > 1e-9 * expected**2:
        raise CountfitError("Any arrangement of these values on this map gives the same I. Use fewer neighbours.")
    statistic = (estimate - expected) / math.sqrt(variance)
    table = pd.DataFrame({"value": z, "neighbours": around}, _names(links)[used])
    test = math.sqrt(variance), statistic, float(special.ndtr(-statistic))
    return Moran(estimate, expected, *test, len(known) - n, len(x) - len(known), subject, table)


def _second_moment(weights: Any, z: Array) -> float:
    """The mean of I squared over all permutations of the values (Cliff and Ord)."""
    n, kurtosis, both = len(z), np.mean(z**4), weights + weights.T
    s0, s1, s2 = weights.sum(), (both.data**2).sum() / 2, (both.sum(axis=1) ** 2).sum()
    plain = n * ((n * n - 3 * n + 3) * s1 - n * s2 + 3 * s0**2)
    tailed = kurtosis * ((n * n - n) * s1 - 2 * n * s2 + 6 * s0**2)
    return float((plain - tailed) / ((n - 1.0) * (n - 2) * (n - 3) * s0**2))


def _values_by_area(series: "pd.Series[float]", links: Neighbours) -> Array:
    if links.names is not None and (has_names(series) or set(links.names) == set(range(len(links)))):
        if not series.index.is_unique:
            raise CountfitError("The index of values repeats an area. Give each area one value.")
        x = np.full(len(links), np.nan)
        x[_places(series.index, links, "The index of values")] = series.to_numpy()
        return x
    _require_one_each(len(series), links, "values has", "index the values by the areas' names")
    return series.to_numpy()


def _residuals_by_area(fit: Fit, links: Neighbours, area: str | None) -> Array:
    """An area with several rows gets their sum, scaled to the variance of one."""
    rows = fit._data.rows
    selection, repeats = rows.selection, np.ones(len(rows)) if rows.freq is None else rows.freq
    if area is not None:
        if not isinstance(area, str):
            raise CountfitError('area must name a column, as in area="county".')
        places = _places(pd.Index(to_series(selection.column(area))), links, f"Column {area!r}")
    elif links.names is not None and list(links.names) != list(range(len(links))):
        if not selection.index.isin(links.names).all() or selection.table.index.equals(pd.RangeIndex(len(links))):
            raise CountfitError('neighbours names its areas, so say which column holds those names: area="county".')
        places = _places(selection.index, links, "The table's index")
    else:
        if len(links) == len(rows):
            places = np.arange(len(rows))
        else:
            _require_one_each(selection.table.n_rows, links, "The fit's table has", "give each row's area with area=")
            places = np.arange(len(rows)) if selection.positions is None else selection.positions
    sums = np.bincount(places, repeats * fit.residuals("pearson"), len(links))
    return sums / np.sqrt(np.bincount(places, repeats, len(links)))


def _names(links: Neighbours) -> "pd.Index[Any]":
    return pd.RangeIndex(len(links)) if links.names is None else pd.Index(links.names)


def _places(labels: "pd.Index[Any]", links: Neighbours, subject: str) -> Array:
    names = _names(links)
    places = names.get_indexer(labels)
    if (places < 0).any():
        unknown = listed([repr(name) for name in labels[places < 0].unique().tolist()], most=3)
        raise CountfitError(
            f"{subject} holds {unknown}, which neighbours does not. Its areas are like {names[:1].tolist()[0]!r}; "
            "spell them alike, and give an island an empty list."
        )
    return places


def _require_one_each(n_rows: int, links: Neighbours, subject: str, remedy: str) -> None:
    if n_rows != len(links):
        raise CountfitError(
            f"{subject} {counted(n_rows, 'row')} and neighbours has {counted(len(links), 'area')}. "
            f"Give one row for each area, in the same order, or {remedy}."
        )
