"""What a printed fit shows, as words and cells that the text and HTML layouts share."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from countfit.design.encoding import Variable
from countfit.errors import counted
from countfit.families.base import Dispersion
from countfit.findings import Finding
from countfit.inference.glance import Statistics
from countfit.inference.tidy import reported_parts, wald_rows
from countfit.present.labels import term_labels
from countfit.present.numbers import number, p_phrase, p_value, percent_change, with_interval
from countfit.present.parts import part_wording
from countfit.result import Result


@dataclass(frozen=True)
class Grid:
    caption: str
    header: list[str]
    rows: list[list[str]]


@dataclass(frozen=True)
class Display:
    title: str
    setting: list[tuple[str, str]]
    grids: list[Grid]
    summary: list[tuple[str, str]]
    findings: tuple[Finding, ...]


def display_of(result: Result, statistics: Statistics, exponentiate: bool, level: float) -> Display:
    family, spec = result.family, result.spec
    link = "" if family.link.name in ("log", "logit") else f" ({family.link.name} link)"
    options = {
        "Formula": spec.formula,
        "Dispersion": spec.dispersion,
        "Exposure": spec.exposure,
        "Trials": spec.trials,
        "Weights": spec.weights,
        "Frequencies": spec.freq,
        "Where": spec.where,
    }
    setting = [(name, " ".join(str(text).split())) for name, text in options.items() if text]
    with np.errstate(all="ignore"):
        grids = [_coefficients(result, part, exponentiate, level) for part in reported_parts(result)]
    outcome = Variable(result.encoding.formula.outcome).label
    title = f"{family.title[0].upper()}{family.title[1:]} regression of {outcome}{link}"
    return Display(title, setting, grids, _summary_lines(result, statistics), result.findings)


def _coefficients(result: Result, part: str, exponentiate: bool, level: float) -> Grid:
    wording = part_wording(result, part)
    ratio = wording.ratio if exponentiate else None
    estimates, errors, _, p_values, lows, highs = wald_rows(result, part, level)
    if ratio:
        estimates, lows, highs = np.exp([estimates, lows, highs])
    layout, irregular = result.encoding.layouts[part], result.parts[part].irregular
    rows = []
    for column, label in enumerate(term_labels(result.encoding, part)):
        # Without an intercept, a level's coefficient is a rate in its own right, and no comparison.
        members = layout.columns[column]
        are_levels = all(result.encoding.variables[key].levels is not None for key, _ in members)
        is_rate = not members or (are_levels and not layout.has_intercept and "[T." not in layout.names[column])
        estimate, low, high = with_interval([estimates[column], lows[column], highs[column]], is_ratio=bool(ratio))
        interval = "" if low == "n/a" else f"{low} to {high}"
        if column in irregular:
            interval = _irregular_note(irregular[column], column in result.parts[part].coordinates.aliased)
        if ratio:
            change = "" if is_rate or column in irregular else percent_change(estimates[column])
            p = "" if is_rate else p_value(p_values[column])
            rows.append([label if members else wording.baseline, estimate, interval, change, p])
        else:
            error = "" if math.isnan(errors[column]) else number(errors[column])
            rows.append([label, estimate, interval, error, p_value(p_values[column])])
    header = ["", ratio or "Estimate", f"{100 * level:g}% interval", "Change" if ratio else "Std. error", "p-value"]
    caption = (
        wording.caption
        and f"{wording.caption} {'A ratio above 1' if ratio else 'A positive estimate'} {wording.higher}."
    )
    return Grid(caption, header, rows)


def _irregular_note(value: float, is_aliased: bool) -> str:
    return "collinear" if is_aliased else "not determined" if math.isnan(value) else "no finite estimate"


def _summary_lines(result: Result, statistics: Statistics) -> list[tuple[str, str]]:
    glance, test = statistics.glance, statistics.test
    dropped = f" ({glance['n_dropped']:,} more left out)" if glance["n_dropped"] else ""
    lines = [("Rows", f"{glance['nobs']:,}{dropped}")]
    if glance["loglik"] is not None:
        lines.append(("Log-likelihood", f"{glance['loglik']:,.2f}"))
    if test is not None:
        name, symbol = ("Likelihood-ratio test", "chi-squared") if test.name == "chisq" else ("F test", "F")
        df = f"{test.df:,}" if test.name == "chisq" else f"{test.df:,} and {result.test_df:,.0f}"
        lines.append((name, f"{symbol} = {number(test.statistic)} on {df} df, {p_phrase(test.p_value)}"))
    if glance["aic"] is not None:
        lines.append(("Pseudo R-squared", f"{glance['pseudo_r2']:.3f} (McFadden)"))
        lines.append(("AIC", f"{glance['aic']:,.1f}"))
    parameter = result.family.dispersion
    if parameter is not None and glance[parameter.name] is not None:
        lines.append((parameter.name.capitalize(), _dispersion(parameter, glance, fixed=result.spec.theta is not None)))
    if glance["pearson_dispersion"] is not None:
        meaning = "1 is what the model expects" if result.family.has_likelihood else "standard errors allow for it"
        lines.append(("Dispersion", f"{number(glance['pearson_dispersion'], 3)} (Pearson; {meaning})"))
    elif not result.family.has_likelihood:
        lines.append(("Dispersion", f"unknown, as {counted(glance['nobs'], 'row')} leave none to measure it"))
    return lines


def _dispersion(parameter: Dispersion, glance: dict[str, Any], *, fixed: bool) -> str:
    value, error = glance[parameter.name], glance[f"{parameter.name}_se"]
    shown = "infinite" if math.isinf(value) else number(value)
    certainty = "held fixed; " if fixed else "" if error is None else f"std. error {number(error, 3)}; "
    return f"{shown} ({certainty}{parameter.variance})"
