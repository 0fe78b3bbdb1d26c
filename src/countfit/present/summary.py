"""Results that show themselves as text in a terminal and as HTML in a notebook."""

from countfit.findings import Finding
from countfit.present.display import Display
from countfit.present.html import as_html
from countfit.present.text import as_text


class Summary:
    """`display` holds its title, tables and findings as plain cells."""

    def __init__(self, display: Display) -> None:
        self.display = display

    def __repr__(self) -> str:
        return as_text(self.display)

    def _repr_html_(self) -> str:
        return as_html(self.display)


class Findings(list[Finding]):
    """A list that shows each finding as a paragraph."""

    def __repr__(self) -> str:
        return as_text(self._display)

    def _repr_html_(self) -> str:
        return as_html(self._display)

    @property
    def _display(self) -> Display:
        return Display("", [], [], findings=tuple(self), notes=() if self else ("No findings.",))
