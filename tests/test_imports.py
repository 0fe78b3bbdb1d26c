"""Imports point one way."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

import countfit as cf

# A layer imports only from those before it.
LAYERS = [
    "version",
    "errors",
    "writing",
    "findings",
    "numerics",
    "solver",
    "families",
    "data",
    "formula",
    "design",
    "structures",
    "result",
    "estimation",
    "prediction",
    "inference",
    "diagnostics",
    "choice",
    "workflow",
    "study",
    "storage",
    "present",
    "api",
    "rates",
    "spatial",
    "events",
    "series",
    "loading",
    "datasets",
    "__init__",
    "app",
    "cli",
    "__main__",
]
ROOT = Path(cf.__file__).parent


def layer_of(path):
    return path.relative_to(ROOT).parts[0].removesuffix(".py")


def imported_layers(path):
    package = ".".join(path.relative_to(ROOT.parent).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            is_from = isinstance(node, ast.ImportFrom)
            prefix = resolve_name("." * node.level + (node.module or ""), package) + "." if is_from else ""
            for alias in node.names:
                top, layer, *_ = f"{prefix}{alias.name}.".split(".")
                if top == "countfit":
                    yield layer if layer in LAYERS else "__init__"


def test_every_layer_is_listed():
    assert {layer_of(path) for path in ROOT.rglob("*.py")} == set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_earlier_ones(layer):
    later = LAYERS[LAYERS.index(layer) + 1 :]
    files = [path for path in ROOT.rglob("*.py") if layer_of(path) == layer]
    assert [(path.name, used) for path in files for used in imported_layers(path) if used in later] == []


def test_every_public_name_exists():
    assert all(hasattr(cf, name) for name in cf.__all__)
    assert not hasattr(cf, "no_such_name")
