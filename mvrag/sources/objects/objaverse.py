"""Seeded samples of Objaverse and Objaverse-XL. Only what is sampled is downloaded."""

import json
import re
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import quote, unquote

from mvrag.common import MVRAGError, words_of
from mvrag.common.seeds import seeded_sample
from mvrag.remote.download import Downloader
from mvrag.rendering.stage import RenderTask, blender_program, render_cost
from mvrag.sources.files import suffix_of
from mvrag.sources.licences import licence_name
from mvrag.sources.objects import downloads
from mvrag.sources.objects.downloads import INCOMING, MEAN_MEGABYTES, Remote
from mvrag.sources.source import Source
from mvrag.store import Cost, Item, Needs, Object, Size, Store, Survey, Work, rejection

if TYPE_CHECKING:
    from mvrag.sources.objects.objaverse_lists import Lists

LISTS, LIST_COUNT = "object_lists", 162
# One file is fetched for each object, so OBJ and glTF, which keep their colours in other files, are left out.
SELF_CONTAINED = ["glb", "fbx", "ply", "stl", "usdz"]
_GITHUB = re.compile(r"https://github\.com/([^/]+)/([^/]+)/blob/(.+)")
_SMITHSONIAN = "https://3d-api.si.edu/"


class Listing(NamedTuple):
    id: str
    remote: Remote | None
    credit: Object
    problem: str = ""


class Objaverse(Source[Object]):
    name = "objaverse"

    def list_work(self) -> Work:
        return Work(LISTS, min(LIST_COUNT, self.config.objects.count + 2), Cost(download=6, disk=1.5, serial=1))

    def needs(self, survey: Survey) -> Needs:
        return Size(self.config.objects.count), self.list_work(), *downloads.listing_work(self.config)

    def render_needs(self, count: int) -> Needs:
        cost = render_cost(self.config.render)
        if not self.config.objects.keep_files:
            yield Work(INCOMING, min(count, downloads.waiting_files(self.config)), Cost(disk=MEAN_MEGABYTES))
            cost = cost._replace(download=MEAN_MEGABYTES, requests=2)
        yield from (
            Work(RenderTask.stage, count, cost, "object", known=downloads.count_is_known(self.config)),
            blender_program(),
        )

    def listings(self, lists: Lists) -> list[Listing]:
        offered = lists.licensed(lists.objaverse(), self.config.objects.licences)
        return sketchfab_listings(lists, seeded_sample(offered, self.config.objects.count, self.config.seed))

    def rows(self, store: Store, wanted: list[Listing]) -> list[Item[Object]]:
        return downloads.listed_objects(store, self.config, {one.id: one.remote for one in wanted if one.remote})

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
        described = zip(self.rows(store, wanted), wanted, strict=True)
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
        return [on_hub.get(row[0]) or _outside_listing(*row) for row in sample]


def sketchfab_listings(lists: Lists, places: list[tuple[Any, ...]]) -> list[Listing]:
    records = lists.records(places)
    problems = {uid: "It is age-restricted." for uid, record in records.items() if record.age_restricted}
    return [
        Listing(uid, Remote("hub", f"glbs/{folder}/{uid}.glb"), records[uid].credit, problems.get(uid, ""))
        for _, folder, uid in places
    ]


def _outside_listing(name: str, part: str, address: str, licence: str, metadata: Any) -> Listing:
    """Only the known hosts are asked, whatever address a list holds."""
    suffix = suffix_of(address)
    title = unquote(address.rpartition("/")[2])[: -len(suffix)]
    with suppress(ValueError, TypeError, KeyError):
        title = str(json.loads(metadata)["title"])
    credit: Object = {"title": title, "licence": licence_name(licence), "url": address}
    if suffix[1:] in SELF_CONTAINED and (match := _GITHUB.fullmatch(address)):
        remote = Remote("github", quote("/".join(match.groups())), name)
        return Listing(name, remote, credit | {"author": match[1]})
    if suffix[1:] in SELF_CONTAINED and address.startswith(_SMITHSONIAN):
        remote = Remote("smithsonian", address.removeprefix(_SMITHSONIAN), name)
        return Listing(name, remote, credit | {"author": "Smithsonian Institution"})
    return Listing(name, None, credit, f"{address} is not a model file that {part} offers.")
