"""One distribution of counts for each row, with SciPy's verbs."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from countfit.data import passes
from countfit.design.options import check_seed
from countfit.errors import CountfitError
from countfit.families.base import Family
from countfit.families.inputs import Counts, Predictors
from countfit.families.matched import matching
from countfit.numerics.arrays import Array, Reals
from countfit.prediction.predict import Target, at_limit

_CHUNK = 20_000


def with_stand_in(target: Target) -> Target:
    """Where the family is a quasi one, the same rows under a distribution with its mean and variance."""
    result = target.result
    if result.family.has_likelihood:
        return target
    family = matching(result.family, 0.0 if result.is_binary else result.variance_ratio)
    return replace(target, result=replace(result, family=family))


def with_distribution(target: Target, needed_for: str) -> Target:
    """Whoever names a quasi family has declined to assume a distribution. Whoever named none has not."""
    result = target.result
    if not result.family.has_likelihood and not result.spec.is_auto:
        alternative = "betabinomial" if result.family.is_bounded else "negbin1"
        raise CountfitError(
            f"A {result.family.title} model has a mean and a variance but no distribution, so it cannot give "
            f'{needed_for}. family="{alternative}" has much the same variance, and a distribution.'
        )
    if not result.family.has_likelihood:
        require_whole_counts(target, needed_for)
    return with_stand_in(target)


def require_whole_counts(target: Target, needed_for: str) -> None:
    if not target.result.has_whole_counts:
        raise CountfitError(
            f"The outcome {target.result.encoding.formula.outcome.text} has fractions, so the fit cannot give "
            f"{needed_for}. If it is a rate, model the counts with exposure=."
        )


def tails(family: Family, k: Array, predictors: Predictors) -> Array:
    """P(Y <= k) and P(Y > k) as two rows, for any k."""
    k = np.floor(k)
    top = np.inf if predictors.trials is None else predictors.trials
    both = np.array([k >= 0, k < 0], dtype=float)
    if len(inside := np.flatnonzero((k >= 0) & (k < top))):
        both[:, inside] = family.tails(k[inside], predictors.take(inside))
    return both


class Distribution:
    """The numbers of `present.chances.Distribution`, which users get."""

    def __init__(self, target: Target) -> None:
        target = with_distribution(target, "probabilities")
        family = self._family = target.result.family
        self._threads = target.rows.threads
        self._has_limits = any(part.coordinates.directions for part in target.result.parts.values())
        self._generator = np.random.default_rng(0)
        etas = np.empty((len(family.parts), 0))
        if len(target.rows):
            etas = target.per_row(
                lambda block, given: np.array([block.filled(getattr(given, part)) for part in family.parts])
            )
        self._predictors = Predictors(**dict(zip(family.parts, etas, strict=True)), trials=target.rows.trials)
        self._predictors.count = np.maximum(self._predictors.count, -700.0)
        self._moments = np.array(family.moments(self._predictors), dtype=float)
        # Each row's place among those that have a distribution; -1 for the others.
        places = np.where(np.isnan(self._moments[0]), np.nan, np.arange(len(target.rows)))
        if (
            len(places)
            and (unknown := target.undetermined(lambda family, given: sum(family.moments(given)))) is not None
        ):
            places[unknown] = np.nan
        self._places = np.nan_to_num(target.spread(places), nan=-1).astype(np.intp)

    def __len__(self) -> int:
        return len(self._places)

    def __repr__(self) -> str:
        return f"<{self._family.title} distributions of {len(self):,} rows: pmf, cdf, sf, ppf, mean, var, rvs, plot>"

    def mean(self) -> Array:
        return self._moment(0)

    def var(self) -> Array:
        return self._moment(1)

    def std(self) -> Array:
        return np.sqrt(self.var())

    def logpmf(self, k: Any) -> Array:
        def of_chunk(k: Array, predictors: Predictors) -> Array:
            top = np.inf if predictors.trials is None else predictors.trials
            is_possible = (k >= 0) & (k <= top) & (k == np.floor(k)) & np.isfinite(k)
            log_p = self._family.log_density(Counts(np.where(is_possible, k, 0.0)), predictors)
            return np.where(is_possible, np.minimum(log_p, 0.0), -np.inf)

        return self._apply(of_chunk, k)

    def pmf(self, k: Any) -> Array:
        """P(Y = k)."""
        return np.exp(self.logpmf(k))

    def cdf(self, k: Any) -> Array:
        """P(Y <= k)."""
        return self._apply(lambda k, predictors: tails(self._family, k, predictors)[0], k)

    def sf(self, k: Any) -> Array:
        """P(Y > k), which keeps its digits where 1 - cdf would not."""
        return self._apply(lambda k, predictors: tails(self._family, k, predictors)[1], k)

    def ppf(self, q: Any) -> Array:
        """The smallest count whose cdf reaches q."""

        def of_chunk(q: Array, predictors: Predictors) -> Array:
            if ((q < 0) | (q > 1)).any():
                raise CountfitError("ppf takes probabilities, from 0 to 1.")
            counts = self._family.quantile(np.maximum(q, 1e-300), 1.0 - q, predictors)
            return np.where(q == 0, self._family.smallest_count, counts)

        return self._apply(of_chunk, q)

    def rvs(self, size: Any = None, seed: Any = None, *, random_state: Any = None) -> Array:
        """A draw for each row, or `size` lines of them. `random_state` is SciPy's name for `seed`.

        Without a seed, successive calls continue one stream that starts the same in every run.
        """
        seed = random_state if seed is None else seed
        generator = self._generator if seed is None else check_seed(seed)
        try:
            shape = np.empty(() if size is None else size, dtype=bool).shape
        except (TypeError, ValueError):
            raise CountfitError(f"size must be a whole number of draws for each row, not {size!r}.") from None
        if (self.mean() > 1e15).any():
            raise CountfitError("Some rows' expected counts are too large to draw from. Check their predictors.")
        # As in SciPy, a tuple that ends in the number of rows is the whole shape.
        is_whole = isinstance(size, tuple) and shape[-1:] == (len(self),)
        draws = self._apply(
            lambda _, given: self._family.sample(generator, given),
            np.zeros(shape if is_whole else (*shape, 1)),
            threads=1,
        )
        return draws if np.isnan(draws).any() else draws.astype(np.int64)

    def _moment(self, which: int) -> Array:
        values = np.append(self._moments[which], np.nan)[self._places]
        return at_limit(values) if self._has_limits else np.where(values < 1e-300, 0.0, values)

    def _apply(
        self, function: Callable[[Array, Predictors], Reals], argument: Any, threads: int | None = None
    ) -> Array:
        try:
            values, places = np.broadcast_arrays(np.asarray(argument, dtype=float), self._places)
        except (TypeError, ValueError):
            raise CountfitError(
                f"Give one number, or one for each of the {len(self):,} rows. For several numbers with every row, "
                "give them as a column: [[0], [1], [2]]."
            ) from None
        result = np.full(values.shape, np.nan)
        wanted = np.flatnonzero((places >= 0) & ~np.isnan(values))
        values, places = values.ravel(), places.ravel()

        def of_span(span: slice) -> None:
            chunk = wanted[span]
            result.flat[chunk] = function(values[chunk], self._predictors.take(places[chunk]))

        if len(wanted):
            with passes.numerical_work():
                list(passes.each(of_span, passes.spans(len(wanted), _CHUNK), threads or self._threads))
        return result
