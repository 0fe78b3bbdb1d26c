"""A count model beside least squares."""

import math
from typing import TYPE_CHECKING, Any

from countfit.design.encoding import Variable
from countfit.diagnostics.linear import MODELS, Linear
from countfit.numerics.rounding import number
from countfit.present.display import Grid, capitalised
from countfit.present.labels import term_labels
from countfit.present.paper import PaperTable
from countfit.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SECTIONS = {
    "Expected counts": {"n_negative": "Rows below 0", "lowest": "Lowest", "average": "Average", "highest": "Highest"},
    "Std. dev. of a count": {"sd_low": "Where few are expected", "sd_high": "Where many are"},
}


class LinearComparison(PaperTable):
    """A table for a paper. `expected` holds each fitted row's count, and what each model expects of it."""

    _metadata = [*PaperTable._metadata, "expected", "_along", "_names"]  # noqa: RUF012  As pandas asks.

    def plot(self, ax: Any = None) -> "Figure":
        """A Matplotlib figure, new or that of `ax`: the counts, and what the linear and count models expect."""
        from countfit.present.linear_plot import against_linear  # Matplotlib is slow to load.

        return against_linear(self.expected, self._along, ax, *self._names)


def linear_table(result: Result, found: Linear) -> LinearComparison:
    family = capitalised(result.family.title)
    rows = [["Coefficients (std. error)", "", "", "", ""]]
    columns = [found.estimates[found.estimates["model"] == name].itertuples() for name in MODELS]
    for name, *lines in zip(term_labels(result.encoding, "count"), *columns, strict=True):
        cells = [f"{number(line.estimate, 3)} ({number(line.std_error, 2)})".removesuffix(" (n/a)") for line in lines]
        rows.append([name, *cells, ""])
    for heading, names in _SECTIONS.items():
        rows.append([heading, "", "", "", ""])
        for key, name in names.items():
            if not math.isnan((values := found.statistics[key]).iloc[0]):
                rows.append([name, *(f"{value:,}" if key == "n_negative" else number(value, 3) for value in values)])
    size = "trials" if result.family.is_bounded else "exposure"
    notes = [
        f"The linear coefficients add to the {'rate' if found.has_sizes else 'count'}, and the count model's act "
        f"through its {result.family.link.name} link. The linear models have the usual errors, which take the rows to "
        "be independent and the variance not to grow with the expected " + ("rate." if found.has_sizes else "count."),
        "Few and many are below and above the count model's average. The observed spread is about that model's "
        "expected counts.",
    ]
    if found.has_sizes:
        notes.append(
            f"Linear is of y / {size}, weighted by the {size}. The other has the log of the {size} as an offset."
        )
    if result.family.zeros is not None:
        notes.append("The terms are the count part's. The count model's expected counts allow for its zeros too.")
    grid = Grid("", ["", "Linear", "On log(y + 1)", family, "Observed"], rows)
    table = LinearComparison.of(grid, notes, found.estimates, found.statistics)
    outcome = Variable(result.encoding.formula.outcome).label
    if found.along is not None and found.has_sizes:
        outcome += " per trial" if result.family.is_bounded else f" per {result.spec.exposure or 'unit of exposure'}"
    table.expected, table._along, table._names = found.expected, found.along, (outcome, family)
    return table
