"""Who may talk to the server, and what a browser may do with its answers."""

from secrets import compare_digest

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from countfit.app.address import Address

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    def __init__(self, app: ASGIApp, address: Address) -> None:
        self._app, self._address = app, address
        self._has_ticket = True

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await (self._intercept(scope) or self._app)(scope, receive, send_with_headers)

    def _intercept(self, scope: Scope) -> Response | None:
        headers, address = Headers(scope=scope), self._address
        host = headers.get("host")
        if host not in address.hosts:
            return PlainTextResponse("countfit answers only at 127.0.0.1 and localhost.", 403)
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return PlainTextResponse("countfit does not answer other sites.", 403)
        given = scope["path"].removeprefix("/").partition("/")[0].encode()
        if compare_digest(given, address.token.encode()):
            return None
        if self._has_ticket and compare_digest(given, address.ticket.encode()):
            self._has_ticket = False
            return RedirectResponse(address.url)
        return PlainTextResponse("Open the whole address that `countfit app` printed. It changes at each start.", 403)
