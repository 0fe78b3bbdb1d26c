"""The options that a refit inherits."""

from collections.abc import Iterator
from typing import Any

from countfit.data.names import folded
from countfit.design.options import make_spec
from countfit.design.spec import ModelSpec
from countfit.formula.parser import parse
from countfit.formula.tree import Dot, Name, Node


def changed_spec(spec: ModelSpec, formula: str | None, changes: dict[str, Any]) -> ModelSpec:
    changed = make_spec(spec.formula if formula is None else formula, **spec.options | changes)
    return make_spec(changed.formula, **spec.options | _still_needed(spec, changed) | changes)


def _still_needed(spec: ModelSpec, changed: ModelSpec) -> dict[str, Any]:
    """`categorical` and `reference`, without the columns that the changed model no longer mentions."""
    texts = {"formula": changed.formula, "dispersion formula": changed.dispersion}
    nodes = [node for what, text in texts.items() if text is not None for node in _within(parse(text, what))]
    if any(isinstance(node, Dot) for node in nodes):
        return {}
    mentioned = {folded(node.name if isinstance(node, Name) else node.text) for node in nodes}
    return {
        "categorical": [column for column in spec.categorical if folded(column) in mentioned],
        "reference": {column: level for column, level in spec.reference.items() if folded(column) in mentioned},
    }


def _within(node: Node) -> Iterator[Node]:
    yield node
    for child in node.children:
        yield from _within(child)
