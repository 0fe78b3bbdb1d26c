"""Estimate a model by the search that suits its structure, and record it as a Result."""

import math
from dataclasses import dataclass, replace

import numpy as np

from countfit.design.encoding import Encoding
from countfit.design.rows import Rows
from countfit.design.spec import ModelSpec
from countfit.estimation.found import Found, irregular_coefficients
from countfit.estimation.inflation import Rivals
from countfit.estimation.search import find_peak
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


def estimate(spec: ModelSpec, family: Family, encoding: Encoding, rows: Rows, n_dropped: int) -> Estimate:
    found = _search(spec, family, encoding, rows)
    model, covariance, pearson_df = found.model, found.covariance, rows.nobs - found.n_spent
    if not family.has_likelihood:
        covariance = covariance * (found.pearson / pearson_df if pearson_df > 0 else np.nan)
    parts = {
        name: Part(design.matrix.layout.names, design.coordinates, model.places[name], found.irregular[name])
        for name, design in model.designs.items()
    }
    result = Result(
        spec,
        encoding,
        family,
        parts,
        found.point,
        covariance,
        test_df=math.inf if family.has_likelihood else pearson_df,
        nobs=rows.nobs,
        n_dropped=n_dropped,
        pearson=found.pearson,
        pearson_df=pearson_df,
        converged=found.converged,
        findings=found.findings,
        mean_weight=1.0 if spec.weights is None else rows.mean_weight * len(rows) / rows.nobs,
        has_whole_counts=rows.whole,
        largest_count=float(rows.fact("counts").high),
        effects=found.effects,
    )
    return Estimate(result, model, found.rivals)


def _search(spec: ModelSpec, family: Family, encoding: Encoding, rows: Rows) -> Found:
    if not encoding.groupings:
        return _independent_rows(spec, family, encoding, rows)
    # These need scipy.sparse, which other fits should not wait for.
    from countfit.estimation.absorbed import absorbed
    from countfit.estimation.mixed import mixed

    bare = replace(rows, shift=None, centring=(), pushes=None)
    return absorbed(family, encoding, bare) if encoding.formula.absorbs else mixed(spec, family, encoding, bare)


def _independent_rows(spec: ModelSpec, family: Family, encoding: Encoding, rows: Rows) -> Found:
    peak, rivals = find_peak(family, rows, encoding.layouts, spec.start)
    model, closing = peak.model, peak.closing
    return Found(
        model,
        peak.solution.point,
        inverse(closing.information),
        {part: irregular_coefficients(model, part) for part in model.designs},
        closing.pearson,
        # Rows at a limit fit perfectly whatever the dispersion, so counting them would understate it.
        closing.n_certain + (model.designs["count"].size if model.is_glm else model.size),
        peak.converged,
        rivals,
        findings=(_on_edge(family),) if peak.is_on_edge else (),
    )


def _on_edge(family: Family) -> Finding:
    return Finding(
        "boundary",
        "warning",
        f"The counts are more regular than the {family.untreated.title} formula can express: any less dispersion "
        "would make an observed count impossible, so the fit is held at that edge. Standard errors and tests do "
        'not hold there. Use family="compoisson".',
    )
