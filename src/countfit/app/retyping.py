"""A column in another type than it was read in."""

from dataclasses import replace
from typing import Any

import pandas as pd

import countfit as cf
from countfit.app.dataset import Conversion, Dataset, literal
from countfit.data.reading.numbers import as_number
from countfit.errors import counted, listed

ALTERNATIVES = {
    "number": ["category"],
    "text": ["category", "number"],
    "category": ["number"],
    "boolean": ["number"],
    "date": ["category"],
    "duration": [],
    "other": [],
}
_MOST_WORDS = 20


def kind_of(values: "pd.Series[Any]") -> str:
    if isinstance(values.dtype, pd.CategoricalDtype):
        return "category"
    if isinstance(values.dtype, pd.StringDtype):
        return "text"
    if values.dtype.kind == "O":
        # Parquet's decimals, and its truth values if some are missing, come as Python's objects.
        return {"boolean": "boolean", "decimal": "number"}.get(pd.api.types.infer_dtype(values), "other")
    kinds = {**dict.fromkeys("fiu", "number"), "M": "date", "m": "duration", "b": "boolean"}
    return kinds.get(values.dtype.kind, "other")


def retyped(dataset: Dataset, name: str, kind: str) -> Dataset:
    if list(dataset.as_read.columns).count(name) != 1:
        raise cf.CountfitError(f"The table must have exactly one column called {name!r}.")
    values, code = dataset.as_read[name], f"data[{literal(name)}]"
    conversions = {other: each for other, each in dataset.conversions.items() if other != name}
    if kind not in (kind_of(values), *ALTERNATIVES[kind_of(values)]):
        raise cf.CountfitError(f"Column {name!r} cannot become {kind!r}.")
    if kind == kind_of(values):
        pass
    elif kind == "category":
        conversions[name] = Conversion(kind, values.astype("category"), f'{code}.astype("category")')
    elif codes := dataset.decisions.get("codes", {}).get(name):
        conversions[name] = Conversion(kind, values.map(codes).astype(float), f"{code}.map({codes!r}).astype(float)")
    else:
        conversions[name] = _as_numbers(dataset, name, values, code)
    return replace(dataset, conversions=conversions)


def _as_numbers(dataset: Dataset, name: str, values: "pd.Series[Any]", code: str) -> Conversion:
    """The reader makes the numbers, with stray words as missing, so that `1.250` and `4,5` mean what the file does."""
    distinct, note = values.dropna().unique().tolist(), ""
    words = [each for each in distinct if isinstance(each, str) and as_number(each) is None]
    quoted = listed([repr(word[:40]) for word in words])
    refusal = cf.CountfitError(f"Column {name!r} cannot be read as numbers{f': it holds {quoted}' * bool(words)}.")
    if words:
        if len(words) > _MOST_WORDS or len(words) == len(distinct):
            raise refusal
        overrides = {**dataset.overrides, "missing": [*dataset.overrides.get("missing", []), *words]}
        note = f"Now missing in {counted(values.isin(words).sum(), 'row')}: {quoted}."
        values, code = dataset.source.read(overrides)[name], f"{dataset.source.code(overrides)}[{literal(name)}]"
        if len(values) != len(dataset.as_read):
            raise refusal
    if kind_of(values) == "number":
        return Conversion("number", values, code, note)
    try:
        return Conversion("number", values.astype(float), f"{code}.astype(float)", note)
    except (TypeError, ValueError):
        raise refusal from None
