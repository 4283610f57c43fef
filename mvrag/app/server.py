"""The page and the API as one server on loopback."""

import socket
import threading
import time

import uvicorn
from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError

from mvrag.app.api import api_routes, error_response
from mvrag.app.guard import RequestGuard
from mvrag.app.page import mount_page
from mvrag.app.studio import Studio
from mvrag.common import MVRAGError
from mvrag.common.layout import VERSION


def web_app(studio: Studio) -> FastAPI:
    # FastAPI's own documentation pages come from a CDN.
    app = FastAPI(title="mvrag", version=VERSION, openapi_url="/api/openapi.json", docs_url=None, redoc_url=None)
    app.include_router(api_routes(studio))
    for kind in (MVRAGError, RequestValidationError):
        app.add_exception_handler(kind, error_response)
    app.add_middleware(RequestGuard)
    mount_page(app, studio)
    return app


def start_answering(studio: Studio, listener: socket.socket) -> None:
    """On a thread of its own, which leaves the caller's for the work, where Ctrl-C can reach it.

    It ends with the process: it holds nothing that could be lost, and an open page would never let go of it.
    """
    config = uvicorn.Config(web_app(studio), log_level="error", ws="none", proxy_headers=False)
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    while not server.started:
        if not thread.is_alive():
            raise MVRAGError("The server did not start. See the messages above.")
        time.sleep(0.02)
