"""The table's columns that the model does not use, in which a check may find what the model lacks."""

from collections.abc import Iterator, Sequence

import numpy as np

from countfit.data.columns import Factor
from countfit.data.parts.partitioned import Partitioned
from countfit.errors import CountfitError
from countfit.numerics.arrays import Array
from countfit.prediction.predict import Target

_MOST = 200


def number_columns(fitted: Target, also: Sequence[str | None] = ()) -> Iterator[tuple[str, Array]]:
    """Those that hold a finite number in each of these rows."""
    selection, used = (
        fitted.rows.selection,
        set(map(fitted.rows.selection.table.find, fitted.result.encoding.formula.used)),
    )
    names = [name for name in selection.table.names if name not in used or name in also][:_MOST]
    selection.table.prepare(names)
    for name in names:
        try:
            column = selection.column(name)
        except CountfitError:
            # A column that the model does not use need not be fit for use.
            continue
        if not isinstance(column, Factor) and column.dtype.kind in "fiu" and np.isfinite(column).all():
            yield name, column.astype(float)


def spare_columns(fitted: Target) -> Sequence[str]:
    """Those that a pool on a cluster must be given, since it cannot fetch them later."""
    table = fitted.rows.selection.table
    return table.number_names[:_MOST] if isinstance(table, Partitioned) else []
