"""Options and arguments, each checked before any data is read."""

import math
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from countfit.design.neighbours import read_neighbours
from countfit.design.refusals import REFUSALS, check_refusals
from countfit.design.spec import ModelSpec, Reference
from countfit.errors import CountfitError, suggest
from countfit.families import FAMILIES
from countfit.families.links import LINKS
from countfit.families.zeros import TREATMENTS

COVARIANCES = ("model", "HC0", "HC1", "HC2", "HC3", "HAC", "conley", "bootstrap", "jackknife", "deviance")
MAX_NODES = 100
MAX_REPLICATES = 1_000_000


def make_spec(formula: Any, **options: Any) -> ModelSpec:
    """Check each option, and then the pairs."""
    if not isinstance(formula, str):
        raise CountfitError('The formula comes first, as text: cf.fit("visits ~ age", data).')
    for name in options:
        if name not in _CHECKS:
            hint = (
                "Use exposure=, or offset() in the formula."
                if name == "offset"
                else suggest(name, list(_CHECKS), "options")
            )
            raise CountfitError(f"There is no option {name!r}. {hint}")
    checked = {name: _CHECKS[name](name, value) for name, value in options.items() if value is not None}
    spec = ModelSpec(formula, **checked)
    check_refusals(spec, REFUSALS)
    return spec


def check_choice(option: str, value: Any, choices: Any) -> str:
    if not isinstance(value, str) or value not in choices:
        known = ", ".join(choices)
        hint = suggest(str(value), list(choices), "choices")
        also = f" The choices are {known}." if hint.endswith("?") else ""
        raise CountfitError(f"{option} cannot be {value!r}. {hint}{also}")
    return value


def check_share(name: str, value: Any, example: float) -> float:
    if not is_number(value) or not 0 < value < 1:
        raise CountfitError(f"{name} must lie between 0 and 1, such as {example}, not {value!r}.")
    return float(value)


def check_level(level: Any) -> float:
    return check_share("level", level, 0.95)


def check_seed(seed: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise CountfitError(f"seed must be a whole number that is not negative, not {seed!r}.") from None


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def _text(option: str, value: Any) -> str:
    if not isinstance(value, str):
        example = {"where": "age >= 18", "dispersion": "~ age"}.get(option, "column_name")
        raise CountfitError(
            f'{option} must be text, as in {option}="{example}", not a {type(value).__name__}. '
            "Put values of your own in a column first."
        )
    return value


def check_positive(option: str, value: Any) -> float:
    if not is_number(value) or not 1e-30 <= value <= 1e30:
        raise CountfitError(f"{option} must be a positive, finite number, not {value!r}.")
    return float(value)


def check_whole(option: str, value: Any, least: int = 1, most: float = math.inf) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or not least <= int(value) <= most:
        bounds = f"of at least {least}" if math.isinf(most) else f"from {least} to {most:,}"
        raise CountfitError(f"{option} must be a whole number {bounds}, not {value!r}.")
    return int(value)


def check_flag(option: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise CountfitError(f"{option} must be True or False, not {value!r}.")
    return bool(value)


def _trials(option: str, value: Any) -> str | int:
    if isinstance(value, str):
        return value
    if not is_number(value) or value < 1 or value != int(value):
        raise CountfitError(f"trials must name a column, or be a whole number of at least 1, not {value!r}.")
    return int(value)


def check_columns(option: str, value: Any) -> tuple[str, ...]:
    columns = tuple(value) if hasattr(value, "__iter__") and not isinstance(value, str) else (value,)
    if not all(isinstance(column, str) for column in columns):
        raise CountfitError(f'{option} must list column names, as in {option}=["region", "year"].')
    return tuple(dict.fromkeys(columns))


def _reference(option: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, Mapping) or not all(isinstance(column, str) for column in value):
        raise CountfitError('reference must map columns to levels, as in reference={"shift": "Night"}.')
    levels = {
        column: level.item() if isinstance(level, np.number | np.bool_) else level for column, level in value.items()
    }
    return {
        column: level if isinstance(level, str | int | float | Reference | None) else str(level)
        for column, level in levels.items()
    }


def _start(option: str, value: Any) -> dict[str, dict[str, float]]:
    if not isinstance(value, Mapping) or not all(
        isinstance(terms, Mapping) and all(map(is_number, terms.values())) for terms in value.values()
    ):
        raise CountfitError('start must give finite numbers by part and term: start={"count": {"age": 0.1}}.')
    return {part: {str(term): float(number) for term, number in terms.items()} for part, terms in value.items()}


_CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "family": lambda option, value: check_choice(option, value, ["auto", *FAMILIES]),
    "link": lambda option, value: check_choice(option, value, LINKS),
    "zeros": lambda option, value: check_choice(option, value, TREATMENTS),
    "exposure": _text,
    "trials": _trials,
    "dispersion": _text,
    "weights": _text,
    "freq": _text,
    "theta": check_positive,
    "categorical": check_columns,
    "reference": _reference,
    "where": _text,
    "absorb": check_columns,
    "quadrature": lambda option, value: check_whole(option, value, most=MAX_NODES),
    "neighbours": lambda option, value: read_neighbours(value),
    "area": _text,
    "coords": check_columns,
    "cutoff": check_positive,
    "cov": lambda option, value: check_choice(option, value, COVARIANCES),
    "cluster": check_columns,
    "time": _text,
    "lags": lambda option, value: check_whole(option, value, least=0),
    "replicates": lambda option, value: check_whole(option, value, least=20, most=MAX_REPLICATES),
    "seed": lambda option, value: check_whole(option, value, least=0),
    "start": _start,
    "threads": check_whole,
    "progress": check_flag,
}
