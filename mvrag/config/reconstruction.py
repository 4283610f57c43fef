"""Settings of reconstruction and of photo segmentation."""

from typing import Literal

from pydantic import Field

from mvrag.config.base import Settings

PUBLISHED_LGM = "ashawkey/LGM"


class ReconstructionSettings(Settings):
    method: str = "auto"
    """lgm is the paper's network, and fit needs no weights. auto is lgm from 256 px, if its weights download.
    Your own is package.module:Class."""
    lgm: str = PUBLISHED_LGM
    """LGM's weights: a hub id, a folder or a .safetensors file."""
    elevation: float = Field(15, ge=-75, le=75)
    """In degrees, of views that come without a cameras.json."""
    resolution: int = Field(96, ge=16, le=256)
    """Voxels along the object's longest side, and no more than a view has pixels."""
    faces: int = Field(8000, ge=100, le=200_000)
    """The most triangles that the GLB may have."""
    texture_size: int = Field(512, ge=64, le=4096)
    """Side of the GLB's texture, in pixels."""
    material: Literal["unlit", "matte"] = "unlit"
    """unlit shows the views' colours, which already hold their lighting. matte takes a scene's light as well."""
    render_size: int = Field(256, ge=32, le=1024)
    """Side of the novel views and the turntable, in pixels."""


class SegmentationSettings(Settings):
    detector: str = "IDEA-Research/grounding-dino-tiny"
    """The Grounding DINO model that finds the named object: a hub id or a folder."""
    segmenter: str = "facebook/sam-vit-base"
    """The SAM model that cuts it out: a hub id or a folder."""
    threshold: float = Field(0.25, ge=0, le=1)
    """The least confidence at which a detection counts."""
