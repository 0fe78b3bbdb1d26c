"""Findings about a model's assumptions that follow from what the fit has already computed."""

from collections.abc import Iterator

import numpy as np

from countfit.design.values import subject
from countfit.findings import Finding
from countfit.formula.tree import Name
from countfit.numerics.tails import chi_squared_p
from countfit.result import Result
from countfit.structures.likelihood import TINY
from countfit.structures.plain import Model


def non_integer(result: Result, model: Model) -> Iterator[Finding]:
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


def overdispersion(result: Result, model: Model) -> Iterator[Finding]:
    family, dispersion = result.family, result.pearson_dispersion
    if not family.has_likelihood or "dispersion" in family.parts or dispersion is None:
        return
    if dispersion > 1.5 and chi_squared_p(result.pearson, result.pearson_df) < 0.01:
        yield Finding(
            "overdispersion",
            "warning",
            f"The counts vary {dispersion:,.1f} times as much as a Poisson model allows, so its intervals should "
            f"be about {np.sqrt(dispersion):,.1f} times as wide and its p-values are too small. "
            'Use family="negbin" or family="quasipoisson".',
        )


def offset_not_logged(result: Result, model: Model) -> Iterator[Finding]:
    """A bare column as offset, never negative, under which the counts grow far too slowly."""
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
