"""The cells of a paper's table, for one fit or for several side by side."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from countfit.errors import listed
from countfit.inference.glance import Statistics
from countfit.inference.groups import variance_components
from countfit.inference.tidy import tidy
from countfit.inference.validation import Validation
from countfit.numerics.arrays import Array
from countfit.numerics.rounding import number, p_phrase, p_value, with_interval
from countfit.present.display import Grid, by_part, capitalised, is_baseline
from countfit.present.labels import term_labels
from countfit.present.paper import PaperTable
from countfit.present.parts import part_wording
from countfit.present.validation import validation_lines, validation_notes
from countfit.result import Result


@dataclass(frozen=True)
class Entry:
    name: str
    result: Result
    statistics: Statistics
    # Profile limits, in place of Wald's.
    limits: Array | None = None


@dataclass(frozen=True)
class _Line:
    heading: str
    label: str
    estimate: str
    interval: str
    error: str
    p_value: float


def paper_table(
    entries: list[Entry], exponentiate: bool, level: float, validation: Validation | None = None
) -> PaperTable:
    # Ratios and coefficients must not share a row.
    exponentiate = exponentiate and all(entry.result.family.link.ratio for entry in entries)
    links_differ = len({entry.result.family.link.name for entry in entries}) > 1
    lines = [list(_lines(entry, exponentiate, level, links_differ)) for entry in entries]
    if len(entries) == 1:
        grid, notes = _alone(entries[0], lines[0], level), []
    else:
        grid = Grid("", ["", *(entry.name for entry in entries)], _side_by_side(lines))
        scale = " of its log" if exponentiate else ""
        notes = [
            f"Each estimate has its {100 * level:g}% interval, and beneath it the standard error{scale} and the "
            "p-value."
        ]
    gap = [""] * (len(grid.header) - 1 - len(entries))
    grid.rows.extend([name, *cells, *gap] for name, cells in _statistics(entries) if any(cells) or name == "Model")
    notes += _notes(entries, is_validated=validation is not None)
    if validation is not None:
        grid.rows.extend([*line, *gap] for line in validation_lines(validation))
        notes += validation_notes(validation)
    tables = [tidy(entry.result, exponentiate, level, entry.limits).assign(model=entry.name) for entry in entries]
    statistics = pd.DataFrame([entry.statistics.glance for entry in entries], index=[entry.name for entry in entries])
    if not _share_a_null_model(entries):
        statistics["pseudo_r2"] = None
    scores = None if validation is None else validation.table
    return PaperTable.of(grid, notes, pd.concat(tables, ignore_index=True), statistics, scores)


def _lines(entry: Entry, exponentiate: bool, level: float, links_differ: bool) -> Iterator[_Line]:
    result = entry.result
    for part, numbers in by_part(result, level, entry.limits).items():
        wording = part_wording(result, part)
        heading = f"{wording.ratio}s" if exponentiate else "Coefficients"
        if part != "count":
            heading = f"{part.capitalize()} part: {heading.lower()} for {wording.subject}"
        elif links_differ and not exponentiate:
            # Nor must coefficients on different scales.
            heading += f" ({result.family.link.name} link)"
        for column, label in enumerate(term_labels(result.encoding, part)):
            estimate, error, _, p, low, high = numbers[:, column]
            values = np.exp([estimate, low, high]) if exponentiate else np.array([estimate, low, high])
            shown = with_interval(values.tolist(), is_ratio=exponentiate)
            if exponentiate and not result.encoding.layouts[part].columns[column]:
                label = wording.baseline
            interval = "" if math.isnan(low) else f"{shown[1]} to {shown[2]}"
            p = math.nan if exponentiate and is_baseline(result, part, column) else p
            yield _Line(heading, label, shown[0], interval, "" if math.isnan(error) else number(error, 3), p)


def _alone(entry: Entry, lines: list[_Line], level: float) -> Grid:
    first = heading = lines[0].heading if lines else "Coefficients"
    rows = []
    for line in lines:
        if line.heading != heading:
            heading = line.heading
            rows.append([heading, "", "", "", ""])
        rows.append([line.label, line.estimate, line.interval, line.error, p_value(line.p_value)])
    error = "Std. error" if first == "Coefficients" else "Std. error of log"
    return Grid("", ["", first.removesuffix("s"), f"{100 * level:g}% interval", error, "p-value"], rows)


def _side_by_side(lines: list[list[_Line]]) -> list[list[str]]:
    sections: dict[str, dict[str, dict[int, _Line]]] = {}
    for place, own in enumerate(lines):
        for line in own:
            sections.setdefault(line.heading, {}).setdefault(line.label, {})[place] = line
    rows = []
    for heading, labelled in sections.items():
        rows.append([heading, *[""] * len(lines)])
        for label, by_fit in labelled.items():
            cells = [by_fit.get(place) for place in range(len(lines))]
            rows.append(
                [label, *(f"{cell.estimate} ({cell.interval})".removesuffix(" ()") if cell else "" for cell in cells)]
            )
            if any(beneath := [_beneath(cell) if cell else "" for cell in cells]):
                rows.append(["", *beneath])
    return rows


def _beneath(line: _Line) -> str:
    return line.error and f"SE {line.error}" + ("" if math.isnan(line.p_value) else f", {p_phrase(line.p_value)}")


def _share_a_null_model(entries: list[Entry]) -> bool:
    """Pseudo R-squared is measured against it, and so cannot be compared otherwise."""

    def null_model(result: Result) -> tuple[object, ...]:
        terms = result.encoding.formula.parts["count"]
        offsets = frozenset(node.text for node in terms.offsets)
        return (
            result.family.title,
            result.spec.theta,
            terms.intercept,
            offsets,
            frozenset(bar.text for bar in terms.bars),
        )

    return len({null_model(entry.result) for entry in entries}) == 1


def _statistics(entries: list[Entry]) -> Iterator[tuple[str, list[str]]]:
    def cells(key: str, form: str) -> list[str]:
        values = [entry.statistics.glance[key] for entry in entries]
        return ["" if value is None else format(value, form) if form else number(value) for value in values]

    yield "Model", [""] * len(entries)
    if len(entries) > 1:
        yield "Family", [capitalised(entry.result.family.title) for entry in entries]
        yield "Standard errors", cells("cov", "s")
    yield "Absorbed", [", ".join(entry.result.spec.absorb) for entry in entries]
    sds = [_standard_deviations(entry.result) for entry in entries]
    for name in dict.fromkeys(name for each in sds for name in each):
        yield name, [each.get(name, "") for each in sds]
    yield "Rows", cells("nobs", ",")
    yield "Log-likelihood", cells("loglik", ",.2f")
    yield "AIC", cells("aic", ",.1f")
    yield "BIC", cells("bic", ",.1f")
    if _share_a_null_model(entries):
        yield "Pseudo R-squared", cells("pseudo_r2", ".3f")
    yield "Theta", cells("theta", "")
    yield "Phi", cells("phi", "")
    yield "Pearson dispersion", cells("pearson_dispersion", ",.2f")


def _standard_deviations(result: Result) -> dict[str, str]:
    if not result.encoding.formula.is_mixed:
        return {}
    return {
        f"Std. dev. of {line.term} by {line.group}": number(line.sd, 3)
        for line in variance_components(result, 0.95).itertuples()
    }


def _notes(entries: list[Entry], *, is_validated: bool) -> list[str]:
    notes = []
    for entry in entries:
        result = entry.result
        facts = [f"{result.family.title} regression"] if len(entries) == 1 else []
        facts += [
            f"{name} {value}"
            for name in ("link", "exposure", "trials", "weights", "freq", "where")
            if (value := getattr(result.spec, name))
        ]
        facts += [f"standard errors {result.robustness.description}"] if result.robustness else []
        facts += ["profile-likelihood intervals"] if entry.limits is not None else []
        if warned := sorted({finding.code for finding in result.findings if finding.severity == "warning"}):
            facts.append(f"warned of {listed(warned, most=9)}")
        if facts:
            notes.append(
                capitalised("; ".join(facts)) + "." if len(entries) == 1 else f"{entry.name}: {'; '.join(facts)}."
            )
    has_likelihood = [entry.statistics.glance["aic"] is not None for entry in entries]
    if any(has_likelihood) and not all(has_likelihood) and not is_validated:
        notes.append("A quasi family has no likelihood, so it cannot be ranked against the others.")
    if sum(has_likelihood) > 1 and len({entry.result.family.smallest_count for entry in entries}) > 1:
        notes.append("A truncated model's likelihood leaves out the chance of being seen, which the others' pay for.")
    return notes
