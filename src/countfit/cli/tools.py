"""The commands for rates, events and places."""

from typing import Any


def register(subparsers: Any) -> None:
    pass
