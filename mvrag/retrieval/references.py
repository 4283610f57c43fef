"""The references of one prompt: the photos that the user pinned, then the best retrieved ones."""

import logging
from collections.abc import Sequence
from pathlib import Path

from mvrag.retrieval.library import Library
from mvrag.sources.photos.folder import open_photo, photo_at
from mvrag.store import Facts

log = logging.getLogger(__name__)


def choose_references(
    prompt: str, library: Library | None, pinned: Sequence[Path] = (), excluded: Sequence[Path] = ()
) -> list[Facts]:
    """Each has the `file` that it is read from, a `caption` and a `score`, which is None unless it was retrieved."""
    chosen = [photo_at(path) | {"caption": "", "score": None} for path in pinned]
    left_out = {(Path(photo["file"]), photo.get("member")) for photo in [*chosen, *map(photo_at, excluded)]}
    for photo in chosen:
        open_photo(Path(), photo, 32)
    if library is None:
        if not chosen:
            log.warning("No photos were given (--photos, --image), so %r is generated from the text only.", prompt)
        return chosen

    retriever = library.retriever

    def is_left_out(photo: Facts) -> bool:
        return ((retriever.root / photo["file"]).resolve(), photo.get("member")) in left_out

    found = retriever.references(prompt, is_left_out)
    if not found and library.one_object:
        log.info("The folder has no captions, so its photos are taken to show %r.", prompt)
        found = [photo | {"score": None} for photo in retriever.first_usable(library.one_object, is_left_out)]
    if not found and not chosen:
        log.warning("%s Falling back to text only.", library.why_nothing(prompt))
    room = max(0, retriever.settings.references - len(chosen))
    return chosen + [photo | {"file": str(retriever.root / photo["file"])} for photo in found[:room]]
