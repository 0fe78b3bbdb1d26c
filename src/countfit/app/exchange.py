"""Requests read within their limits, and answers and refusals as JSON."""

import io
import json
import traceback
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

import countfit as cf
from countfit.app.wording import for_the_page

MAX_UPLOAD_BYTES = 500_000_000
MAX_JSON_BYTES = 2_000_000


class Refusal(cf.CountfitError):
    """`field` names the control beside which the message belongs."""

    def __init__(self, message: str, field: str | None = None, status: int = 400) -> None:
        super().__init__(message)
        self.field, self.status = field, status


async def body_of(request: Request, limit: int) -> bytes:
    """In memory alone. A multipart form would be spooled to a temporary file."""
    too_large = Refusal(f"That is larger than the limit of {limit / 1e6:,.0f} MB.", status=413)
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    content = io.BytesIO()
    async for piece in request.stream():
        if content.tell() + len(piece) > limit:
            raise too_large
        content.write(piece)
    return content.getvalue()


async def json_of(request: Request, **kinds: type) -> dict[str, Any]:
    """An object that has at least these members."""
    content = await body_of(request, MAX_JSON_BYTES)
    try:
        given = json.loads(content, parse_constant=int)
    except (ValueError, RecursionError):
        given = None
    if not isinstance(given, dict) or not all(isinstance(given.get(name), kind) for name, kind in kinds.items()):
        raise Refusal(f"The request must be a JSON object{' with ' * bool(kinds)}{', '.join(kinds)}.")
    return given


def route(method: str, path: str, handler: Callable[[Request], Awaitable[Mapping[str, Any] | Response]]) -> Route:
    async def endpoint(request: Request) -> Response:
        try:
            answer = await handler(request)
            return answer if isinstance(answer, Response) else _as_json(answer, 200)
        except Exception as error:
            refusal = _as_refusal(error)
            return _as_json({"error": for_the_page(str(refusal)), "field": refusal.field}, refusal.status)

    return Route(path, endpoint, methods=[method])


def _as_refusal(error: Exception) -> Refusal:
    if isinstance(error, cf.CountfitError):
        return error if isinstance(error, Refusal) else Refusal(str(error))
    if isinstance(error, InterruptedError | ClientDisconnect):
        return Refusal("Stopped. Nothing has changed.", status=409)
    if isinstance(error, MemoryError):
        return Refusal("This computer has too little memory for that. Remove models, or use fewer rows.", status=507)
    traceback.print_exception(error)
    return Refusal("countfit met a fault of its own, and the terminal has the details. Your work is kept.", status=500)


def _as_json(answer: Mapping[str, Any], status: int) -> Response:
    return Response(json.dumps(answer, allow_nan=False), status, media_type="application/json")
