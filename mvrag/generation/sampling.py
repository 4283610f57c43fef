"""The benchmark and `mvrag generate` both go through here."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from PIL import Image
from pydantic import BaseModel

import mvrag_model
from mvrag.config import GenerationSettings
from mvrag.sources.photos.files import open_photo
from mvrag.store import Photo, Result
from mvrag.views import Camera, write_views
from mvrag_model.cameras import orthogonal_azimuths

REFERENCE_SIZE = 1024


class Generation(BaseModel):
    """Four views of one prompt."""

    prompt: str
    references: list[Photo] = []
    """Each `file` is absolute."""
    seed: int
    sampling: GenerationSettings
    azimuth: float = 0.0
    negative_prompt: str = ""

    @cached_property
    def images(self) -> list[Image.Image]:
        return [reference_image(Path(), photo) for photo in self.references]

    def changed(self, **values: Any) -> Self:
        """`images` may be among them."""
        return self.model_copy(update=values)


def reference_image(root: Path, photo: Photo) -> Image.Image:
    """Shrunk to a size that is cheap to keep beside a result, and still well above what the encoders see."""
    image = open_photo(root, photo, REFERENCE_SIZE)
    image.thumbnail((REFERENCE_SIZE, REFERENCE_SIZE))
    return image


def load_pipeline(source: str, device: str = "auto", adapter: str | None = None) -> Any:
    pipeline = mvrag_model.MVRAGPipeline.from_pretrained(source, adapter=adapter, device=device)
    pipeline.rough_probe = True
    pipeline.set_progress_bar_config(disable=True)
    return pipeline


def within_reach[Wanted: Generation](pipeline: Any, generation: Wanted) -> Wanted:
    """A starting checkpoint may have no adapter, and then does what it can from the text alone."""
    return generation if pipeline.resampler is not None else generation.changed(references=[], images=[])


def generate_views(pipeline: Any, batch: Sequence[Generation], folders: Sequence[Path]) -> list[Result]:
    """Writes a view folder for each, with the first one's steps and guidance, and returns the values that were used."""
    import torch

    model, settings = pipeline.config, batch[0].sampling
    steps = settings.steps or model.num_inference_steps
    probe_steps = settings.probe_steps or model.num_probe_steps
    guidance = model.guidance_scale if settings.guidance is None else settings.guidance
    out = pipeline(
        [one.prompt for one in batch],
        [one.images for one in batch],
        negative_prompt=[one.negative_prompt for one in batch],
        alpha=[one.sampling.alpha for one in batch],
        elevation=[one.sampling.elevation for one in batch],
        azimuth_start=[one.azimuth for one in batch],
        # On the CPU, so that a seed gives the same start on every device.
        generator=[torch.Generator().manual_seed(one.seed) for one in batch],
        num_inference_steps=steps,
        num_probe_steps=probe_steps,
        guidance_scale=guidance,
        output_type="pil",
    )
    for one, folder, views in zip(batch, folders, out.images, strict=True):
        azimuths = orthogonal_azimuths(one.azimuth)
        cameras = [Camera(one.sampling.elevation, azimuth, model.distance, model.fov) for azimuth in azimuths]
        write_views(folder, views, cameras, model.front_azimuth)
    used: Result = {"steps": steps, "probe_steps": probe_steps, "guidance": guidance}
    return [{"alpha": alpha, "seed": one.seed, **used} for one, alpha in zip(batch, out.alpha, strict=True)]
