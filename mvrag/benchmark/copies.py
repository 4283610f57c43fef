"""Finds which photos or objects are copies of a few originals. Each is described once, and compared once."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from mvrag.benchmark import object_looks, photo_looks
from mvrag.models.vectors import VECTORS, read_vectors
from mvrag.store import Job, Photo, Store
from mvrag.store.chunks import ChunkTask, map_in_chunks

# Raised when a description or a rule of comparison changes.
VERSION = 1


@dataclass
class _Rows(ChunkTask):
    stage: str
    key: Any
    rows_of: Callable[[list[Any]], np.ndarray]
    version, chunk_size, per_process, spreads_over_gpus = VERSION, 512, 8, False

    def compute_chunk(self, sources: list[Any], out: Path) -> None:
        np.save(out / VECTORS, self.rows_of(sources))


def _described(describe: Callable[[Any], np.ndarray], sources: list[Any]) -> np.ndarray:
    return np.stack(list(map(describe, sources)))


def _matched(match: Callable[..., np.ndarray], originals: np.ndarray, slots: list[Any]) -> np.ndarray:
    return match(read_vectors(slots), originals)


def _copies(
    store: Store,
    kind: str,
    describe: Callable[[Any], np.ndarray],
    match: Callable[..., np.ndarray],
    these: Mapping[str, Any],
    originals: Mapping[str, Any],
) -> dict[str, str]:
    """The key of each of these that is an original or looks like one → the key of that original."""
    same = {key: key for key in these if key in originals}
    others, wanted = [key for key in these if key not in same], sorted(originals)
    if not others or not wanted:
        return same
    sources = {**these, **originals}
    looks = _Rows(f"{kind}_looks", None, partial(_described, describe))
    slots = map_in_chunks(store, looks, (Job(key, key, sources[key]) for key in others + wanted))
    compare = _Rows(f"{kind}_copies", wanted, partial(_matched, match, read_vectors(slots[len(others) :])))
    rows = read_vectors(map_in_chunks(store, compare, map(Job, others, others, slots, strict=False)))
    return same | {key: wanted[row] for key, row in zip(others, rows.tolist(), strict=True) if row >= 0}


def photo_copies(store: Store, photos: Mapping[str, Photo], originals: Mapping[str, Photo]) -> dict[str, str]:
    """Both are by the photos' keys."""
    describe = partial(photo_looks.describe, store.workspace.root)
    return _copies(store, "photo", describe, photo_looks.match, photos, originals)


def object_copies(store: Store, renders: Iterable[str], originals: Iterable[str]) -> dict[str, str]:
    """Both are keys of renders."""
    describe = partial(object_looks.describe, store.workspace.store)
    return _copies(
        store, "object", describe, object_looks.match, *({key: key for key in keys} for keys in (renders, originals))
    )
