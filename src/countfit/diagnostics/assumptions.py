"""Whether the outcome is a count, and whether the rows are independent in time."""

from collections.abc import Iterator

import numpy as np

from countfit.design.values import subject
from countfit.families.inputs import Predictors
from countfit.findings import Finding
from countfit.inference.grouped import by_period
from countfit.numerics.arrays import Array
from countfit.prediction.predict import Target
from countfit.structures.likelihood import TINY
from countfit.structures.plain import Block, Model


def non_integer(fitted: Target) -> Iterator[Finding]:
    result, rows = fitted.result, fitted.rows
    if not rows.whole and result.family.has_likelihood:
        cited = str(rows.over(lambda part: part.selection.citation(part.y != np.rint(part.y), part.y), ()))
        harm = (
            "there is no likelihood"
            if result.robustness
            else "Poisson standard errors assume counts, and there is no likelihood"
        )
        is_mixed = result.encoding.formula.is_mixed
        yield Finding(
            "non_integer",
            "note" if result.robustness else "warning",
            f"{subject(result.encoding.formula.outcome)} is not a whole number in some rows ({cited}). "
            f"The ratios stand, but {harm}. "
            + ("If" if is_mixed else 'Use family="quasipoisson" or, if')
            + " these are rates, model the counts with exposure=.",
            {"family": "quasipoisson"},
            (cited,),
        )


def autocorrelation(fitted: Target) -> Iterator[Finding]:
    """Between the summed residuals of one period and the next."""
    result, time = fitted.result, fitted.result.encoding.formula.time
    if time is None or result.spec.cov == "HAC":
        return

    def pearson(block: Block, predictors: Predictors) -> Array:
        mean, variance = result.family.moments(predictors)
        return block.weighted((block.counts.y - mean) / np.sqrt(variance + TINY))

    def of_part(part: Model, codes: Array) -> Array:
        predictors_of = part.at(result.parameters)
        values = part.per_row(lambda block: pearson(block, predictors_of(block)))
        return np.array([np.bincount(codes, values), np.bincount(codes)])

    distinct, (totals, sizes) = by_period(fitted.model, time, of_part)
    sums = totals / np.sqrt(sizes)
    products = (sums[1:] * sums[:-1])[np.diff(distinct) == 1]
    if len(products) < 10:
        return
    correlation = products.mean() / np.mean(sums**2)
    if correlation > 0.1 and correlation * np.sqrt(len(products)) > 2.6:
        yield Finding(
            "autocorrelation",
            "warning",
            f"Each {time.text}'s residuals resemble those of the one before (correlation {correlation:.2f}), so "
            "the rows carry less information than they seem to, and the intervals are too narrow. "
            'Use cov="HAC", and add terms for any trend or season.',
            {"cov": "HAC", "cluster": None, "replicates": None, "seed": None},
        )
