"""The search for the highest maximum: rough climbs, on a sample if the data are large, then exact ones."""

import math
from collections.abc import Mapping

from countfit.errors import CountfitError
from countfit.estimation.climb import Peak, climb, highest
from countfit.estimation.dispersion import dispersion_starts
from countfit.estimation.inflation import Rivals, highest_inflated_peak, usual_start
from countfit.estimation.rough import DECISIVE, Start, rough_climb, start_from_pilot
from countfit.estimation.starts import neutral_start, with_user_values
from countfit.structures.plain import Model


def highest_peak(
    model: Model, pilot: Model | None, given: Mapping[str, Mapping[str, float]] | None = None
) -> tuple[Peak, Rivals]:
    # Under some links, a start that suits a sample may give another row a negative mean.
    if pilot is not None and (model.family.link.positive or pilot.rows.mean_count == 0):
        pilot = None
    rivals = Rivals()
    if given is not None:
        usual = usual_start(model) if model.family.is_mixture else _starts(model, pilot)[0].point
        peak = climb(model, with_user_values(model, usual, given))
    elif model.family.is_mixture:
        peak, rivals = highest_inflated_peak(model, pilot)
    else:
        peak = highest([climb(model, start.point, start.patience, start.curvature) for start in _starts(model, pilot)])
    if not math.isfinite(peak.value):
        remedy = "Give others, or leave start out." if given else "Add an intercept, use the log link, or give start=."
        raise CountfitError(f"The starting values make some of the observed counts impossible. {remedy}")
    return peak, rivals


def _starts(model: Model, pilot: Model | None) -> list[Start]:
    if pilot is None:
        return dispersion_starts(model, neutral_start(model))
    neutral = neutral_start(pilot)
    starts = dispersion_starts(pilot, neutral, is_sample=True)
    if len(starts) > 1 or starts[0].lead < DECISIVE:
        return dispersion_starts(model, starts[0].point)
    return [start_from_pilot(model, pilot, rough_climb(pilot, starts[0].point, anchor=neutral))]
