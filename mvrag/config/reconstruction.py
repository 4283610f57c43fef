"""Settings of reconstruction and of photo segmentation."""

from typing import Literal

from pydantic import Field

from mvrag.config.base import Settings

PUBLISHED_LGM = "ashawkey/LGM"
MeshFormat = Literal["glb", "usdz", "fbx", "obj", "stl"]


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
    """The most triangles that the mesh may have."""
    tolerance: float = Field(0.004, ge=0, le=0.05)
    """Triangles are dropped until the surface would move by this share of its longest side. 0 uses all of `faces`."""
    lods: int = Field(0, ge=0, le=5)
    """Coarser levels of detail to write as well. Each has half the triangles of the one before."""
    height: float | None = Field(None, ge=0.001, le=10_000)
    """The object's real height, in metres. Without it, the object is about 1 m across."""
    formats: tuple[MeshFormat, ...] = ()
    """Further formats of the mesh, as in [usdz, fbx]. Those two are written by Blender."""
    texture_size: int = Field(512, ge=64, le=4096)
    """Side of the mesh's texture, in pixels."""
    material: Literal["unlit", "matte"] = "matte"
    """Of the GLB. matte takes a scene's light. unlit shows the views' colours as they are, but converters drop it."""
    render_size: int = Field(256, ge=32, le=1024)
    """Side of the novel views and the turntable, in pixels."""


class SegmentationSettings(Settings):
    detector: str = "IDEA-Research/grounding-dino-tiny"
    """The Grounding DINO model that finds the named object: a hub id or a folder."""
    segmenter: str = "facebook/sam-vit-base"
    """The SAM model that cuts it out: a hub id or a folder."""
    threshold: float = Field(0.25, ge=0, le=1)
    """The least confidence at which a detection counts."""
