"""The DATA argument that several commands take, and the flags that say how to read it."""

import glob
import os
import sys
from argparse import ArgumentParser, Namespace
from typing import Any

import countfit as cf

_OVERRIDES = ("sheet", "sep", "decimal", "encoding", "header", "missing", "dates", "totals")


def add_data_argument(parser: ArgumentParser) -> None:
    parser.add_argument(
        "data",
        metavar="DATA",
        help="a CSV, Excel, Parquet, Arrow, Stata or SPSS file, a folder or quoted pattern of them, - for standard "
        "input, or one of: " + ", ".join(cf.datasets.names()),
    )
    flag = parser.add_argument_group("reading DATA (detected unless given)").add_argument
    flag("--sheet", metavar="NAME", help="the sheet of a workbook, by name or by number from 1")
    flag("--sep", metavar="SIGN", help='between the columns, such as ";" or tab')
    flag("--decimal", metavar="MARK", help='"." or ","')
    flag("--encoding", metavar="NAME", help="such as utf-8 or cp1250")
    flag("--header", type=int, metavar="ROW", help="the row that holds the names, counted from 1")
    flag("--missing", action="append", metavar="TEXT", help="also means missing, in any column. May be repeated")
    flag("--dates", metavar="ORDER", help="dmy or mdy, for dates such as 01/02/2024")
    flag("--totals", metavar="ACTION", help="keep or drop rows that are labelled as totals")


def read_data(arguments: Namespace) -> Any:
    """What to give `cf.fit` as its data. A file of that name comes before a bundled data set."""
    # These load pandas, which `--help` must not wait for.
    from countfit.data.frames import PandasTable
    from countfit.data.parts.files import table_at
    from countfit.data.reading.overrides import make_overrides
    from countfit.data.reading.table import FileTable
    from countfit.data.table import Origin

    source = arguments.data
    overrides = make_overrides(**{name: getattr(arguments, name) for name in _OVERRIDES})
    if source == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise cf.CountfitError("DATA is -, but nothing is piped in. Send a file: countfit fit - ... < data.csv")
        return FileTable(sys.stdin.buffer, overrides)
    is_path = os.path.splitext(source)[1] or os.path.dirname(source) or glob.has_magic(source)
    if is_path or os.path.isfile(source) or (os.path.isdir(source) and source not in cf.datasets.names()):
        return table_at(source, overrides)
    try:
        bundled = cf.datasets.load(source)
    except cf.CountfitError as error:
        raise cf.CountfitError(str(error).replace("no data set", "no file or data set", 1)) from None
    overrides.allow_only((), f"the bundled data set {source!r}")
    table = PandasTable(bundled)
    table.origin = Origin(source, is_bundled=True)
    return table
