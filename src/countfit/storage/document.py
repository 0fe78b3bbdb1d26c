"""The file: a format version, the model, and a checksum that shows damage."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from countfit.data.table import Table
from countfit.design.encode import FittedData
from countfit.design.prepare import rows_again
from countfit.design.rows import Rows
from countfit.errors import CountfitError, counted
from countfit.inference.glance import Statistics
from countfit.inference.likelihoods import totals
from countfit.result import Result
from countfit.storage.estimates import read_result, read_statistics, result_data, statistics_data
from countfit.storage.plain import real, require, strict, typed
from countfit.version import VERSION as RELEASE
from countfit.writing import as_path

FORMAT = "countfit model"
VERSION = 1
MAX_BYTES = 256 * 2**20


@dataclass(frozen=True)
class Saved:
    result: Result
    statistics: Statistics
    # It rests on averages over the rows, so it cannot be made again without them.
    explanation: str
    # The deviance or the log-likelihood, by which the fitted rows are known again.
    fingerprint: float


def fingerprint(result: Result, rows: Rows) -> float:
    loglik, deviance = totals(result.model_on(rows), result.parameters)
    # With huge counts, the deviance keeps the digits that the log-likelihood loses.
    return deviance if result.is_glm else loglik


def as_text(saved: Saved, **more: Any) -> str:
    """`more` is what another kind of model adds to a regression."""
    return sealed(
        {
            **result_data(saved.result),
            "statistics": statistics_data(saved.statistics),
            "explanation": saved.explanation,
            "fingerprint": saved.fingerprint,
            **more,
        },
        is_small=len(saved.result.parameters) < 100,
    )


def sealed(model: dict[str, Any], *, is_small: bool) -> str:
    model = strict(model)
    document = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": RELEASE,
        "checksum": checksum(model),
        "model": model,
    }
    text = json.dumps(document, allow_nan=False, indent=1 if is_small else None) + "\n"
    if len(text) > MAX_BYTES:
        raise CountfitError(
            f"This model would take more than {MAX_BYTES >> 20} MB, the most that can be saved. Merge rare levels."
        )
    return text


def checksum(model: Any) -> str:
    """Of the content, so that other spacing, line ends or order of keys are no damage."""
    return sha256(json.dumps(model, sort_keys=True, separators=(",", ":"), allow_nan=False).encode()).hexdigest()


def read_regression(model: Any) -> Saved:
    return Saved(
        read_result(model),
        read_statistics(model["statistics"]),
        typed(model["explanation"], str),
        real(model["fingerprint"]),
    )


def read_saved(path: Any, read: Callable[[Any], Any] = read_regression) -> Any:
    file = as_path(path)
    try:
        if not file.is_file():
            raise CountfitError(f"There is no file {str(path)!r}. Give the path that fit.save() or --save wrote.")
        if file.stat().st_size > MAX_BYTES:
            raise CountfitError(
                f"{file.name} is larger than {MAX_BYTES >> 20} MB, which no saved model is. Check the path."
            )
        content = file.read_bytes()
    except OSError as error:
        raise CountfitError(f"Cannot read {str(path)!r}: {error.strerror}.") from None
    return from_text(content, file.name, read)


def from_text(content: str | bytes, name: str, read: Callable[[Any], Any] = read_regression) -> Any:
    try:
        document = json.loads(content)
    except (ValueError, RecursionError):
        raise CountfitError(
            f"{name} is not a saved model, or is damaged: it is not whole JSON. Save the model again."
        ) from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise CountfitError(f"{name} is not a saved countfit model. Give the file that fit.save() or --save wrote.")
    number = document.get("version")
    if type(number) is int and number > VERSION:
        raise CountfitError(
            f"{name} was saved by a newer countfit, in format version {number}; this one reads up to {VERSION}. "
            "Upgrade countfit."
        )
    try:
        require(type(number) is int and number == VERSION, "version")
        model = document["model"]
        require(checksum(model) == document["checksum"], "content")
        return read(model)
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else str(error).partition("\n")[0].rstrip(".")
        raise CountfitError(f"{name} is damaged, or was edited: {reason[:200]}. Save the model again.") from None


def fitted_rows(saved: Saved, table: Table) -> FittedData:
    """The table's rows, if they are the ones that were fitted. Their order does not matter."""
    result = saved.result
    data = rows_again(result.spec, result.encoding, result.family, table)
    if data.rows.nobs != result.nobs:
        difference = f"they give {counted(data.rows.nobs, 'row')} where it had {result.nobs:,}"
    elif not math.isclose(fingerprint(result, data.rows), saved.fingerprint, rel_tol=1e-9, abs_tol=1e-8):
        difference = "some of their values differ"
    else:
        return data
    raise CountfitError(
        f"These are not the data that the model was fitted to: {difference}. To predict other rows, load without "
        "data and use fit.predict(new)."
    )
