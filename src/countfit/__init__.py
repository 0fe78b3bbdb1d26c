"""Regression on counts.

>>> import countfit as cf
>>> fit = cf.fit("days_absent ~ tenure + is_manager", cf.datasets.load("absenteeism"))
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from countfit import datasets
from countfit.errors import CountfitError, CountfitWarning
from countfit.findings import Finding
from countfit.version import VERSION

if TYPE_CHECKING:
    from countfit import rates, spatial
    from countfit.api.across import anova, compare, describe, vuong
    from countfit.api.did import did
    from countfit.api.fitting import fit
    from countfit.api.model import Fit
    from countfit.api.regressor import CountRegressor as CountRegressor
    from countfit.api.stated import distribution
    from countfit.data.reading.read import read, scan
    from countfit.design.spec import LARGEST
    from countfit.events.fitting import fit_events
    from countfit.events.model import EventsFit
    from countfit.loading import load
    from countfit.series.model import SeriesFit, fit_series

__version__ = VERSION
# CountRegressor is left out, since `import *` must work without scikit-learn.
__all__ = [
    "LARGEST",
    "CountfitError",
    "CountfitWarning",
    "EventsFit",
    "Finding",
    "Fit",
    "SeriesFit",
    "anova",
    "compare",
    "datasets",
    "describe",
    "did",
    "distribution",
    "fit",
    "fit_events",
    "fit_series",
    "load",
    "rates",
    "read",
    "scan",
    "spatial",
    "vuong",
]

# These load on first use, so that `countfit --help` need not wait for NumPy.
_HOMES = {
    **dict.fromkeys(["anova", "compare", "describe", "vuong"], "api.across"),
    "fit": "api.fitting",
    "load": "loading",
    "Fit": "api.model",
    "CountRegressor": "api.regressor",
    "did": "api.did",
    "distribution": "api.stated",
    **dict.fromkeys(["read", "scan"], "data.reading.read"),
    "LARGEST": "design.spec",
    **dict.fromkeys(["fit_series", "SeriesFit"], "series.model"),
    "fit_events": "events.fitting",
    "EventsFit": "events.model",
}
_PACKAGES = ("rates", "spatial")


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"countfit.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'countfit' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"countfit.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__ + ["CountRegressor"] * (find_spec("sklearn") is not None)
