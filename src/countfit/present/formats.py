"""A table as Markdown, LaTeX, CSV and Excel. Whatever a cell holds stays text."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from countfit.present.display import Grid
from countfit.present.text import plain

_LATEX = {char: "\\" + char for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    "\N{MULTIPLICATION SIGN}": r"$\times$",
    # At the start of a row, these would be read as arguments of the line break before it.
    "[": "{[}",
    "*": "{*}",
}
_NUMBER = re.compile(r"-?\d{1,3}(,\d{3})*(\.\d+)?")


def as_markdown(grid: Grid, notes: Sequence[str]) -> str:
    def escaped(text: str) -> str:
        text = re.sub(r"([\\`*\[\]|$~#]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", plain(text))
        return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")

    table = [[escaped(cell) for cell in row] for row in (grid.header, *grid.rows)]
    widths = [max(3, *map(len, cells)) for cells in zip(*table, strict=True)]
    is_left = [place < grid.n_labels for place in range(len(widths))]
    table.insert(
        1,
        [
            ":" + "-" * (width - 1) if left else "-" * (width - 1) + ":"
            for width, left in zip(widths, is_left, strict=True)
        ],
    )
    lines = [
        " | ".join(
            cell.ljust(width) if left else cell.rjust(width)
            for cell, width, left in zip(row, widths, is_left, strict=True)
        )
        for row in table
    ]
    return "\n\n".join(["\n".join(f"| {line} |" for line in lines), *map(escaped, notes)]) + "\n"


def as_latex(grid: Grid, notes: Sequence[str]) -> str:
    """It needs no package."""

    def escaped(text: str) -> str:
        return plain(text).translate(str.maketrans(_LATEX))

    header, *rows = (" & ".join(map(escaped, row)) + r" \\" for row in (grid.header, *grid.rows))
    columns = "l" * grid.n_labels + "r" * (len(grid.header) - grid.n_labels)
    lines = [rf"\begin{{tabular}}{{{columns}}}", r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}"]
    return "\n".join([*lines, *(rf"\par{{\footnotesize {escaped(note)}}}" for note in notes)]) + "\n"


def inert(text: str) -> str:
    """A spreadsheet runs a CSV cell that starts like a formula, unless an apostrophe comes first."""
    is_number = re.fullmatch(r"[+-]?[\d.,]+([eE][+-]?\d+)?%?( to -?[\d.,e+-]+)?", text)
    return (
        "'" + text
        if (text.lstrip().startswith(("=", "+", "-", "@")) and not is_number) or text.startswith(("\t", "\r"))
        else text
    )


def as_csv(grid: Grid) -> str:
    out = io.StringIO()
    csv.writer(out).writerows([inert(cell) for cell in row] for row in (grid.header, *grid.rows))
    return out.getvalue()


def rows_as_csv(rows: pd.DataFrame, added: Mapping[str, Any]) -> str:
    table = rows.copy(deep=False)
    for place, (_, column) in enumerate(rows.items()):
        if column.dtype.kind == "O":
            codes, distinct = pd.factorize(column.astype(str))
            table.isetitem(place, np.array([*map(inert, distinct), ""], dtype=object)[codes])
        elif column.dtype.kind == "f" and ((known := column.dropna()) % 1 == 0).all() and (known.abs() < 2**53).all():
            # One empty cell makes a column floats, and an id of 17 must not come back as 17.0.
            table.isetitem(place, column.astype("Int64"))
    table = with_added(table, added)
    return table.to_csv(index=False, header=[inert(str(name)) for name in table.columns], lineterminator="\n")


def with_added(rows: pd.DataFrame, added: Mapping[str, Any]) -> pd.DataFrame:
    """Further columns give way to the user's own names."""
    table = rows.copy(deep=False)
    for name, values in added.items():
        while name in table.columns:
            name += "_"
        table[name] = values
    return table


def as_excel(grid: Grid, notes: Sequence[str]) -> bytes:
    from xlsxwriter import Workbook

    out = io.BytesIO()
    with Workbook(out, {"in_memory": True}) as book:
        sheet = book.add_worksheet("countfit")
        for line, row in enumerate((grid.header, *grid.rows)):
            for place, cell in enumerate(row):
                is_label = place < grid.n_labels
                style = {
                    "align": "left" if is_label else "right",
                    "bold": line == 0,
                    "bottom": int(line in (0, len(grid.rows))),
                }
                if line and not is_label and _NUMBER.fullmatch(cell):
                    style["num_format"] = "#,##0" + re.sub(r"\d", "0", "".join(cell.partition(".")[1:]))
                    sheet.write_number(line, place, float(cell.replace(",", "")), book.add_format(style))
                else:
                    sheet.write_string(line, place, cell, book.add_format(style))
        sheet.autofit()
        sheet.freeze_panes(1, 0)
        for line, note in enumerate(notes, start=len(grid.rows) + 2):
            sheet.write_string(line, 0, note)
    return out.getvalue()
