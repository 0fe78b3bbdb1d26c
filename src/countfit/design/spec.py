"""What the user asked for, checked before any data is read."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from numbers import Integral, Real
from typing import Any

import numpy as np

from countfit.errors import CountfitError, suggest
from countfit.families import FAMILIES, build_family
from countfit.families.base import Family
from countfit.families.links import LINKS
from countfit.families.zeros import TREATMENTS


class Reference(Enum):
    """A rule that picks a reference level."""

    LARGEST = "the level with the most rows"


LARGEST = Reference.LARGEST


@dataclass(frozen=True)
class ModelSpec:
    formula: str
    family: str
    zeros: str | None = None
    link: str | None = None
    exposure: str | None = None
    trials: str | int | None = None
    weights: str | None = None
    freq: str | None = None
    theta: float | None = None
    dispersion: str | None = None
    categorical: tuple[str, ...] = ()
    reference: Mapping[str, Any] = field(default_factory=dict)
    where: str | None = None
    start: Mapping[str, Mapping[str, float]] | None = None
    threads: int | None = None

    def build_family(self) -> Family:
        return build_family(self.family, self.link, self.zeros)


@dataclass(frozen=True)
class Refusal:
    """Options that cannot go together. The docs print these."""

    options: str
    applies: Callable[[ModelSpec], bool]
    reason: str


REFUSALS = (
    Refusal(
        "zeros with a quasi family",
        lambda spec: spec.zeros is not None and not FAMILIES[spec.family].has_likelihood,
        'a quasi family gives no probability of a zero. Use family="negbin1", whose variance is also a multiple of '
        "the mean",
    ),
    Refusal(
        "zeros with a bounded family",
        lambda spec: spec.zeros is not None and FAMILIES[spec.family].is_bounded,
        'zeros are treated specially only in unbounded counts. family="betabinomial" allows for many zeros',
    ),
    Refusal(
        "trials with an unbounded family",
        lambda spec: spec.trials is not None and not FAMILIES[spec.family].is_bounded,
        'that family has no upper limit. Use family="binomial" or "betabinomial", or give the column as exposure',
    ),
    Refusal(
        "a link for probabilities with an unbounded family",
        lambda spec: spec.build_family().link.is_bounded and not FAMILIES[spec.family].is_bounded,
        "that family models a mean. Its links are log, identity and sqrt",
    ),
    Refusal(
        "a link for means with a bounded family",
        lambda spec: FAMILIES[spec.family].is_bounded and not spec.build_family().link.is_bounded,
        "that family models a probability. Its links are logit, probit and cloglog; for risk ratios, use "
        'family="quasipoisson" with the trials as exposure',
    ),
    Refusal(
        "exposure with a link other than log",
        lambda spec: spec.exposure is not None and spec.build_family().link.name != "log",
        "an exposure multiplies the mean, which only the log link can express. Use the log link or, for the upper "
        "limit of a bounded count, trials",
    ),
    Refusal(
        "theta with a family other than negbin",
        lambda spec: spec.theta is not None and spec.family != "negbin",
        'only that family has a theta. Use family="negbin", or leave theta out',
    ),
    Refusal(
        "dispersion with a family that has no dispersion parameter",
        lambda spec: spec.dispersion is not None and FAMILIES[spec.family].dispersion is None,
        "there is nothing for it to model. Use negbin, negbin1, genpoisson, compoisson or betabinomial",
    ),
    Refusal(
        "dispersion with theta",
        lambda spec: spec.dispersion is not None and spec.theta is not None,
        "one estimates theta and the other fixes it. Keep one of the two",
    ),
)


def make_spec(formula: Any, **options: Any) -> ModelSpec:
    """Check each option, and then the pairs."""
    if not isinstance(formula, str):
        raise CountfitError('The formula comes first, as text: cf.fit("visits ~ age", data, family="negbin").')
    for name in options:
        if name not in _CHECKS:
            hint = (
                "Use exposure=, or offset() in the formula."
                if name == "offset"
                else suggest(name, list(_CHECKS), "options")
            )
            raise CountfitError(f"There is no option {name!r}. {hint}")
    if options.get("family") is None or str(options["family"]) == "auto":
        raise CountfitError(
            'Name a family: family="negbin" suits most counts, family="poisson" those whose variance equals '
            'their mean, and family="quasipoisson" any outcome that is not negative.'
        )
    checked = {name: _CHECKS[name](name, value) for name, value in options.items() if value is not None}
    spec = ModelSpec(formula, **checked)
    for refusal in REFUSALS:
        if refusal.applies(spec):
            raise CountfitError(f"Cannot use {refusal.options}: {refusal.reason}.")
    return spec


def check_choice(option: str, value: Any, choices: Any) -> str:
    if not isinstance(value, str) or value not in choices:
        known = ", ".join(choices)
        hint = suggest(str(value), list(choices), "choices")
        also = f" The choices are {known}." if hint.endswith("?") else ""
        raise CountfitError(f"{option} cannot be {value!r}. {hint}{also}")
    return value


def check_level(level: Any) -> float:
    if not _is_number(level) or not 0 < level < 1:
        raise CountfitError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")
    return float(level)


def check_seed(seed: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise CountfitError(f"seed must be a whole number that is not negative, not {seed!r}.") from None


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def _text(option: str, value: Any) -> str:
    if not isinstance(value, str):
        example = {"where": "age >= 18", "dispersion": "~ age"}.get(option, "column_name")
        raise CountfitError(
            f'{option} must be text, as in {option}="{example}", not a {type(value).__name__}. '
            "Put values of your own in a column first."
        )
    return value


def _positive(option: str, value: Any) -> float:
    if not _is_number(value) or not 1e-30 <= value <= 1e30:
        raise CountfitError(f"{option} must be a positive, finite number, not {value!r}.")
    return float(value)


def _whole(option: str, value: Any) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < 1:
        raise CountfitError(f"{option} must be a whole number of at least 1, not {value!r}.")
    return int(value)


def _trials(option: str, value: Any) -> str | int:
    if isinstance(value, str):
        return value
    if not _is_number(value) or value < 1 or value != int(value):
        raise CountfitError(f"trials must name a column, or be a whole number of at least 1, not {value!r}.")
    return int(value)


def _columns(option: str, value: Any) -> tuple[str, ...]:
    columns = tuple(value) if hasattr(value, "__iter__") and not isinstance(value, str) else (value,)
    if not all(isinstance(column, str) for column in columns):
        raise CountfitError(f'{option} must list column names, as in {option}=["region", "year"].')
    return columns


def _reference(option: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, Mapping) or not all(isinstance(column, str) for column in value):
        raise CountfitError('reference must map columns to levels, as in reference={"shift": "Night"}.')
    return dict(value)


def _start(option: str, value: Any) -> dict[str, dict[str, float]]:
    if not isinstance(value, Mapping) or not all(
        isinstance(terms, Mapping) and all(map(_is_number, terms.values())) for terms in value.values()
    ):
        raise CountfitError('start must give finite numbers by part and term: start={"count": {"age": 0.1}}.')
    return {part: {str(term): float(number) for term, number in terms.items()} for part, terms in value.items()}


_CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "family": lambda option, value: check_choice(option, value, FAMILIES),
    "link": lambda option, value: check_choice(option, value, LINKS),
    "zeros": lambda option, value: check_choice(option, value, TREATMENTS),
    "exposure": _text,
    "trials": _trials,
    "dispersion": _text,
    "weights": _text,
    "freq": _text,
    "theta": _positive,
    "categorical": _columns,
    "reference": _reference,
    "where": _text,
    "start": _start,
    "threads": _whole,
}
