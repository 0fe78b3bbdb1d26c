"""Rates that allow for the mix of a population, such as its ages: directly and indirectly standardised."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from countfit.api.calling import numerical
from countfit.design.options import check_level, check_positive
from countfit.errors import CountfitError
from countfit.families import FAMILIES
from countfit.families.inputs import Predictors
from countfit.numerics.arrays import Array
from countfit.numerics.rounding import number, p_phrase
from countfit.present.display import Display
from countfit.rates.exact import mean_limits, two_sided_exact
from countfit.rates.inputs import amounts, beside, counts_in, has_names, require, rows_of
from countfit.rates.shown import Shown, per_phrase, ranged


@dataclass(frozen=True, repr=False)
class StandardisedRate(Shown):
    estimate: float
    std_error: float
    conf_low: float
    conf_high: float
    crude: float
    level: float
    per: float

    def _display(self) -> Display:
        lines = [
            ("Standardised", ranged(self.estimate, self.conf_low, self.conf_high, self.level)),
            ("Crude", number(self.crude)),
        ]
        return Display(f"Directly standardised rate {per_phrase(self.per)}", lines, [])


@dataclass(frozen=True, repr=False)
class StandardisedRatio(Shown):
    observed: int
    expected: float
    estimate: float
    conf_low: float
    conf_high: float
    p_value: float
    level: float

    def _display(self) -> Display:
        ratio = ranged(self.estimate, self.conf_low, self.conf_high, self.level, is_ratio=True)
        lines = [
            ("Events", f"{self.observed:,} observed, {number(self.expected)} expected"),
            ("Ratio", f"{ratio}, {p_phrase(self.p_value)}"),
        ]
        return Display("Standardised ratio of observed to expected events", lines, [])


@numerical
def standardised_rate(
    counts: Any, exposure: Any, standard: Any, level: float = 0.95, *, per: float = 1, by: Any = None
) -> Any:
    """The rate that a `standard` population would have, with Fay and Feuer's gamma interval.

    Each row is a stratum, and `standard` holds its size or share in the standard population. With `by`, the
    result is a table with a row for each group.
    """
    y, level, per = counts_in("counts", counts), check_level(level), check_positive("per", per)
    sizes, watched = _standard("standard", standard, y), amounts("exposure", exposure, y, may_be_zero=True)
    if (unseen := (watched == 0) & ((sizes > 0) | (y.to_numpy() > 0))).any():
        raise CountfitError(
            f"exposure is 0 in {rows_of(y).cite(unseen)}. Such a stratum has no rate: merge it with a neighbour."
        )
    tail, totals = (1 - level) / 2, []

    def of_group(y: Array, watched: Array, sizes: Array) -> StandardisedRate:
        totals.append(sizes.sum())
        if not totals[-1]:
            raise CountfitError("standard is 0 in every stratum. Give the standard population's sizes or shares.")
        if not np.isclose(totals[-1], totals[0], rtol=1e-6, atol=0):
            raise CountfitError(
                f"standard adds up to {totals[0]:,.10g} in one group of by and to {totals[-1]:,.10g} in another, so "
                "their rates cannot be compared. Give every group a row for every stratum, even with a count of 0."
            )
        weights = np.where(sizes > 0, per * sizes / sizes.sum() / watched, 0.0)
        rate, variance, heaviest = float(weights @ y), float(weights**2 @ y), weights.max()
        low = variance / rate * special.gammaincinv(rate**2 / variance, tail) if rate else 0.0
        # The upper limit allows for one more event, in the stratum where it would weigh most.
        mean, wider = rate + heaviest, variance + heaviest**2
        high = wider / mean * special.gammainccinv(mean**2 / wider, tail)
        crude = float(per * y.sum() / watched.sum())
        return StandardisedRate(rate, variance**0.5, float(low), float(high), crude, level, per)

    return _in_groups(of_group, by, y, watched, sizes)


@numerical
def standardised_ratio(counts: Any, exposure: Any, rates: Any = 1, level: float = 0.95, *, by: Any = None) -> Any:
    """Observed over expected events (an SMR or SIR), with an exact interval and test.

    Each row is a stratum that expects `exposure * rates` events. Without `rates`, `exposure` is the expected count
    itself. With `by`, the result is a table with a row for each group.
    """
    y, level = counts_in("counts", counts), check_level(level)
    watched = amounts("exposure", exposure, y, may_be_zero=True)
    if (unseen := (watched == 0) & (y.to_numpy() > 0)).any():
        raise CountfitError(f"exposure is 0 although there are events in {rows_of(y).cite(unseen)}. Correct them.")

    def of_group(y: Array, expectations: Array) -> StandardisedRatio:
        observed, expected = int(y.sum()), float(expectations.sum())
        if not expected:
            raise CountfitError("exposure times rates is 0 in every stratum of a group, so it expects no events.")
        low, high = (float(limit) / expected for limit in mean_limits(observed, level))
        p_value = two_sided_exact(FAMILIES["poisson"], observed, Predictors(np.log([expected])))
        return StandardisedRatio(observed, expected, observed / expected, low, high, p_value, level)

    return _in_groups(of_group, by, y, watched * _standard("rates", rates, y))


def _standard(name: str, given: Any, y: "pd.Series[float]") -> Array:
    """A standard that names its strata serves for counts whose index repeats those names."""
    named = pd.Series(given) if isinstance(given, Mapping) else given
    if isinstance(named, pd.Series) and has_names(named) and not named.index.equals(y.index):
        if not named.index.is_unique or not y.index.isin(named.index).all():
            raise CountfitError(
                f"{name} names its strata, but the index of counts holds other names. Index the table by its strata, "
                f"or give one value for each row: data['age'].map({name})."
            )
        if name == "standard" and (lacking := named.index.difference(y.index)).size:
            raise CountfitError(f"counts has no row for the stratum {lacking[0]!r}. Add one, even with a count of 0.")
        given = named.loc[y.index]
    return amounts(name, given, y, may_be_zero=True)


def _in_groups(of_group: Callable[..., Any], by: Any, y: "pd.Series[float]", *others: Array) -> Any:
    columns = (y.to_numpy(), *others)
    if by is None:
        return of_group(*columns)
    if not pd.api.types.is_list_like(by):
        raise CountfitError("by must hold each row's group, as in by=data['region'].")
    groups = beside("by", by, y)
    missing = groups.isna().to_numpy()
    require("by", groups, np.full(len(groups), np.nan), missing, "known")
    members = groups.groupby(pd.Index(groups), observed=True).indices
    records = [asdict(of_group(*(column[rows] for column in columns))) for rows in members.values()]
    table = pd.DataFrame(records, pd.Index(list(members), name=groups.name))
    return table.drop(columns=["level", "per"], errors="ignore")
