"""The formula and the options that name columns, read against one table's column names."""

import math
from dataclasses import dataclass, replace

from countfit.data.table import Table
from countfit.design.bars import Grouped, random_groups
from countfit.design.refusals import check_random_effects
from countfit.design.spec import ModelSpec
from countfit.errors import CountfitError, nearest
from countfit.families.base import Family
from countfit.formula import tree
from countfit.formula.evaluate import columns_in
from countfit.formula.parser import parse
from countfit.formula.spelling import Spelling
from countfit.formula.terms import Terms, expand
from countfit.formula.tree import Call, Chain, Literal, Name, Node, Place, Prefix, names_in


@dataclass(frozen=True)
class ModelFormula:
    outcome: Node
    # One linear predictor for each part of the family. The exposure is among the count part's offsets.
    parts: dict[str, Terms]
    weights: Node | None
    freq: Node | None
    trials: Node | None
    # Each way of clustering is the combination of one or more columns.
    clusters: tuple[tuple[Node, ...], ...]
    time: Node | None
    # The columns that a prediction needs, and those that a fit needs.
    inputs: tuple[str, ...]
    used: tuple[str, ...]
    groups: tuple[Grouped, ...] = ()
    # Latitude and longitude. Once the errors are known nothing needs them, so they are not saved.
    coords: tuple[Node, ...] = ()

    @property
    def absorbs(self) -> bool:
        return bool(self.groups) and not self.groups[0].sets

    @property
    def is_mixed(self) -> bool:
        return bool(self.groups) and not self.absorbs

    @property
    def variables(self) -> dict[str, Node]:
        sets = [*self.parts.values(), *(terms for grouped in self.groups for terms in grouped.sets)]
        return {node.text: node for terms in sets for node in terms.variables}

    @property
    def offsets(self) -> list[Node]:
        return [node for terms in self.parts.values() for node in terms.offsets]

    @property
    def amounts(self) -> list[Node]:
        """The outcome, and what weighs, limits or offsets it."""
        return [*filter(None, [self.outcome, self.weights, self.freq, self.trials]), *self.offsets]

    @property
    def group_columns(self) -> tuple[str, ...]:
        """The inputs that serve only to say which group a row is in."""
        others = {
            name.name
            for node in (*self.variables.values(), *self.offsets, *filter(None, [self.trials]))
            for name in names_in(node)
        }
        return tuple(name for name in self.inputs if name not in others)


def read_formula(spec: ModelSpec, family: Family, table: Table) -> ModelFormula:
    spelled = Spelling(table)
    outcome, right = map(spelled, _sides(spec.formula))
    sides = _split_at_bar(right, family)
    if spec.dispersion is not None:
        sides["dispersion"] = spelled(_dispersion_side(spec.dispersion))
    options = {"exposure": spec.exposure, "weights": spec.weights, "freq": spec.freq, "time": spec.time}
    exposure, weights, freq, time = (
        None if text is None else spelled(column_option(name, text, table)) for name, text in options.items()
    )
    trials = None
    if family.is_bounded:
        trials = (
            spelled(column_option("trials", spec.trials, table))
            if isinstance(spec.trials, str)
            else _number(spec.trials or 1)
        )
    clusters = tuple(_combination(spelled(column_option("cluster", text, table))) for text in spec.cluster)
    grouping = (node for combination in clusters for node in combination)
    special = [node for node in (outcome, exposure, weights, freq, trials, time, *grouping) if node is not None]

    groups = _groups(spec, sides, table, spelled)
    coords = tuple(spelled(column_option("coords", text, table)) for text in spec.coords)
    special += [*coords, *(node for grouped in groups for node in grouped.nodes)]
    written = _expand(sides, special, table, spelled)
    if exposure is not None:
        written["count"] = _with_exposure(written["count"], exposure)
    unwritten = {
        "zero": _default_zero_part(written["count"], family),
        "dispersion": Terms() if spec.theta is None else Terms(False, offsets=(_number(math.log(spec.theta)),)),
    }
    parts = {part: written[part] if part in written else unwritten[part] for part in family.parts}

    inputs = dict.fromkeys(() if trials is None else columns_in(trials, table))
    inputs.update(
        dict.fromkeys(column for grouped in groups for node in grouped.nodes for column in columns_in(node, table))
    )
    for terms in (*parts.values(), *(terms for grouped in groups for terms in grouped.sets)):
        for node in terms.removed:
            columns_in(node, table)
        for node in (*terms.variables, *terms.offsets):
            if node == outcome:
                raise node.place.error(f"{node.text} is the outcome, so it cannot also explain the outcome.")
            inputs.update(dict.fromkeys(columns_in(node, table)))
    used = dict.fromkeys(column for node in special for column in columns_in(node, table)) | inputs
    return ModelFormula(
        outcome, parts, weights, freq, trials, clusters, time, tuple(inputs), tuple(used), groups, coords
    )


def _groups(spec: ModelSpec, sides: dict[str, Node], table: Table, spelled: Spelling) -> tuple[Grouped, ...]:
    bars = {part: expand(side, dot=[]).bars for part, side in sides.items() if _has_bar(side)}
    for part, own in bars.items():
        if part != "count" and own:
            raise own[0].place.error(
                f"Random effects belong to the count part, not the {part} part. Move this one there."
            )
    groups = random_groups(bars.get("count", ()))
    if spec.neighbours is not None:
        area = () if spec.area is None else (spelled(column_option("area", spec.area, table)),)
        groups.append(Grouped(area, (Terms(),), is_map=True))
    check_random_effects(spec, groups)
    return (*groups, *(Grouped(_combination(spelled(column_option("absorb", text, table)))) for text in spec.absorb))


def _has_bar(node: Node) -> bool:
    return (isinstance(node, Chain) and node.operators[0] == "|") or any(map(_has_bar, node.children))


def _combination(node: Node) -> tuple[Node, ...]:
    return node.operands if isinstance(node, Chain) and node.operators[0] == ":" else (node,)


def _split_at_bar(right: Node, family: Family) -> dict[str, Node]:
    if not isinstance(right, Chain) or right.operators[0] != "|":
        return {"count": right}
    if "zero" not in family.parts:
        raise right.operands[1].place.error(
            'A bar starts the terms of a zero part, which needs zeros="inflated" or zeros="hurdle". For fixed '
            'effects, use absorb=["column"]; for random effects, (1 | column) in parentheses.'
        )
    if len(right.operands) > 2:
        raise right.operands[2].place.error("A formula has one bar, between the count terms and the zero terms.")
    return {"count": right.operands[0], "zero": right.operands[1]}


def _dispersion_side(text: str) -> Node:
    node = parse(text, "dispersion formula")
    return node.operand if isinstance(node, Prefix) and node.operator == "~" else node


def _with_exposure(count: Terms, exposure: Node) -> Terms:
    logged = tree.call("log", [exposure], [], exposure.place)
    if logged in count.offsets:
        raise CountfitError(
            f"{exposure.text} is both the exposure and an offset, and would count twice. Keep one of the two."
        )
    return replace(count, offsets=(*count.offsets, logged))


def _default_zero_part(count: Terms, family: Family) -> Terms:
    """The count part's terms. A longer watch makes any event likelier, so a hurdle estimates the offsets too."""
    if family.is_mixture or not count.offsets:
        return Terms(count.intercept, count.terms)
    varying = [node for node in count.offsets if any(names_in(node))]
    variables = [node if isinstance(node, Name | Call) else tree.call("I", [node], [], node.place) for node in varying]
    terms = dict.fromkeys([*count.terms, *((node,) for node in variables)])
    return Terms(count.intercept, tuple(sorted(terms, key=len)))


def _sides(formula: str) -> tuple[Node, Node]:
    node = parse(formula, "formula")
    if not isinstance(node, Chain) or node.operators[0] != "~":
        raise node.place.error("A formula needs an outcome, a ~ and then the terms, as in visits ~ age + smoker.")
    if len(node.operands) > 2:
        raise node.operands[2].place.error("A formula has one ~, between the outcome and the terms.")
    return node.operands[0], node.operands[1]


def column_option(option: str, text: str, table: Table) -> Node:
    """A column's bare name needs no back-ticks here; anything else is an expression."""
    if text in table:
        return tree.name(text)
    try:
        return parse(text, option)
    except CountfitError:
        if nearest(text, table.names) is not None:
            table.require(text)
        raise


def _expand(sides: dict[str, Node], special: list[Node], table: Table, spelled: Spelling) -> dict[str, Terms]:
    """`.` stands for each column that has no other job."""
    parts = {part: expand(side, dot=[]) for part, side in sides.items()}
    if not any(map(tree.has_dot, sides.values())):
        return parts
    offsets = [node for terms in parts.values() for node in terms.offsets]
    taken = {table.find(name.name) for node in (*special, *offsets) for name in names_in(node)}
    others = [spelled.of(column) for column in table.names if column not in taken]
    return {part: expand(side, others) for part, side in sides.items()}


def _number(value: float) -> Node:
    return Literal(repr(value), Place(), float(value))
