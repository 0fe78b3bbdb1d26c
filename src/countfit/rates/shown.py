"""What the results of the tools share: they are read by attribute, and print as text or HTML."""

from countfit.numerics.rounding import with_interval
from countfit.present.display import Display
from countfit.present.html import as_html
from countfit.present.text import as_text


class Shown:
    def _display(self) -> Display:
        raise NotImplementedError

    def __repr__(self) -> str:
        return as_text(self._display())

    def _repr_html_(self) -> str:
        return as_html(self._display())


def ranged(estimate: float, low: float, high: float, level: float, *, is_ratio: bool = False) -> str:
    """`1.800 (95% interval 0.792 to 3.844)`."""
    shown = with_interval([estimate, low, high], is_ratio=is_ratio)
    return f"{shown[0]} ({100 * level:g}% interval {shown[1]} to {shown[2]})"


def per_phrase(per: float) -> str:
    return "per unit of exposure" if per == 1 else f"per {per:,.10g}"
