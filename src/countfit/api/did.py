"""`did` and what it returns."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from countfit.api.calling import warn
from countfit.data.passes import numerical_work
from countfit.data.sources import as_table
from countfit.design.options import check_level, make_spec
from countfit.errors import CountfitError
from countfit.inference.treatment import Impact
from countfit.numerics.rounding import number, p_phrase, percent_change, with_interval
from countfit.present.display import Display
from countfit.present.summary import Findings, Summary
from countfit.study import Study, study

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def did(
    formula: str,
    data: Any,
    *,
    unit: str,
    time: str,
    treated: str,
    exposure: str | None = None,
    cluster: str | None = None,
    weights: str | None = None,
    categorical: Sequence[str] | None = None,
    reference: Mapping[str, Any] | None = None,
    where: str | None = None,
    level: float = 0.95,
) -> "DifferenceInDifferences":
    """The effect of a treatment on a count, by difference in differences. Units may start it at different times.

    Parameters
    ----------
    formula
        The outcome and any predictors that change over time, such as ``"crimes ~ 1"``.
    unit, time
        The columns that say whose count a row holds, and of which period. Only the periods' order counts.
    treated
        A column or condition that is true in the rows under treatment, such as ``"lit and year >= 2021"``.
    cluster
        A column whose groups hold whole units, if those were treated together; by default, the unit.

    The other options are those of `fit`.
    """
    if not all(isinstance(text, str) for text in (unit, time, treated, cluster or "")):
        raise CountfitError('unit, time, treated and cluster each take one column, as in unit="street".')
    options = {
        "exposure": exposure,
        "weights": weights,
        "categorical": categorical,
        "reference": reference,
        "where": where,
    }
    spec = make_spec(formula, family="poisson", absorb=unit, cluster=cluster or unit, time=time, **options)
    with numerical_work():
        found = study(spec, as_table(data), treated, check_level(level))
    warn(found.findings)
    return DifferenceInDifferences(found)


class DifferenceInDifferences(Summary):
    """`estimate` is the ratio of ratios: the events under treatment over those expected without it.

    `prevented` is the difference between the two, and is negative where events were added. `event_study` and `cohorts`
    give the ratio by periods since the start and by time of the start. `earlier_trends` is the same
    ratio just before the start, with its `p_value`, or None.
    """

    def __init__(self, found: Study) -> None:
        self._study, overall = found, found.overall
        self.estimate, self.std_error, self.p_value = overall.estimate, overall.std_error, overall.p_value
        self.conf_low, self.conf_high = overall.conf_low, overall.conf_high
        self.observed, self.expected = overall.observed, overall.expected
        self.prevented = overall.expected - overall.observed
        self.prevented_low, self.prevented_high = (
            overall.observed * (1 / limit - 1) if limit else math.inf for limit in (overall.conf_high, overall.conf_low)
        )
        self.event_study, self.cohorts, self.earlier_trends = found.event_study, found.cohorts, found.earlier_trends
        self.findings = Findings(found.findings)
        caveat = (
            "This is the effect of the treatment if, without it, the treated units' counts would have moved in "
            "proportion to the others'."
        )
        super().__init__(
            Display(f"Difference in differences for {found.outcome}", [], [], self._lines(), found.findings, (caveat,))
        )

    def plot(self, ax: Any = None) -> "Figure":
        """The event study."""
        from countfit.present.event_study import plot_event_study

        return plot_event_study(self._study, ax)

    def _lines(self) -> list[tuple[str, str]]:
        found, sign = self._study, math.copysign(1, self.prevented)
        interval, events = f"{100 * found.level:g}% interval", number(abs(self.prevented), 3)
        observed = f"{self.observed:,.0f}" if self.observed.is_integer() else number(self.observed, 3)
        if not math.isnan(self.p_value):
            fewest, most = (
                number(value, 3) for value in sorted([sign * self.prevented_low, sign * self.prevented_high])
            )
            events += f" ({interval} {fewest} to {most})"
        starts = f", starting at {len(self.cohorts)} different times" * (len(self.cohorts) > 1)
        return [
            ("Ratio of ratios", _ratio(found.overall, interval)),
            ("Change", percent_change(self.estimate)),
            ("Events prevented" if sign > 0 else "Events added", events),
            (
                "Under treatment",
                f"{observed} events, against {number(self.expected, 3)} expected without it",
            ),
            ("Units", f"{found.n_treated_units:,} treated of {found.n_units:,}{starts}"),
            (
                "Before treatment",
                "too few periods to test" if self.earlier_trends is None else _ratio(self.earlier_trends, interval),
            ),
        ]


def _ratio(impact: Impact, interval: str) -> str:
    ratio, low, high = with_interval([impact.estimate, impact.conf_low, impact.conf_high], is_ratio=True)
    return ratio if math.isnan(impact.p_value) else f"{ratio} ({interval} {low} to {high}), {p_phrase(impact.p_value)}"
