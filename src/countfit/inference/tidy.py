"""The table of coefficients, with tests and intervals."""

import numpy as np
import pandas as pd
from pandas.api.internals import create_dataframe_from_blocks

from countfit.inference.wald import COLUMNS, exponentiated, require_ratios, wald_columns
from countfit.numerics.arrays import Array
from countfit.result import Result

_COLUMNS = pd.Index(["part", "term", *COLUMNS])
_TEXT = pd.StringDtype(na_value=np.nan)


def reported_parts(result: Result) -> list[str]:
    """A dispersion without a formula belongs in `glance`, and not among the coefficients."""
    return [name for name in result.parts if name != "dispersion" or result.spec.dispersion is not None]


def coefficient_rows(result: Result, level: float, limits: Array | None = None) -> Array:
    """One row for each numeric column of `tidy`, and a column for each coefficient. `limits` replace Wald's."""
    parts = reported_parts(result)
    estimates = np.concatenate([result.coefficients(part) for part in parts])
    variances = np.concatenate([result.coefficient_covariance(part).diagonal() for part in parts])
    numbers = wald_columns(estimates, np.sqrt(np.maximum(variances, 0.0)), result.test_df, level)
    if limits is not None:
        numbers[4:] = limits
    return numbers


@np.errstate(all="ignore")
def tidy(result: Result, exponentiate: bool, level: float, limits: Array | None = None) -> pd.DataFrame:
    parts = reported_parts(result)
    numbers = coefficient_rows(result, level, limits)
    if exponentiate:
        require_ratios(result)
        exponentiated(numbers)
    terms = [name for part in parts for name in result.parts[part].names]
    labels = [part for part in parts for _ in result.parts[part].names]
    # The ordinary constructors would take a third of the time of a small fit.
    texts, places = _TEXT.construct_array_type()._from_sequence(labels + terms, dtype=_TEXT), np.arange(8)
    blocks = [(texts[: len(terms)], places[:1]), (texts[len(terms) :], places[1:2]), (numbers, places[2:])]
    return create_dataframe_from_blocks(blocks, pd.RangeIndex.from_range(range(len(terms))), _COLUMNS.view())
