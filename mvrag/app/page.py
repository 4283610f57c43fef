"""The Gradio page. It keeps no state on the server: the photos that are ticked are read from the page itself."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files
from itertools import islice
from typing import Any

import gradio as gr
from fastapi import FastAPI
from jinja2 import Environment, PackageLoader
from pydantic import BaseModel, ValidationError

from mvrag.app import limits
from mvrag.app.api import in_words
from mvrag.app.jobs import QueuedJob
from mvrag.app.studio import JobOrder, MeshOrder, SearchOrder, Studio, random_seed
from mvrag.common import MVRAGError, one_line
from mvrag.common.images import IMAGE_SUFFIXES
from mvrag.reconstruction.builder import POOR_AGREEMENT

EXAMPLES, RESULTS_AT_ONCE, POLL_SECONDS = 6, 24, 0.15
# Gradio hands the page's values to this before an event, and the first is replaced by what the picker shows.
_WITH_PICKER = "async (_, ...others) => [{...readFound(), uploads: await readUploads()}, ...others]"
_parts: Any = (
    Environment(loader=PackageLoader(__package__), autoescape=True, trim_blocks=True, lstrip_blocks=True)
    .get_template("parts.html")
    .make_module({"limits": limits, "suffixes": sorted(IMAGE_SUFFIXES), "poor_agreement": POOR_AGREEMENT})
)


class PickerState(BaseModel):
    searched: str = ""
    """The name for which the photos were found."""
    found: dict[str, bool] = {}
    """Whether each is ticked, by id, in the order shown."""
    uploads: list[str] = []
    """The ticked ones."""


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise MVRAGError(in_words(error.errors())) from error


class StudioPage:
    def __init__(self, studio: Studio) -> None:
        self.studio = studio
        with gr.Blocks(title="mvrag", analytics_enabled=False, fill_width=True) as self.blocks:
            self._lay_out()
            self._connect()

    def _lay_out(self) -> None:
        self.header = _fragment(_parts.header(self.studio.notices))
        self.picked = gr.JSON(visible=False)
        with gr.Row(elem_id="columns"):
            with gr.Column(scale=2, min_width=300):
                with gr.Row(elem_id="naming"):
                    self.name = gr.Textbox(
                        label="Name", placeholder="What to make", max_lines=1, min_width=160, autofocus=True
                    )
                    self.find = gr.Button("Find photos", scale=0, min_width=112)
                with gr.Row(elem_id="examples", visible=bool(names := self.studio.examples()[:EXAMPLES])):
                    self.examples = [gr.Button(name, size="sm", scale=0, min_width=0) for name in names]
                self.found = _fragment(self._found(PickerState()), "found")
                _fragment(_parts.uploads(), "uploads")
                with gr.Row(elem_id="options"):
                    self.count = gr.Dropdown(range(1, limits.SEEDS + 1), value=2, label="Seeds", min_width=90)
                    self.seed = gr.Textbox(label="First seed", placeholder="random", max_lines=1, min_width=90)
                    self.height = gr.Textbox(label="Height in m", placeholder="any", max_lines=1, min_width=90)
                self.mesh = gr.Checkbox(True, label="Make a mesh of each", container=False, elem_id="mesh")
                self.generate = gr.Button("Generate", variant="primary")
            with gr.Column(scale=3, min_width=300):
                self.status = _fragment("", "status")
                self.stage = _fragment(_parts.stage(None), "stage")
                self.filter = gr.Textbox(label="Results", placeholder="Filter by name", max_lines=1, elem_id="filter")
                self.gallery = _fragment("", "gallery")

    def _connect(self) -> None:
        # The work is queued by the studio, so Gradio need not hold anything back.
        quiet: dict[str, Any] = {"api_visibility": "private", "show_progress": "hidden", "concurrency_limit": None}
        picking: dict[str, Any] = {"outputs": self.found, "js": _WITH_PICKER, "trigger_mode": "always_last", **quiet}
        followed, named = [self.status, self.stage, self.gallery], [self.picked, self.name]
        gr.on([self.find.click, self.name.submit], self.on_find, named, **picking)
        for example in self.examples:
            example.click(None, example, self.name, js="name => name").then(self.on_find, named, **picking)
        self.found.expand(self.on_more, self.picked, **picking)
        options = [self.count, self.seed, self.height, self.mesh, self.filter]
        outputs = [self.found, self.generate, *followed]
        self.generate.click(self.on_generate, [*named, *options], outputs, js=_WITH_PICKER, **quiet)
        self.stage.submit(self.on_mesh, [self.height, self.filter], followed, trigger_mode="multiple", **quiet)
        self.gallery.select(self.on_open, None, self.stage, trigger_mode="multiple", **quiet)
        self.gallery.expand(self.on_older, self.filter, self.gallery, **quiet)
        self.filter.input(self._gallery, self.filter, self.gallery, trigger_mode="always_last", **quiet)
        self.blocks.load(self.on_load, None, [self.header, *followed], **quiet)

    async def on_find(self, _: Any, name: str) -> AsyncIterator[str]:
        yield self._found(state := PickerState(), "Searching…")
        try:
            yield self._found(state, await self._search(state, name))
        except MVRAGError as error:
            yield self._found(state, problem=str(error))

    async def on_more(self, picked: Any) -> AsyncIterator[str]:
        yield self._found(state := PickerState.model_validate(picked), "Searching…")
        try:
            yield self._found(state, "There are no more." if await self._search(state, state.searched) else "")
        except MVRAGError as error:
            yield self._found(state, problem=str(error))

    async def on_generate(
        self, picked: Any, name: str, count: int, seed: str, height: str, mesh: bool, containing: str
    ) -> AsyncIterator[dict[Any, Any]]:
        state = PickerState.model_validate(picked)
        try:
            with _explained():
                first = _number(int, seed, "The first seed must be a whole number, such as 7.")
                first = random_seed() if first is None else first
                options = {"seeds": range(first, first + count), "mesh": mesh, "height": _metres(height)}
                if one_line(name) != state.searched:
                    state = PickerState(uploads=state.uploads)
                    yield {self.status: _parts.notice("Searching…")}
                    yield {self.found: self._found(state, await self._search(state, name) if one_line(name) else "")}
                photos = [*state.uploads, *(photo_id for photo_id, ticked in state.found.items() if ticked)]
                if len(photos) > limits.REFERENCES:
                    raise MVRAGError(f"{len(photos)} photos are ticked, and the limit is {limits.REFERENCES}.")
                job = self.studio.generate(JobOrder(prompt=name, photos=photos, **options))
        except MVRAGError as error:
            yield {self.status: _parts.problem(str(error))}
            return
        if not photos:
            job.notes.append("No photo is ticked, so the text alone is used.")
        yield {self.generate: gr.Button(interactive=False)}
        async for changes in self._follow(job, containing):
            yield changes
        yield {self.generate: gr.Button(interactive=True)}

    async def on_mesh(self, height: str, containing: str, event: gr.EventData) -> AsyncIterator[dict[Any, Any]]:
        try:
            with _explained():
                job = self.studio.add_mesh(event.id, MeshOrder(height=_metres(height)))
        except MVRAGError as error:
            yield {self.status: _parts.problem(str(error))}
            return
        async for changes in self._follow(job, containing):
            yield changes

    def on_open(self, event: gr.EventData) -> str:
        try:
            return _parts.stage(self.studio.archive.shown(event.id))
        except MVRAGError as error:
            return _parts.problem(str(error))

    def on_older(self, containing: str, event: gr.EventData) -> str:
        return self._gallery(containing, event.shown + RESULTS_AT_ONCE)

    async def on_load(self) -> AsyncIterator[dict[Any, Any]]:
        """A page that is opened again takes up the job that it left."""
        yield {
            self.header: _parts.header(self.studio.notices),
            self.stage: _parts.stage(await asyncio.to_thread(next, self.studio.archive.newest(), None)),
            self.gallery: await asyncio.to_thread(self._gallery, ""),
        }
        for job in self.studio.queue.unfinished()[-1:]:
            async for changes in self._follow(job, ""):
                yield changes

    async def _search(self, state: PickerState, name: str) -> str:
        """Adds the next best photos, of which only the first lot are ticked. Gives the reason if there are none."""
        with _explained():
            order = SearchOrder(prompt=name, exclude=list(state.found))
        answer = await asyncio.wrap_future(self.studio.search(order))
        state.searched = order.prompt
        state.found |= {photo.id: not order.exclude for photo in answer.photos}
        return answer.why_nothing

    def _found(self, state: PickerState, note: str = "", problem: str = "") -> str:
        photos = []
        for photo_id in state.found:
            with suppress(limits.UnknownItem):
                photos.append(self.studio.shelf.shown(photo_id))
        return _parts.found(state, photos, note, problem)

    def _gallery(self, containing: str, count: int = RESULTS_AT_ONCE) -> str:
        results = list(islice(self.studio.archive.newest(containing), count + 1))
        return _parts.gallery(results[:count], len(results) > count, bool(containing))

    async def _follow(self, job: QueuedJob, containing: str) -> AsyncIterator[dict[Any, Any]]:
        """Sends only what changed, since a viewer that is drawn again loses its angle."""
        sent: dict[Any, str] = {}
        listed, ended = None, False
        while not ended:
            ended = job.ended.done()
            now = {self.status: _parts.status(job, self.studio.queue.ahead_of(job))}
            results = self.studio.archive.each(job.results)
            if results and results != listed:
                now[self.stage] = _parts.stage(results[0])
                now[self.gallery], listed = await asyncio.to_thread(self._gallery, containing), results
            if changes := {part: html for part, html in now.items() if sent.get(part) != html}:
                sent |= changes
                yield changes
            await asyncio.sleep(0 if ended else POLL_SECONDS)


def _number[Number](parse: Callable[[str], Number], typed: str, problem: str) -> Number | None:
    try:
        return parse(typed) if typed.strip() else None
    except ValueError as error:
        raise MVRAGError(problem) from error


def _metres(typed: str) -> float | None:
    return _number(float, typed, "The height must be a number of metres with a decimal point, such as 0.75.")


def _fragment(html: str, name: str | None = None) -> gr.HTML:
    """HTML from parts.html. A named one has its behaviour in templates/NAME.js."""
    script = _template(f"{name}.js") if name else None
    return gr.HTML(html, elem_id=name, js_on_load=script, apply_default_css=False)


def _template(name: str) -> str:
    return files(__package__).joinpath("templates", name).read_text(encoding="utf-8")


def mount_page(app: FastAPI, studio: Studio) -> None:
    # Each of these is stated, since Gradio would otherwise take it from the environment.
    closed: dict[str, Any] = dict.fromkeys(("ssr_mode", "mcp_server", "run_history", "enable_monitoring", "pwa"), False)
    theme = gr.themes.Base(
        primary_hue="indigo", neutral_hue="zinc", font=["system-ui", "sans-serif"], font_mono=["monospace"]
    )
    blocks = StudioPage(studio).blocks
    gr.mount_gradio_app(app, blocks, "/", footer_links=[], theme=theme, css=_template("page.css"), **closed)
