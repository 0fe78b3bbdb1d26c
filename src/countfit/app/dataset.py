"""What the user opened, the table that came of it, and the code that makes the same table."""

import io
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import pandas as pd

import countfit as cf

MAX_COLUMNS = 2_000


@dataclass(frozen=True, eq=False)
class Source:
    """An upload, a path from the command line or, with neither, a bundled example."""

    name: str
    content: bytes | None = None
    path: str | None = None
    number: int = field(default_factory=count(1).__next__)

    @classmethod
    def named(cls, data: str) -> "Source":
        return cls(os.path.basename(data), path=os.path.abspath(data)) if os.path.isfile(data) else cls(data)

    @property
    def is_example(self) -> bool:
        return self.content is None and self.path is None

    def read(self, overrides: Mapping[str, Any]) -> pd.DataFrame:
        if self.is_example:
            if overrides:
                raise cf.CountfitError("An example has no reading options.")
            return cf.datasets.load(self.name)
        if self.content is None:
            return cf.read(self.path, **overrides)
        file = io.BytesIO(self.content)
        file.name = self.name
        return cf.read(file, **overrides)

    def code(self, overrides: Mapping[str, Any]) -> str:
        arguments = [literal(self.name), *(f"{name}={literal(value)}" for name, value in overrides.items())]
        return f"cf.{'datasets.load' if self.is_example else 'read'}({', '.join(arguments)})"


@dataclass(frozen=True)
class Conversion:
    """One column in another type."""

    kind: str
    values: "pd.Series[Any]"
    # An expression for the values, in terms of `data`.
    code: str
    note: str = ""


@dataclass(frozen=True, eq=False)
class Dataset:
    """It never changes, so a model's code describes the table that the model saw."""

    source: Source
    overrides: Mapping[str, Any]
    as_read: pd.DataFrame
    conversions: Mapping[str, Conversion] = field(default_factory=dict)

    @classmethod
    def of(cls, source: Source, overrides: Mapping[str, Any]) -> "Dataset":
        table = source.read(overrides)
        if table.empty:
            raise cf.CountfitError(f"{source.name} has no rows of data below its names.")
        if len(table.columns) > MAX_COLUMNS:
            raise cf.CountfitError(
                f"{source.name} has {len(table.columns):,} columns, and the app shows at most {MAX_COLUMNS:,}. "
                "Save the ones you need as a new file."
            )
        return cls(source, overrides, table)

    @property
    def decisions(self) -> dict[str, Any]:
        return self.as_read.attrs.get("countfit", {})

    @property
    def table(self) -> pd.DataFrame:
        """To fit: with the reader's record, from which a fit reports how the file was read."""
        table = self.cells
        table.attrs = self.as_read.attrs
        return table

    @property
    def cells(self) -> pd.DataFrame:
        """Without that record, which pandas would copy whole along with every column."""
        table = self.as_read.copy(deep=False)
        table.attrs = {}
        for name, conversion in self.conversions.items():
            table[name] = conversion.values
        # Messages and plots name a row by its label, and people count from 1.
        table.index = pd.RangeIndex(1, len(table) + 1)
        return table

    @property
    def code(self) -> str:
        lines = [] if self.source.is_example else ["# Run this in the folder that holds the file."]
        lines.append(f"data = {self.source.code(self.overrides)}")
        lines += [f"data[{literal(name)}] = {conversion.code}" for name, conversion in self.conversions.items()]
        return "\n".join(lines)


def literal(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    is_plain = isinstance(value, str) and value.isprintable() and not set(value) & set('"\\')
    return f'"{value}"' if is_plain else repr(value)
