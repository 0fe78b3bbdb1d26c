"""Whether counts grow in proportion to their exposure, and whether an exposure was forgotten."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from countfit.design.rewrite import rewritten
from countfit.design.rows import POOL, Rows
from countfit.diagnostics.screen import Screen
from countfit.diagnostics.unused import number_columns
from countfit.errors import CountfitError
from countfit.estimation.estimate import estimate
from countfit.estimation.submodels import with_columns
from countfit.findings import Finding
from countfit.formula import operators
from countfit.formula.evaluate import Interpreter
from countfit.formula.tree import Node
from countfit.inference.covariance import with_chosen_covariance
from countfit.inference.wald import wald_columns
from countfit.numerics.arrays import Array
from countfit.numerics.rounding import p_phrase
from countfit.prediction.predict import Target
from countfit.result import Result


@dataclass(frozen=True, repr=False)
class ExposureTest:
    """The coefficient of the log exposure when it is free, tested against 1."""

    estimate: float
    std_error: float
    statistic: float
    p_value: float
    conf_low: float
    conf_high: float

    def __repr__(self) -> str:
        return (
            f"Freed, the log exposure has the coefficient {self.estimate:.3f} (95% interval {self.conf_low:.3f} to "
            f"{self.conf_high:.3f}).\nTest against 1, as rates assume: {p_phrase(self.p_value)}. Twice the "
            f"exposure goes with {2**self.estimate:.2f} times the events."
        )


def exposure_test(fitted: Target) -> ExposureTest:
    result = fitted.result
    if "count" not in fitted.rows.offsets:
        raise CountfitError("This fit has no exposure or offset to test. Fit with exposure=.")
    # The offset stays, so the new coefficient is the distance from 1.
    rows, count = with_columns(
        fitted.rows,
        result.encoding.layouts["count"],
        1,
        lambda part: [np.broadcast_to(part.offsets["count"], len(part))],
    )
    encoding = replace(result.encoding, layouts=result.encoding.layouts | {"count": count})
    fit = estimate(replace(result.spec, start=None), result.family, encoding, rows, 0)
    freed = with_chosen_covariance(fit.result, fit.model)
    gap, variance = freed.coefficients("count")[-1], freed.coefficient_covariance("count")[-1, -1]
    if not math.isfinite(gap):
        raise CountfitError(
            "The exposure cannot be freed: it is the same in every row, or the predictors already determine it. "
            "Take any term for the exposure out of the formula."
        )
    _, error, statistic, p_value, low, high = wald_columns(gap, np.sqrt(variance), freed.test_df, 0.95).tolist()
    return ExposureTest(float(gap + 1), error, statistic, p_value, low + 1, high + 1)


def forgotten_exposure(screen: Screen) -> Iterator[Finding]:
    """An unused column to which the counts are about proportional."""
    result = screen.sample.result
    if result.family.link.name != "log" or result.encoding.formula.parts["count"].offsets or result.is_binary:
        return
    y = screen.sample.rows.y
    logs = {
        name: np.log(np.maximum(values, values[values > 0].min()))
        for name, values in number_columns(screen.sample)
        # A column that is 0 just where the count is follows from the count.
        if values.min() >= 0 and (values[y > 0] > 0).all() and (values == 0).sum() <= (y == 0).sum() / 2
    }
    tests = {name: screen.test([values]) for name, values in logs.items()}
    for name in sorted(
        (name for name in tests if tests[name].is_telling(len(tests))), key=lambda name: -tests[name].statistic
    )[:3]:
        refit = screen.refit([logs[name]])
        power, error = refit.coefficients("count")[-1], np.sqrt(refit.coefficient_covariance("count")[-1, -1])
        is_made_from_counts = refit.variance_ratio < 0.3 * min(result.variance_ratio, 1.0)
        if abs(power - 1) < min(0.25 + 2 * error, 0.6) and not is_made_from_counts:
            yield Finding(
                "exposure_missing",
                "warning",
                f"The counts grow about in proportion to {name}, which the model does not use (twice as much goes with "
                f"{2**power:.1f} times the events). If it is the time or size at risk, the ratios compare sizes "
                f'and not rates. Use exposure="{name}".',
                {"exposure": name},
            )
            return


def offset_not_logged(fitted: Target) -> Iterator[Finding]:
    """An offset with no log in it, never negative, under which the counts grow far too slowly."""
    result = fitted.result
    if result.family.link.name != "log":
        return
    for node in result.encoding.formula.parts["count"].offsets:
        if "log(" not in (name := node.text) and fitted.rows.on_pool(partial(_follows_unlogged, result, node)):
            yield Finding(
                "offset_not_logged",
                "warning",
                f"An offset is on the log scale, but the counts follow {name} itself far better than its exponential, "
                f"so every estimate is probably wrong. Write offset(log({name})), or use exposure=.",
                {"formula": rewritten(result.spec, result.encoding, swap={name: f"log({name})"})},
            )


def _follows_unlogged(result: Result, node: Node, rows: Rows) -> bool:
    rows = rows.sample(POOL)
    offset = operators.numbers(Interpreter(rows.selection, result.encoding.learned, fitting=False).value(node))
    if not np.ndim(offset) or offset.min() < 0 or offset.max() == 0 or not rows.mean_count:
        return False
    others = rows.offsets["count"] - offset

    def loglik(log_exposure: Array) -> float:
        """That of one common rate, per event."""
        below_top = log_exposure - log_exposure.max()
        return rows.average(rows.y * (below_top - np.log(rows.average(np.exp(below_top))))) / rows.mean_count

    return loglik(others + np.log(np.maximum(offset, offset[offset > 0].min()))) > loglik(others + offset) + 0.25
