"""The benchmark and `mvrag generate` both go through here."""

import logging
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from PIL import Image
from pydantic import BaseModel

import mvrag_model
from mvrag.common.progress import progress
from mvrag.config import GenerationSettings
from mvrag.sources.photos.files import open_photo
from mvrag.store import Photo, Result
from mvrag.views import Camera, write_views
from mvrag_model.cameras import orthogonal_azimuths

REFERENCE_SIZE = 1024
ON_THE_CPU = "use --device cpu, or set MVRAG_DEVICE=cpu"
type OnStep = Callable[[int, int], None]
"""Called with the denoising steps done, and their total."""
log = logging.getLogger(__name__)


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


def load_pipeline(source: str, adapter: str | None = None, *, half_on_cpu: bool = False) -> Any:
    """The benchmark stays in float32 on a CPU, so that its scores do not depend on which CPU that is."""
    from mvrag_model.devices import announce, best_device
    from mvrag_model.memory import if_memory_runs_out

    device, dtype = best_device(half_on_cpu=half_on_cpu)
    announce("Generation", device, dtype)
    with if_memory_runs_out("loading the model", ON_THE_CPU):
        pipeline = mvrag_model.MVRAGPipeline.from_pretrained(source, adapter=adapter, device=device, dtype=dtype)
    pipeline.rough_probe = True
    pipeline.set_progress_bar_config(disable=True)
    return pipeline


def within_reach[Wanted: Generation](pipeline: Any, generation: Wanted) -> Wanted:
    """A starting checkpoint may have no adapter, and then does what it can from the text alone."""
    return generation if pipeline.resampler is not None else generation.changed(references=[], images=[])


def generate_views(
    pipeline: Any, batch: Sequence[Generation], folders: Sequence[Path], on_step: OnStep | None = None
) -> list[Result]:
    """Writes a view folder for each, with the first one's steps and guidance, and returns the values that were used."""
    from mvrag_model.memory import if_memory_runs_out, is_out_of_memory, release

    with if_memory_runs_out("generation", ON_THE_CPU):
        try:
            with progress("Denoising steps") as report:
                return _generate_together(pipeline, batch, folders, on_step or report)
        except RuntimeError as error:
            if len(batch) == 1 or not is_out_of_memory(error):
                raise
    pipeline.release_graphs()
    release()
    log.info("%d results do not fit the GPU together, so they are made in two parts.", len(batch))
    half = len(batch) // 2
    return [
        used
        for part in (slice(half), slice(half, None))
        for used in generate_views(pipeline, batch[part], folders[part], on_step)
    ]


def _generate_together(
    pipeline: Any, batch: Sequence[Generation], folders: Sequence[Path], report: OnStep
) -> list[Result]:
    import torch

    from mvrag_model.devices import precision_name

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
        progress=report,
    )
    for one, folder, views in zip(batch, folders, out.images, strict=True):
        azimuths = orthogonal_azimuths(one.azimuth)
        cameras = [Camera(one.sampling.elevation, azimuth, model.distance, model.fov) for azimuth in azimuths]
        write_views(folder, views, cameras, model.front_azimuth)
    used: Result = {"steps": steps, "probe_steps": probe_steps, "guidance": guidance}
    used["precision"] = precision_name(pipeline.precision)
    return [{"alpha": alpha, "seed": one.seed, **used} for one, alpha in zip(batch, out.alpha, strict=True)]
