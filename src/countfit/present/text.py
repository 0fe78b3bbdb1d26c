"""A fit as plain text."""

import textwrap
import unicodedata

from countfit.present.display import Display, Grid

WIDTH = 88


def as_text(display: Display) -> str:
    sections = [
        [plain(display.title), *_pairs(display.setting)],
        *(_grid(grid) for grid in display.grids if grid.rows),
        _pairs(display.summary),
        *(_wrapped(note, "", "") for note in display.notes),
        *(
            _wrapped(finding.message, f"{finding.severity.capitalize()} ({finding.code}): ", "  ")
            for finding in display.findings
        ),
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if any(lines))


def plain(text: str) -> str:
    """Control characters spelled out, so that text from the data cannot steer a terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def text_width(text: str) -> int:
    return sum(0 if unicodedata.combining(char) else 1 + (unicodedata.east_asian_width(char) in "WF") for char in text)


def _wrapped(text: str, first: str, later: str) -> list[str]:
    wrapper = textwrap.TextWrapper(WIDTH, first, later, break_long_words=False, break_on_hyphens=False)
    return wrapper.wrap(plain(text))


def _pairs(pairs: list[tuple[str, str]]) -> list[str]:
    indent = max((len(name) for name, _ in pairs), default=0) + 2
    return [line for name, text in pairs for line in _wrapped(text, name.ljust(indent), " " * indent)]


def _grid(grid: Grid) -> list[str]:
    table = [[plain(cell) for cell in row] for row in (grid.header, *grid.rows)]
    widths = [max(map(text_width, cells)) for cells in zip(*table, strict=True)]
    # A label too long for the page gets a line of its own.
    room = max(WIDTH - sum(widths[1:]) - 3 * len(widths[1:]), 24)
    widths[0] = max(width for row in table if (width := text_width(row[0])) <= room or row is table[0])
    lines = []
    for row in table:
        if text_width(row[0]) > room:
            lines.append(row[0])
            row[0] = ""
            if not any(row):
                continue
        gaps = [" " * (width - text_width(cell)) for cell, width in zip(row, widths, strict=True)]
        cells = [
            cell + gap if place < grid.n_labels else gap + cell
            for place, (gap, cell) in enumerate(zip(gaps, row, strict=True))
        ]
        lines.append("   ".join(cells).rstrip())
    rule = "-" * (sum(widths) + 3 * (len(widths) - 1))
    return [*_wrapped(grid.caption, "", ""), lines[0], rule, *lines[1:], rule]
