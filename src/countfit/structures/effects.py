"""The estimated effects of groups, absorbed or random, and how they enter each row's count predictor."""

from dataclasses import dataclass, field, replace

import numpy as np

from countfit.design.encoding import Encoding, Layout
from countfit.design.matrix import dense_columns
from countfit.design.rows import Centring, Rows
from countfit.numerics.arrays import Array


@dataclass(frozen=True)
class GroupEffects:
    """Those of one grouping. Levels are the last axis, and the effects of a level the first."""

    values: Array
    # Their covariance in each level, with the coefficients held.
    variances: Array
    # By effect and column of the count part: how far the effect falls as that column's coefficient rises.
    responses: Array
    # For absorbed effects: their share of each direction to infinity, and a mix of them that no fitted row feels.
    pushes: Array | None = None
    probe: Array | None = None
    # For random effects: their covariance among groups, and the standard errors of their standard deviations.
    covariance: Array | None = None
    sd_errors: Array | None = None
    # For effects on a map: how much of their precision comes from the neighbours.
    spatial_share: float | None = None


@dataclass(frozen=True)
class Effects:
    groups: tuple[GroupEffects, ...]
    # What AIC counts: the levels, or the variances and correlations.
    n_parameters: int
    # The log-likelihood less its constant; for random effects, with them integrated out.
    height: float
    # The variance of the level that all absorbed effects share, or of what random ones add to the log of a mean.
    level_variance: float = 0.0
    # How rows are predicted: with their "estimated" random effects, with "zero", or "averaged" over them.
    use: str = field(default="estimated", compare=False)

    @property
    def are_random(self) -> bool:
        return self.groups[0].covariance is not None

    def attached(self, encoding: Encoding, rows: Rows, coefficients: Array, *, following: bool) -> Rows:
        """The rows with their effects. If the effects are `following` the centred `coefficients`, as absorbed ones
        always do, the design is what is left of it after them, and so has the right scores and errors."""
        shift, centring, pushes, probes = np.zeros(len(rows)), [], [], []
        for group, layout, codes in zip(self.groups, encoding.effect_layouts, rows.groups, strict=True):
            if self.use != "estimated":
                break
            columns, values = _columns(layout, rows, codes), group.values
            if following or not self.are_random:
                values = values + coefficients @ group.responses if self.are_random else values
                centring += [
                    Centring(codes, table, column) for table, column in zip(group.responses, columns, strict=True)
                ]
            for value, column in zip(values, columns, strict=True):
                shift += value[codes] if column is None else value[codes] * column
            pushes += [] if group.pushes is None else [group.pushes[:, codes]]
            probes += [] if group.probe is None else [group.probe[codes]]
        if probes:
            # Groups that the data never connect have no common scale.
            shift[(np.abs(np.sum(probes, axis=0)) > 1e-5) & (shift > -np.inf)] = np.nan
        # A group with only zeros stays at 0, whatever else is infinite.
        pushed = np.where(shift == -np.inf, shift, np.sum(pushes, axis=0)) if pushes else None
        return replace(rows, shift=shift, centring=tuple(centring), pushes=pushed)

    def row_variances(self, encoding: Encoding, rows: Rows, *, among_groups: bool = False) -> Array:
        """The variance of each row's summed effects: about their estimates, or `among_groups` as for a new group."""
        total = np.zeros(len(rows))
        for group, layout, codes in zip(self.groups, encoding.effect_layouts, rows.groups, strict=True):
            variances = group.variances[:, :, codes]
            if group.covariance is None:
                total += variances[0, 0]
                continue
            columns = dense_columns(layout, rows)
            variances = np.where((codes < 0) | among_groups, group.covariance[:, :, None], variances)
            total += np.einsum("in,ijn,jn->n", columns, variances, columns)
        return total


def _columns(layout: Layout, rows: Rows, codes: Array) -> list[Array | None]:
    """What multiplies each effect. A new group has an effect of 0."""
    if codes.min(initial=0) >= 0 and layout.is_constant:
        return [None]
    return list(dense_columns(layout, rows) * (codes >= 0))
