"""What a fit remembers of its data so that new rows become the same columns: levels, knots and names."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise, product
from typing import Any, TypeAlias

from countfit.data.columns import Level, level_name
from countfit.design.bars import Grouped
from countfit.design.model_formula import ModelFormula
from countfit.errors import CountfitError
from countfit.formula.bases import Learned
from countfit.formula.terms import Terms
from countfit.formula.tree import Name, Node
from countfit.numerics.arrays import Array

MAX_COLUMNS = 5_000
MAX_RANDOM_EFFECTS = 12

# A model column is a product of members: a variable's text with one of its levels or basis functions.
Member: TypeAlias = tuple[str, int]
Members: TypeAlias = tuple[Member, ...]


@dataclass(frozen=True)
class Variable:
    node: Node
    # A category's levels, the reference first; None for numbers.
    levels: tuple[Level, ...] | None = None
    # How many basis functions a spline or polynomial has; None for a single column.
    width: int | None = None
    # Whether its numbers are dates, counted in days.
    is_date: bool = False

    @property
    def label(self) -> str:
        """A column's own name, with back-ticks only where it could be taken for another term."""
        node = self.node
        if isinstance(node, Name) and node.name == "Intercept":
            return "`Intercept`"
        return node.name if isinstance(node, Name) and not set(node.name) & set("([:`") else node.text


@dataclass(frozen=True)
class Layout:
    """The columns of one linear predictor. The intercept, which has no members, comes first."""

    names: tuple[str, ...]
    columns: tuple[Members, ...]

    @property
    def has_intercept(self) -> bool:
        return bool(self.columns) and not self.columns[0]

    @property
    def is_constant(self) -> bool:
        return len(self.columns) == self.has_intercept

    @property
    def variables(self) -> set[str]:
        return {key for members in self.columns for key, _ in members}

    @cached_property
    def terms(self) -> dict[tuple[str, ...], list[int]]:
        """The columns of each term but the intercept, by the texts of its variables."""
        terms: dict[tuple[str, ...], list[int]] = {}
        for column, members in enumerate(self.columns):
            if members:
                terms.setdefault(tuple(key for key, _ in members), []).append(column)
        return terms

    def without(self, dropped: Collection[int]) -> "Layout":
        kept = [column for column in range(len(self.columns)) if column not in dropped]
        return Layout(tuple(self.names[column] for column in kept), tuple(self.columns[column] for column in kept))


INTERCEPT_ONLY = Layout(("Intercept",), ((),))
NO_COLUMNS = Layout((), ())


@dataclass(frozen=True)
class Grouping:
    grouped: Grouped
    # For each of its columns, the value in each group.
    labels: tuple[Array, ...]
    # The columns that its effects multiply, and which of them may correlate.
    layout: Layout
    blocks: tuple[range, ...]
    # For a map: a sparse matrix of which groups are next to which.
    neighbours: Any = None

    @classmethod
    def of(
        cls, grouped: Grouped, labels: tuple[Array, ...], variables: Mapping[str, Variable], neighbours: Any = None
    ) -> "Grouping":
        layouts = [lay_out(terms, variables) for terms in grouped.sets] or [INTERCEPT_ONLY]
        layouts.sort(key=lambda layout: not layout.has_intercept)
        ends = list(accumulate((len(layout.names) for layout in layouts), initial=0))
        if ends[-1] > MAX_RANDOM_EFFECTS:
            raise CountfitError(
                f"Each group of {grouped.name} would have {ends[-1]:,} random effects, and the most is "
                f"{MAX_RANDOM_EFFECTS}. For a category, write (1 | {grouped.name}:category) instead."
            )
        layout = Layout(
            tuple(name for each in layouts for name in each.names),
            tuple(column for each in layouts for column in each.columns),
        )
        return cls(grouped, labels, layout, tuple(range(*pair) for pair in pairwise(ends)), neighbours)

    def __len__(self) -> int:
        return len(self.labels[0])

    @property
    def names(self) -> list[Any]:
        """A group's own value or, for a combination, its values as text."""
        if len(self.labels) == 1:
            return self.labels[0].tolist()
        return [
            ":".join(map(level_name, values)) for values in zip(*(each.tolist() for each in self.labels), strict=True)
        ]


@dataclass(frozen=True)
class Encoding:
    formula: ModelFormula
    variables: dict[str, Variable]
    learned: dict[str, Learned]
    layouts: dict[str, Layout]
    groupings: tuple[Grouping, ...] = ()

    @property
    def effect_layouts(self) -> list[Layout]:
        return [grouping.layout for grouping in self.groupings]

    def with_groupings(self, groupings: tuple[Grouping, ...]) -> "Encoding":
        formula = replace(self.formula, groups=tuple(grouping.grouped for grouping in groupings))
        return replace(self, formula=formula, groupings=groupings)

    def with_dispersion(self) -> "Encoding":
        """The same terms, for a family that has a dispersion parameter as well."""
        formula = replace(self.formula, parts=self.formula.parts | {"dispersion": Terms()})
        return replace(self, formula=formula, layouts=self.layouts | {"dispersion": INTERCEPT_ONLY})


def part_layouts(formula: ModelFormula, variables: Mapping[str, Variable]) -> dict[str, Layout]:
    layouts = {part: lay_out(terms, variables) for part, terms in formula.parts.items()}
    if formula.absorbs:
        # The effects are the intercept, so categories still lose their reference level.
        layouts["count"] = lay_out(replace(formula.parts["count"], intercept=True), variables).without([0])
    return layouts


def lay_out(terms: Terms, variables: Mapping[str, Variable]) -> Layout:
    names = ["Intercept"] * terms.intercept
    columns: list[Members] = [()] * terms.intercept
    earlier: list[frozenset[str]] = []
    # Without an intercept, the first category that would lose a level keeps them all.
    keep_all = not terms.intercept
    for term in terms.terms:
        keys = frozenset(node.text for node in term)
        choices = []
        for node in term:
            variable = variables[node.text]
            contrasts = variable.levels is not None and _margin_is_fitted(keys - {node.text}, earlier)
            if contrasts and keep_all:
                contrasts = keep_all = False
            choices.append(_members(variable, contrasts))
        if len(columns) + math.prod(map(len, choices)) > MAX_COLUMNS:
            raise CountfitError(
                f"With the term {':'.join(node.text for node in term)}, the model has more than "
                f"{MAX_COLUMNS:,} coefficients. Leave it out, or merge rare levels first."
            )
        # As in R, the first variable's levels change fastest.
        for combination in product(*reversed(choices)):
            names.append(":".join(name for name, _ in reversed(combination)))
            columns.append(tuple(member for _, member in reversed(combination)))
        earlier.append(keys)
    return Layout(tuple(names), tuple(columns))


def _margin_is_fitted(margin: frozenset[str], earlier: list[frozenset[str]]) -> bool:
    """R's rule: a category drops its reference level where an earlier term covers the rest of the product."""
    return not margin or any(margin <= term for term in earlier)


def _members(variable: Variable, contrasts: bool) -> list[tuple[str, Member]]:
    key, label = variable.node.text, variable.label
    if variable.levels is None:
        if variable.width is None:
            return [(label, (key, 0))]
        return [(f"{label}[{place + 1}]", (key, place)) for place in range(variable.width)]
    # A lone level keeps its column, which is then reported as collinear instead of vanishing.
    contrasts = contrasts and len(variable.levels) > 1
    mark = "T." if contrasts else ""
    members = [(f"{label}[{mark}{level_name(level)}]", (key, code)) for code, level in enumerate(variable.levels)]
    return members[1:] if contrasts else members
