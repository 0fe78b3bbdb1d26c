"""Outcomes, weights and offsets as numbers, each refused with its rows and a remedy where it is wrong."""

from typing import Any

import numpy as np

from countfit.data.columns import Factor
from countfit.data.table import Selection
from countfit.errors import CountfitError, listed
from countfit.families.base import Family
from countfit.formula import operators
from countfit.formula.evaluate import Interpreter, columns_in
from countfit.formula.tree import Call, Literal, Name, Node
from countfit.numerics.arrays import Array, Reals

# Beyond this, doubles skip whole numbers.
MAX_COUNT = 2.0**53
# The exponential of anything larger overflows.
MAX_LOG = 709.0


def one_per_row(node: Node, value: Any, what: str = "one value") -> Any:
    if not isinstance(value, Factor) and np.ndim(value) != 1:
        raise node.place.error(f"{node.text} must give {what} for each row.")
    return value


def outcome_values(node: Node, selection: Selection, family: Family) -> tuple[Array, bool]:
    y = amounts(node, selection, "counts")
    if y.max() > MAX_COUNT:
        raise CountfitError(
            f"{subject(node)} is too large to be a count in {selection.cite(y > MAX_COUNT, y)}.\n"
            'Correct those rows, or divide the column by a constant and use family="quasipoisson".'
        )
    if family.smallest_count and (unseen := y == 0).any():
        raise CountfitError(
            f'With zeros="truncated" no count can be 0, but {midsentence(node)} is 0 in {selection.cite(unseen)}.\n'
            f'Use zeros="hurdle" to model them too, or leave them out with {_filter(node, "> 0")}.'
        )
    if y.dtype.kind in "iu":
        return y, True
    rounded = np.rint(y)
    if (y == rounded).all():
        return y, True
    # A count rebuilt as rate times exposure is off in its last digits.
    broken = np.abs(y - rounded) > 1e-12 * rounded
    if not broken.any():
        return rounded, True
    if not family.accepts_fractions:
        remedy = (
            'If these are shares, model the successes with trials=; otherwise use family="quasibinomial".'
            if family.is_bounded
            else 'If these are rates, model the counts with exposure=; otherwise use family="quasipoisson".'
        )
        raise CountfitError(
            f"{subject(node)} must hold whole numbers for the {family.title} model, but has fractions in "
            f"{selection.cite(broken, y)}.\n{remedy}"
        )
    return y, False


def trial_values(node: Node, selection: Selection) -> Reals:
    if isinstance(node, Literal) and not isinstance(node.value, str) and float(node.value).is_integer():
        return float(node.value)
    trials = amounts(node, selection, "numbers of trials")
    if (broken := (trials != np.floor(trials)) | (trials > MAX_COUNT)).any():
        raise CountfitError(
            f"{subject(node)} must hold whole numbers of trials, but does not in {selection.cite(broken, trials)}.\n"
            "Correct those rows or, for a length of time, use exposure= with an unbounded family."
        )
    return trials


def check_within_trials(outcome: Node, node: Node, selection: Selection, y: Array, trials: Reals) -> None:
    if (above := y > trials).any():
        raise CountfitError(
            f"{subject(outcome)} is above its number of trials ({node.text}) in {selection.cite(above, y)}.\n"
            "Give each row's upper limit with trials=, or correct those rows."
        )


def offset_values(
    node: Node, interpreter: Interpreter, part: str, family: Family, y: Array | None
) -> tuple[Reals, Array | None]:
    """An offset, and the rows whose exposure is zero if there are any."""
    selection = interpreter.rows
    values = numbers_of(node, selection, "an offset", interpreter, per_row=False)
    low, high = np.min(values, initial=0.0), np.max(values, initial=0.0)
    if low >= -MAX_LOG and high <= MAX_LOG:
        return values, None

    values = np.broadcast_to(values, len(selection))
    inner = node.arguments[0] if isinstance(node, Call) and node.function == "log" and node.arguments else None
    is_log = part == "count" and family.link.name == "log"
    zero_exposure = (values == -np.inf) & is_log
    if (broken := ~np.isfinite(values) & ~zero_exposure).any():
        if inner is None:
            raise not_finite(node, selection, broken, values)
        raise CountfitError(
            f"{subject(inner)} is an exposure, so it must be positive and finite, but is not in "
            f"{selection.cite(broken, numbers_of(inner, selection, 'an exposure'))}.\n"
            f"Correct those rows, or leave them out with {_filter(inner, f'> 0 and {inner.text} < Inf')}."
        )
    if y is not None and (impossible := zero_exposure & (y > 0)).any():
        raise CountfitError(
            f"{subject(inner or node)} says there was no exposure, yet events were counted in "
            f"{selection.cite(impossible)}.\nCorrect those rows, or leave them out with "
            f"{_filter(inner, '> 0') if inner else _filter(node, '> -Inf')}."
        )
    if is_log and (huge := (np.abs(values) > MAX_LOG) & ~zero_exposure).any():
        raise CountfitError(
            f"{subject(node)} is far too large for an offset, which is on the log scale, in "
            f"{selection.cite(huge, values)}.\nWrite offset(log({node.text})), or use exposure=."
        )
    return values, zero_exposure if zero_exposure.any() else None


def amounts(node: Node, selection: Selection, role: str) -> Array:
    """Finite numbers, none of them negative."""
    values = numbers_of(node, selection, role, keep_integers=role == "counts")
    low = values.min()
    if values.dtype.kind == "f" and not np.isfinite(low + values.max()):
        raise not_finite(node, selection, ~np.isfinite(values), values)
    if low < 0:
        raise CountfitError(
            f"{subject(node)} must hold {role}, but is negative in {selection.cite(values < 0, values)}.\n"
            f'If {low:g} stands for "unknown", leave those rows out with {_filter(node, ">= 0")}.'
        )
    return values


def numbers_of(
    node: Node,
    selection: Selection,
    role: str,
    interpreter: Interpreter | None = None,
    *,
    per_row: bool = True,
    keep_integers: bool = False,
) -> Reals:
    value = (interpreter or Interpreter(selection)).value(node)
    if keep_integers and isinstance(value, np.ndarray) and value.dtype.kind in "iu":
        return value
    if isinstance(value, np.ndarray) and value.dtype.kind in "mM":
        raise CountfitError(
            f"{subject(node)} must hold {role}, but holds dates or durations. For days, write as.numeric({node.text})."
        )
    try:
        values = operators.numbers(value)
    except ValueError:
        raise text_error(node, selection, value, role) from None
    if np.ndim(values) > 1 or (per_row and np.ndim(values) == 0):
        raise node.place.error(f"{node.text} must give one number for each row.")
    return values


def text_error(node: Node, selection: Selection, value: Any, role: str) -> CountfitError:
    if not isinstance(value, Factor):
        return node.place.error(f"{node.text} must name a column of {role}. For an odd name, use back-ticks.")
    words = value.mapped([not looks_numeric(level) for level in value.levels], False)
    if not words.any():
        return CountfitError(
            f"{subject(node)} must hold {role}, but its numbers are stored as text. "
            "Convert it first, for example with pandas.to_numeric."
        )
    return CountfitError(
        f"{subject(node)} must hold {role}, but has text in {selection.cite(words, value)}.\n"
        "Replace the text with numbers, or leave those cells empty."
    )


def not_finite(node: Node, selection: Selection, broken: Array, values: Array) -> CountfitError:
    columns = columns_in(node, selection.table)
    if isinstance(node, Name) or not columns:
        remedy = f'leave them out with where="abs({node.text}) < Inf"'
        return CountfitError(
            f"{subject(node)} is not finite in {selection.cite(broken, values)}.\nCorrect those rows, or {remedy}."
        )
    return CountfitError(
        f"{node.text} is infinite or undefined for the values of {listed([repr(name) for name in columns])} in "
        f"{selection.cite(broken, selection.column(columns[0]))}.\n"
        "Choose a transformation that suits every row, or leave those rows out with where=."
    )


def looks_numeric(level: Any) -> bool:
    try:
        float(level)
    except ValueError:
        return False
    return True


def subject(node: Node) -> str:
    return f"Column {node.name!r}" if isinstance(node, Name) else node.text


def midsentence(node: Node) -> str:
    return f"column {node.name!r}" if isinstance(node, Name) else node.text


def _filter(node: Node, condition: str) -> str:
    return f'where="{node.text} {condition}"'
