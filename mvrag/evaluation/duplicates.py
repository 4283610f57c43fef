"""Which references are scored photos, as they are or with other bytes."""

from collections.abc import Sequence

from mvrag.benchmark.copies import photo_copies
from mvrag.store import Photo, Store


def copies_among(store: Store, photos: Sequence[Photo], originals: Sequence[Photo]) -> dict[str, Photo]:
    """The key of each of `photos` that is one of the originals, by its bytes or by its looks → that original."""
    these, those = ({photo["key"]: photo for photo in group} for group in (photos, originals))
    return {key: those[original] for key, original in photo_copies(store, these, those).items()}
