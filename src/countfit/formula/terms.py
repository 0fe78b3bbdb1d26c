"""The right side of a formula expanded into terms, by R's rules and in R's order."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from countfit.formula import tree
from countfit.formula.tree import Call, Chain, Dot, Literal, Node, Prefix

MAX_TERMS = 5_000
# Crossing terms that are then found to be repeats takes time, however few are left.
MAX_PRODUCTS = 1_000_000


@dataclass(frozen=True)
class Terms:
    """One linear predictor. A term is the product of its variables."""

    intercept: bool = True
    terms: tuple[tuple[Node, ...], ...] = ()
    offsets: tuple[Node, ...] = ()
    # Variables that the formula names and then removes. They must exist, and nothing more.
    removed: tuple[Node, ...] = ()
    # Random effects as written: bars in parentheses.
    bars: tuple[Chain, ...] = ()

    @property
    def variables(self) -> list[Node]:
        return list({node.text: node for term in self.terms for node in term}.values())


def expand(side: Node, dot: Sequence[str]) -> Terms:
    """`dot` lists the columns that `.` stands for."""
    expander = _Expander(dot)
    masks = sorted(expander.sum(side, positive=True), key=int.bit_count)
    variables = list(expander.variables.values())
    used = _union(masks)
    return Terms(
        expander.intercept,
        tuple(tuple(variables[place] for place in _places(mask)) for mask in masks),
        tuple(expander.offsets.values()),
        tuple(node for place, node in enumerate(variables) if not used >> place & 1),
        tuple(expander.bars.values()),
    )


class _Expander:
    """A term is a bit mask over the variables, which are numbered as they first appear."""

    def __init__(self, dot: Sequence[str]) -> None:
        self.dot = dot
        self.intercept = True
        self.n_products = 0
        self.variables: dict[str, Node] = {}
        self.bits: dict[str, int] = {}
        self.offsets: dict[str, Node] = {}
        self.bars: dict[str, Chain] = {}

    def sum(self, node: Node, positive: bool | None) -> list[int]:
        """`positive` is the sign that `node` carries; None inside a product, where 0, 1 and offsets are errors."""
        if isinstance(node, Prefix) and node.operator in ("(", "+"):
            return self.sum(node.operand, positive)
        if isinstance(node, Prefix) and node.operator == "-":
            self.sum(node.operand, _flipped(positive))
            return []
        if isinstance(node, Chain) and node.operators[0] in ("+", "-"):
            terms: dict[int, None] = {}
            for operator, operand in zip(("+", *node.operators), node.operands, strict=True):
                if operator == "+":
                    terms.update(dict.fromkeys(self.sum(operand, positive)))
                else:
                    for mask in self.sum(operand, _flipped(positive)):
                        terms.pop(mask, None)
                _check_size(len(terms), operand)
            return list(terms)
        if isinstance(node, Literal):
            if positive is None or node.value not in (0, 1):
                raise node.place.error(
                    f"{node.text} cannot be a term. Write arithmetic inside I(), as in I(x / 10), and put an "
                    "odd column name between back-ticks."
                )
            self.intercept = positive == (node.value == 1)
            return []
        if isinstance(node, Call) and node.function == "offset":
            if not positive or len(node.arguments) != 1 or node.keywords:
                raise node.place.error("offset() takes one value and is added on its own, as in + offset(log(t)).")
            self.offsets[node.text] = node.arguments[0]
            return []
        if isinstance(node, Chain) and node.operators[0] == "|":
            if not positive or len(node.operands) > 2:
                raise node.place.error("A random effect has one bar and is added on its own, as in + (1 + x | group).")
            self.bars[node.text] = node
            return []
        return self.product(node)

    def product(self, node: Node) -> list[int]:
        if isinstance(node, Dot):
            _check_size(len(self.dot), node)
            self.spend(len(self.dot), node)
            return [self.variable(tree.name(column, node.place)) for column in self.dot]
        if isinstance(node, Chain) and node.operators[0] == "^":
            return self.power(node)
        if isinstance(node, Chain | Prefix) and "~" in _operators(node):
            raise node.place.error("A formula has one ~, between the outcome and the terms.")
        if not isinstance(node, Chain) or not set(node.operators) <= {"*", ":", "/", "%in%"}:
            return [self.variable(node)]

        left = self.sum(node.operands[0], None)
        for operator, operand in zip(node.operators, node.operands[1:], strict=True):
            right = self.sum(operand, None)
            if operator == "/":
                left = left + self.cross([_union(left)], right, operand)
            elif operator == "%in%":
                left = self.cross(left, [_union(right)], operand)
            else:
                left = (left + right if operator == "*" else []) + self.cross(left, right, operand)
            left = list(dict.fromkeys(left))
            _check_size(len(left), operand)
        return left

    def power(self, node: Chain) -> list[int]:
        base, order = self.sum(node.operands[0], None), node.operands[1]
        degree = order.value if isinstance(order, Literal) and len(node.operands) == 2 else None
        if not isinstance(degree, float) or not degree.is_integer() or degree < 1:
            raise order.place.error("Among terms, ^ takes a whole number, as in (a + b)^2. For a power, use I().")
        if len(base) == 1 and degree > 1:
            # R would silently fit x alone.
            raise node.place.error(f"Among terms, ^ crosses terms and is no power. Write I({node.text}).")
        terms = base
        for _ in range(min(int(degree), len(base)) - 1):
            terms = self.cross(base, terms, node)
        return terms

    def cross(self, left: list[int], right: list[int], node: Node) -> list[int]:
        terms: dict[int, None] = {}
        for first in left:
            terms.update(dict.fromkeys(first | second for second in right))
            _check_size(len(terms), node)
            self.spend(len(right), node)
        return list(terms)

    def spend(self, n_products: int, node: Node) -> None:
        self.n_products += n_products
        if self.n_products > MAX_PRODUCTS:
            raise node.place.error(
                f"Expanding the formula takes more than {MAX_PRODUCTS:,} products of terms. Take out the repeats."
            )

    def variable(self, node: Node) -> int:
        if node.text not in self.bits:
            _check_size(len(self.bits), node)
            self.bits[node.text] = 1 << len(self.bits)
            self.variables[node.text] = node
        return self.bits[node.text]


def _operators(node: Chain | Prefix) -> tuple[str, ...]:
    return node.operators if isinstance(node, Chain) else (node.operator,)


def _flipped(positive: bool | None) -> bool | None:
    return None if positive is None else not positive


def _union(masks: Iterable[int]) -> int:
    union = 0
    for mask in masks:
        union |= mask
    return union


def _places(mask: int) -> Iterable[int]:
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


def _check_size(n_terms: int, node: Node) -> None:
    if n_terms > MAX_TERMS:
        raise node.place.error(
            f"The formula expands to more than {MAX_TERMS:,} terms. Keep to lower-order interactions, "
            "as in (a + b + c)^2."
        )
