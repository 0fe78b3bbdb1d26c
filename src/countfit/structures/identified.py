"""Refusals of random effects whose variances no counts could reveal."""

from itertools import combinations

import numpy as np

from countfit.design.encoding import Grouping
from countfit.design.groups import combined
from countfit.design.rows import Rows
from countfit.errors import CountfitError, listed
from countfit.numerics.arrays import Array


def check_groupings(groupings: tuple[Grouping, ...], rows: Rows) -> None:
    plain = [(each, codes) for each, codes in zip(groupings, rows.groups, strict=True) if each.neighbours is None]
    for (one, ours), (other, theirs) in combinations(plain, 2):
        is_alike = len(one) == len(other) and set(one.layout.names) & set(other.layout.names)
        if is_alike and combined([ours.astype(np.intp), theirs]).max() < len(one):
            raise CountfitError(
                f"{one.grouped.name} and {other.grouped.name} put the fitted rows into the same {len(one):,} groups, "
                "so their variances cannot be told apart. Keep one of the two."
            )
    is_binary = rows.trials is not None and np.max(rows.trials) <= 1 and rows.mean_weight <= 1
    for grouping, _ in plain:
        name = grouping.grouped.name
        if is_binary and len(grouping) == len(rows):
            raise CountfitError(
                f"Each group of {name} has a single yes or no, which cannot show how groups differ. Leave its random "
                "effect out."
            )
        for term, columns in grouping.layout.terms.items():
            if len(columns) > 1 and term in grouping.grouped.apart:
                raise CountfitError(
                    f"|| keeps terms apart, but {':'.join(term)} makes {len(columns)} columns. For a category, write "
                    f"(1 | {name}) + (1 | {name}:{term[0]}); or let the columns correlate, with a single bar."
                )


def check_slopes(grouping: Grouping, columns: Array, codes: Array) -> None:
    """Each variance and covariance adds a pattern to the rows' covariance. None may be a mix of the others."""
    width = len(columns)
    if width == 1:
        return
    within = np.array([np.bincount(codes, left * right) for left in columns for right in columns])
    products = (within @ within.T).reshape((width,) * 4)
    i, j = np.array([(i, j) for block in grouping.blocks for i in block for j in block if j <= i]).T
    gram = products[i[:, None], i, j[:, None], j] + products[i[:, None], j, j[:, None], i]
    if np.linalg.eigvalsh(gram)[0] < 1e-13 * gram.max():
        name, slopes = grouping.grouped.name, listed([":".join(term) for term in grouping.layout.terms])
        raise CountfitError(
            f"The variances of the random effects of {name} cannot be told apart: the slopes of {slopes} repeat the "
            f"intercept or each other, or do not vary within a group. Drop one, as in (1 | {name})."
        )
