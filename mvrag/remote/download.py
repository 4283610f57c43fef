"""The one downloader. A file is either whole and checked, or an error that names it."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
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
    """The server does not offer the file."""

    def __init__(self, name: str, status: int, hint: str = "") -> None:
        super().__init__(f"{name} answered {status}.{hint}")
        self.status = status


class Unavailable(Rejected):
    """Left out without counting as a failure, and asked for again by the next run."""

    cached = False


class _Retry(Exception):
    def __init__(self, problem: str, wait: float | None = None) -> None:
        self.problem, self.wait = problem, wait


@dataclass
class _File:
    url: str
    name: str
    target: Path
    megabytes: float
    etag: str | None = None
    """Of the bytes in `target`, while another try may carry on from them."""


@cache
def _client() -> Any:
    import httpx2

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

    def hub_file(self, dataset: str, name: str) -> str:
        return f"{self.settings.hub_url or _hub()}/datasets/{dataset}/resolve/main/{quote(name)}"

    def fetch[Content](self, url: str, target: Path, megabytes: float, read: Callable[[Path], Content]) -> Content:
        """Download to `target`, and give what `read` makes of it. A `read` that raises marks a bad transfer."""
        parts = urlsplit(url)
        # Without the query, which can hold a signature.
        name = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
        file, breaker, attempt = _File(url, name, target, megabytes), self.breakers[parts.netloc], 0
        while True:
            breaker.check()
            attempt += 1
            try:
                wait_for(self._transfer(file, self._headers(url)))
                file.etag = None
                content = _checked(target, read)
            except _Retry as retry:
                wait = min(2.0**attempt, self.settings.max_wait) if retry.wait is None else retry.wait
                if attempt == self.settings.attempts or wait > self.settings.max_wait:
                    raise breaker.failed(f"{name} {retry.problem}.") from None
                sleep(wait)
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
        etag, file.etag = file.etag, None
        if etag:
            headers |= {"Range": f"bytes={file.target.stat().st_size}-", "If-Range": etag}
        due = clock() + settings.timeout
        try:
            async with (
                asyncio.timeout_at(due) as deadline,
                _client().stream("GET", file.url, headers=headers) as response,
            ):
                if not (resumed := etag and response.status_code == 206):
                    _check_status(file.name, response, file.url.startswith(self.settings.hub_url or _hub()))
                if int(response.headers.get("Content-Length", 0)) > file.megabytes * MEGABYTE:
                    raise too_large
                with file.target.open("ab" if resumed else "wb") as written:
                    file.etag = response.headers.get("ETag")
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


def _check_status(name: str, response: Any, on_hub: bool) -> None:
    status = response.status_code
    login = " Run `hf auth login`, and accept the data set's terms on its page." if on_hub else ""
    if status in _BUSY:
        hint = f".{login} Lower compute.connections" if status == 429 else ""
        raise _Retry(f"answered {status}{hint}", _requested_wait(response.headers))
    if status != 200:
        raise Missing(name, status, login if status in (401, 403) else "")


def _requested_wait(headers: Any) -> float | None:
    """Retry-After as seconds or as a date, or the time to the reset in the hub's RateLimit header."""
    after = headers.get("Retry-After", "")
    if seconds := re.fullmatch(r"(\d+(?:\.\d+)?)", after) or re.search(r"\bt=(\d+)", headers.get("RateLimit", "")):
        return float(seconds[1])
    try:
        return max(0.0, (parsedate_to_datetime(after) - datetime.now(UTC)).total_seconds())
    except ValueError, TypeError:
        return None


def _checked[Content](path: Path, read: Callable[[Path], Content]) -> Content:
    try:
        return read(path)
    except Exception as error:  # Each format's parser has errors of its own.
        if isinstance(error, Unavailable | MemoryError) or (isinstance(error, OSError) and error.errno):
            raise
        raise _Retry("sent a damaged file, or an error page in place of one") from None


def required(items: Iterable[Item]) -> list[Item]:
    """For the files that a data set cannot do without, such as its lists."""
    items = list(items)
    if bad := next((item for item in items if not item.usable), None):
        error = Failed if bad.state == "failed" else MVRAGError
        raise error(f"Cannot get {bad.id}: {bad.reason} Run again to retry: finished downloads are kept.")
    return items
