"""From any table to the rows of a fit: in memory where that is possible, and else as a stream."""

from countfit.data.parts.partitioned import Partitioned, Work
from countfit.data.table import Table
from countfit.design.encode import FittedData, encode_again, encode_for_fit, filter_columns
from countfit.design.encoding import Encoding
from countfit.design.model_formula import ModelFormula, read_formula
from countfit.design.selection import Dropped, filter_rows
from countfit.design.spec import ModelSpec
from countfit.design.survey import encode_streamed
from countfit.families.base import Family

_BY_CLUSTER = "Clustered errors, with cluster= and no cov, can be streamed. "
_UNSTREAMED_ERRORS = {
    "bootstrap": 'cov="HC3" and cluster= can be streamed. ',
    "jackknife": _BY_CLUSTER,
    "conley": _BY_CLUSTER,
}


def rows_for_fit(spec: ModelSpec, family: Family, table: Table) -> tuple[Encoding, FittedData, Dropped]:
    if isinstance(table, Partitioned):
        formula = read_formula(spec, family, table)
        if (held := _held(spec, formula, table)) is None:
            return encode_streamed(spec, formula, family, table)
        table = held
    return encode_for_fit(spec, family, table)


def rows_again(spec: ModelSpec, encoding: Encoding, family: Family, table: Table, *, hold: bool = True) -> FittedData:
    """The rows of an earlier fit, under its levels and knots."""
    if isinstance(table, Partitioned):
        if not hold or (held := _held(spec, encoding.formula, table)) is None:
            return encode_streamed(spec, encoding.formula, family, table, encoding)[1]
        table = held
    return encode_again(spec, encoding, family, table)


def _held(spec: ModelSpec, formula: ModelFormula, table: Partitioned) -> Table | None:
    columns = list(dict.fromkeys([*map(table.require, formula.used), *filter_columns(spec.where, table)]))
    pick = None if spec.where is None else lambda part: filter_rows(part, spec.where, fitting=False).positions
    if (held := table.held(columns, Work(spec.threads, spec.progress), pick)) is not None:
        return held
    if formula.groups:
        what = "absorb=" if formula.absorbs else "A random effect"
        raise table.needs_rows(what, "A category of up to 5,000 levels, and cluster=, can be streamed. ")
    if spec.cov in _UNSTREAMED_ERRORS:
        raise table.needs_rows(f'cov="{spec.cov}"', _UNSTREAMED_ERRORS[spec.cov])
    return None
