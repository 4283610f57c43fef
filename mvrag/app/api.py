"""The HTTP API: plain JSON, so that any client will do. docs/serving.md describes it."""

import asyncio
from collections.abc import Iterable
from http import HTTPStatus
from itertools import islice
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from pydantic import BaseModel

from mvrag.app import limits
from mvrag.app.archive import DOWNLOADS, ShownResult
from mvrag.app.jobs import JobState, QueuedJob
from mvrag.app.photos import ShownPhoto
from mvrag.app.studio import JobOrder, MeshOrder, SearchAnswer, SearchOrder, Studio
from mvrag.common import Failed

UPLOAD_PATH = "/api/photos"


class ShownJob(BaseModel):
    id: str
    state: JobState
    ahead: int
    """The jobs that run before it."""
    stage: str
    progress: float
    results: list[ShownResult]
    notes: list[str]
    error: str | None


def api_routes(studio: Studio) -> APIRouter:
    api = APIRouter(prefix="/api")

    def shown(job: QueuedJob) -> ShownJob:
        # The state is read first, so that a job never shows as done without its last result.
        facts = {name: getattr(job, name) for name in ("id", "state", "stage", "progress", "notes", "error")}
        return ShownJob(**facts, ahead=studio.queue.ahead_of(job), results=studio.archive.each(job.results))

    @api.post("/search")
    async def search(order: SearchOrder) -> SearchAnswer:
        return await asyncio.wrap_future(studio.search(order))

    @api.post("/photos", status_code=HTTPStatus.CREATED)
    async def upload_photo(request: Request, name: str = "upload") -> ShownPhoto:
        """The body is the file itself."""
        return await run_in_threadpool(studio.shelf.upload, await request.body(), name)

    @api.get("/photos/{photo_id}", response_class=Response)
    def preview_photo(photo_id: str) -> Response:
        return Response(studio.shelf.preview(photo_id), media_type="image/jpeg")

    @api.post("/jobs", status_code=HTTPStatus.ACCEPTED)
    async def generate(order: JobOrder) -> ShownJob:
        return shown(studio.generate(order))

    @api.get("/jobs/{job_id}")
    async def follow_job(job_id: str, wait: Annotated[float, Query(ge=0, le=limits.WAIT_SECONDS)] = 0) -> ShownJob:
        """Answers when the job ends, or after `wait` seconds."""
        job = studio.queue.get(job_id)
        if wait:
            await asyncio.wait([asyncio.wrap_future(job.ended)], timeout=wait)
        return shown(job)

    @api.delete("/jobs/{job_id}")
    async def cancel_job(job_id: str) -> ShownJob:
        studio.queue.cancel(job := studio.queue.get(job_id))
        return shown(job)

    @api.get("/results")
    def list_results(
        containing: str = "",
        offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
        limit: Annotated[int, Query(ge=1, le=1000)] = 50,
    ) -> list[ShownResult]:
        """Newest first."""
        return list(islice(studio.archive.newest(containing), offset, offset + limit))

    @api.get("/results/{result_id}")
    def show_result(result_id: str) -> ShownResult:
        return studio.archive.shown(result_id)

    @api.post("/results/{result_id}/mesh", status_code=HTTPStatus.ACCEPTED)
    async def add_mesh(result_id: str, order: MeshOrder | None = None) -> ShownJob:
        return shown(studio.add_mesh(result_id, order or MeshOrder()))

    @api.get("/results/{result_id}/{name}", response_class=FileResponse)
    async def download(result_id: str, name: str) -> FileResponse:
        if name not in DOWNLOADS.values():
            return FileResponse(studio.archive.file(result_id, name))
        if not (studio.archive.folder(result_id) / name).exists():
            await asyncio.wrap_future(studio.converted(result_id, name))
        return FileResponse(studio.archive.file(result_id, name), filename=result_id + name.removeprefix("model"))

    return api


def in_words(mistakes: Iterable[Any]) -> str:
    """Pydantic's errors, without the input that they would repeat."""

    def told(mistake: Any) -> str:
        if mistake["type"] in ("json_invalid", "model_attributes_type"):
            return "Send a JSON object, with the header Content-Type: application/json."
        field = ".".join(str(part) for part in mistake["loc"] if part not in ("body", "query"))
        message = mistake["msg"].removeprefix("Value error, ").removesuffix(".")
        return f"{field}: {message}." if field else f"{message}."

    return " ".join(map(told, mistakes))


def refusal(status: HTTPStatus, message: str) -> JSONResponse:
    return JSONResponse({"detail": message}, status)


def error_response(_: Request, error: Exception) -> JSONResponse:
    match error:
        case RequestValidationError():
            return refusal(HTTPStatus.UNPROCESSABLE_CONTENT, in_words(error.errors()))
        case limits.UnknownItem():
            return refusal(HTTPStatus.NOT_FOUND, str(error))
        case limits.QueueFull():
            return refusal(HTTPStatus.TOO_MANY_REQUESTS, str(error))
        case Failed():
            return refusal(HTTPStatus.SERVICE_UNAVAILABLE, str(error))
    return refusal(HTTPStatus.UNPROCESSABLE_CONTENT, str(error))
