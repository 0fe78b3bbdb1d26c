"""Newton's method for every model, with a line search, a trust radius and reuse of a costly curvature."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Protocol

import numpy as np

from countfit.numerics.arrays import Array
from countfit.numerics.linalg import uphill_solver

# The closing evaluation is made within this step of the maximum, and that last step is then taken.
TOLERANCE = 1e-6
MAX_ITERATIONS = 300


class Need(Enum):
    """How much of an evaluation the solver will use."""

    VALUE = auto()
    GRADIENT = auto()
    CURVATURE = auto()
    # The gradient, at what should be the last point: the objective adds whatever it reports there.
    CLOSING = auto()


class Status(Enum):
    CONVERGED = auto()
    # Steps stay long while they gain next to nothing: the maximum may lie at infinity.
    DRIFTING = auto()
    STALLED = auto()


@dataclass(slots=True)
class Evaluation:
    value: float
    gradient: Array
    # The negated Hessian.
    curvature: Array | None = None
    # In its place, where it is too large to hold: what `uphill_solver` would make of it.
    solver: tuple[Callable[[Array], Array], bool] | None = field(default=None, kw_only=True)
    # From Newton's step and its gain to a better step, where the objective knows more than its curvature shows.
    improve: Callable[[Array, float], Array] | None = field(default=None, kw_only=True)


class Objective(Protocol):
    @property
    def reach(self) -> Array:
        """How far a unit of each parameter moves the model. Steps are measured in these terms."""

    @property
    def curvature_cost(self) -> int:
        """How many passes for the gradient alone are cheaper than one with the curvature."""

    @property
    def has_edges(self) -> bool:
        """Whether even a tiny step can leave the region where the objective is finite."""

    def evaluate(self, point: Array, need: Need) -> Evaluation: ...


@dataclass(frozen=True)
class Solution:
    point: Array
    status: Status
    # The last evaluation, Newton's step from there, and the gain that step promised.
    evaluation: Evaluation
    step: Array
    gain: float


def noise(value: float) -> float:
    """The change in an objective of this size that rounding alone could explain."""
    return 1e-11 + min(1e-13 * abs(value), 1e-6) + 1e-15 * abs(value)


def maximise(
    objective: Objective,
    start: Array,
    *,
    rough: float = 0.0,
    drift_gain: float = 0.0,
    guess: Array | None = None,
    floor: float = -math.inf,
    closing_within: float = TOLERANCE,
) -> Solution:
    """Climb from `start`.

    With `rough`, stop as soon as a step promises to gain less than that. With `drift_gain`, give up
    where steps stay long although each gains less than that. A `guess` at the curvature, such as a
    sample gives, serves for the first step. A start whose value is below `floor` is given up at once.
    The closing evaluation is made again after a last step that is longer than `closing_within`.
    """
    point = start
    need = Need.CLOSING if not start.size else Need.CURVATURE if guess is None else Need.GRADIENT
    here = objective.evaluate(point, need)
    step, gain = np.zeros(len(start)), 0.0
    if not _is_finite(here) or here.value < floor:
        return Solution(point, Status.STALLED, here, step, math.inf)
    if not start.size:
        return Solution(point, Status.CONVERGED, here, step, gain)

    reach = objective.reach
    pace = _Pace(objective.curvature_cost)
    jammed, improves = 0, True
    if guess is not None:
        solve, concave = uphill_solver(guess, reach)
    for iteration in range(MAX_ITERATIONS):
        solver = here.solver if here.curvature is None else uphill_solver(here.curvature, reach)
        fresh = solver is not None
        if solver is not None:
            solve, concave = solver
        step = solve(here.gradient)
        gain = 0.5 * float(here.gradient.dot(step))
        size = float(np.maximum.reduce(np.abs(step * reach)))
        if not math.isfinite(size):
            break

        if iteration == 0 and not fresh and (gain < rough or size < TOLERANCE):
            # A guess that is far too high makes any point look like the top.
            here = objective.evaluate(point, need := Need.CURVATURE)
            continue
        move = step
        if here.improve is not None and improves and concave and 1e-4 < size < pace.radius:
            move = here.improve(step, gain)
        if gain < rough and concave:
            last = point + move * 0.5 / max(size, 0.5)
            return Solution(last if _is_inside(objective, last) else point, Status.CONVERGED, here, step, gain)
        if (size < TOLERANCE and gain < 1e-7) or (fresh and pace.is_at_rounding(size, gain)):
            # Beside an edge, even so short a step may have to be taken in pieces.
            is_inside = _is_inside(objective, point + step)
            if is_inside or jammed > 3:
                point = point + step * is_inside
                if need is not Need.CLOSING or size > closing_within:
                    here = objective.evaluate(point, Need.CLOSING)
                    if not fresh and not objective.has_edges and _is_finite(here):
                        # An old curvature left a share of that step untaken.
                        point = point + solve(here.gradient)
                return Solution(point, Status.CONVERGED, here, step, gain)
        if fresh and gain < drift_gain and pace.is_drifting(size):
            return Solution(point, Status.DRIFTING, here, step, gain)

        need = pace.next_need(size, fresh, concave, closing=not rough)
        fraction = min(1.0, pace.radius / size)
        for attempt in range(40):
            there = objective.evaluate(point + fraction * move, need)
            if move is not step and not there.value - here.value > 0.5 * gain - noise(here.value):
                # From here on, only Newton's own steps are taken.
                move, improves = step, False
                there = objective.evaluate(point + fraction * move, need)
            # So close to the top, the value's rounding error can exceed the gain.
            safe = concave and size < 1e-4
            if _is_finite(there) and (safe or there.value >= here.value - noise(here.value)):
                pace.record(size, fraction, shortened=attempt > 0)
                break
            fraction *= 0.4
            need = Need.CURVATURE
        else:
            break
        # Steps cut to nothing again and again are jammed against an edge.
        jammed = jammed + 1 if fraction * size < 1e-7 and fraction < 1e-3 else 0
        if jammed > 5:
            break
        point, here = point + fraction * move, there
    return Solution(point, Status.STALLED, here, step, gain)


def _is_inside(objective: Objective, point: Array) -> bool:
    return not objective.has_edges or math.isfinite(objective.evaluate(point, Need.VALUE).value)


def _is_finite(evaluation: Evaluation) -> bool:
    gradient, curvature = evaluation.gradient, evaluation.curvature
    total = evaluation.value + sum(gradient.tolist())
    return math.isfinite(total if curvature is None else total + np.add.reduce(curvature, axis=None))


class _Pace:
    """Watches the lengths of the steps, to choose what the next evaluation must include."""

    def __init__(self, curvature_cost: int) -> None:
        self.curvature_cost = curvature_cost
        self.radius = 4.0
        self.last_size = math.inf
        # The error left by the last step, as a share of that step, per unit of distance from the
        # point where the curvature was taken.
        self.bend = 0.1
        self.distance = math.inf

    def next_need(self, size: float, fresh: bool, concave: bool, *, closing: bool) -> Need:
        if math.isfinite(self.last_size * self.distance):
            self.bend = size / (self.last_size * self.distance)
        self.distance = size if fresh else self.distance + 2 * self.last_size
        expected = size * self.bend * self.distance
        if not concave or math.isinf(expected):
            return Need.CURVATURE
        if closing and expected < 0.3 * TOLERANCE and size < 0.01:
            return Need.CLOSING
        # The old curvature serves if it finishes the job, or works well where a new one would not finish either.
        shrinkage = self.bend * (self.distance + 2 * size)
        finishes = expected * min(shrinkage, 1.0) ** self.curvature_cost < TOLERANCE
        serves = finishes or (shrinkage < 0.05 and self.bend * expected**2 > TOLERANCE)
        return Need.GRADIENT if self.curvature_cost and serves and size < 0.3 else Need.CURVATURE

    def record(self, size: float, fraction: float, *, shortened: bool) -> None:
        self.last_size = size if fraction == 1.0 else math.inf
        if shortened:
            self.radius = max(size * fraction, 1.0)
        elif fraction < 1.0:
            self.radius *= 2.0

    def is_drifting(self, size: float) -> bool:
        # Under the probit and cloglog links, the steps to infinity are short.
        return size > 0.01 and size > 0.7 * self.last_size

    def is_at_rounding(self, size: float, gain: float) -> bool:
        """Short steps that have stopped shrinking are noise in the gradient."""
        return 0.5 * self.last_size < size < 1e-3 and gain < 1e-9
