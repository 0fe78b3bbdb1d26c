"""Sphinx's settings: `sphinx-build -W docs build/docs`."""

import re

from countfit.version import VERSION

project = "countfit"
release = VERSION
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_heading_anchors = 3
# Dashes only: curled quotation marks would spoil the option values in docstrings.
smartquotes_action = "D"

default_role = "literal"
autodoc_member_order = "alphabetical"
autodoc_typehints = "none"
# A table's own to_latex would otherwise be described by pandas' text.
autodoc_inherit_docstrings = False
napoleon_use_param = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = "countfit"
html_static_path = ["static"]
html_css_files = ["manual.css"]
html_show_copyright = False
html_copy_source = False

LIST_OF_PAGES = re.compile(r"^## (.*)\n\n((?:- \[.*\n)+)", re.MULTILINE)


def add_navigation(app, name, source):
    """An index's lists of links become the sidebar, so the page needs no directive that a code host would show."""
    if name.rpartition("/")[2] != "index":
        return
    for caption, links in LIST_OF_PAGES.findall(source[0]):
        entries = "\n".join(f"{title} <{page}>" for title, page in re.findall(r"^- \[(.*?)\]\((.*?)\)", links, re.M))
        source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{entries}\n```\n"


def skip_fields(app, what, name, member, skip, options):
    """A record's fields already stand in its signature. `of` builds one from the layers' own types."""
    is_field = what == "class" and not callable(member) and not hasattr(member, "__get__")
    return True if is_field or name == "of" else None


def setup(app):
    app.connect("autodoc-skip-member", skip_fields)
    app.connect("source-read", add_navigation)
