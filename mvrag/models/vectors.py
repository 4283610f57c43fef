"""The cache of embeddings. Each picture or text is embedded once in a work folder, whichever stage asks for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from mvrag.common import MVRAGError, Rejected
from mvrag.store.chunks import ChunkTask, Slot

VECTORS = "vectors.npy"
DECODED_AT_ONCE = 32


@dataclass
class Embed(ChunkTask):
    """Its sources are all texts, or all pictures."""

    encoder: Any
    key: list[str]
    stage = "embeddings"
    chunk_size = 128

    def open(self, picture: Any) -> Image.Image | None:
        """None leaves the picture a row of zeros."""
        try:
            return picture.open()
        except Rejected as error:
            # Stored as a rejection, one lost file would spoil the rest of its chunk for good.
            raise MVRAGError(str(error)) from error

    def compute_chunk(self, sources: list[Any], out: Path) -> None:
        if isinstance(sources[0], str):
            return np.save(out / VECTORS, self.encoder.texts(sources))
        rows: dict[int, np.ndarray] = {}
        for start in range(0, len(sources), DECODED_AT_ONCE):
            batch = enumerate(sources[start : start + DECODED_AT_ONCE], start)
            images = {row: image for row, picture in batch if (image := self.open(picture))}
            rows.update(zip(images, self.encoder.images(list(images.values())), strict=True))
        blank = np.zeros_like(next(iter(rows.values() or self.encoder.texts([""]))))
        np.save(out / VECTORS, np.stack([rows.get(row, blank) for row in range(len(sources))]))


def read_vectors(slots: Sequence[Slot]) -> np.ndarray:
    """[slots, width]"""
    runs = groupby(slots, key=lambda slot: slot.folder)
    parts = [np.load(folder / VECTORS, mmap_mode="r")[[slot.row for slot in run]] for folder, run in runs]
    return np.concatenate(parts)
