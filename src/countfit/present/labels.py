"""Readable names for coefficients: `shift: Night vs Day` for `shift[T.Night]`."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from countfit.data.columns import level_name, moment_name
from countfit.design.bars import Grouped
from countfit.design.encoding import Encoding, Variable
from countfit.formula.tree import Call, Name, Node


def term_labels(encoding: Encoding, part: str) -> list[str]:
    """Odd names lose their back-ticks, unless two coefficients would then read alike."""
    plain = _labels(encoding, part, ticks=False)
    return plain if len(set(plain)) == len(plain) else _labels(encoding, part, ticks=True)


def _labels(encoding: Encoding, part: str, *, ticks: bool) -> list[str]:
    layout = encoding.layouts[part]
    labels = []
    for name, members in zip(layout.names, layout.columns, strict=True):
        pieces = []
        for key, place in members:
            variable = encoding.variables[key]
            if variable.levels is None:
                suffix = " (per day)" if variable.is_date else "" if variable.width is None else f"[{place + 1}]"
                pieces.append(_written(variable.node, ticks) + suffix)
                continue
            level = level_name(variable.levels[place])
            is_contrast = f"{variable.label}[T.{level}]" in name
            versus = f" vs {level_name(variable.levels[0])}" if is_contrast else ""
            pieces.append(f"{variable_label(variable, ticks=ticks)}: {level}{versus}")
        labels.append(
            " \N{MULTIPLICATION SIGN} ".join(
                f"({piece})" if len(pieces) > 1 and ": " in piece else piece for piece in pieces
            )
        )
    return [label or "Intercept" for label in labels]


def variable_label(variable: Variable, *, ticks: bool = False) -> str:
    """The column's name, without a wrapper that only says it is a category."""
    node = variable.node
    if isinstance(node, Call) and node.function in ("factor", "C", "as.factor", "I", "cut") and node.arguments:
        node = node.arguments[0]
    return _written(node, ticks)


def _written(node: Node, ticks: bool) -> str:
    # Within an expression they show where a name ends, as in I(`cost-2020` - 1), so only a lone argument loses them.
    if not ticks and isinstance(node, Name):
        return node.name
    if not ticks and isinstance(node, Call) and node.arguments and isinstance(name := node.arguments[0], Name):
        return node.text.replace(f"({name.text}", f"({name.name}", 1)
    return Variable(node).label


def value_name(value: Any) -> str:
    """A level, number, date or duration, as a reader would write it."""
    if pd.isna(value):
        return "(missing)"
    if isinstance(value, np.datetime64 | pd.Timestamp):
        return moment_name(pd.Timestamp(value))
    if isinstance(value, np.timedelta64 | pd.Timedelta):
        return f"{pd.Timedelta(value) / pd.Timedelta(days=1):,.4g} days"
    return level_name(value)


def group_name(grouped: Grouped) -> str:
    """For a sentence, without the mark that tables give a map."""
    return replace(grouped, is_map=False).name
