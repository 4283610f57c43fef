"""Notices changes in folders of any size, a slice of time at a go. Only the product list is read."""

import os
import time
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from pydantic import BaseModel

from mvrag.common import MVRAGError, digest
from mvrag.config import Config
from mvrag.sources.files import is_visible, require_folder, stamp
from mvrag.sources.product_lists import read_product_list
from mvrag.store.workspace import MARKER, PROMOTIONS, default_workdir

# A listing can be resumed only by reading up to that place again, which must take a small part of a slice.
MAX_ENTRIES = 2_000_000


class Sweep(BaseModel):
    """The passes over one folder, or the looks at one file."""

    place: list[int] = []
    """Where the current pass goes on: an entry's number in the listing of each folder on the way down."""
    total: int = 0
    """Of the checksums of the files so far. A sum does not depend on their order."""
    finished: list[int] = []
    """The totals of the last two whole passes."""

    @property
    def settled(self) -> int | None:
        return self.finished[0] if len(self.finished) == 2 and len(set(self.finished)) == 1 else None

    def advance(self, folder: Path, deadline: float) -> None:
        """By at least one entry, and at most to the end of the pass."""
        if not folder.is_dir():
            self.finished = [*self.finished[-1:], zlib.crc32(str(stamp(folder.parent, folder.name)).encode())]
            return
        total, begun = self.total, False
        for place, number, text in _entries(str(folder), [], self.place, set()):
            if begun and time.monotonic() >= deadline:
                self.place, self.total = [*place, number], total
                return
            total, begun = total + zlib.crc32(os.fsencode(text)), True
        self.place, self.total, self.finished = [], 0, [*self.finished[-1:], total]


def _entries(folder: str, place: list[int], start: list[int], above: set[str]) -> Iterator[tuple[list[int], int, str]]:
    """Each entry from `start` on, with what there is to know of it."""
    real = os.path.realpath(folder)
    # A folder that cannot be listed, or has just gone, counts as empty. The run names it.
    with suppress(OSError), os.scandir(folder) as listing:
        if real in above or (place and Path(folder, MARKER).exists()):
            return
        first, *below = start or [0]
        for number, entry in enumerate(islice(listing, first, MAX_ENTRIES + 1), first):
            if number == MAX_ENTRIES:
                # The folder's own times show whether the rest have come, gone or been renamed.
                yield place, number, f"{folder} {stamp(Path(folder), '')}"
            elif is_visible(entry.name):
                try:
                    status = None if entry.is_dir() else entry.stat()
                except OSError:
                    yield place, number, entry.path
                    continue
                if status:
                    yield place, number, f"{entry.path} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
                    continue
                resumed = below if number == first else []
                if not resumed:
                    # It adds nothing, but lets a slice end among millions of empty folders.
                    yield place, number, ""
                yield from _entries(entry.path, [*place, number], resumed, above | {real})


def watched_folders(config: Config) -> dict[str, list[Path]]:
    """Those of `corpus`, of `training` and of `products`, where the settings name any."""
    classes = [config.classes.folder] if config.classes.folder else config.corpus.folders
    corpus = [*config.corpus.folders, *filter(Path.is_dir, config.corpus.lists)]
    watched = {"corpus": corpus, "training": [*filter(None, [config.objects.folder]), *classes]}
    for folder in (folder for folders in watched.values() for folder in folders):
        require_folder(folder, "watched")
    if listed := config.products.file:
        # The record of promotions also changes with `mvrag promote` and `mvrag rollback`, which launch nothing.
        watched["products"] = [listed, *_own_photos(listed), default_workdir().resolve() / PROMOTIONS, *corpus]
    return {name: folders for name, folders in watched.items() if folders}


def _own_photos(product_list: Path) -> list[Path]:
    """What is missing or cannot be read is for the run to name."""
    with suppress(MVRAGError):
        return sorted({path for product in read_product_list(product_list).products for path in product.photos})
    return []


class Watch(BaseModel):
    sweeps: dict[Path, Sweep] = {}

    def advance(self, watched: dict[str, list[Path]], seconds: float) -> dict[str, str]:
        """A digest for each group whose folders were all the same in their last two passes."""
        end = time.monotonic() + seconds
        self.sweeps = {folder: self.sweeps.get(folder, Sweep()) for group in watched.values() for folder in group}
        for done, (folder, sweep) in enumerate(self.sweeps.items()):
            # In shares, so that a small folder does not wait for a large one.
            now = time.monotonic()
            sweep.advance(folder, now + (end - now) / (len(self.sweeps) - done))
        totals = {name: [self.sweeps[folder].settled for folder in group] for name, group in watched.items()}
        return {name: digest(group) for name, group in totals.items() if None not in group}
