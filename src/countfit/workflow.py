"""The whole fit on one page: read, encode, estimate, and run the checks that cost next to nothing."""

from typing import Any

from countfit.data.sources import as_table
from countfit.design.encode import FittedData, encode_for_fit
from countfit.design.spec import ModelSpec
from countfit.diagnostics import assumptions, estimates, zeros
from countfit.estimation.estimate import estimate
from countfit.result import Result

# In the order in which a reader should meet them.
FIT_TIME_CHECKS = (
    estimates.not_converged,
    assumptions.offset_not_logged,
    estimates.limits,
    estimates.collinear,
    estimates.link_boundary,
    estimates.improper_distribution,
    zeros.weak_zero_part,
    zeros.hurdle_without_exposure,
    assumptions.non_integer,
    assumptions.overdispersion,
)


def run(spec: ModelSpec, data: Any) -> tuple[Result, FittedData]:
    family = spec.build_family()
    encoding, fitted, dropped = encode_for_fit(spec, family, as_table(data))
    fit = estimate(spec, family, encoding, fitted.rows, dropped.count)
    findings = [finding for check in FIT_TIME_CHECKS for finding in check(fit)]
    on_reading = fitted.filtered.table.findings(encoding.formula.used)
    return fit.result.with_findings(*findings, *dropped.findings, *on_reading), fitted
