"""The search for the highest maximum: rough climbs, on a sample if the data are large, then exact ones."""

import math
from collections.abc import Mapping

import numpy as np

from countfit.design.encoding import Layout
from countfit.design.rows import Rows
from countfit.errors import CountfitError
from countfit.estimation.climb import Peak, Start, climb, highest
from countfit.estimation.dispersion import dispersion_starts
from countfit.estimation.identify import without_collinear_columns
from countfit.estimation.inflation import Rivals, highest_inflated_peak, usual_start
from countfit.estimation.rough import DECISIVE, pilot_of, rough_climb, start_from_pilot
from countfit.estimation.starts import neutral_start, with_user_values
from countfit.families.base import Family
from countfit.structures.likelihood import Likelihood
from countfit.structures.plain import Model


def find_peak(
    family: Family,
    rows: Rows,
    layouts: dict[str, Layout],
    start: Mapping[str, Mapping[str, float]] | None = None,
) -> tuple[Peak, Rivals]:
    model = Model.build(family, rows, layouts)
    pilot = pilot_of(model)
    if changed := without_collinear_columns(model, pilot):
        model = model.with_coordinates(changed)
        pilot = None if pilot is None else pilot.with_coordinates(changed)
    return highest_peak(model, pilot, start)


def highest_peak(
    model: Model, pilot: Model | None, given: Mapping[str, Mapping[str, float]] | None = None
) -> tuple[Peak, Rivals]:
    # Under some links, a start that suits a sample may give another row a negative mean.
    if pilot is not None and (model.family.link.positive or pilot.rows.mean_count == 0):
        pilot = None
    peak, rivals = _search(model, pilot) if given is None else (_climb_from(model, pilot, given), Rivals())
    if not peak.converged and (pilot is not None or given is not None):
        retried, their_rivals = _search(model, None)
        if highest([peak, retried]) is retried:
            peak, rivals = retried, their_rivals
    if peak.value == -math.inf:
        raise CountfitError(
            "No starting values were found under which every count is possible. Add an intercept, use the log "
            "link, or give start=."
        )
    return peak, rivals


def _search(model: Model, pilot: Model | None) -> tuple[Peak, Rivals]:
    if model.family.is_mixture:
        return highest_inflated_peak(model, pilot)
    return highest([climb(model, start) for start in _starts(model, pilot)]), Rivals()


def _starts(model: Model, pilot: Model | None) -> list[Start]:
    if pilot is not None:
        neutral = neutral_start(pilot)
        first, *others = dispersion_starts(pilot, neutral, is_sample=True)
        if not others and first.lead >= DECISIVE:
            return [start_from_pilot(model, pilot, rough_climb(pilot, first.point, anchor=neutral))]
    return dispersion_starts(model, neutral_start(model))


def _climb_from(model: Model, pilot: Model | None, given: Mapping[str, Mapping[str, float]]) -> Peak:
    usual = usual_start(model) if model.family.is_mixture else _starts(model, pilot)[0].point
    offset = with_user_values(model, usual, given) - usual
    # From far out, means underflow and Newton's method is blind. Such a start is drawn in until it can see.
    likelihood = Likelihood(model)
    usual_value = likelihood.value(usual)
    while np.abs(offset) @ likelihood.reach > 10 and not likelihood.value(usual + offset) > usual_value - 50:
        offset *= min(0.5, 1000 / (np.abs(offset) @ likelihood.reach))
    return climb(model, Start(usual + offset))
