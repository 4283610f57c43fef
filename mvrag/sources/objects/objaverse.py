"""Seeded samples of Objaverse, Objaverse-XL and G-buffer Objaverse. Only what is sampled is downloaded."""

import hashlib
import json
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mvrag.common.errors import MVRAGError
from mvrag.common.seeds import digest
from mvrag.common.text import words_of
from mvrag.config import Config, ObjectSettings
from mvrag.remote.download import Downloader, DownloadTask, Missing, Unavailable
from mvrag.sources.files import suffix_of
from mvrag.sources.licences import licence_name
from mvrag.sources.objects.gobjaverse import ids_on_disk
from mvrag.sources.objects.objaverse_lists import OBJAVERSE, XL_COLUMNS, Lists, Record, accepted_licences, rows
from mvrag.sources.sampling import seeded_sample
from mvrag.store import Facts, Item, Job, Store

# One file is fetched for each object, so OBJ and glTF, which keep their colours in other files, are left out.
SELF_CONTAINED = ["glb", "fbx", "ply", "stl", "usdz"]
_GITHUB = re.compile(r"https://github\.com/([^/]+)/([^/]+)/blob/(.+)")
_SMITHSONIAN = "https://3d-api.si.edu/"


class Remote(NamedTuple):
    url: str
    suffix: str = ".glb"
    sha256: str | None = None
    """Given for files outside the hub, whose owners may have changed or removed them."""


class Entry(NamedTuple):
    id: str
    remote: Remote | None
    credit: Facts
    problem: str = ""


@dataclass
class _Fetch(DownloadTask):
    megabytes: float
    stage = "object_files"

    def compute(self, source: Remote, out: Path) -> Facts:
        def check(path: Path) -> None:
            if source.sha256 is None:
                return _check_glb(path)
            with path.open("rb") as file:
                if hashlib.file_digest(file, "sha256").hexdigest() != source.sha256:
                    raise Unavailable(f"{source.url} is no longer the file that Objaverse-XL lists.")

        try:
            self.downloader.fetch(source.url, out / f"object{source.suffix}", self.megabytes, check)
        except Missing as error:
            if source.sha256:
                raise Unavailable(str(error)) from None
            raise
        return {"file": f"object{source.suffix}"}


def _check_glb(path: Path) -> None:
    """Only that it arrived whole. One that its author broke is for the renderer to reject, once."""
    with path.open("rb") as file:
        magic, _, length = struct.unpack("<4sII", file.read(12))
    if magic != b"glTF" or length > path.stat().st_size:
        raise ValueError("not a whole GLB")


def dataset_objects(store: Store, config: Config) -> list[Item]:
    settings, lists = config.objects, Lists(store, Downloader(config.download))
    if settings.dataset == "objaverse_xl":
        entries = _xl_entries(lists, settings, config.seed)
    else:
        table = lists.gobjaverse() if settings.dataset == "gobjaverse" else lists.objaverse()
        offered = lists.licensed(table, settings.licences)
        if settings.dataset == "gobjaverse" and settings.gobjaverse_folder:
            on_disk = ids_on_disk(settings.gobjaverse_folder)
            offered = (place for place in offered if place[0] in on_disk)
        places = seeded_sample(offered, settings.count, config.seed)
        entries = _sketchfab_entries(lists, places)
    if not entries:
        raise MVRAGError(f"No object of {settings.dataset} fits the settings under `objects`. Loosen them.")
    captions = lists.captions(entry.id for entry in entries)
    wanted, left_out = [], []
    for entry in entries:
        captions[entry.id] = captions.get(entry.id) or words_of(entry.credit["title"])
        if problem := entry.problem or ("" if captions[entry.id] else "It has neither a caption nor a name."):
            left_out.append(Item(entry.id, "", "rejected", reason=problem))
        else:
            wanted.append(entry)
    if settings.dataset == "gobjaverse":
        ids = {uid: name for name, _, uid in places}
        items = [Item(e.id, digest("gobjaverse", e.id), "reused", {"gobjaverse": ids[e.id]}) for e in wanted]
    else:
        task = _Fetch(lists.downloader, config.render.max_file_megabytes)
        items = [
            item.with_facts(file=f"store/{item.key}/{item.facts['file']}", root=f"store/{item.key}")
            if item.usable
            else item
            for item in store.map(task, (Job(entry.id, entry.id, entry.remote) for entry in wanted))
        ]
    described = zip(items, wanted, strict=True)
    return [item.with_facts(caption=captions[item.id], **entry.credit) for item, entry in described] + left_out


def _sketchfab_entries(lists: Lists, places: list[tuple[Any, ...]]) -> list[Entry]:
    records: dict[str, Record] = lists.records(places)
    return [
        Entry(
            uid,
            Remote(lists.downloader.hub_file(OBJAVERSE, f"glbs/{folder}/{uid}.glb")),
            records[uid].credit,
            "It is age-restricted." if records[uid].age_restricted else "",
        )
        for _, folder, uid in places
    ]


def check_xl_list(path: Path) -> None:
    try:
        absent = set(XL_COLUMNS).difference(pq.read_schema(path).names)
    except (OSError, ValueError) as error:
        raise MVRAGError(f"objects.xl_list, {path}, is not a parquet file that can be read. Check the path.") from error
    if absent:
        raise MVRAGError(f"{path} lacks the column {min(absent)}. It needs: {', '.join(XL_COLUMNS)}.")


def _xl_rows(lists: Lists, settings: ObjectSettings) -> Iterator[tuple[Any, ...]]:
    if settings.xl_list:
        check_xl_list(settings.xl_list)
    tables = [settings.xl_list] if settings.xl_list else lists.xl(settings.xl_parts)
    kind = pc.utf8_lower(pc.field("fileType").cast(pa.string()))
    where = kind.isin(SELF_CONTAINED) & pc.field("source").isin(settings.xl_parts)
    present = {name for table in tables for (name,) in rows(table, ["license"])} if settings.licences else ()
    accepted = set(accepted_licences(present, settings.licences)) if settings.licences else None
    for table in tables:
        for address, part, licence, _, sha256, metadata in rows(table, XL_COLUMNS, where):
            # Cap3D names an object in the same way.
            name = address and (address.rpartition("/")[2] if part == "sketchfab" else sha256)
            if name and (accepted is None or licence in accepted):
                yield name, part, address, licence, metadata


def _xl_entries(lists: Lists, settings: ObjectSettings, seed: int) -> list[Entry]:
    sample = seeded_sample(_xl_rows(lists, settings), settings.count, seed)
    uids = {name for name, part, *_ in sample if part == "sketchfab"}
    places = [row for row in rows(lists.objaverse()) if row[0] in uids] if uids else []
    on_hub = {entry.id: entry for entry in _sketchfab_entries(lists, places)}
    return [on_hub.get(row[0]) or _outside_entry(lists.downloader, *row) for row in sample]


def _outside_entry(downloader: Downloader, name: str, part: str, address: str, licence: str, metadata: Any) -> Entry:
    """Only the known hosts are asked, whatever address a list holds."""
    suffix = suffix_of(address)
    title = unquote(address.rpartition("/")[2])[: -len(suffix)]
    with suppress(ValueError, TypeError, KeyError):
        title = str(json.loads(metadata)["title"])
    credit = {"title": title, "licence": licence_name(licence), "url": address}
    if suffix[1:] in SELF_CONTAINED and (match := _GITHUB.fullmatch(address)):
        url = f"{downloader.settings.github_url}/{quote('/'.join(match.groups()))}"
        return Entry(name, Remote(url, suffix, name), credit | {"author": match[1]})
    if suffix[1:] in SELF_CONTAINED and address.startswith(_SMITHSONIAN):
        url = f"{downloader.settings.smithsonian_url}/{address.removeprefix(_SMITHSONIAN)}"
        return Entry(name, Remote(url, suffix, name), credit | {"author": "Smithsonian Institution"})
    return Entry(name, None, credit, f"{address} is not a model file that {part} offers.")
