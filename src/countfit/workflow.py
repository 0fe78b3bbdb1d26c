"""The whole fit on one page: encode, estimate, choose a family, set the covariance, and run the cheap checks."""

from dataclasses import replace

from countfit.choice import choose_family
from countfit.data.table import Table
from countfit.design.encode import FittedData
from countfit.design.prepare import rows_for_fit
from countfit.design.spec import ModelSpec
from countfit.diagnostics import assumptions, dispersion, estimates, exposure, frequencies, groups, zeros
from countfit.diagnostics.remedies import with_possible_remedies
from countfit.estimation.estimate import estimate
from countfit.inference.covariance import with_chosen_covariance
from countfit.prediction.predict import Target
from countfit.result import Result

# In the order in which a reader should meet them.
CHECKS_OF_THE_SEARCH = (
    estimates.not_converged,
    estimates.limits,
    estimates.collinear,
    estimates.link_boundary,
    estimates.improper_distribution,
    zeros.weak_zero_part,
    zeros.hurdle_without_exposure,
)
CHECKS_OF_THE_MODEL = (
    exposure.offset_not_logged,
    assumptions.non_integer,
    dispersion.overdispersion,
    groups.variances_on_edge,
    groups.short_panel,
)


def run(spec: ModelSpec, table: Table) -> tuple[Result, FittedData]:
    family = spec.build_family()
    encoding, data, dropped = rows_for_fit(spec, family, table)
    fit, reasons = estimate(spec, family, encoding, data.rows, dropped.count), []
    if spec.is_auto:
        fit, reason = choose_family(fit)
        reasons.append(reason)
    findings = [finding for of_search in CHECKS_OF_THE_SEARCH for finding in of_search(fit)]
    result = with_chosen_covariance(fit.result, fit.model)
    fitted = Target(result, data.rows)
    findings += [finding for of_model in CHECKS_OF_THE_MODEL for finding in of_model(fitted)]
    if spec.is_auto and result.converged:
        # The choice never moves to a zero-inflated model, so it must point to one.
        findings += frequencies.too_many_zeros(fitted)
    findings += [*result.findings, *reasons, *dropped.findings, *data.filtered.table.findings(encoding.formula.used)]
    return replace(result, findings=tuple(with_possible_remedies(result, findings))) if findings else result, data
