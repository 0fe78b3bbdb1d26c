"""A test of each term, after all the terms that do not contain it (type II)."""

from functools import cache

import pandas as pd

from countfit.data.progress import with_progress
from countfit.design.rows import Rows
from countfit.estimation.submodels import Submodels
from countfit.inference.tidy import reported_parts
from countfit.inference.wald import columns_statistic, likelihood_test, wald_test
from countfit.result import Result


def term_tests(result: Result, rows: Rows | None) -> pd.DataFrame:
    """Likelihood-ratio or F tests, which need the `rows`; Wald tests under a robust covariance."""
    submodels = None if rows is None else Submodels(result, rows)

    @cache
    def without(part: str, columns: tuple[int, ...]) -> tuple[float, int]:
        if submodels is None:
            return columns_statistic(result, {part: columns})
        loss, df = submodels.loss(part, dict.fromkeys(columns, 0.0))
        return 2 * loss, df

    layouts, lines = result.encoding.layouts, []
    terms = [(part, term) for part in reported_parts(result) for term in layouts[part].terms]
    for part, term in with_progress(terms, "Tests of terms", result.spec.progress):
        columns = layouts[part].terms
        wider = tuple(column for other in columns if set(other) > set(term) for column in columns[other])
        smaller, larger = without(part, tuple(sorted([*wider, *columns[term]]))), without(part, wider)
        test = (wald_test if submodels is None else likelihood_test)(
            result, smaller[0] - larger[0], smaller[1] - larger[1]
        )
        name = ":".join(result.encoding.variables[key].label for key in term)
        lines.append((part, name, test.df, test.statistic, test.p_value, test.test))
    return pd.DataFrame(lines, columns=["part", "term", "df", "statistic", "p_value", "test"])
