"""Readable names for coefficients: `shift: Night vs Day` for `shift[T.Night]`."""

from countfit.data.columns import level_name
from countfit.design.encoding import Encoding, Variable
from countfit.formula.tree import Call


def term_labels(encoding: Encoding, part: str) -> list[str]:
    layout = encoding.layouts[part]
    labels = []
    for name, members in zip(layout.names, layout.columns, strict=True):
        pieces = []
        for key, place in members:
            variable = encoding.variables[key]
            if variable.levels is None:
                suffix = " (per day)" if variable.is_date else "" if variable.width is None else f"[{place + 1}]"
                pieces.append(variable.label + suffix)
                continue
            level = level_name(variable.levels[place])
            is_contrast = f"{variable.label}[T.{level}]" in name
            versus = f" vs {level_name(variable.levels[0])}" if is_contrast else ""
            pieces.append(f"{variable_label(variable)}: {level}{versus}")
        labels.append(
            " \N{MULTIPLICATION SIGN} ".join(
                f"({piece})" if len(pieces) > 1 and ": " in piece else piece for piece in pieces
            )
        )
    return [label or "Intercept" for label in labels]


def variable_label(variable: Variable) -> str:
    """The column's name, without a wrapper that only says it is a category."""
    node = variable.node
    if isinstance(node, Call) and node.function in ("factor", "C", "as.factor", "I", "cut") and node.arguments:
        return Variable(node.arguments[0]).label
    return variable.label
