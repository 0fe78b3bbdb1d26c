"""A series as plain data and back: a regression on its past, and the last values of that past."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from countfit.design.encoding import Encoding, Variable, part_layouts
from countfit.formula import tree
from countfit.series.dynamics import make_dynamics, with_columns
from countfit.series.outlook import Outlook
from countfit.series.timeline import Calendar
from countfit.storage import document
from countfit.storage.document import Saved, read_regression
from countfit.storage.plain import real, reals, require, typed


@dataclass(frozen=True)
class SavedSeries:
    regression: Saved
    outlook: Outlook


def as_text(saved: SavedSeries) -> str:
    outlook, result = saved.outlook, saved.regression.result
    # A file spells every column as a term of a formula, so the season and the past go in back-ticks.
    nodes = [tree.name(name) for name in outlook.dynamics.terms]
    own = outlook.encoding.with_dispersion() if result.parts.keys() - outlook.encoding.layouts else outlook.encoding
    terms = (*own.formula.parts["count"].terms, *((node,) for node in nodes))
    spelled = _with_terms(own, terms, own.variables | {node.text: Variable(node) for node in nodes})
    series = {
        "dynamics": asdict(outlook.dynamics),
        "periods": outlook.first,
        "calendar": outlook.calendar and asdict(outlook.calendar),
        **{name: getattr(outlook, name) for name in ("counts", "means", "seen_past", "time_columns", "time_inputs")},
    }
    regression = replace(saved.regression, result=replace(result, encoding=spelled))
    return document.as_text(regression, kind="series", series=series)


def read_series(model: Any) -> SavedSeries:
    regression, data = read_regression(model), model["series"]
    result, dynamics = regression.result, make_dynamics(**data["dynamics"])
    require(result.family.name in ("poisson", "negbin") and not result.family.zeros and not result.effects, "family")
    spelled, added = result.encoding, [tree.quoted(name) for name in dynamics.terms]
    terms = spelled.formula.parts["count"].terms
    n_own = len(terms) - len(added)
    require([[node.text for node in term] for term in terms[n_own:]] == [[key] for key in added], "list of lags")
    own = _with_terms(spelled, terms[:n_own], {key: v for key, v in spelled.variables.items() if key not in added})
    wider = with_columns(replace(own, formula=replace(own.formula, time=None)), dynamics.terms)
    count = replace(result.parts["count"], names=wider.layouts["count"].names)
    result = replace(result, encoding=wider, parts=result.parts | {"count": count})

    require(typed(data["periods"], int) == result.nobs + dynamics.depth, "number of periods")
    outlook = Outlook(
        result,
        dynamics,
        own,
        data["periods"],
        reals(data["counts"], max(dynamics.past_counts, default=0)),
        reals(data["means"], max(dynamics.past_means, default=0)),
        reals(data["seen_past"], len(dynamics.past_counts + dynamics.past_means)),
        None if data["calendar"] is None else _read_calendar(data["calendar"]),
        tuple(typed(name, str) for name in data["time_columns"]),
        tuple(typed(name, str) for name in data["time_inputs"]),
    )
    require((np.abs(np.concatenate([outlook.counts, outlook.means, outlook.seen_past])) < 1e6).all(), "past")
    return SavedSeries(replace(regression, result=result), outlook)


def _with_terms(encoding: Encoding, terms: Any, variables: dict[str, Variable]) -> Encoding:
    parts = encoding.formula.parts
    formula = replace(encoding.formula, parts=parts | {"count": replace(parts["count"], terms=terms)})
    return replace(encoding, formula=formula, variables=variables, layouts=part_layouts(formula, variables))


def _read_calendar(data: Any) -> Calendar:
    require(real(data["stride"]) > 0, "calendar")
    calendar = Calendar(typed(data["name"], str), data["unit"], data["last"], data["stride"])
    # A fault must show now, and not in some later forecast.
    require(len(calendar.following(2).dropna()) == 2, "calendar")
    return calendar
