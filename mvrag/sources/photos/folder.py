"""A folder of photos with captions, loose or in tars. A photo's key is its content."""

import json
import logging
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mvrag.common import MVRAGError, file_digest, words_of
from mvrag.common.images import IMAGE_SUFFIXES, load_image
from mvrag.config import Config
from mvrag.sources.caption_tables import coco_photos
from mvrag.sources.caption_texts import caption_of
from mvrag.sources.captions import written_facts
from mvrag.sources.file_names import NameLabel, photo_labels
from mvrag.sources.files import FolderListing, list_folder, scan, suffix_of
from mvrag.sources.ledger import OtherFiles, nothing_usable, skipped_lines
from mvrag.sources.photos.imagenet_names import class_facts, synset_of
from mvrag.sources.photos.shards import laion_facts, shard_photos, tar_names
from mvrag.sources.side_captions import SideCaptions, remembered_captions
from mvrag.sources.source import Source
from mvrag.store import Cost, Facts, Item, Needs, Photo, Size, Store, Survey, Work, Workspace, rejection
from mvrag.store.records import Credited

log = logging.getLogger(__name__)


def photo_names(folder: Path, all_names: list[str]) -> list[str]:
    """The loose photos. There may be none if there are tars."""
    names = [name for name in all_names if suffix_of(name) in IMAGE_SUFFIXES]
    if not names and not tar_names(all_names):
        if any(suffix_of(name) == ".parquet" for name in all_names):
            raise MVRAGError(f"{folder} holds no photos. If it holds captions and addresses, name it in corpus.lists.")
        raise nothing_usable(folder, "photos", IMAGE_SUFFIXES | {".tar"}, all_names)
    return names


def _loose_photos(workspace: Workspace, folder: Path, listing: FolderListing, others: OtherFiles) -> dict[str, Photo]:
    names = photo_names(folder, listing.names)
    read = set(tar_names(listing.names))
    with remembered_captions(workspace, "photos", folder) as beside:
        known = _layout_facts(folder, names, read, beside)
        plain = [name for name in names if name not in known]
        rest = [n for n in listing.names if not known or (n not in read and "annotations" not in n.split("/"))]
        written = written_facts(folder, rest, plain, read=read, side_captions=beside) if plain else {}
    root, labels = workspace.location(folder), photo_labels(plain)
    photos: dict[str, Photo] = {}
    for name in names:
        own = written.get(name, Credited())
        photos[name] = known.get(name) or {**_named(folder, labels[name], own.get("caption")), **own}
        photos[name]["file"] = f"{root}/{name}"
    others.count_rest(listing, photos.keys(), read)
    return photos


def _named(folder: Path, label: NameLabel, written: str | None) -> Photo:
    if synset := synset_of(label.concept):
        return {"caption": written or synset.name, "written": True, **class_facts(synset)}
    caption = written or label.caption or words_of(folder.name)
    return {"caption": caption, "concept": label.concept or caption, "written": bool(written)}


def names_say_nothing(photos: Sequence[Photo]) -> bool:
    """Whether no caption, and no name of a file or a subfolder, tells what any of a folder's photos shows."""
    if any(photo["written"] for photo in photos):
        return False
    labels = photo_labels(photo["id"].replace(".tar#", "/") for photo in photos).values()
    # Numbered folders say that they hold different things, and a.jpg, b.jpg say no more than 1.jpg, 2.jpg.
    return len({label.concept for label in labels}) < 2 and all(
        re.fullmatch(r"[\W\d]*[a-zA-Z]?", label.caption) for label in labels
    )


def list_photos(store: Store, folder: Path) -> dict[str, Photo]:
    """Each photo's facts by its relative name, without opening any photo. What is skipped is logged."""
    listing, others = list_folder(folder, "photos"), OtherFiles()
    loose = _loose_photos(store.workspace, folder, listing, others)
    photos = {name: facts for name, facts in loose.items() if "problem" not in facts}
    packed = shard_photos(store, folder, listing.names, others, decode=False)
    photos |= {item.id: item.facts for item in packed if item.usable}
    if not photos:
        raise MVRAGError(f"{folder} holds no usable photos. {packed[0].reason if packed else 'Add some.'}")
    for line in (*skipped_lines(others.facts), *(f"Skipped {row.id}: {row.reason}" for row in listing.closed_rows())):
        log.info("%s", line)
    return photos


def folder_photos(store: Store, folder: Path, others: OtherFiles | None = None) -> list[Item[Photo]]:
    """Every photo is opened once. `others` counts the files that get no row."""
    listing, others = list_folder(folder, "photos"), others or OtherFiles()
    photos = _loose_photos(store.workspace, folder, listing, others)
    left_out = [rejection(name, facts["problem"]) for name, facts in photos.items() if "problem" in facts]
    names = [name for name, facts in photos.items() if "problem" not in facts]
    rows = [item.with_facts(photos[item.id]) for item in scan(store.workspace, "photos", folder, names, _inspect)]
    rows += shard_photos(store, folder, listing.names, others, decode=True)
    if not rows and not left_out:
        raise MVRAGError(f"The tars in {folder} hold no photos. Add some.")
    return rows + left_out + listing.closed_rows()


def _inspect(path: Path) -> tuple[str, list[Path]]:
    load_image(path, at_least=32)
    return file_digest(path), []


def _layout_facts(folder: Path, names: Sequence[str], read: set[str], beside: SideCaptions) -> dict[str, Photo]:
    """The facts of photos in COCO's or img2dataset's folders, which name no concept. Each is a concept of its own."""
    directories = defaultdict(list)
    for name in names:
        directories[name.rpartition("/")[0]].append(name)
    found: dict[str, Photo] = {}
    for within, inside in directories.items():
        directory = folder / within
        coco = directory.parent / "annotations" / f"captions_{directory.name}.json"
        if coco.is_file():
            known = _coco(coco)
            read.add(os.path.relpath(coco, folder))
        elif (directory.parent / f"{directory.name}_stats.json").is_file():
            known = _img2dataset(directory, inside, beside)
            read.update((f"{within}_stats.json", f"{within}.parquet"))
            read.update(posixpath.splitext(name)[0] + suffix for name in inside for suffix in (".txt", ".json"))
        else:
            continue
        for name in inside:
            facts: Any = known.get(posixpath.basename(name), {})
            captions = list(filter(None, map(caption_of, facts.pop("captions", []))))
            concept = captions[0] if captions else ""
            found[name] = {"caption": " ".join(captions), "concept": concept, "written": bool(captions), **facts}
    return found


def _coco(path: Path) -> dict[str, Facts]:
    try:
        whole = json.loads(path.read_bytes())
    except ValueError as error:
        raise MVRAGError(f"{path} is not a whole COCO caption file. Download it again.") from error
    return {posixpath.basename(name): photo for name, photo in coco_photos(path, whole).items()}


def _img2dataset(directory: Path, names: Sequence[str], beside: SideCaptions) -> dict[str, Facts]:
    """From the folder's parquet file, which spares opening two more files for each photo."""
    import pyarrow.parquet

    table = directory.parent / f"{directory.name}.parquet"
    try:
        records = {row["key"]: row for row in pyarrow.parquet.read_table(table).to_pylist()} if table.exists() else {}
    except (ValueError, KeyError) as error:
        raise MVRAGError(f"{table} is not img2dataset's list of photos. Replace or remove it.") from error
    found = {}
    for name in names:
        stem = posixpath.splitext(name)[0]
        record, side = records.get(posixpath.basename(stem), {}), f"{stem}.txt"
        caption = record.get("caption") or (beside.of(side) if (beside.folder / side).is_file() else "")
        found[posixpath.basename(name)] = {"captions": [caption], **laion_facts(record)}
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
        return folder_photos(store, self.folder, self.others)
