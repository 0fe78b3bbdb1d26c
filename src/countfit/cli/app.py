"""The command that starts the browser app."""

from typing import Any


def register(subparsers: Any) -> None:
    pass
