"""The syntax tree of formulas and filters. Each node's `text` is its one canonical spelling."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from countfit.errors import CountfitError

PLAIN_NAME = r"(?:[^\W\d]|\.[^\W\d])[\w.]*"
_IS_PLAIN = re.compile(PLAIN_NAME).fullmatch
_TIGHT_OPERATORS = ("^", ":")


@dataclass(frozen=True, slots=True)
class Place:
    """Where a node starts, in the text that the user wrote."""

    source: str = ""
    position: int = 0

    def error(self, problem: str) -> CountfitError:
        """An error that shows the text with a caret under this place."""
        start = max(0, self.position - 60)
        lead = "... " if start else ""
        shown = re.sub(r"\s", " ", self.source[start : self.position + 40])
        more = " ..." if len(self.source) > self.position + 40 else ""
        caret = " " * (len(lead) + self.position - start) + "^"
        return CountfitError(f"{problem}\n\n    {lead}{shown}{more}\n    {caret}")


@dataclass(frozen=True, slots=True)
class Node:
    text: str
    place: Place = field(compare=False, repr=False)

    @property
    def children(self) -> tuple["Node", ...]:
        return ()


@dataclass(frozen=True, slots=True)
class Name(Node):
    name: str


@dataclass(frozen=True, slots=True)
class Literal(Node):
    value: float | int | str


@dataclass(frozen=True, slots=True)
class Dot(Node):
    """Every other column."""


@dataclass(frozen=True, slots=True)
class Call(Node):
    function: str
    arguments: tuple[Node, ...]
    keywords: tuple[tuple[str, Node], ...]

    @property
    def children(self) -> tuple[Node, ...]:
        return (*self.arguments, *(node for _, node in self.keywords))


@dataclass(frozen=True, slots=True)
class Prefix(Node):
    """A sign, a negation or, with the operator `(`, a pair of parentheses."""

    operator: str
    operand: Node

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.operand,)


@dataclass(frozen=True, slots=True)
class Chain(Node):
    """Operands joined by operators of one precedence. It is flat, so 500 terms nest no deeper than two."""

    operands: tuple[Node, ...]
    operators: tuple[str, ...]

    @property
    def children(self) -> tuple[Node, ...]:
        return self.operands


def quoted(column: str) -> str:
    """A column's name as a formula must spell it."""
    return column if _IS_PLAIN(column) else "`" + column.replace("\\", "\\\\").replace("`", "\\`") + "`"


def name(column: str, place: Place | None = None) -> Name:
    text = quoted(column)
    return Name(text, place or Place(text), column)


def call(function: str, arguments: list[Node], keywords: list[tuple[str, Node]], place: Place) -> Call:
    inside = [node.text for node in arguments] + [f"{key}={node.text}" for key, node in keywords]
    return Call(f"{function}({', '.join(inside)})", place, function, tuple(arguments), tuple(keywords))


def prefix(operator: str, operand: Node, place: Place) -> Prefix:
    return Prefix(f"({operand.text})" if operator == "(" else operator + operand.text, place, operator, operand)


def chain(operands: list[Node], operators: list[str]) -> Chain:
    pieces = [operands[0].text]
    for operator, operand in zip(operators, operands[1:], strict=True):
        pieces += [operator if operator in _TIGHT_OPERATORS else f" {operator} ", operand.text]
    return Chain("".join(pieces), operands[0].place, tuple(operands), tuple(operators))


def names_in(node: Node) -> Iterator[Name]:
    if isinstance(node, Name):
        yield node
    for child in node.children:
        yield from names_in(child)


def has_dot(node: Node) -> bool:
    return isinstance(node, Dot) or any(map(has_dot, node.children))
