"""Retrieval outside a pipeline run: from a work folder's index, or from a folder that is indexed on first use."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from platformdirs import user_cache_path

from mvrag.common import Failed, MVRAGError
from mvrag.config import ComputeSettings, RetrievalSettings
from mvrag.retrieval.choice import choose, spread_out
from mvrag.retrieval.retriever import Retriever
from mvrag.retrieval.stage import RETRIEVERS, for_lists, retriever_for
from mvrag.retrieval.web import WebPhotos, exact_ones
from mvrag.sources.photos.caption_lists import is_list
from mvrag.sources.photos.files import as_photo, open_photo, photo_at, photo_path
from mvrag.sources.photos.folder import folder_photos, list_photos, names_say_nothing
from mvrag.store import Facts, Manifest, Photo, Store, Workspace
from mvrag.store.records import Index

CREDITS = ("title", "author", "licence", "licence_url", "url")
WEB_OFFER = "--web would look for it on Wikimedia Commons and Openverse."
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Library:
    retriever: Retriever
    one_object: list[Photo]
    """The photos of a plain folder, which has no captions or telling names, and so is taken to show one object."""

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
        if is_list(folder):
            for row in Manifest(for_lists(retriever).grow(cache, [], [folder])).dropped:
                log.warning("Left out %s: %s", row.id, row.reason)
            return cls(retriever, [])
        if retriever.reads_pixels:
            photos = [as_photo(item) for item in folder_photos(cache, folder) if item.usable]
        else:
            photos = [{"id": name, **photo} for name, photo in list_photos(cache, folder).items()]
        retriever.index(cache, photos)
        return cls(retriever, photos if names_say_nothing(photos) else [])

    def usable(self, prompt: str) -> Iterator[Photo]:
        """The readable photos that pass, best first."""
        retriever = self.retriever
        # Names that say nothing can match only by chance, but pixels can tell a plain folder's photos apart.
        if not self.one_object or (retriever.reads_pixels and any(retriever.hits(prompt))):
            return retriever.readable(retriever.hits(prompt))
        log.info("The folder has no captions or telling names, so its photos are taken to show %r.", prompt)
        photos = spread_out(self.one_object) if retriever.settings.choice == "varied" else self.one_object
        return retriever.readable(photo | {"score": None} for photo in photos)


def described(photo: Photo, path: str) -> Facts:
    """What the user is told of a reference. `path` names the field that says where it lies."""
    told: Facts = {name: value for name in ("near", *CREDITS) if (value := photo.get(name))}
    return {path: photo_path(Path(), photo), "caption": photo["caption"], "score": photo["score"], **told}


class FoundPhotos(NamedTuple):
    photos: list[Photo]
    """Each `file` is absolute."""
    why_nothing: str
    """If there are none: the cause, and the remedy."""


def find_references(
    prompt: str,
    library: Library | None,
    pinned: Sequence[Path] = (),
    excluded: Sequence[Path] = (),
    web: WebPhotos | None = None,
) -> FoundPhotos:
    """The photos that the user pinned, then the library's, then the web's. `search` and `generate` both ask here."""
    chosen = [photo_at(path) | {"caption": "", "score": None} for path in pinned]
    left_out = {(Path(photo["file"]), photo.get("member")) for photo in [*chosen, *map(photo_at, excluded)]}
    for photo in chosen:
        open_photo(Path(), photo, 32)

    def chosen_among(
        root: Path, photos: Iterable[Photo], settings: RetrievalSettings, kept: list[Photo]
    ) -> list[Photo]:
        placed = (photo | {"file": str(root / photo["file"])} for photo in photos)
        allowed = (photo for photo in placed if (Path(photo["file"]).resolve(), photo.get("member")) not in left_out)
        return choose(root, allowed, settings, chosen + kept)

    found: list[Photo] = []
    if library:
        found = chosen_among(library.retriever.root, library.usable(prompt), library.retriever.settings, [])
    if web:
        kept = [photo for photo in found if not photo.get("near")]
        try:
            found = exact_ones(found, chosen_among(web.root, web.usable(prompt), web.settings, kept))
        except Failed:
            if not (chosen or found):
                raise
    for note in dict.fromkeys(photo["near"] for photo in found if photo.get("near")):
        log.warning("The match for %r is only near: %s.", prompt, note)
    if chosen or found:
        return FoundPhotos(chosen + found, "")
    reasons = [library.retriever.why_nothing(prompt)] if library else []
    if not (library or web):
        reasons.append(f"No photos of {prompt!r} were given (--photos, --image).")
    return FoundPhotos([], " ".join([*reasons, web.why_nothing if web else WEB_OFFER]))


def choose_references(
    prompt: str,
    library: Library | None,
    pinned: Sequence[Path] = (),
    excluded: Sequence[Path] = (),
    web: WebPhotos | None = None,
) -> list[Photo]:
    """For generation, which goes on without any."""
    photos, why_nothing = find_references(prompt, library, pinned, excluded, web)
    if not photos:
        log.warning("%s Falling back to text only.", why_nothing)
    return photos
