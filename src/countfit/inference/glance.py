"""Statistics of the whole model, and its comparison with the model that has no predictors."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from countfit.data.table import Selection
from countfit.design.encoding import INTERCEPT_ONLY, NO_COLUMNS
from countfit.design.rows import Rows
from countfit.errors import CountfitError
from countfit.estimation.estimate import estimate
from countfit.estimation.search import find_peak
from countfit.inference.likelihoods import fit_totals, totals
from countfit.inference.records import Test
from countfit.inference.wald import columns_statistic, likelihood_test, wald_test
from countfit.numerics.arrays import Array
from countfit.result import Result


@dataclass(frozen=True)
class Statistics:
    glance: dict[str, Any]
    # Whether the predictors, together, explain anything.
    test: Test | None


def model_statistics(result: Result, rows: Rows) -> Statistics:
    family = result.family
    loglik, deviance = fit_totals(result, rows)
    null_loglik, null_deviance, n_null = _null_model(result, rows)
    has_likelihood = family.has_likelihood and rows.whole
    df = result.n_parameters - n_null

    test = None
    if df > 0 and not math.isnan(result.scale):
        # Where the counts are huge, deviances keep the digits that log-likelihoods lose.
        gain = null_deviance - deviance if result.is_glm and family.dispersion is None else 2 * (loglik - null_loglik)
        test = likelihood_test(result, gain, df)
    ratio_test = test if has_likelihood else None
    # Nobody doubts that absorbed groups differ, so there too the test is of the coefficients alone.
    if (result.robustness is not None or result.encoding.formula.absorbs) and df > 0:
        slopes = {
            name: range(layout.has_intercept, len(layout.names)) for name, layout in result.encoding.layouts.items()
        }
        test = wald_test(result, *columns_statistic(result, slopes))
        test = test if test.df else None
    wald = test if test and test.test == "wald" and not math.isnan(test.statistic) else None
    dispersion = {"theta": None, "theta_se": None, "alpha": None, "phi": None, "phi_se": None} | _dispersion(result)
    glance = {
        "family": family.name,
        "zeros": family.zeros,
        "link": family.link.name,
        "cov": "model" if result.robustness is None else result.robustness.kind,
        "nobs": result.nobs,
        "n_dropped": result.n_dropped,
        "df_residual": result.df_residual,
        "loglik": loglik if has_likelihood else None,
        "aic": 2 * result.n_parameters - 2 * loglik if has_likelihood else None,
        "bic": math.log(result.nobs) * result.n_parameters - 2 * loglik if has_likelihood else None,
        "deviance": deviance if result.is_glm else None,
        "null_deviance": null_deviance if result.is_glm else None,
        "deviance_dispersion": deviance / result.df_residual if result.is_glm and result.df_residual > 0 else None,
        "pearson_dispersion": result.pearson_dispersion,
        **dispersion,
        "lr_statistic": ratio_test.statistic if ratio_test else 0.0 if has_likelihood else None,
        "lr_df": df if has_likelihood else None,
        "lr_p_value": ratio_test.p_value if ratio_test else None,
        "wald_statistic": wald.statistic if wald else None,
        "wald_p_value": wald.p_value if wald else None,
        "pseudo_r2": (1 - loglik / null_loglik if df and null_loglik < -1e-9 else 0.0) if has_likelihood else None,
        "converged": result.converged,
    }
    if math.isnan(null_loglik) and result.encoding.formula.is_mixed:
        glance |= dict.fromkeys(["lr_statistic", "lr_df", "pseudo_r2"])
    return Statistics(glance, test)


def _null_model(result: Result, rows: Rows) -> tuple[float, float, int]:
    """The log-likelihood, deviance and size of the model that keeps only offsets, random effects and an intercept.

    As in R's glm.nb, its log-likelihood estimates theta afresh and its deviance holds the fit's.
    """
    formula = result.encoding.formula
    layouts = {
        name: INTERCEPT_ONLY
        if layout.has_intercept or (layout.names if name != "count" else formula.absorbs)
        else NO_COLUMNS
        for name, layout in result.encoding.layouts.items()
    }
    if formula.is_mixed:
        try:
            null = estimate(
                replace(result.spec, start=None), result.family, replace(result.encoding, layouts=layouts), rows, 0
            ).result
        except CountfitError:
            # The effects may be beyond integrating without the predictors. The fit stands.
            return math.nan, math.nan, result.n_parameters
        return *fit_totals(null, rows), null.n_parameters
    if result.family.link.positive and layouts["count"] is NO_COLUMNS and "count" not in rows.offsets:
        # Every mean would be 0.
        return -math.inf, math.inf, sum(len(layout.names) for layout in layouts.values())
    all_rows, rows = rows, _tallied(rows)
    peak = find_peak(result.family, rows, layouts)[0]
    loglik, deviance = totals(peak.model, peak.solution.point)
    if result.is_glm and layouts.get("dispersion") is INTERCEPT_ONLY:
        held = replace(result.model_on(all_rows), rows=rows).holding_dispersion(result.parameters).rows
        peak = find_peak(result.family, held, layouts | {"dispersion": NO_COLUMNS})[0]
        deviance = totals(peak.model, peak.solution.point)[1]
    return loglik, deviance, sum(len(layout.names) for layout in layouts.values())


def _tallied(rows: Rows) -> Rows:
    """Where rows differ only in their counts, one row for each count does for a model without predictors."""
    top = rows.fact("counts").high
    differ = any(not isinstance(values, float | None) for values in (*rows.offsets.values(), rows.trials))
    if differ or not rows.whole or len(rows) < 10_000 + 10 * top or top > 1e6:
        return rows

    def tally(part: Rows) -> Array:
        return np.array(
            [np.bincount(part.y.astype(np.intp), each, int(top) + 1) for each in (part.freq, part.weight)], float
        )

    freq, weight = rows.over(tally, ())
    y = np.flatnonzero(freq)
    selection = Selection(rows.selection.table, y)
    return Rows(selection, 1, offsets=rows.offsets, trials=rows.trials, y=y, freq=freq[y], weight=weight[y])


def _dispersion(result: Result) -> dict[str, float | None]:
    """The dispersion parameter under the family's name for it, where it is one number."""
    if result.family.dispersion is None or not result.has_constant_dispersion:
        return {}
    name, value, error = result.family.dispersion.name, result.spec.theta, math.nan
    if result.parts["dispersion"].names:
        value = float(np.exp(result.coefficients("dispersion")[0]))
        error = value * float(np.sqrt(result.coefficient_covariance("dispersion")[0, 0]))
    entries = {name: value, f"{name}_se": error if math.isfinite(error) else None}
    if name == "theta" and value is not None:
        entries["alpha"] = 1 / value if value else math.inf
    return entries
