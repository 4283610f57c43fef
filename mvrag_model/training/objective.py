"""The diffusion loss of paper section 3.4, for both modes."""

from contextlib import AbstractContextManager
from itertools import groupby

import torch
from diffusers import DDPMScheduler
from torch import Tensor, nn

from mvrag_model.components import asset_prompt
from mvrag_model.devices import upload
from mvrag_model.pipeline import MVRAGPipeline
from mvrag_model.training.batches import Batch, Batches, Modes, Pixels
from mvrag_model.training.settings import LoopSettings
from mvrag_model.training.shards import TrainingData

TIMESTEP_DRAW = 0


class Objective(nn.Module):
    """The paper's: only the adapter trains, under the fusion λ·text + retrieval."""

    reference_share = 1.0
    has_idle_parameters = False

    def __init__(
        self, pipe: MVRAGPipeline, settings: LoopSettings, text_weight: float, resampler_rate: float = 1
    ) -> None:
        super().__init__()
        self.pipe, self.settings, self.text_weight = pipe, settings, text_weight
        self.resampler_rate = resampler_rate
        self.parts = nn.ModuleDict({k: v for k, v in pipe.components.items() if isinstance(v, nn.Module)})
        self.schedule = DDPMScheduler.from_config(pipe.scheduler.config)
        self.requires_grad_(False).eval()
        for parameter in self.trained().values():
            parameter.requires_grad_(True)

    def trained(self) -> dict[str, nn.Parameter]:
        return self.pipe.adapter_parameters()

    def optimizers(self, dtype: torch.dtype) -> list[torch.optim.Optimizer]:
        rate, decay = self.settings.learning_rate, self.settings.weight_decay
        by_part = groupby(self.trained().items(), lambda named: named[0].startswith("resampler."))
        groups = [
            {"params": [value for _, value in named], "share": self.resampler_rate if is_resampler else 1}
            for is_resampler, named in by_part
        ]
        return [torch.optim.AdamW(groups, rate, weight_decay=decay, fused=True)]

    def pixel_batches(self, data: TrainingData, modes: Modes) -> tuple[Batches, Pixels]:
        pipe, unet = self.pipe, self.pipe.unet.config
        pixels = Pixels(pipe.image_size, pipe.config.reference_size or pipe.feature_extractor.size["shortest_edge"])
        shape = unet.in_channels, unet.sample_size, unet.sample_size
        return Batches(data, modes, self.settings, pixels, shape, self.reference_share), pixels

    def forward(self, batch: Batch) -> Tensor:
        """The [B] losses."""
        pipe, device = self.pipe, self.pipe.device
        batch = Batch._make(upload(x, device) if isinstance(x, Tensor) else x for x in batch)
        with self.without_autocast():
            batch = self.augment(batch)
            latents = batch.targets
            if latents.dtype == torch.uint8:
                latents = pipe.encode_latents(latents, batch.encoder_noise)
            latents = latents.float()
        return self.losses(batch, latents, self.text(batch), *self.tokens(batch))

    def losses(self, batch: Batch, latents: Tensor, text: Tensor, tokens: Tensor | None, mask: Tensor | None) -> Tensor:
        return self.denoise(batch, latents, text, tokens, mask)[0]

    def denoise(
        self, batch: Batch, latents: Tensor, text: Tensor, tokens: Tensor | None, mask: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """The [B] diffusion losses, and the U-Net's prediction."""
        timesteps = self.timesteps(batch.draws[:, TIMESTEP_DRAW])
        timesteps = timesteps.repeat_interleave(len(latents) // len(timesteps))
        noisy = self.schedule.add_noise(latents, batch.noise, timesteps)
        prediction = self.pipe.unet(noisy, timesteps, text, batch.cameras, tokens, mask, *self.fusion(batch))
        error = prediction.float() - self.target(latents, batch.noise, timesteps)
        return error.square().reshape(len(batch.captions), -1).mean(1), prediction

    def without_autocast(self) -> AbstractContextManager[None]:
        """Frozen encoders are stored in their working precision; autocast would only widen their norms."""
        return torch.autocast(self.pipe.device.type, enabled=False)

    def augment(self, batch: Batch) -> Batch:
        return batch

    def fusion(self, batch: Batch) -> tuple[Tensor | float, Tensor | float]:
        return self.text_weight, 1.0

    def prompts(self, batch: Batch) -> list[str]:
        prompts = batch.captions if batch.cameras is None else map(asset_prompt, batch.captions)
        return ["" if dropped else prompt for prompt, dropped in zip(prompts, batch.dropped, strict=True)]

    def text(self, batch: Batch) -> Tensor:
        with self.without_autocast():
            return self.pipe.encode_text(self.prompts(batch))

    def features(self, references: Tensor) -> Tensor:
        if references.dtype != torch.uint8:
            return references
        with self.without_autocast():
            return self.pipe.patch_features(self.pipe.preprocess_references(references))

    def tokens(self, batch: Batch) -> tuple[Tensor | None, Tensor | None]:
        if self.pipe.resampler is None:
            return None, None
        features = self.pipe.unconditional_features()
        if batch.references is not None:
            features = torch.cat([features, self.features(batch.references)])
        tokens = self.pipe.resampler(features)
        # index_select has a reproducible backward pass on the CPU, which indexing has not.
        chosen = tokens.index_select(0, batch.slots.clamp(min=0).flatten())
        mask = (batch.slots >= 0).repeat_interleave(tokens.shape[1], dim=1)
        return chosen.reshape(*mask.shape, -1), mask

    def timesteps(self, uniform: Tensor) -> Tensor:
        shift, count = self.settings.noise_shift, self.schedule.config.num_train_timesteps
        return (count * shift * uniform / (1 + (shift - 1) * uniform)).long().clamp(max=count - 1)

    def target(self, latents: Tensor, noise: Tensor, timesteps: Tensor) -> Tensor:
        kind = self.schedule.config.prediction_type
        if kind == "v_prediction":
            return self.schedule.get_velocity(latents, noise, timesteps)
        return {"epsilon": noise, "sample": latents}[kind]
