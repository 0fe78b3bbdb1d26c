"""What a fit has to say about itself, beyond its numbers."""

import re
from dataclasses import dataclass, field, replace
from typing import Any, Literal

Code = Literal[
    "rows_dropped",
    "collinear",
    "separation",
    "boundary",
    "not_converged",
    "non_integer",
    "overdispersion",
    "underdispersion",
    "excess_zeros",
    "no_zeros",
    "numeric_codes",
    "explosive",
    "nonlinear",
    "influential",
    "autocorrelation",
    "few_clusters",
    "family_chosen",
    "weak_zero_part",
    "offset_not_logged",
    "exposure_missing",
    "bounded",
    "file_read",
    "short_panel",
    "earlier_trends",
]
Severity = Literal["note", "warning"]


@dataclass(frozen=True)
class Finding:
    """One observation about a fit. A `warning` changes how to read the result; a `note` informs."""

    code: Code
    severity: Severity
    message: str
    # The options that mend it, for `fit.refit(**finding.remedy)`; empty where that takes a judgement.
    remedy: dict[str, Any] = field(default_factory=dict, compare=False)
    # The passages of the message that name single rows, each of the form "3 of 90 rows: row 1, ...".
    citations: tuple[str, ...] = field(default=(), repr=False, compare=False)

    def __str__(self) -> str:
        return f"[{self.code}] {self.message}"

    def without_rows(self) -> "Finding":
        """For reports and saved models, which go to people who may not see the data."""
        message = self.message
        if self.code == "file_read" and re.search(r"\brow \d", message):
            # The reader quotes cells as well as rows.
            message = "Some rows of the file needed a decision. Print the original fit to see which."
        for citation in self.citations:
            message = message.replace(citation, citation.partition(":")[0])
        return replace(self, message=message, citations=())

    def to_dict(self) -> dict[str, Any]:
        return {"code": self.code, "severity": self.severity, "message": self.message, "remedy": self.remedy}
