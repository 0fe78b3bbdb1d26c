"""Findings about absorbed and random effects."""

from collections.abc import Iterator

import numpy as np

from countfit.errors import listed
from countfit.findings import Finding
from countfit.prediction.predict import Target
from countfit.structures.random import MOST_SPATIAL

_FEW_GROUPS = 5
# With fewer rows than this to an absorbed effect, errors that ignore the effects' estimation are 5% too small.
_SHORT = 10


def variances_on_edge(fitted: Target) -> Iterator[Finding]:
    result = fitted.result
    for grouping, group in zip(result.encoding.groupings, result.effects.groups if result.effects else (), strict=True):
        if group.covariance is None:
            continue
        name, sds = grouping.grouped.name, np.sqrt(group.covariance.diagonal())
        if zero := [term for term, sd in zip(grouping.layout.names, sds, strict=True) if sd == 0]:
            yield Finding(
                "boundary",
                "note",
                f"The best variance of {listed(zero)} among the groups of {name} is 0: they differ no more than chance "
                "would make them. The estimates are those of the model without that random effect.",
            )
        share = np.nan if group.spatial_share is None else group.spatial_share
        if share < 1e-6 or share > MOST_SPATIAL - 1e-6:
            meaning = (
                "0: neighbours are no more alike than other areas, so each rate is smoothed towards the overall one"
                if share < 0.5
                else "at its upper limit: the areas differ only smoothly, so the baseline's interval is rough"
            )
            yield Finding("boundary", "note", f"The best spatial share is {meaning}.")
        live = np.flatnonzero(sds)
        if (
            len(live) > 1
            and np.linalg.eigvalsh(group.covariance[np.ix_(live, live)] / np.outer(sds[live], sds[live]))[0] < 1e-10
        ):
            yield Finding(
                "boundary",
                "warning",
                f"The random effects of {name} are perfectly correlated, so the data cannot tell them apart. The "
                "coefficients stand, but the variances do not. Drop a slope, or write || for the bar.",
            )
        if len(grouping) < _FEW_GROUPS:
            yield Finding(
                "few_clusters",
                "warning",
                f"{name} has only {len(grouping)} groups, too few to estimate a variance from, so the intervals "
                "are too narrow. Make it an ordinary category, with factor().",
            )


def short_panel(fitted: Target) -> Iterator[Finding]:
    result, spec = fitted.result, fitted.result.spec
    if result.effects is None or result.effects.are_random or result.nobs >= _SHORT * result.effects.n_parameters:
        return
    evidence = f"There are only {result.nobs / result.effects.n_parameters:.1f} rows to each absorbed effect"
    if "dispersion" in result.parts and spec.theta is None and result.robustness is None:
        yield Finding(
            "short_panel",
            "warning",
            f"{evidence}. The effects then soak up overdispersion, so theta is too large and the standard errors are "
            'too small. Use cluster= on the groups, or Allison and Waterman\'s correction, cov="deviance".',
            {"cov": "deviance"},
        )
    elif spec.cov in ("HC0", "bootstrap") and not spec.cluster:
        name = max(zip(map(len, result.encoding.groupings), spec.absorb, strict=True))[1]
        message = f'{evidence}, so errors that treat each row alone are biased. Use cluster="{name}".'
        yield Finding("short_panel", "warning", message, {"cluster": name})
