"""The page's words for the library's options, and the library's messages put into those words."""

import re
from collections.abc import Mapping
from typing import Any

from countfit.errors import listed

LABELS = {
    "family": "Family",
    "exposure": "Exposure",
    "where": "Filter",
    "zeros": "Zeros",
    "trials": "Trials",
    "link": "Link",
    "cluster": "Clusters",
    "absorb": "Fixed effects",
    "cov": "Standard errors",
    "time": "Time",
    "lags": "Lags",
    "replicates": "Replicates",
    "seed": "Seed",
    "theta": "Theta",
    "dispersion": "Dispersion formula",
    "weights": "Weights",
    "freq": "Frequencies",
    "reference": "Reference",
    "categorical": "As categories",
    "sheet": "Sheet",
    "header": "Row of names",
    "sep": "Separator",
    "decimal": "Decimal mark",
    "encoding": "Encoding",
    "dates": "Order of dates",
    "missing": "Missing values",
    "totals": "Rows of totals",
}
CHOICES = {
    "family": {
        "auto": "Automatic",
        "poisson": "Poisson",
        "quasipoisson": "Quasi-Poisson",
        "negbin": "Negative binomial",
        "negbin1": "Negative binomial, linear variance",
        "genpoisson": "Generalised Poisson",
        "compoisson": "Conway-Maxwell-Poisson",
        "binomial": "Binomial",
        "quasibinomial": "Quasi-binomial",
        "betabinomial": "Beta-binomial",
    },
    "zeros": {"inflated": "Zero-inflated", "hurdle": "Hurdle", "truncated": "Zero-truncated"},
    "link": {name: name for name in ("log", "identity", "sqrt", "logit", "probit", "cloglog")},
    "cov": {
        "model": "Model-based",
        **{name: f"Robust ({name})" for name in ("HC0", "HC1", "HC2", "HC3")},
        "HAC": "Robust over time (HAC)",
        "bootstrap": "Bootstrap",
        "jackknife": "Jackknife",
        "deviance": "Scaled by the deviance",
    },
    "sep": {",": "Comma", ";": "Semicolon", "\t": "Tab", "|": "Bar", " ": "Space"},
    "decimal": {".": "Point", ",": "Comma"},
    "dates": {"dmy": "Day first", "mdy": "Month first"},
    "totals": {"keep": "Keep", "drop": "Leave out"},
}

_NAMES = "|".join(LABELS)
_READING = re.compile(rf"""\b({_NAMES})=(".*?"|\d+) in cf\.read \(--\1 \2\)""")
_OPTION = re.compile(rf"""(?<![\w'])({_NAMES})=(?:\[?["'](.*?)["']\]?(?=[\s.,;:)]|$)|(?=[\s.,]))""")


def for_the_page(message: str) -> str:
    """`family="negbin"` becomes the control and the choice that a user sees."""

    def reworded(line: str) -> str:
        line = _READING.sub(lambda found: "the reading option " + setting(found[1], found[2].strip('"')), line)
        return _OPTION.sub(lambda found: setting(found[1], found[2]) if found[2] else LABELS[found[1]], line)

    # An indented line quotes the user's own text, above a caret.
    return "\n".join(line if line.startswith("    ") else reworded(line) for line in message.split("\n"))


def setting(option: str, value: Any) -> str:
    return f"{LABELS.get(option, option)} “{shown(option, value)}”"


def shown(option: str, value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{name} = {level}" for name, level in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value))
    return CHOICES.get(option, {}).get(str(value), str(value))


def remedy_label(remedy: Mapping[str, Any]) -> str:
    changes = [
        f"the formula {value}" if name == "formula" else setting(name, value)
        for name, value in remedy.items()
        if value is not None
    ]
    return (
        f"Refit with {listed(changes)}"
        if changes
        else f"Refit without {listed([LABELS.get(name, name) for name in remedy])}"
    )
