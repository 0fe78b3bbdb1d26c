"""What the page shows of a table: how it was read, its first rows, its columns and the spread of an outcome."""

from typing import Any

import pandas as pd

import countfit as cf
from countfit.app.dataset import Dataset
from countfit.app.retyping import ALTERNATIVES, kind_of
from countfit.app.wording import for_the_page
from countfit.data.columns import as_factor, from_series, level_name
from countfit.formula.tree import quoted
from countfit.numerics.rounding import number

PREVIEW_ROWS = 6
# A longer list is no help in a menu.
MAX_LEVELS = 500


def overview(dataset: Dataset) -> dict[str, Any]:
    table, source = dataset.cells, dataset.source
    described = cf.describe(table.loc[:, ~table.columns.duplicated()])
    usable = set(table.columns[~table.columns.duplicated(keep=False)])
    facts = {line["column"]: line for line in described.to_dict("records") if line["column"] in usable}
    example = cf.datasets.info(source.name) if source.is_example else None
    return {
        "source": source.number,
        "name": source.name,
        "rows": len(table),
        "example": example and {"description": example.description, "credit": example.credit},
        "overrides": dataset.overrides,
        "decisions": {name: value for name, value in dataset.decisions.items() if name not in ("types", "codes")}
        | {"notes": [_note(each) for each in dataset.decisions.get("notes", [])]},
        "columns": [_column(dataset, table, place, facts.get(name)) for place, name in enumerate(table.columns)],
        "likely": [name for name in described.likely_counts if name in usable],
    }


def _note(note: dict[str, Any]) -> dict[str, str]:
    return {"severity": note["severity"], "message": for_the_page(note["message"])}


def _column(dataset: Dataset, table: pd.DataFrame, place: int, facts: dict[str, Any] | None) -> dict[str, Any]:
    name, values = table.columns[place], table.iloc[:, place]
    as_read = kind_of(dataset.as_read[name] if name in dataset.conversions else values)
    column = {"name": name, "kind": kind_of(values), "first": [cell(each) for each in values.head(PREVIEW_ROWS)]}
    if facts is None or facts["type"] == "unusable":
        return column | {"problem": facts["problem"] if facts else "Another column has this name. Rename one."}
    is_time = facts["type"] in ("date", "duration")
    levels = levels_of(values) if facts["distinct"] <= MAX_LEVELS and not is_time else None
    if column["kind"] == "number" and facts["distinct"]:
        low, high, mean = (figure(facts[key]) for key in ("min", "max", "mean"))
        # Years are written without a comma.
        summary = "{} to {}, mean {}".format(*(t.replace(",", "") if len(t) == 5 else t for t in (low, high, mean)))
    elif column["kind"] in ("date", "duration") and facts["distinct"]:
        summary = f"{cell(values.min())} to {cell(values.max())}"
    else:
        summary = ", ".join((levels or [])[:6])[:120] + " \N{HORIZONTAL ELLIPSIS}" * (facts["distinct"] > 6)
    return column | {
        "spelled": quoted(name),
        "kinds": [as_read, *ALTERNATIVES[as_read]],
        "missing": facts["missing"],
        "distinct": facts["distinct"],
        "levels": levels,
        "numericLevels": as_read == "number",
        "summary": summary,
        "note": dataset.conversions[name].note if name in dataset.conversions else "",
    }


def levels_of(values: "pd.Series[Any]") -> list[str]:
    """Those that occur, in the library's order and spelling."""
    factor = as_factor(from_series(values, str(values.name)))
    return [level_name(factor.levels[code]) for code in sorted(pd.unique(factor.codes)) if code >= 0]


def spread(dataset: Dataset, outcome: str) -> dict[str, Any]:
    described = cf.describe(dataset.table, outcome)
    facts = described.iloc[0]
    return {
        "facts": [
            ["Mean", figure(facts["mean"])],
            ["Variance", figure(facts["variance"])],
            ["Zeros", f"{facts['zeros'] / facts['rows']:.0%}"],
            ["Largest", figure(facts["max"])],
        ],
        "bars": [[label, size, f"{size:,}"] for label, size in described.histogram.items()],
    }


def figure(value: float) -> str:
    if pd.isna(value):
        return "n/a"
    return f"{value:,.0f}" if float(value).is_integer() and abs(value) < 1e12 else number(value, 3)


def cell(value: Any) -> str:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    if isinstance(value, pd.Timestamp | pd.Timedelta):
        return str(value).removesuffix(" 00:00:00")
    return level_name(float(f"{value:.12g}") if isinstance(value, float) else value)[:80]
