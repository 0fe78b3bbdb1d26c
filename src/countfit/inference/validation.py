"""Cross-validation of several fits on the same folds."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from countfit.data.progress import with_progress
from countfit.design.rows import Rows
from countfit.design.selection import in_empty_groups
from countfit.errors import CountfitError
from countfit.estimation.estimate import estimate
from countfit.inference.folds import Folds, make_folds
from countfit.inference.nesting import have_same_trials
from countfit.numerics.arrays import Array
from countfit.prediction.distribution import with_stand_in
from countfit.prediction.predict import Target
from countfit.prediction.scoring import deviances, held_out_scores

SCORES = ("log_score", "deviance")


@dataclass(frozen=True)
class Validation:
    """`table` has a line for each fit."""

    table: pd.DataFrame
    n_folds: int
    description: str
    is_binomial: bool


def cross_validate(fits: dict[str, Target], cv: Any, by: str | bool | None, seed: int | None) -> Validation:
    targets = list(fits.values())
    for fit in targets:
        fit.rows.require_in_memory("Cross-validation", "actual_expected(new=...) judges a fit on other data. ")
    folds, rows = make_folds(targets, cv, by, seed), targets[0].rows
    is_binomial = all(fit.rows.trials is not None and have_same_trials(targets[0], fit) for fit in targets)
    positions, copies, scores, n_stopped = [], [], [], np.zeros(len(fits), dtype=int)
    rounds = iter(folds)
    for _ in with_progress(range(folds.count), "Cross-validation", targets[0].result.spec.progress):
        learned, held = next(rounds)
        if len(places := np.flatnonzero(held)):
            answers = [_one_round(name, fit, learned, places, is_binomial) for name, fit in fits.items()]
            positions.append(places)
            copies.append(held[places])
            scores.append(np.array([own for own, _ in answers]))
            n_stopped += [not converged for _, converged in answers]
    # By fit, score and held-out row.
    values, at, times_held = np.concatenate(scores, axis=2), np.concatenate(positions), np.concatenate(copies)
    # A row that one fit cannot predict is left out for all, or the fits would be judged on different rows.
    is_open = np.isnan(values).any(axis=1)
    if not (kept := ~is_open.any(axis=0)).any():
        remedy = "give other folds" if folds.given else "use cv_by=False"
        raise CountfitError(
            f"In cross-validation {folds.description}, {list(fits)[is_open.sum(axis=1).argmax()]} can predict no "
            f"held-out row: each has a level that the other folds lack. Leave that term out, or {remedy}."
        )
    table = pd.DataFrame(index=pd.Index(list(fits), name="model"))
    weight = np.ones(len(rows)) if rows.weight is None else rows.weight / folds.copies
    for place, score in enumerate(SCORES):
        own = values[:, place, kept]
        own[[score == "log_score" and not _has_probabilities(fit) for fit in targets]] = np.nan
        columns = [score, f"{score}_difference", f"{score}_difference_se"]
        table[columns] = _against_best(own, weight[at[kept]], times_held[kept], folds, at[kept])
    table["n_scored"], table["n_unpredictable"] = times_held[kept].sum(), is_open @ times_held
    table["n_left_out"] = times_held[~kept].sum()
    table["n_impossible"] = (np.isinf(values).any(axis=1) & kept) @ times_held
    table["n_not_converged"] = n_stopped
    return Validation(table, folds.count, folds.description, is_binomial)


def _has_probabilities(fit: Target) -> bool:
    """As in `distribution`, an automatic quasi family borrows a distribution with its mean and variance."""
    return fit.result.has_whole_counts and (fit.result.family.has_likelihood or fit.result.spec.is_auto)


def _one_round(name: str, fit: Target, learned: Array, places: Array, is_binomial: bool) -> tuple[Array, bool]:
    """Each of SCORES for the rows at `places`, and whether the fit to the others converged."""
    result, training, held = fit.result, _copies_of(fit.rows, learned), fit.rows.take(places)
    is_new = np.zeros(len(held), dtype=bool)
    if result.encoding.formula.absorbs:
        for known, codes in zip(training.groups, held.groups, strict=True):
            is_new |= ~np.isin(codes, known)
        training = training.take(np.flatnonzero(~np.logical_or.reduce(in_empty_groups(training))))
    try:
        if not training.y.any():
            raise CountfitError("The other rows have no events.")
        refit = estimate(result.spec, result.family, result.encoding, training, 0).result
    except CountfitError as error:
        raise CountfitError(f"{name} cannot be fitted without one of the folds. {error}") from None
    target, with_log = Target(refit, held), _has_probabilities(fit)
    means, log_scores = held_out_scores(with_stand_in(target) if with_log else target, with_log=with_log)
    scores = np.array([log_scores, deviances(held.y, means, held.trials if is_binomial else None)])
    return np.where(is_new, np.nan, scores), refit.converged


def _copies_of(rows: Rows, copies: Array) -> Rows:
    taken = rows.take(places := np.flatnonzero(copies))
    if taken.freq is None:
        return taken
    freq = copies[places].astype(float)
    return replace(taken, freq=freq, weight=taken.weight / taken.freq * freq)


def _against_best(scores: Array, weight: Array, copies: Array, folds: Folds, at: Array) -> Array:
    """For each fit: its mean score, how far that is above the lowest, and the standard error of that difference."""
    total = weight @ copies
    means = scores @ (weight * copies) / total
    lines = np.column_stack([means, np.full((len(means), 2), np.nan)])
    if not np.isfinite(means).any():
        return lines
    best = int(np.nanargmin(means))
    lines[:, 1] = means - means[best]
    for fit in np.flatnonzero(np.isfinite(means)):
        shares = weight * (scores[fit] - scores[best] - lines[fit, 1]) / total
        if folds.units is None:
            squares, n_units = shares**2 @ copies, copies.sum()
        else:
            units = folds.units[at]
            squares, n_units = np.sum(np.bincount(units, shares * copies) ** 2), np.count_nonzero(np.bincount(units))
        lines[fit, 2] = np.sqrt(squares * n_units / (n_units - 1)) if n_units > 1 else np.nan
    return lines
