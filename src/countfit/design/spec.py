"""What the user asked for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from countfit.design.neighbours import Neighbours
from countfit.families import FAMILIES, build_family
from countfit.families.base import Family
from countfit.families.links import LINKS


class Reference(Enum):
    """A rule that picks a reference level."""

    LARGEST = "the level with the most rows"


LARGEST = Reference.LARGEST


@dataclass(frozen=True)
class ModelSpec:
    formula: str
    family: str = "auto"
    zeros: str | None = None
    link: str | None = None
    exposure: str | None = None
    trials: str | int | None = None
    weights: str | None = None
    freq: str | None = None
    theta: float | None = None
    dispersion: str | None = None
    categorical: tuple[str, ...] = ()
    reference: Mapping[str, Any] = field(default_factory=dict)
    where: str | None = None
    absorb: tuple[str, ...] = ()
    quadrature: int | None = None
    neighbours: Neighbours | None = None
    area: str | None = None
    cov: str | None = None
    cluster: tuple[str, ...] = ()
    time: str | None = None
    lags: int | None = None
    coords: tuple[str, ...] = ()
    cutoff: float | None = None
    replicates: int | None = None
    seed: int | None = None
    start: Mapping[str, Mapping[str, float]] | None = None
    threads: int | None = None
    progress: bool | None = None

    @property
    def is_auto(self) -> bool:
        return self.family == "auto"

    @property
    def first_family(self) -> Family:
        """The named family or, where it is to be chosen, the simplest that the other options allow."""
        if not self.is_auto:
            return FAMILIES[self.family]
        if self.trials is not None or (self.link is not None and LINKS[self.link].is_bounded):
            return FAMILIES["binomial" if self.dispersion is None else "betabinomial"]
        return FAMILIES["poisson" if self.dispersion is None and self.theta is None else "negbin"]

    @property
    def options(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        given = {name: value for name, value in vars(self).items() if name != "formula"}
        is_default = {
            name: value is None or (isinstance(value, tuple | dict) and not value) for name, value in given.items()
        }
        return {
            name: value
            for name, value in given.items()
            if not is_default[name] and not (name == "family" and self.is_auto)
        }

    def build_family(self) -> Family:
        return build_family(self.first_family.name, self.link, self.zeros)
