"""`cf.load`, which knows every kind of saved model."""

from typing import Any

from countfit.api.model import Fit
from countfit.data.passes import numerical_work
from countfit.data.sources import as_table
from countfit.storage.document import Saved, fitted_rows, read_regression, read_saved
from countfit.storage.plain import require


def load(path: Any, data: Any = None) -> Any:
    """Open what the `save` of a fit, a series or events wrote. Nothing in the file is run as code.

    Without `data` it prints, explains, tabulates and predicts new rows. With the table that was fitted, it does
    everything that the original did.
    """
    saved = read_saved(path, _read_any_kind)
    with numerical_work():
        if not isinstance(saved, Saved):
            return saved.opened(data)
        return Fit(saved.result, None if data is None else fitted_rows(saved, as_table(data)), saved)


def _read_any_kind(model: Any) -> Any:
    if "kind" not in model:
        return read_regression(model)
    require(model["kind"] in ("series", "events"), "kind")
    # A regression should not wait for these.
    from countfit.events import saving as events
    from countfit.series import saving as series

    return (series if model["kind"] == "series" else events).read(model)
