"""Where a photo lies, and its picture."""

import re
from pathlib import Path

from PIL import Image

from mvrag.common import MVRAGError, Rejected
from mvrag.common.images import Unreadable, load_image
from mvrag.sources.archives import read_span, tar_members
from mvrag.store import Item, Photo


def photo_path(root: Path, photo: Photo) -> str:
    """How a photo is named to the user: its path, or shard.tar#member."""
    return str(root / photo["file"]) + (f"#{photo['member']}" if "member" in photo else "")


def photo_at(path: Path) -> Photo:
    """Where the photo lies that the user names as `photo_path` does."""
    if path.is_file():
        return {"file": str(path.resolve())}
    if (packed := re.fullmatch(r"(.*?\.tar)#(.+)", str(path), re.IGNORECASE)) and Path(packed[1]).is_file():
        for member in tar_members(tar := Path(packed[1]).resolve()):
            if member.name == packed[2]:
                return {"file": str(tar), "member": member.name, "span": member.span}
    raise MVRAGError(f"The photo {path} does not exist. Give its path as `mvrag search` prints it.")


def open_photo(root: Path, photo: Photo, at_least: int | None = None) -> Image.Image:
    """`root` is the work folder, to which the paths of photos inside it are relative."""
    if not photo.get("span"):
        return load_image(root / photo["file"], at_least=at_least)
    try:
        return load_image(read_span(root / photo["file"], photo["span"]), at_least=at_least)
    except (OSError, Rejected) as error:
        raise Unreadable(f"{photo_path(root, photo)} cannot be read. Replace or remove the tar.") from error


def as_photo(row: Item[Photo]) -> Photo:
    return {"id": row.id, "key": row.key, **row.facts}
