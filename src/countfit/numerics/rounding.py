"""Numbers as a reader wants them."""

import math
from collections.abc import Sequence


def number(value: float, digits: int = 4) -> str:
    """About `digits` significant digits, with an exponent only for the very large and the very small."""
    if not math.isfinite(value):
        return "n/a" if math.isnan(value) else "inf" if value > 0 else "-inf"
    if value == 0:
        return "0"
    magnitude = math.floor(math.log10(abs(value)))
    if not -5 < magnitude < 12:
        return f"{value:.{digits - 1}e}"
    return f"{value:,.{max(0, digits - 1 - magnitude)}f}"


def with_interval(values: Sequence[float], *, is_ratio: bool) -> list[str]:
    """An estimate and its two limits, with as many digits as it takes to tell them apart."""
    for digits in range(4, 13):
        # A ratio of 0.876 sits best beside one of 1.052 with the same three decimals.
        shown = [number(value, digits - (is_ratio and value < 1)) for value in values]
        if len(set(shown)) == len(set(values)) or not all(map(math.isfinite, values)):
            break
    return shown


def p_value(value: float) -> str:
    return "" if math.isnan(value) else "<0.001" if value < 0.001 else f"{value:.3f}"


def p_phrase(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"


def percent_change(ratio: float) -> str:
    """Blank where the ratio is so large that nobody thinks of it as a percentage."""
    change = 100 * (ratio - 1)
    if not abs(change) < 10_000:
        return ""
    if abs(change) < 0.05:
        return "0.0%" if abs(change) < 1e-9 else f"{change:+.1g}%" if abs(change) >= 1e-4 else "0.0%"
    return f"{change:+,.1f}%"


def times(factor: float) -> str:
    return f"{factor:.2f}" if factor < 1.5 else f"{factor:,.1f}" if factor < 1e9 else f"{factor:.1e}"
