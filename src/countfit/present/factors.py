"""Tables with a line for each level of each factor: actual against expected, and relativities."""

import math
from collections.abc import Iterator

import pandas as pd

from countfit.inference.experience import Experience
from countfit.numerics.rounding import number
from countfit.present.display import Grid
from countfit.present.paper import PaperTable
from countfit.result import Result


def experience_table(result: Result, experience: Experience, is_new: bool, level: float) -> PaperTable:
    table, size = experience.table, _size_name(result)
    columns = {"Factor": table["factor"], "Level": table["level"], "Rows": _amounts(table["rows"])}
    columns |= {} if size == "Rows" else {size: _amounts(table["exposure"])}
    columns |= {"Actual": _amounts(table["actual"]), "Expected": _amounts(table["expected"], whole=False)}
    for name, column in {"A/E": "ratio", "Low": "conf_low", "High": "conf_high"}.items():
        columns[name] = ["" if math.isnan(value) else f"{value:,.3f}" for value in table[column]]
    notes = [*_experience_notes(result, experience, is_new, level), *(each.message for each in experience.findings)]
    return _table(columns, notes, table)


def _experience_notes(result: Result, experience: Experience, is_new: bool, level: float) -> Iterator[str]:
    allows = ", and for its clusters (a level within one cluster has none)" * experience.is_clustered
    yield (
        f"A/E is actual over expected. Low and High are its {100 * level:g}% interval, which takes the expected counts "
        f"as given and allows for the model's variance{allows}."
    )
    is_dependent = bool(result.robustness and result.robustness.allows_dependence) or result.encoding.formula.is_mixed
    if is_dependent and not experience.is_clustered:
        yield "The fit lets rows depend on each other and these intervals do not, so they may be too narrow."
    if not is_new:
        yield "These are the fitted rows, so the levels of a category in the model are near 1 by construction."
    if result.spec.weights is not None:
        yield f"The sums are weighted by {result.spec.weights}."


def rating_table(result: Result, table: pd.DataFrame, per: float, level: float) -> PaperTable:
    size = _size_name(result)
    columns = {"Factor": table["factor"], "Level": table["level"], size: _amounts(table["exposure"])}
    columns["Actual"] = _amounts(table["actual"])
    columns["Relativity"] = ["1" if line.is_base else number(line.estimate, 5) for line in table.itertuples()]
    for name, column in {"Low": "conf_low", "High": "conf_high"}.items():
        limits = table[column].mask(table["is_base"])
        columns[name] = ["" if math.isnan(value) else number(value, 5) for value in limits]
    noun = "row" if size == "Rows" else "unit"
    unit = (noun if per == 1 else f"{per:,.10g} {noun}s") + f" of {result.spec.exposure or 'exposure'}" * (
        noun == "unit"
    )
    notes = [
        f"The expected count per {unit} is the base rate times one relativity of each factor. Low and High are the "
        f"{100 * level:g}% interval."
    ]
    if table["level"].str.startswith("each 1 above").any():
        notes.append("A number's relativity applies once for each unit above its base.")
    if result.spec.weights is not None:
        notes.append(f"{size} and Actual are weighted by {result.spec.weights}.")
    if table["estimate"].isna().any():
        notes.append("n/a marks a relativity that the fitted rows do not determine.")
    if result.encoding.formula.is_mixed:
        notes.append("The rates are for a group whose random effects are 0; see random_effects() for the others.")
    return _table(columns, notes, table)


def _size_name(result: Result) -> str:
    if result.family.is_bounded:
        return "Trials"
    return "Exposure" if result.encoding.formula.parts["count"].offsets and result.family.link.name == "log" else "Rows"


def _amounts(values: "pd.Series[float]", *, whole: bool = True) -> list[str]:
    """The same decimals down a column, and enough for its typical value."""
    known = values[values.abs() < math.inf]
    typical = known[known > 0].median()
    decimals = max(1, 2 - math.floor(math.log10(typical))) if typical > 0 else 1
    if whole and ((known - known.round()).abs() <= 1e-9 * known).all():
        decimals = 0
    return ["" if math.isnan(value) else f"{value:,.{decimals}f}" for value in values]


def _table(columns: dict[str, list[str]], notes: list[str], estimates: pd.DataFrame) -> PaperTable:
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    return PaperTable.of(Grid("", list(columns), rows, n_labels=2), notes, estimates)
