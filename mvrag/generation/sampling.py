"""From prompts and references to view folders. The benchmark and `mvrag generate` both go through here."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import Image

import mvrag_model
from mvrag.config import GenerationSettings
from mvrag.sources.photos.folder import open_photo
from mvrag.store import Facts
from mvrag.views import Camera, view_path, write_cameras
from mvrag_model.cameras import orthogonal_azimuths

REFERENCE_SIZE = 1024


@dataclass(frozen=True)
class Order:
    prompt: str
    references: Sequence[Image.Image]
    seed: int
    elevation: float
    azimuth_start: float
    folder: Path


def reference_image(root: Path, photo: Facts) -> Image.Image:
    """Shrunk to a size that is cheap to keep beside a result, and still well above what the encoders see."""
    image = open_photo(root, photo, REFERENCE_SIZE)
    image.thumbnail((REFERENCE_SIZE, REFERENCE_SIZE))
    return image


def load_pipeline(source: str, device: str = "auto") -> Any:
    pipeline = mvrag_model.MVRAGPipeline.from_pretrained(source, device=device)
    pipeline.rough_probe = True
    pipeline.set_progress_bar_config(disable=True)
    return pipeline


def generate_views(pipeline: Any, orders: Sequence[Order], settings: GenerationSettings, **options: Any) -> list[Facts]:
    """Writes each order's view folder, in one batch, and returns the values that were used."""
    import torch

    model = pipeline.config
    steps = settings.steps or model.num_inference_steps
    probe_steps = settings.probe_steps or model.num_probe_steps
    guidance = model.guidance_scale if settings.guidance is None else settings.guidance
    out = pipeline(
        [order.prompt for order in orders],
        [list(order.references) for order in orders],
        elevation=[order.elevation for order in orders],
        azimuth_start=[order.azimuth_start for order in orders],
        # On the CPU, so that a seed gives the same start on every device.
        generator=[torch.Generator().manual_seed(order.seed) for order in orders],
        num_inference_steps=steps,
        num_probe_steps=probe_steps,
        guidance_scale=guidance,
        alpha=settings.alpha,
        output_type="pil",
        **options,
    )
    for order, views in zip(orders, out.images, strict=True):
        for index, view in enumerate(views):
            view.save(view_path(order.folder, index))
        azimuths = orthogonal_azimuths(order.azimuth_start)
        cameras = [Camera(order.elevation, azimuth, model.distance, model.fov) for azimuth in azimuths]
        write_cameras(order.folder, cameras, model.front_azimuth)
    used = {"steps": steps, "probe_steps": probe_steps, "guidance": guidance}
    return [{"alpha": alpha, "seed": order.seed, **used} for order, alpha in zip(orders, out.alpha, strict=True)]
