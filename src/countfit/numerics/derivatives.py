"""A row-wise function of several named predictors, with its first two derivatives and their chain rules."""

from collections.abc import Callable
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
            self.value + other.value, _merged(self.score, other.score), _merged(self.curvature, other.curvature)
        )

    def mapped(self, function: Callable[[Reals], Reals]) -> "Derivatives":
        """A linear function, such as a rearrangement of the rows, applied to every entry."""
        return Derivatives(
            function(self.value),
            {name: function(values) for name, values in self.score.items()},
            {pair: function(values) for pair, values in self.curvature.items()},
        )

    def inside(self, value: Reals, slope: Reals, bend: Reals) -> "Derivatives":
        """f of this function, given f and its two derivatives at `self.value`."""
        score = self.score
        bent = {name: bend * values for name, values in score.items()} if self.curvature else {}
        return Derivatives(
            value,
            {name: slope * values for name, values in score.items()},
            {(a, b): slope * values - bent[a] * score[b] for (a, b), values in self.curvature.items()},
        )

    def through(self, name: str, slope: Reals, bend: Reals) -> "Derivatives":
        """The same function, where predictor `name` is itself a function with these two derivatives."""
        if name not in self.score:
            return self
        curvature = {
            pair: values * slope ** pair.count(name) if name in pair else values
            for pair, values in self.curvature.items()
        }
        if (name, name) in curvature:
            curvature[name, name] = curvature[name, name] - self.score[name] * bend
        return Derivatives(self.value, {**self.score, name: self.score[name] * slope}, curvature)

    def shifted(self, name: str, other: str, times: float) -> "Derivatives":
        """The same function of two predictors, where `name` stood for `name + times * other`."""
        score, curvature = dict(self.score), dict(self.curvature)
        if score:
            score[other] = score[other] + times * score[name]
        if curvature:
            both = (min(name, other), max(name, other))
            curvature[both] = self.curvature[both] + times * curvature[name, name]
            curvature[other, other] = curvature[other, other] + times * (self.curvature[both] + curvature[both])
        return Derivatives(self.value, score, curvature)


def _merged(left: dict[Any, Reals], right: dict[Any, Reals]) -> dict[Any, Reals]:
    return left | {key: left[key] + values if key in left else values for key, values in right.items()}
