"""The one fetcher of photos by address: search results from the web, and the hits of a list of captions."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import batched
from pathlib import Path
from typing import Any

from PIL import Image
from platformdirs import user_cache_path

from mvrag.common import Rejected, file_digest
from mvrag.common.images import load_image
from mvrag.config import ComputeSettings, DownloadSettings
from mvrag.remote.download import Downloader, Missing
from mvrag.remote.network import NetworkTask
from mvrag.store import Facts, Item, Job, Photo, Store, Workspace

STAGE = "fetched_photos"
MAX_MEGABYTES = 20
# Smaller ones are counters and "removed" icons.
MIN_SIDE = 32
AT_ONCE = 6
_GONE = (404, 410)


def user_store() -> Store:
    """For what is fetched outside a pipeline run."""
    return Store(Workspace.create(user_cache_path("mvrag") / "web"), ComputeSettings())


def impatient(settings: DownloadSettings) -> DownloadSettings:
    """For photos that the next hit can replace."""
    return settings.changed(
        attempts=1,
        max_wait=0,
        timeout=min(settings.timeout, 10),
        min_kilobytes_per_second=max(settings.min_kilobytes_per_second, 100),
    )


def without_download(photo: Photo) -> Photo:
    """A stored hit as it was before it was fetched. Any other photo stays as it is."""
    bare = photo.copy()
    if "address" in bare:
        del bare["file"]
    return bare


def _client(own_hosts: tuple[str, ...]) -> Any:
    from mvrag.remote.public_hosts import public_client

    return public_client(own_hosts)


def _download(downloader: Downloader, address: str, out: Path) -> Facts:
    path = out / "photo"
    try:
        picture = downloader.fetch(address, path, MAX_MEGABYTES, partial(load_image, at_least=MIN_SIDE))
    except Missing as error:
        if error.status in _GONE:
            raise Rejected(str(error)) from error
        raise
    except ValueError as error:
        raise Rejected("Its address is malformed.") from error
    if min(picture.size) < MIN_SIDE:
        raise Rejected(f"It is smaller than {MIN_SIDE} pixels.")
    path = path.rename(path.with_suffix(_suffix(path)))
    return {"name": path.name, "content": file_digest(path)}


def _suffix(path: Path) -> str:
    """By its content, since many addresses have none or a wrong one."""
    try:
        with Image.open(path) as image:
            return ".jpg" if image.format in ("JPEG", "MPO") else f".{image.format}".lower()
    except Image.UnidentifiedImageError:
        return ".heic"


@dataclass
class PhotoFetcher:
    store: Store
    settings: DownloadSettings
    absolute: bool = False
    """Whether each `file` is, for a reader in another work folder."""
    problems: list[Item] = field(default_factory=list)
    """The photos that `arrived` has passed over."""

    @property
    def may_yet_arrive(self) -> bool:
        """Whether any of those failed for a cause that may pass."""
        return any(row.state == "failed" for row in self.problems)

    @cached_property
    def _downloader(self) -> Downloader:
        client = partial(_client, self.settings.own_hosts)
        return Downloader(self.settings, client=client, when_limited="Try again later")

    def rows(self, photos: Sequence[Photo]) -> list[Item[Photo]]:
        """Each photo with its `file` in the store and its content as the key, or the reason why it has none."""
        photos = [photo | {"address": photo.get("address") or photo["url"]} for photo in photos]
        jobs = (Job(photo["id"], photo["address"], photo["address"]) for photo in photos)
        rows: list[Item[Any]] = []
        task = NetworkTask(STAGE, partial(_download, self._downloader))
        for photo, item in zip(photos, self.store.map(task, jobs), strict=True):
            if item.usable:
                file = f"store/{item.key}/{item.facts['name']}"
                facts = photo | {"file": str(self.store.workspace.root / file) if self.absolute else file}
                rows.append(Item(item.id, item.facts["content"], item.state, facts))
            else:
                rows.append(item)
        return rows

    def arrived(self, photos: Iterable[Photo]) -> Iterator[Photo]:
        """In order, without the dead links. Those that have no `file` are downloaded, a few ahead of the reader."""
        for batch in batched(photos, AT_ONCE, strict=False):
            rows = iter(self.rows([photo for photo in batch if "file" not in photo]))
            for photo in batch:
                if "file" in photo:
                    yield photo
                elif (row := next(rows)).usable:
                    yield row.facts | {"key": row.key}
                else:
                    self.problems.append(row)
