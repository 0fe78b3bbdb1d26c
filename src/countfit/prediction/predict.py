"""Expected counts and linear predictors, for the fitted rows or for new ones."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from countfit.data.table import Selection
from countfit.design.design import Design
from countfit.design.encode import FittedData, encode_new
from countfit.design.rows import Rows
from countfit.families.base import FAR, Family, Predictors
from countfit.findings import Finding
from countfit.numerics.arrays import Array, Reals
from countfit.result import Result
from countfit.structures.plain import Block, Model

# Rows at a limit are computed at a predictor of FAR, and anything this near the limit is reported as it.
_NEGLIGIBLE = float(np.exp(-0.8 * FAR))


def at_limit(values: Reals) -> Reals:
    """0 for a mean or probability that only stands in for 0, and likewise infinity."""
    return np.where(values < _NEGLIGIBLE, 0.0, np.where(values > 1 / _NEGLIGIBLE, np.inf, values))


def _link(family: Family, predictors: Predictors, block: Block) -> Reals:
    sides = block.sides.get("count", 0)
    return np.where(sides == 0, predictors.count, sides * np.inf)


def _response(family: Family, predictors: Predictors, block: Block) -> Reals:
    mean = family.moments(predictors)[0]
    return at_limit(mean) if block.sides else mean


PREDICTION_TYPES: dict[str, Callable[[Family, Predictors, Block], Reals]] = {
    "response": _response,
    "link": _link,
    "count": _response,
}


@dataclass(frozen=True)
class Prediction:
    values: Array
    findings: tuple[Finding, ...] = ()


def predict(result: Result, data: FittedData, new: Selection | None, kind: str) -> Prediction:
    rows = data.rows
    if new is not None:
        return predict_new(result, new, kind, rows.threads)
    if len(rows) == len(data.filtered):
        return Prediction(predict_fitted(result, rows, kind))
    # Nobody asked for the rows that the fit left out, so one that cannot be predicted is just NaN.
    return predict_new(result, data.filtered, kind, rows.threads, strict=False)


def predict_fitted(result: Result, rows: Rows, kind: str) -> Array:
    model = result.model_on(rows)
    predictors_of = model.at(result.parameters)
    return model.per_row(lambda block: PREDICTION_TYPES[kind](result.family, predictors_of(block), block))


def predict_new(result: Result, selection: Selection, kind: str, threads: int, *, strict: bool = True) -> Prediction:
    """One value for each row of `selection`: NaN where an input is missing or the data do not determine it."""
    rows, usable = encode_new(result.encoding, result.family, selection, threads, strict=strict)
    values = np.empty(0)
    findings: tuple[Finding, ...] = ()
    if len(rows):
        values = predict_fitted(result, rows, kind)
        if result.family.link.positive and kind != "link" and (negative := np.isnan(values)).any():
            findings = (_negative_mean(rows.selection, negative, result.family),)
        if (unknown := undetermined(result.model_on(rows))) is not None:
            values[unknown] = np.nan
            findings = (*findings, _undetermined_finding(rows.selection, unknown))
    if usable is not None:
        values, known = np.full(len(selection), np.nan), values
        values[usable] = known
    return Prediction(values, findings if strict else ())


def undetermined(model: Model) -> Array | None:
    """The rows whose predictor depends on a coefficient that the data could not identify, if there are any."""
    design = model.designs["count"]
    if not design.coordinates.nulls:
        return None
    slots = _null_probe(design)

    def of_block(block: Block) -> Reals:
        return (np.abs(block.matrices["count"].times(slots)) > 1e-5) & (block.sides.get("count", 0) == 0)

    unknown = model.per_row(of_block)
    return unknown if unknown.any() else None


def _null_probe(design: Design) -> Array:
    """One mix of all null vectors, with weights so unrelated that no row cancels between them."""
    coordinates = design.coordinates
    weights = np.random.default_rng(0).uniform(1.0, 2.0, len(coordinates.nulls))
    nulls = [null / (np.abs(null) * coordinates.column_reach).max() for null in coordinates.nulls.values()]
    return design.column_slots(weights @ np.array(nulls))


def _undetermined_finding(selection: Selection, unknown: Array) -> Finding:
    return Finding(
        "collinear",
        "warning",
        "The prediction is NaN where it needs a combination of values that the fitted rows never show, in "
        f"{selection.cite(unknown)}",
    )


def _negative_mean(selection: Selection, negative: Array, family: Family) -> Finding:
    return Finding(
        "boundary",
        "warning",
        f"The prediction is NaN where the {family.link.name} link leaves the range of possible means, in "
        f"{selection.cite(negative)}",
    )
