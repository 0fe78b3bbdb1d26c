"""What the count part's formula lacks: a category, a curve or an interaction."""

import re
from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np

from countfit.design.encoding import Variable
from countfit.design.rewrite import rewritten
from countfit.diagnostics.screen import Evidence, Screen
from countfit.findings import Finding
from countfit.formula import bases
from countfit.formula.tree import Name, names_in
from countfit.formula.values import Values
from countfit.numerics.arrays import Array
from countfit.numerics.rounding import p_phrase, times
from countfit.numerics.tails import chi_squared_p

_MOST_CODES = 31
_MOST_VARIABLES, _MOST_PARTNERS, _MOST_PRODUCTS = 100, 12, 40
_NAMES_OF_CODES = re.compile(
    r"(^|[\W_])(id|code|type|region|category|group|season|race|ethnicity|site|department)$", re.IGNORECASE
)


def missing_shapes(screen: Screen) -> Iterator[Finding]:
    variables = [
        screen.sample.result.encoding.variables[node.text]
        for node in screen.sample.result.encoding.formula.parts["count"].variables
    ]
    readers = [name for variable in variables for name in {name.name for name in names_in(variable.node)}]
    # A column that is in two variables already has a curve.
    straight = [
        each
        for each in variables
        if each.levels is None
        and each.width is None
        and all(readers.count(name.name) == 1 for name in names_in(each.node))
    ][:_MOST_VARIABLES]
    # One missing term makes others look missing too, so only the plainest few are named.
    found = [each for variable in straight for each in _bends(screen, variable, len(straight))]
    found += _interactions(screen, variables)
    found.sort(key=lambda each: each[0].df - each[0].statistic)
    for rank, (evidence, columns, finding) in enumerate(found):
        if finding.severity == "note" or (rank < 3 and evidence.statistic > found[0][0].statistic / 10):
            yield finding
        if rank == 0 and finding.severity == "warning":
            yield from _explained_dispersion(screen, columns, finding)


Found = tuple[Evidence, list[Array], Finding]


def _values(screen: Screen, variable: Variable) -> Array:
    return np.asarray(screen.sample.rows.numbers[variable.node.text][0][:], dtype=float)


def _bends(screen: Screen, variable: Variable, n_tests: int) -> Iterator[Found]:
    x, result = _values(screen, variable), screen.sample.result
    distinct = np.unique(x)
    if len(distinct) < 3:
        return
    curve = list(
        bases.apply_ns(
            x,
            bases.learn_ns(
                Values.of(distinct if len(distinct) < 12 or np.median(x) == x.min() else x),
                df=min(3, len(distinct) - 1),
            ),
        )
    )
    by_curve, key = screen.test(curve), variable.node.text
    may_be_codes = (
        isinstance(variable.node, Name)
        and len(distinct) <= min(_MOST_CODES, len(x) / 5)
        and (distinct == np.rint(distinct)).all()
        and not variable.is_date
    )
    if may_be_codes:
        assert isinstance(variable.node, Name)
        levels = [1.0 * (x == value) for value in distinct[1:]]
        by_levels = screen.test(levels)
        beyond_curve = chi_squared_p(by_levels.statistic - by_curve.statistic, max(by_levels.df - by_curve.df, 1))
        is_named_so = bool(_NAMES_OF_CODES.search(variable.label))
        is_telling = by_levels.is_telling(2 * n_tests)
        if (is_telling and (len(distinct) <= 6 or beyond_curve < 0.01)) or is_named_so:
            remedy = {"categorical": [*result.spec.categorical, variable.node.name]}
            evidence = (
                f"its {len(distinct)} values do not lie on one trend ({p_phrase(by_levels.p_value)})"
                if is_telling
                else f"its name and its {len(distinct)} whole values suggest codes"
            )
            message = (
                f"{variable.label} is fitted as a number, with one ratio for each step, but {evidence}. If they "
                f'are codes for categories, that ratio means nothing. Use categorical=["{variable.node.name}"].'
            )
            yield by_levels, levels, Finding("numeric_codes", "warning" if is_telling else "note", message, remedy)
            return
    columns, best, replacement = curve, by_curve, f"ns({key}, df=3)" if len(distinct) > 3 else f"poly({key}, 2)"
    # A skewed predictor's curve is often just its log, which is also the plainer remedy.
    if x.min() >= 0 and "log" not in key and not variable.is_date:
        logs = np.log(x) if x.min() > 0 else np.log1p(x)
        by_log = screen.test([logs])
        if (by_log.is_telling(2 * n_tests) or by_curve.is_telling(n_tests)) and screen.is_replaced_by(key, logs):
            columns, replacement = [logs], f"{'log' if x.min() > 0 else 'log1p'}({key})"
            best = min(by_log, by_curve, key=lambda each: each.p_value)
    if best.is_telling(n_tests):
        formula = rewritten(result.spec, result.encoding, swap={key: replacement})
        shape = "exponential" if result.family.link.name == "log" else "a straight line on the scale of the link"
        message = (
            f"The effect of {variable.label} is not {shape}: a curve fits clearly better "
            f"({p_phrase(best.p_value)}). One ratio misdescribes it, and predictions at its extremes are off. Write "
            f"{replacement} in place of {key}."
        )
        yield best, columns, Finding("nonlinear", "warning", message, {"formula": formula})


def _interactions(screen: Screen, variables: list[Variable]) -> list[Found]:
    result, rows = screen.sample.result, screen.sample.rows
    terms = result.encoding.layouts["count"].terms
    z = np.nan_to_num(np.abs(result.coefficients("count")) / np.sqrt(result.coefficient_covariance("count").diagonal()))
    main = [each for each in variables if (each.node.text,) in terms and each.width is None]
    strongest = sorted(main, key=lambda each: -z[terms[each.node.text,]].max())[:_MOST_PARTNERS]

    def columns_of(variable: Variable) -> list[Array]:
        if variable.levels is None:
            return [(x := _values(screen, variable)) - x.mean()]
        return [
            1.0 * (rows.codes[variable.node.text] == code)
            for code in range(1, min(len(variable.levels), _MOST_PRODUCTS + 2))
        ]

    columns = {each.node.text: columns_of(each) for each in main if each in strongest}
    sources = {each.node.text: {name.name for name in names_in(each.node)} for each in main}
    pairs = [
        (a, b)
        for a, b in combinations(columns, 2)
        if not any({a, b} <= set(term) for term in terms) and not sources[a] & sources[b]
        if 0 < len(columns[a]) * len(columns[b]) <= min(_MOST_PRODUCTS, len(rows) / 10)
    ]
    found = []
    for a, b in pairs:
        products = [first * second for first in columns[a] for second in columns[b]]
        if (evidence := screen.test(products)).is_telling(len(pairs)):
            remedy: dict[str, Any] = {"formula": rewritten(result.spec, result.encoding, add=[f"{a}:{b}"])}
            message = (
                f"The effect of {a} depends on {b} ({p_phrase(evidence.p_value)}), so one ratio for each "
                f"misdescribes both. Add the interaction {a}:{b} to the formula."
            )
            found.append((evidence, products, Finding("nonlinear", "warning", message, remedy)))
    return found


def _explained_dispersion(screen: Screen, columns: list[Array], cause: Finding) -> Iterator[Finding]:
    before = screen.poisson_dispersion
    if before is None or before < 1.2:
        return
    after = screen.dispersion_with(columns)
    if before - after > 0.3 * (before - 1):
        yield Finding(
            "overdispersion",
            "warning",
            f"The counts vary {times(before)} times as much as Poisson counts, and a missing term explains much "
            f"of that: with it the ratio falls to {times(after)}. A wider family would only hide the misfit. "
            f"{cause.message.rpartition('. ')[2]}",
            cause.remedy,
        )
