"""The photos that the server has found or been sent. Clients name them by id, and so can never name a file."""

import hashlib
import io
import json
import threading
from collections import OrderedDict
from pathlib import Path

from pydantic import BaseModel

from mvrag.app import limits
from mvrag.common import Rejected, one_line
from mvrag.common.images import load_image
from mvrag.generation.sampling import REFERENCE_SIZE
from mvrag.retrieval.library import described
from mvrag.sources.photos.files import open_photo
from mvrag.store import Photo

PREVIEW_SIZE = 384


class PhotoCredit(BaseModel):
    caption: str = ""
    near: str | None = None
    title: str | None = None
    author: str | None = None
    licence: str | None = None
    licence_url: str | None = None
    url: str | None = None


class ShownPhoto(PhotoCredit):
    id: str
    preview: str
    uploaded: bool
    score: float | None


class PhotoShelf:
    """Forgets those that were used longest ago."""

    def __init__(self, uploads: Path) -> None:
        self._uploads = uploads
        self._photos: OrderedDict[str, Photo] = OrderedDict()
        self._lock = threading.Lock()
        # A large photo takes hundreds of megabytes to decode.
        self._decoding = threading.Lock()

    def add(self, photo: Photo) -> ShownPhoto:
        photo_id = _digest(json.dumps(photo, sort_keys=True).encode())
        with self._lock:
            self._photos[photo_id] = photo
            self._photos.move_to_end(photo_id)
            if len(self._photos) > limits.KNOWN_PHOTOS:
                _, oldest = self._photos.popitem(last=False)
                if self._is_upload(oldest):
                    Path(oldest["file"]).unlink(missing_ok=True)
        return self.shown(photo_id)

    def upload(self, content: bytes, name: str) -> ShownPhoto:
        """Keeps only what the model would see of it, and so none of its metadata."""
        name = one_line(name)[: limits.PROMPT_LENGTH] or "upload"
        file = self._uploads / f"{_digest(content, name.encode())}.png"
        with self._decoding:
            try:
                image = load_image(content, at_least=REFERENCE_SIZE)
            except Rejected as error:
                raise Rejected(str(error).replace("The picture", name, 1)) from error
            image.thumbnail((REFERENCE_SIZE, REFERENCE_SIZE))
            # A job may be reading an earlier upload of the same.
            if not file.exists():
                image.save(draft := file.with_name("draft.png"), compress_level=1)
                draft.replace(file)
        return self.add({"file": str(file), "caption": name, "score": None})

    def get(self, photo_id: str) -> Photo:
        with self._lock:
            if photo_id not in self._photos:
                raise limits.UnknownItem(f"The server does not have the photo {photo_id}. Find or upload it again.")
            self._photos.move_to_end(photo_id)
            return self._photos[photo_id]

    def shown(self, photo_id: str) -> ShownPhoto:
        photo = self.get(photo_id)
        facts = described(photo, "path")
        return ShownPhoto(id=photo_id, preview=f"/api/photos/{photo_id}", uploaded=self._is_upload(photo), **facts)

    def preview(self, photo_id: str) -> bytes:
        """A JPEG, since browsers cannot show every format that the model reads."""
        with self._decoding:
            image = open_photo(Path(), self.get(photo_id), PREVIEW_SIZE)
            image.thumbnail((PREVIEW_SIZE, PREVIEW_SIZE))
        image.save(encoded := io.BytesIO(), "JPEG", quality=88)
        return encoded.getvalue()

    def _is_upload(self, photo: Photo) -> bool:
        return Path(photo["file"]).parent == self._uploads


def _digest(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(parts)).hexdigest()[:20]
