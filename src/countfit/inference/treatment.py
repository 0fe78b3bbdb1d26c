"""Difference in differences: what a treatment did, against what the untreated rows say would have happened.

A Poisson model with unit and period effects is fitted to the untreated rows alone, and gives each treated row
its count without treatment (Borusyak, Jaravel and Spiess). No treated row is ever another's control, so
effects may differ between cohorts and over time.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import lu_factor, lu_solve

from countfit.design.schedule import Schedule
from countfit.families.inputs import Predictors
from countfit.inference.scores import Scores
from countfit.numerics.arrays import Array
from countfit.numerics.tails import critical_value, two_sided_p
from countfit.prediction.predict import Target
from countfit.structures.likelihood import TINY
from countfit.structures.plain import Block


@dataclass(frozen=True)
class Side:
    """Untreated rows as they were fitted, or treated ones whose counts without treatment the model can tell."""

    target: Target
    # Where they are in the schedule.
    positions: Array
    # Both are weighted.
    observed: Array
    expected: Array


@dataclass(frozen=True)
class Impact:
    """`estimate` is observed over expected, and its `std_error` is on the log scale."""

    estimate: float
    std_error: float
    conf_low: float
    conf_high: float
    p_value: float
    observed: float
    expected: float
    # The treated clusters, and those that serve as their controls.
    n_clusters: int
    n_controls: int


class Comparison:
    def __init__(self, schedule: Schedule, untreated: Side, treated: Side) -> None:
        self.treated, self.n_clusters = treated, int(schedule.clusters.max()) + 1
        self.units, self.clusters, self.periods = (
            codes[treated.positions] for codes in (schedule.units, schedule.clusters, schedule.periods)
        )
        clusters, periods = schedule.clusters[untreated.positions], schedule.periods[untreated.positions]

        def by_period(values: Array, codes: Array) -> Any:
            shape = codes.max() + 1, len(schedule.times)
            return sparse.csr_array((values, (codes[untreated.positions], periods)), shape)

        # How far each cluster pulls the coefficients.
        scores = Scores.of(untreated.target.result, untreated.target.model)
        self.pulls = np.zeros((scores.model.size, self.n_clusters))
        if scores.model.size:
            self.pulls[:, : clusters.max() + 1] = scores.bread @ np.concatenate(list(scores.by_group(clusters)), axis=1)
        self.residuals = by_period(untreated.observed - untreated.expected, schedule.clusters)

        # The information on the period effects, once the units' own are taken out.
        means = by_period(untreated.expected, schedule.units)
        self.profiles, totals = sparse.diags_array(1 / (means.sum(axis=1) + TINY)) @ means, means.sum(axis=0) + TINY
        is_full = math.prod(means.shape) < 4 * means.nnz
        shared = means.T.toarray() @ self.profiles.toarray() if is_full else (means.T @ self.profiles).toarray()
        # The effects are collinear, and no contrast depends on how that is settled.
        self.information = lu_factor(np.diag(totals * (1 + 1e-10)) - shared)
        # Each cluster's share of the controls in each period.
        self.control_shares = by_period(untreated.expected / totals[periods], schedule.clusters)
        self.has_one_control = (self.control_shares > 0).sum(axis=0) == 1

    def impact(self, chosen: Array, level: float) -> Impact:
        """Over the `chosen` treated rows. Each unit's own level is estimated within its cluster, so a cluster's
        residual carries that error too."""
        observed, expected, clusters = (
            self.treated.observed[chosen],
            self.treated.expected[chosen],
            self.clusters[chosen],
        )
        events, total = float(observed.sum()), float(expected.sum())
        by_period = np.bincount(self.periods[chosen], expected, len(self.has_one_control))
        shares, control_shares = np.bincount(clusters, expected, self.n_clusters), self.control_shares @ by_period
        ratio, counts = float(events / np.float64(total)), (np.count_nonzero(shares), np.count_nonzero(control_shares))
        # One cluster shows nothing of how clusters vary.
        if not 0 < ratio < math.inf or counts[0] < 2 or by_period[self.has_one_control].sum() > 0.5 * total:
            return Impact(ratio, math.nan, math.nan, math.nan, math.nan, events, total, *map(int, counts))

        sides = [
            (np.bincount(clusters, observed / ratio - expected, self.n_clusters), shares / total),
            (-self._pulls_on_expected(chosen, by_period), control_shares / total),
        ]
        # As in CR2: a cluster that makes much of a total hides as much of its own residual.
        parts = [errors / total / np.sqrt(np.maximum(1 - own, 1e-9)) for errors, own in sides]
        error = math.sqrt(np.sum((parts[0] + parts[1]) ** 2))
        # Welch and Satterthwaite's, with each side's clusters counted by how evenly they share it. A side of few
        # clusters may look quiet by chance, so its variance is also taken as it would be if all varied alike.
        alike = np.array([own @ own for _, own in sides])
        dfs, seen = np.maximum(1 / alike - 1, 1), np.array([part @ part for part in parts]) + TINY
        df = min(float(1 / np.sum((variances / variances.sum()) ** 2 / dfs)) for variances in (seen, alike))
        spread, p_value = np.exp(critical_value(level, df) * error), two_sided_p(np.log(ratio) / np.float64(error), df)
        limits = float(ratio / spread), float(ratio * spread)
        return Impact(ratio, error, *limits, float(p_value), events, total, *map(int, counts))

    def _pulls_on_expected(self, chosen: Array, by_period: Array) -> Array:
        """How far each cluster's untreated rows move the expected total, through the periods and the coefficients."""
        target, expected = self.treated.target, self.treated.expected
        by_unit = np.bincount(self.units[chosen], expected[chosen], self.profiles.shape[0])
        pulls = self.residuals @ lu_solve(self.information, by_period - by_unit @ self.profiles)
        if not len(self.pulls):
            return pulls

        def of_block(block: Block, predictors: Predictors) -> Array:
            return target.model.summed(block, {"count": expected[block.span] * chosen[block.span]})

        return pulls + target.total(of_block) @ self.pulls
