"""What the page and the API can ask for. Its public methods may be called from any thread."""

import logging
import secrets
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from mvrag.app import limits
from mvrag.app.archive import MESH, ResultArchive
from mvrag.app.jobs import JobQueue, QueuedJob
from mvrag.app.photos import PhotoShelf, ShownPhoto
from mvrag.common import MVRAGError, Rejected, one_line
from mvrag.config import Config
from mvrag.generation.results import RecordedGeneration, ResultMaker
from mvrag.generation.serving import open_photos, served_model
from mvrag.retrieval.library import FoundPhotos, find_references
from mvrag.sources.photos.files import photo_path
from mvrag.store import Photo, Workspace

UNNAMED = "an object"
NOTHING_GIVEN = "Type the name of an object, or add photos of it."
Prompt = Annotated[str, Field(max_length=limits.PROMPT_LENGTH), AfterValidator(one_line)]


class MeshOrder(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    height: float | None = Field(None, ge=0.001, le=10_000)
    """In metres."""


class JobOrder(MeshOrder):
    prompt: Prompt = ""
    photos: list[str] | None = Field(None, max_length=limits.REFERENCES)
    """Ids, from a search or an upload. Without the list, they are retrieved."""
    seeds: list[Annotated[int, Field(ge=0, lt=2**63)]] = Field(
        default_factory=lambda: [random_seed()], min_length=1, max_length=limits.SEEDS
    )
    mesh: bool = False
    alpha: float | None = Field(None, ge=0, le=1)
    """The weight of the text. By default it is measured."""

    @model_validator(mode="after")
    def _has_a_subject(self) -> Self:
        if not (self.prompt or self.photos):
            raise ValueError(NOTHING_GIVEN)
        return self


class SearchOrder(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    prompt: Prompt
    exclude: list[str] = []
    """The ids of photos to pass over, which gives the next best."""


class SearchAnswer(BaseModel):
    photos: list[ShownPhoto]
    why_nothing: str


def random_seed() -> int:
    """Short enough to read out."""
    return secrets.randbelow(10**6)


class Studio:
    def __init__(
        self,
        config: Config,
        photos: Path | None,
        workspace: Workspace | None,
        model: str | None,
        *,
        fast: bool,
        out: Path,
        uploads: Path,
    ) -> None:
        """Loads the index and the model. The calling thread must be the one that goes on to `queue.run`."""
        self.queue, self.shelf, self.archive = JobQueue(), PhotoShelf(uploads), ResultArchive(out)
        self._config, self._workspace, self._model, self._fast = config, workspace, model, fast
        self._open_photos, self._maker = partial(open_photos, photos, workspace, config), ResultMaker()
        self._index, self._sources = self._index_version(), self._open_photos()
        self._loaded = ""
        self.notices: list[str] = []
        """What to know of the model, such as that it is toy-sized."""
        self._load(self._generation(UNNAMED, [], 0))
        self._maker.builder(config.reconstruction)

    def search(self, order: SearchOrder) -> Future[SearchAnswer]:
        if not order.prompt:
            raise MVRAGError(NOTHING_GIVEN)
        excluded = [Path(photo_path(Path(), self.shelf.get(photo_id))) for photo_id in order.exclude]

        def answer() -> SearchAnswer:
            photos, why_nothing = self._find(order.prompt, excluded)
            return SearchAnswer(photos=list(map(self.shelf.add, photos)), why_nothing=why_nothing)

        return self.queue.errand(answer)

    def generate(self, order: JobOrder) -> QueuedJob:
        photos = None if order.photos is None else list(map(self.shelf.get, order.photos))
        return self.queue.submit(partial(self._generate, order, photos))

    def add_mesh(self, result_id: str, order: MeshOrder) -> QueuedJob:
        folder = self.archive.folder(result_id)

        def work(job: QueuedJob) -> Iterator[None]:
            job.results.append(result_id)
            yield from self._meshes(job, [folder], order, 0)

        return self.queue.submit(work)

    def converted(self, result_id: str, name: str) -> Future[None]:
        glb, title = self.archive.file(result_id, MESH), self.archive.shown(result_id).prompt

        def write() -> None:
            from mvrag.app.conversion import convert

            if not glb.with_name(name).exists():
                convert(glb, glb.with_name(name), title)

        return self.queue.errand(write)

    def examples(self) -> list[str]:
        """Names that the work folder's model was not trained on."""
        if not (self._workspace and self._workspace.header("benchmark")):
            return []
        cases = [case.facts for case in self._workspace.read_manifest("benchmark").items]
        return [case["caption"] for case in cases if case["split"] == "unseen" and case.get("pool") is None]

    def _index_version(self) -> object:
        """A run may replace the work folder's index meanwhile, and `mvrag gc` then deletes the old one."""
        manifest = self._workspace and self._workspace.manifest_path("bm25_index")
        return manifest and manifest.exists() and manifest.stat().st_mtime_ns

    def _find(self, prompt: str, excluded: Sequence[Path] = ()) -> FoundPhotos:
        if (index := self._index_version()) != self._index:
            outdated, self._sources, self._index = self._sources[0], self._open_photos(), index
            if outdated:
                outdated.retriever.close()
        library, web = self._sources
        if not (library or web):
            return FoundPhotos([], "There is nothing to search: the server has no --photos, --workdir or --web.")
        return find_references(prompt, library, excluded=excluded, web=web)

    def _generation(self, prompt: str, photos: list[Photo], seed: int) -> RecordedGeneration:
        served = served_model(self._workspace, self._model).model_dump()
        sampling = self._config.generation
        return RecordedGeneration(
            prompt=prompt, references=photos, seed=seed, sampling=sampling, fast=self._fast, **served
        )

    def _load(self, like: RecordedGeneration) -> None:
        notices: list[str] = []
        with _warnings_into(notices):
            self._with_room(lambda: self._maker.load(like))
        if like.model != self._loaded:
            self.notices, self._loaded = notices, like.model

    def _generate(self, order: JobOrder, photos: list[Photo] | None, job: QueuedJob) -> Iterator[None]:
        if photos is None:
            job.report("Finding photos", 0)
            photos, why_nothing = self._find(order.prompt)
            if not photos:
                job.notes.append(f"{why_nothing} The text alone was used.")
        near = dict.fromkeys(photo["near"] for photo in photos if photo.get("near"))
        job.notes += [f"The match is only near: {note}." for note in near]
        wanted = self._generation(order.prompt or UNNAMED, photos, 0)
        if order.alpha is not None:
            wanted = wanted.changed(sampling=wanted.sampling.changed(alpha=order.alpha))
        job.report("Loading the model", 0)
        self._load(wanted)
        share, count, folders = 0.5 if order.mesh else 1.0, len(order.seeds), []
        for number, seed in enumerate(order.seeds):

            def on_step(done: int, total: int, number: int = number) -> None:
                job.report(f"Views {number + 1} of {count}", share * (number + done / total) / count)

            on_step(0, 1)
            batch = [wanted.changed(seed=seed)]
            folders += self._with_room(lambda batch=batch: self._maker.views(batch, self.archive.root, on_step))
            job.results.append(folders[-1].name)
            yield
        if order.mesh:
            yield from self._meshes(job, folders, order, share)

    def _meshes(self, job: QueuedJob, folders: list[Path], order: MeshOrder, start: float) -> Iterator[None]:
        settings, problems = self._config.reconstruction, []
        settings = settings.changed(height=order.height or settings.height)
        for number, folder in enumerate(folders):
            job.report(f"Mesh {number + 1} of {len(folders)}", start + (1 - start) * number / len(folders))
            # A second mesh would differ from the formats that were converted from the first.
            if (folder / MESH).exists():
                job.notes.append(f"{folder.name} already has a mesh, which stays as it is.")
                continue
            try:
                with _warnings_into(job.notes):
                    self._with_room(lambda folder=folder: self._maker.add_3d(folder, settings))
            except Rejected as error:
                problems.append(str(error))
            yield
        if problems:
            raise MVRAGError(" ".join(problems))

    def _with_room[Answer](self, work: Callable[..., Answer]) -> Answer:
        """A small card cannot hold the diffusion model and LGM together, so there they take turns."""
        try:
            return work()
        except MVRAGError as error:
            from mvrag_model.memory import is_out_of_memory, release

            if not (error.__cause__ and is_out_of_memory(error.__cause__)):
                raise
        self._maker = ResultMaker()
        release()
        return work()


@contextmanager
def _warnings_into(notes: list[str]) -> Iterator[None]:
    """Those of this thread, which would otherwise reach only the terminal."""

    class NoteTaker(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.thread == thread:
                notes.append(record.getMessage())

    thread, logger, handler = threading.get_ident(), logging.getLogger("mvrag"), NoteTaker(logging.WARNING)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
