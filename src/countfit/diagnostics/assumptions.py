"""Findings about a model's assumptions that follow from what the fit has already computed."""

from collections.abc import Iterator

import numpy as np

from countfit.design.values import subject
from countfit.estimation.estimate import Estimate
from countfit.findings import Finding
from countfit.formula.tree import Name
from countfit.numerics.tails import chi_squared_p
from countfit.structures.likelihood import TINY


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
            f"The counts vary {dispersion / weight:,.1f} times as much as a {family.title} model allows, so its "
            f"intervals should be about {np.sqrt(dispersion / weight):,.1f} times as wide and its p-values are too "
            "small. Use " + " or ".join(f'family="{name}"' for name in remedies[: 1 if family.zeros else 2]) + ".",
        )


def offset_not_logged(fit: Estimate) -> Iterator[Finding]:
    """A bare column as offset, never negative, under which the counts grow far too slowly."""
    result, model = fit.result, fit.model
    offsets = result.encoding.formula.parts["count"].offsets
    if result.family.link.name != "log" or len(offsets) != 1 or not isinstance(offsets[0], Name):
        return
    rows, offset = model.rows, model.rows.offsets["count"]
    if offset.min() <= 0:
        return

    def loglik(log_exposure: np.ndarray) -> float:
        """That of one common rate, per event."""
        top = log_exposure.max()
        shares = log_exposure - top - np.log(rows.average(np.exp(log_exposure - top)) + TINY)
        return rows.average(rows.y * shares) / rows.mean_count

    if loglik(np.log(offset)) > loglik(offset) + 0.25:
        name = offsets[0].text
        yield Finding(
            "offset_not_logged",
            "warning",
            f"An offset is on the log scale, but the counts follow {name} itself far better than its exponential, "
            f"so every estimate is probably wrong. Write offset(log({name})), or use exposure=.",
        )
