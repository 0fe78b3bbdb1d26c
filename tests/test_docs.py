"""The examples in the README and under docs/ run, and print what the page says they do.

A page's `python` blocks share one namespace and one empty working directory. In an `sh` block, each line
that starts with `countfit ` is run. A `text` block right after either is its output, in which a line of
`...` stands for any number of lines.
"""

import io
import re
import shlex
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from types import ModuleType
from unittest.mock import patch

import pytest

from countfit.cli import main
from countfit.design.refusals import RANDOM_REFUSALS, REFUSALS
from countfit.families import FAMILIES

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"^```(\w*)\n(.*?)^```\n(?:\s*^```text\n(.*?)^```$)?", re.MULTILINE | re.DOTALL)
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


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
