"""From the GLM on past counts to the model with past means too.

At the maximum, each earlier log mean is a column like any other, so an ordinary Result describes the fit. Only its
covariance must know that those columns move with the parameters: it is that of the *tangent* GLM, whose columns are
the derivatives of the log mean.
"""

from dataclasses import replace

import numpy as np

from countfit.design.coordinates import Coordinates
from countfit.design.design import Design
from countfit.design.encoding import NO_COLUMNS, Layout
from countfit.design.matrix import ModelMatrix
from countfit.design.rows import Rows
from countfit.diagnostics.estimates import limits
from countfit.errors import CountfitError, listed
from countfit.estimation.estimate import Estimate, estimate
from countfit.families import FAMILIES
from countfit.families.inputs import Counts
from countfit.findings import Finding
from countfit.numerics.arrays import Array, Reals
from countfit.numerics.linalg import inverse
from countfit.result import Part, Result
from countfit.series.dynamics import Dynamics, with_columns
from countfit.series.likelihood import Feedback
from countfit.series.recursion import is_stable
from countfit.solver.newton import Need, Solution, Status, maximise
from countfit.structures.likelihood import Closing, Likelihood
from countfit.structures.plain import Model

MAX_ENTRIES = 200_000_000
# Shares of the last log mean from which to climb. A weak but lasting memory is often a maximum of its own.
_STARTS = (0.0, 0.5, 0.9)


def dense_columns(model: Model, directions: list[Array]) -> Array:
    """The count part's matrix times each of some vectors of slots, as rows."""
    if len(model.rows) * len(directions) > MAX_ENTRIES:
        raise CountfitError(
            f"{len(model.rows):,} periods by {len(directions):,} coefficients are more than the {MAX_ENTRIES:,} "
            "entries that a series can hold. Merge levels, or use season= in place of a category."
        )
    if not directions:
        return np.zeros((0, len(model.rows)))
    return model.per_row(
        lambda block: np.array([block.filled(block.matrices["count"].times(slots)) for slots in directions])
    )


def with_past_means(glm: Estimate, dynamics: Dynamics, base: Reals, start: float) -> tuple[Result, Rows, Model]:
    """The result, its rows and its tangent model. What is fed back is the log mean less `base`, from `start` on."""
    result, rows, part = glm.result, glm.model.rows, glm.result.parts["count"]
    if part.coordinates.directions:
        names = [part.names[column] for column in part.irregular if column not in part.coordinates.aliased]
        raise CountfitError(
            f"No finite estimate exists for {listed(names)}, as some periods are sure to have no events, and past "
            "means would carry a mean of 0 on for ever. Use past_means=[], or merge or drop the term."
        )
    design, offset = glm.model.designs["count"], rows.offsets.get("count", 0.0)
    centre = start if result.encoding.layouts["count"].has_intercept else 0.0
    series = Feedback(
        FAMILIES["poisson"],
        Counts(rows.y),
        dense_columns(glm.model, [design.slots(unit) for unit in np.eye(design.size)]),
        offset - base - centre,
        base + centre,
        dynamics.past_means,
        start - centre,
        part.coordinates.basis_reach[part.coordinates.kept],
    )
    series, solution, spread = _climb(series, glm)
    point, levels = solution.point[: series.n_mean_parameters], series.levels(solution.point)

    earlier = dict(zip(dynamics.mean_terms, series.earlier(levels) + centre, strict=True))
    rows = replace(rows, numbers=rows.numbers | {name: [column] for name, column in earlier.items()})
    coordinates = _padded(part.coordinates, len(earlier), centre)
    parts = {"count": Part((*part.names, *earlier), coordinates, slice(0, len(point)), part.irregular)}
    parameters, designs, findings = solution.point, {}, list[Finding]()
    if spread is not None:
        theta = spread.result.parts["dispersion"]
        parameters = solution.point if series.held is None else np.append(point, spread.result.parameters)
        parts["dispersion"] = replace(theta, place=slice(len(point), len(parameters)))
        designs["dispersion"] = spread.model.designs["dispersion"]
        findings += limits(spread)
    designs["count"] = _tangent(rows, series.slopes(point, levels), levels + series.shift, point)
    tangent = Model(result.family, rows, {name: designs[name] for name in result.family.parts})
    closing = Likelihood(tangent).evaluate(parameters, Need.CLOSING)
    assert isinstance(closing, Closing)
    converged = solution.status is Status.CONVERGED
    if not converged:
        findings.append(_no_maximum(is_stable(series.lags, 1.001 * series.weights(point))))
    result = replace(
        result,
        encoding=with_columns(result.encoding, list(earlier)),
        parts=parts,
        parameters=parameters,
        covariance=inverse(closing.information),
        pearson=closing.pearson,
        pearson_df=len(rows) - len(point),
        converged=converged,
        findings=tuple(findings),
    )
    return result, rows, tangent


def _climb(series: Feedback, glm: Estimate) -> tuple[Feedback, Solution, Estimate | None]:
    """The best maximum and, for the negative binomial, the fit of theta alone that shows whether it is finite."""
    result, rows = glm.result, glm.model.rows
    plain, has_theta = result.parameters[result.parts["count"].place], result.family.dispersion is not None
    if has_theta:
        # Poisson means would follow the outliers.
        theta = result.spec.theta or np.exp(result.coefficients("dispersion")[0])
        series = series.with_family(result.family, min(float(np.log(theta)), 30.0))
    starts = []
    for share in _STARTS:
        # The same average log mean, of which this share now comes from the past.
        starts.append(np.concatenate([(1 - share) * plain, [share], np.zeros(len(series.lags) - 1)]))
        starts[-1][0] -= share * np.mean(series.offset) * result.encoding.layouts["count"].has_intercept
    # Where past counts say little, the likelihood may creep up towards an edge at which the model means nothing.
    solution = max(
        (maximise(series, each) for each in starts),
        key=lambda each: np.nan_to_num(each.evaluation.value, nan=-np.inf) + 4 * (each.status is Status.CONVERGED),
    )
    if not has_theta:
        return series, solution, None

    encoding = replace(result.encoding, layouts=result.encoding.layouts | {"count": NO_COLUMNS})
    for _ in range(2):
        point = solution.point[: series.n_mean_parameters]
        given = replace(rows, offsets=rows.offsets | {"count": series.levels(point) + series.shift})
        spread = estimate(result.spec, result.family, encoding, given, 0)
        if result.spec.theta is not None:
            break
        if not spread.result.parts["dispersion"].irregular:
            series = series.with_family(result.family, None)
            return series, maximise(series, np.append(point, spread.result.parameters)), spread
        series = series.with_family(FAMILIES["poisson"], np.inf)
        solution = maximise(series, point)
    return series, solution, spread


def _padded(coordinates: Coordinates, n_more: int, centre: float) -> Coordinates:
    def padded(vector: Array, value: float = 0.0) -> Array:
        return np.append(vector, np.full(n_more, value))

    return replace(
        coordinates,
        centres=padded(coordinates.centres, centre),
        column_reach=padded(coordinates.column_reach, 1.0),
        basis_reach=padded(coordinates.basis_reach, 1.0),
        kept=np.append(coordinates.kept, len(coordinates.centres) + np.arange(n_more)),
        replaced={column: padded(vector) for column, vector in coordinates.replaced.items()},
        nulls={column: padded(vector) for column, vector in coordinates.nulls.items()},
    )


def _tangent(rows: Rows, slopes: Array, log_means: Array, point: Array) -> Design:
    places = range(len(slopes))
    layout = Layout(tuple(map(str, places)), tuple((("slope", place),) for place in places))
    matrix = ModelMatrix(layout, replace(rows, numbers={"slope": list(slopes)}, codes={}))
    return Design(matrix, Coordinates.plain(*matrix.measure()), log_means - point @ slopes)


def _no_maximum(is_inside: bool) -> Finding:
    problem = "The search found no maximum" if is_inside else "The fit ran to where past means never fade"
    return Finding(
        "not_converged" if is_inside else "boundary",
        "warning",
        f"{problem}, so the estimates and their errors cannot be trusted. That happens where past counts say little, "
        "or the series has a trend. Use past_means=[], or add the trend as a term.",
        {"past_means": []},
    )
