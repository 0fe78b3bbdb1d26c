"""Each row's score and leverage, and their sums: what every robust covariance is made of."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from countfit.families.inputs import Predictors
from countfit.inference.groups import effect_variances
from countfit.numerics.arrays import Array, Reals
from countfit.numerics.derivatives import Derivatives
from countfit.result import Result
from countfit.structures.likelihood import Likelihood
from countfit.structures.plain import Block, Model

# The sums of this many groups, or of as many as fill this many entries, are made at a time.
_GROUPS, _ENTRIES = 50_000, 10_000_000

ByPair = dict[tuple[str, str], Reals]


@dataclass(frozen=True)
class Scores:
    """A model at its estimates. As in R, a GLM's dispersion is held, and so is not among the parameters."""

    model: Model
    point: Array
    # The inverse of the information.
    bread: Array
    # Gives the variance of each row's group effects, in the bread's units.
    own_variances: Callable[[], Array] | None = None

    @classmethod
    def of(cls, result: Result, model: Model) -> "Scores":
        own = None
        if result.effects is not None:
            model = result.model_on(model.rows, following=True) if result.effects.are_random else model
            own = partial(effect_variances, result, model)
        held = model.holding_dispersion(result.parameters) if result.is_glm else model
        return cls(held, result.parameters[: held.size], result.inverse_information[: held.size, : held.size], own)

    @cached_property
    def likelihood(self) -> Likelihood:
        return Likelihood(self.model)

    @cached_property
    def predictors(self) -> Callable[[Block], Predictors]:
        return self.model.at(self.point)

    @cached_property
    def _variance_of(self) -> Callable[[Block, str, str], Array]:
        return self.model.quadratic(self.bread, None if self.own_variances is None else self.own_variances())

    def through_bread(self, block: Block, *by_pairs: ByPair) -> list[Array]:
        """For each set of row matrices: the trace of the bread times a row's own, seen through its columns."""
        spreads = {pair: self._variance_of(block, *pair) for pair in self.likelihood.pairs or [("count", "count")]}
        return [
            block.filled(
                sum((1 + (a != b)) * by_pair[a, b] * spread for (a, b), spread in spreads.items() if (a, b) in by_pair)
            )
            for by_pair in by_pairs
        ]

    def leverage(self, block: Block, rows: Derivatives) -> Array:
        return self.through_bread(block, rows.curvature)[0] * block.own_weight

    def outer(self, rows: Derivatives, factor: Reals = 1.0) -> ByPair:
        """Each row's score times itself."""
        return {
            (left, right): rows.score[left] * rows.score[right] * factor
            for left, right in self.likelihood.pairs or [("count", "count")]
        }

    def matrix(self, by_pair: Callable[[Block, Predictors], ByPair]) -> Array:
        """The weighted sum of the rows' matrices, by parameter."""
        likelihood, predictors = self.likelihood, self.predictors
        return likelihood.assembled(
            self.model.total(lambda block: likelihood.crosses(block, by_pair(block, predictors(block))))
        )

    def by_group(self, codes: Array) -> Iterator[Array]:
        """The scores summed within groups: a row for each parameter, and a column for each group in turn."""
        n_groups = int(codes.max()) + 1
        n_slots = sum(design.slot_ranges[-1].stop for design in self.model.designs.values())
        most = min(_GROUPS, max(_ENTRIES // max(n_slots, 1), 1))
        if n_groups <= most:
            yield self._group_sums(self.model, codes, n_groups)
            return
        order = np.argsort(codes)
        firsts = np.arange(0, n_groups, most)
        for first, rows in zip(firsts, np.split(order, np.searchsorted(codes[order], firsts[1:])), strict=True):
            yield self._group_sums(self.model.on_rows(rows), codes[rows] - first, min(most, n_groups - int(first)))

    def _group_sums(self, model: Model, codes: Array, n_groups: int) -> Array:
        likelihood, predictors = Likelihood(model), model.at(self.point)

        def of_block(block: Block) -> dict[str, Array]:
            score = likelihood.derivatives(block, predictors(block), 1).score
            return {
                part: block.matrices[part].totals_by(codes[block.span], n_groups, block.weighted(score[part]))
                for part in likelihood.parts
            }

        return np.concatenate([model.designs[part].gathered(sums) for part, sums in model.total(of_block).items()])
