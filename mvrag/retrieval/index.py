"""The stored index of a corpus, and the references that it gives for a prompt."""

import hashlib
import json
import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from mvrag.common.errors import MVRAGError, Rejected
from mvrag.config import RetrievalSettings
from mvrag.retrieval import dense
from mvrag.retrieval.bm25 import BM25Index, Hit, build_index
from mvrag.sources.photos.folder import open_photo, photo_path
from mvrag.store import Facts, Item, Job, Manifest, Store, Task

CANDIDATES = 100
Excluded = Callable[[Facts], bool]
log = logging.getLogger(__name__)


class _Index(Task):
    stage = "bm25_index"
    runs_on = "one_process"

    def compute(self, source: Sequence[Facts], out: Path) -> Facts:
        build_index(out, source)
        return {"captions": len(source)}


def index_photos(store: Store, photos: Sequence[Facts], settings: RetrievalSettings | None = None) -> Item:
    hashed = hashlib.sha256()
    for start in range(0, len(photos), 10_000):
        hashed.update(json.dumps(photos[start : start + 10_000]).encode())
    if settings and settings.method != "bm25":
        return dense.build_dense_index(store, photos, hashed.hexdigest(), settings)
    return store.map(_Index(), [Job("index", hashed.hexdigest(), photos)])[0]


def index_corpus(store: Store, settings: RetrievalSettings, corpus: Manifest) -> Manifest:
    index = index_photos(store, [{"id": item.id, "key": item.key, **item.facts} for item in corpus.items], settings)
    return Manifest([index], {"captions": index.facts["captions"], "gate": settings.model_dump()})


@dataclass
class Retriever:
    root: Path
    """The work folder that holds the index."""
    index_key: str
    settings: RetrievalSettings

    @cached_property
    def _index(self) -> BM25Index | dense.DenseIndex:
        folder, is_dense = self.root / "store" / self.index_key, self.index_key.startswith(dense.STAGE)
        if not is_dense and self.settings.method != "bm25":
            raise MVRAGError(
                f"The index is not one for {self.settings.method}. Build it again: `mvrag run bm25_index`."
            )
        return dense.DenseIndex(folder, self.settings) if is_dense else BM25Index(folder)

    def close(self) -> None:
        if index := vars(self).pop("_index", None):
            index.close()

    def references(self, prompt: str, excluded: Excluded = lambda photo: False) -> list[Facts]:
        """The best photos that pass the gate, each with its `score`."""
        hits = self._index.passing(prompt, self.settings, CANDIDATES)
        return self.first_usable((hit.photo | {"score": hit.score} for hit in hits), excluded)

    def ranked(self, prompt: str, count: int) -> list[Facts]:
        """The best photos whatever the gate says, each with its `score`."""
        return [hit.photo | {"score": hit.score} for hit in self._index.search(prompt, self.settings, count)]

    def closest(self, prompt: str) -> Hit | None:
        return next(self._index.search(prompt, self.settings, 1), None)

    def first_usable(self, photos: Iterable[Facts], excluded: Excluded) -> list[Facts]:
        """As many distinct, readable photos as a prompt may have."""
        usable: dict[str, Facts] = {}
        for photo in photos:
            identity = photo.get("key") or photo_path(self.root, photo)
            if identity in usable or excluded(photo):
                continue
            try:
                open_photo(self.root, photo, 32)
            except Rejected as error:
                log.warning("Skipped a reference: %s", error)
                continue
            usable[identity] = photo
            if len(usable) == self.settings.references:
                break
        return list(usable.values())
