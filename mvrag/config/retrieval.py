"""How references are found."""

from typing import Literal

from pydantic import Field

from mvrag.config.base import Settings

CLIP_MODEL = "timm/vit_base_patch32_clip_224.openai"
SIGLIP_MODEL = "google/siglip-base-patch16-224"


class RetrievalSettings(Settings):
    method: str = "bm25"
    """bm25; with the `dense` extra clip_text, clip_image or siglip; or your own, as package.module:Class."""
    references: int = Field(4, ge=1, le=16)
    """Most photos to retrieve for a prompt (the paper's K)."""
    min_coverage: float = Field(0.7, ge=0, le=1)
    """The gate: 1 takes only the very thing, 0.7 also what is near it, and 0 is plain BM25."""
    min_score: float = Field(0, ge=0)
    """A second gate on the raw BM25 score, which grows with the corpus. The paper's is 9.36."""
    min_similarity: float | None = Field(None, ge=-1, le=1)
    """The gate of the dense methods: the least cosine to the prompt. By default, one that suits the method."""
    choice: Literal["varied", "top"] = "varied"
    """Among the photos that pass: sharp and varied ones without near-duplicates, or the paper's plain best few."""
    web: bool = False
    """Send the prompt to Wikimedia Commons and Openverse where your own photos fall short."""
    web_licences: tuple[Literal["cc0", "by", "by-sa", "by-nd", "by-nc", "by-nc-sa", "by-nc-nd"], ...] = Field(
        ("cc0", "by", "by-sa"), min_length=1
    )
    """The Creative Commons licences that photos from the web may have. cc0 includes the public domain."""
    clip_model: str = CLIP_MODEL
    """Hub id or folder of the CLIP that retrieves, in open_clip's layout."""
    siglip_model: str = SIGLIP_MODEL
    """Hub id or folder of the SigLIP that retrieves."""
