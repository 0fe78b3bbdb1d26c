import pytest
from support import fit_refusal, from_caret

from countfit.formula.parser import parse
from countfit.formula.tree import Chain, Prefix


def bracketed(node):
    if isinstance(node, Prefix):
        return bracketed(node.operand) if node.operator == "(" else f"[{node.operator}{bracketed(node.operand)}]"
    if isinstance(node, Chain):
        rest = (
            f" {sign} {bracketed(operand)}" for sign, operand in zip(node.operators, node.operands[1:], strict=True)
        )
        return f"[{bracketed(node.operands[0])}{''.join(rest)}]"
    return node.text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("y ~ a + b * c:d | e", "[y ~ [[a + [b * [c : d]]] | e]]"),
        ("(a + b)^2 - a", "[[[a + b] ^ 2] - a]"),
        ("-a^2", "[-[a ^ 2]]"),
        ("a * b %in% c", "[a * [b %in% c]]"),
        ("!a == b & c | d", "[[[![a == b]] & c] | d]"),
        ("not a == b and c or d ** 2", "[[[![a == b]] & c] | [d ^ 2]]"),
        ("a not in [1, 2]", "[a not in c(1, 2)]"),
        ("ns( x,df = 3 )", "ns(x, df=3)"),
        ("`plain`\n+ `two words`", "[plain + `two words`]"),
    ],
)
def test_precedence_and_spelling(text, expected):
    assert bracketed(parse(text, "formula")) == expected


@pytest.mark.parametrize(
    ("formula", "place", "phrase"),
    [
        ("y ~ x +", "", "it ends where"),
        ("y ~ x + * z", "* z", "'*' stands where"),
        ("y ~ (x + z", "", "')'"),
        ("y ~ x + z)", ")", "')' stands where"),
        ("y ~ x z", "z", "back-ticks"),
        ("y ~ x $ z", "$ z", "back-ticks"),
        ("y ~ `x + z", "`x + z", "never closed"),
        ("y = x", "= x", "~ after the outcome"),
        ("y + x", "y + x", "needs an outcome"),
        ("y ~ x ~ z", "z", "one ~"),
        ("y ~ x + 2", "2", "inside I()"),
        ("y ~ g + x^2", "x^2", "I(x^2)"),
        ("y ~ (x + z)^1.5", "1.5", "whole number"),
        ("y ~ x + y", "y", "is the outcome"),
        ("y ~ x | z", "z", "zero"),
        ("y ~ x:offset(t)", "offset(t)", "on its own"),
        ("y ~ x + lg(z)", "lg(z)", "Did you mean 'log'?"),
        ("y ~ x + np.log(z)", "np.log(z)", "Did you mean 'log'?"),
        ("y ~ x + log(g)", "log(g)", "column 'g' holds text"),
        ("y ~ x + log(2)", "log(2)", "needs a column"),
        ("y ~ x + ns(z, dof=3)", "ns(z, dof=3)", "df, knots"),
        ("y ~ x + bs(z, df=2)", "bs(z, df=2)", "whole number from 3"),
        ("y ~ x + bs(z, knots=9)", "bs(z, knots=9)", "strictly between"),
        ("y ~ x + poly(f, 4)", "poly(f, 4)", "distinct values"),
        ("y ~ x + scale(0 * z)", "scale(0 * z)", "do not vary"),
        ("y ~ x +\n\tz z", "z", "back-ticks"),
        ("y ~ " + "x + " * 50 + "? z", "? z", "back-ticks"),
    ],
)
def test_a_malformed_formula_gets_a_caret_under_the_place(formula, place, phrase, data):
    message = fit_refusal(formula, data)
    assert from_caret(message) == place
    assert phrase in message


@pytest.mark.parametrize(
    ("where", "place", "phrase"),
    [
        ("g = 'a'", "= 'a'", "=="),
        ("g == 'a", "'a", "never closed"),
        ("x > 0 and g == 'A'", "g == 'A'", "Did you mean 'a'?"),
        ("g in ['a', 'bb']", "g in ['a', 'bb']", "Did you mean 'b'?"),
        ("x + 1", "x + 1", "true or false"),
    ],
)
def test_a_malformed_filter_gets_a_caret_under_the_place(where, place, phrase, data):
    message = fit_refusal("y ~ x", data, where=where)
    assert from_caret(message) == place
    assert phrase in message


@pytest.mark.parametrize(
    ("terms", "phrase"),
    [
        ("(" * 5000 + "x" + ")" * 5000, "nested"),
        ("-" * 5000 + "x", "nested"),
        ("x + " * 60_000 + "x", "limit"),
        (" * ".join(f"I(x + {shift})" for shift in range(40)), "more than 5,000 terms"),
        ("bs(x, df=100):bs(z, df=100)", "more than 5,000 coefficients"),
    ],
    ids=["parentheses", "signs", "length", "terms", "columns"],
)
def test_a_formula_too_large_to_handle_is_refused(terms, phrase, data):
    assert phrase in fit_refusal(f"y ~ {terms}", data)
