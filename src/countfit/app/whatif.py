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


def _terms(model: Model) -> list[dict[str, Any]]:
    return [*model.pieces["terms"], *(model.pieces["zero"] or [])]


def random_groups(model: Model) -> list[str]:
    """The columns whose groups have random effects."""
    return list(dict.fromkeys(name for term in _terms(model) for name in term.get("groups", ())))


def predictors(model: Model) -> list[str]:
    """The columns on the right of the formula, but for those that only name groups."""
    terms = _terms(model)
    kept = [term for term in terms if not term.get("removes")]
    names = [name for term in kept for name in term["columns"] if name not in term.get("groups", ())]
    if any(term.get("dot") for term in terms):
        taken = {name for term in terms for name in term["columns"] if term["text"] == f"- {quoted(name)}"}
        taken |= {*model.pieces["outcome"]["columns"], *_serving_as(model, "exposure", "trials", "absorb")}
        taken |= set(_serving_as(model, "weights", "freq", "cluster", "time")) | set(random_groups(model))
        names += [name for name in model.dataset.as_read.columns if name not in taken]
    return list(dict.fromkeys(names))


def _serving_as(model: Model, *options: str) -> list[str]:
    values = [model.options.get(option) for option in options]
    texts = [text for value in values for text in (value if isinstance(value, list) else [value])]
    return [name for text in texts if isinstance(text, str) for name in columns_in(text, model.dataset.table)]


def inputs(model: Model) -> list[dict[str, Any]]:
    """Each starts at a typical value of the fitted rows: the commonest level, the median, or a typical group."""
    rows, own = model.dataset.cells.loc[model.fit.augment().index], predictors(model)
    absorbed = list(dict.fromkeys(_serving_as(model, "absorb")))
    # The commonest value of each column need not make a combination that has an effect.
    usual = (
        rows.loc[[rows.groupby(absorbed, observed=True)[absorbed[0]].transform("size").idxmax()]] if absorbed else rows
    )
    names = dict.fromkeys([*own, *_serving_as(model, "exposure", "trials", "dispersion"), *absorbed])
    controls = [
        _input(name, rows[name], _is_category(model, name, rows[name]))
        | ({"value": levels_of(usual[name])[0]} if name in absorbed else {})
        for name in names
    ]
    groups = [name for name in random_groups(model) if name not in names]
    return controls + [_input(name, rows[name], True) | {"value": "", "isGroup": True} for name in groups]


def _is_category(model: Model, name: str, values: "pd.Series[Any]") -> bool:
    declared = [*model.options.get("reference", ()), *_serving_as(model, "categorical", "absorb")]
    terms = " ".join([*(term["text"] for term in _terms(model)), model.options.get("dispersion", "")])
    is_wrapped = any(f"{opening}{quoted(name)})" in terms for opening in ("factor(", "C("))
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
    texts = {each["name"]: str(given.get(each["name"], each["value"])) for each in controls}
    typical = _typical_groups(model, {each["name"]: texts[each["name"]] for each in controls if each.get("isGroup")})
    values = {each["name"]: [_value(each, texts[each["name"]])] for each in controls if each["name"] not in typical}
    row = pd.DataFrame(values, index=[1])
    try:
        mean = model.fit.predict_interval(row, random=not typical).iloc[0].tolist()
    except cf.CountfitError as error:
        at_fault = (name for name in row.columns if repr(name) in str(error) or f"({quoted(name)})" in str(error))
        raise Refusal(str(error), next(at_fault, None)) from None
    if not math.isfinite(mean[0]):
        raise Refusal("The data cannot tell what to expect for these values. Keep to those that were fitted.")
    answer = dict(zip(("estimate", "low", "high"), with_interval(mean, is_ratio=False), strict=True))
    try:
        return answer | _chances(model.fit.distribution(row, random=not typical))
    except cf.CountfitError as error:
        return answer | {"refusal": for_the_page(str(error))}


def _typical_groups(model: Model, chosen: Mapping[str, str]) -> list[str]:
    """Those left empty. The library sets all random effects to 0 or none, and takes a misspelt group for a new one."""
    typical = [name for name, text in chosen.items() if not text]
    if 0 < len(typical) < len(chosen):
        raise Refusal("Choose this group too, or make every group a typical one.", typical[0])
    for name, text in chosen.items():
        if text and text not in levels_of(model.dataset.cells[name]):
            raise Refusal("The data have no such group. Leave it empty for a typical one.", name)
    return typical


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


def _chances(distribution: Any) -> dict[str, Any]:
    """Bars for 0, 1, 2 ... events or, where the counts are large, for runs of them. Together they hold every count."""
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
