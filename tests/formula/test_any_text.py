"""Whatever the text, the outcome is a fit or a CountfitError, and nothing runs as code."""

import ast
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from support import fit_refusal, simulated

import countfit as cf

TABLE = simulated(40).assign(flag=lambda data: data.x > 0)
ATOMS = ["x", "z", "g", "f", "flag", ".", "0", "1", "3", "X", "1e999", "'a'", "TRUE", "c()", "c(1, 3)", "c('a', 'b')"]
OPERATORS = ["+", "-", "*", "/", ":", "^", "%in%", "%%", "==", "<", "&", "|", "~", "not in"]
FUNCTIONS = [
    "",
    "-",
    "!",
    "I",
    "log",
    "exp",
    "factor",
    "offset",
    "poly",
    "bs",
    "ns",
    "cut",
    "scale",
    "is.na",
    "pmin",
    "c",
    "tolower",
    "ifelse",
    "seq",
    "mean",
    "as.numeric",
]
KEYWORDS = ["", "df=", "knots=", "degree=", "levels=", "labels=", "center=", "Boundary.knots="]

well_formed = st.recursive(
    st.sampled_from(ATOMS),
    lambda inner: st.one_of(
        st.builds("{} {} {}".format, inner, st.sampled_from(OPERATORS), inner),
        st.builds("{}({})".format, st.sampled_from(FUNCTIONS), inner),
        st.builds("{}({}, {}{})".format, st.sampled_from(FUNCTIONS), inner, st.sampled_from(KEYWORDS), inner),
    ),
    max_leaves=5,
)
jumbled = st.lists(st.sampled_from([*ATOMS, *OPERATORS, *FUNCTIONS, *"()[],`'\"\\= "]), max_size=8).map("".join)
texts = st.one_of(well_formed, jumbled, st.text(max_size=12))

PLACES = {
    "formula": lambda text: {"formula": text},
    "terms": lambda text: {"formula": f"y ~ {text}"},
    "outcome": lambda text: {"formula": f"{text} ~ w"},
    "offset": lambda text: {"formula": f"y ~ offset({text})"},
    **{name: lambda text, name=name: {"formula": "y ~ w", name: text} for name in ("where", "exposure", "weights")},
}


@pytest.mark.parametrize("place", PLACES)
@given(text=texts)
@example(text="is.na(ns(z))")
def test_any_text_gives_a_fit_or_a_refusal(place, text):
    try:
        fit = cf.fit(data=TABLE, family="poisson", **PLACES[place](text))
    except cf.CountfitError:
        return
    assert "regression of" in str(fit)
    assert len(fit.predict()) >= len(fit.residuals()) == fit.glance()["nobs"]


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(
    "code",
    [
        "open({path}, 'w')",
        "I(open({path}, 'w'))",
        "__import__('pathlib').Path({path}).touch()",
        "x.tofile({path})",
        "eval(\"open({path}, 'w')\")",
        "`open({path}, 'w')`",
        "{{open({path}, 'w')}}",
    ],
)
def test_python_is_refused_and_not_run(place, code, tmp_path):
    fit_refusal(data=TABLE, **PLACES[place](code.format(path=repr(str(tmp_path / "ran")))))
    assert list(tmp_path.iterdir()) == []


FULL_CROSS = f"({'*'.join(f'I(x^{power})' for power in range(12))})"
COSTLY = {
    "products": (":".join([FULL_CROSS] * 500), "products of terms"),
    "ranges": (f"I(x %in% c({'1:99999, ' * 10_000}1))", "values in all"),
    "knots": ("+".join(f"bs(x + {shift}, df=500)" for shift in range(4000)), "knots in all"),
    "changes of precedence": ("I(" * 90 + "x" + "^1 %% 9 * 1 + 1 > 0 & TRUE | TRUE)" * 90, "nested"),
}


@pytest.mark.parametrize("kind", COSTLY)
def test_text_that_asks_for_boundless_work_is_refused(kind):
    terms, phrase = COSTLY[kind]
    assert phrase in fit_refusal(f"y ~ {terms}", TABLE)


@pytest.mark.parametrize("basis", ["poly(x, 1)", "poly(x, 2)"])
@pytest.mark.parametrize("condition", ["is.na({})", "I({} > 0)", "I({} %in% c(0, 1))", "I(!({} < z))"])
def test_a_condition_on_a_basis_is_refused(condition, basis):
    assert basis in fit_refusal(f"y ~ {condition.format(basis)}", TABLE)
    assert basis in fit_refusal("y ~ w", TABLE, where=condition.format(basis))


def test_the_package_never_evaluates_text():
    trees = [ast.parse(path.read_text(encoding="utf-8")) for path in Path(cf.__file__).parent.rglob("*.py")]
    calls = [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Call)]
    names = {call.func.id for call in calls if isinstance(call.func, ast.Name)}
    assert not names & {"eval", "exec", "compile", "__import__"}
    methods = [(call.func.attr, len(call.args)) for call in calls if isinstance(call.func, ast.Attribute)]
    # A k-d tree's query takes points and a number; pandas' takes text.
    assert not [name for name, n_arguments in methods if name == "eval" or (name == "query" and n_arguments < 2)]
