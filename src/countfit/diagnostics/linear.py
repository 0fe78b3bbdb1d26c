"""Least squares on a fit's own rows and columns, to show what the count model does differently."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from countfit.data.columns import Factor
from countfit.errors import CountfitError
from countfit.estimation.identify import basis_on
from countfit.families.poisson import Poisson
from countfit.formula import operators
from countfit.formula.tree import names_in
from countfit.inference.margins import exposures
from countfit.inference.tidy import tidy
from countfit.inference.wald import COLUMNS, wald_columns
from countfit.numerics.arrays import Array
from countfit.numerics.linalg import inverse
from countfit.prediction.predict import Target, at_limit
from countfit.structures.plain import Model

MODELS = ("linear", "log_linear", "count")


@dataclass(frozen=True)
class Along:
    """A column to draw the models along."""

    name: str
    # NumPy's letter for its type.
    kind: str
    # For each fitted row. Dates count days.
    values: Array
    sizes: Array
    weight: Array
    # Whether it is the only predictor, so that each model is a curve.
    is_alone: bool


@dataclass(frozen=True)
class Linear:
    # As in `tidy`, for each of MODELS.
    estimates: pd.DataFrame
    # A row for each of MODELS, and one for what was observed.
    statistics: pd.DataFrame
    # For each fitted row: its count, and what each of MODELS expects.
    expected: pd.DataFrame
    # Whether the linear models are of rates.
    has_sizes: bool
    along: Along | None


def versus_linear(fitted: Target, level: float, against: Any) -> Linear:
    result, rows = fitted.result, fitted.rows
    rows.require_in_memory("versus_linear()")
    if result.effects is not None:
        raise CountfitError("Least squares here has no absorbed or random effects. Write them as factor(column).")
    has_offset = "count" in rows.offsets
    if has_offset and result.family.link.name != "log":
        raise CountfitError("An offset under this link has no counterpart in least squares. Fit without it.")
    y, ones = rows.y.astype(float), np.ones(len(rows))
    has_sizes = has_offset or result.family.is_bounded
    sizes, weight = ones * (exposures(result, rows) if has_sizes else 1.0), ones if rows.weight is None else rows.weight
    along = None if against is None else _along(fitted, against, sizes, weight)
    # The family is never asked anything. A hurdle's own columns would be those that its positive counts identify.
    model = Model.build(Poisson(), rows, result.encoding.layouts)
    if model.size:
        model = model.with_coordinates({"count": basis_on(model, "count", lambda block: 1.0)})
    if not 0 < model.size < rows.nobs:
        raise CountfitError("Least squares needs a coefficient, and more rows than coefficients. Change the formula.")

    # The residual variances are for a row of average weight.
    own_weight = weight.sum() / rows.nobs
    straight, rates, variance = _least_squares(model, y / sizes, weight * sizes / own_weight, level)
    logged, logs, log_variance = _least_squares(model, np.log((y + 1) / sizes), weight / own_weight, level)
    means, variances = fitted.per_row(lambda block, given: np.array(result.family.moments(given)))
    medians = sizes * np.exp(logs)
    models = [
        (sizes * rates, sizes * variance),
        (medians - 1, medians**2 * np.exp(log_variance) * np.expm1(log_variance)),
        (at_limit(means), variances * (1.0 if result.family.has_likelihood else result.variance_ratio)),
        (y, (y - means) ** 2 * result.nobs / max(result.df_residual, 1)),
    ]
    is_high = means > np.average(means, weights=weight) * (1 + 1e-9)
    lines = [
        {
            "n_negative": round(np.sum((mean < -1e-9 * y.max()) * (1 if rows.freq is None else rows.freq))),
            "lowest": mean.min(),
            "average": np.average(mean, weights=weight),
            "highest": mean.max(),
        }
        | {
            name: np.sqrt(np.average(spread[half], weights=weight[half])) if half.any() else np.nan
            for name, half in (("sd_low", ~is_high), ("sd_high", is_high))
        }
        for mean, spread in models
    ]
    own = tidy(result, False, level, None)
    tables = [straight, logged, own[own["part"] == "count"].drop(columns="part")]
    return Linear(
        pd.concat([each.assign(model=name) for name, each in zip(MODELS, tables, strict=True)], ignore_index=True),
        pd.DataFrame(lines, index=[*MODELS, "observed"]),
        pd.DataFrame(np.column_stack([mean for mean, _ in models]), rows.selection.index, [*MODELS, "observed"]),
        has_sizes,
        along,
    )


def _along(fitted: Target, name: Any, sizes: Array, weight: Array) -> Along:
    column = fitted.rows.selection.column(name) if isinstance(name, str) else None
    if column is None or isinstance(column, Factor) or not np.isfinite(values := operators.numbers(column)).any():
        raise CountfitError(
            'against must name one column of numbers or dates. For a category, use plot("effect") or cf.describe.'
        )
    parts, variables = fitted.result.encoding.formula.parts, fitted.result.encoding.variables
    # The count part's offsets are divided out with the sizes, and another part's are not.
    nodes = [each.node for each in variables.values()]
    nodes += [node for key, part in parts.items() if key != "count" for node in part.offsets]
    is_alone = {read.name for node in nodes for read in names_in(node)} <= {name}
    return Along(name, column.dtype.kind, values, sizes, weight, is_alone)


def _least_squares(model: Model, outcome: Array, weight: Array, level: float) -> tuple[pd.DataFrame, Array, float]:
    """The coefficients with their usual errors, the fitted values and the residual variance."""
    design, df = model.designs["count"], model.rows.nobs - model.size
    bread = inverse(model.gram("count", lambda block: weight[block.span])[0])
    point = bread @ model.total(lambda block: model.summed(block, {"count": weight[block.span] * outcome[block.span]}))
    slots = design.slots(point)
    values = model.per_row(lambda block: block.matrices["count"].times(slots))
    variance, raw = weight @ (outcome - values) ** 2 / df, design.coordinates.raw
    numbers = wald_columns(raw(point), np.sqrt(variance * raw(raw(bread).T).diagonal()), df, level)
    numbers[:, list(design.coordinates.nulls)] = np.nan
    columns = {"term": design.matrix.layout.names, **dict(zip(COLUMNS, numbers, strict=True))}
    return pd.DataFrame(columns), values, variance
