"""Regression on counts.

>>> import countfit as cf
>>> fit = cf.fit("days_absent ~ tenure + is_manager", cf.datasets.load("absenteeism"))
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from countfit import datasets
from countfit.errors import CountfitError, CountfitWarning
from countfit.findings import Finding
from countfit.version import VERSION

if TYPE_CHECKING:
    from countfit.api.across import anova, compare, describe, vuong
    from countfit.api.did import did
    from countfit.api.fitting import fit, load
    from countfit.api.model import Fit
    from countfit.data.reading.read import read
    from countfit.design.spec import LARGEST

__version__ = VERSION
__all__ = [
    "LARGEST",
    "CountfitError",
    "CountfitWarning",
    "Finding",
    "Fit",
    "anova",
    "compare",
    "datasets",
    "describe",
    "did",
    "fit",
    "load",
    "read",
    "vuong",
]

# These load on first use, so that `countfit --help` need not wait for NumPy.
_HOMES = {
    **dict.fromkeys(["anova", "compare", "describe", "vuong"], "api.across"),
    **dict.fromkeys(["fit", "load"], "api.fitting"),
    "Fit": "api.model",
    "did": "api.did",
    "read": "data.reading.read",
    "LARGEST": "design.spec",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'countfit' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"countfit.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
