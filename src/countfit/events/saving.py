"""What `load` makes of a saved process."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from countfit.errors import CountfitError
from countfit.events.document import SavedEvents, read_events
from countfit.events.model import EventsFit


@dataclass(frozen=True)
class Loaded:
    saved: SavedEvents

    def opened(self, data: Any) -> EventsFit:
        if data is not None:
            raise CountfitError(
                "This is a saved process of events, which has no table. Load it without data or, for what needs the "
                "events themselves, use cf.fit_events again."
            )
        saved = self.saved
        return EventsFit(saved.process, np.zeros(0, dtype=np.intp), saved.findings, saved.notes, saved)


def read(model: Any) -> Loaded:
    return Loaded(read_events(model))
