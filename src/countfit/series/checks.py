"""Whether a fitted series is stable, and whether its residuals still remember the past."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from countfit.findings import Finding
from countfit.numerics.arrays import Array
from countfit.numerics.rounding import p_phrase
from countfit.prediction.predict import Target
from countfit.prediction.residuals import residuals
from countfit.result import Result
from countfit.series.dynamics import Dynamics
from countfit.series.recursion import is_stable

_MOST_LAGS = 400


def past_weights(result: Result, dynamics: Dynamics) -> Array:
    """The coefficients of the past counts and then of the past means, which are the last. One that is not finite
    passes nothing on: it is absent, or it makes a mean 0.
    """
    weights = result.coefficients("count")
    weights = weights[len(weights) - len(dynamics.past_counts) - len(dynamics.past_means) :]
    return np.where(np.isfinite(weights), weights, 0.0)


def explosive(result: Result, dynamics: Dynamics) -> Iterator[Finding]:
    """For large counts log(y + 1) follows the log mean, so the two kinds of lag add up to one autoregression."""
    weights = past_weights(result, dynamics)
    if not is_stable(dynamics.past_counts + dynamics.past_means, weights):
        total = weights.sum()
        evidence = f"add up to {total:.3f}, which is not below 1" if total >= 1 else "make swings that grow"
        yield Finding(
            "explosive",
            "warning",
            f"The coefficients of the past {evidence}. A shock to large counts would never fade, so forecasts beyond "
            "a few periods may run away, and tests of those coefficients do not hold. If the series has a trend or "
            "a break, add it as a term.",
        )


def usual_lags(dynamics: Dynamics, n_periods: int) -> int:
    """Enough to see a yearly cycle in months, and to leave the test some degrees of freedom."""
    wanted = max(24, len(dynamics.past_counts + dynamics.past_means) + 12, *(int(each) + 2 for each in dynamics.season))
    return max(min(wanted, n_periods // 4, _MOST_LAGS), 1)


def autocorrelation(fitted: Target, dynamics: Dynamics, lags: int) -> pd.DataFrame:
    pearson = residuals(fitted, "pearson", np.random.default_rng(0))
    n, lag = len(pearson), np.arange(1, lags + 1)
    power = np.abs(np.fft.rfft(pearson - pearson.mean(), size := 1 << (n + lags).bit_length())) ** 2
    products = np.fft.irfft(power, size)
    # The residuals of a perfect fit are rounding errors, whose pattern means nothing.
    correlation = products[1 : lags + 1] / products[0] if products[0] > 1e-12 * n else np.zeros(lags)
    statistic = n * (n + 2) * np.cumsum(correlation**2 / (n - lag))
    df = lag - len(dynamics.past_counts + dynamics.past_means)
    p_values = np.where(df > 0, special.chdtrc(np.maximum(df, 1), statistic), np.nan)
    limit = -special.ndtri(0.025) / np.sqrt(n)
    return pd.DataFrame(
        {"lag": lag, "correlation": correlation, "limit": limit, "statistic": statistic, "p_value": p_values}
    )


def autocorrelated(fitted: Target, dynamics: Dynamics) -> Iterator[Finding]:
    table = autocorrelation(fitted, dynamics, usual_lags(dynamics, len(fitted.rows)))
    sizes, p_value = table["correlation"].abs().to_numpy(), table["p_value"].iloc[-1]
    if p_value < 0.01 and sizes.max() > 0.05:
        lag = int(sizes.argmax()) + 1
        is_new = lag not in dynamics.past_counts
        yield Finding(
            "autocorrelation",
            "warning",
            f"The residuals still depend on the past, most at lag {lag} (correlation "
            f"{table['correlation'][lag - 1]:.2f}; Ljung-Box test of {len(table)} lags, {p_phrase(p_value)}), so the "
            f"intervals may be too narrow. Add {f'{lag} to past_counts, ' if is_new else ''}"
            "a season or a trend, or a longer memory with past_means.",
            {"past_counts": sorted([*dynamics.past_counts, lag])} if is_new else {},
        )


def without_quasi(finding: Finding) -> Finding:
    """A forecast needs a distribution, so a series has no quasi family to advise."""
    return replace(finding, message=finding.message.replace(' or family="quasipoisson"', ""))


def without_zero_part(finding: Finding) -> Finding:
    """Nor has it a zero part."""
    evidence = finding.message.partition(". ")[0]
    advice = 'Use family="negbin" if it is not that yet, or add a term for the periods that can have no events.'
    return replace(finding, message=f"{evidence}, so forecasts misjudge the chance of none. {advice}", remedy={})
