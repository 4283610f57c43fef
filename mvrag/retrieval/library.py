"""Retrieval outside a pipeline run: from a work folder's index, or from a folder that is indexed on first use."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from mvrag.common import MVRAGError
from mvrag.config import ComputeSettings, RetrievalSettings
from mvrag.retrieval.retriever import Retriever
from mvrag.retrieval.stage import RETRIEVERS, retriever_for
from mvrag.sources.photos.files import as_photo, open_photo, photo_at
from mvrag.sources.photos.folder import folder_photos, list_photos
from mvrag.store import Manifest, Photo, Store, Workspace
from mvrag.store.records import Index

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Library:
    retriever: Retriever
    one_object: list[Photo]
    """The photos of a plain folder, without captions or subfolders, which is taken to show one object."""

    @classmethod
    def of_workdir(cls, workspace: Workspace, **options: Any) -> Library:
        """`options` are retrieval settings, over those that the index was built with."""
        index: Manifest[Index] = workspace.read_manifest("bm25_index")
        stored = index.facts["gate"]
        if "method" not in options and stored["method"] not in RETRIEVERS.table:
            raise MVRAGError(
                f"The index of {workspace.root} needs the code {stored['method']}, which only a setting can run. "
                "If you trust it, name it as retrieval.method."
            )
        settings = RetrievalSettings.model_validate(stored | options)
        return cls(retriever_for(settings, workspace).open(index.items[0]), [])

    @classmethod
    def of_folder(cls, folder: Path, **options: Any) -> Library:
        cache = Store(Workspace.create(user_cache_path("mvrag") / "indexes"), ComputeSettings())
        retriever = retriever_for(RetrievalSettings.model_validate(options), cache.workspace)
        folder = folder.expanduser().resolve()
        if retriever.reads_pixels:
            photos = [as_photo(item) for item in folder_photos(cache, folder) if item.usable]
        else:
            photos = [{"id": name, **photo} for name, photo in list_photos(cache, folder).items()]
        retriever.index(cache, photos)
        plain = not any(photo["written"] or "/" in photo["id"] for photo in photos)
        return cls(retriever, photos if plain else [])


def choose_references(
    prompt: str, library: Library | None, pinned: Sequence[Path] = (), excluded: Sequence[Path] = ()
) -> list[Photo]:
    """The photos that the user pinned, then the best retrieved ones. Each `file` is absolute."""
    chosen = [photo_at(path) | {"caption": "", "score": None} for path in pinned]
    left_out = {(Path(photo["file"]), photo.get("member")) for photo in [*chosen, *map(photo_at, excluded)]}
    for photo in chosen:
        open_photo(Path(), photo, 32)
    if library is None:
        if not chosen:
            log.warning("No photos were given (--photos, --image), so %r is generated from the text only.", prompt)
        return chosen

    retriever = library.retriever

    def is_left_out(photo: Photo) -> bool:
        return ((retriever.root / photo["file"]).resolve(), photo.get("member")) in left_out

    found = retriever.references(prompt, is_left_out)
    if not found and library.one_object:
        log.info("The folder has no captions, so its photos are taken to show %r.", prompt)
        found = [photo | {"score": None} for photo in retriever.first_usable(library.one_object, is_left_out)]
    if not found and not chosen:
        log.warning("%s Falling back to text only.", retriever.why_nothing(prompt))
    room = max(0, retriever.settings.references - len(chosen))
    return chosen + [photo | {"file": str(retriever.root / photo["file"])} for photo in found[:room]]
