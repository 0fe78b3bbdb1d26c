"""Findings about a model's assumptions that follow from what the fit has already computed."""

from collections.abc import Iterator

import numpy as np

from countfit.design.values import subject
from countfit.estimation.estimate import Estimate
from countfit.findings import Finding
from countfit.numerics.arrays import Array
from countfit.numerics.tails import chi_squared_p


def non_integer(fit: Estimate) -> Iterator[Finding]:
    result, model = fit.result, fit.model
    rows = model.rows
    if not rows.whole and result.family.has_likelihood:
        yield Finding(
            "non_integer",
            "warning",
            f"{subject(result.encoding.formula.outcome)} is not a whole number in "
            f"{rows.selection.cite(rows.y != np.rint(rows.y), rows.y)}. The ratios stand, but Poisson standard "
            'errors assume counts, and there is no likelihood. Use family="quasipoisson" or, if these are '
            "rates, model the counts with exposure=.",
        )


def overdispersion(fit: Estimate) -> Iterator[Finding]:
    result = fit.result
    family, dispersion = result.family, result.pearson_dispersion
    if not family.has_likelihood or family.dispersion is not None or dispersion is None:
        return
    # Single trials cannot be overdispersed, whatever Pearson's statistic says.
    if family.is_bounded and np.max(fit.model.rows.trials) < 2:
        return
    # Weights scale the statistic, and say nothing about how the counts vary.
    weight = fit.model.rows.mean_weight * len(fit.model.rows) / result.nobs
    if dispersion / weight > 1.5 and chi_squared_p(result.pearson / weight, result.pearson_df) < 0.01:
        remedies = ["betabinomial", "quasibinomial"] if family.is_bounded else ["negbin", "quasipoisson"]
        yield Finding(
            "overdispersion",
            "warning",
            f"The counts vary {_times(dispersion / weight)} times as much as a {family.title} model allows, so its "
            f"intervals should be about {_times(np.sqrt(dispersion / weight))} times as wide and its p-values are too "
            "small. Use " + " or ".join(f'family="{name}"' for name in remedies[: 1 if family.zeros else 2]) + ".",
        )


def _times(factor: float) -> str:
    return f"{factor:,.1f}" if factor < 1e9 else f"{factor:.1e}"


def offset_not_logged(fit: Estimate) -> Iterator[Finding]:
    """An offset with no log in it, never negative, under which the counts grow far too slowly."""
    result, rows = fit.result, fit.model.rows
    offsets = result.encoding.formula.parts["count"].offsets
    if result.family.link.name != "log" or len(offsets) != 1 or "log(" in offsets[0].text:
        return
    offset = rows.offsets["count"]
    if not np.ndim(offset) or offset.min() < 0 or offset.max() == 0:
        return

    def loglik(log_exposure: Array) -> float:
        """That of one common rate, per event."""
        below_top = log_exposure - log_exposure.max()
        return rows.average(rows.y * (below_top - np.log(rows.average(np.exp(below_top))))) / rows.mean_count

    if loglik(np.log(np.maximum(offset, offset[offset > 0].min()))) > loglik(offset) + 0.25:
        name = offsets[0].text
        yield Finding(
            "offset_not_logged",
            "warning",
            f"An offset is on the log scale, but the counts follow {name} itself far better than its exponential, "
            f"so every estimate is probably wrong. Write offset(log({name})), or use exposure=.",
        )
