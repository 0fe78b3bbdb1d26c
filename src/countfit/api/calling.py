"""What every public call does around its work."""

import warnings
from collections.abc import Callable, Iterable
from functools import wraps
from typing import ParamSpec, TypeVar

from countfit.data.passes import numerical_work
from countfit.errors import CountfitWarning
from countfit.findings import Finding

Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")


def numerical(function: Callable[Arguments, Answer]) -> Callable[Arguments, Answer]:
    @wraps(function)
    def within(*arguments: Arguments.args, **options: Arguments.kwargs) -> Answer:
        with numerical_work():
            return function(*arguments, **options)

    return within


def warn(findings: Iterable[Finding], stacklevel: int = 3) -> None:
    for finding in findings:
        if finding.severity == "warning":
            warnings.warn(str(finding), CountfitWarning, stacklevel=stacklevel)


def warned(answer: Answer, findings: Iterable[Finding]) -> Answer:
    warn(findings, stacklevel=5)
    return answer
