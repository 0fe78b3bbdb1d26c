"""What the user says about a file, in place of what would be detected."""

from collections.abc import Collection
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any

from countfit.data.columns import level_name
from countfit.errors import CountfitError, listed, suggest

_SEPARATOR_WORDS = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "bar": "|", "space": " "}
_CHOICES = {"decimal": (".", ","), "dates": ("dmy", "mdy"), "totals": ("drop", "keep")}


@dataclass(frozen=True)
class Overrides:
    sheet: str | int | None = None
    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: int | None = None
    missing: tuple[str, ...] | None = None
    dates: str | None = None
    totals: str | None = None

    def allow_only(self, applicable: Collection[str], what: str) -> None:
        idle = [name for name, value in vars(self).items() if value is not None and name not in applicable]
        if idle:
            raise CountfitError(f"{listed(idle)} cannot apply to {what}. Leave {'them' if idle[1:] else 'it'} out.")


def make_overrides(**given: Any) -> Overrides:
    known = [field.name for field in fields(Overrides)]
    for name in given.keys() - known:
        raise CountfitError(f"There is no option {name!r} for reading. {suggest(name, known, 'options')}")
    return Overrides(**{name: _checked(name, value) for name, value in given.items() if value is not None})


def how_to_say(option: str, value: str | int) -> str:
    """An override as it is written in Python and on the command line, for a message."""
    shown = f'"{value}"' if isinstance(value, str) else value
    return f"{option}={shown} in cf.read (--{option} {shown})"


def separator_name(sep: str) -> str:
    return next((f"{word}s" for word, mark in _SEPARATOR_WORDS.items() if mark == sep), repr(sep))


def _checked(name: str, value: Any) -> Any:
    is_text = isinstance(value, str)
    is_count = isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= 1
    if name in _CHOICES:
        if is_text and value in _CHOICES[name]:
            return value
        wanted = " or ".join(map(repr, _CHOICES[name]))
    elif name == "sep":
        mark = _SEPARATOR_WORDS.get(value, value) if is_text else ""
        if len(mark) == 1 and mark.isascii() and not mark.isalnum() and mark not in '"\r\n\0':
            return mark
        wanted = "one sign, such as ';', or 'tab'"
    elif name == "missing":
        marks = list(value) if isinstance(value, list | tuple | set) else [value]
        if all(isinstance(mark, str | Real) for mark in marks):
            return tuple(level_name(mark).strip() for mark in marks)
        wanted = "a list of texts or numbers, such as ['unknown', -99]"
    elif is_count and name != "encoding":
        return int(value)
    elif is_text and name != "header":
        return value
    else:
        wanted = {
            "header": "the number of the row that holds the names, counted from 1",
            "sheet": "the name of a sheet, or its number counted from 1",
            "encoding": "a name such as 'utf-8' or 'cp1252'",
        }[name]
    raise CountfitError(f"{name} must be {wanted}, not {value!r}.")
