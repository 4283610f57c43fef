"""Image variations (A.6.1): Stable Diffusion with IP-Adapter redraws a render as a photo of a like object."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import mvrag_model
from mvrag.common import MVRAGError, seed_for
from mvrag.common.images import WHITE, read_rgba
from mvrag.config import VariationSettings
from mvrag.store import Cost, Job, Model, Needs, Store, Work
from mvrag.store.chunks import ChunkTask, map_in_chunks
from mvrag.views import read_cameras, view_path
from mvrag_model.backgrounds import on_background
from mvrag_model.cameras import VIEW_COUNT

ADAPTER_FOLDER, ADAPTER_FILE = "models", "ip-adapter_sd15.safetensors"
ADAPTER_FILES = tuple(
    f"{ADAPTER_FOLDER}/{name}"
    for name in (ADAPTER_FILE, "image_encoder/config.json", "image_encoder/model.safetensors")
)


@dataclass
class _Vary(ChunkTask):
    settings: VariationSettings
    revisions: list[str]
    stage = "image_variations"
    chunk_size = 16

    def settings_key(self) -> Any:
        return [self.settings.model_dump(exclude={"per_object", "model", "adapter"}), self.revisions]

    @cached_property
    def pipeline(self) -> Any:
        from diffusers import DDIMScheduler, StableDiffusionPipeline

        from mvrag_model.devices import announce, best_device
        from mvrag_model.sources import fetch, pipeline_files
        from mvrag_model.weights import reading

        device, dtype = best_device()
        announce("Stable Diffusion", device, dtype)
        model = fetch(self.settings.model, pipeline_files(["unet", "vae", "text_encoder", "tokenizer", "scheduler"]))
        adapter = fetch(self.settings.adapter, ADAPTER_FILES)
        # The safety checker answers with a black picture, which would be trained on as a photo of the object.
        unchecked = {"safety_checker": None, "feature_extractor": None, "requires_safety_checker": False}
        with reading(model):
            pipeline = StableDiffusionPipeline.from_pretrained(model, dtype=dtype, use_safetensors=True, **unchecked)
        with reading(adapter):
            pipeline.load_ip_adapter(str(adapter), ADAPTER_FOLDER, ADAPTER_FILE, local_files_only=True)
        pipeline.set_ip_adapter_scale(self.settings.adapter_scale)
        # diffusers would repeat a batch's embeddings for each picture, so that every view conditioned them all.
        pipeline.prepare_ip_adapter_image_embeds = lambda _images, embeddings, *_: embeddings
        pipeline.scheduler = DDIMScheduler.from_config(pipeline.scheduler.config, clip_sample=False)
        pipeline.vae.enable_slicing()
        pipeline.set_progress_bar_config(disable=True)
        return pipeline.to(device)

    def compute_chunk(self, sources: list[tuple[str, int]], out: Path) -> None:
        import torch

        pipeline, settings = self.pipeline, self.settings
        views = [_random_view(Path(folder), seed) for folder, seed in sources]
        with torch.no_grad():
            embedded, blank = pipeline.encode_image(views, pipeline.device, 1)
        pictures = pipeline(
            [settings.prompt] * len(views),
            ip_adapter_image_embeds=[torch.cat([blank, embedded])[:, None]],
            generator=[torch.Generator().manual_seed(seed) for _, seed in sources],
            num_inference_steps=settings.steps,
            guidance_scale=settings.guidance,
            output_type="np",
        ).images
        if not np.isfinite(pictures).all():
            raise MVRAGError(f"'{settings.model}' overflowed in {pipeline.dtype}. Set another variations.model.")
        for row, (picture, view) in enumerate(zip(pipeline.numpy_to_pil(pictures), views, strict=True)):
            picture.resize(view.size, Image.Resampling.LANCZOS).save(out / f"{row}.jpg", quality=92, subsampling=0)


def _random_view(folder: Path, seed: int) -> Image.Image:
    views = range(len(read_cameras(folder)[0]))
    unposed = views[VIEW_COUNT:] or views
    return on_background(read_rgba(view_path(folder, unposed[seed % len(unposed)])), WHITE)


def variation_needs(settings: VariationSettings, objects: int) -> Needs:
    cost = Cost(disk=0.03, serial=0.7).times(settings.per_object)
    yield Work(_Vary.stage, objects, cost, "object", batch=math.ceil(_Vary.chunk_size / settings.per_object))
    yield Model("variations.model", settings.model, files=("model_index.json",))
    yield Model("variations.adapter", settings.adapter, files=ADAPTER_FILES)


def vary_renders(
    store: Store, settings: VariationSettings, renders: Sequence[tuple[str, int]]
) -> tuple[list[list[str]], list[Any]]:
    """The files of the variations of each (render key, seed), and what else they depend on, for a cache key."""
    task = _Vary(settings, [mvrag_model.model_revision(source) for source in (settings.model, settings.adapter)])
    count = settings.per_object
    seeded = [(render, seed_for(seed, "variation", number)) for render, seed in renders for number in range(count)]
    jobs = (Job(render, [render, seed], (f"{store.workspace.store}/{render}", seed)) for render, seed in seeded)
    files = [f"{folder}/{row}.jpg" for folder, row in map_in_chunks(store, task, jobs)]
    key = [count, task.version, task.settings_key()]
    return [files[start : start + count] for start in range(0, len(files), count)], key
