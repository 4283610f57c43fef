"""The base of every retriever: its stored index, and the references that it gives for a prompt."""

import hashlib
import json
import logging
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import NamedTuple, Self

from PIL import Image

from mvrag.common import MVRAGError, Rejected
from mvrag.config import DownloadSettings, RetrievalSettings
from mvrag.retrieval.choice import choose
from mvrag.retrieval.moved import followed
from mvrag.sources.photos.fetching import PhotoFetcher, impatient, user_store
from mvrag.sources.photos.files import open_photo, photo_path
from mvrag.store import Cost, Item, Photo, Store, Task
from mvrag.store.parts import Part
from mvrag.store.records import Index
from mvrag.store.workmap import unload

CANDIDATES = 100
log = logging.getLogger(__name__)


class Hit(NamedTuple):
    photo: Photo
    score: float
    passes: bool = True
    """The gate's verdict. An irrelevant photo does more harm than none."""
    coverage: float = 1.0
    near: str = ""
    """Why the caption is only near the prompt, as in "lacks 'Pro'". Empty if it names the very thing."""


class Retriever(Part):
    """A subclass writes `build` and `search`."""

    about = "Your own retriever"
    reads_pixels = False
    """Whether `build` opens the photos. If not, it may also be given captions that have no photo."""
    cost = Cost(disk=0.0005, serial=0.005)
    """Of indexing one photo."""
    stage = "own_index"

    def __init__(self, settings: RetrievalSettings, root: Path) -> None:
        self.settings, self.root, self.index_key = settings, root, ""
        self.download = DownloadSettings()

    def build(self, photos: Sequence[Photo], out: Path) -> int | None:
        """Write an index to `out`, with the records that `search` gives back. If it skips some, return its count."""
        raise NotImplementedError

    def search(self, prompt: str, depth: int) -> Iterable[Hit]:
        """The best `depth` hits of the index in `self.folder`, best first."""
        raise NotImplementedError

    def passing(self, prompt: str, depth: int) -> Iterable[Hit]:
        return (hit for hit in self.search(prompt, depth) if hit.passes)

    def shortfall(self, closest: Hit) -> str:
        return f"The closest, {closest.photo['id']}, scores {closest.score:.2f}."

    def close(self) -> None:
        unload(self)

    def space(self) -> list[str] | None:
        """What an index depends on, besides its photos."""
        return [self.settings.method, self.fingerprint()]

    @property
    def folder(self) -> Path:
        return self.root / "store" / self.index_key

    def picture(self, photo: Photo, at_least: int | None = None) -> Image.Image:
        return open_photo(self.root, photo, at_least)

    def index(self, store: Store, photos: Sequence[Photo]) -> Item[Index]:
        """Builds the index unless the store has it, and opens it."""
        hashed, space = hashlib.sha256(), self.space()

        def build(_: None, out: Path) -> Index:
            count = self.build(photos, out) or len(photos)
            return {"captions": count, "space": space} if space else {"captions": count}

        for start in range(0, len(photos), 10_000):
            hashed.update(json.dumps(photos[start : start + 10_000]).encode())
        item = store.one(Task(self.stage, build, space), hashed.hexdigest(), name="index")
        self.index_key = item.key
        return item

    def open(self, index: Item[Index]) -> Self:
        if index.facts.get("space") != self.space():
            raise MVRAGError(
                f"The index was built by another retriever, code or weights than {self.settings.method} has now. "
                "Materialize bm25_index again, or `mvrag run bm25_index`."
            )
        self.index_key = index.key
        return self

    @cached_property
    def fetcher(self) -> PhotoFetcher:
        """For hits that have an address and no file. A pipeline run sets one that keeps them in its work folder."""
        return PhotoFetcher(user_store(), impatient(self.download), absolute=True)

    def references(self, prompt: str) -> list[Photo]:
        """The photos that generation takes, each with its `score`, and with `near` if it is only that."""
        return choose(self.root, self.readable(self.hits(prompt)), self.settings)

    def hits(self, prompt: str) -> Iterator[Photo]:
        for hit in self.passing(prompt, CANDIDATES):
            yield hit.photo | {"score": float(hit.score)} | ({"near": hit.near} if hit.near else Photo())

    def readable(self, photos: Iterable[Photo]) -> Iterator[Photo]:
        """The distinct ones that open. Each is downloaded or opened only when its turn comes."""
        seen = set()
        for photo in self._on_disk(iter(photos)):
            identity = photo.get("key") or photo_path(self.root, photo)
            if identity in seen:
                continue
            try:
                self.picture(photo, 32)
            except Rejected as error:
                log.warning("Skipped a reference: %s", error)
                continue
            seen.add(identity)
            yield photo

    def _on_disk(self, photos: Iterator[Photo]) -> Iterator[Photo]:
        for photo in photos:
            if "file" in photo:
                yield followed(self.root, photo)
            else:
                yield from (followed(self.root, one) for one in self.fetcher.arrived(chain([photo], photos)))

    def why_nothing(self, prompt: str) -> str:
        if hit := next(self.hits(prompt), None):
            problem = f"Photos match {prompt!r}, but each is excluded or"
            if "file" in hit:
                return f"{problem} cannot be read. If their folder has moved, index it again: `mvrag run bm25_index`."
            example = "".join(f" {row.reason}" for row in self.fetcher.problems[-1:])
            return f"{problem} could not be downloaded.{example}"
        closest = next(iter(self.search(prompt, 1)), None)
        if closest is None:
            return f"No caption shares a word with {prompt!r}."
        return f"No photo passes the gate for {prompt!r}. {self.shortfall(closest)}"
