"""A fitted series as seen from one period: all that is needed to run it forwards."""

from dataclasses import dataclass

from countfit.design.encoding import Encoding
from countfit.numerics.arrays import Array
from countfit.result import Result
from countfit.series.dynamics import Dynamics
from countfit.series.timeline import Calendar


@dataclass(frozen=True)
class Outlook:
    result: Result
    dynamics: Dynamics
    # The formula's own terms, which are all that new rows hold.
    encoding: Encoding
    # The number of periods so far, which sets the phase of the season.
    first: int
    # What the coming periods see of the last counts and means, as far back as their lags reach.
    counts: Array
    means: Array
    # Any past that the fit has seen serves to tell whether the other columns of a new row are known ground.
    seen_past: Array
    calendar: Calendar | None = None
    # The columns that `time` reads, and the formula's inputs that are that column and so continue by themselves.
    time_columns: tuple[str, ...] = ()
    time_inputs: tuple[str, ...] = ()
