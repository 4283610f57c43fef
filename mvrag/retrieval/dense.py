"""The dense retrievers of A.7: CLIP on photos or captions and SigLIP on photos, with exact search in FAISS."""

import json
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from mvrag.common import MVRAGError, Rejected
from mvrag.models.encoders import CLIP, SigLIP, TextEncoder
from mvrag.models.files import TRANSFORMERS_FILES
from mvrag.models.vectors import Embed, read_vectors
from mvrag.retrieval.retriever import Hit, Retriever
from mvrag.sources.photos.files import open_photo
from mvrag.store import Item, Job, Model, Photo, Store
from mvrag.store.chunks import map_in_chunks
from mvrag.store.records import Index

INDEX, PHOTOS = "vectors.faiss", "photos.arrow"
# Twice what the encoders see, so that decoding a JPEG at a fraction of its size loses nothing.
DECODED_SIDE = 512
ADDED_AT_ONCE = 10_000
log = logging.getLogger(__name__)


def _faiss() -> Any:
    try:
        import faiss
    except ModuleNotFoundError as error:
        raise MVRAGError('Dense retrieval needs FAISS. Install it with `pip install ".[dense]"`.') from error
    return faiss


@dataclass
class _EmbedCorpus(Embed):
    root: Path
    stage = "corpus_embeddings"
    chunk_size = 256

    def compute_chunk(self, sources: list[Any], out: Path) -> None:
        _faiss()  # A missing extra shows now, and not after hours of embedding.
        super().compute_chunk(sources, out)

    def open(self, picture: Photo) -> Image.Image | None:
        try:
            image = open_photo(self.root, picture, DECODED_SIDE)
        except Rejected as error:
            # The photo may come back, and the chunk would go on saying that it is unreadable.
            if isinstance(error.__cause__, FileNotFoundError | PermissionError):
                raise MVRAGError(str(error)) from error
            log.warning("Left out of the index: %s", error)
            return None
        return image.reduce(max(1, min(image.size) // DECODED_SIDE))


class Dense(Retriever):
    stage = "dense_index"
    setting = "clip_model"
    network: type[TextEncoder] = CLIP
    files: tuple[str, ...] = ("open_clip_config.json", "open_clip_model.safetensors")
    least_cosine: float
    """Each model has its own scale. benchmarks/dense_retrieval.py measures these for the default models."""

    @cached_property
    def encoder(self) -> TextEncoder:
        return self.network(getattr(self.settings, self.setting))

    @property
    def gate(self) -> float:
        return self.least_cosine if self.settings.min_similarity is None else self.settings.min_similarity

    def models(self) -> list[Model]:
        return [Model(f"retrieval.{self.setting}", self.encoder.source, files=self.files)]

    def space(self) -> list[str]:
        return [self.settings.method, self.encoder.revision()]

    def index(self, store: Store, photos: Sequence[Photo]) -> Item[Index]:
        if not photos:
            raise MVRAGError("The corpus has no photos to index. Add some, or set retrieval.method to bm25.")
        by_caption = (Job(one["caption"], one["caption"], one["caption"]) for one in photos)
        jobs = (Job(one["caption"], one["key"], one) for one in photos) if self.reads_pixels else by_caption
        self._slots = map_in_chunks(store, _EmbedCorpus(self.encoder, self.space(), self.root), jobs)
        return super().index(store, photos)

    def build(self, photos: Sequence[Photo], out: Path) -> int:
        import pyarrow
        from pyarrow import feather

        faiss = _faiss()
        index = faiss.IndexFlatIP(read_vectors(self._slots[:1]).shape[1])
        readable: list[bool] = []
        for start in range(0, len(photos), ADDED_AT_ONCE):
            vectors = read_vectors(self._slots[start : start + ADDED_AT_ONCE])
            kept = np.count_nonzero(vectors, axis=1) > 0
            index.add(vectors[kept])
            readable += kept.tolist()
        if not index.ntotal:
            raise MVRAGError(f"No photo of the corpus can be read, such as {photos[0]['file']}. Replace them.")
        faiss.write_index(index, str(out / INDEX))
        rows = [json.dumps(photo) for photo, is_kept in zip(photos, readable, strict=True) if is_kept]
        feather.write_feather(pyarrow.table({"photo": rows}), out / PHOTOS, compression="uncompressed")
        return len(rows)

    @cached_property
    def _mapped(self) -> tuple[Any, Any]:
        """Opening an index reads neither file."""
        from pyarrow import feather

        index = _faiss().read_index(str(self.folder / INDEX), _faiss().IO_FLAG_MMAP_IFC)
        return index, feather.read_table(self.folder / PHOTOS, memory_map=True)["photo"]

    def search(self, prompt: str, depth: int) -> Iterator[Hit]:
        index, photos = self._mapped
        [cosines], [rows] = index.search(self.encoder.texts([prompt]), min(depth, index.ntotal))
        for rank in np.lexsort((rows, -cosines)):
            cosine = round(float(cosines[rank]), 4)
            yield Hit(json.loads(photos[int(rows[rank])].as_py()), cosine, cosine >= self.gate)

    def shortfall(self, closest: Hit) -> str:
        return f"{super().shortfall(closest)} The gate needs a cosine of {self.gate} (retrieval.min_similarity)."


class ClipOnPhotos(Dense):
    about, reads_pixels, least_cosine = "CLIP, from the prompt to the photos", True, 0.28


class ClipOnCaptions(Dense):
    about, least_cosine = "CLIP, from the prompt to the captions", 0.88


class SiglipOnPhotos(Dense):
    about, reads_pixels, least_cosine = "SigLIP, from the prompt to the photos", True, 0.09
    setting, network, files = "siglip_model", SigLIP, TRANSFORMERS_FILES
