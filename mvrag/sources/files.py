"""Finding users' files, and remembering what was learnt about those that have not changed.

A tar is read in place. Nothing is unpacked, so a member's name never becomes a path.
"""

import json
import os
import tarfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from mvrag.common import MVRAGError, Rejected, digest
from mvrag.common.progress import progress
from mvrag.store import Facts, Item, Workspace, rejection
from mvrag.store.cache import NotStored
from mvrag.store.workmap import core_count
from mvrag.store.workspace import MARKER, atomic_text
from mvrag_model.files import Member, index_tar

_SYSTEM_NAMES = {
    "__MACOSX",
    "@eaDir",
    "$RECYCLE.BIN",
    "System Volume Information",
    "lost+found",
    "Thumbs.db",
    "desktop.ini",
}
Inspect = Callable[[Path], tuple[str, Sequence[Path]]]
"""A file → its content digest, and the other files that went into it. It may raise `Rejected`."""
MAX_MEMBER_BYTES = 2**29
SCAN_VERSION = 2
"""Raised when an `Inspect`, or `SideCaptions`, may answer differently for an unchanged file."""


def suffix_of(name: str) -> str:
    dot = name.rfind(".")
    return name[dot:].lower() if dot > name.rfind("/") else ""


def is_visible(name: str) -> bool:
    return not name.startswith((".", "~$")) and name not in _SYSTEM_NAMES


def require_folder(folder: Path, what: str) -> None:
    if not folder.is_dir():
        problem = "is a file, not a folder" if folder.exists() else "does not exist"
        raise MVRAGError(f"The {what} folder {folder} {problem}. Check the path.")


class FolderListing(NamedTuple):
    names: list[str]
    dangling: list[str]
    """Those of the names that are links to nothing."""
    hidden: list[str]
    """Files and folders that are passed over: hidden ones, the system's, pipes and devices."""
    closed: list[str]
    """Subfolders that cannot be listed."""

    def closed_rows(self) -> list[Item[Any]]:
        return [rejection(f"{name}/", "The folder cannot be opened. Check its permissions.") for name in self.closed]


def list_folder(folder: Path, what: str) -> FolderListing:
    """Sorted relative names of the visible files. Links are followed, and work folders are left out."""
    require_folder(folder, what)
    found = FolderListing([], [], [], [])
    _walk(str(folder), "", set(), found)
    return FolderListing(*map(sorted, found))


def list_files(folder: Path, what: str) -> list[str]:
    return list_folder(folder, what).names


def _walk(folder: str, prefix: str, above: set[str], found: FolderListing) -> None:
    real = os.path.realpath(folder)
    if real in above or (prefix and Path(folder, MARKER).exists()):
        return
    try:
        with os.scandir(folder) as listing:
            entries = list(listing)
    except OSError as error:
        if not prefix:
            raise MVRAGError(f"The folder {folder} cannot be opened ({error.strerror}). Check it.") from error
        found.closed.append(prefix[:-1])
        return
    for entry in entries:
        name = prefix + entry.name
        if not is_visible(entry.name):
            found.hidden.append(name)
        elif entry.is_symlink() and is_dangling(entry.path):
            found.dangling.append(name)
            found.names.append(name)
        elif entry.is_dir():
            _walk(entry.path, f"{name}/", above | {real}, found)
        else:
            (found.names if entry.is_file() else found.hidden).append(name)


def is_dangling(path: str | Path) -> bool:
    return os.path.islink(path) and not os.path.exists(path)  # noqa: PTH110, PTH114 - pathlib raises for a stale mount


def scan(
    workspace: Workspace, kind: str, folder: Path, names: Sequence[str], inspect: Inspect, read: set[str] | None = None
) -> list[Item[Any]]:
    """An item for each file, keyed by content. Equal size and time of change spare the reading.

    `read` gets the names of all files that went into the items.
    """
    path = workspace.root / "scans" / f"{digest(kind, workspace.location(folder))}.json"
    earlier: dict[str, Facts] = json.loads(path.read_bytes()) if path.exists() else {}
    known = {
        name: entry
        for name in names
        if (entry := earlier.get(name, {})).get("version") == SCAN_VERSION
        and all(stamp(folder, file) == at for file, at in entry["stamps"].items())
    }
    changed = [name for name in names if name not in known]
    if changed and workspace.read_only:
        raise NotStored(kind, len(changed))
    fresh: dict[str, Facts] = {}

    def look(name: str) -> Facts:
        stamps = {name: stamp(folder, name)}
        if stamps[name] is None and is_dangling(folder / name):
            return {"stamps": stamps, "reason": f"{name} is a link to nothing. Mount its disk, or remove it."}
        try:
            key, others = inspect(folder / name)
        except Rejected as error:
            reason = str(error).replace(f"{folder}{os.sep}", "")
            return {"reason": reason} | ({"stamps": stamps} if error.cached else {})
        except OSError as error:
            return {"failure": f"{name} cannot be read ({error.strerror})."}
        sides = [os.path.relpath(other, folder) for other in others]
        return {"stamps": stamps | {side: stamp(folder, side) for side in sides}, "key": key}

    pool = ThreadPoolExecutor(core_count())
    try:
        with progress(f"reading {kind}") as report:
            for name, entry in zip(changed, pool.map(look, changed), strict=True):
                fresh[name] = entry | {"version": SCAN_VERSION}
                report(len(fresh), len(changed))
    finally:
        pool.shutdown(cancel_futures=True)
        if fresh:
            with atomic_text(path) as file:
                file.write(json.dumps(known | {name: e for name, e in fresh.items() if "stamps" in e}))
    if read is not None:
        read.update(file for entry in (known | fresh).values() for file in entry.get("stamps", ()))
    return [_item(name, known.get(name) or fresh[name], earlier.get(name, {})) for name in names]


def stamp(folder: Path, name: str) -> list[int] | None:
    try:
        status = os.stat(f"{folder}/{name}")  # noqa: PTH116 - pathlib doubles the time of a cached run
    except OSError:
        return None
    # ctime moves even when a copy keeps the size and the modification time.
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def _item(name: str, entry: Facts, earlier: Facts) -> Item:
    if "failure" in entry:
        return Item(name, "", "failed", {}, entry["failure"])
    if "reason" in entry:
        return rejection(name, entry["reason"])
    return Item(name, entry["key"], "reused" if entry["key"] == earlier.get("key") else "computed", {})


def tar_members(path: Path) -> Iterator[Member]:
    """A damaged tar raises `Rejected` after its last whole member."""
    try:
        yield from index_tar(path)
    except tarfile.TarError:
        remedy = "Replace it with a whole, plain tar."
        raise Rejected(f"{path.name} is cut short, damaged or compressed. {remedy}") from None


def read_span(path: Path, span: Sequence[int] | None) -> bytes:
    """[offset, size] of a file, or with no span all of it."""
    if span is None:
        return path.read_bytes()
    offset, size = span
    if size > MAX_MEMBER_BYTES:
        raise Rejected(f"A member of {path.name} takes {size / 1e6:,.0f} MB, too much for a picture. Remove it.")
    with path.open("rb") as file:
        file.seek(offset)
        return file.read(size)
