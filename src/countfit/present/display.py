"""What a printed fit shows, as words and cells that the text and HTML layouts share."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from countfit.design.encoding import Variable
from countfit.errors import counted
from countfit.families.base import Dispersion
from countfit.findings import Finding
from countfit.inference.glance import Statistics
from countfit.inference.groups import variance_components
from countfit.inference.tidy import coefficient_rows, reported_parts
from countfit.numerics.arrays import Array
from countfit.numerics.rounding import number, p_value, percent_change, with_interval
from countfit.present.labels import term_labels
from countfit.present.parts import part_wording
from countfit.result import Result


@dataclass(frozen=True)
class Grid:
    caption: str
    header: list[str]
    rows: list[list[str]]
    # How many leading columns hold words, which align to the left.
    n_labels: int = 1


@dataclass(frozen=True)
class Display:
    title: str
    setting: list[tuple[str, str]]
    grids: list[Grid]
    summary: list[tuple[str, str]] = field(default_factory=list)
    findings: tuple[Finding, ...] = ()
    notes: tuple[str, ...] = ()


def display_of(
    result: Result, statistics: Statistics, exponentiate: bool, level: float, limits: Array | None = None
) -> Display:
    """`limits` are profile intervals, in place of Wald's."""
    spec = result.spec
    options = {
        "Formula": spec.formula,
        "Absorbed": absorbed_phrase(result),
        "Dispersion": spec.dispersion,
        "Exposure": spec.exposure,
        "Trials": spec.trials,
        "Weights": spec.weights,
        "Frequencies": spec.freq,
        "Where": spec.where,
    }
    setting = [(name, " ".join(str(text).split())) for name, text in options.items() if text]
    summary = summary_lines(result, statistics)
    if limits is not None:
        summary.insert(1, ("Intervals", "profile likelihood (p-values are Wald's)"))
    grids = [
        _coefficients(result, part, numbers, exponentiate, level)
        for part, numbers in by_part(result, level, limits).items()
    ]
    if result.encoding.formula.is_mixed:
        grids.append(_variances(result, level))
    return Display(title_of(result), setting, grids, summary, result.findings)


def title_of(result: Result) -> str:
    family = result.family
    link = "" if family.link.name in ("log", "logit") else f" ({family.link.name} link)"
    return (
        f"{capitalised(family.title)}{' mixed' * result.encoding.formula.is_mixed} regression of "
        f"{Variable(result.encoding.formula.outcome).label}{link}"
    )


def absorbed_phrase(result: Result) -> str:
    if result.effects is None or result.effects.are_random:
        return ""
    pairs = zip(result.encoding.groupings, result.effects.groups, strict=True)
    return ", ".join(
        f"{grouping.grouped.name} ({counted(np.isfinite(group.values).sum(), 'group')})" for grouping, group in pairs
    )


def _variances(result: Result, level: float) -> Grid:
    rows = []
    for line in variance_components(result, level).to_dict("records"):
        interval = (
            f"{number(line['conf_low'], 3)} to {number(line['conf_high'], 3)}"
            if math.isfinite(line["conf_high"])
            else ""
        )
        others = [
            f"{value:.2f} with {key[5:]}"
            for key, value in line.items()
            if key.startswith("corr_") and not math.isnan(value)
        ]
        others += [f"{share:.0%} spatial"] if (share := line.get("spatial_share", math.nan)) >= 0 and line["sd"] else []
        rows.append(
            [
                f"{line['group']}: {line['term']}",
                f"{line['n_groups']:,}",
                number(line["sd"], 3),
                interval,
                ", ".join(others),
            ]
        )
    header = ["", "Groups", "Std. dev.", f"{100 * level:g}% interval", "Correlation"]
    width = 4 + any(row[4] for row in rows)
    caption = "Random effects: how the groups differ, on the scale of the link. The ratios above hold within a group."
    return Grid(caption, header[:width], [row[:width] for row in rows])


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def by_part(result: Result, level: float, limits: Array | None = None) -> dict[str, Array]:
    """The numbers of `tidy`, part by part."""
    parts = reported_parts(result)
    ends = np.cumsum([len(result.parts[part].names) for part in parts])
    return dict(zip(parts, np.split(coefficient_rows(result, level, limits), ends[:-1], axis=1), strict=True))


def is_baseline(result: Result, part: str, column: int) -> bool:
    """Without an intercept, a level's coefficient is a rate in its own right, and no comparison."""
    layout = result.encoding.layouts[part]
    members = layout.columns[column]
    are_levels = all(result.encoding.variables[key].levels is not None for key, _ in members)
    has_level = layout.has_intercept or result.encoding.formula.absorbs
    return not members or (are_levels and not has_level and "[T." not in layout.names[column])


def _coefficients(result: Result, part: str, numbers: Array, exponentiate: bool, level: float) -> Grid:
    wording = part_wording(result, part)
    ratio = wording.ratio if exponentiate else None
    estimates, errors, _, p_values, lows, highs = numbers
    if ratio:
        estimates, lows, highs = np.exp([estimates, lows, highs])
    layout, irregular = result.encoding.layouts[part], result.parts[part].irregular
    rows = []
    for column, label in enumerate(term_labels(result.encoding, part)):
        members, is_rate = layout.columns[column], is_baseline(result, part, column)
        estimate, low, high = with_interval([estimates[column], lows[column], highs[column]], is_ratio=bool(ratio))
        interval = "" if low == "n/a" else f"{low} to {high}"
        if column in irregular and not interval:
            interval = _irregular_note(irregular[column], column in result.parts[part].coordinates.aliased)
        if ratio:
            # One basis function of a curve is no step that anyone could take.
            is_basis = any(result.encoding.variables[key].width for key, _ in members)
            change = "" if is_rate or is_basis or column in irregular else percent_change(estimates[column])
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


def summary_lines(result: Result, statistics: Statistics) -> list[tuple[str, str]]:
    glance, test = statistics.glance, statistics.test
    dropped = f" ({glance['n_dropped']:,} more left out)" if glance["n_dropped"] else ""
    lines = [("Rows", f"{glance['nobs']:,}{dropped}")]
    if result.robustness is not None:
        on_t = f", on t with {result.test_df:,.0f} df" if math.isfinite(result.test_df) else ""
        lines.append(("Standard errors", result.robustness.description + on_t))
    if glance["loglik"] is not None:
        lines.append(("Log-likelihood", f"{glance['loglik']:,.2f}"))
    if test is not None:
        lines.append((test.title, test.outcome))
    if glance["pseudo_r2"] is not None:
        lines.append(("Pseudo R-squared", f"{glance['pseudo_r2']:.3f} (McFadden)"))
    if glance["aic"] is not None:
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
