"""The lines and notes that cross-validation adds to a comparison."""

import math
from collections.abc import Iterator

from countfit.errors import counted, listed
from countfit.inference.validation import Validation
from countfit.numerics.rounding import number


def validation_lines(validation: Validation) -> Iterator[list[str]]:
    table = validation.table
    deviance = f"{'Binomial' if validation.is_binomial else 'Poisson'} deviance"
    yield ["Cross-validation (lower is better)", *[""] * len(table)]
    for score, label, short in (("log_score", "Log score", "Log score"), ("deviance", deviance, "Deviance")):
        if table[score].isna().all():
            continue
        yield [f"{label} per row", *("" if math.isnan(value) else number(value, 5) for value in table[score])]
        gaps = list(map(_gap, table[f"{score}_difference"], table[f"{score}_difference_se"]))
        if len(table) > 1 and any(gaps):
            yield [f"{short} above the best", *gaps]


def _gap(difference: float, error: float) -> str:
    if not math.isfinite(difference):
        return ""
    # Two families can give the same means, but for rounding.
    return "best" if difference < 1e-9 else f"{number(difference, 3)} (SE {number(error, 2)})"


def validation_notes(validation: Validation) -> Iterator[str]:
    table = validation.table
    yield (
        f"{validation.n_folds}-fold cross-validation {validation.description}; "
        f"{counted(table['n_scored'].iloc[0], 'row')} scored. The deviance judges the expected counts, and the log "
        "score the whole distribution."
        + " A difference of less than two standard errors may be chance."
        * (len(table) > 1)
    )
    if n_left_out := table["n_left_out"].iloc[0]:
        names = listed(list(table.index[table["n_unpredictable"] > 0]))
        yield (
            f"Left out of every score: {counted(n_left_out, 'row')} that {names} could not predict from the other "
            "folds, as for a level that they lack. The scores charge nothing for that."
        )
    for name, line in table.iterrows():
        if line["n_impossible"]:
            yield (
                f"{name} gave no chance to the counts of {counted(line['n_impossible'], 'row')}, as when a level has "
                "only zeros in the other folds, so its score is infinite. Merge rare levels, or use a random effect."
            )
        if line["n_not_converged"]:
            yield f"{name} did not converge in {counted(line['n_not_converged'], 'fold')}, so its scores are unsure."
    if table["log_score"].isna().any():
        yield "A named quasi family, or an outcome with fractions, has no probabilities and so no log score."
