"""Regression on counts.

>>> import countfit as cf
>>> fit = cf.fit("days_absent ~ tenure + is_manager", cf.datasets.load("absenteeism"), family="negbin")
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from countfit import datasets
from countfit.errors import CountfitError, CountfitWarning
from countfit.findings import Finding

if TYPE_CHECKING:
    from countfit.api import Fit, fit
    from countfit.data.reading.read import read
    from countfit.design.spec import LARGEST

__version__ = "0.1.0"
__all__ = ["LARGEST", "CountfitError", "CountfitWarning", "Finding", "Fit", "datasets", "fit", "read"]

# These load on first use, so that `countfit --help` need not wait for NumPy.
_HOMES = {"Fit": "countfit.api", "fit": "countfit.api", "LARGEST": "countfit.design.spec"}
_HOMES["read"] = "countfit.data.reading.read"


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'countfit' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(_HOMES[name]), name)
    return value


def __dir__() -> list[str]:
    return __all__
