"""A table that is ready for a paper."""

from pathlib import Path
from typing import Any, Self

import pandas as pd

from countfit.errors import CountfitError
from countfit.present import formats
from countfit.present.display import Display, Grid
from countfit.present.html import as_html
from countfit.present.text import as_text
from countfit.writing import as_path, write_atomically


class PaperTable(pd.DataFrame):  # type: ignore[misc]
    """A pandas table of rounded cells, which writes itself as Markdown, LaTeX, HTML, Excel and CSV.

    `estimates` and `statistics` hold the unrounded numbers behind it, and `notes` the lines beneath it. A comparison
    with `cv` has those numbers in `cross_validation`.

    No format numbers the rows, so pandas' ``index=False`` is accepted and keeps the column of labels.
    """

    _metadata = ["notes", "estimates", "statistics", "cross_validation", "_n_labels"]  # noqa: RUF012  As pandas asks.

    @classmethod
    def of(
        cls,
        grid: Grid,
        notes: list[str],
        estimates: pd.DataFrame,
        statistics: pd.DataFrame | None = None,
        cross_validation: pd.DataFrame | None = None,
    ) -> Self:
        table = cls([row[1:] for row in grid.rows], index=[row[0] for row in grid.rows], columns=grid.header[1:])
        table.index.name, table._n_labels, table.notes = grid.header[0] or None, grid.n_labels, notes
        table.estimates, table.statistics, table.cross_validation = estimates, statistics, cross_validation
        return table

    @property
    def _grid(self) -> Grid:
        rows = [[str(cell) for cell in row] for row in self.itertuples(name=None)]
        return Grid("", [str(self.index.name or ""), *map(str, self.columns)], rows, self._n_labels)

    def __repr__(self) -> str:
        return as_text(Display("", [], [self._grid], notes=tuple(self.notes)))

    def _repr_html_(self) -> str:
        return as_html(Display("", [], [self._grid], notes=tuple(self.notes)))

    def to_string(self, path: Any = None, **options: Any) -> str:
        _check_options("to_string", options)
        return _kept(path, repr(self))

    def to_markdown(self, path: Any = None, **options: Any) -> str:
        _check_options("to_markdown", options)
        return _kept(path, formats.as_markdown(self._grid, self.notes))

    def to_latex(self, path: Any = None, **options: Any) -> str:
        _check_options("to_latex", options)
        return _kept(path, formats.as_latex(self._grid, self.notes))

    def to_html(self, path: Any = None, **options: Any) -> str:
        _check_options("to_html", options)
        return _kept(
            path,
            self._repr_html_() if path is None else '<!doctype html>\n<meta charset="utf-8">\n' + self._repr_html_(),
        )

    def to_csv(self, path: Any = None, **options: Any) -> str:
        _check_options("to_csv", options)
        return _kept(path, formats.as_csv(self._grid))

    def to_excel(self, path: Any = None, **options: Any) -> bytes:
        _check_options("to_excel", options)
        content = formats.as_excel(self._grid, self.notes)
        if path is not None:
            write_atomically(path, content)
        return content

    def save(self, path: Any) -> Path:
        """Write the format that the name ends in: .md, .tex, .html, .xlsx or .csv."""
        writers = {
            ".md": self.to_markdown,
            ".tex": self.to_latex,
            ".html": self.to_html,
            ".xlsx": self.to_excel,
            ".csv": self.to_csv,
        }
        if (suffix := as_path(path).suffix.lower()) not in writers:
            raise CountfitError(
                f"Cannot tell a format from the name {str(path)!r}. End it in one of {', '.join(writers)}."
            )
        writers[suffix](path)
        return as_path(path)


def _check_options(method: str, options: dict[str, Any]) -> None:
    if others := [name for name in options if name != "index"]:
        raise CountfitError(
            f"This table lays itself out, so {method} takes no {others[0]}=. For pandas' options, use "
            f"pandas.DataFrame(table).{method}(...), or table.estimates for the unrounded numbers."
        )


def _kept(path: Any, text: str) -> str:
    if path is not None:
        write_atomically(path, text)
    return text
