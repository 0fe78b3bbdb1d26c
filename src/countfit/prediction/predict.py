"""Predictions for the fitted rows or for new ones: one value, or the predictors themselves, for each row."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from countfit.data.passes import usable_cores
from countfit.data.table import Selection
from countfit.design.design import Design
from countfit.design.encode import FittedData, encode_new
from countfit.design.rows import POOL, Rows, spread_positions
from countfit.errors import CountfitError
from countfit.families.base import Family
from countfit.families.inputs import FAR, MAX_LOG_MEAN, Predictors
from countfit.findings import Finding
from countfit.numerics.arrays import Array, Reals
from countfit.result import Result
from countfit.structures.plain import Block, Model, Total

# Rows at a limit are computed at a predictor of FAR, and anything beyond this is reported as the limit.
_BEYOND = 0.8 * FAR

Quantity = Callable[[Family, Predictors], Reals]

PREDICTION_TYPES: dict[str, Quantity] = {
    "response": lambda family, predictors: family.moments(predictors)[0],
    "link": lambda family, predictors: predictors.count,
    "count": lambda family, predictors: family.untreated.moments(predictors)[0],
    "zero": lambda family, predictors: family.zero_probability(predictors),
}


def at_limit(values: Reals) -> Reals:
    """0 for a mean or probability that only stands in for 0, and likewise infinity."""
    return np.where(values < np.exp(-_BEYOND), 0.0, np.where(values > np.exp(_BEYOND), np.inf, values))


def uncapped(means: Reals) -> Reals:
    """Means are not computed beyond a cap, which must not be passed off as a value."""
    return np.where(means < np.exp(MAX_LOG_MEAN - 1), means, means * np.inf)


@dataclass(frozen=True)
class Target:
    """Rows to predict: those that can be, and unless that is all of them, a mask of which they are."""

    result: Result
    rows: Rows
    usable: Array | None = None
    # All the rows that were asked for.
    asked: Selection | None = None
    # Whether random effects follow the coefficients, as they must for a row's own uncertainty.
    following: bool = False

    @classmethod
    def on_new(cls, result: Result, new: Selection, *, strict: bool = True) -> "Target":
        threads = result.spec.threads or usable_cores()
        with_groups = result.effects is None or result.effects.use == "estimated"
        return cls(
            result,
            *encode_new(result.encoding, result.family, new, threads, strict=strict, with_groups=with_groups),
            new,
        )

    @classmethod
    def on_filtered(cls, result: Result, data: FittedData) -> "Target":
        """Nobody asked for the rows that the fit left out, so one that cannot be predicted is just NaN."""
        if len(data.rows) == len(data.filtered):
            return cls(result, data.rows, None, data.filtered)
        return cls.on_new(result, data.filtered, strict=False)

    @cached_property
    def model(self) -> Model:
        return self.result.model_on(self.rows, following=self.following)

    def predictor_covariance(self) -> Callable[[Block, str, str], Array]:
        """That of two parts' predictors in each row of a block."""
        result, own = self.result, None
        if result.effects is not None and result.effects.use == "estimated":
            own = result.effects.row_variances(result.encoding, self.rows) * (
                1.0 if result.effects.are_random else result.effect_scale
            )
        return self.model.quadratic(result.covariance, own)

    def over(self, function: Callable[["Target"], Total], columns: Collection[str] = ()) -> Total:
        """`function` of these rows in memory or, where they are streamed, its sum over their parts."""
        if not self.rows.is_streamed:
            return function(self)
        return self.rows.over(lambda part: function(Target(self.result, part)), None, columns)

    def on_pool(self, function: Callable[["Target"], Total], columns: Collection[str] = ()) -> Total:
        """For work that looks only at a `sample`, which is then the same whether or not the rows are streamed."""
        if not self.rows.is_streamed:
            return function(self)
        return self.rows.on_pool(lambda pool: function(Target(self.result, pool)), columns)

    def sample(self, most: int) -> "Target":
        """Up to about `most` rows in memory that stand for all of them, with any `freq` written out as repeats."""
        rows = self.rows
        if rows.freq is None:
            return self if len(rows) <= most else Target(self.result, rows.sample(most))
        rows = rows.sample(max(most, POOL))
        positions = np.arange(rows.nobs) if rows.nobs <= most else spread_positions(rows.nobs, most)
        taken = rows.take(np.searchsorted(np.cumsum(rows.freq), positions, side="right"))  # type: ignore[arg-type]
        assert taken.weight is not None
        weight = None if self.result.spec.weights is None else taken.weight / taken.freq
        return Target(self.result, replace(taken, freq=None, weight=weight))

    def per_row(self, function: Callable[[Block, Predictors], Reals]) -> Array:
        """`function` for each usable row, along the last axis."""
        predictors_of = self.model.at(self.result.parameters)
        return self.model.per_row(lambda block: function(block, predictors_of(block)))

    def total(self, function: Callable[[Block, Predictors], Total]) -> Total:
        predictors_of = self.model.at(self.result.parameters)
        return self.model.total(lambda block: function(block, predictors_of(block)))

    def spread(self, values: Array) -> Array:
        """Values of the usable rows among NaN for the others."""
        if self.usable is None:
            return values
        everything = np.full((*values.shape[:-1], len(self.usable)), np.nan)
        everything[..., self.usable] = values
        return everything

    def undetermined(self, quantity: Quantity) -> Array | None:
        """The rows, if any, where a quantity depends on a coefficient that the data could not identify."""
        designs = self.model.designs
        probes = {part: _null_probe(design) for part, design in designs.items() if design.coordinates.nulls}
        if not probes:
            return None

        def of_block(block: Block, predictors: Predictors) -> Reals:
            moved = {}
            for part, slots in probes.items():
                is_open = (np.abs(block.matrices[part].times(slots)) > 1e-5) & (block.sides.get(part, 0) == 0)
                is_open &= predictors.count > -np.inf
                if np.any(is_open):
                    moved[part] = getattr(predictors, part) + 0.5 * is_open
            if not moved:
                return False
            # A level with only zeros has no count coefficient in a hurdle model, yet its mean is 0 regardless.
            before, after = (quantity(self.result.family, each) for each in (predictors, replace(predictors, **moved)))
            return ~(np.abs(after - before) <= np.exp(-_BEYOND) + 1e-12 * np.abs(before))

        unknown = self.per_row(of_block)
        return unknown if unknown.any() else None

    def predict(self, kind: str) -> tuple[Array, list[Finding]]:
        """NaN where an input is missing or the data do not determine the value, with findings that say so."""
        family, quantity = self.result.family, PREDICTION_TYPES[kind]
        if kind == "zero" and "zero" not in family.parts:
            raise CountfitError(
                'type="zero" needs a model with a zero part. For the chance of a zero, use distribution().pmf(0).'
            )
        if not len(self.rows):
            return self.spread(np.empty(0)), []

        def of_block(block: Block, predictors: Predictors) -> Reals:
            values = block.filled(quantity(family, predictors))
            if not block.sides or (kind == "link" and family.link.positive):
                return values if kind == "link" else uncapped(values)
            return np.where(np.abs(values) > _BEYOND, values * np.inf, values) if kind == "link" else at_limit(values)

        values = self.per_row(of_block)
        findings = [] if self.asked is None else self.asked.table.findings(self.result.encoding.formula.inputs)
        if family.link.positive and (negative := np.isnan(values)).any():
            where = f"the {family.link.name} link leaves the range of possible means"
            findings.append(Finding("boundary", "warning", self._is_nan(where, negative)))
        if self.model.rows.shift is not None and (unlinked := np.isnan(self.model.rows.shift)).any():
            findings.append(
                Finding("collinear", "warning", self._is_nan("no fitted rows link the row's groups", unlinked))
            )
        if (unknown := self.undetermined(quantity)) is not None:
            values[unknown] = np.nan
            where = "it needs a combination of values that the fitted rows never show"
            findings.append(Finding("collinear", "warning", self._is_nan(where, unknown)))
        return self.spread(values), findings

    def _is_nan(self, where: str, rows: Array) -> str:
        return f"The prediction is NaN where {where}, in {self.rows.selection.cite(rows)}"


def _null_probe(design: Design) -> Array:
    """One mix of all null vectors, with weights so unrelated that no row cancels between them."""
    coordinates = design.coordinates
    weights = np.random.default_rng(0).uniform(1.0, 2.0, len(coordinates.nulls))
    nulls = [null / (np.abs(null) * coordinates.column_reach).max() for null in coordinates.nulls.values()]
    return design.column_slots(weights @ np.array(nulls))
