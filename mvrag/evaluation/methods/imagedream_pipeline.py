"""ImageDream's two controllers, as small changes to the MV-RAG pipeline, whose network is ImageDream's."""

from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torchvision.transforms.v2 import functional as transforms

from mvrag_model.cameras import VIEW_COUNT
from mvrag_model.pipeline import MVRAGPipeline, Sampling
from mvrag_model.steps import Acceleration, Step, StepCache
from mvrag_model.unet import MultiViewUNet

FIFTH_VIEW = "fifth_view"


class LocalController(MVRAGPipeline):
    """One square reference for each prompt, which acts through cross-attention."""

    def unconditional_features(self) -> Tensor:
        features = super().unconditional_features()
        # ImageDream was trained with zero features, and MV-RAG's recipe trains with those of a blank image.
        return features if self.config.mvrag_recipe else torch.zeros_like(features)


class PixelController(LocalController):
    """The reference also joins self-attention, as a fifth view without noise."""

    @cached_property
    def _steps(self) -> StepCache:
        return _FiveViewSteps()

    def _reference_tokens(self, references: list[list[Tensor]], sampling: Sampling) -> dict[str, Tensor]:
        size = [side * self.vae_scale_factor for side in sampling.noise.shape[-2:]]
        resized = (transforms.resize(image[None], size) for [image] in references)
        # Each draws the same noise for the autoencoder's sample, so that none depends on its batch.
        latents = torch.cat([self.encode_latents(image, torch.Generator().manual_seed(0)) for image in resized])
        if sampling.passes == 2:
            latents = torch.cat([torch.zeros_like(latents), latents])
        return super()._reference_tokens(references, sampling) | {FIFTH_VIEW: latents}


class _FiveViewSteps(StepCache):
    """Adds the fifth view on the way into the U-Net and drops it on the way out, so the loop sees four."""

    def step(
        self,
        unet: MultiViewUNet,
        conditions: dict[str, Any],
        cameras: Tensor,
        latents: Tensor,
        acceleration: Acceleration,
    ) -> Step:
        fifth = conditions.pop(FIFTH_VIEW)[:, None].to(latents.dtype)

        def with_fifth(views: Tensor) -> Tensor:
            return torch.cat([views.unflatten(0, (-1, VIEW_COUNT)), fifth], dim=1).flatten(0, 1)

        cameras = torch.cat([cameras, torch.zeros_like(cameras[:, :1])], dim=1)
        predict = super().step(unet, conditions, cameras, with_fifth(latents), acceleration)

        def step(noisy: Tensor, timestep: float) -> Tensor:
            return predict(with_fifth(noisy), timestep).unflatten(0, (-1, VIEW_COUNT + 1))[:, :-1].flatten(0, 1)

        return step
