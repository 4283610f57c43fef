"""DreamBooth for a multiview model, on the trainer and the loss that train the adapter."""

from functools import partial

import numpy as np
import torch
from PIL import ImageOps
from torch import Tensor, nn

from mvrag.config import GenerationSettings
from mvrag.config.evaluation import DreamBoothSettings
from mvrag.generation.sampling import Generation
from mvrag_model.pipeline import MVRAGPipeline
from mvrag_model.pixels import as_uint8
from mvrag_model.training.batches import DRAWS, Batch
from mvrag_model.training.objective import Objective
from mvrag_model.training.settings import LoopSettings
from mvrag_model.training.trainer import Trainer, make_accelerator

SAMPLED_AT_ONCE = 4


class _WholeUNet(Objective):
    def __init__(self, pipe: MVRAGPipeline, settings: LoopSettings, class_weight: float) -> None:
        super().__init__(pipe, settings, text_weight=1.0)
        self.class_weight = class_weight

    def trained(self) -> dict[str, nn.Parameter]:
        unused = self.pipe.unet.retrieval_parameters()
        return {name: value for name, value in self.pipe.unet.named_parameters() if name not in unused}

    def tokens(self, batch: Batch) -> tuple[None, None]:
        return None, None

    def forward(self, batch: Batch) -> Tensor:
        # The trainer divides by the number of photos, against which a step has one object of the class.
        weight = 1.0 if batch.cameras is None else self.class_weight * self.settings.batch_size
        return weight * super().forward(batch)


class Personalization:
    """Each step has photos of the subject in 2D mode, and the four views of one object of its class in 3D mode."""

    def __init__(self, pipe: MVRAGPipeline, settings: DreamBoothSettings) -> None:
        self.pipe, self.settings = pipe, settings
        loop = LoopSettings(**settings.model_dump(include={"steps", "batch_size", "learning_rate", "precision"}))
        accelerator = make_accelerator(loop, None, has_idle_parameters=False)
        self.trainer = Trainer(_WholeUNet(pipe, loop, settings.class_weight), accelerator)
        self.autocast = accelerator.autocast

    def run(self, subject: Generation, class_name: str) -> list[float]:
        """Tunes the U-Net in place, and returns each step's loss."""
        pipe, settings = self.pipe, self.settings
        # Another seed than the final sample's, or the model would be taught an answer for that very noise.
        random = torch.Generator().manual_seed(subject.seed + 1)
        crops = (ImageOps.fit(photo, (pipe.image_size, pipe.image_size)) for photo in subject.images)
        photos = pipe.encode_latents(torch.stack([as_uint8(crop, pipe.device) for crop in crops]), random)
        objects = self._sample_class(class_name, subject.sampling, random)

        def batch(captions: list[str], latents: Tensor, cameras: Tensor | None) -> Batch:
            noise = torch.randn(latents.shape, generator=random)
            draws = torch.rand(len(captions), DRAWS, generator=random)
            return Batch(captions, [False] * len(captions), cameras, latents, None, torch.empty(0), noise, draws, None)

        losses = []
        for step in range(settings.steps):
            rows = np.arange(step * settings.batch_size, (step + 1) * settings.batch_size) % len(photos)
            batches = [batch([subject.prompt] * len(rows), photos[rows], None)]
            if objects:
                batches.append(batch([class_name], *objects[step % len(objects)]))
            losses.append(self.trainer.step(step, batches))
        # Generating needs their room on the GPU.
        for optimizer in self.trainer.optimizers:
            optimizer.state.clear()
        return losses

    def _sample_class(
        self, name: str, generation: GenerationSettings, random: torch.Generator
    ) -> list[tuple[Tensor, Tensor]]:
        """The latents and cameras of each object that the untuned model generates for the class."""
        count = self.settings.class_samples if self.settings.class_weight else 0
        objects: list[tuple[Tensor, Tensor]] = []
        call = partial(self.pipe, num_inference_steps=generation.steps, guidance_scale=generation.guidance)
        for start in range(0, count, SAMPLED_AT_ONCE):
            names = [name] * min(SAMPLED_AT_ONCE, count - start)
            with self.autocast():
                out = call(names, elevation=generation.elevation, generator=random, output_type="latent")
            objects += zip(out.images, torch.from_numpy(out.cameras)[:, None], strict=True)
        return objects
