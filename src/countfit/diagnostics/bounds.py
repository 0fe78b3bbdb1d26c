"""Counts that stop at a limit, and fitted means that know none."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from countfit.diagnostics.unused import number_columns
from countfit.findings import Finding
from countfit.numerics.arrays import Reals
from countfit.numerics.rounding import number
from countfit.prediction.distribution import tails, with_stand_in
from countfit.prediction.predict import Target

# With this many rows expected above a limit, the chance of seeing none is 1 in 700.
_TELLING = 6.5
_SAMPLE = 5_000


def bounded(fitted: Target) -> Iterator[Finding]:
    result, rows = fitted.result, fitted.rows
    if (
        result.family.is_bounded
        or result.encoding.formula.absorbs
        or not result.has_whole_counts
        or result.largest_count < 2
    ):
        return
    # A limit looks like underdispersion, which must not explain it away.
    is_narrow = not result.family.has_likelihood and result.variance_ratio < 1
    sample = (fitted if is_narrow else with_stand_in(fitted)).sample(_SAMPLE)

    def expected_above(limits: Reals, sample: Target = sample) -> float:
        limits = np.broadcast_to(limits, len(sample.rows))
        return float(
            sample.per_row(lambda block, given: tails(sample.result.family, limits[block.span], given)[1]).mean()
            * result.nobs
        )

    top = result.largest_count
    at_top, below_top = (
        np.sum((rows.y == count) * (1 if rows.freq is None else rows.freq)) for count in (top, top - 1)
    )
    for name, limits in number_columns(sample, also=[result.spec.exposure]):
        y = sample.rows.y
        if not (limits >= y).all() or (limits != np.rint(limits)).any() or not y.any():
            continue
        # A column that nearly always equals the count is a copy of it.
        is_limit = 0.005 < np.mean((y == limits)[y > 0]) < 0.9
        if (
            is_limit
            and (rows.selection.column(name) >= rows.y).all()
            and (expected := expected_above(limits)) > _TELLING
        ):
            yield _finding(fitted, f"No count exceeds its row's {name}", expected, name, is_sure=True)
            return
    if at_top >= max(3, 0.002 * result.nobs) and (expected := expected_above(top)) > _TELLING:
        is_sure = not is_narrow or (
            at_top**2 > _TELLING * below_top and expected_above(top, with_stand_in(sample)) > _TELLING / 2
        )
        yield _finding(
            fitted, f"{at_top:,.0f} counts are {top:,.0f} and none is higher", expected, int(top), is_sure=is_sure
        )


def _finding(fitted: Target, evidence: str, expected: float, trials: str | int, *, is_sure: bool) -> Finding:
    remedy: dict[str, Any] = {"family": "auto", "trials": trials}
    remedy |= {name: None for name in ("exposure", "link", "zeros", "theta") if getattr(fitted.result.spec, name)}
    if fitted.result.spec.zeros:
        remedy = {}
    shown = f'"{trials}"' if isinstance(trials, str) else trials
    return Finding(
        "bounded",
        "warning" if is_sure else "note",
        f"{evidence}, where a count without a limit would be higher in about {expected:,.0f} rows. If that is the most "
        f"possible, this model predicts impossible counts and misstates effects near the limit. Use trials={shown}, "
        'with family="auto" or "binomial".',
        remedy,
    )


def explosive(fitted: Target) -> Iterator[Finding]:
    top, means = fitted.result.largest_count, fitted.predict("response")[0]
    if (wild := means > 3 * top + 5).any():
        cited = fitted.rows.selection.cite(wild)
        yield Finding(
            "explosive",
            "warning",
            f"The model expects up to {number(float(np.nanmax(means)), 3)} events where the largest count is "
            f"{top:,.0f} ({cited}). An exponential effect runs away at a predictor's extremes, so predictions and "
            "margins are far too high. Take the log of a skewed predictor, or let it bend with ns(x, df=3).",
            citations=(cited,),
        )
