"""The one downloader. A file is either whole and checked, or an error that names it."""

import asyncio
import json
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from mvrag.common import Failed, MVRAGError, Rejected
from mvrag.common.layout import VERSION
from mvrag.config import DownloadSettings
from mvrag.remote.network import Breaker, sleep, wait_for
from mvrag.store import Item

MEGABYTE = 10**6
LIST_MEGABYTES = 4000
_BUSY = {408, 416, 425, 429, 500, 502, 503, 504}


class Missing(Failed):
    """The server does not offer the file: it refuses, or keeps sending a web page in its place."""

    def __init__(self, reason: str, status: int) -> None:
        super().__init__(reason)
        self.status = status


class Unavailable(Rejected):
    """Left out without counting as a failure, and asked for again by the next run."""

    cached = False


class _Retry(Exception):
    def __init__(self, problem: str, wait: float = 0, is_page: bool = False) -> None:
        self.problem, self.wait, self.is_page = problem, wait, is_page


@dataclass
class _File:
    url: str
    name: str
    target: Path
    megabytes: float

    @property
    def mark(self) -> Path:
        """Lies beside an unfinished file with its name and version, so that a later try or run can carry on."""
        return self.target.with_name(f"{self.target.name}.unfinished")

    def unfinished(self) -> tuple[int, str]:
        """The size and version of what there is to carry on from."""
        with suppress(FileNotFoundError, ValueError):
            name, version = json.loads(self.mark.read_bytes())
            if name == self.name:
                return self.target.stat().st_size, version
        return 0, ""


@cache
def _client() -> Any:
    import httpcore2
    import httpx2

    # Its 64 kB cost a turn of the event loop each, and no option sets them.
    httpcore2.AsyncHTTP11Connection.READ_NUM_BYTES = 2**20
    return httpx2.AsyncClient(follow_redirects=True, timeout=None, limits=httpx2.Limits(max_connections=None))


def hub_token() -> str | None:
    from huggingface_hub import get_token

    return get_token()


def _hub() -> str:
    from huggingface_hub import constants

    return constants.ENDPOINT.rstrip("/")


@dataclass
class Downloader:
    settings: DownloadSettings
    breakers: dict[str, Breaker] = field(default_factory=lambda: defaultdict(Breaker))
    client: Callable[[], Any] = _client
    when_limited: str = "Lower compute.connections"

    def hub_file(self, dataset: str, name: str) -> str:
        return f"{self.settings.hub_url or _hub()}/datasets/{dataset}/resolve/main/{quote(name)}"

    def fetch[Content](self, url: str, target: Path, megabytes: float, read: Callable[[Path], Content]) -> Content:
        """Download to `target`, and give what `read` makes of it. A `read` that raises marks a bad transfer."""
        parts = urlsplit(url)
        # Without the query, which can hold a signature.
        name = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
        file, breaker, attempt = _File(url, name, target, megabytes), self.breakers[parts.netloc], 0
        furthest, _ = file.unfinished()
        while True:
            breaker.check()
            attempt, started = attempt + 1, time.monotonic()
            try:
                wait_for(self._transfer(file, self._headers(url)))
                file.mark.unlink(missing_ok=True)
                content = _checked(target, read)
            except _Retry as retry:
                # A try that got further, at the lowest rate or better, is no failure.
                size, least = file.unfinished()[0], 1000 * self.settings.min_kilobytes_per_second
                if size - furthest > least * (time.monotonic() - started):
                    furthest, attempt = size, 0
                if attempt == self.settings.attempts or retry.wait > self.settings.max_wait:
                    failure = breaker.failed(f"{name} {retry.problem}.")
                    raise Missing(str(failure), 200) if retry.is_page else failure from None
                sleep(max(retry.wait, min(2.0**attempt, self.settings.max_wait)))
            else:
                breaker.succeeded()
                return content

    def _headers(self, url: str) -> dict[str, str]:
        contact = f" ({self.settings.contact})" if self.settings.contact else ""
        # Uncompressed, so that the size limit and the rate count the same bytes that reach the disk.
        headers = {"User-Agent": f"mvrag/{VERSION}{contact} httpx2", "Accept-Encoding": "identity"}
        # The client drops this header when it is redirected to another host.
        if url.startswith(f"{_hub()}/") and (token := hub_token()):
            headers["Authorization"] = f"Bearer {token}"
        return headers

    async def _transfer(self, file: _File, headers: dict[str, str]) -> None:
        import httpx2

        settings, clock = self.settings, asyncio.get_running_loop().time
        too_large = Unavailable(f"{file.name} is larger than the limit of {file.megabytes:g} MB.")
        size, version = file.unfinished()
        if size:
            headers |= {"Range": f"bytes={size}-", "If-Range": version}
        due = clock() + settings.timeout
        try:
            async with (
                asyncio.timeout_at(due) as deadline,
                self.client().stream("GET", file.url, headers=headers) as response,
            ):
                if response.status_code in (200, 416):
                    file.mark.unlink(missing_ok=True)
                if not (resumed := size and response.status_code == 206):
                    _check_status(
                        file.name, response, file.url.startswith(self.settings.hub_url or _hub()), self.when_limited
                    )
                if int(response.headers.get("Content-Length", 0)) > file.megabytes * MEGABYTE:
                    raise too_large
                with file.target.open("ab" if resumed else "wb") as written:
                    if not resumed and (offered := _version(response.headers)):
                        file.mark.write_text(json.dumps([file.name, offered]))
                    async for chunk in response.aiter_bytes():
                        written.write(chunk)
                        if written.tell() > file.megabytes * MEGABYTE:
                            raise too_large
                        # Bytes buy time, but none can be saved up for a later trickle.
                        bought = len(chunk) / (1000 * settings.min_kilobytes_per_second)
                        deadline.reschedule(due := min(due + bought, clock() + settings.timeout))
        except TimeoutError:
            raise _Retry("was too slow. Check the connection, or raise download.timeout") from None
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise _Retry(f"did not arrive ({type(error).__name__}). Check the connection") from None


def _check_status(name: str, response: Any, on_hub: bool, when_limited: str) -> None:
    status = response.status_code
    login = " Run `hf auth login`, and accept the data set's terms on its page." if on_hub else ""
    if status in _BUSY:
        hint = f".{login} {when_limited}" if status == 429 else ""
        raise _Retry(f"answered {status}{hint}", _requested_wait(status, response.headers))
    if status != 200:
        raise Missing(f"{name} answered {status}.{login if status in (401, 403) else ''}", status)


def _version(headers: Any) -> str | None:
    """If-Range takes no weak tag."""
    return tag if (tag := headers.get("ETag")) and not tag.startswith("W/") else headers.get("Last-Modified")


def _requested_wait(status: int, headers: Any) -> float:
    """The time to the reset of the hub's rate limit, or Retry-After as seconds or as a date."""
    # Every answer of the hub has this header. It is the cause only if no request remains, and it rounds down.
    if status == 429 and (reset := re.search(r"\br\s*=\s*0\s*;\s*t\s*=\s*(\d+)", headers.get("RateLimit", ""))):
        return float(reset[1]) + 1
    if re.fullmatch(r"\d+(\.\d+)?", after := headers.get("Retry-After", "")):
        return float(after)
    try:
        return (parsedate_to_datetime(after) - datetime.now(UTC)).total_seconds()
    except ValueError, TypeError:
        return 0


def is_web_page(path: Path) -> bool:
    with path.open("rb") as file:
        return re.match(rb"(\xef\xbb\xbf)?\s*<(!doctype|html|head|\?xml)", file.read(200), re.IGNORECASE) is not None


def _checked[Content](path: Path, read: Callable[[Path], Content]) -> Content:
    try:
        return read(path)
    except Exception as error:  # Each format's parser has errors of its own.
        if isinstance(error, Unavailable | MemoryError) or (isinstance(error, OSError) and error.errno):
            raise
        raise _Retry("sent a damaged file, or an error page in place of one", is_page=is_web_page(path)) from None


def required(items: Iterable[Item]) -> list[Item]:
    """For the files that a data set cannot do without, such as its lists."""
    items = list(items)
    if bad := next((item for item in items if not item.usable), None):
        error = Failed if bad.state == "failed" else MVRAGError
        raise error(f"Cannot get {bad.id}: {bad.reason} Run again to retry: finished downloads are kept.")
    return items
