"""Photos from Wikimedia Commons, by concept name, with their credits."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from urllib.parse import urlencode, urlsplit

from mvrag.common import MVRAGError, words_of
from mvrag.config import DownloadSettings
from mvrag.remote.download import Downloader, Unavailable
from mvrag.sources.photos.fetching import STAGE, PhotoFetcher
from mvrag.sources.photos.web_search import MIN_SIDE, PhotoSearch, caption_of, plain
from mvrag.sources.source import Source
from mvrag.store import Cost, Facts, Item, Needs, Photo, Size, Store, Survey, Work, rejection

# Wikimedia rounds this up to its standard 500, and offers the double, its standard 960, beside it.
WIDTH = 480
# The most thumbnails that one answer names, and the most connections that Wikimedia allows.
RESULTS, CONNECTIONS = 50, 2
KINDS = ("image/jpeg", "image/png", "image/webp", "image/tiff")


def _advice(settings: DownloadSettings) -> str:
    if settings.contact:
        return "Try again later"
    return "Give your email address as download.contact, for which Wikimedia allows 200 requests a minute and not 10"


def web_fetcher(store: Store, settings: DownloadSettings) -> PhotoFetcher:
    """Within Wikimedia's limits, which suit the other services too."""
    polite = replace(store, compute=store.compute.changed(connections=min(CONNECTIONS, store.compute.connections)))
    # A service that the settings name may serve its photos itself, even if it is a mirror on a private host.
    mirrors = (urlsplit(url).netloc for url in (settings.commons_url, settings.openverse_url))
    return PhotoFetcher(polite, settings.changed(own_hosts=(*settings.own_hosts, *mirrors)))


class CommonsSearch(PhotoSearch):
    name, stage, version = "Wikimedia Commons", "commons_searches", 2

    @cached_property
    def downloader(self) -> Downloader:
        return Downloader(self.settings, when_limited=_advice(self.settings))

    def ask(self, question: Facts, out: Path) -> Facts:
        query = {
            "action": "query",
            "format": "json",
            "formatversion": 2,
            "generator": "search",
            "gsrsearch": f"{question['words']} filetype:bitmap",
            "gsrnamespace": 6,
            "gsrlimit": RESULTS,
            "gsroffset": question.get("offset", 0),
            "prop": "imageinfo",
            "iiprop": "url|mime|size|extmetadata",
            "iiurlwidth": WIDTH,
            "iiextmetadatafilter": "Artist|ImageDescription|LicenseShortName|LicenseUrl",
        }
        url = f"{self.settings.commons_url}?{urlencode(query)}"
        page = self.downloader.fetch(url, out / "answer.json", 20, _page)
        if not (page["photos"] or page["next"]):
            raise Unavailable(_no_photo(question["words"]))
        return page


def _no_photo(name: str) -> str:
    return f"Wikimedia Commons has no photo of {name!r}. Try another name for it."


def _page(path: Path) -> Facts:
    answer = json.loads(path.read_bytes())
    # The API reports its errors, rate limits among them, with status 200.
    if not answer.keys() & {"query", "batchcomplete"}:
        raise ValueError("not a result")
    files = sorted(answer.get("query", {}).get("pages", []), key=lambda file: file["index"])
    offset = answer.get("continue", {}).get("gsroffset")
    return {"photos": list(filter(None, map(_photo, files))), "next": {"offset": offset} if offset else None}


def _photo(file: Facts) -> Photo | None:
    [info] = file.get("imageinfo") or [{}]
    notes = {name: plain(note["value"]) for name, note in (info.get("extmetadata") or {}).items()}
    usable = info.get("mime") in KINDS and min(info["width"], info["height"]) >= MIN_SIDE
    if not (usable and notes.get("LicenseShortName") and (address := _thumbnail(info))):
        return None
    title = file["title"].removeprefix("File:")
    return {
        "id": title,
        "title": title,
        "caption": caption_of(title, notes.get("ImageDescription", "")),
        "address": address,
        "url": info["descriptionurl"],
        "author": notes.get("Artist", ""),
        "licence": notes["LicenseShortName"],
        "licence_url": notes.get("LicenseUrl", ""),
    }


def _thumbnail(info: Facts) -> str | None:
    """The wider one. In place of a width that the file lacks stands its original, which scripts are refused."""
    offered = filter(None, [(info.get("responsiveUrls") or {}).get("2"), info.get("thumburl")])
    return next((address for address in offered if urlsplit(address).path != urlsplit(info["url"]).path), None)


def commons_photos(store: Store, settings: DownloadSettings, concepts: Sequence[str], count: int) -> list[Item[Photo]]:
    """Up to `count` photos of each concept, best match first, as items of a corpus.

    A concept without photos has one rejected row, whose id is its name.
    """
    if not all(concept.strip() for concept in concepts):
        raise MVRAGError("One of the concepts for Wikimedia Commons is empty. Remove it.")
    search, fetcher = CommonsSearch(store, settings), web_fetcher(store, settings)
    rows: list[Item[Photo]] = []
    for concept in dict.fromkeys(concepts):
        page = next(search.pages(concept), None)
        if page and (photos := page.facts.get("photos")):
            rows += _refilled(fetcher, [_in_corpus(concept, photo) for photo in photos], count)
        else:
            rows.append(page if page and page.state == "failed" else rejection(concept, _no_photo(concept)))
    return rows


def _in_corpus(concept: str, photo: Photo) -> Photo:
    caption = f"{concept}. {words_of(photo['title'].rpartition('.')[0])}"
    return photo | {"id": f"{concept}/{photo['title']}", "caption": caption, "concept": concept, "written": True}


def _refilled(fetcher: PhotoFetcher, photos: Sequence[Photo], count: int) -> list[Item[Photo]]:
    """A photo that another has replaced does not count as a failure."""
    rows: list[Item[Photo]] = []
    while (lacking := count - sum(row.usable for row in rows)) and len(rows) < len(photos):
        rows += fetcher.rows(photos[len(rows) : len(rows) + lacking])
    return [replace(row, state="rejected") if row.state == "failed" and not lacking else row for row in rows]


class Commons(Source[Photo]):
    name = CommonsSearch.name
    cost = Cost(download=0.2, disk=0.2, requests=4)

    def needs(self, survey: Survey) -> Needs:
        concepts, each = len(self.config.corpus.commons), self.config.corpus.commons_photos
        return Size(concepts * each, concepts), Work(STAGE, concepts * each, self.cost)

    def load(self, store: Store) -> list[Item[Photo]]:
        settings = self.config.corpus
        return commons_photos(store, self.config.download, settings.commons, settings.commons_photos)
