"""The table of coefficients, with Wald tests and intervals."""

import numpy as np
import pandas as pd
from pandas.api.internals import create_dataframe_from_blocks

from countfit.errors import CountfitError
from countfit.numerics.arrays import Array
from countfit.numerics.tails import critical_value, two_sided_p
from countfit.result import Result

_COLUMNS = pd.Index(["part", "term", "estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high"])
_TEXT = _COLUMNS.dtype


def reported_parts(result: Result) -> list[str]:
    """A dispersion without a formula belongs in `glance`, and not among the coefficients."""
    return [name for name in result.parts if name != "dispersion" or result.spec.dispersion is not None]


def wald_rows(result: Result, part: str, level: float) -> Array:
    """One row for each numeric column of `tidy`, and one column for each of a part's coefficients."""
    estimate = result.coefficients(part)
    error = np.sqrt(result.coefficient_covariance(part).diagonal())
    statistic = estimate / error
    margin = critical_value(level, result.test_df) * error
    p_value = two_sided_p(statistic, result.test_df)
    return np.array([estimate, error, statistic, p_value, estimate - margin, estimate + margin])


def tidy(result: Result, exponentiate: bool, level: float) -> pd.DataFrame:
    if exponentiate and result.family.link.ratio is None:
        raise CountfitError(
            f"Under the {result.family.link.name} link a coefficient is no log ratio, so its exponential "
            "means nothing. Leave exponentiate out."
        )
    parts = reported_parts(result)
    numbers = np.concatenate([wald_rows(result, part, level) for part in parts], axis=1)
    if exponentiate:
        numbers[[0, 4, 5]] = np.exp(numbers[[0, 4, 5]])
    terms = [name for part in parts for name in result.parts[part].names]
    labels = [part for part in parts for _ in result.parts[part].names]
    # The ordinary constructor would take a quarter of the time of a small fit.
    blocks = [
        (pd.array(labels, dtype=_TEXT), np.array([0])),
        (pd.array(terms, dtype=_TEXT), np.array([1])),
        (numbers, np.arange(2, 8)),
    ]
    return create_dataframe_from_blocks(blocks, index=pd.RangeIndex(len(terms)), columns=_COLUMNS.copy())
