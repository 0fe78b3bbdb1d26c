"""The numbers behind the plots, at a size that is quick to draw however many rows there are."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from countfit.data.sums import Collected
from countfit.design.rows import POOL
from countfit.design.scenarios import Input, Scenarios
from countfit.diagnostics.influence import leverage_and_distance
from countfit.diagnostics.linear import Along
from countfit.errors import CountfitError
from countfit.formula import operators
from countfit.formula.tree import Name
from countfit.inference.margins import margins
from countfit.inference.story import rate_unit
from countfit.numerics.arrays import Array
from countfit.prediction.distribution import require_whole_counts, tails, with_stand_in
from countfit.prediction.predict import Target
from countfit.prediction.residuals import residuals

_BARS, _POINTS, _ROWS = 64, 3_000, 40_000
_MOST_LINES, _MOST_LEVELS, _WIDE = 7, 60, 100


@dataclass(frozen=True)
class Bars:
    """Each bar starts at its edge and is `width` counts wide. The last holds all that is higher."""

    edges: Array
    width: int
    observed: Array
    expected: Array


def bars(fitted: Target) -> Bars:
    require_whole_counts(fitted, "expected frequencies")
    rows = fitted.rows
    edges, width, shares = with_stand_in(fitted).on_pool(
        partial(_expected_bars, np.inf if rows.trials is None else rows.most_trials)
    )
    observed = rows.over(
        lambda part: np.bincount(np.searchsorted(edges[1:], part.y, side="right"), part.freq, len(edges)), ()
    )
    return Bars(edges, width, observed, shares * rows.nobs)


def _expected_bars(most: float, fitted: Target) -> tuple[Array, int, Array]:
    low, high = np.quantile(fitted.sample(_ROWS).rows.y, [0.002, 0.99], method="higher")
    family, rows = fitted.result.family, fitted.rows.sample(POOL)
    low = family.smallest_count if low < high / 4 else low
    width = int(np.ceil((high - low + 2) / _BARS))
    edges = np.arange(low, max(high + width, low + 2) + 1, width)
    edges = edges[edges <= most]
    if len(rows) > _POINTS:
        # Evenly through the rows in order of their means, which leaves next to no sampling error.
        order = np.argsort(Target(fitted.result, rows).predict("link")[0])
        reached = np.arange(1, len(rows) + 1) if rows.freq is None else np.cumsum(rows.freq[order])
        fitted = Target(
            fitted.result, rows.take(order[np.searchsorted(reached, (np.arange(_POINTS) + 0.5) / _POINTS * rows.nobs)])
        )
    above = fitted.per_row(
        lambda block, given: np.array([tails(family, block.filled(edge - 1.0), given)[1] for edge in edges[1:]])
    )
    shares = np.average(above, axis=1, weights=rows.freq if len(rows) <= _POINTS else None)
    return edges, width, np.maximum(-np.diff([1.0, *shares, 0.0]), 0.0)


@dataclass(frozen=True)
class Residuals:
    kind: str
    means: Array
    values: Array
    # The rows to draw: all of them, or a sample and the most extreme.
    shown: Array
    # The mean of each of the two, in groups of similar fitted mean.
    trend: Array


def residual_cloud(fitted: Target) -> Residuals:
    sample = fitted.sample(_ROWS)
    kind = "quantile" if fitted.rows.whole else "pearson"
    values = residuals(with_stand_in(sample) if fitted.rows.whole else sample, kind, np.random.default_rng(0))
    if kind == "pearson":
        values = values / np.sqrt(fitted.result.pearson_dispersion or 1.0)
    means = sample.predict("response")[0]
    return Residuals(kind, means, values, _thinned(np.abs(values)), _by_mean(means, values))


def linear_cloud(expected: pd.DataFrame, along: Along) -> tuple[Array, Array]:
    """The place and value of the rows to draw; then some places, with the linear and the count model's values."""
    placed = np.isfinite(along.values)
    x, sizes, weight = along.values[placed], along.sizes[placed], along.weight[placed]
    y, *models = expected.loc[placed, ["observed", "linear", "count"]].to_numpy().T
    shown = _thinned(np.abs(x - np.median(x)))
    if along.is_alone:
        distinct, firsts = np.unique(x, return_index=True)
        few = firsts[np.unique(np.searchsorted(distinct, np.linspace(distinct[0], distinct[-1], 200)))]
        lines = np.array([x[few], *(each[few] / sizes[few] for each in models)])
    else:
        _, totals, *means = _by_mean(x, weight * sizes, *(weight * each for each in (x * sizes, *models)))
        lines = np.array(means) / totals
    return np.array([x[shown], y[shown] / sizes[shown]]), lines


def _thinned(importance: Array, size: int = _POINTS) -> Array:
    if len(importance) <= max(size, 20):
        return np.arange(len(importance))
    return np.union1d(
        np.linspace(0, len(importance) - 1, size).astype(int), np.argpartition(-np.nan_to_num(importance), 20)[:20]
    )


def _by_mean(means: Array, *others: Array) -> Array:
    """A row for the means and one for each of the others, and a column for each group. Equal means stay together."""
    cuts = np.unique(
        np.quantile(means, np.linspace(0, 1, int(np.clip(len(means) // 25, 5, 16)) + 1)[1:-1], method="higher")
    )
    groups = np.searchsorted(cuts - 1e-9 * np.abs(cuts), means)
    sizes = np.bincount(groups)
    return np.array([np.bincount(groups, values)[sizes > 0] / sizes[sizes > 0] for values in (means, *others)])


def normal_scores(values: Array) -> Array:
    """Rows: expected and observed order statistics, and a pointwise 95% band. The middle is thinned."""
    n = len(values)
    ranks = np.arange(1, n + 1)
    if n > 600:
        ranks = np.unique(np.clip(np.rint(special.ndtr(np.linspace(-5, 5, 600)) * n), 1, n).astype(int))
    band = [special.ndtri(special.betaincinv(ranks, n + 1 - ranks, p)) for p in (0.025, 0.975)]
    return np.array([special.ndtri((ranks - 0.375) / (n + 0.25)), np.sort(values)[ranks - 1], *band])


def variance_by_mean(fitted: Target) -> Array:
    """Rows: the mean, the observed variance about the fitted means, and the model's variance."""
    result, sample = fitted.result, fitted.sample(POOL)
    means, variances = sample.per_row(lambda block, given: np.array(result.family.moments(given)))
    live = variances > 1e-30
    squares = (sample.rows.y - means) ** 2 * result.nobs / max(result.df_residual, 1)
    scale = 1.0 if result.family.has_likelihood else result.variance_ratio
    return _by_mean(means[live], squares[live], scale * variances[live]) if live.any() else np.zeros((3, 0))


def influence_cloud(fitted: Target) -> pd.DataFrame:
    """The rows to draw, the most influential first."""

    def of_part(part: Target) -> Collected[pd.DataFrame]:
        leverage, distance = leverage_and_distance(part)
        shown = _thinned(distance, _POINTS * len(part.rows) // len(fitted.rows))
        distance = np.nan_to_num(distance[shown])
        few = Target(part.result, part.rows.take(shown := shown[np.argsort(-distance, kind="stable")]))
        pearson = residuals(few, "pearson", np.random.default_rng(0)) / np.sqrt(part.result.scale)
        selection = few.rows.selection
        names = [selection.table.row_name(row) if rank < 3 else "" for rank, row in enumerate(selection.positions)]  # type: ignore[arg-type]
        columns = {"leverage": leverage[shown], "pearson": pearson, "distance": -np.sort(-distance), "name": names}
        return Collected((pd.DataFrame(columns),))

    return pd.concat(fitted.over(of_part).items).sort_values("distance", ascending=False, kind="stable")


@dataclass(frozen=True)
class Effect:
    variable: Input
    by: Input | None
    per: float | None
    # By level of `by`: margins, whose first column holds the variable's values.
    lines: dict[Any, pd.DataFrame]


def effect(fitted: Target, variable: Any, by: Any, level: float) -> Effect:
    result, rows = fitted.result, fitted.sample(10_000).rows if len(fitted.rows) > 10_000 else fitted.rows
    scenarios = Scenarios(result.encoding, rows)
    if variable is None:
        example = next((each.name for each in scenarios.predictors), "age")
        raise CountfitError(f'An effect plot needs a variable, as in plot("effect", variable="{example}").')
    chosen, partner = scenarios.find(variable, "variable"), None if by is None else scenarios.find(by, "by")
    if partner is not None and partner.name == chosen.name:
        raise CountfitError(f"by must name another predictor than {chosen.name!r}.")
    for each, most in ((chosen, _MOST_LEVELS), (partner, _MOST_LINES)):
        if each is not None and len(each.levels or ()) > most:
            raise CountfitError(
                f"{each.name!r} has more than {most} levels, too many to draw. Use margins(by={each.name!r})."
            )
    per = rate_unit(result, rows)
    # Each value costs a pass over every column, and a straight term's curve is too gentle to need many.
    is_wide = len(result.parameters) > _WIDE
    size = 14 if is_wide and all(isinstance(result.encoding.variables[key].node, Name) for key in chosen.keys) else 40
    at = {} if chosen.levels is not None else {chosen.name: _grid(rows.selection.column(chosen.name), 0.005, size)}
    lines = {}
    values = [None] if partner is None else partner.levels or _grid(rows.selection.column(partner.name), 0.1, 3)
    for value in values:
        held = rows if partner is None else scenarios.setting({partner: value}).rows
        lines[value] = margins(result, held, chosen.name, at, per, level)[0]
    return Effect(chosen, partner, per, lines)


def _grid(column: Any, tail: float, size: int) -> list[Any]:
    """Values that occur: all of them if they are few, and else spread over all but the extremes."""
    column = operators.numbers(column) if column.dtype.kind == "m" else column
    values, distinct = np.sort(column), np.unique(column)
    if len(distinct) <= size:
        return list(distinct)
    if size == 3:
        return list(np.unique(values[(np.array([tail, 0.5, 1 - tail]) * len(values)).astype(int)]))
    low, high = values[int(tail * len(values))], values[-1 - int(tail * len(values))]
    low, high = (low, high) if low < high else (values[0], values[-1])
    return (
        list(low + (high - low) * np.linspace(0, 1, size))
        if values.dtype.kind == "M"
        else np.linspace(low, high, size).tolist()
    )
