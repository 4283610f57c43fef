"""Photos from Wikimedia Commons, by concept name, with their credits."""

import html
import json
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from mvrag.common import MVRAGError, file_digest, one_line, words_of
from mvrag.common.images import load_image
from mvrag.config import DownloadSettings
from mvrag.remote.download import Downloader, Unavailable
from mvrag.remote.network import NetworkTask
from mvrag.sources.source import Source
from mvrag.store import Cost, Facts, Item, Job, Needs, Photo, Size, Store, Survey, Work

# Wikimedia refuses widths other than its standard ones, and asks for at most two connections.
WIDTH, CONNECTIONS = 960, 2
STAGE, RESULTS = "commons_photos", 50
MIN_SIDE = 256
SUFFIXES = {"image/jpeg": ".jpg", "image/png": ".png", "image/webp": ".webp"}


def _search(downloader: Downloader, source: str, out: Path) -> Facts:
    # Lower-case words alone, so that nothing in a name acts as a search operator.
    words = " ".join(re.findall(r"\w+(?:['.-]\w+)*", source.lower()))
    query = {
        "action": "query",
        "format": "json",
        "formatversion": 2,
        "generator": "search",
        "gsrsearch": f"{words} filetype:bitmap",
        "gsrnamespace": 6,
        "gsrlimit": RESULTS,
        "prop": "imageinfo",
        "iiprop": "url|mime|size|extmetadata",
        "iiurlwidth": WIDTH,
        "iiextmetadatafilter": "Artist|LicenseShortName",
    }
    url = f"{downloader.settings.commons_url}?{urlencode(query)}"
    photos = downloader.fetch(url, out / "answer.json", 20, _results) if words else []
    if not photos:
        raise Unavailable(f"Wikimedia Commons has no photo of {source!r}. Try another name for it.")
    return {"photos": photos}


def _results(path: Path) -> list[Facts]:
    answer = json.loads(path.read_bytes())
    # The API reports its errors, rate limits among them, with status 200.
    if not answer.keys() & {"query", "batchcomplete"}:
        raise ValueError("not a result")
    photos = []
    for page in sorted(answer.get("query", {}).get("pages", []), key=lambda page: page["index"]):
        [info] = page.get("imageinfo") or [{}]
        notes = {name: _plain(note["value"]) for name, note in (info.get("extmetadata") or {}).items()}
        usable = info.get("mime") in SUFFIXES and min(info["width"], info["height"]) >= MIN_SIDE
        if usable and notes.get("LicenseShortName"):
            credit = {"licence": notes["LicenseShortName"], "author": notes.get("Artist", "")}
            credit["url"] = info["descriptionurl"]
            title, address = page["title"].removeprefix("File:"), info.get("thumburl") or info["url"]
            photos.append({"title": title, "address": address, "suffix": SUFFIXES[info["mime"]], "credit": credit})
    return photos


def _plain(markup: object) -> str:
    return one_line(html.unescape(re.sub(r"<[^>]*>", " ", str(markup))))


def _download(downloader: Downloader, source: Facts, out: Path) -> Facts:
    path = out / f"photo{source['suffix']}"
    downloader.fetch(source["address"], path, 50, lambda file: load_image(file, at_least=32))
    return {"name": path.name, "content": file_digest(path)}


def commons_photos(store: Store, settings: DownloadSettings, concepts: Sequence[str], count: int) -> list[Item[Photo]]:
    """Up to `count` photos of each concept, best match first, as items of a corpus.

    A concept without photos has one rejected row, whose id is its name.
    """
    if not all(concept.strip() for concept in concepts):
        raise MVRAGError("One of the concepts for Wikimedia Commons is empty. Remove it.")
    polite = replace(store, compute=store.compute.changed(connections=min(CONNECTIONS, store.compute.connections)))
    downloader = Downloader(settings)
    search_task = NetworkTask("commons_searches", partial(_search, downloader))
    searches = polite.map(search_task, (Job(name, name, name) for name in dict.fromkeys(concepts)))
    found = [(search.id, photo) for search in searches for photo in search.facts.get("photos", [])[:count]]
    jobs = (Job(f"{concept}/{photo['title']}", [photo["title"], WIDTH], photo) for concept, photo in found)
    rows: list[Item[Any]] = [search for search in searches if not search.usable]
    downloads = polite.map(NetworkTask(STAGE, partial(_download, downloader)), jobs)
    for (concept, photo), item in zip(found, downloads, strict=True):
        if item.usable:
            caption = f"{concept}. {words_of(photo['title'].rpartition('.')[0])}"
            file = f"store/{item.key}/{item.facts['name']}"
            facts = {"caption": caption, "concept": concept, "file": file, "written": True, **photo["credit"]}
            item = Item(item.id, item.facts["content"], item.state, facts)
        rows.append(item)
    return rows


class Commons(Source[Photo]):
    name = "Wikimedia Commons"
    cost = Cost(download=0.2, disk=0.2, requests=4)

    def needs(self, survey: Survey) -> Needs:
        concepts, each = len(self.config.corpus.commons), self.config.corpus.commons_photos
        return Size(concepts * each, concepts), Work(STAGE, concepts * each, self.cost)

    def load(self, store: Store) -> list[Item[Photo]]:
        settings = self.config.corpus
        return commons_photos(store, self.config.download, settings.commons, settings.commons_photos)
