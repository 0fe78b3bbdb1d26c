"""The command line: a thin client of the public API."""

import os
import sys
import warnings
from collections.abc import Sequence

import countfit as cf
from countfit.cli.parser import build_parser


def main(argv: Sequence[str] | None = None) -> int:
    """Exit with 0 on success and 2 on bad input."""
    parser = build_parser()
    arguments = parser.parse_args(argv)
    if arguments.command is None:
        parser.print_help()
        return 0
    try:
        with warnings.catch_warnings():
            # The output lists every finding already.
            warnings.simplefilter("ignore", cf.CountfitWarning)
            output = arguments.run(arguments)
        encoding = sys.stdout.encoding or "utf-8"
        print(output.encode(encoding, "backslashreplace").decode(encoding), end="\n" if output else "", flush=True)
    except cf.CountfitError as error:
        print(f"countfit: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # Python would otherwise complain again when it flushes on the way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    return 0
