"""When two spellings mean the same column, or look like the same level."""

import unicodedata
from collections.abc import Iterable

# In a formula these have a value of their own, which a column called PI must not take over by its case.
CONSTANT_NAMES = frozenset({"TRUE", "True", "FALSE", "False", "pi", "Inf"})

_INVISIBLE = dict.fromkeys(map(ord, "\0\u200b\u200e\u200f\u2060\ufeff"))


def trimmed(text: str) -> str:
    """Without padding, and with each accent in one form: differences that nobody can see."""
    return unicodedata.normalize("NFC", text.translate(_INVISIBLE)).strip()


def folded(text: str) -> str:
    """The same for all texts that differ only in case, spacing or the width of their letters."""
    return " ".join(unicodedata.normalize("NFKC", trimmed(text)).casefold().split())


def lookalikes(levels: Iterable[object]) -> list[list[str]]:
    """Groups of levels that are probably one, typed in several ways."""
    groups: dict[str, list[str]] = {}
    for level in levels:
        if isinstance(level, str):
            groups.setdefault(folded(level).removesuffix("."), []).append(level)
    return [group for key, group in groups.items() if key and len(group) > 1]
