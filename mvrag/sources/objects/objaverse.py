"""Seeded samples of Objaverse and Objaverse-XL. Only what is sampled is downloaded."""

import hashlib
import json
import re
import struct
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import quote, unquote

from mvrag.common import MVRAGError, words_of
from mvrag.common.seeds import seeded_sample
from mvrag.remote.download import Downloader, Missing, Unavailable
from mvrag.remote.network import NetworkTask
from mvrag.sources.captions import licence_name
from mvrag.sources.files import suffix_of
from mvrag.sources.source import Source, stored_object
from mvrag.store import Cost, Item, Job, Needs, Object, Size, Store, Survey, Work, rejection

if TYPE_CHECKING:
    from mvrag.sources.objects.objaverse_lists import Lists

FILES, LISTS, LIST_COUNT = "object_files", "object_lists", 162
# One file is fetched for each object, so OBJ and glTF, which keep their colours in other files, are left out.
SELF_CONTAINED = ["glb", "fbx", "ply", "stl", "usdz"]
_GITHUB = re.compile(r"https://github\.com/([^/]+)/([^/]+)/blob/(.+)")
_SMITHSONIAN = "https://3d-api.si.edu/"


class Remote(NamedTuple):
    url: str
    suffix: str = ".glb"
    sha256: str | None = None
    """Given for files outside the hub, whose owners may have changed or removed them."""


class Listing(NamedTuple):
    id: str
    remote: Remote | None
    credit: Object
    problem: str = ""


def _download(downloader: Downloader, megabytes: float, source: Remote, out: Path) -> Object:
    def check(path: Path) -> None:
        if source.sha256 is None:
            return _check_glb(path)
        with path.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != source.sha256:
                raise Unavailable(f"{source.url} is no longer the file that Objaverse-XL lists.")

    try:
        downloader.fetch(source.url, out / f"object{source.suffix}", megabytes, check)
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


class Objaverse(Source[Object]):
    name = "objaverse"
    cost = Cost(download=11, disk=11, requests=2)

    def list_work(self) -> Work:
        return Work(LISTS, min(LIST_COUNT, self.config.objects.count + 2), Cost(download=6, disk=1.5, serial=1))

    def needs(self, survey: Survey) -> Needs:
        settings = self.config.objects
        # A filter may leave far fewer than were asked for.
        known = not (settings.licences or settings.xl_list)
        return Size(settings.count), self.list_work(), Work(FILES, settings.count, self.cost, "object", 1, known)

    def listings(self, lists: Lists) -> list[Listing]:
        offered = lists.licensed(lists.objaverse(), self.config.objects.licences)
        return sketchfab_listings(lists, seeded_sample(offered, self.config.objects.count, self.config.seed))

    def fetch(self, lists: Lists, wanted: list[Listing]) -> list[Item[Object]]:
        task = NetworkTask(FILES, partial(_download, lists.downloader, self.config.render.max_file_megabytes))
        rows = lists.store.map(task, (Job(one.id, one.id, one.remote) for one in wanted))
        return [row.with_facts(stored_object(row.key, row.facts["file"])) if row.usable else row for row in rows]

    def load(self, store: Store) -> list[Item[Object]]:
        # Late, so that a run on other objects does not wait for pyarrow.
        from mvrag.sources.objects.objaverse_lists import Lists

        lists = Lists(store, Downloader(self.config.download), LISTS)
        if not (listings := self.listings(lists)):
            raise MVRAGError(f"No object of {self.name} fits the settings under `objects`. Loosen them.")
        captions = lists.captions(one.id for one in listings)
        wanted, left_out = [], []
        for one in listings:
            captions[one.id] = captions.get(one.id) or words_of(one.credit["title"])
            if problem := one.problem or ("" if captions[one.id] else "It has neither a caption nor a name."):
                left_out.append(rejection(one.id, problem))
            else:
                wanted.append(one)
        described = zip(self.fetch(lists, wanted), wanted, strict=True)
        return [item.with_facts({"caption": captions[item.id], **one.credit}) for item, one in described] + left_out


class ObjaverseXL(Objaverse):
    name = "objaverse_xl"

    def listings(self, lists: Lists) -> list[Listing]:
        from mvrag.sources.objects.objaverse_lists import rows, xl_rows

        settings = self.config.objects
        sample = seeded_sample(xl_rows(lists, settings, SELF_CONTAINED), settings.count, self.config.seed)
        uids = {name for name, part, *_ in sample if part == "sketchfab"}
        places = [row for row in rows(lists.objaverse()) if row[0] in uids] if uids else []
        on_hub = {one.id: one for one in sketchfab_listings(lists, places)}
        return [on_hub.get(row[0]) or _outside_listing(lists.downloader, *row) for row in sample]


def sketchfab_listings(lists: Lists, places: list[tuple[Any, ...]]) -> list[Listing]:
    records = lists.records(places)
    problems = {uid: "It is age-restricted." for uid, record in records.items() if record.age_restricted}
    return [
        Listing(uid, Remote(lists.glb_url(folder, uid)), records[uid].credit, problems.get(uid, ""))
        for _, folder, uid in places
    ]


def _outside_listing(
    downloader: Downloader, name: str, part: str, address: str, licence: str, metadata: Any
) -> Listing:
    """Only the known hosts are asked, whatever address a list holds."""
    suffix = suffix_of(address)
    title = unquote(address.rpartition("/")[2])[: -len(suffix)]
    with suppress(ValueError, TypeError, KeyError):
        title = str(json.loads(metadata)["title"])
    credit: Object = {"title": title, "licence": licence_name(licence), "url": address}
    if suffix[1:] in SELF_CONTAINED and (match := _GITHUB.fullmatch(address)):
        url = f"{downloader.settings.github_url}/{quote('/'.join(match.groups()))}"
        return Listing(name, Remote(url, suffix, name), credit | {"author": match[1]})
    if suffix[1:] in SELF_CONTAINED and address.startswith(_SMITHSONIAN):
        url = f"{downloader.settings.smithsonian_url}/{address.removeprefix(_SMITHSONIAN)}"
        return Listing(name, Remote(url, suffix, name), credit | {"author": "Smithsonian Institution"})
    return Listing(name, None, credit, f"{address} is not a model file that {part} offers.")
