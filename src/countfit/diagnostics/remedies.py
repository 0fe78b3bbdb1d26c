"""A check offers its usual remedy, which the fit's other options may rule out."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from countfit.design.options import make_spec
from countfit.design.refusals import RANDOM_REFUSALS, check_refusals
from countfit.errors import CountfitError
from countfit.findings import Finding
from countfit.result import Result


def with_possible_remedies(result: Result, findings: Iterable[Finding]) -> Iterator[Finding]:
    for finding in findings:
        try:
            if finding.remedy:
                options = {"formula": result.spec.formula} | result.spec.options | finding.remedy
                check_refusals(make_spec(**options), RANDOM_REFUSALS if result.encoding.formula.is_mixed else ())
        except CountfitError:
            finding = replace(finding, remedy={})
        yield finding
