"""Brings a folder of assets up to date with a list. Only the rows that changed are computed."""

import logging
import shutil
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import batched
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from mvrag.common import Failed, MVRAGError, Rejected, digest
from mvrag.common.progress import progress
from mvrag.config import Config, ReconstructionSettings
from mvrag.generation.lists.folders import INDEX_TABLE, AssetFolder, Edition, holds
from mvrag.generation.lists.index import index_files
from mvrag.generation.lists.references import RowReferences
from mvrag.generation.lists.rows import ListRow
from mvrag.generation.results import VIEW_FILES, RecordedGeneration, ResultMaker
from mvrag.generation.serving import open_photos, revision_of
from mvrag.reconstruction.reconstructors import MESH_VERSION, RECONSTRUCTORS, Reconstructor, reconstructor_for
from mvrag.sources.product_lists import read_product_list
from mvrag.store import Workspace
from mvrag.store.workmap import Worker, work_map
from mvrag.views import view_path

# Raised when the same input starts to give other views.
VIEWS_VERSION = 1
INDEX_SECONDS = 30
log = logging.getLogger(__name__)


class _MeshJob(NamedTuple):
    views: Path
    draft: Path
    edition: Edition
    settings: ReconstructionSettings


class _Mesher(Worker):
    @cached_property
    def maker(self) -> ResultMaker:
        return ResultMaker()

    def make(self, job: _MeshJob) -> tuple[_MeshJob, str]:
        """With what went wrong, if it may go right another time."""
        from mvrag.reconstruction.builder import POOR_AGREEMENT

        # Without an earlier mesh's files, or the user's own.
        job.draft.mkdir()
        for file in (file for pattern in VIEW_FILES for file in job.views.glob(pattern)):
            shutil.copy(file, job.draft)
        edition = job.edition
        try:
            if (agreement := self.maker.add_3d(job.draft, job.settings)["input_iou"]) < POOR_AGREEMENT:
                edition.doubts = [f"The shape fits the views poorly (IoU {agreement:.2f}). Try another seed."]
        except Rejected as error:
            edition.no_shape = str(error).replace(str(job.draft), "its views")
        except Failed as error:
            return job, str(error)
        except MVRAGError, OSError:
            raise
        except Exception as error:  # Generated views can be anything, and one row must not stop the others.
            return job, f"The reconstruction failed ({error!r}). Try another seed."
        edition.write(job.draft)
        return job, ""


@dataclass
class ListRun:
    file: Path
    out: AssetFolder
    like: RecordedGeneration
    """What all rows share. Its seed is that of the rows that have none."""
    config: Config
    photos: Path | None
    workspace: Workspace | None
    """Its index serves where there is no folder of photos."""
    meshes: bool
    batch_size: int

    def __post_init__(self) -> None:
        if self.file.resolve() == self.out.root / INDEX_TABLE:
            raise MVRAGError(f"{self.file} is written anew by each run. Copy it, and give the copy as the list.")
        self.out.require_outside([self.photos])
        products, columns, ignored = read_product_list(self.file)
        found = ", ".join(f"{name} from {heading!r}" for name, heading in columns.items())
        rest = f" Not used: {', '.join(ignored)[:200]}." if ignored else ""
        log.info("%s has %d rows, with the %s.%s", self.file.name, len(products), found, rest)
        self.rows = [ListRow(product, doubts=list(product.doubts)) for product in products]
        if self.meshes and self.config.reconstruction.method != "auto":
            RECONSTRUCTORS.named(self.config.reconstruction.method)  # A wrong name fails before any views are made.
        self._reconstructor: Callable[[int], Reconstructor] = cache(
            lambda size: reconstructor_for(self.config.reconstruction, size)
        )
        self._indexed_at = 0.0

    def run(self) -> list[ListRow]:
        with self.out.opened():
            self._plan(remember=True)
            try:
                self._reuse()
                self._make_views()
                self._make_meshes()
            finally:
                self._write_index(now=True)
            self.out.clear_pending(keep={row.views_key for row in self.rows if row.state == "failed"})
        return self.rows

    def count_due(self) -> int:
        """Writes nothing."""
        self._plan(remember=False)
        return sum(not self._finished_edition(row) for row in self._waiting())

    def _waiting(self) -> list[ListRow]:
        return [row for row in self.rows if row.state is None]

    def _plan(self, *, remember: bool) -> None:
        """Gives each row its folder, its photos and the key of its views."""
        like = self.like
        shared = like.model_dump(mode="json", include={"sampling", "azimuth", "negative_prompt", "fast"})
        shared["revisions"] = [revision_of(source) for source in (like.model, like.adapter) if source]
        library, web = open_photos(self.photos, self.workspace, self.config)
        references = RowReferences(library, web, self.config.retrieval, self.out.state / "references.json")
        done = 0
        try:
            with progress("Finding photos") as report:
                for row in self.rows:
                    try:
                        self._plan_row(row, references, digest(VIEWS_VERSION, shared))
                    except MVRAGError as error:
                        row.fail("failed" if isinstance(error, Failed) else "rejected", error)
                    report(done := done + 1, len(self.rows))
        finally:
            if remember:
                references.remember(whole=done == len(self.rows))

    def _plan_row(self, row: ListRow, references: RowReferences, shared: str) -> None:
        product = row.product
        if product.problem:
            raise Rejected(product.problem)
        row.folder, row.seed = self.out.place(product.id), self.like.seed if product.seed is None else product.seed
        found = references.of(product, self.out.root)
        row.references, row.views_key = found.photos, digest(shared, product.name, row.seed, found.content)
        if not found.photos:
            row.doubts.append(f"Made from the name alone. {found.why_nothing}")
        near = dict.fromkeys(photo["near"] for photo in found.photos if photo.get("near"))
        row.doubts += [f"The photos are only a near match: {note}." for note in near]

    def _editions(self, row: ListRow) -> Iterator[Path]:
        yield row.folder
        earlier = self.out.earlier(row.folder)
        yield from (path for path in earlier if (edition := Edition.read(path)) and edition.id == row.product.id)

    def _views_of(self, row: ListRow) -> Path | None:
        places = [*self._editions(row), self.out.pending(row.views_key)]
        return next((place for place in places if holds(place, row.views_key, None)), None)

    def _mesh_plan(self, row: ListRow, views: Path) -> tuple[str, Reconstructor, ReconstructionSettings]:
        """With what `auto` comes to, so that a fit which stood in for LGM is replaced once LGM can be had."""
        with Image.open(view_path(views, 0)) as view:
            reconstructor = self._reconstructor(view.width)
        settings = reconstructor.settings.changed(height=row.product.height or reconstructor.settings.height)
        return digest(MESH_VERSION, row.views_key, reconstructor.cache_key(), settings.height), reconstructor, settings

    def _finished_edition(self, row: ListRow) -> Path | None:
        if not (views := self._views_of(row)):
            return None
        mesh = self._mesh_plan(row, views)[0] if self.meshes else None
        return next((place for place in self._editions(row) if holds(place, row.views_key, mesh)), None)

    def _reuse(self) -> None:
        """An earlier edition comes back if it fits, as after a rollback."""
        for row in self._waiting():
            if found := self._finished_edition(row):
                if found != row.folder:
                    self.out.put_in_place(found, row.folder)
                row.finish("reused", meshes=self.meshes)

    def _make_views(self) -> None:
        alike: dict[str, list[ListRow]] = defaultdict(list)
        for row in self._waiting():
            alike[row.views_key].append(row)
        missing = [rows for rows in alike.values() if not all(map(self._views_of, rows))]
        maker, done = ResultMaker(), 0
        self._deliver_views([rows for rows in alike.values() if all(map(self._views_of, rows))])
        with progress("Views") as report:
            for batch in batched(missing, self.batch_size, strict=False):
                self._write_index()
                self._deliver_views(self._compute_views(maker, batch))
                report(done := done + len(batch), len(missing))
        # A small card cannot hold the diffusion model and LGM together.
        maker.unload()

    def _compute_views(self, maker: ResultMaker, batch: Sequence[list[ListRow]]) -> list[list[ListRow]]:
        """Gives those whose photos could be read."""
        ready, wanted = [], []
        for rows in batch:
            generation = rows[0].generation(self.like)
            try:
                wanted.append(generation.changed(images=generation.images))
                ready.append(rows)
            except Rejected as error:
                for row in rows:
                    row.fail("rejected", error)
        if wanted:
            draft = self.out.draft()
            for (row, *_), made in zip(ready, maker.views(wanted, draft), strict=True):
                Edition(views=row.views_key).write(made)
                pending = self.out.pending(row.views_key)
                pending.parent.mkdir(exist_ok=True)
                shutil.rmtree(pending, ignore_errors=True)
                made.rename(pending)
            draft.rmdir()
        return ready

    def _deliver_views(self, groups: Sequence[list[ListRow]]) -> None:
        for rows in () if self.meshes else groups:
            self._deliver(self.out.pending(rows[0].views_key), rows)

    def _deliver(self, made: Path, rows: Sequence[ListRow]) -> None:
        for row in rows:
            self.out.deliver(made, row.folder, row.product.id)
            row.finish("computed", meshes=self.meshes)
        shutil.rmtree(made.rename(self.out.draft()))

    def _make_meshes(self) -> None:
        jobs: dict[tuple[Path, str], _MeshJob] = {}
        alike: dict[tuple[Path, str], list[ListRow]] = defaultdict(list)
        mesher = _Mesher()
        for row in self._waiting():
            views = self._views_of(row)
            assert views
            key, reconstructor, settings = self._mesh_plan(row, views)
            jobs[views, key] = _MeshJob(views, self.out.draft(), Edition(views=row.views_key, mesh=key), settings)
            alike[views, key].append(row)
            mesher.per_process = reconstructor.per_process
        # A cluster's nodes need not see the folder.
        results = work_map(mesher, _Mesher.make, list(jobs.values()), self.config.compute.changed(ray_address=None))
        with progress("Meshes") as report, closing(results):
            for done, (job, fault) in enumerate(results, 1):
                rows = alike[job.views, job.edition.mesh]
                if fault:
                    for row in rows:
                        row.fail("failed", fault)
                else:
                    self._deliver(job.draft, rows)
                self._write_index()
                report(done, len(jobs))

    def _write_index(self, *, now: bool = False) -> None:
        """Also during a long run, so that the review can start."""
        if now or time.monotonic() - self._indexed_at > INDEX_SECONDS:
            self.out.write_index(index_files(self.file, self.rows, self.out))
            self._indexed_at = time.monotonic()
