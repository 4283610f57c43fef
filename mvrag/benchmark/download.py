"""A benchmark's files from the hub, with its archives unpacked."""

import json
import posixpath
import re
import shutil
import tarfile
import zipfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import IO

from mvrag.benchmark.files import ARCHIVE, no_layout
from mvrag.common import MVRAGError, digest
from mvrag.common.images import IMAGE_SUFFIXES
from mvrag.config import DownloadSettings
from mvrag.remote.download import LIST_MEGABYTES, MEGABYTE, Downloader, Unavailable, is_web_page, required
from mvrag.remote.network import NetworkTask
from mvrag.sources.files import suffix_of
from mvrag.store import Facts, Job, Store

DOWNLOADS, FILES = "benchmark_files", "files"
MAX_UNPACKED_MEGABYTES = 20_000
_SHARD = re.compile(r"\.*|((train|test|val|data|images|shard|part)[._-]?)?\d+(-of-\d+)?", re.IGNORECASE)
_READ = IMAGE_SUFFIXES | {".parquet", ".json", ".jsonl", ".csv", ".tsv", ".txt"}


def download_benchmark(store: Store, settings: DownloadSettings, dataset: str) -> tuple[Path, str]:
    """The data set's folder, and its revision."""
    download = partial(_download, Downloader(settings), store.compute.connections)
    try:
        task = NetworkTask(DOWNLOADS, download, version=2, resumes=True)
        [item] = required(store.map(task, [Job(dataset, dataset, dataset)]))
    except MVRAGError as error:
        raise type(error)(
            f"{error} Or give a copy as benchmark.folder, or hold out your own data with benchmark.dataset=null."
        ) from error
    return store.folder(item) / FILES, item.facts["revision"]


def _download(downloader: Downloader, connections: int, source: str, out: Path) -> Facts:
    api = downloader.hub_file(source, "").replace("/datasets/", "/api/datasets/").partition("/resolve/")[0]
    revision, names = downloader.fetch(api, out / "listing.json", 100, _listing)
    archives = [name for name in names if ARCHIVE.search(name) and _stays_inside(name)]
    wanted = [*filter(_is_read, names), *archives]
    if not wanted:
        raise MVRAGError(no_layout(f"The data set {source}", names))

    def fetch(name: str) -> None:
        draft, target = out / f"{digest(name)}{suffix_of(name)}", out / FILES / name
        # An empty file stands for an archive that is unpacked.
        done = out / f"{digest(name)}.unpacked" if name in archives else target
        if done.exists():
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        read = partial(_unpack, target, len(archives) > 1) if name in archives else _check_transfer
        downloader.fetch(downloader.hub_file(source, name), draft, LIST_MEGABYTES, read)
        if name in archives:
            draft.write_bytes(b"")
        draft.rename(done)

    pool = ThreadPoolExecutor(connections)
    try:
        list(pool.map(fetch, wanted))
    finally:
        pool.shutdown(cancel_futures=True)
    return {"revision": revision}


def _listing(path: Path) -> tuple[str, list[str]]:
    listing = json.loads(path.read_bytes())
    return str(listing["sha"]), [str(file["rfilename"]) for file in listing["siblings"]]


def _check_transfer(path: Path) -> None:
    """Pictures are not decoded, or one that is damaged on the hub itself would hold up all the others."""
    if is_web_page(path):
        raise ValueError("an error page")
    if path.suffix == ".parquet":
        import pyarrow.parquet

        pyarrow.parquet.read_metadata(path)


def _stays_inside(name: str) -> bool:
    return not {"", ".."} & set(re.split(r"[/\\]", name))


def _is_read(name: str) -> bool:
    return suffix_of(name) in _READ and _stays_inside(name)


def _members(path: Path) -> Iterator[tuple[str, int, IO[bytes]]]:
    """The name, size and content of each plain file. Links are left out."""
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as zipped:
            yield from ((one.filename, one.file_size, zipped.open(one)) for one in zipped.infolist())
    else:
        with tarfile.open(path) as tar:
            yield from ((one.name, one.size, file) for one in tar if one.isfile() and (file := tar.extractfile(one)))


def _unpack(archive: Path, is_one_of_many: bool, path: Path) -> None:
    """In the archive's place. One of many may be named after its concept, and then gets a folder of that name."""
    stem, room = ARCHIVE.sub("", archive.name), MAX_UNPACKED_MEGABYTES * MEGABYTE
    is_named = is_one_of_many and not _SHARD.fullmatch(stem)
    for member, size, content in _members(path):
        if not _is_read(name := posixpath.normpath(member.replace("\\", "/"))):
            continue
        if (room := room - size) < 0:
            raise Unavailable(f"{archive.name} unpacks to over {MAX_UNPACKED_MEGABYTES:,} MB.")
        target = archive.parent / (f"{stem}/{name.removeprefix(f'{stem}/')}" if is_named else name)
        target.parent.mkdir(parents=True, exist_ok=True)
        with content, target.open("wb") as file:
            shutil.copyfileobj(content, file)
