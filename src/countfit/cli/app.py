"""The command that starts the browser app."""

import os
import socket
from argparse import Namespace
from contextlib import suppress
from typing import Any

import countfit as cf
from countfit.cli.subcommand import add_command


def register(subparsers: Any) -> None:
    parser = add_command(
        subparsers, app, "countfit app [DATA] [--port N] [--no-browser]", "fit models in the browser, without code"
    )
    parser.add_argument(
        "data", metavar="DATA", nargs="?", help="a file to start with, or one of: " + ", ".join(cf.datasets.names())
    )
    parser.add_argument("--port", type=int, default=0, metavar="N", help="on 127.0.0.1 (default: any that is free)")
    parser.add_argument("--no-browser", action="store_true", help="print the address, and open nothing")


def app(arguments: Namespace) -> str:
    from countfit.app.address import Address

    data = arguments.data and os.path.expanduser(arguments.data)
    if data is not None and not os.path.isfile(data) and data not in cf.datasets.names():
        raise cf.CountfitError(
            f"There is no file or data set {arguments.data!r}. Check the path, or leave it out and pick the file in "
            "the browser."
        )
    with _listen(arguments.port) as listener, suppress(KeyboardInterrupt):
        address = Address(listener.getsockname()[1])
        print(f"countfit is running at {address.url}\nPress Ctrl-C to stop it.", flush=True)
        # A browser that comes before these have loaded waits in the socket's queue.
        from countfit.app.server import serve

        serve(listener, address, data, open_browser=not arguments.no_browser)
    return ""


def _listen(port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise cf.CountfitError(f"--port must be from 0 to 65535, not {port}.")
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise cf.CountfitError(
            f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. Leave --port out to take a free one."
        ) from None
    # Without this, each answer waits 40 ms between its headers and its body.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
