"""The formula and the options that name columns, read against one table's column names."""

import math
from dataclasses import dataclass, replace

from countfit.data.table import Table
from countfit.design.spec import ModelSpec
from countfit.errors import CountfitError, nearest
from countfit.families.base import Family
from countfit.formula import tree
from countfit.formula.evaluate import columns_in
from countfit.formula.parser import parse
from countfit.formula.terms import Terms, expand
from countfit.formula.tree import Chain, Literal, Node, Place, names_in


@dataclass(frozen=True)
class ModelFormula:
    outcome: Node
    # One linear predictor for each part of the family. The exposure is among the count part's offsets.
    parts: dict[str, Terms]
    weights: Node | None
    freq: Node | None
    # The columns that a prediction needs, and those that a fit needs.
    inputs: tuple[str, ...]
    used: tuple[str, ...]


def read_formula(spec: ModelSpec, family: Family, table: Table) -> ModelFormula:
    outcome, right = _sides(spec.formula)
    if isinstance(right, Chain) and right.operators[0] == "|":
        raise right.operands[1].place.error("A bar starts a zero part, which this family does not have.")
    exposure, weights, freq = (
        None if text is None else _column_option(option, text, table)
        for option, text in (("exposure", spec.exposure), ("weights", spec.weights), ("freq", spec.freq))
    )
    special = [node for node in (outcome, exposure, weights, freq) if node is not None]
    count = _expand(right, special, table)
    if exposure is not None:
        logged = tree.call("log", [exposure], [], exposure.place)
        if logged in count.offsets:
            raise CountfitError(
                f"{exposure.text} is both the exposure and an offset, and would count twice. Keep one of the two."
            )
        count = replace(count, offsets=(*count.offsets, logged))
    parts = {"count": count}
    if "dispersion" in family.parts:
        parts["dispersion"] = Terms() if spec.theta is None else _fixed(math.log(spec.theta))

    inputs: dict[str, None] = {}
    for terms in parts.values():
        for node in terms.removed:
            columns_in(node, table)
        for node in (*terms.variables, *terms.offsets):
            if node == outcome:
                raise node.place.error(f"{node.text} is the outcome, so it cannot also explain the outcome.")
            inputs.update(dict.fromkeys(columns_in(node, table)))
    used = dict.fromkeys(column for node in special for column in columns_in(node, table)) | inputs
    return ModelFormula(outcome, parts, weights, freq, tuple(inputs), tuple(used))


def _sides(formula: str) -> tuple[Node, Node]:
    node = parse(formula, "formula")
    if not isinstance(node, Chain) or node.operators[0] != "~":
        raise node.place.error("A formula needs an outcome, a ~ and then the terms, as in visits ~ age + smoker.")
    if len(node.operands) > 2:
        raise node.operands[2].place.error("A formula has one ~, between the outcome and the terms.")
    return node.operands[0], node.operands[1]


def _column_option(option: str, text: str, table: Table) -> Node:
    """A column's bare name needs no back-ticks here; anything else is an expression."""
    if text in table:
        return tree.name(text)
    try:
        return parse(text, option)
    except CountfitError:
        if nearest(text, table.names) is not None:
            table.require(text)
        raise


def _expand(side: Node, special: list[Node], table: Table) -> Terms:
    """`.` stands for each column that has no other job."""
    terms = expand(side, dot=[]) if _has_dot(side) else None
    taken = {name.name for node in (*special, *(terms.offsets if terms else ())) for name in names_in(node)}
    return expand(side, [column for column in table.names if column not in taken] if terms else [])


def _has_dot(node: Node) -> bool:
    return isinstance(node, tree.Dot) or any(map(_has_dot, node.children))


def _fixed(value: float) -> Terms:
    """A predictor with nothing to estimate."""
    return Terms(intercept=False, offsets=(Literal(repr(value), Place(), value),))
