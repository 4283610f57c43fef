"""Settings of the baselines (A.6.3). Importing this loads no torch."""

from typing import Literal

from pydantic import Field

from mvrag.config.base import Settings


class ImageDreamSettings(Settings):
    pixel_model: str | None = "ashawkey/imagedream-ipmv-diffusers"
    """ImageDream-P: a hub id, a folder or a .pt file."""
    local_model: str | None = "Peng-Wang/ImageDream/sd-v2.1-base-4view-ipmv-local.pt"
    """ImageDream-L: a hub id, a folder, a .pt file, or `starter` as a stand-in."""
    negative_prompt: str = ""
    """The text of the unconditional pass. Empty, as for the other methods."""
    segment: bool = True
    """Cut the object out of each reference with Grounded-SAM. Otherwise photos are used whole."""


class DreamBoothSettings(Settings):
    steps: int = Field(600, ge=1)
    """Optimizer steps for each prompt."""
    batch_size: int = Field(4, ge=1)
    """References in each step."""
    learning_rate: float = Field(2e-6, gt=0)
    """AdamW's constant rate, for the whole U-Net."""
    identifier: str = "sks"
    """The rare word ahead of the prompt, which comes to mean the object in the references."""
    class_samples: int = Field(16, ge=1)
    """Objects of the class that the untuned model generates, for the class-preservation loss."""
    class_weight: float = Field(1.0, ge=0)
    """Weight of that loss beside the references'. 0 leaves it out."""
    precision: Literal["auto", "bf16", "fp16", "fp32"] = "auto"
    """auto is bf16 on a GPU that has it, fp16 on an older GPU, and fp32 elsewhere."""
