"""Text to a syntax tree, with R's precedence. Python's `and`, `or`, `not`, `in` and `**` work too."""

import re
from functools import lru_cache
from typing import NamedTuple

from countfit.errors import CountfitError
from countfit.formula import tree
from countfit.formula.tree import Node, Place

MAX_LENGTH = 200_000
MAX_DEPTH = 100

_TOKEN = re.compile(
    rf"""\s*(?:
      (?P<name>{tree.PLAIN_NAME})
    | (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?![\w.]))
    | (?P<symbol>%in%|%/%|%%|\*\*|[<>=!]=|&&|\|\||[-+*/:^~|&!<>=(),.\[\]])
    | (?P<quoted>`(?:[^`\\]|\\.)*`)
    | (?P<text>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
    | (?P<end>\Z)
    | (?P<stray>.)
    )""",
    re.VERBOSE | re.DOTALL,
)
_SPELLINGS = {"**": "^", "&&": "&", "||": "|", "and": "&", "or": "|", "in": "%in%"}
_PRECEDENCE = {
    "~": 1,
    "|": 2,
    "&": 3,
    **dict.fromkeys(["==", "!=", "<", "<=", ">", ">=", "not in"], 5),
    **dict.fromkeys(["+", "-"], 6),
    **dict.fromkeys(["*", "/"], 7),
    **dict.fromkeys(["%in%", "%%", "%/%"], 8),
    ":": 9,
    "^": 11,
}
_NEGATION, _SIGN = 4, 10
_TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep."
_BACK_TICKS = "Put a name with spaces or signs between back-ticks, as in `calls per day`."


class _Token(NamedTuple):
    kind: str
    text: str
    position: int


# A stream applies its filter to every part, and a simulation fits one formula thousands of times.
@lru_cache(maxsize=32)
def parse(source: str, what: str) -> Node:
    """`what` names the text in errors: "formula", or an option such as "where"."""
    if len(source) > MAX_LENGTH:
        raise CountfitError(f"The {what} has {len(source):,} characters; the limit is {MAX_LENGTH:,}.")
    return _Parser(source.rstrip(), what).whole()


class _Parser:
    def __init__(self, source: str, what: str) -> None:
        self.source, self.what = source, what
        self.tokens = [
            _Token(kind, match[kind], match.start(kind)) for match in _until_stray(source) if (kind := match.lastgroup)
        ]
        self.tokens += [_Token("end", "", len(source))] * 2
        self.at = 0
        self.depth = 0

    def whole(self) -> Node:
        node = self.expression(0)
        self.expect("")
        # Each change of precedence nests too, without a deeper call here.
        layer: tuple[Node, ...] = (node,)
        for _ in range(MAX_DEPTH):
            layer = tuple(child for parent in layer for child in parent.children)
        if layer:
            raise layer[0].place.error(f"Cannot read the {self.what}: {_TOO_DEEP}")
        return node

    def expression(self, floor: int) -> Node:
        """Operands and the operators between them that bind more tightly than `floor`."""
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise self.error(_TOO_DEEP)
        left = self.operand()
        while (precedence := _PRECEDENCE.get(self.infix(), 0)) > floor:
            operands, operators = [left], []
            while _PRECEDENCE.get(operator := self.infix()) == precedence:
                self.at += 2 if operator == "not in" else 1
                operators.append(operator)
                operands.append(self.expression(precedence))
            left = tree.chain(operands, operators)
        self.depth -= 1
        return left

    def infix(self) -> str:
        text = self.tokens[self.at].text
        if text == "not" and self.tokens[self.at + 1].text == "in":
            return "not in"
        return _SPELLINGS.get(text, text)

    def operand(self) -> Node:
        kind, text, position = self.tokens[self.at]
        following = self.tokens[self.at + 1]
        place = Place(self.source, position)
        negates = text == "not" and (following.kind in ("name", "quoted", "text") or following.text == "(")
        if kind in ("end", "stray") or (kind == "symbol" and text not in "([.+-!~"):
            raise self.unexpected("a column, a number or a function")
        self.at += 1
        if text == "~" and self.what == "filter":
            return tree.prefix("!", self.expression(_SIGN), place)
        if text in ("!", "~") or negates:
            operator = "~" if text == "~" else "!"
            return tree.prefix(operator, self.expression(1 if text == "~" else _NEGATION), place)
        if kind == "name":
            if following.text != "(":
                return tree.Name(text, place, text)
            self.at += 1
            return tree.call(text, *self.arguments(")"), place)
        if kind == "number":
            # A long identifier must keep all of its digits.
            return tree.Literal(text, place, int(text) if text.isdigit() and 15 < len(text) < 40 else float(text))
        if kind in ("quoted", "text"):
            inside = re.sub(r"\\([\\`'\"])", r"\1", text[1:-1])
            return tree.name(inside, place) if kind == "quoted" else tree.Literal(repr(inside), place, inside)
        if text == ".":
            return tree.Dot(text, place)
        if text in "+-":
            return tree.prefix(text, self.expression(_SIGN), place)
        is_group = text == "(" and not self.holds_a_comma()
        if is_group:
            inner = self.expression(0)
            self.expect(")")
            return tree.prefix("(", inner, place)
        return tree.call("c", *self.arguments(")" if text == "(" else "]"), place)

    def holds_a_comma(self) -> bool:
        """Whether the parenthesis just opened is a Python tuple, which starts with a plain value."""
        first = self.at + (self.tokens[self.at].text == "-")
        return self.tokens[first].kind != "end" and self.tokens[first + 1].text == ","

    def arguments(self, closer: str) -> tuple[list[Node], list[tuple[str, Node]]]:
        arguments, keywords = [], []
        while self.tokens[self.at].text != closer:
            token = self.tokens[self.at]
            if token.kind == "name" and self.tokens[self.at + 1].text == "=":
                self.at += 2
                keywords.append((token.text, self.expression(1)))
            else:
                arguments.append(self.expression(1))
            if self.tokens[self.at].text != ",":
                break
            self.at += 1
        self.expect(closer)
        return arguments, keywords

    def expect(self, closer: str) -> None:
        if self.tokens[self.at].text != closer:
            raise self.unexpected(repr(closer) if closer else "an operator")
        self.at += 1

    def unexpected(self, wanted: str) -> CountfitError:
        kind, text, _ = self.tokens[self.at]
        if kind == "end":
            return self.error(f"it ends where {wanted} should follow.")
        if text in ("`", "'", '"'):
            return self.error(f"this {text} is never closed.")
        if text == "=":
            return self.error("write == to compare" + (", or ~ after the outcome." * (self.what == "formula") or "."))
        if kind == "symbol":
            return self.error(f"{text!r} stands where {wanted} should be.")
        return self.error(f"{wanted} should come here. {_BACK_TICKS}")

    def error(self, problem: str) -> CountfitError:
        return Place(self.source, self.tokens[self.at].position).error(f"Cannot read the {self.what}: {problem}")


def _until_stray(source: str) -> list[re.Match[str]]:
    """Stopping at the first stray character keeps a text of unclosed quotes from taking quadratic time."""
    matches = []
    for match in _TOKEN.finditer(source):
        matches.append(match)
        if match.lastgroup in ("stray", "end"):
            break
    return matches
