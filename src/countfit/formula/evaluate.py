"""The interpreter: a tree and some rows in, a value out. Only the functions listed here exist."""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np

from countfit.data.columns import Factor, as_factor, is_missing, level_name, sorted_factor
from countfit.data.names import trimmed
from countfit.data.reading.numbers import as_number
from countfit.data.table import Selection, Table
from countfit.errors import CountfitError, nearest, suggest
from countfit.formula import bases, operators
from countfit.formula.bases import Learned
from countfit.formula.operators import NotNumbersError, numbers
from countfit.formula.tree import Call, Chain, Literal, Name, Node, Prefix, names_in
from countfit.formula.values import Values
from countfit.numerics.arrays import Array

MAX_LISTED = 1_000_000
MAX_KNOTS = 20_000

# A column of the same name comes first.
CONSTANTS = {"TRUE": True, "True": True, "FALSE": False, "False": False, "pi": math.pi, "Inf": math.inf}


def _elementwise(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda x: function(numbers(x))


def _log(x: Any, base: Any = None) -> Any:
    if isinstance(x, np.ndarray) and x.dtype.kind == "M":
        raise ValueError("a date is no length of time. Subtract the date on which it starts")
    return np.log(numbers(x)) if base is None else np.log(numbers(x)) / np.log(numbers(base))


def _factor(x: Any, levels: Any = None) -> Factor:
    if not isinstance(x, Factor) and np.ndim(x) != 1:
        raise ValueError("it needs a column")
    factor = as_factor(x)
    if levels is None:
        return factor
    wanted = [level_name(level) for level in levels] if isinstance(levels, list) else []
    if not wanted or len(set(wanted)) < len(wanted):
        raise ValueError("its levels must be a list without repeats, such as c('low', 'high')")
    place = {name: code for code, name in enumerate(wanted)}
    return factor.recoded([place.get(level_name(level), -1) for level in factor.levels], tuple(levels))


def _on_text(change: Callable[[str], str]) -> Callable[[Any], Factor]:
    def function(x: Any) -> Factor:
        if not isinstance(x, Factor) or not all(isinstance(level, str) for level in x.levels):
            raise ValueError("it needs a column of text")
        return sorted_factor(x.codes, [change(str(level)) for level in x.levels], declared=False)

    return function


def _list(*values: Any) -> list[Any]:
    items = [item for value in values for item in (value if isinstance(value, list) else [value])]
    if not all(isinstance(item, str | float | int) for item in items):
        raise ValueError("a list holds plain numbers or quoted text, not columns")
    return [item.item() if isinstance(item, np.generic) else item for item in items]


def _sequence(start: Any, to: Any, by: Any = 1.0) -> list[float]:
    steps = (numbers(to) - numbers(start)) / numbers(by)
    if np.ndim(steps) or not 0 <= steps <= 100_000:
        raise ValueError("it needs plain numbers that rise from first to last in at most 100,000 steps")
    return (start + by * np.arange(int(steps + 1e-9) + 1.0)).round(12).tolist()


def _if_else(test: Any, yes: Any, no: Any) -> Any:
    flags = operators.truth(test)
    return np.where(flags == 1, numbers(yes), np.where(flags == 0, numbers(no), np.nan))


def _is_na(x: Any) -> Any:
    return operators.from_truth(is_missing(x if isinstance(x, Factor) else numbers(x)), None)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "I": lambda x: x,
    "c": _list,
    "log": _log,
    "is.na": _is_na,
    "ifelse": _if_else,
    "seq": _sequence,
    "pmin": lambda x, y: np.minimum(numbers(x), numbers(y)),
    "pmax": lambda x, y: np.maximum(numbers(x), numbers(y)),
    "as.numeric": numbers,
    "factor": _factor,
    "C": _factor,
    "as.factor": _factor,
    "tolower": _on_text(str.lower),
    "trimws": _on_text(trimmed),
}
for _name in ("log2", "log10", "log1p", "sqrt", "exp", "sin", "cos", "abs", "floor"):
    FUNCTIONS[_name] = _elementwise(getattr(np, _name))
LEARNING_FUNCTIONS: dict[str, tuple[Callable[..., Learned], Callable[[Array, Learned], Any]]] = {
    "scale": (bases.learn_scale, bases.apply_scale),
    "mean": (bases.learn_mean, bases.apply_constant),
    "sd": (bases.learn_sd, bases.apply_constant),
    "poly": (bases.learn_poly, bases.apply_poly),
    "bs": (bases.learn_bs, bases.apply_bs),
    "ns": (bases.learn_ns, bases.apply_ns),
    "cut": (bases.learn_cut, bases.apply_cut),
}


def columns_in(node: Node, table: Table) -> list[str]:
    """The columns that `node` reads, each checked to exist."""
    columns = [name.name for name in names_in(node) if name.name in table or name.name not in CONSTANTS]
    for column in columns:
        table.require(column)
    return columns


@dataclass
class Interpreter:
    rows: Selection
    # Knots and scalings by the text of their call: filled in while fitting, given for new rows.
    learned: dict[str, Learned] = field(default_factory=dict)
    freq: Array | None = None
    # Whether these are the rows being fitted, where a level that never occurs must be a typing mistake.
    fitting: bool = True
    # A range of a few characters makes a long list, so the length of the text does not bound this.
    n_listed: int = 0
    # Gives all the values of an expression, where `rows` are not all the rows.
    values_of: Callable[[Node], Values] | None = None

    def value(self, node: Node) -> Any:
        if isinstance(node, Name):
            if node.name in CONSTANTS and node.name not in self.rows.table:
                return CONSTANTS[node.name]
            return self.rows.column(node.name)
        if isinstance(node, Literal):
            return node.value
        try:
            value = self._compute(node)
            self.n_listed += len(value) if isinstance(value, list) else 0
            if self.n_listed > MAX_LISTED:
                raise ValueError(f"its lists hold more than {MAX_LISTED:,} values in all")
            return value
        except CountfitError:
            raise
        except ValueError as error:
            reason = self._text_column(node) if isinstance(error, NotNumbersError) else None
            message = f"Cannot compute {node.text[:80]}: {reason or error}"
            raise node.place.error(message if message.endswith("?") else message + ".") from None

    def _text_column(self, node: Node) -> str | None:
        for name in names_in(node):
            column = self.rows.table.column(name.name) if name.name in self.rows.table else None
            if isinstance(column, Factor) and not column.is_boolean and column.levels:
                words = column.mapped([as_number(level) is None for level in column.levels], False)
                if words.any() and any(map(as_number, column.levels)):
                    return f"column {name.name!r} has text in {Selection(self.rows.table).cite(words, column)}"
                return f"column {name.name!r} holds text such as {column.levels[-1]!r}, not numbers"
        return None

    def _compute(self, node: Node) -> Any:
        if isinstance(node, Call):
            return self._call(node)
        if isinstance(node, Chain):
            return self._chain(node)
        if not isinstance(node, Prefix) or node.operator == "~":
            raise ValueError("this has no value. It belongs among the terms of a formula")
        operand = self.value(node.operand)
        if node.operator == "(":
            return operand
        if node.operator == "!":
            return operators.negate(operand)
        return -numbers(operand) if node.operator == "-" else numbers(operand)

    def _chain(self, node: Chain) -> Any:
        first = node.operators[0]
        if first == "^":
            powers = (numbers(self.value(operand)) for operand in reversed(node.operands))
            return reduce(lambda exponent, base: base**exponent, powers)
        left = self.value(node.operands[0])
        result = None
        for symbol, operand in zip(node.operators, node.operands[1:], strict=True):
            right = self.value(operand)
            if first in operators.COMPARISONS:
                # As in Python, 1 < x < 5 is both comparisons.
                holds = self._binary(symbol, left, right)
                result, left = holds if result is None else operators.both(result, holds), right
            else:
                result = left = self._binary(symbol, left, right)
        return result

    def _binary(self, symbol: str, left: Any, right: Any) -> Any:
        if symbol in operators.ARITHMETIC:
            return operators.ARITHMETIC[symbol](numbers(left), numbers(right))
        known_levels = self.fitting and not self.rows.table.is_part
        if symbol in operators.COMPARISONS:
            return operators.compare(symbol, left, right, known_levels=known_levels)
        if symbol in ("%in%", "not in"):
            among = operators.is_among(left, right, known_levels=known_levels)
            return among if symbol == "%in%" else operators.negate(among)
        if symbol in ("&", "|"):
            return (operators.both if symbol == "&" else operators.either)(left, right)
        if symbol == ":":
            return _sequence(left, right)
        raise ValueError("a formula has one ~, between the outcome and the terms")

    def _instead_of(self, function: str) -> str:
        owner, _, bare = function.rpartition(".")
        known = sorted([*FUNCTIONS, *LEARNING_FUNCTIONS], key=str.casefold)
        if function == "offset":
            return "An offset is added on its own, as in + offset(log(t))."
        if function in ("relevel", "Treatment"):
            return 'Choose the reference level with an option: reference={"column": "level"}.'
        if owner in self.rows.table:
            return f"Write, for example, {owner} in [1, 2], or not is.na({owner}), or 1 <= {owner} <= 5."
        return suggest(bare, known, "functions") if nearest(bare, known) else f"Use one of {', '.join(known)}."

    def _call(self, node: Call) -> Any:
        if node.function not in FUNCTIONS and node.function not in LEARNING_FUNCTIONS:
            raise node.place.error(f"There is no function {node.function}() here. {self._instead_of(node.function)}")
        arguments = [self.value(argument) for argument in node.arguments]
        keywords = {key.lower().replace(".", "_"): self.value(value) for key, value in node.keywords}
        if len(keywords) < len(node.keywords):
            raise ValueError("an argument is given twice")
        if node.function in FUNCTIONS:
            return _checked_call(FUNCTIONS[node.function], arguments, keywords)

        learn, apply = LEARNING_FUNCTIONS[node.function]
        x = numbers(arguments[0] if arguments else math.nan)
        if np.ndim(x) != 1 or any(isinstance(v, Factor | np.ndarray) for v in [*arguments[1:], *keywords.values()]):
            raise ValueError("it takes one column, and then plain values")
        if node.text not in self.learned:
            if sum(len(each.get("knots", ())) for each in self.learned.values()) > MAX_KNOTS:
                raise ValueError(f"the formula's curves have more than {MAX_KNOTS:,} knots in all")
            self.learned[node.text] = _checked_call(learn, [self._values(node, x), *arguments[1:]], keywords)
        return apply(x, self.learned[node.text])

    def _values(self, node: Call, x: Array) -> Values:
        if self.values_of is not None:
            return self.values_of(node.arguments[0])
        if self.rows.table.is_part:
            raise ValueError("data that are read in parts allow it only among the terms. Write the number instead")
        if not np.isfinite(x).any():
            raise ValueError("it has no finite values to work on")
        return Values.of(*finite_values(x, self.freq))


def finite_values(x: Array, freq: Array | None) -> tuple[Array, Array | None]:
    """Other rows are refused later, when it is known which they are."""
    finite = np.isfinite(x)
    return x[finite], None if freq is None else freq[finite]


def _checked_call(function: Callable[..., Any], arguments: list[Any], keywords: dict[str, Any]) -> Any:
    try:
        return function(*arguments, **keywords)
    except TypeError:
        accepted = inspect.signature(function).parameters
        raise ValueError(f"check its arguments, which are {', '.join(accepted)}") from None
