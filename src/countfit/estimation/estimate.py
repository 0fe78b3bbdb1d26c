"""Estimate a model: identify its columns, find the highest maximum, and record it as a Result."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from countfit.design.encoding import Encoding, Layout
from countfit.design.rows import Rows
from countfit.design.spec import ModelSpec
from countfit.estimation.climb import Peak
from countfit.estimation.identify import without_collinear_columns
from countfit.estimation.infinite import infinite_coefficients
from countfit.estimation.inflation import Rivals
from countfit.estimation.rough import pilot_of
from countfit.estimation.search import highest_peak
from countfit.families.base import Family
from countfit.findings import Finding
from countfit.numerics.linalg import inverse
from countfit.result import Part, Result
from countfit.structures.plain import Model


@dataclass(frozen=True)
class Estimate:
    """A result with what its checks need: the model on its rows, and the other maxima that were found."""

    result: Result
    model: Model
    rivals: Rivals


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


def estimate(spec: ModelSpec, family: Family, encoding: Encoding, rows: Rows, n_dropped: int) -> Estimate:
    peak, rivals = find_peak(family, rows, encoding.layouts, spec.start)
    model = peak.model
    parts = {
        name: Part(
            design.matrix.layout.names,
            design.coordinates,
            model.places[name],
            dict.fromkeys(design.coordinates.aliased, math.nan) | infinite_coefficients(model, name),
        )
        for name, design in model.designs.items()
    }
    # Rows at a limit fit perfectly whatever the dispersion, so counting them would understate it.
    n_spent = model.designs["count"].size if model.is_glm else model.size
    pearson_df = rows.nobs - peak.closing.n_certain - n_spent
    covariance = inverse(peak.closing.information)
    if not family.has_likelihood:
        covariance = covariance * (peak.closing.pearson / pearson_df if pearson_df > 0 else np.nan)
    result = Result(
        spec,
        encoding,
        family,
        parts,
        peak.solution.point,
        covariance,
        test_df=math.inf if family.has_likelihood else pearson_df,
        nobs=rows.nobs,
        n_dropped=n_dropped,
        pearson=peak.closing.pearson,
        pearson_df=pearson_df,
        converged=peak.converged,
        findings=(_on_edge(family),) if peak.is_on_edge else (),
        mean_weight=1.0 if spec.weights is None else rows.mean_weight * len(rows) / rows.nobs,
        has_whole_counts=rows.whole,
        largest_count=float(rows.y.max()),
    )
    return Estimate(result, model, rivals)


def _on_edge(family: Family) -> Finding:
    return Finding(
        "boundary",
        "warning",
        f"The counts are more regular than the {family.untreated.title} formula can express: any less dispersion "
        "would make an observed count impossible, so the fit is held at that edge. Standard errors and tests do "
        'not hold there. Use family="compoisson".',
    )
