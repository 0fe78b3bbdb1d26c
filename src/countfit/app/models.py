"""A model that the user ran and, where it was refused, the control that is at fault."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import countfit as cf
from countfit.app.dataset import Dataset
from countfit.app.exchange import Refusal
from countfit.app.formulas import pieces

# In the order in which they are suspected.
_CONTROLS = ("where", "exposure", "trials", "weights", "freq", "cluster", "absorb", "time", "zeros", "link", "family")
_OPTIONS = {*_CONTROLS, "cov", "reference", "categorical", "theta", "dispersion", "lags", "replicates", "seed"}
_WORDS_FOR_COV = {"HAC": "cov", "bootstrap": "cov", "jackknife": "cov"}


@dataclass(frozen=True, eq=False)
class Model:
    number: int
    dataset: Dataset
    formula: str
    options: Mapping[str, Any]
    fit: "cf.Fit"

    @classmethod
    def of(cls, number: int, dataset: Dataset, formula: str, options: Mapping[str, Any]) -> "Model":
        for name in options.keys() - _OPTIONS:
            raise Refusal(f"The app has no option {name!r}.")
        try:
            return cls(number, dataset, formula, options, cf.fit(formula, dataset.table, progress=False, **options))
        except cf.CountfitError as error:
            raise Refusal(str(error), _at_fault(str(error), dataset, formula, options)) from None

    @property
    def name(self) -> str:
        return f"Model {self.number}"

    @cached_property
    def pieces(self) -> dict[str, Any]:
        return pieces(self.formula, self.dataset.table)


def without_defaults(options: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: value
        for name, value in options.items()
        if value not in (None, "", [], {}) and (name, value) != ("family", "auto")
    }


def _at_fault(message: str, dataset: Dataset, formula: str, options: Mapping[str, Any]) -> str:
    """The control which, in a model of the outcome alone, brings the same refusal."""
    if message.startswith(("Cannot use ", "There is no option ")):
        named = (_WORDS_FOR_COV.get(word, word) for word in re.findall(r"\w+", message))
        return next((name for name in named if name in options), "formula")
    if (subject := re.match(r"(\w+)(=| must )", message)) and subject[1] in options:
        return subject[1]
    if "cannot be its reference" in message:
        return "predictors"
    try:
        outcome = pieces(formula, dataset.table)["outcome"]
    except cf.CountfitError:
        return "formula"
    for control, chosen in _suspects(options):
        try:
            cf.fit(f"{outcome['text']} ~ 1", dataset.table, progress=False, **chosen)
        except cf.CountfitError as error:
            if _gist(str(error)) == _gist(message):
                return "formula" if control == "outcome" and not outcome["columns"] else control
    return "formula"


def _suspects(options: Mapping[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    yield "outcome", {"family": "quasipoisson"}
    rows = {"where": options.get("where")}
    yield from ((name, rows | {name: options[name]}) for name in _CONTROLS if name in options)
    if "dispersion" in options:
        yield (
            "dispersion",
            rows | {name: options[name] for name in ("dispersion", "family", "trials") if name in options},
        )


def _gist(message: str) -> str:
    """Its opening, without the numbers of rows, which depend on the other columns in use."""
    return re.sub(r"[\d,]+", "", message.partition("\n")[0].partition(" rows: ")[0])[:60]
