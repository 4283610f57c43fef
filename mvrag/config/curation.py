"""Settings of the stages that turn renders and photos into training data."""

from typing import Literal

from pydantic import Field

from mvrag.config.base import Settings


class AestheticSettings(Settings):
    min_score: float = Field(0.1, ge=0, le=1)
    """Objects that score below this are flagged."""
    keep_share: float | None = Field(None, gt=0, le=1)
    """Flag all but this best share, in place of min_score. The cut then depends on the whole set."""
    drop: bool | None = None
    """Whether flagged objects are left out. By default they are, except from your own folder."""


class VariationSettings(Settings):
    per_object: int = Field(0, ge=0, le=4)
    """How many of an object's four references are variations. Above 0 this is work for a GPU."""
    model: str = "stable-diffusion-v1-5/stable-diffusion-v1-5"
    """Hub id or folder of a Stable Diffusion 1.5 pipeline."""
    adapter: str = "h94/IP-Adapter"
    """Hub id or folder with models/ip-adapter_sd15.safetensors and models/image_encoder."""
    prompt: str = "a high-quality photo"
    """The text beside the render, the same for every object."""
    adapter_scale: float = Field(1.0, gt=0, le=2)
    """Weight of the render against the text. Lower values stray further from it."""
    steps: int = Field(25, ge=1, le=999)
    """DDIM steps."""
    guidance: float = Field(7.5, gt=1)
    """Classifier-free guidance."""


class ClassFilterSettings(Settings):
    judge: Literal["auto", "llm", "embedding", "none"] = "auto"
    """auto keeps the work folder's judge. In a new one it is llm if OPENAI_API_KEY or OPENAI_BASE_URL is set."""
    llm_model: str = "gpt-5.4-mini"
    """Any model of the endpoint. It is sent class names, never photos."""
    embedding_model: str = "facebook/dinov2-small"
    """Hub id or folder of the embedding judge's DINOv2."""
    min_coherence: float = Field(0.25, ge=-1, le=1)
    """The embedding judge keeps a class whose photos have at least this mean cosine similarity."""
    judged_photos: int = Field(6, ge=2)
    """Photos of each class that the embedding judge looks at."""
    min_photos: int = Field(5, ge=2)
    """Smaller classes are left out. Five make a target and four references."""
    photo_size: int = Field(384, ge=32)
    """Shorter side at which photos are stored in the shards."""
