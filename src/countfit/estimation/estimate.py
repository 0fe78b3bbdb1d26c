"""Estimate a model: identify its columns, find the highest maximum, and record it as a Result."""

import math
from collections.abc import Mapping

import numpy as np

from countfit.design.encoding import Encoding, Layout
from countfit.design.rows import Rows, part_of
from countfit.design.spec import ModelSpec
from countfit.estimation.climb import Peak
from countfit.estimation.identify import without_collinear_columns
from countfit.estimation.limits import infinite_coefficients
from countfit.estimation.search import highest_peak, pilot_of
from countfit.families.base import Family
from countfit.numerics.linalg import inverse
from countfit.result import Part, Result
from countfit.solver.newton import Status
from countfit.structures.plain import Block, Model


def find_peak(
    family: Family,
    rows: Rows,
    layouts: dict[str, Layout],
    start: Mapping[str, Mapping[str, float]] | None = None,
) -> Peak:
    model = Model.build(family, rows, layouts)
    pilot = pilot_of(model)
    if changed := without_collinear_columns(model, pilot):
        model = model.with_coordinates(changed)
        pilot = None if pilot is None else pilot.with_coordinates(changed)
    return highest_peak(model, pilot, start)


def estimate(spec: ModelSpec, family: Family, encoding: Encoding, rows: Rows, n_dropped: int) -> tuple[Result, Model]:
    peak = find_peak(family, rows, encoding.layouts, spec.start)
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
    pearson_df = rows.nobs - _rows_at_limit(model) - model.designs["count"].size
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
        converged=peak.solution.status is Status.CONVERGED,
    )
    return result, model


def _rows_at_limit(model: Model) -> int:
    def of_block(block: Block) -> float:
        freq = 1.0 if model.rows.freq is None else part_of(model.rows.freq, block.span)
        return float((block.filled(block.sides["count"] != 0) * freq).sum())

    return round(model.total(of_block)) if model.designs["count"].coordinates.directions else 0
