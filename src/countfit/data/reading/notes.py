"""What was decided in reading a file, as plain data that can travel with a DataFrame."""

from collections.abc import Iterable
from typing import Literal, TypedDict

from countfit.findings import Finding

# The key in `DataFrame.attrs`. Pandas writes attrs to Parquet as JSON, so they hold no objects of our own.
ATTRIBUTE = "countfit"


class Note(TypedDict):
    severity: Literal["note", "warning"]
    message: str
    # None for a note on the whole file.
    column: str | None
    # The level that the note is about, if any. Once that has been mended, the note lapses.
    level: str | None


def note(message: str, column: str | None = None, *, warn: bool = False, level: str | None = None) -> Note:
    return Note(severity="warning" if warn else "note", message=message, column=column, level=level)


def as_findings(notes: Iterable[Note]) -> list[Finding]:
    return [Finding("file_read", each["severity"], each["message"]) for each in notes]


def quoted(cell: object) -> str:
    """A cell in a message: short, and with control characters escaped."""
    text = str(cell)
    return repr(text if len(text) <= 40 else text[:37] + "...")
