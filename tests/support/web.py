"""Loopback copies of Wikimedia Commons and Openverse, with the answers and limits that they document."""

from urllib.parse import parse_qsl, urlsplit

import pytest

from tests.support.layouts import picture
from tests.support.servers import as_json, status

COMMONS, OPENVERSE = "/commons", "/openverse/images/"
STANDARD_WIDTHS = (20, 40, 60, 120, 250, 330, 500, 960, 1280, 1920, 3840)
LICENCES = {"by", "by-sa", "by-nd", "by-nc", "by-nc-sa", "by-nc-nd", "cc0", "pdm", "sampling+", "nc-sampling+"}


def query_of(request):
    return dict(parse_qsl(urlsplit(request.path).query))


def _holds(text, words):
    return all(word in text.lower() for word in words.split())


class Web:
    def __init__(self, server):
        self.server, self.files, self.results = server, [], []
        self.anonymous_searches, self.token = 10, "a-token"
        server.files |= {COMMONS: self._commons, OPENVERSE: self._openverse}

    def _content(self, content):
        return content or picture(1000 + len(self.files) + len(self.results))

    def on_commons(self, title, content=None, licence="CC BY-SA 4.0", about="", width=2000, mime="image/jpeg"):
        """Gives the path of the thumbnail that should be asked for."""
        number = len(self.files)
        widths = [one for one in STANDARD_WIDTHS if one < width]
        self.server.files |= dict.fromkeys((f"/thumb/{number}/{one}px" for one in widths), self._content(content))
        self.server.files[f"/original/{number}"] = status(429, Retry_After=600)
        notes = {"Artist": '<a href="//x">Zo&euml;</a> K.', "LicenseShortName": licence, "ImageDescription": about}
        notes["LicenseUrl"] = "https://creativecommons.org/licenses/by-sa/4.0"
        info = {"width": width, "height": width, "mime": mime, "descriptionurl": f"https://wiki.test/page/{number}"}
        info["extmetadata"] = {name: {"value": value, "source": "commons-desc-page"} for name, value in notes.items()}
        self.files.append((number, title, f"{title} {about}", info))
        return f"/thumb/{number}/{960 if width > 960 else 500}px"

    def _commons(self, request):
        query = query_of(request)
        words, start, limit = query["gsrsearch"], int(query.get("gsroffset", 0)), int(query["gsrlimit"])
        found = [file for file in self.files if _holds(file[2], words.removesuffix("filetype:bitmap"))]
        pages = [
            {"ns": 6, "index": index, "title": f"File:{title}", "imageinfo": [info | self._urls(number, info, query)]}
            for index, (number, title, _, info) in enumerate(found[start : start + min(limit, 50)], start + 1)
        ]
        more = {"continue": {"gsroffset": start + limit, "continue": "gsroffset||"}} if found[start + limit :] else {}
        # In the order of their page ids, and not of the search.
        as_json(200, {"batchcomplete": True, **more, **({"query": {"pages": pages[::-1]}} if pages else {})})(request)

    def _urls(self, number, info, query):
        original = f"{self.server.url}/original/{number}"

        def scaled(wanted):
            width = min(one for one in STANDARD_WIDTHS if one >= wanted)
            unscaled = f"{original}?utm_content=thumbnail_unscaled"
            return f"{self.server.url}/thumb/{number}/{width}px" if width < info["width"] else unscaled

        wanted = int(query["iiurlwidth"])
        return {"url": original, "thumburl": scaled(wanted), "responsiveUrls": {"2": scaled(2 * wanted)}}

    def on_openverse(self, title, content=None, licence="by", tags=(), **fields):
        number = len(self.results)
        path = f"/flickr/{number}.jpg"
        self.server.files[path] = self.server.files[f"{OPENVERSE}{number}/thumb/"] = self._content(content)
        result = dict.fromkeys(("category", "filesize", "filetype", "creator_url")) | {
            "id": str(number),
            "title": title,
            "foreign_landing_url": f"https://flickr.test/photos/{number}",
            "url": self.server.url + path,
            "thumbnail": f"{self.server.url}{OPENVERSE}{number}/thumb/",
            "creator": "Tim S.",
            "license": licence,
            "license_version": "2.0",
            "license_url": f"https://creativecommons.org/licenses/{licence}/2.0/",
            "source": "flickr",
            "tags": [{"name": name, "accuracy": None} for name in tags],
            "mature": False,
            "width": 1024,
            "height": 768,
        }
        self.results.append(result | fields)
        return path

    def _openverse(self, request):
        query, token = query_of(request), request.headers.get("Authorization")
        page, size, licences = int(query["page"]), int(query["page_size"]), set(query["license"].split(","))
        if token not in (None, f"Bearer {self.token}") or size > (50 if token else 20) or page * size > 240:
            return as_json(401, {"detail": "Incorrect authentication credentials."})(request)
        if not licences <= LICENCES:
            return as_json(400, {"error": "InputError", "fields": ["license"]})(request)
        self.anonymous_searches -= not token
        if not token and self.anonymous_searches < 0:
            return as_json(429, {"detail": "Request was throttled."}, Retry_After=80_000)(request)
        found = [
            result
            for result in self.results
            if _holds(f"{result['title']} {result['tags']}", query["q"][:200])
            and result["source"] not in query.get("excluded_source", "").split(",")
        ]
        answer = {"result_count": len(found), "page_count": -(-len(found) // size), "page_size": size, "page": page}
        return as_json(200, answer | {"results": found[(page - 1) * size : page * size]})(request)


@pytest.fixture
def web(server, monkeypatch):
    monkeypatch.delenv("OPENVERSE_TOKEN", raising=False)
    return Web(server)
