"""What `describe` shows."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from countfit.diagnostics.overview import MOMENTS, RANGE, RATES, Spread
from countfit.errors import CountfitError, counted, listed
from countfit.numerics.rounding import number
from countfit.present.display import Display, Grid
from countfit.present.html import as_html
from countfit.present.labels import value_name
from countfit.present.text import as_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_BAR_WIDTH = 44
_HEADINGS = {
    "lower_quartile": "25%",
    "upper_quartile": "75%",
    "variance_to_mean": "Var. / mean",
    "poisson_zeros": "Zeros if Poisson",
}


class Description(pd.DataFrame):  # type: ignore[misc]
    """A pandas table with a row for each column or, given an outcome, for each group.

    `likely_counts` lists the columns that could be an outcome, the likeliest first. `histogram` holds the
    number of rows in each bar of `outcome`, which unless one was named is the likeliest.
    """

    _metadata = ["likely_counts", "outcome", "histogram", "_display", "_spread"]  # noqa: RUF012  As pandas asks.

    def plot(self, ax: Any = None) -> "Figure":
        """A Matplotlib figure, new or that of `ax`: the outcome along `against`, or else its histograms."""
        from countfit.present.histogram import plot_spread  # Matplotlib takes a third of a second to load.
        from countfit.present.strips import plot_cloud

        if self._spread is None:
            raise CountfitError("No column looks like a count, so there is none to draw. Name one with outcome=.")
        return (plot_spread if self._spread.cloud is None else plot_cloud)(self._spread, ax)

    def __repr__(self) -> str:
        return as_text(self._display)

    def _repr_html_(self) -> str:
        return as_html(self._display)


def description(n_rows: int, columns: pd.DataFrame | None, spread: Spread | None) -> Description:
    grids, notes, likely = [], [], []
    if columns is not None:
        likely = columns.dropna(subset="likely_count").sort_values("likely_count")["column"].tolist()
        names, numbers = columns[["column"]].set_axis([""], axis=1), columns["min"].notna()
        grids += [
            _grid("", names.assign(Type=columns["type"]), columns[["missing", "distinct"]]),
            _grid("", names[numbers], columns.loc[numbers, [*RANGE, "mean", "variance"]]),
        ]
        notes += columns["problem"].dropna().tolist()
        notes.append(
            f"Likely counts, the likeliest first: {listed(likely)}."
            if likely
            else "No column looks like a count: none holds whole numbers from 0 up that vary."
        )
    if spread is not None:
        facts = spread.groups
        levels = facts.iloc[:, : len(spread.by)].set_axis(spread.by, axis=1)
        levels = levels if spread.by else pd.DataFrame({"": ["all rows"]})
        tallest = max(spread.histogram.values())
        # Block characters cannot be written to a file or a pipe in the encodings that Windows defaults to.
        bars = [
            [name, "#" * round(_BAR_WIDTH * size / tallest) or "." * (size > 0), f"{size:,}"]
            for name, size in spread.histogram.items()
        ]
        claim = "Poisson counts have a variance equal to their mean."
        if spread.exposure is not None:
            grids.append(
                _grid(f"The rate of {spread.outcome} per unit of {spread.exposure}.", levels, facts[list(RATES)])
            )
            claim = "Unequal exposures raise the variance of Poisson counts above their mean. The zeros allow for them."
        if n_left_out := n_rows - int(facts["rows"].sum()):
            lacking = "a count" if spread.exposure is None else "a count or an exposure"
            notes.append(f"Left out: {counted(n_left_out, 'row')} without {lacking}.")
        grids += [
            _grid(f"The range of {spread.outcome}, and its quartiles.", levels, facts[["rows", *RANGE]]),
            _grid(claim, levels, facts[list(MOMENTS)]),
            Grid("", [spread.outcome, "", "Rows"], bars, 2),
        ]
    table = Description(spread.groups if columns is None and spread is not None else columns)
    table.likely_counts, table.outcome, table.histogram = likely, spread and spread.outcome, spread and spread.histogram
    title = counted(n_rows, "row") + ("" if columns is None else f", {counted(len(columns), 'column')}")
    table._display, table._spread = Display(title, [], grids, notes=tuple(notes)), spread
    return table


def _grid(caption: str, labels: pd.DataFrame, numbers: pd.DataFrame) -> Grid:
    rows = [
        [*map(value_name, names), *map(_cell, values)]
        for names, values in zip(labels.itertuples(index=False), numbers.itertuples(index=False), strict=True)
    ]
    header = [*labels.columns, *(_HEADINGS.get(name, name.capitalize()) for name in numbers.columns)]
    return Grid(caption, header, rows, len(labels.columns))


def _cell(value: Any) -> str:
    if pd.isna(value):
        return ""
    return f"{value:,.0f}" if float(value).is_integer() and abs(value) < 1e12 else number(value, 3)
