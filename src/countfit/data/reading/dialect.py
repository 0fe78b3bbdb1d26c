"""A text file's encoding and separator."""

import csv
import io
import math
import re
from collections import Counter
from itertools import islice
from typing import IO

import charset_normalizer

from countfit.data.reading.layout import HEADER_ROWS, filled
from countfit.data.reading.overrides import how_to_say

BLOCK = 1 << 18
ENCODINGS = {"utf_8": "UTF-8", "utf_16": "UTF-16", "cp1252": "Windows-1252"}
# Of equals the first wins: commas also stand in text and in numbers.
_SEPARATORS = "\t;|,"
# As R's `write.table` begins by default.
_SPACED_NAMES = re.compile(r'"[^"\n]*"(?: "[^"\n]*")+\r?\n')


def encoding_of(file: IO[bytes]) -> str:
    # ASCII tells the library nothing, and is all that most large files hold.
    while (block := file.read(BLOCK)) and block.isascii():
        pass
    matches = charset_normalizer.from_bytes(
        block + file.read(), cp_isolation=list(ENCODINGS), threshold=math.inf, preemptive_behaviour=False
    )
    if not matches:
        remedy = f"Name its encoding, as in {how_to_say('encoding', 'cp1250')}"
        raise ValueError(f"it is not text in UTF-8, UTF-16 or Windows-1252. {remedy}")
    # Not `best()`, which ranks by likeness to prose and takes UTF-8 numbers with a true minus sign for cp1252.
    return min((match.encoding for match in matches), key=list(ENCODINGS).index)


def separator_of(start: str) -> str:
    """The sign that gives the most rows one length. `csv.Sniffer` gives up on a short table under a title."""

    def agreement(sep: str) -> float:
        rows = csv.reader(io.StringIO(start, newline=None), delimiter=sep, skipinitialspace=True)
        lengths = Counter(len(row) for row in islice(rows, HEADER_ROWS) if filled(row))
        return max((count / lengths.total() for length, count in lengths.items() if length > 1), default=0)

    if _SPACED_NAMES.match(start):
        return " "
    best = max(_SEPARATORS, key=agreement)
    return best if agreement(best) else ","
