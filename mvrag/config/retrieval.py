"""How references are found."""

from typing import Literal

from pydantic import Field

from mvrag.config.base import Settings

CLIP_MODEL = "timm/vit_base_patch32_clip_224.openai"
SIGLIP_MODEL = "google/siglip-base-patch16-224"
# Each model has its own scale of cosines. benchmarks/dense_retrieval.py measures these for the default models.
SIMILARITY_GATES = {"clip_image": 0.28, "clip_text": 0.88, "siglip": 0.09}


class RetrievalSettings(Settings):
    method: Literal["bm25", "clip_image", "clip_text", "siglip"] = "bm25"
    """BM25 or CLIP on the captions, or CLIP or SigLIP on the photos. All but bm25 need the `dense` extra."""
    references: int = Field(4, ge=1, le=16)
    """Most photos to retrieve for a prompt (the paper's K)."""
    min_coverage: float = Field(0.7, ge=0, le=1)
    """The gate: the share of the prompt's words, weighted by rarity, that a caption must contain."""
    min_score: float = Field(0, ge=0)
    """A second gate on the raw BM25 score, which grows with the corpus. The paper's is 9.36."""
    min_similarity: float | None = Field(None, ge=-1, le=1)
    """The gate of the dense methods: the least cosine to the prompt. By default, one that suits the method."""
    clip_model: str = CLIP_MODEL
    """Hub id or folder of the CLIP that retrieves, in open_clip's layout."""
    siglip_model: str = SIGLIP_MODEL
    """Hub id or folder of the SigLIP that retrieves."""

    @property
    def embeds_photos(self) -> bool:
        return self.method in ("clip_image", "siglip")

    @property
    def similarity_gate(self) -> float:
        return SIMILARITY_GATES[self.method] if self.min_similarity is None else self.min_similarity
