"""Counts that stop at a limit, and fitted means that know none."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from countfit.data.columns import Factor
from countfit.data.sums import Extremes
from countfit.design.rows import Rows
from countfit.diagnostics.unused import number_columns, spare_columns
from countfit.findings import Finding
from countfit.numerics.arrays import Array, Reals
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
    top, reference = result.largest_count, fitted if is_narrow else with_stand_in(fitted)

    def on_pool(pool: Target) -> tuple[dict[str, float], float, float]:
        sample = pool.sample(_SAMPLE)
        by_column = {name: _expected_above(sample, limits) for name, limits in _possible_limits(sample)}
        expected = _expected_above(sample, top)
        return by_column, expected, _expected_above(with_stand_in(sample), top) if expected > _TELLING else 0.0

    by_column, expected, if_narrow = reference.on_pool(on_pool, spare_columns(fitted))
    for name in (name for name in by_column if by_column[name] > _TELLING):
        if not rows.over(partial(_n_above, name), (), [name]):
            yield _finding(fitted, f"No count exceeds its row's {name}", by_column[name], name, is_sure=True)
            return
    if not expected > _TELLING:
        return
    at_top, below_top = rows.over(
        lambda part: [np.sum((part.y == count) * (1 if part.freq is None else part.freq)) for count in (top, top - 1)],
        (),
    )
    if at_top >= max(3, 0.002 * result.nobs):
        is_sure = not is_narrow or (at_top**2 > _TELLING * below_top and if_narrow > _TELLING / 2)
        yield _finding(
            fitted, f"{at_top:,.0f} counts are {top:,.0f} and none is higher", expected, int(top), is_sure=is_sure
        )


def _possible_limits(sample: Target) -> Iterator[tuple[str, Array]]:
    y = sample.rows.y
    for name, limits in number_columns(sample, also=[sample.result.spec.exposure]):
        is_above = y.any() and (limits >= y).all() and (limits == np.rint(limits)).all()
        # A column that nearly always equals the count is a copy of it.
        if is_above and 0.005 < np.mean((y == limits)[y > 0]) < 0.9:
            yield name, limits


def _n_above(name: str, rows: Rows) -> int:
    limits = rows.selection.column(name)
    return len(rows) if isinstance(limits, Factor) else int(np.count_nonzero(~(limits >= rows.y)))


def _expected_above(sample: Target, limits: Reals) -> float:
    limits = np.broadcast_to(limits, len(sample.rows))
    chances = sample.per_row(lambda block, given: tails(sample.result.family, limits[block.span], given)[1])
    return float(chances.mean() * sample.result.nobs)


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
    top = fitted.result.largest_count

    def of_part(part: Target) -> list[Any]:
        means = part.predict("response")[0]
        return [part.rows.selection.citation(wild := means > 3 * top + 5), Extremes.of(means[wild])]

    wild, means = fitted.over(of_part)
    if wild:
        cited = str(wild)
        yield Finding(
            "explosive",
            "warning",
            f"The model expects up to {number(float(means.high), 3)} events where the largest count is "
            f"{top:,.0f} ({cited}). An exponential effect runs away at a predictor's extremes, so predictions and "
            "margins are far too high. Take the log of a skewed predictor, or let it bend with ns(x, df=3).",
            citations=(cited,),
        )
