"""Questions about several fits, and about a table before any."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from numbers import Real
from typing import Any, Literal

from countfit.api.calling import numerical
from countfit.api.model import Fit, alike, checked
from countfit.data.columns import Factor
from countfit.data.sources import as_table
from countfit.design.options import check_columns, check_flag, check_level, check_whole
from countfit.diagnostics.overview import columns_table, spread_of
from countfit.errors import CountfitError
from countfit.inference import between
from countfit.inference.folds import MAX_FOLDS
from countfit.inference.nesting import require_same_rows
from countfit.inference.records import Test
from countfit.inference.validation import Validation, cross_validate
from countfit.present.comparison import paper_table
from countfit.present.description import Description, description
from countfit.present.paper import PaperTable


@numerical
def anova(small: Fit, large: Fit) -> Test:
    """Test a fit against a larger one that contains it, on the same rows.

    The test is the likelihood ratio's, allowing for a boundary where there is one; F for quasi families; and
    Wald's where the larger fit has robust errors.
    """
    return between.anova(*alike([checked(small), checked(large)]))


@numerical
def vuong(a: Fit, b: Fit) -> between.Vuong:
    """Vuong's test of two fits of the same rows that are not nested. A positive statistic favours the first."""
    return between.vuong(*alike([checked(a), checked(b)]))


@numerical
def compare(
    *fits: Fit | Mapping[str, Fit],
    names: Sequence[str] | None = None,
    exponentiate: bool = True,
    level: float = 0.95,
    ci: str = "wald",
    cv: Any = None,
    cv_by: str | Literal[False] | None = None,
    seed: int | None = None,
) -> PaperTable:
    """Ratios, errors and fit statistics of fits of the same rows, side by side. A dict of fits also names them.

    `cv` adds the log score and the deviance from so many folds of cross-validation, the same for every fit; the
    numbers are in the table's `cross_validation`. Folds follow any fit's `time`, or else keep its clusters or random
    groups whole. `cv_by` names another column to keep whole, or is False for single rows. `seed` is 0 by default.

    `cv` may instead name a column of fold labels, or be a scikit-learn splitter, whose groups `cv_by` names.
    """
    given: Sequence[Any] = fits
    if len(fits) == 1 and isinstance(fits[0], Mapping) and names is None:
        names, given = list(map(str, fits[0])), list(fits[0].values())
    if series := [each for each in given if hasattr(each, "_comparable")]:
        if cv is not None:
            raise CountfitError("A series depends on its own past, which folds would cut. Leave cv out.")
        given = series[0]._comparable(given)
    models = list(map(checked, given))
    names = [f"Model {place + 1}" for place in range(len(models))] if names is None else check_columns("names", names)
    if not models or len(names) != len(models):
        raise CountfitError("Give at least one fit and, with names=, a different name for each.")
    for pair in pairwise(alike(models) if len(models) > 1 else ()):
        require_same_rows(*pair)
    entries = [model._entry(name, ci, check_level(level)) for model, name in zip(models, names, strict=True)]
    exponentiate = check_flag("exponentiate", exponentiate)
    return paper_table(
        entries, exponentiate, level, _validation(dict(zip(names, models, strict=True)), cv, cv_by, seed)
    )


def _validation(fits: dict[str, Fit], cv: Any, by: Any, seed: Any) -> Validation | None:
    if cv is None:
        if by is not None or seed is not None:
            raise CountfitError("cv_by and seed shape the folds of a cross-validation. Add cv=5, or leave them out.")
        return None
    if not (by is None or by is False or isinstance(by, str)):
        raise CountfitError(f'cv_by must name a column, as in cv_by="clinic", or be False for single rows, not {by!r}.')
    if isinstance(cv, Real):
        cv = check_whole("cv", cv, 2, MAX_FOLDS)
    elif isinstance(cv, type) or not (isinstance(cv, str) or callable(getattr(cv, "split", None))):
        raise CountfitError(
            "cv must be a number of folds, the name of a column of fold labels, or a splitter such as KFold(5), not "
            f"a {type(cv).__name__}."
        )
    seed = None if seed is None else check_whole("seed", seed, 0)
    return cross_validate({name: fit._fitted for name, fit in fits.items()}, cv, by, seed)


@numerical
def describe(
    data: Any,
    outcome: str | None = None,
    by: str | Sequence[str] | None = None,
    *,
    against: str | None = None,
    bands: Any = None,
    exposure: str | None = None,
) -> Description:
    """Summarise a table: its columns and which could be counts or, given an `outcome`, its spread in each group.

    It prints with a histogram of the outcome, or of the likeliest count, and its `plot` draws one for each group.

    `against` splits the groups by a predictor too, and `plot` then draws the counts along it. Numbers and dates with
    many values are cut into ten bands; `bands` is another number, or a list of edges. `exposure` adds each group's
    rate, and puts rates in that plot.
    """
    table, groups = as_table(data), () if by is None else check_columns("by", by)
    for option, name in {"outcome": outcome, "against": against, "exposure": exposure}.items():
        if name is not None and not isinstance(name, str):
            raise CountfitError(f'{option} must name one column, as in {option}="visits", not a {type(name).__name__}.')
    if outcome is None and (groups or against is not None or exposure is not None):
        raise CountfitError("by, against and exposure are about one outcome, so they need outcome= too.")
    if against in groups:
        raise CountfitError(f"{against!r} is in both by and against. Keep one of the two.")
    if bands is not None and (against is None or isinstance(table.specimen(against), Factor)):
        raise CountfitError("bands cuts the numbers or dates that against names. Name some, or leave bands out.")
    columns = columns_table(table) if outcome is None else None
    if columns is not None and columns["likely_count"].notna().any():
        outcome = columns["column"][columns["likely_count"].idxmin()]
    spread = None if outcome is None else spread_of(table, outcome, groups, against, bands, exposure)
    return description(table.n_rows, columns, spread)
