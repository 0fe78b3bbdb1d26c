"""Every check that a fit does not run by itself."""

from countfit.diagnostics import assumptions, bounds, dispersion, exposure, frequencies, influence, lagged, shapes
from countfit.diagnostics.remedies import with_possible_remedies
from countfit.diagnostics.screen import Screen
from countfit.diagnostics.unused import spare_columns
from countfit.findings import Finding
from countfit.prediction.predict import Target

# Faults of the formula come first, since mending them may mend the rest.
ON_SAMPLE = (exposure.forgotten_exposure, shapes.missing_shapes)
ON_ALL_ROWS = (
    bounds.explosive,
    lagged.lagged_outcome,
    influence.influential,
    dispersion.mild_overdispersion,
    dispersion.underdispersion,
    frequencies.too_many_zeros,
    frequencies.no_zeros,
    bounds.bounded,
    assumptions.autocorrelation,
)


def all_findings(fitted: Target) -> list[Finding]:
    """The fit's own findings and the costly ones, warnings first."""
    findings = list(fitted.result.findings)
    if fitted.result.converged and fitted.result.pearson_df > 0:
        findings += fitted.on_pool(_on_sample, spare_columns(fitted))
        findings += [
            finding for check in ON_ALL_ROWS for finding in check(fitted) if finding not in fitted.result.findings
        ]
    # One that names the missing term replaces the general one.
    by_term = [
        each for each in findings if each.code == "overdispersion" and {"formula", "categorical"} & set(each.remedy)
    ]
    findings = [each for each in findings if not by_term or each.code != "overdispersion" or each in by_term]
    return sorted(with_possible_remedies(fitted.result, findings), key=lambda finding: finding.severity != "warning")


def _on_sample(pool: Target) -> list[Finding]:
    screen = Screen(pool)
    return [finding for check in ON_SAMPLE for finding in check(screen)]
