"""Openly licensed photos of Flickr, iNaturalist, museums and others, through Openverse's search."""

import json
import os
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from mvrag.common import Failed
from mvrag.remote.download import Downloader, Missing
from mvrag.sources.photos.web_search import MIN_SIDE, PhotoSearch, caption_of, plain
from mvrag.store import Facts, Photo

TOKEN = "OPENVERSE_TOKEN"
# The largest page that needs no token.
RESULTS = 20
# Beyond this, Openverse's own thumbnail of 600 pixels is taken.
MAX_ORIGINAL_SIDE = 2048
MAX_TAGS = 8
_NOT_PHOTOS = ("illustration", "digitized_artwork")
_MARKS = {"cc0": "CC0", "pdm": "Public Domain Mark"}


@cache
def _client(token: str) -> Any:
    import httpx2

    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return httpx2.AsyncClient(headers=headers, follow_redirects=True, timeout=None)


@dataclass
class OpenverseSearch(PhotoSearch):
    licences: tuple[str, ...]
    name, stage = "Openverse", "openverse_searches"

    @cached_property
    def downloader(self) -> Downloader:
        token = os.environ.get(TOKEN, "").strip()
        advice = "Try again later" if token else f"Without a token it allows few searches a day. Set {TOKEN}"
        return Downloader(self.settings, client=partial(_client, token), when_limited=advice)

    def question(self, words: str) -> Facts:
        licences = {*self.licences, "pdm"} if "cc0" in self.licences else set(self.licences)
        return {"q": words, "license": ",".join(sorted(licences)), "page": 1}

    def ask(self, question: Facts, out: Path) -> Facts:
        # Commons is asked directly, and Openverse names only its originals.
        query = question | {"page_size": RESULTS, "excluded_source": "wikimedia", "format": "json"}
        url = f"{self.settings.openverse_url}/images/?{urlencode(query)}"
        try:
            return self.downloader.fetch(url, out / "answer.json", 20, _page)
        except Missing as error:
            if error.status == 401:
                raise Failed(f"{error} Set {TOKEN} to a new token: each lasts some hours.") from error
            raise


def _page(path: Path) -> Facts:
    answer = json.loads(path.read_bytes())
    following = {"page": answer["page"] + 1} if answer["page"] < answer["page_count"] else None
    return {"photos": list(filter(None, map(_photo, answer["results"]))), "next": following}


def _photo(result: Facts) -> Photo | None:
    # Most fields may be null.
    sides = [result.get(side) or MIN_SIDE for side in ("width", "height")]
    unwanted = result.get("mature") or result.get("unstable__sensitivity") or result.get("category") in _NOT_PHOTOS
    address = (max(sides) > MAX_ORIGINAL_SIDE and result.get("thumbnail")) or result.get("url")
    if unwanted or min(sides) < MIN_SIDE or not (address and (licence := result.get("license"))):
        return None
    # Tags with an accuracy are a machine's guesses.
    tags = [tag["name"] for tag in result.get("tags") or [] if not tag.get("accuracy")]
    title = plain(result.get("title"))
    return {
        "id": f"{result['id']}/{title}",
        "title": title,
        "caption": caption_of(title, plain(", ".join(tags[:MAX_TAGS]))),
        "address": address,
        "url": result.get("foreign_landing_url") or address,
        "author": plain(result.get("creator")),
        "licence": f"{_MARKS.get(licence, f'CC {licence.upper()}')} {result.get('license_version') or ''}".strip(),
        "licence_url": result.get("license_url") or "",
    }
