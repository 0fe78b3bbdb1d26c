"""The DATA argument that several commands take."""

import os
from argparse import ArgumentParser, Namespace
from typing import Any

import countfit as cf


def add_data_argument(parser: ArgumentParser) -> None:
    parser.add_argument(
        "data", metavar="DATA", help=f"a CSV or Parquet file, or one of: {', '.join(cf.datasets.names())}"
    )


def read_data(arguments: Namespace) -> Any:
    """What to give `cf.fit` as its data. A file of that name comes before a bundled data set."""
    source = arguments.data
    if os.path.isfile(source) or os.path.splitext(source)[1] or os.path.dirname(source):
        return source
    try:
        return cf.datasets.load(source)
    except cf.CountfitError as error:
        raise cf.CountfitError(str(error).replace("no data set", "no file or data set", 1)) from None
