"""Everything a fit has learned, and none of its rows."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from countfit.design.coordinates import Coordinates
from countfit.design.encoding import Encoding
from countfit.design.rows import Rows
from countfit.design.spec import ModelSpec
from countfit.errors import CountfitError
from countfit.families.base import Family
from countfit.findings import Finding
from countfit.numerics.arrays import Array
from countfit.structures.effects import Effects
from countfit.structures.plain import Model


@dataclass(frozen=True)
class Part:
    """One linear predictor's share of a result."""

    names: tuple[str, ...]
    coordinates: Coordinates
    # Where its parameters lie among all of them.
    place: slice
    # By column, each coefficient that is no ordinary number: -inf, inf or NaN.
    irregular: dict[int, float]

    @property
    def n_identified(self) -> int:
        """Infinite coefficients count, as the data do say what they are."""
        return len(self.names) - self.coordinates.n_aliased


@dataclass(frozen=True)
class Robustness:
    """A covariance that does not rest on the family's variance."""

    # "HC3", "cluster", "HAC", "bootstrap" and so on, and the same in a phrase for readers.
    kind: str
    description: str
    # The covariance that the family itself gave.
    displaced: Array
    # Whether it lets rows depend on each other.
    allows_dependence: bool = False


@dataclass(frozen=True)
class Result:
    spec: ModelSpec
    encoding: Encoding
    family: Family
    parts: dict[str, Part]
    parameters: Array
    covariance: Array
    # The degrees of freedom of Wald tests; infinite for the normal distribution.
    test_df: float
    nobs: int
    n_dropped: int
    # Pearson's statistic, and the residual degrees of freedom of the rows that are not at a limit.
    pearson: float
    pearson_df: int
    converged: bool
    findings: tuple[Finding, ...] = ()
    robustness: Robustness | None = None
    # The mean of `weights`, which scales Pearson's statistic and says nothing about how the counts vary.
    mean_weight: float = 1.0
    has_whole_counts: bool = True
    largest_count: float = math.inf
    effects: Effects | None = None

    def with_findings(self, *findings: Finding) -> "Result":
        return replace(self, findings=(*self.findings, *findings)) if findings else self

    def model_on(self, rows: Rows, *, following: bool = False) -> Model:
        """Given the estimated effects of any groups. For `following`, see `Effects.attached`."""
        if self.effects is not None:
            count = self.parts["count"]
            centred = count.coordinates.centred(self.parameters[count.place])
            rows = self.effects.attached(self.encoding, rows, centred, following=following)
        coordinates = {name: part.coordinates for name, part in self.parts.items()}
        return Model.build(self.family, rows, self.encoding.layouts, coordinates)

    def using(self, random: Any, choices: tuple[Any, ...] = (True, False)) -> "Result":
        """With the random effects at their estimates (True), at 0 (False), or averaged over ("average")."""
        if not isinstance(random, bool | str) or random not in choices:
            raise CountfitError(f"random must be {' or '.join(map(repr, choices))}, not {random!r}.")
        if random is True:
            return self
        if self.effects is None or not self.effects.are_random:
            raise CountfitError("random= says what to do with random effects, and this fit has none. Leave it out.")
        return replace(self, effects=replace(self.effects, use="averaged" if random else "zero"))

    @property
    def level_variance(self) -> float:
        """What the effects of groups add to the variance of the log of any average count."""
        if self.effects is None or (self.effects.are_random and self.effects.use != "averaged"):
            return 0.0
        return self.effects.level_variance * (1.0 if self.effects.are_random else self.effect_scale)

    @property
    def effect_scale(self) -> float:
        """What the model's variance of an absorbed effect is multiplied by."""
        return self.scale if self.robustness is None else self.pearson_dispersion or 1.0

    @property
    def has_constant_dispersion(self) -> bool:
        return "dispersion" not in self.parts or self.encoding.layouts["dispersion"].is_constant

    @property
    def is_glm(self) -> bool:
        return self.family.is_glm and self.has_constant_dispersion and not self.encoding.formula.is_mixed

    @property
    def df_residual(self) -> int:
        """As in R, a GLM's theta costs no degree of freedom."""
        has_free_theta = self.is_glm and "dispersion" in self.parts
        return self.nobs - self.n_parameters + (self.parts["dispersion"].n_identified if has_free_theta else 0)

    @property
    def pearson_dispersion(self) -> float | None:
        return self.pearson / self.pearson_df if self.pearson_df > 0 else None

    @property
    def variance_ratio(self) -> float:
        """How much the counts vary, as a multiple of the family's variance. 1 if that cannot be told."""
        return 1.0 if self.pearson_dispersion is None else self.pearson_dispersion / self.mean_weight

    @property
    def is_binary(self) -> bool:
        """A yes-or-no outcome under a family for counts, as for risk ratios."""
        return self.largest_count == 1 and self.has_whole_counts and not self.family.is_bounded

    @property
    def scale(self) -> float:
        """What a quasi family multiplies its variance by."""
        return 1.0 if self.family.has_likelihood else self.pearson_dispersion or math.nan

    @property
    def inverse_information(self) -> Array:
        return (self.covariance if self.robustness is None else self.robustness.displaced) / self.scale

    @property
    def is_regular(self) -> bool:
        """Whether every coefficient is an ordinary number."""
        return not any(part.irregular or part.coordinates.directions for part in self.parts.values())

    @cached_property
    def n_parameters(self) -> int:
        return sum(part.n_identified for part in self.parts.values()) + (
            self.effects.n_parameters if self.effects else 0
        )

    def coefficients(self, name: str) -> Array:
        part = self.parts[name]
        raw = part.coordinates.raw(self.parameters[part.place])
        for column, value in part.irregular.items():
            raw[column] = value
        return raw

    def coefficient_covariance(self, name: str) -> Array:
        part = self.parts[name]
        raw = part.coordinates.raw(part.coordinates.raw(self.covariance[part.place, part.place]).T)
        for column in part.irregular:
            raw[column, :] = raw[:, column] = np.nan
        return raw
