"""Where the photos of an ImageNet class are, found from names alone: in folders, class tars, shards or on the web."""

import os
import posixpath
import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mvrag.common.errors import Failed, Rejected
from mvrag.common.images import IMAGE_SUFFIXES
from mvrag.remote.download import Downloader, DownloadTask, Missing, Unavailable, required
from mvrag.sources.archives import tar_members
from mvrag.sources.files import suffix_of
from mvrag.sources.photos.imagenet_names import WNID, synset_of, synsets
from mvrag.sources.photos.shards import samples, shard_job, side_record
from mvrag.store import Facts, Item, Job, Store, Task

HUB_DATASET = "timm/imagenet-w21-wds"
TAR, INDEX = "photos.tar", "members.npy"
MAX_TAR_MEGABYTES = 4000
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


class _IndexTar(Task):
    stage = "imagenet_members"
    inputs_per_process = 8

    def compute(self, source: Path, out: Path) -> Facts:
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


def _place(file: str, member: tuple[int, ...]) -> ClassPhoto:
    wnid, number, offset, size = member
    return ClassPhoto(f"n{wnid:08}_{number}", file, [offset, size])


def _in_class_tars(store: Store, tars: dict[str, Path]) -> ClassPhotos:
    indexes = store.map(_IndexTar(), map(shard_job, tars.values()))
    return {
        wnid: [_place(str(path), member) for member in np.load(store.folder(index) / INDEX).tolist()]
        if index.usable
        else index
        for (wnid, path), index in zip(tars.items(), indexes, strict=True)
    }


class Layout:
    problems: Sequence[Item] = ()
    """Rows for damaged shards, which belong to no one class."""

    def wnids(self) -> list[str]:
        raise NotImplementedError

    def places(self, wnids: Sequence[str]) -> ClassPhotos:
        raise NotImplementedError


@dataclass
class ByClass(Layout):
    """A folder or a tar for each class. 21K-P has two folders for one class, under train and val."""

    store: Store
    entries: dict[str, list[Path]]

    def wnids(self) -> list[str]:
        return list(self.entries)

    def places(self, wnids: Sequence[str]) -> ClassPhotos:
        folders = {wnid: [path for path in self.entries[wnid] if path.suffix != ".tar"] for wnid in wnids}
        loose: ClassPhotos = {
            wnid: [
                ClassPhoto(f"{wnid}_{_number(name)}", f"{folder}/{name}", None)
                for folder in found
                for name in sorted(os.listdir(folder))  # noqa: PTH208 - pathlib doubles the time of a cached run
                if suffix_of(name) in IMAGE_SUFFIXES and not name.startswith(".")
            ]
            for wnid, found in folders.items()
        }
        tars = {
            wnid: path for wnid in wnids for path in self.entries[wnid] if path.suffix == ".tar" and not loose[wnid]
        }
        return loose | _in_class_tars(self.store, tars)


@dataclass
class Shards(Layout):
    """Classes shuffled over WebDataset shards. Only the tars' headers are read."""

    store: Store
    paths: list[Path]
    problems: list[Item] = field(default_factory=list)

    @cached_property
    def _members(self) -> list[tuple[str, np.ndarray]]:
        indexes = self.store.map(_IndexTar(), map(shard_job, self.paths))
        self.problems += [index for index in indexes if not index.usable]
        pairs = zip(self.paths, indexes, strict=True)
        return [(str(path), np.load(self.store.folder(index) / INDEX)) for path, index in pairs if index.usable]

    def wnids(self) -> list[str]:
        present = np.empty(0, "u4")
        for _, members in self._members:
            present = np.union1d(present, members["wnid"])
        return [f"n{number:08}" for number in present.tolist()]

    def places(self, wnids: Sequence[str]) -> ClassPhotos:
        wanted = np.array([int(wnid[1:]) for wnid in wnids], "u4")
        found = defaultdict(list)
        for file, members in self._members:
            for member in members[np.isin(members["wnid"], wanted)].tolist():
                found[f"n{member[0]:08}"].append(_place(file, member))
        return {wnid: found[wnid] for wnid in wnids}


class FetchTar(DownloadTask):
    stage = "imagenet_shards"

    def compute(self, source: str, out: Path) -> Facts:
        return {"members": self.downloader.fetch(source, out / TAR, MAX_TAR_MEGABYTES, _count_members)}


class FetchClass(FetchTar):
    stage = "imagenet_tars"

    def compute(self, source: str, out: Path) -> Facts:
        try:
            return super().compute(source, out)
        except Missing as error:
            # The names cover the older release, of which the 2021 one dropped an eighth.
            if error.status == 404:
                raise Unavailable("The 2021 release of ImageNet does not have it.") from None
            raise Failed(f"{error} Or set classes.dataset=imagenet21k_hub.") from None


def _count_members(path: Path) -> int:
    return sum(1 for _ in tar_members(path))


@dataclass
class OnImageNetOrg(Layout):
    store: Store
    downloader: Downloader

    def wnids(self) -> list[str]:
        return list(synsets())

    def places(self, wnids: Sequence[str]) -> ClassPhotos:
        jobs = (Job(wnid, wnid, f"{self.downloader.settings.imagenet_url}/{wnid}.tar") for wnid in wnids)
        tars = self.store.map(FetchClass(self.downloader), jobs)
        stored = {tar.id: self.store.folder(tar) / TAR for tar in tars if tar.usable}
        return {tar.id: replace(tar, facts={}) for tar in tars} | _in_class_tars(self.store, stored)


def hub_shards(store: Store, downloader: Downloader, count: int) -> Shards:
    names = [f"imagenet_w21-train-{index:04}.tar" for index in range(count)]
    jobs = (Job(name, name, downloader.hub_file(HUB_DATASET, name)) for name in names)
    return Shards(store, [store.folder(item) / TAR for item in required(store.map(FetchTar(downloader), jobs))])


def find_imagenet(folder: Path) -> tuple[dict[str, list[Path]], list[Path]]:
    """The folder's classes by wnid, or else its ImageNet shards. It never looks inside a class."""
    classes, tars = defaultdict(list), []
    level = [folder] if folder.is_dir() else []
    for _ in range(SEARCH_DEPTH):
        entries = sorted(path for parent in level for path in parent.iterdir() if not path.name.startswith("."))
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
    except (Rejected, OSError):
        pass  # It is reported when it is indexed.
    return False
