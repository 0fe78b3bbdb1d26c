"""The form that every command takes."""

from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable
from typing import Any


def add_command(
    subparsers: Any, run: Callable[[Namespace], str], usage: str, summary: str, epilog: str = ""
) -> ArgumentParser:
    """The command is named after `run`, which returns the text to print."""
    parser = subparsers.add_parser(
        run.__name__.replace("_", "-"),
        help=summary,
        usage=usage,
        description=f"{summary[0].upper()}{summary[1:]}.",
        epilog=epilog,
        formatter_class=RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.set_defaults(run=run)
    return parser
