"""The dense retrievers of A.7: CLIP on photos or captions and SigLIP on photos, with exact search in FAISS."""

import json
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from mvrag.common.errors import MVRAGError, Rejected
from mvrag.config import RetrievalSettings
from mvrag.models.encoders import BATCH_SIZE, CLIP, SigLIP, TextEncoder
from mvrag.retrieval.bm25 import Hit
from mvrag.sources.photos.folder import open_photo
from mvrag.store import Facts, Item, Job, Store, Task
from mvrag.store.cache import RECORD
from mvrag.store.chunks import ChunkTask, Place, map_in_chunks

STAGE = "dense_index"
VECTORS, INDEX, PHOTOS = "vectors.npy", "vectors.faiss", "photos.arrow"
# Twice what the encoders see, so that decoding a JPEG at a fraction of its size loses nothing.
DECODED_SIDE = 512
log = logging.getLogger(__name__)


def _faiss() -> Any:
    try:
        import faiss
    except ModuleNotFoundError as error:
        raise MVRAGError('Dense retrieval needs FAISS. Install it with `pip install ".[dense]"`.') from error
    return faiss


def dense_encoder(settings: RetrievalSettings) -> TextEncoder:
    return SigLIP(settings.siglip_model) if settings.method == "siglip" else CLIP(settings.clip_model)


@dataclass
class _Embed(ChunkTask):
    settings: RetrievalSettings
    root: Path
    stage = "corpus_embeddings"
    chunk_size = 4 * BATCH_SIZE

    def __post_init__(self) -> None:
        self.encoder = dense_encoder(self.settings)
        self.space = [self.settings.method, self.encoder.revision()]

    def settings_key(self) -> list[str]:
        return self.space

    def compute_chunk(self, sources: list[Facts], out: Path) -> None:
        _faiss()  # A missing extra shows now, and not after hours of embedding.
        if not self.settings.embeds_photos:
            np.save(out / VECTORS, self.encoder.texts([photo["caption"] for photo in sources]))
            return
        images = {row: image for row, photo in enumerate(sources) if (image := self._open(photo))}
        embedded = self.encoder.images(list(images.values())) if images else self.encoder.texts([""])[:0]
        # A row of zeros stands for a photo that cannot be read.
        vectors = np.zeros((len(sources), embedded.shape[1]), np.float32)
        vectors[list(images)] = embedded
        np.save(out / VECTORS, vectors)

    def _open(self, photo: Facts) -> Any:
        try:
            image = open_photo(self.root, photo, DECODED_SIDE)
        except Rejected as error:
            # The photo may come back, and the chunk would go on saying that it is unreadable.
            if isinstance(error.__cause__, FileNotFoundError | PermissionError):
                raise MVRAGError(str(error)) from error
            log.warning("Left out of the index: %s", error)
            return None
        return image.reduce(max(1, min(image.size) // DECODED_SIDE))


@dataclass
class _Index(Task):
    space: list[str]
    stage = STAGE
    runs_on = "one_process"

    def settings_key(self) -> list[str]:
        return self.space

    def compute(self, source: tuple[Sequence[Facts], list[Place]], out: Path) -> Facts:
        import pyarrow
        from pyarrow import feather

        photos, places = source
        faiss = _faiss()
        width = np.load(places[0].folder / VECTORS).shape[1]
        index = faiss.IndexFlatIP(width)
        readable: list[bool] = []
        for folder, run in groupby(places, key=lambda place: place.folder):
            vectors = np.load(folder / VECTORS, mmap_mode="r")[[place.row for place in run]]
            kept = vectors.any(axis=1)
            index.add(vectors[kept])
            readable += kept.tolist()
        if not index.ntotal:
            raise MVRAGError(f"No photo of the corpus can be read, such as {photos[0]['file']}. Replace them.")
        faiss.write_index(index, str(out / INDEX))
        rows = [json.dumps(photo) for photo, is_kept in zip(photos, readable, strict=True) if is_kept]
        feather.write_feather(pyarrow.table({"photo": rows}), out / PHOTOS, compression="uncompressed")
        return {"captions": len(rows), "space": self.space}


def build_dense_index(store: Store, photos: Sequence[Facts], content: str, settings: RetrievalSettings) -> Item:
    """`content` names the whole list. A photo whose pixels are embedded needs a `key` that names them."""
    if not photos:
        raise MVRAGError("The corpus has no photos to index. Add some, or set retrieval.method to bm25.")
    embed = _Embed(settings, store.workspace.root)
    field = "key" if settings.embeds_photos else "caption"
    places = map_in_chunks(store, embed, (Job(photo["caption"], photo[field], photo) for photo in photos))
    return store.map(_Index(embed.space), [Job("index", content, (photos, places))])[0]


class DenseIndex:
    """Both files are mapped, so opening an index reads neither."""

    def __init__(self, folder: Path, settings: RetrievalSettings) -> None:
        from pyarrow import feather

        faiss = _faiss()
        self._encoder = dense_encoder(settings)
        method, revision = json.loads((folder / RECORD).read_bytes())["facts"]["space"]
        if method != settings.method or revision != self._encoder.revision():
            raise MVRAGError(
                f"The index was built for {method} with the weights {revision[:8]}, which the retrieval settings "
                "no longer name. Build it again: `mvrag run bm25_index`."
            )
        self._index = faiss.read_index(str(folder / INDEX), faiss.IO_FLAG_MMAP_IFC)
        self._photos = feather.read_table(folder / PHOTOS, memory_map=True)["photo"]

    def close(self) -> None:
        del self._index, self._photos, self._encoder

    def search(self, prompt: str, gate: RetrievalSettings, depth: int) -> Iterator[Hit]:
        """The best `depth` hits, each with the gate's verdict. Score and coverage are both the cosine."""
        [cosines], [rows] = self._index.search(self._encoder.texts([prompt]), min(depth, self._index.ntotal))
        for rank in np.lexsort((rows, -cosines)):
            cosine = round(float(cosines[rank]), 4)
            yield Hit(json.loads(self._photos[int(rows[rank])].as_py()), cosine, cosine, cosine >= gate.similarity_gate)

    def passing(self, prompt: str, gate: RetrievalSettings, depth: int) -> Iterator[Hit]:
        return (hit for hit in self.search(prompt, gate, depth) if hit.passes)
