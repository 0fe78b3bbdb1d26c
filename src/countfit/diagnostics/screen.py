"""Whether further columns would improve the count part, judged on a sample and without refitting."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from countfit.design.groups import cluster_codes
from countfit.design.selection import in_empty_groups
from countfit.estimation.estimate import estimate
from countfit.estimation.submodels import with_columns
from countfit.families import FAMILIES
from countfit.families.inputs import Predictors
from countfit.numerics.arrays import Array
from countfit.numerics.tails import chi_squared_p
from countfit.prediction.predict import Target
from countfit.result import Result
from countfit.structures.likelihood import Likelihood
from countfit.structures.plain import Block

_SAMPLE = 20_000
# A change in the log mean that is smaller than this, in a typical row, is not worth a warning.
_MATTERS = 0.04


@dataclass(frozen=True)
class Evidence:
    # The score statistic under the model's variance, and a p-value that also holds without it.
    statistic: float = 0.0
    df: int = 0
    p_value: float = 1.0
    size: float = 0.0

    def is_telling(self, n_tests: int) -> bool:
        """Each kind of check may raise a false alarm in about one data set of 300."""
        return self.p_value * n_tests < 0.003 and self.size > _MATTERS


class Screen:
    def __init__(self, fitted: Target) -> None:
        result = fitted.result
        self.sample = fitted.sample(max(_SAMPLE, 20 * result.n_parameters))
        rows, likelihood = self.sample.rows, Likelihood(self.sample.model)

        def of_block(block: Block, predictors: Predictors) -> Array:
            each = likelihood.informative(block, predictors)
            return np.array(
                [block.weighted(each.score["count"]), block.weighted(np.maximum(each.curvature["count", "count"], 0.0))]
            )

        self.score, self.information = self.sample.per_row(of_block)
        self.design = self.sample.model.designs["count"]
        self.matrix = self.design.block(slice(0, len(rows)))
        gram = self.design.crossed(self.design, self.matrix.cross(self.matrix, self.information))
        lengths = np.sqrt(gram.diagonal()) + 1e-150
        self.bread = (
            np.linalg.pinv(np.nan_to_num(gram / lengths / lengths[:, None]), 1e-12, hermitian=True)
            / lengths
            / lengths[:, None]
        )
        self.scale = self.score @ self.score / self.information.sum() * len(rows) / max(len(rows) - self.design.size, 1)
        # Under other links the predictor is on the scale of the mean.
        self.unit = float(result.family.link.apply(rows.mean_count)) if result.family.link.positive else 1.0
        ways = [cluster_codes(nodes, rows.selection) for nodes in result.encoding.formula.clusters]
        self.clusters = min(ways, key=np.max) if ways else None

    def test(self, columns: Sequence[Array]) -> Evidence:
        added = np.array(columns, dtype=float)
        added /= np.sqrt(added**2 @ self.information)[:, None] + 1e-150
        for column in added:
            for codes in self.sample.rows.groups if self.sample.result.encoding.formula.absorbs else ():
                totals, weights = (np.bincount(codes, each) for each in (column * self.information, self.information))
                column -= (totals / (weights + 1e-300))[codes]
            pull = self.bread @ self.design.gathered(self.matrix.totals(column * self.information))
            column -= self.matrix.times(self.design.slots(pull))
        sizes, ways = np.linalg.eigh(np.nan_to_num((added * self.information) @ added.T))
        is_new = sizes > 1e-9
        if not is_new.any() or not self.scale > 1e-20 * self.sample.rows.unit:
            return Evidence()
        pulls = (ways[:, is_new] / np.sqrt(sizes[is_new])).T @ added * self.score
        total, df = pulls.sum(axis=1), int(is_new.sum())
        if self.clusters is not None:
            pulls = np.array([np.bincount(self.clusters, each) for each in pulls])
        statistic = float(total @ total / self.scale)
        robust = float(total @ np.linalg.pinv(pulls @ pulls.T, hermitian=True) @ total)
        # The robust statistic stays modest however plain the evidence, so it is asked for less.
        p_value = max(chi_squared_p(statistic, df), chi_squared_p(robust, df) ** (2 if self.clusters is None else 1))
        return Evidence(statistic, df, p_value, float(np.sqrt(total @ total / self.information.sum())) / self.unit)

    def is_replaced_by(self, key: str, other: Array) -> bool:
        """Whether, once `other` is in the model, the variable `key` adds little."""
        own = self.sample.result.encoding.layouts["count"].terms.get((key,))
        if own is None:
            return False
        refit = self.refit([other])
        z = refit.coefficients("count") / np.sqrt(refit.coefficient_covariance("count").diagonal())
        return bool(abs(z[own[0]]) < max(2.5, 0.3 * abs(z[-1])))

    def refit(self, columns: Sequence[Array], *, as_poisson: bool = False) -> Result:
        """The sample's fit with these columns at the end of the count part."""
        result = self.sample.result
        family = FAMILIES["poisson"] if as_poisson else result.family
        rows, count = with_columns(self.sample.rows, result.encoding.layouts["count"], len(columns), lambda _: columns)
        if result.encoding.formula.absorbs:
            rows = rows.take(np.flatnonzero(~np.logical_or.reduce(in_empty_groups(rows))))
        encoding = replace(result.encoding, layouts=result.encoding.layouts | {"count": count})
        return estimate(replace(result.spec, start=None), family, encoding, rows, 0).result

    @cached_property
    def poisson_dispersion(self) -> float | None:
        """Pearson's ratio of the Poisson fit, where the model is one that only widens that."""
        result = self.sample.result
        is_like_poisson = result.family.zeros is None and result.family.link.name == "log" and result.has_whole_counts
        # In a sample, most groups would have too few rows to show a dispersion.
        is_measurable = not result.is_binary and (result.effects is None or len(self.sample.rows) == result.nobs)
        return self.dispersion_with([]) if is_like_poisson and is_measurable else None

    def dispersion_with(self, columns: Sequence[Array]) -> float:
        return self.refit(columns, as_poisson=True).variance_ratio
