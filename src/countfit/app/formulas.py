"""A formula taken apart into what the page's controls show, so that either can be edited."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from countfit.data.sources import as_table
from countfit.data.table import Table
from countfit.formula import tree
from countfit.formula.parser import parse
from countfit.formula.tree import Chain, Literal, Name, Node


def pieces(formula: str, frame: pd.DataFrame) -> dict[str, Any]:
    """The outcome, the terms and those after a bar, each as its text and the columns that it reads."""
    table, node = as_table(frame), parse(formula, "formula")
    if not _is_chain(node, "~") or len(node.children) != 2:
        raise node.place.error("A formula needs an outcome, one ~ and then the terms, as in visits ~ age + smoker.")
    outcome, right = node.children
    count, *zero = right.children if _is_chain(right, "|") and len(right.children) == 2 else [right]
    return {
        "outcome": _term(outcome, table),
        "terms": list(_terms(count, table)),
        "zero": list(_terms(zero[0], table)) if zero else None,
    }


def columns_in(text: str, frame: pd.DataFrame) -> list[str]:
    """Those of an option such as the exposure, which is a column's bare name or an expression."""
    table = as_table(frame)
    return [table.require(text)] if text in table else _term(parse(text, "option"), table)["columns"]


def _terms(side: Node, table: Table) -> Iterator[dict[str, Any]]:
    is_sum = isinstance(side, Chain) and side.operators[0] in "+-"
    signs = ("+", *side.operators) if isinstance(side, Chain) and is_sum else ("+",)
    for place, (sign, node) in enumerate(zip(signs, side.children if is_sum else [side], strict=True)):
        if sign == "-":
            yield _term(node, table) | {"text": f"- {node.text}", "removes": True}
        elif _is_product_of_two_columns(node):
            yield from (_term(each, table) for each in (*node.children, tree.chain(list(node.children), [":"])))
        elif place or not (isinstance(node, Literal) and node.value == 1):
            yield _term(node, table)


def _term(node: Node, table: Table) -> dict[str, Any]:
    columns = list(dict.fromkeys(found for name in tree.names_in(node) if (found := table.find(name.name))))
    text = ":".join(_spelled(each, table) for each in (node.children if _is_chain(node, ":") else [node]))
    term = {"text": text, "columns": columns} | ({"dot": True} if tree.has_dot(node) else {})
    if isinstance(node, tree.Prefix) and (_is_chain(bar := node.operand, "|") or _is_chain(bar, "||")):
        term["groups"] = _term(bar.children[-1], table)["columns"]
    return term


def _spelled(node: Node, table: Table) -> str:
    """A column as the table spells it, by which the page knows it."""
    return tree.quoted(table.find(node.name) or node.name) if isinstance(node, Name) else node.text


def _is_chain(node: Node, operator: str) -> bool:
    return isinstance(node, Chain) and set(node.operators) == {operator}


def _is_product_of_two_columns(node: Node) -> bool:
    return _is_chain(node, "*") and len(node.children) == 2 and all(isinstance(each, Name) for each in node.children)
