"""A folder of photos with captions, loose or in tars. A photo's key is its content."""

import json
import posixpath
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mvrag.common import MVRAGError, file_digest, one_line, read_text, words_of
from mvrag.common.images import IMAGE_SUFFIXES, load_image
from mvrag.config import Config
from mvrag.sources.caption_tables import coco_photos
from mvrag.sources.captions import name_caption, written_facts
from mvrag.sources.files import list_files, list_folder, scan, suffix_of
from mvrag.sources.photos.imagenet_names import class_facts, synset_of
from mvrag.sources.photos.shards import laion_facts, shard_photos
from mvrag.sources.source import Source
from mvrag.store import Cost, Facts, Item, Needs, Photo, Size, Store, Survey, Work, Workspace, rejection
from mvrag.store.records import Credited


def photo_names(folder: Path, all_names: list[str]) -> list[str]:
    """The loose photos. There may be none if there are tars."""
    names = [name for name in all_names if suffix_of(name) in IMAGE_SUFFIXES]
    if not names and not any(suffix_of(name) == ".tar" for name in all_names):
        if packed := next((n for n in all_names if suffix_of(n) in (".zip", ".gz", ".tgz", ".7z", ".rar")), None):
            raise MVRAGError(f"{folder} holds no photos, but a compressed archive. Unpack {packed} first.")
        raise MVRAGError(f"{folder} holds no photos. Add some ({', '.join(sorted(IMAGE_SUFFIXES))}), or tar shards.")
    return names


def _loose_photos(workspace: Workspace, folder: Path, all_names: list[str]) -> dict[str, Photo]:
    names = photo_names(folder, all_names)
    known = layout_facts(folder, names)
    plain = [name for name in names if name not in known]
    others = [name for name in all_names if "annotations" not in name.split("/")] if known else all_names
    written = written_facts(folder, others, plain) if plain else {}
    root = workspace.location(folder)
    photos: dict[str, Photo] = {}
    for name in names:
        own = written.get(name, Credited())
        photos[name] = known.get(name) or {**_named(folder, name, own.get("caption")), **own}
        photos[name]["file"] = f"{root}/{name}"
    return photos


def _named(folder: Path, name: str, written: str | None) -> Photo:
    around = posixpath.basename(posixpath.dirname(name))
    if synset := synset_of(around):
        return {"caption": written or synset.name, "written": True, **class_facts(synset)}
    caption = written or name_caption(folder, name, with_folder=True)
    return {"caption": caption, "concept": words_of(around) or caption, "written": bool(written)}


def list_photos(store: Store, folder: Path) -> dict[str, Photo]:
    """Each photo's facts by its relative name, without opening any photo."""
    all_names = list_files(folder, "photos")
    loose = _loose_photos(store.workspace, folder, all_names)
    photos = {name: facts for name, facts in loose.items() if "problem" not in facts}
    packed = shard_photos(store, folder, all_names, decode=False)
    photos |= {item.id: item.facts for item in packed if item.usable}
    if not photos:
        raise MVRAGError(f"{folder} holds no usable photos. {packed[0].reason if packed else 'Add some.'}")
    return photos


def folder_photos(store: Store, folder: Path) -> list[Item[Photo]]:
    """Every photo is opened once."""
    all_names = list_files(folder, "photos")
    photos = _loose_photos(store.workspace, folder, all_names)
    left_out = [rejection(name, facts["problem"]) for name, facts in photos.items() if "problem" in facts]
    names = [name for name, facts in photos.items() if "problem" not in facts]
    rows = [item.with_facts(photos[item.id]) for item in scan(store.workspace, "photos", folder, names, _inspect)]
    rows += shard_photos(store, folder, all_names, decode=True)
    if not rows and not left_out:
        raise MVRAGError(f"The tars in {folder} hold no photos. Add some.")
    return rows + left_out


def _inspect(path: Path) -> tuple[str, list[Path]]:
    load_image(path, at_least=32)
    return file_digest(path), []


def layout_facts(folder: Path, names: Sequence[str]) -> dict[str, Photo]:
    """The facts of photos in COCO's or img2dataset's folders, which name no concept. Each is a concept of its own."""
    directories = defaultdict(list)
    for name in names:
        directories[posixpath.dirname(name)].append(name)
    found: dict[str, Photo] = {}
    for within, inside in directories.items():
        directory = folder / within
        coco = directory.parent / "annotations" / f"captions_{directory.name}.json"
        if coco.is_file():
            known = _coco(coco)
        elif (directory.parent / f"{directory.name}_stats.json").is_file():
            known = _img2dataset(directory, [posixpath.basename(name) for name in inside])
        else:
            continue
        for name in inside:
            facts: Any = known.get(posixpath.basename(name), {})
            captions = list(filter(None, map(one_line, facts.pop("captions", []))))
            concept = captions[0] if captions else ""
            found[name] = {"caption": " ".join(captions), "concept": concept, "written": bool(captions), **facts}
    return found


def _coco(path: Path) -> dict[str, Facts]:
    try:
        whole = json.loads(path.read_bytes())
    except ValueError as error:
        raise MVRAGError(f"{path} is not a whole COCO caption file. Download it again.") from error
    return {posixpath.basename(name): photo for name, photo in coco_photos(path, whole).items()}


def _img2dataset(directory: Path, names: Sequence[str]) -> dict[str, Facts]:
    """From the folder's parquet file, which spares opening two more files for each photo."""
    import pyarrow.parquet

    table = directory.parent / f"{directory.name}.parquet"
    try:
        records = {row["key"]: row for row in pyarrow.parquet.read_table(table).to_pylist()} if table.exists() else {}
    except (ValueError, KeyError) as error:
        raise MVRAGError(f"{table} is not img2dataset's list of photos. Replace or remove it.") from error
    found = {}
    for name in names:
        key = posixpath.splitext(name)[0]
        record = records.get(key, {})
        side = directory / f"{key}.txt"
        caption = record.get("caption") or (read_text(side) if side.is_file() and side.stat().st_size else "")
        found[name] = {"captions": [caption], **laion_facts(record)}
    return found


class PhotoFolder(Source[Photo]):
    cost = Cost(cpu=0.005)

    def __init__(self, config: Config, folder: Path) -> None:
        self.config, self.folder, self.name = config, folder, folder.name

    def needs(self, survey: Survey) -> Needs:
        everything = survey.once(list_folder, self.folder, "photos").names
        names = photo_names(self.folder, everything) or everything
        return Size(len(names), len(set(map(posixpath.dirname, names)))), Work("photos", len(names), self.cost)

    def load(self, store: Store) -> list[Item[Photo]]:
        return folder_photos(store, self.folder)
