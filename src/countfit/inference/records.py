"""Single results, which are read by attribute and print readably."""

import math
from dataclasses import dataclass

from countfit.numerics.rounding import number, p_phrase, with_interval


@dataclass(frozen=True, repr=False)
class Test:
    """A test of a smaller model against a larger one. `test` is "chisq", "F", "chibar" or "wald"."""

    __test__ = False

    test: str
    statistic: float
    df: int
    p_value: float
    # The denominator's degrees of freedom, where the p-value comes from an F distribution.
    df_residual: float = math.inf

    @property
    def title(self) -> str:
        return {"F": "F test", "wald": "Wald test"}.get(self.test, "Likelihood-ratio test")

    @property
    def outcome(self) -> str:
        if math.isnan(self.statistic):
            return "not available, as the covariance says too little about these coefficients"
        if math.isfinite(self.df_residual):
            ratio = self.statistic if self.test == "F" else self.statistic / self.df
            return f"F = {number(ratio)} on {self.df:,} and {self.df_residual:,.0f} df, {p_phrase(self.p_value)}"
        edge = " (allowing for the boundary)" if self.test == "chibar" else ""
        return f"chi-squared = {number(self.statistic)} on {self.df:,} df, {p_phrase(self.p_value)}{edge}"

    def __repr__(self) -> str:
        return f"{self.title}: {self.outcome}"


@dataclass(frozen=True, repr=False)
class Contrast:
    """An estimate with its Wald test. For a ratio, `std_error` and `statistic` stay on the log scale."""

    name: str
    estimate: float
    std_error: float
    statistic: float
    p_value: float
    conf_low: float
    conf_high: float
    level: float
    is_ratio: bool = False

    def __repr__(self) -> str:
        estimate, low, high = with_interval([self.estimate, self.conf_low, self.conf_high], is_ratio=self.is_ratio)
        if math.isnan(self.std_error):
            return f"{self.name}: {estimate}, with no interval"
        return f"{self.name}: {estimate} ({100 * self.level:g}% interval {low} to {high}), {p_phrase(self.p_value)}"
