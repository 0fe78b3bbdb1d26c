"""What `describe` shows."""

from typing import Any

import pandas as pd

from countfit.data.columns import level_name
from countfit.diagnostics.overview import Spread
from countfit.errors import counted, listed
from countfit.numerics.rounding import number
from countfit.present.display import Display, Grid
from countfit.present.html import as_html
from countfit.present.text import as_text

_BAR_WIDTH = 44


class Description(pd.DataFrame):  # type: ignore[misc]
    """A pandas table with a row for each column or, given an outcome, for each group.

    `likely_counts` lists the columns that could be an outcome, the likeliest first. `histogram` holds the
    number of rows in each bar of `outcome`, which unless one was named is the likeliest.
    """

    _metadata = ["likely_counts", "outcome", "histogram", "_display"]  # noqa: RUF012  pandas asks for a list.

    def __repr__(self) -> str:
        return as_text(self._display)

    def _repr_html_(self) -> str:
        return as_html(self._display)


def description(n_rows: int, columns: pd.DataFrame | None, spread: Spread | None) -> Description:
    grids, notes, likely = [], [], []
    if columns is not None:
        likely = columns.dropna(subset="likely_count").sort_values("likely_count")["column"].tolist()
        shown = ["column", "type", "missing", "distinct", "mean", "variance", "min", "max"]
        grids.append(_grid("", columns[shown].rename(columns={"column": ""}), 2))
        notes += columns["problem"].dropna().tolist()
        notes.append(
            f"Likely counts, the likeliest first: {listed(likely)}."
            if likely
            else "No column looks like a count: none holds whole numbers from 0 up that vary."
        )
    if spread is not None:
        n_by = len(spread.groups.columns) - 8
        groups = spread.groups.rename(columns={"variance_to_mean": "var. / mean", "poisson_zeros": "zeros if Poisson"})
        if not n_by:
            groups.insert(0, "", "all rows")
        tallest = max(spread.histogram.values())
        bars = [
            [
                name,
                "\N{FULL BLOCK}" * round(_BAR_WIDTH * size / tallest) or "\N{LEFT ONE QUARTER BLOCK}" * (size > 0),
                f"{size:,}",
            ]
            for name, size in spread.histogram.items()
        ]
        grids += [
            _grid(f"{spread.outcome}: Poisson counts have a variance equal to their mean.", groups, max(n_by, 1)),
            Grid("", [spread.outcome, "", "Rows"], bars, 2),
        ]
    table = Description(spread.groups if columns is None and spread is not None else columns)
    table.likely_counts, table.outcome, table.histogram = likely, spread and spread.outcome, spread and spread.histogram
    title = counted(n_rows, "row") + ("" if columns is None else f", {counted(len(columns), 'column')}")
    table._display = Display(title, [], grids, notes=tuple(notes))
    return table


def _grid(caption: str, frame: pd.DataFrame, n_labels: int) -> Grid:
    def cell(place: int, value: Any) -> str:
        if place < n_labels:
            return "(missing)" if pd.isna(value) else level_name(value)
        return (
            ""
            if pd.isna(value)
            else f"{value:,.0f}"
            if float(value).is_integer() and abs(value) < 1e12
            else number(value, 3)
        )

    header = [
        name if place < n_labels and name != "type" else name.capitalize() for place, name in enumerate(frame.columns)
    ]
    return Grid(
        caption,
        [name.replace("poisson", "Poisson") for name in header],
        [[cell(*each) for each in enumerate(row)] for row in frame.itertuples(index=False, name=None)],
        n_labels,
    )
