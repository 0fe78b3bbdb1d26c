"""Sample size and power for a ratio of two rates, by approach 2 of Zhu and Lakkis (2014)."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from scipy import special

from countfit.design.options import check_positive, check_share
from countfit.errors import CountfitError
from countfit.numerics.arrays import Reals
from countfit.numerics.rounding import number
from countfit.numerics.tails import critical_value
from countfit.present.display import Display
from countfit.rates.shown import Shown

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FEW_EVENTS = 10


@dataclass(frozen=True, repr=False)
class Plan(Shown):
    """`n` subjects at `rate`, against `n_second` at `rate * ratio`."""

    n: float
    rate: float
    ratio: float
    exposure: float
    alpha: float
    theta: float | None
    allocation: float

    @property
    def n_second(self) -> int:
        return math.ceil(round(self.n * self.allocation, 8))

    @property
    def n_total(self) -> float:
        return self.n + self.n_second

    @property
    def power(self) -> float:
        return float(self.power_at(self.n))

    def power_at(self, n: Reals) -> Reals:
        """The power with `n` subjects in the first group, and the second in proportion."""
        return special.ndtr((n / self._variance) ** 0.5 * abs(math.log(self.ratio)) - self._critical)

    def n_for(self, power: float) -> int:
        """The fewest subjects in the first group that give this power."""
        z = self._critical + special.ndtri(power)
        return max(math.ceil(z * z * self._variance / math.log(self.ratio) ** 2 - 1e-9), 1)

    def plot(self, ax: Any = None) -> "Figure":
        """Power against the number of subjects."""
        from countfit.rates.plots import power_curve

        return power_curve(self, ax)

    @property
    def _critical(self) -> float:
        return critical_value(1 - self.alpha, math.inf)

    @property
    def _variance(self) -> float:
        """Of the log ratio, times `n`."""
        extra = 0.0 if self.theta is None else (1 + 1 / self.allocation) / self.theta
        return (1 + 1 / (self.ratio * self.allocation)) / (self.rate * self.exposure) + extra

    def _display(self) -> Display:
        events = [self.n * self.rate * self.exposure, self.n_second * self.rate * self.ratio * self.exposure]
        groups = (
            "in each group" if self.n == self.n_second else f"in the first group and {self.n_second:,} in the second"
        )
        lines = [
            ("Subjects", f"{self.n:,.10g} {groups}, {self.n_total:,.10g} in all"),
            ("Power", f"{self.power:.1%}, in a two-sided test at {self.alpha:g}"),
            ("Rates", f"{self.rate:g} against {self.rate * self.ratio:g}, a ratio of {self.ratio:g}"),
            ("Exposure", f"{self.exposure:g} for each subject"),
            ("Counts", "Poisson" if self.theta is None else f"negative binomial with theta {self.theta:g}"),
            ("Expected events", " and ".join(number(each, 3) for each in events)),
        ]
        notes = []
        if self.theta is None:
            notes.append("If subjects differ in their rates, as people do, the study needs more of them: give theta.")
        if min(events) < _FEW_EVENTS or min(self.n, self.n_second) < _FEW_EVENTS:
            notes.append("With so few events or subjects in a group, the normal approximation is rough.")
        return Display("A study of two rates", lines, [], notes=tuple(notes))


def sample_size(
    rate: float,
    ratio: float,
    exposure: float = 1,
    power: float = 0.8,
    alpha: float = 0.05,
    theta: float | None = None,
    *,
    allocation: float = 1,
) -> Plan:
    """How many subjects tell `rate` from `rate * ratio`, if each is watched for `exposure`.

    `theta` makes the counts negative binomial. The second group is `allocation` times the size of the first.
    """
    plan = _plan(1, rate, ratio, exposure, alpha, theta, allocation)
    if check_share("power", power, 0.8) <= plan.alpha / 2:
        raise CountfitError(f"A power of {power:g} needs no data at an alpha of {alpha:g}. Ask for more, such as 0.8.")
    return replace(plan, n=plan.n_for(power))


def power(
    n: float,
    rate: float,
    ratio: float,
    exposure: float = 1,
    alpha: float = 0.05,
    theta: float | None = None,
    *,
    allocation: float = 1,
) -> Plan:
    """The power of a study with `n` subjects in its first group. It is the inverse of `sample_size`."""
    n = check_positive("n", n)
    return _plan(int(n) if n.is_integer() else n, rate, ratio, exposure, alpha, theta, allocation)


def _plan(n: float, rate: Any, ratio: Any, exposure: Any, alpha: Any, theta: Any, allocation: Any) -> Plan:
    if check_positive("ratio", ratio) == 1:
        raise CountfitError("A ratio of 1 is no difference, and no study can detect it. For a fall of 20%, give 0.8.")
    if check_share("alpha", alpha, 0.05) < 1e-15:
        raise CountfitError(f"alpha must be at least 1e-15, not {alpha!r}.")
    return Plan(
        n,
        check_positive("rate", rate),
        float(ratio),
        check_positive("exposure", exposure),
        float(alpha),
        check_theta(theta),
        check_positive("allocation", allocation),
    )


def check_theta(theta: Any) -> float | None:
    """A fit whose counts vary no more than Poisson counts do reports an infinite theta."""
    return None if theta is None or (isinstance(theta, float) and theta == math.inf) else check_positive("theta", theta)
