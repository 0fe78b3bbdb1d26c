"""What a fit has to say about itself, beyond its numbers."""

from dataclasses import dataclass
from typing import Literal

Code = Literal[
    "rows_dropped",
    "collinear",
    "separation",
    "boundary",
    "not_converged",
    "non_integer",
    "overdispersion",
    "offset_not_logged",
    "weak_zero_part",
    "exposure_missing",
    "file_read",
]


@dataclass(frozen=True)
class Finding:
    """One observation about a fit. A `warning` changes how to read the result; a `note` informs."""

    code: Code
    severity: Literal["note", "warning"]
    message: str

    def __str__(self) -> str:
        return f"[{self.code}] {self.message}"
