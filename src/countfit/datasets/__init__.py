"""Small real data sets to learn on."""

from importlib.resources import files
from typing import TYPE_CHECKING

from countfit.datasets.catalogue import CATALOGUE, Dataset
from countfit.errors import CountfitError, suggest

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["info", "load", "names"]


def names() -> list[str]:
    return list(CATALOGUE)


def info(name: str) -> Dataset:
    """A data set's description, credit and a formula to start from."""
    if not isinstance(name, str) or name not in CATALOGUE:
        raise CountfitError(f"There is no data set {name!r}. {suggest(str(name), names(), 'data sets')}")
    return CATALOGUE[name]


def load(name: str) -> "pd.DataFrame":
    """A fresh copy of a bundled data set."""
    import pandas as pd  # The command line lists these names without loading pandas.

    dtypes = {column: pd.CategoricalDtype(levels) for column, levels in info(name).levels.items()}
    with files(__name__).joinpath(f"{name}.csv").open("rb") as file:
        return pd.read_csv(file, dtype=dtypes)
