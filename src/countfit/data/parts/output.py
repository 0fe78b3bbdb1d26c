"""Parts whose types may differ, written as one Parquet file."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import IO, Any

import pandas as pd
import pyarrow
import pyarrow.parquet

from countfit.errors import CountfitError


class ParquetOutput:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._types: dict[str, Any] = {}
        # Columns without a value so far, whose type is no more than a guess.
        self._blank: set[str] = set()

    @staticmethod
    def part(frame: pd.DataFrame) -> Any:
        return pyarrow.Table.from_pandas(frame, preserve_index=False)

    def write(self, parts: Callable[[], Iterator[Any]]) -> None:
        """A file has one schema, so it is begun again if a later part needs a wider one."""
        while not self._written(parts()):
            self._file.seek(0)
            self._file.truncate()

    def _written(self, parts: Iterator[Any]) -> bool:
        first = next(parts)
        with pyarrow.parquet.ParquetWriter(self._file, schema := self._widened(first)) as writer:
            for part in chain([first], parts):
                if self._widened(part) != schema:
                    return False
                writer.write_table(pyarrow.table([_cast(part[each.name], each) for each in schema], schema=schema))
        return True

    def _widened(self, part: Any) -> Any:
        for name, column in zip(part.column_names, part.columns, strict=True):
            # Each part has its own categories.
            kind = column.type.value_type if pyarrow.types.is_dictionary(column.type) else column.type
            if column.null_count == len(column):
                if name not in self._types:
                    self._types[name] = kind
                    self._blank.add(name)
            elif name in self._blank or name not in self._types:
                self._types[name] = kind
                self._blank.discard(name)
            elif kind != self._types[name]:
                both = [pyarrow.schema({name: each}) for each in (self._types[name], kind)]
                try:
                    self._types[name] = pyarrow.unify_schemas(both, promote_options="permissive").types[0]
                except pyarrow.ArrowException:
                    raise _two_types(name, self._types[name], kind) from None
        return pyarrow.schema(self._types)


def _cast(column: Any, field: Any) -> Any:
    try:
        return pyarrow.nulls(len(column), field.type) if column.null_count == len(column) else column.cast(field.type)
    except pyarrow.ArrowException:
        raise _two_types(field.name, column.type, field.type) from None


def _two_types(name: str, one: Any, other: Any) -> CountfitError:
    return CountfitError(
        f"Column {name!r} is stored as {one} in some rows and as {other} in others, and Parquet allows it one type. "
        "Write a .csv file instead."
    )
