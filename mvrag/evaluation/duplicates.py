"""Recognises a photo that was resized or saved again, and so has other bytes."""

from collections.abc import Iterable, Sequence

import numpy as np
from PIL import Image

from mvrag.evaluation.pictures import embed, photos_of
from mvrag.models.encoders import Encoder
from mvrag.store import Photo, Store

SIDE = 16
# In grey levels. Two thumbnails are of one photo if no cell differs by more than this.
TOLERANCE = 12
# Nearly blank pictures look alike without being copies.
MIN_CONTRAST = 12


def thumbnail(image: Image.Image) -> np.ndarray:
    return np.asarray(image.resize((SIDE, SIDE), Image.Resampling.BILINEAR)).ravel()


class _Thumbnails(Encoder):
    name = "_Thumbnails"

    def revision(self) -> str:
        return self.source

    def images(self, images: Sequence[Image.Image]) -> np.ndarray:
        return np.stack([thumbnail(image) for image in images])


def photo_thumbnails(store: Store, photos: Sequence[Photo]) -> np.ndarray:
    if not photos:
        return np.empty((0, 3 * SIDE**2), np.uint8)
    return embed(store, _Thumbnails(str(SIDE)), photos_of(store, photos)).of([photo["key"] for photo in photos])


def copies(these: np.ndarray, those: np.ndarray) -> Iterable[tuple[int, int]]:
    """The pairs of rows that show the same photo."""
    left, right = (rows.astype(np.float32) - 128 for rows in (these, those))
    # One product rules out nearly every pair.
    squared = (left**2).sum(1)[:, None] + (right**2).sum(1) - 2 * left @ right.T
    for one, other in np.argwhere(squared <= left.shape[1] * TOLERANCE**2):
        contrast = left[one].reshape(-1, 3).std(axis=0).max()
        if contrast >= MIN_CONTRAST and np.abs(left[one] - right[other]).max() <= TOLERANCE:
            yield int(one), int(other)


def copies_among(store: Store, photos: Sequence[Photo], originals: Sequence[Photo]) -> dict[str, Photo]:
    """The key of each of `photos` that is one of the originals, by its bytes or by its looks → that original."""
    photos = list({photo["key"]: photo for photo in photos}.values())
    by_key = {photo["key"]: photo for photo in originals}
    found = {photo["key"]: by_key[photo["key"]] for photo in photos if photo["key"] in by_key}
    pairs = copies(photo_thumbnails(store, photos), photo_thumbnails(store, originals))
    return {photos[one]["key"]: originals[other] for one, other in pairs} | found
