"""Starting values that need no fit: one common rate, and whatever the user gives."""

from collections.abc import Mapping

import numpy as np

from countfit.data.sums import Extremes
from countfit.errors import CountfitError, suggest
from countfit.numerics.arrays import Array
from countfit.numerics.linalg import inverse
from countfit.structures.plain import Model


def constant_parameters(model: Model, part: str, value: float) -> Array:
    """The parameters that bring a part's predictor, less its offset, as near to `value` as they can."""
    design = model.designs[part]
    if not design.size or (design.matrix.layout.has_intercept and design.coordinates.kept[0] == 0):
        parameters = np.zeros(design.size)
        parameters[:1] = value
        return parameters
    totals = design.gathered(model.total(lambda block: block.matrices[part].totals(block.filled(value))))
    return np.nan_to_num(inverse(model.gram(part, lambda block: 1.0)[0]) @ totals)


def with_constant(model: Model, point: Array, part: str, value: float) -> Array:
    moved = point.copy()
    moved[model.places[part]] = constant_parameters(model, part, value)
    return moved


def neutral_start(model: Model) -> Array:
    """Every row at the overall rate, and every other predictor at 0."""
    rows, link = model.rows, model.family.link
    mean = rows.mean_count
    if model.family.is_bounded:
        mean = min(rows.fact("count") / rows.fact("all_trials"), 0.999)
    level = float(link.apply(mean))
    if model.designs["count"].offset is not None:
        extremes = model.over(lambda part: Extremes.of(part.designs["count"].offset))
        if link.positive:
            level -= extremes.low
        elif link.is_bounded:
            level -= model.over(lambda part: part.rows.total(part.designs["count"].offset)) / rows.fact("weight")
        else:
            # The log of the mean exposure, shifted so that no exponential overflows.
            exposure = model.over(lambda part: part.rows.total(np.exp(part.designs["count"].offset - extremes.high)))
            level -= extremes.high + np.log(exposure / rows.fact("weight"))
    return with_constant(model, np.zeros(model.size), "count", level)


def with_user_values(model: Model, point: Array, start: Mapping[str, Mapping[str, float]]) -> Array:
    centred = model.centred(point)
    for part, values in start.items():
        if part not in model.designs:
            raise CountfitError(f"start names the part {part!r}. {suggest(str(part), list(model.designs), 'parts')}")
        coordinates, names = model.designs[part].coordinates, model.designs[part].matrix.layout.names
        raw = coordinates.uncentred(centred[part])
        for term, value in values.items():
            if term not in names:
                raise CountfitError(
                    f"start names {term!r}, no term of the {part} part. {suggest(term, names, 'terms')}"
                )
            raw[names.index(term)] = value
        centred[part] = coordinates.recentred(raw)
    return model.point(centred)
