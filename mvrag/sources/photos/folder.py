"""Photos with captions. An item's key is its content, and its facts are its `caption`, `concept` and `file`.

A photo inside a tar also has its `member` name and its `span`, [offset, size]. `written` is false where the
caption is made from a name.
"""

import posixpath
import re
from pathlib import Path

from PIL import Image

from mvrag.common.errors import MVRAGError, Rejected
from mvrag.common.images import IMAGE_SUFFIXES, Unreadable, load_image
from mvrag.common.text import words_of
from mvrag.config import ComputeSettings
from mvrag.sources.archives import read_span, tar_members
from mvrag.sources.captions import name_caption, written_facts
from mvrag.sources.files import list_files, scan, suffix_of
from mvrag.sources.photos.imagenet_names import class_facts, synset_of
from mvrag.sources.photos.layouts import layout_facts
from mvrag.sources.photos.shards import shard_photos
from mvrag.store import Facts, Item, Store, Workspace
from mvrag.store.cache import file_digest


def photo_path(root: Path, photo: Facts) -> str:
    """How a photo is named to the user: its path, or shard.tar#member."""
    return str(root / photo["file"]) + (f"#{photo['member']}" if "member" in photo else "")


def photo_at(path: Path) -> Facts:
    """Where the photo lies that the user names as `photo_path` does."""
    if path.is_file():
        return {"file": str(path.resolve())}
    if (packed := re.fullmatch(r"(.*?\.tar)#(.+)", str(path), re.IGNORECASE)) and Path(packed[1]).is_file():
        for member in tar_members(tar := Path(packed[1]).resolve()):
            if member.name == packed[2]:
                return {"file": str(tar), "member": member.name, "span": member.span}
    raise MVRAGError(f"The photo {path} does not exist. Give its path as `mvrag search` prints it.")


def open_photo(root: Path, photo: Facts, at_least: int | None = None) -> Image.Image:
    """`root` is the work folder, to which the paths of photos inside it are relative."""
    if not photo.get("span"):
        return load_image(root / photo["file"], at_least=at_least)
    try:
        return load_image(read_span(root / photo["file"], photo["span"]), at_least=at_least)
    except (OSError, Rejected) as error:
        raise Unreadable(f"{photo_path(root, photo)} cannot be read. Replace or remove the tar.") from error


def photo_names(folder: Path, all_names: list[str]) -> list[str]:
    """The loose photos. There may be none if there are tars."""
    names = [name for name in all_names if suffix_of(name) in IMAGE_SUFFIXES]
    if not names and not any(suffix_of(name) == ".tar" for name in all_names):
        if packed := next((n for n in all_names if suffix_of(n) in (".zip", ".gz", ".tgz", ".7z", ".rar")), None):
            raise MVRAGError(f"{folder} holds no photos, but a compressed archive. Unpack {packed} first.")
        raise MVRAGError(f"{folder} holds no photos. Add some ({', '.join(sorted(IMAGE_SUFFIXES))}), or tar shards.")
    return names


def _loose_photos(workspace: Workspace, folder: Path, all_names: list[str]) -> dict[str, Facts]:
    names = photo_names(folder, all_names)
    known = layout_facts(folder, names)
    plain = [name for name in names if name not in known]
    others = [name for name in all_names if "annotations" not in name.split("/")] if known else all_names
    written = written_facts(folder, others, plain) if plain else {}
    root = workspace.location(folder)
    photos = {}
    for name in names:
        own = written.get(name, {})
        photos[name] = facts = known.get(name) or _named(folder, name, own.get("caption")) | own
        facts["file"] = f"{root}/{name}"
    return photos


def _named(folder: Path, name: str, written: str | None) -> Facts:
    around = posixpath.basename(posixpath.dirname(name))
    if synset := synset_of(around):
        return {"caption": written or synset.name, "written": True, **class_facts(synset)}
    caption = written or name_caption(folder, name, with_folder=True)
    return {"caption": caption, "concept": words_of(around) or caption, "written": bool(written)}


def list_photos(workspace: Workspace, folder: Path) -> dict[str, Facts]:
    """Each photo's facts by its relative name, without opening any photo."""
    all_names = list_files(folder, "photos")
    photos = {
        name: facts for name, facts in _loose_photos(workspace, folder, all_names).items() if "problem" not in facts
    }
    packed = shard_photos(Store(workspace, ComputeSettings()), folder, all_names, decode=False)
    photos |= {item.id: item.facts for item in packed if item.usable}
    if not photos:
        raise MVRAGError(f"{folder} holds no usable photos. {packed[0].reason if packed else 'Add some.'}")
    return photos


def folder_photos(workspace: Workspace, folder: Path, store: Store | None = None) -> list[Item]:
    """Every photo is opened once. `store` is how shards are spread over workers; by default, over all cores."""
    all_names = list_files(folder, "photos")
    photos = _loose_photos(workspace, folder, all_names)
    left_out = [
        Item(name, "", "rejected", reason=facts["problem"]) for name, facts in photos.items() if "problem" in facts
    ]
    names = [name for name, facts in photos.items() if "problem" not in facts]
    rows = [item.with_facts(**photos[item.id]) for item in scan(workspace, "photos", folder, names, _inspect)]
    rows += shard_photos(store or Store(workspace, ComputeSettings()), folder, all_names, decode=True)
    if not rows and not left_out:
        raise MVRAGError(f"The tars in {folder} hold no photos. Add some.")
    return rows + left_out


def _inspect(path: Path) -> tuple[str, list[Path]]:
    load_image(path, at_least=32)
    return file_digest(path), []
