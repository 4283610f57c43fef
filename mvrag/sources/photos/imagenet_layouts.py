"""Where the photos of an ImageNet class are, found from names alone: in folders, class tars or shards."""

import os
import posixpath
import zlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import reduce
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mvrag.common import Rejected
from mvrag.common.images import IMAGE_SUFFIXES
from mvrag.sources.files import suffix_of, tar_members
from mvrag.sources.photos.imagenet_names import WNID, synset_of
from mvrag.sources.photos.shards import samples, shard_job, side_record
from mvrag.store import Facts, Item, Store, Task

INDEX = "members.npy"
SEARCH_DEPTH = 3
# 20 bytes a photo, so that all 13 million fit in memory.
_MEMBER = np.dtype([("wnid", "u4"), ("number", "u4"), ("offset", "u8"), ("size", "u4")])


class ClassPhoto(NamedTuple):
    name: str
    """Such as n01440764_18, the same in every layout."""
    file: str
    span: list[int] | None


ClassPhotos = dict[str, list[ClassPhoto] | Item]
"""By wnid: the class's photos, or a row that says why there are none."""


def _number(name: str) -> int:
    tail = posixpath.splitext(posixpath.basename(name))[0].rpartition("_")[2]
    return int(tail) if tail.isdecimal() and len(tail) < 10 else zlib.crc32(os.fsencode(name))


def _wnid_in(path: Path, name: str, record: Facts) -> str | None:
    names = [*reversed(name.split("/")), str(record.get("class_name")), path.name]
    return next((match[0] for one in names if (match := WNID.match(one))), None)


def _index_tar(source: Path, out: Path) -> Facts:
    pictures, problem = samples(source)
    if problem:
        raise Rejected(problem)
    rows = []
    for member, group in pictures:
        record = {} if WNID.search(member.name) else side_record(source, group.get(".json"))
        if (wnid := _wnid_in(source, member.name, record)) and member.size < 2**32:
            rows.append((int(wnid[1:]), _number(member.name), member.offset, member.size))
    np.save(out / INDEX, np.array(rows, _MEMBER))
    return {"photos": len(rows)}


INDEX_TAR = Task("imagenet_members", _index_tar, per_process=8)


def _place(file: str, member: tuple[int, ...]) -> ClassPhoto:
    wnid, number, offset, size = member
    return ClassPhoto(f"n{wnid:08}_{number}", file, [offset, size])


def in_class_tars(store: Store, tars: dict[str, Path]) -> ClassPhotos:
    indexes = store.map(INDEX_TAR, map(shard_job, tars.values()))
    found: ClassPhotos = dict(zip(tars, indexes, strict=True))
    for (wnid, path), index in zip(tars.items(), indexes, strict=True):
        if index.usable:
            found[wnid] = [_place(str(path), member) for member in np.load(store.folder(index) / INDEX).tolist()]
    return found


def in_class_folders(store: Store, entries: dict[str, list[Path]], wnids: Sequence[str]) -> ClassPhotos:
    """A folder or a tar for each class. 21K-P has two folders for one class, under train and val."""
    loose: ClassPhotos = {
        wnid: [
            ClassPhoto(f"{wnid}_{_number(name)}", f"{folder}/{name}", None)
            for folder in entries[wnid]
            if folder.suffix != ".tar"
            for name in sorted(os.listdir(folder))  # noqa: PTH208 - pathlib doubles the time of a cached run
            if suffix_of(name) in IMAGE_SUFFIXES and not name.startswith(".")
        ]
        for wnid in wnids
    }
    tars = {wnid: path for wnid in wnids for path in entries[wnid] if path.suffix == ".tar" and not loose[wnid]}
    return loose | in_class_tars(store, tars)


class Layout(NamedTuple):
    wnids: list[str]
    photos: Callable[[Sequence[str]], ClassPhotos]
    problems: Sequence[Item] = ()
    """Rows for damaged shards, which belong to no one class."""


def shuffled_shards(store: Store, paths: list[Path]) -> Layout:
    """Classes spread over WebDataset shards. Only the tars' headers are read."""
    indexes = store.map(INDEX_TAR, map(shard_job, paths))
    indexed = zip(paths, indexes, strict=True)
    shards = {str(path): np.load(store.folder(one) / INDEX) for path, one in indexed if one.usable}
    present = reduce(np.union1d, (members["wnid"] for members in shards.values()), np.empty(0, "u4"))

    def photos(wnids: Sequence[str]) -> ClassPhotos:
        wanted, found = np.array([int(wnid[1:]) for wnid in wnids], "u4"), defaultdict(list)
        for file, members in shards.items():
            for member in members[np.isin(members["wnid"], wanted)].tolist():
                found[f"n{member[0]:08}"].append(_place(file, member))
        return {wnid: found[wnid] for wnid in wnids}

    return Layout([f"n{number:08}" for number in present.tolist()], photos, [one for one in indexes if not one.usable])


def find_imagenet(folder: Path) -> tuple[dict[str, list[Path]], list[Path]]:
    """The folder's classes by wnid, or else its ImageNet shards. It never looks inside a class."""
    classes, tars = defaultdict(list), []
    level = [folder] if folder.is_dir() else []
    for _ in range(SEARCH_DEPTH):
        # glob passes over a folder that cannot be listed, such as lost+found.
        entries = sorted(path for parent in level for path in parent.glob("[!.]*"))
        level = []
        for path in entries:
            if WNID.fullmatch(path.name.removesuffix(".tar")):
                classes[path.stem].append(path)
            elif path.suffix == ".tar":
                tars.append(path)
            elif suffix_of(path.name) not in IMAGE_SUFFIXES and path.is_dir():
                level.append(path)
    return dict(classes), tars if not classes and any(map(_holds_imagenet, tars[:3])) else []


def _holds_imagenet(path: Path) -> bool:
    try:
        for member, _ in zip(tar_members(path), range(6), strict=False):
            record = side_record(path, member) if member.name.endswith(".json") else {}
            if synset_of(_wnid_in(path, member.name, record) or ""):
                return True
    except Rejected, OSError:
        pass  # It is reported when it is indexed.
    return False
