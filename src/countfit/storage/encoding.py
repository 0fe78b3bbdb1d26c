"""The options, the formula and what was learned of the columns, as plain data and back."""

from typing import Any

import numpy as np

from countfit.design.bars import Grouped
from countfit.design.encoding import MAX_COLUMNS, Encoding, Variable, part_layouts
from countfit.design.model_formula import ModelFormula
from countfit.design.neighbours import Neighbours
from countfit.design.options import make_spec
from countfit.design.spec import LARGEST, ModelSpec
from countfit.formula.bases import MAX_WIDTH
from countfit.formula.evaluate import LEARNING_FUNCTIONS
from countfit.formula.parser import parse
from countfit.formula.terms import Terms
from countfit.formula.tree import Call, Node
from countfit.storage.effects import grouping_data, read_grouping
from countfit.storage.plain import real, require, typed

# No level can be mistaken for this.
_LARGEST = {"rule": "largest"}


def spec_data(spec: ModelSpec) -> dict[str, Any]:
    """How many threads suit a machine is no part of a model."""
    options = {name: value for name, value in spec.options.items() if name not in ("threads", "progress", "neighbours")}
    if spec.reference:
        options["reference"] = {name: _LARGEST if level is LARGEST else level for name, level in spec.reference.items()}
    return {"formula": spec.formula, "options": options}


def read_spec(data: Any, encoding: Encoding) -> ModelSpec:
    options = dict(data["options"])
    for grouping in encoding.groupings:
        if grouping.neighbours is not None:
            options["neighbours"] = Neighbours(grouping.neighbours, tuple(grouping.names))
    if "reference" in options:
        options["reference"] = {
            name: LARGEST if level == _LARGEST else level for name, level in options["reference"].items()
        }
    return make_spec(data["formula"], **options)


def encoding_data(encoding: Encoding) -> dict[str, Any]:
    formula = encoding.formula

    def text(node: Node | None) -> str | None:
        return None if node is None else node.text

    return {
        **{role: text(getattr(formula, role)) for role in ("outcome", "weights", "freq", "trials", "time")},
        "clusters": [[node.text for node in nodes] for nodes in formula.clusters],
        "inputs": formula.inputs,
        "used": formula.used,
        "terms": {part: _terms_data(terms) for part, terms in formula.parts.items()},
        "groupings": [
            {
                "columns": [node.text for node in grouping.grouped.nodes],
                "sets": [_terms_data(terms) for terms in grouping.grouped.sets],
                **grouping_data(grouping),
            }
            for grouping in encoding.groupings
        ],
        # A list, since their order matters.
        "variables": [
            {"text": key, "levels": each.levels, "width": each.width, "is_date": each.is_date}
            for key, each in encoding.variables.items()
        ],
        "learned": encoding.learned,
    }


def read_encoding(data: Any) -> Encoding:
    """Every expression goes through the formula parser, and so can do no more than a formula can."""
    require(len(data["variables"]) <= 3 * MAX_COLUMNS, "number of variables")
    variables = {each["text"]: _variable(each["text"], each) for each in data["variables"]}
    parts = {part: _terms(terms, variables) for part, terms in data["terms"].items()}
    groups = tuple(
        Grouped(
            tuple(map(_node, each["columns"])),
            tuple(_terms(terms, variables) for terms in each["sets"]),
            each["neighbours"] is not None,
        )
        for each in data["groupings"]
    )
    require(len({bool(grouped.sets) for grouped in groups}) < 2, "list of groups")
    weights, freq, trials, time = (
        None if data[role] is None else _node(data[role]) for role in ("weights", "freq", "trials", "time")
    )
    inputs, used = (tuple(typed(name, str) for name in data[role]) for role in ("inputs", "used"))
    clusters = tuple(tuple(map(_node, texts)) for texts in data["clusters"])
    formula = ModelFormula(_node(data["outcome"]), parts, weights, freq, trials, clusters, time, inputs, used, groups)
    learned = {key: _learned(each) for key, each in data["learned"].items()}
    _try_out(learned, variables)
    groupings = tuple(
        read_grouping(each, grouped, variables) for each, grouped in zip(data["groupings"], groups, strict=True)
    )
    return Encoding(formula, variables, learned, part_layouts(formula, variables), groupings)


def _terms_data(terms: Terms) -> dict[str, Any]:
    return {
        "intercept": terms.intercept,
        "terms": [[node.text for node in term] for term in terms.terms],
        "offsets": [node.text for node in terms.offsets],
    }


def _terms(data: Any, variables: dict[str, Variable]) -> Terms:
    terms = tuple(tuple(variables[key].node for key in term) for term in data["terms"])
    return Terms(typed(data["intercept"], bool), terms, tuple(map(_node, data["offsets"])))


def _node(text: Any) -> Node:
    return parse(typed(text, str), "saved formula")


def _variable(key: str, data: Any) -> Variable:
    node, levels, width = _node(key), data["levels"], data["width"]
    require(node.text == key, "formula")
    require(width is None or 0 < typed(width, int) <= MAX_WIDTH, "formula")
    if levels is not None:
        levels = tuple(typed(levels, list))
        require(0 < len(set(levels)) == len(levels) and None not in levels, "list of levels")
    return Variable(node, levels, width, typed(data["is_date"], bool))


def _learned(data: Any) -> dict[str, Any]:
    learned: dict[str, Any] = {}
    for name, value in data.items():
        if name == "labels":
            require(len(set(typed(value, list))) == len(data["breaks"]) - 1, "list of labels")
            learned[name] = value
        elif name in ("knots", "shifts", "norms", "breaks"):
            require(name == "breaks" or len(value) <= 2 * MAX_WIDTH, "curve")
            learned[name] = [real(each) for each in typed(value, list)]
        elif name == "degree":
            require(0 <= typed(value, int) <= MAX_WIDTH, "curve")
            learned[name] = value
        else:
            learned[name] = value if type(value) is bool else real(value)
    return learned


def _try_out(learned: dict[str, Any], variables: dict[str, Variable]) -> None:
    """A fault in a curve must show now, and not in some later prediction."""
    widths = {}
    for text, each in learned.items():
        with np.errstate(all="ignore"):
            values = LEARNING_FUNCTIONS[typed(_node(text), Call).function][1](np.zeros(1), each)
        widths[text] = len(values) if isinstance(values, np.ndarray) else None
    for key, variable in variables.items():
        own = [widths[key]] if key in widths else [width for text, width in widths.items() if text in key]
        require(variable.width is None or variable.width in own, "curve")
