"""A fit's formula with a term added or a variable replaced, for a remedy that can be pasted."""

from collections.abc import Mapping, Sequence

from countfit.design.bars import is_double
from countfit.design.encoding import Encoding
from countfit.design.spec import ModelSpec
from countfit.formula.terms import Terms
from countfit.formula.tree import Chain


def rewritten(
    spec: ModelSpec, encoding: Encoding, *, add: Sequence[str] = (), swap: Mapping[str, str] | None = None
) -> str:
    """`swap` maps a variable's text to its replacement or, for an offset, its content's."""
    parts, swaps = encoding.formula.parts, swap or {}

    def side(terms: Terms, n_offsets: int | None, more: Sequence[str]) -> str:
        pieces = [] if terms.intercept else ["0"]
        pieces += [":".join(swaps.get(node.text, node.text) for node in term) for term in terms.terms]
        pieces += [*more, *(f"offset({swaps.get(node.text, node.text)})" for node in terms.offsets[:n_offsets])]
        return " + ".join([*pieces, *(f"({_as_written(bar)})" for bar in terms.bars)]) or "1"

    # The exposure is the last offset, and stays an option.
    text = f"{encoding.formula.outcome.text} ~ {side(parts['count'], -1 if spec.exposure else None, add)}"
    return f"{text} | {side(parts['zero'], None, ())}" if "zero" in parts else text


def _as_written(bar: Chain) -> str:
    return (" || " if is_double(bar) else " | ").join(side.text for side in bar.operands)
