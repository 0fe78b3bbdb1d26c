"""A row-wise function of several named predictors, with its first two derivatives."""

from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from countfit.numerics.arrays import Reals

# How many derivatives a caller needs.
Order: TypeAlias = Literal[0, 1, 2]


@dataclass(slots=True)
class Derivatives:
    """`score` holds first derivatives and `curvature` the negated second ones; an absent key is zero.

    A curvature's key lists its two predictors in alphabetical order.
    """

    value: Reals
    score: dict[str, Reals] = field(default_factory=dict)
    curvature: dict[tuple[str, str], Reals] = field(default_factory=dict)

    def __add__(self, other: "Derivatives") -> "Derivatives":
        return Derivatives(
            self.value + other.value,
            _merged(self.score, other.score),
            _merged(self.curvature, other.curvature),
        )

    def through(self, name: str, slope: Reals, bend: Reals) -> "Derivatives":
        """The chain rule, where predictor `name` is itself a function with these two derivatives."""
        if name not in self.score:
            return self
        curvature = {
            pair: values * slope ** pair.count(name) if name in pair else values
            for pair, values in self.curvature.items()
        }
        if (name, name) in curvature:
            curvature[name, name] = curvature[name, name] - self.score[name] * bend
        return Derivatives(self.value, {**self.score, name: self.score[name] * slope}, curvature)


def _merged(left: dict[Any, Reals], right: dict[Any, Reals]) -> dict[Any, Reals]:
    return left | {key: left[key] + values if key in left else values for key, values in right.items()}
