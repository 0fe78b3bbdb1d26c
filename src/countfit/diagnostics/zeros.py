"""Findings about the zero part of a two-part model."""

from collections.abc import Iterator

import numpy as np

from countfit.data.sums import Extremes
from countfit.errors import listed
from countfit.estimation.estimate import Estimate
from countfit.findings import Finding
from countfit.formula.tree import names_in

# A rival this close in log-likelihood fits the data about as well.
_CLOSE = 3.0


def weak_zero_part(fit: Estimate) -> Iterator[Finding]:
    result, rivals = fit.result, fit.rivals
    if not result.family.is_mixture:
        return
    reasons, is_serious = [], True
    if rivals.accidental is not None:
        reasons.append(
            f"the log-likelihood would rise by {rivals.accidental:.2f} if the zero part ran to infinity to single "
            "out a handful of zeros, which was passed over"
        )
    if rivals.finite:
        reasons.append(f"there is another maximum, {-rivals.finite[0]:.2f} lower, at which other software may stop")
        is_serious = len(reasons) > 1 or -rivals.finite[0] < _CLOSE
    part = result.parts["zero"]
    if len(part.coordinates.kept):
        if rivals.without_inflation is not None and -rivals.without_inflation < 2.0:
            reasons.append(f"it adds only {-rivals.without_inflation:.2f} to the log-likelihood")
            is_serious = True
        elif result.encoding.layouts["zero"].has_intercept and part.coordinates.kept[0] == 0:
            # The first parameter is the logit of an average row in the reference levels.
            error = np.sqrt(result.covariance[part.place, part.place][0, 0])
            if not error < 2.0:
                reasons.append(
                    f"the log odds of a structural zero in a typical row have a standard error of {error:.1f}"
                )
                is_serious = True
    if reasons:
        advice = "Do not lean on its coefficients. Try fewer terms after the bar, or the model without zeros=."
        yield Finding(
            "weak_zero_part",
            "warning" if is_serious else "note",
            f"The data say little about the zero part: {'; '.join(reasons)}. {advice}"
            if is_serious
            else f"This is the highest maximum found, but {reasons[0]}.",
        )


def hurdle_without_exposure(fit: Estimate) -> Iterator[Finding]:
    result = fit.result
    parts = result.encoding.formula.parts
    if "zero" not in parts or result.family.is_mixture:
        return
    present = {name.name for node in (*parts["zero"].variables, *parts["zero"].offsets) for name in names_in(node)}
    absent = [node for node in parts["count"].offsets if not {name.name for name in names_in(node)} <= present]
    if not absent:
        return
    offsets = fit.model.rows.over(lambda part: Extremes.of(part.offsets["count"]), ())
    if offsets.low < offsets.high:
        terms = " + ".join(node.text for node in absent)
        yield Finding(
            "exposure_missing",
            "warning",
            f"The zero part ignores {listed([node.text for node in absent])}, although a longer watch makes any "
            f"event likelier, so its odds ratios may reflect exposure. Add + {terms} after the bar.",
        )
