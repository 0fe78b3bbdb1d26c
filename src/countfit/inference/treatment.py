"""Difference in differences: what a treatment did, against what the untreated rows say would have happened.

A Poisson model with unit and period effects is fitted to the untreated rows alone, and gives each treated row
its count without treatment (Borusyak, Jaravel and Spiess). No treated row is ever another's control, so
effects may differ between cohorts and over time.
"""

import math
from dataclasses import dataclass

import numpy as np

from countfit.families.inputs import Predictors
from countfit.inference.scores import Scores
from countfit.numerics.arrays import Array
from countfit.numerics.tails import critical_value, two_sided_p
from countfit.prediction.predict import Target
from countfit.structures.plain import Block


@dataclass(frozen=True)
class Treated:
    """The treated rows whose counts without treatment the model can tell. The arrays are weighted."""

    target: Target
    observed: Array
    weight: Array
    clusters: Array


@dataclass(frozen=True)
class Impact:
    """`estimate` is observed over expected, and its `std_error` is on the log scale."""

    observed: float
    expected: float
    estimate: float
    std_error: float
    conf_low: float
    conf_high: float
    p_value: float
    n_clusters: int


class Comparison:
    def __init__(self, untreated: Target, clusters: Array, treated: Treated) -> None:
        """`clusters` are the untreated rows', numbered as the treated rows' are."""
        self.treated, self.n_clusters = treated, int(max(clusters.max(), treated.clusters.max())) + 1
        scores = Scores.of(untreated.result, untreated.model)
        # How far each cluster pulls the coefficients.
        self.pulls = np.zeros((scores.model.size, self.n_clusters))
        if scores.model.size:
            self.pulls[:, : clusters.max() + 1] = scores.bread @ np.concatenate(list(scores.by_group(clusters)), axis=1)
        self.expected = treated.target.predict("response")[0] * treated.weight

    def impact(self, chosen: Array, level: float) -> Impact:
        """Over the `chosen` treated rows. Each unit's own level is estimated within its cluster, so a cluster's
        residual carries that error too."""
        treated, expected = self.treated, self.expected * chosen
        observed, total = treated.observed * chosen, float(expected.sum())
        is_treated = np.bincount(treated.clusters[chosen], minlength=self.n_clusters) > 0
        ratio, n_treated = float(observed.sum() / np.float64(total)), int(is_treated.sum())
        if not 0 < ratio < math.inf or n_treated < 2:
            return Impact(float(observed.sum()), total, ratio, math.nan, math.nan, math.nan, math.nan, n_treated)

        def of_block(block: Block, predictors: Predictors) -> Array:
            return treated.target.model.summed(block, {"count": expected[block.span]})

        residuals: Array = np.bincount(treated.clusters, observed - ratio * expected, self.n_clusters)
        shares = np.bincount(treated.clusters, expected, self.n_clusters) / total
        # As in CR2: a cluster that makes much of the ratio hides as much of its own residual.
        residuals = residuals / np.sqrt(np.maximum(1 - shares, 1e-9))
        influence = (residuals / ratio - treated.target.total(of_block) @ self.pulls) / total
        n_others = max(self.n_clusters - n_treated, 2)
        among_treated = float(np.sum(influence[is_treated] ** 2))
        among_others = float(np.sum(influence[~is_treated] ** 2)) * n_others / (n_others - 1)
        variance = among_treated + among_others
        # Welch and Satterthwaite's, for two groups of clusters, of which the treated may differ much in size.
        df = variance**2 / (
            among_treated**2 / max(1 / np.sum(shares**2) - 1, 1) + among_others**2 / (n_others - 1) + 1e-300
        )
        error = math.sqrt(variance)
        spread, p_value = np.exp(critical_value(level, df) * error), two_sided_p(np.log(ratio) / np.float64(error), df)
        return Impact(
            float(observed.sum()),
            total,
            ratio,
            error,
            float(ratio / spread),
            float(ratio * spread),
            float(p_value),
            n_treated,
        )
