"""Finds photos that were moved together with their work folder, which knows them by their old paths."""

from contextlib import suppress
from pathlib import Path

from mvrag.common import Rejected, file_digest
from mvrag.common.seeds import bytes_digest
from mvrag.sources.files import read_span
from mvrag.store import Photo

LEVELS_ABOVE = 3


def followed(root: Path, photo: Photo) -> Photo:
    """If its file is gone, the one with the same content and the same end of its path beside the work folder."""
    old = Path(photo["file"])
    if old.is_absolute() and "key" in photo and not old.exists():
        for above in root.parents[:LEVELS_ABOVE]:
            for start in range(1, len(old.parts)):
                if _content(new := above.joinpath(*old.parts[start:]), photo) == photo["key"]:
                    return photo | {"file": str(new)}
    return photo


def _content(path: Path, photo: Photo) -> str | None:
    with suppress(OSError, Rejected):
        return bytes_digest(read_span(path, photo["span"])) if "span" in photo else file_digest(path)
    return None
