"""What stands before every request. Loopback alone is no fence: any site's page can make a browser call it."""

import json
import re
from http import HTTPStatus

from fastapi import Request, Response
from gradio_client.utils import is_file_obj, traverse
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mvrag.app import limits
from mvrag.app.api import UPLOAD_PATH, refusal

# Any port, since a tunnel may have its own.
_LOCAL_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")
_GRADIO_EVENT = "/gradio_api/queue/join"
# Gradio also has routes that read files, store uploads, fetch addresses and record screens. The page needs none.
_OPEN_PATHS = re.compile(
    r"/|/(api|assets|static|svelte)/.+|/(config|theme\.css|manifest\.json|favicon\.ico)"
    r"|/gradio_api/(queue/(join|data)|heartbeat/\w+|app_id|info)"
)
_HEADERS = {
    # Gradio runs inline scripts and compiles templates.
    "Content-Security-Policy": "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'; frame-ancestors 'self'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class RequestGuard:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        request = Request(scope, receive)
        if refused := _objection(request):
            return await refused(scope, receive, send_with_headers)
        if scope["path"] != _GRADIO_EVENT:
            return await self.app(scope, receive, send_with_headers)
        body = await request.body()
        if not _is_plain_data(body):
            refused = refusal(HTTPStatus.UNPROCESSABLE_CONTENT, f"Send photos to {UPLOAD_PATH}, not their addresses.")
            return await refused(scope, receive, send_with_headers)
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        return await self.app(scope, receive_again, send_with_headers)


def _objection(request: Request) -> Response | None:
    headers, path = request.headers, request.scope["path"]
    host = headers.get("host", "")
    if not _LOCAL_HOST.fullmatch(host):
        return refusal(HTTPStatus.FORBIDDEN, "This server answers only to 127.0.0.1 and localhost.")
    from_elsewhere = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
    follows_link = (request.method, path, headers.get("sec-fetch-dest")) == ("GET", "/", "document")
    if headers.get("origin", f"http://{host}") != f"http://{host}" or (from_elsewhere and not follows_link):
        return refusal(HTTPStatus.FORBIDDEN, "Pages of other sites may not use this server.")
    if not _OPEN_PATHS.fullmatch(path):
        return refusal(HTTPStatus.NOT_FOUND, "There is nothing here. /api/openapi.json lists the API.")
    if "transfer-encoding" in headers:
        return refusal(HTTPStatus.LENGTH_REQUIRED, "Send the body whole, with a Content-Length.")
    limit = limits.UPLOAD_MEGABYTES * 2**20 if path == UPLOAD_PATH else limits.BODY_BYTES
    if int(headers.get("content-length", 0)) > limit:
        return refusal(HTTPStatus.CONTENT_TOO_LARGE, f"This is over the limit of {limit // 2**20} MB.")
    return None


def _is_plain_data(body: bytes) -> bool:
    """Gradio would download any value that is shaped like a file, whatever the input that it is given for."""
    files: list[object] = []
    try:
        traverse(json.loads(body), files.append, is_file_obj)
    except ValueError, RecursionError:
        return False
    return not files
