"""The server, from its start to Ctrl-C."""

import mimetypes
import socket
import threading
import warnings
import webbrowser
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles

import countfit as cf
from countfit.app import plots
from countfit.app.address import Address
from countfit.app.dataset import Source
from countfit.app.guard import Guard
from countfit.app.routes import ROUTES
from countfit.app.workspace import Workspace


class _Server(uvicorn.Server):
    def __init__(self, address: Address, data: str | None) -> None:
        self._workspace, self._data = Workspace(), data
        page = StaticFiles(directory=Path(__file__).with_name("static"), html=True)
        app = Starlette(routes=[Mount(f"/{address.token}", routes=[Mount("/api", routes=ROUTES), Mount("/", page)])])
        app.state.workspace = self._workspace
        super().__init__(
            uvicorn.Config(
                Guard(app, address),
                # An access log would hold the token and the names of files and columns.
                access_log=False,
                log_level="error",
                lifespan="off",
                ws="none",
                proxy_headers=False,
                server_header=False,
                timeout_graceful_shutdown=2,
            )
        )

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        if self._data is not None:
            self._workspace.read(Source.named(self._data), {})
        self._workspace.jobs.start(_warm_up)
        await super().startup(sockets)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._workspace.jobs.stop_all()
        await super().shutdown(sockets)


def serve(listener: socket.socket, address: Address, data: str | None, *, open_browser: bool) -> None:
    # The page lists every finding, and the browser's own fonts draw the text of the plots.
    warnings.simplefilter("ignore", cf.CountfitWarning)
    warnings.filterwarnings("ignore", "Glyph .* missing from font")
    # The registry of Windows may call these plain text, which a browser refuses to run.
    mimetypes.add_type("text/javascript", ".js")
    mimetypes.add_type("text/css", ".css")
    # Loaded here, since threads that import the same modules at once can find them half made.
    for name in ("fit", "read", "describe"):
        getattr(cf, name)
    if open_browser:
        threading.Thread(target=webbrowser.open, args=[address.single_use_url], daemon=True).start()
    _Server(address, data).run([listener])


def _warm_up() -> None:
    """Load what the first results need while the user is still choosing."""
    fit = cf.fit("breaks ~ wool", cf.datasets.load("warpbreaks"))
    plots.drawn(fit, "coefficients", {}, is_narrow=False)
