"""Tables of the effects of groups, of their variances, and tests of those."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from countfit.design.encoding import Grouping
from countfit.design.rows import Rows
from countfit.errors import CountfitError
from countfit.estimation.estimate import estimate
from countfit.inference.likelihoods import log_likelihood
from countfit.numerics.arrays import Array
from countfit.numerics.tails import boundary_p, critical_value
from countfit.result import Result
from countfit.structures.effects import GroupEffects
from countfit.structures.likelihood import Likelihood
from countfit.structures.plain import Model

# With more levels than this outside the largest absorbed grouping, leverage is taken from each group's own weight.
_EXACT_LEVELS = 3_000


def _random(result: Result, method: str) -> list[tuple[Grouping, GroupEffects, Array]]:
    if result.effects is None or not result.effects.are_random:
        other = " For absorbed ones, use absorbed_effects()." if result.effects else ""
        raise CountfitError(f'{method}() needs random effects, as in "y ~ x + (1 | group)".{other}')
    pairs = zip(result.encoding.groupings, result.effects.groups, strict=True)
    return [(grouping, group, group.covariance) for grouping, group in pairs if group.covariance is not None]


def _sd_limits(group: GroupEffects, sds: Array, level: float) -> Array:
    """Wald's for the log of the variance among the groups' own estimates, which is the effects' variance plus noise.

    That is nearly a chi-squared even where the effects' variance is near 0, and its own log far from normal.
    """
    assert group.sd_errors is not None
    critical = critical_value(level, np.inf)
    margins = critical * group.sd_errors
    # The share of the variance that survives shrinkage is the share of the total that is not noise.
    totals = sds**2 / np.minimum(np.mean(group.values**2, axis=1) / sds**2, 1.0)
    errors = 2 * sds * group.sd_errors / totals
    # By maximum likelihood, the log of a variance is too low by about its squared error.
    changes = totals * np.expm1(errors**2 + np.outer([-critical, critical], errors))
    low, high = np.sqrt(np.maximum(sds**2 + changes, 0.0))
    # An effect that lives only by its correlation with another shares that one's shrinkage.
    return np.array([np.minimum(low, sds) * (margins < sds), np.minimum(high, sds + 2 * margins)])


def variance_components(result: Result, level: float) -> pd.DataFrame:
    """`corr_x` is an effect's correlation with the effect x."""
    lines = []
    for grouping, group, covariance in _random(result, "variance_components"):
        sds, names = np.sqrt(covariance.diagonal()), grouping.layout.names
        lows, highs = _sd_limits(group, sds, level)
        for block in grouping.blocks:
            for place in block:
                line: dict[str, Any] = {"group": grouping.grouped.name, "term": names[place], "sd": sds[place]}
                line |= {
                    "conf_low": lows[place],
                    "conf_high": highs[place],
                    "n_groups": len(grouping),
                }
                line |= {
                    f"corr_{names[other]}": np.clip(covariance[place, other] / sds[place] / sds[other], -1, 1)
                    for other in range(block.start, place)
                }
                lines.append(line if group.spatial_share is None else line | {"spatial_share": group.spatial_share})
    return pd.DataFrame(lines)


def random_effects(result: Result, level: float) -> pd.DataFrame:
    """The modes. Their errors allow for the coefficients' too, which matters where groups are few and large."""
    count = result.parts["count"]
    centred = count.coordinates.centred(count.coordinates.centred(result.covariance[count.place, count.place]).T)
    tables = []
    for grouping, group, _ in _random(result, "random_effects"):
        for place, term in enumerate(grouping.layout.names):
            responses, values = group.responses[place], group.values[place]
            error = np.sqrt(group.variances[place, place] + np.einsum("pn,pn->n", centred @ responses, responses))
            margin = critical_value(level, np.inf) * error
            columns = {
                "estimate": values,
                "std_error": error,
                "conf_low": values - margin,
                "conf_high": values + margin,
            }
            tables.append(
                pd.DataFrame({"group": grouping.grouped.name, "level": grouping.names, "term": term, **columns})
            )
    return pd.concat(tables, ignore_index=True)


def absorbed_effects(result: Result) -> pd.DataFrame:
    """On the log scale. Only sums over the groupings are identified, so each but the first has a mean of 0."""
    if result.effects is None or result.effects.are_random:
        raise CountfitError("absorbed_effects() needs a fit with absorb=.")
    count = result.parts["count"]
    coefficients = count.coordinates.centred(result.parameters[count.place])
    values = [group.values[0] - coefficients @ group.responses[0] for group in result.effects.groups]
    for later in values[1:]:
        mean = later[np.isfinite(later)].mean()
        later -= mean
        values[0] += mean
    tables = [
        pd.DataFrame({"group": grouping.grouped.name, "level": grouping.names, "estimate": own})
        for grouping, own in zip(result.encoding.groupings, values, strict=True)
    ]
    return pd.concat(tables, ignore_index=True)


def variance_tests(result: Result, rows: Rows) -> pd.DataFrame:
    """Each variance against 0, by refitting without it. An intercept is tested only where its group has no slopes."""
    lines, whole = [], log_likelihood(result, rows)
    for which, (grouping, _, _) in enumerate(_random(result, "test_variance")):
        layout = grouping.layout
        for place in range(layout.has_intercept and len(layout.names) > 1, len(layout.names)):
            groupings, groups = list(result.encoding.groupings), list(rows.groups)
            blocks = tuple(
                range(block.start - (block.start > place), block.stop - (block.stop > place))
                for block in grouping.blocks
            )
            groupings[which] = replace(grouping, layout=layout.without([place]), blocks=tuple(filter(None, blocks)))
            if len(layout.names) == 1:
                del groupings[which], groups[which]
            fewer = replace(rows, groups=tuple(groups))
            smaller = estimate(
                replace(result.spec, start=None),
                result.family,
                result.encoding.with_groupings(tuple(groupings)),
                fewer,
                0,
            ).result
            statistic, df = (
                max(2 * (whole - log_likelihood(smaller, fewer)), 0.0),
                result.n_parameters - smaller.n_parameters,
            )
            lines.append((grouping.grouped.name, layout.names[place], statistic, df, boundary_p(statistic, df)))
    return pd.DataFrame(lines, columns=["group", "term", "statistic", "df", "p_value"])


def effect_variances(result: Result, model: Model) -> Array:
    """For leverage: the model's variance of the effects in each fitted row, the coefficients held."""
    effects, rows = result.effects, model.rows
    assert effects is not None
    sizes = [len(grouping) for grouping in result.encoding.groupings]
    if (
        effects.are_random
        or len(sizes) == 1
        or sum(sizes) - max(sizes) > _EXACT_LEVELS
        or (len(rows) < result.nobs and rows.freq is None)
    ):
        return effects.row_variances(result.encoding, rows)
    from scipy.sparse import diags_array

    from countfit.numerics.elimination import Elimination, Pattern

    likelihood, predictors = Likelihood(model), model.at(result.parameters)
    weights = model.per_row(
        lambda block: block.weighted(likelihood.informative(block, predictors(block)).curvature["count", "count"])
    )
    order = np.argsort(sizes)[::-1]
    starts = np.cumsum([0, *np.array(sizes)[order]])
    places = np.array([rows.groups[which] + start for which, start in zip(order, starts, strict=False)], dtype=np.intp)
    pattern, ones = Pattern(places, 1, max(sizes), sum(sizes)), np.ones(places.shape)
    # Dummies are collinear, and no row's leverage depends on how that is settled.
    ridge = 1e-9 * pattern.totals(ones, weights)[pattern.n_first :] + 1e-100
    return Elimination(pattern, ones, weights, diags_array(ridge), 1e-100).at_own_places().sum(axis=0)
