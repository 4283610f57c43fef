"""Where a photo lies, its picture, and photos grouped by what they show."""

import re
from collections import defaultdict
from pathlib import Path

from PIL import Image

from mvrag.common import MVRAGError, Rejected, concept_key
from mvrag.common.images import Unreadable, load_image
from mvrag.sources.files import read_span, tar_members
from mvrag.store import Item, Photo, rejection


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


def by_concept(photos: list[Item[Photo]]) -> dict[str, list[Item[Photo]]]:
    """Each concept's distinct photos, in an order that depends on their content alone."""
    groups: dict[str, dict[str, Item[Photo]]] = defaultdict(dict)
    for photo in photos:
        if name := photo.facts.get("class") or concept_key(photo.facts["concept"]):
            groups[name].setdefault(photo.key, photo)
    return {name: [group[key] for key in sorted(group)] for name, group in sorted(groups.items())}


def too_small(name: str, count: int, needed: int) -> Item:
    return rejection(name, f"Only {count} of the {needed} photos that a class needs.")
