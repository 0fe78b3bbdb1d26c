"""One imagined row: what the user may set, and what the model then expects."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

import countfit as cf
from countfit.app.exchange import Refusal
from countfit.app.formulas import columns_in
from countfit.app.models import Model
from countfit.app.overview import MAX_LEVELS, cell, figure, levels_of
from countfit.app.retyping import kind_of
from countfit.app.wording import for_the_page
from countfit.formula.tree import quoted
from countfit.numerics.rounding import with_interval

_MOST_BARS = 16
_MEASURES = ("number", "date", "duration")
_DAY = pd.Timedelta(days=1)


def predictors(model: Model) -> list[str]:
    """The columns on the right of the formula."""
    terms = [*model.pieces["terms"], *(model.pieces["zero"] or [])]
    names = [name for term in terms if not term.get("removes") for name in term["columns"]]
    if any(term.get("dot") for term in terms):
        taken = {name for term in terms for name in term["columns"] if term["text"] == f"- {quoted(name)}"}
        taken |= {*model.pieces["outcome"]["columns"], *_serving_as(model, "exposure", "trials", "absorb")}
        taken |= set(_serving_as(model, "weights", "freq", "cluster", "time"))
        names += [name for name in model.dataset.as_read.columns if name not in taken]
    return list(dict.fromkeys(names))


def _serving_as(model: Model, *options: str) -> list[str]:
    values = [model.options.get(option) for option in options]
    texts = [text for value in values for text in (value if isinstance(value, list) else [value])]
    return [name for text in texts if isinstance(text, str) for name in columns_in(text, model.dataset.table)]


def inputs(model: Model) -> list[dict[str, Any]]:
    """Each starts at a typical value of the fitted rows: the commonest level, or the median."""
    rows = model.dataset.table.loc[model.fit.augment().index]
    names = dict.fromkeys([*predictors(model), *_serving_as(model, "exposure", "trials", "absorb", "dispersion")])
    return [_input(name, rows[name], _is_category(model, name, rows[name])) for name in names]


def _is_category(model: Model, name: str, values: "pd.Series[Any]") -> bool:
    declared = [*model.options.get("reference", ()), *_serving_as(model, "categorical", "absorb")]
    terms = " ".join(term["text"] for term in (*model.pieces["terms"], *(model.pieces["zero"] or [])))
    is_wrapped = any(f"{opening}{quoted(name)})" in terms for opening in ("factor(", "C(", " | "))
    return kind_of(values) not in _MEASURES or name in declared or is_wrapped


def _input(name: str, values: "pd.Series[Any]", is_category: bool) -> dict[str, Any]:
    control = {"name": name, "kind": kind_of(values)}
    if is_category:
        levels, commonest = levels_of(values), levels_of(values[values == values.mode().iloc[0]])[0]
        return control | {"value": commonest, "levels": levels if len(levels) <= MAX_LEVELS else None}
    if control["kind"] != "date":
        values = values / _DAY if control["kind"] == "duration" else values.astype(float)
    typical, low, high = map(cell, (values.quantile(0.5, interpolation="lower"), values.min(), values.max()))
    if control["kind"] == "date":
        typical, low, high = typical[:10], low[:10], high[:10]
    return control | {"value": typical, "low": low, "high": high}


def expected(model: Model, controls: list[dict[str, Any]], given: Mapping[str, Any]) -> dict[str, Any]:
    row = pd.DataFrame(
        {each["name"]: [_value(each, str(given.get(each["name"], each["value"])))] for each in controls}, index=[1]
    )
    try:
        mean = model.fit.predict_interval(row).iloc[0].tolist()
    except cf.CountfitError as error:
        at_fault = (name for name in row.columns if repr(name) in str(error) or f"({quoted(name)})" in str(error))
        raise Refusal(str(error), next(at_fault, None)) from None
    if not math.isfinite(mean[0]):
        raise Refusal("The data cannot tell what to expect for these values. Keep to those that were fitted.")
    answer = dict(zip(("estimate", "low", "high"), with_interval(mean, is_ratio=False), strict=True))
    try:
        return answer | _chances(model.fit, row)
    except cf.CountfitError as error:
        return answer | {"refusal": for_the_page(str(error))}


def _value(control: dict[str, Any], text: str) -> Any:
    kind = control["kind"]
    if kind == "boolean":
        return text == "True"
    if kind not in _MEASURES:
        return text
    try:
        value = pd.Timestamp(text) if kind == "date" else float(text) * (_DAY if kind == "duration" else 1)
    except (ValueError, OverflowError):
        value = math.nan
    if pd.isna(value) or value in (math.inf, -math.inf):
        raise Refusal("Enter a date." if kind == "date" else "Enter a number.", control["name"])
    return value


def _chances(fit: "cf.Fit", row: pd.DataFrame) -> dict[str, Any]:
    """Bars for 0, 1, 2 ... events or, where the counts are large, for runs of them. Together they hold every count."""
    distribution = fit.distribution(row)
    first, last, low, high = (float(distribution.ppf(share)[0]) for share in (0.001, 0.99, 0.025, 0.975))
    if not last < 1e15:
        raise cf.CountfitError("These values give counts too large to list.")
    first = 0 if first < last / 4 or last < _MOST_BARS else first
    width = math.ceil((last - first + 1) / _MOST_BARS)
    starts = np.arange(first, last + width + 1, width).astype(int).tolist()
    labels = [f"{start:,}" if width == 1 else f"{start:,} to {start + width - 1:,}" for start in starts[:-1]]
    labels.append(f"{starts[-1]:,} or more")
    if first:
        labels[0] = f"up to {starts[1] - 1:,}"
    chances = np.diff([0.0, *distribution.cdf([[start - 1] for start in starts[1:]])[:, 0], 1.0]).clip(0).tolist()
    bars = [[label, chance, _percent(chance)] for label, chance in zip(labels, chances, strict=True)]
    none = float(distribution.pmf(0)[0])
    return {
        "bars": bars if chances[-1] > 1e-12 else bars[:-1],
        "facts": [
            ["Chance of none", _percent(none)],
            ["Chance of at least one", _percent(1 - none)],
            ["95% of such rows have", f"{figure(low)} to {figure(high)}"],
        ],
    }


def _percent(chance: float) -> str:
    return "<0.1%" if 0 < chance < 0.0005 else ">99.9%" if 0.9995 < chance < 1 else f"{chance:.1%}"
