"""The examples in the README and under docs/ run, and print what the page says they do.

A page's `python` blocks share one namespace and one empty working directory. In an `sh` block, each line
that starts with `countfit ` is run. A `text` block right after either is its output, in which a line of
`...` stands for any number of lines.
"""

import inspect
import io
import re
import shlex
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from types import ModuleType
from typing import get_args
from unittest.mock import patch

import pytest
from test_imports import LAYERS

import countfit as cf
from countfit.cli import main
from countfit.design.refusals import RANDOM_REFUSALS, REFUSALS
from countfit.families import FAMILIES
from countfit.findings import Code

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
EXAMPLE = re.compile(r"^```(\w*)\n(.*?)^```\n(?:\s*^```text\n(.*?)^```$)?", re.MULTILINE | re.DOTALL)
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())


def run_commands(block, *, may_fail):
    for line in block.replace("\\\n", " ").splitlines():
        if line.startswith("countfit "):
            try:
                with redirect_stderr(sys.stdout if may_fail else sys.stderr):
                    status = main(shlex.split(line, comments=True)[1:])
            except SystemExit as stop:
                status = stop.code
            assert may_fail or not status, line


def matches(shown, printed):
    lines = (line.rstrip() for line in shown.strip("\n").splitlines())
    pattern = "".join(r"(?:.*\n)*?" if line.strip() == "..." else re.escape(line) + r"\n" for line in lines)
    return re.fullmatch(pattern, "".join(line.rstrip() + "\n" for line in printed.strip("\n").splitlines()))


def run_page(text, name, module):
    for example in EXAMPLE.finditer(text):
        language, block, shown = example.groups()
        if language not in ("python", "sh"):
            continue
        line = text.count("\n", 0, example.start(2))
        with redirect_stdout(io.StringIO()) as printed:
            if language == "python":
                # The blank lines make a traceback give the line of the page.
                exec(compile("\n" * line + block, name, "exec"), vars(module))
            else:
                run_commands(block, may_fail=(shown or "").startswith("countfit: "))
        if shown is not None:
            assert matches(shown, printed.getvalue()), f"{name}:{line} prints\n{printed.getvalue()}"


@every_page
def test_examples_run_and_print_what_is_shown(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.setitem(sys.modules, "example", module := ModuleType("example"))
    # An example may register a family.
    with patch.dict(FAMILIES):
        run_page(page.read_text(encoding="utf-8"), str(page), module)


@pytest.mark.parametrize(
    "text",
    [
        "```python\nprint(1)\n```\n\n```text\n2\n```\n",
        "```python\nprint(1, 2, sep='\\n')\n```\n```text\n...\n1\n```\n",
        "```sh\ncountfit fit warpbreaks 'breaks ~ typo' --family poisson\n```\n",
        "```sh\ncountfit --no-such-flag\n```\n",
    ],
)
def test_a_wrong_example_is_caught(text):
    with pytest.raises(AssertionError):
        run_page(text, "page", ModuleType("example"))


@every_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / (target or page.name)
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


def test_the_table_of_refused_pairs_is_the_codes():
    table = "".join(f"| {refusal.options} | {refusal.reason} |\n" for refusal in (*REFUSALS, *RANDOM_REFUSALS))
    page = (ROOT / "docs" / "combinations.md").read_text(encoding="utf-8")
    assert f"| Pair | Reason |\n| --- | --- |\n{table}\n" in page, f"The table should be\n{table}"


def read(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def test_every_finding_has_a_page_whose_example_raises_it():
    assert {page.stem for page in ROOT.glob("docs/findings/*.md")} == {*get_args(Code), "index"}
    for code in get_args(Code):
        # The examples' test holds this output to what is printed.
        assert re.search(rf"^(Note|Warning) \({code}\): ", EXAMPLE.search(read(f"findings/{code}.md"))[3], re.MULTILINE)


def test_every_option_is_described():
    named = re.findall(r"`(\w+)`", "".join(re.findall(r"^\| .*? \|", read("fitting.md"), re.MULTILINE)))
    options = inspect.signature(cf.fit).parameters.values()
    assert [each.name for each in options if each.kind is each.KEYWORD_ONLY and each.name not in named] == []


def test_every_method_of_a_fit_has_the_docstring_that_puts_it_in_the_reference():
    # `of` builds a fit from the layers' own types.
    public = [name for name in dir(cf.Fit) if not name.startswith("_") and name != "of"]
    assert [name for name in public if not getattr(cf.Fit, name).__doc__] == []


def test_the_table_of_layers_is_the_enforced_one():
    table = read("design.md").partition("## Layers")[2].partition("\n## ")[0]
    assert re.findall(r"`(\w+)`", "".join(re.findall(r"^\| .*? \|", table, re.MULTILINE))) == LAYERS
