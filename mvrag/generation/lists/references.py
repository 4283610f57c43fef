"""Each row's photos. They are remembered, since a search and a choice take longer than the views do on a GPU."""

import json
import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from mvrag.common import Failed, Rejected, bytes_digest, digest, file_digest
from mvrag.common.images import IMAGE_SUFFIXES
from mvrag.config import RetrievalSettings
from mvrag.retrieval.choice import choose, spread_out
from mvrag.retrieval.library import CREDITS, Library, find_references
from mvrag.retrieval.web import WebPhotos
from mvrag.sources.files import list_files, read_span, stamp, suffix_of
from mvrag.sources.photos.files import open_photo
from mvrag.sources.product_lists import Product
from mvrag.store import Photo
from mvrag.store.workspace import atomic_text

MAX_OWN_FILES = 16
log = logging.getLogger(__name__)


class RowPhotos(BaseModel):
    photos: list[Photo]
    why_nothing: str = ""
    content: str
    """A digest of their pictures and credits."""
    stamps: list[Any]


def _stamps(files: Sequence[str | Path]) -> list[Any]:
    return [stamp(Path("/"), str(file)) for file in files]


def _content(photo: Photo) -> list[Any]:
    file = Path(photo["file"])
    picture = bytes_digest(read_span(file, photo["span"])) if photo.get("span") else file_digest(file)
    return [picture, *map(photo.get, CREDITS)]


class RowReferences:
    def __init__(self, library: Library | None, web: WebPhotos | None, settings: RetrievalSettings, memo: Path) -> None:
        self.library, self.web, self.memo = library, web, memo
        self.settings = library.retriever.settings if library else settings
        index = library and [str(library.retriever.root), library.retriever.index_key]
        self._sources = digest(index, bool(web))
        self._known: dict[str, RowPhotos] = {}
        self._used: dict[str, RowPhotos] = {}
        with suppress(FileNotFoundError, ValueError):
            self._known = {key: RowPhotos(**one) for key, one in json.loads(memo.read_bytes()).items()}

    def of(self, product: Product, out: Path) -> RowPhotos:
        """A row with photos of its own gets no others."""
        files, in_folders = _own_files(product, out)
        own = [*files, *in_folders]
        asked = [list(map(str, own)), len(files), _stamps(own)] if own else [product.name, self._sources]
        key = digest(asked, self.settings.model_dump())
        found = self._used.get(key) or self._known.get(key)
        if not found or found.stamps != _stamps([photo["file"] for photo in found.photos]):
            photos, why_nothing = (self._among(files, in_folders), "") if own else self._search(product.name)
            stamps, content = _stamps([photo["file"] for photo in photos]), digest(list(map(_content, photos)))
            found = RowPhotos(photos=photos, why_nothing=why_nothing, content=content, stamps=stamps)
            if not own and self.web and self.web.cut_short:
                return found
        self._used[key] = found
        return found

    def _search(self, name: str) -> tuple[list[Photo], str]:
        photos, why_nothing = find_references(name, self.library, web=self.web)
        # A disk or a service that is out of reach must not replace a good result with one from the name alone.
        if not photos and (
            (self.web and self.web.cut_short) or (self.library and any(self.library.retriever.hits(name)))
        ):
            raise Failed(why_nothing)
        return photos, why_nothing

    def _among(self, files: Sequence[Path], in_folders: Sequence[Path]) -> list[Photo]:
        """Every file that the row names, and the best of its folders' photos for the places left."""
        named = find_references("", None, files).photos
        listed = [Photo(file=str(file), caption="", score=None) for file in in_folders]
        ordered = spread_out(listed) if listed and self.settings.choice == "varied" else listed
        if photos := named + choose(Path(), filter(_opens, ordered), self.settings, named):
            return photos
        raise Rejected(f"No photo in {in_folders[0].parent} can be read. Replace them.")

    def remember(self, *, whole: bool) -> None:
        """`whole`: every row was asked for, so the rest can be forgotten."""
        kept = self._used if whole else self._known | self._used
        with atomic_text(self.memo) as file:
            json.dump({key: one.model_dump() for key, one in kept.items()}, file)


def _own_files(product: Product, out: Path) -> tuple[list[Path], list[Path]]:
    """The photos that the row names, and those in the folders that it names."""
    files, in_folders = [], []
    for path in map(Path.resolve, product.photos):
        if not path.is_dir():
            if not path.is_file():
                raise Rejected(f"{path} does not exist. Give a photo or a folder, starting from the list's folder.")
            files.append(path)
            continue
        found = [path / name for name in list_files(path, "photos") if suffix_of(name) in IMAGE_SUFFIXES]
        # Or each run would take the last one's views for new photos.
        if not (found := [file for file in found if not (out.is_relative_to(path) and file.is_relative_to(out))]):
            raise Rejected(f"{path} holds no photos. Add some, or empty the cell to have them retrieved.")
        in_folders += found
    if len(files) > MAX_OWN_FILES:
        raise Rejected(f"The row names {len(files)} photos. Name at most {MAX_OWN_FILES}, or their folder.")
    return files, in_folders


def _opens(photo: Photo) -> bool:
    try:
        open_photo(Path(), photo, 32)
    except Rejected as error:
        log.warning("Skipped a reference: %s", error)
        return False
    return True
