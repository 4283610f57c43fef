"""The objective of a base model trained from nothing.

It stands in for the paper's starting point, MVDream with ImageDream's adapter.
All but the autoencoder's linear layers trains.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool2d, affine_grid, grid_sample

from mvrag_model.cameras import VIEW_COUNT
from mvrag_model.components import asset_prompt
from mvrag_model.patch_autoencoder import foreground
from mvrag_model.pipeline import MVRAGPipeline
from mvrag_model.training.batches import REFERENCE_COUNT, Batch
from mvrag_model.training.muon import Muon
from mvrag_model.training.objective import TIMESTEP_DRAW, Objective
from mvrag_model.training.settings import ScratchSettings

# Columns of Batch.draws.
ALPHA, DISGUISE, HUE, MIRROR_HUES, SATURATION, HIDE_WORDS, FIRST_VIEW = range(1, 8)
FRAMING = slice(8, 8 + 4 * REFERENCE_COUNT)

RARE_WORD_SHARE = 0.02
# Teaches the model what to do with a word that it does not know.
RARE_WORD_DROPOUT = 0.3
SKETCH_SIDE, SKETCH_WEIGHT = 8, 1.0
# The least noisy samples, whose predictions are like the end of sampling.
SHARPENED_SHARE = 0.25
MAX_SHIFT, MAX_ZOOM = 0.15, 0.15


class Pretraining(Objective):
    has_idle_parameters = True
    settings: ScratchSettings

    def __init__(self, pipe: MVRAGPipeline, settings: ScratchSettings, captions: Sequence[str]) -> None:
        super().__init__(pipe, settings, text_weight=0.5 if settings.reference_share else 1.0)
        self.reference_share = settings.reference_share
        ids = pipe.tokenize([asset_prompt(caption) for caption in captions])
        counts = torch.bincount(ids.flatten(), minlength=len(pipe.tokenizer))
        with torch.random.fork_rng(devices=[]):
            self.sketchers = nn.ModuleList(_sketcher(settings.encoder_width) for _ in ("text", "references"))
        self.is_rare = counts < RARE_WORD_SHARE * len(captions)

    def trained(self) -> dict[str, nn.Parameter]:
        fitted = "parts.vae.encoder.", "parts.vae.decoder."
        return {name: value for name, value in self.named_parameters() if not name.startswith(fitted)}

    def optimizers(self, dtype: torch.dtype) -> list[torch.optim.Optimizer]:
        layers = [each for each in self.modules() if isinstance(each, nn.Linear | nn.Conv2d)]
        weights = {id(layer.weight) for layer in layers}
        matrices = [value for value in self.trained().values() if id(value) in weights]
        others = [value for value in self.trained().values() if id(value) not in weights]
        rate = self.settings.learning_rate
        muon = Muon(matrices, rate, self.settings.weight_decay, dtype)
        return [muon, torch.optim.AdamW(others, rate, betas=(0.9, 0.99), weight_decay=0, fused=True)]

    def losses(self, batch: Batch, latents: Tensor, text: Tensor, tokens: Any, mask: Any) -> Tensor:
        if batch.cameras is None:
            return self.settings.photo_weight * super().losses(batch, latents, text, tokens, mask)
        extra = self._sketch_losses(batch, text, tokens, mask)
        # Neighbouring views say nearly all that four do, at half the cost.
        rows = torch.arange(len(text), device=text.device)[:, None]
        first = (batch.draws[:, FIRST_VIEW, None] * VIEW_COUNT).long()
        views = (first + torch.arange(self.settings.views, device=text.device)) % VIEW_COUNT
        chosen = (rows * VIEW_COUNT + views).flatten()
        batch = batch._replace(
            cameras=batch.cameras[rows, views], targets=batch.targets[chosen], noise=batch.noise[chosen]
        )
        losses, prediction = self.denoise(batch, latents[chosen], text, tokens, mask)
        return losses + extra + self._sharpening_losses(batch, prediction.detach())

    def _sharpening_losses(self, batch: Batch, prediction: Tensor) -> Tensor:
        """The decoder learns to mend what the U-Net blurs. An absolute error favours clean edges."""
        losses = torch.zeros_like(batch.draws[:, TIMESTEP_DRAW])
        [rows] = (batch.draws[:, TIMESTEP_DRAW] < SHARPENED_SHARE).nonzero(as_tuple=True)
        if not len(rows):
            return losses
        latents, targets = (x.unflatten(0, (len(losses), -1))[rows].flatten(0, 1) for x in (prediction, batch.targets))
        error = self.pipe.vae.decode(latents).sample.float() - (targets / 127.5 - 1)
        return losses.index_add(0, rows, error.abs().reshape(len(rows), -1).mean(1))

    def _sketch_losses(self, batch: Batch, text: Tensor, tokens: Tensor, mask: Tensor) -> Tensor:
        """Each encoder's mean token must predict thumbnails of the views.

        Through the U-Net alone, encoders and attention each wait for the other to become useful.
        """
        images = batch.targets / 127.5 - 1
        sketch = adaptive_avg_pool2d(torch.cat([images, 2 * foreground(images) - 1], 1), SKETCH_SIDE)
        sketch = sketch.reshape(len(text), -1)
        mean_token = (tokens * mask[..., None]).sum(1) / mask.sum(1, keepdim=True).clamp(min=1)
        guesses = [sketcher(mean) for sketcher, mean in zip(self.sketchers, (text.mean(1), mean_token), strict=True)]
        from_text, from_references = ((guess - sketch).square().mean(1) for guess in guesses)
        return SKETCH_WEIGHT * (from_text + from_references * (batch.slots[:, 0] > 0))

    def fusion(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The inference fusion at a random α, so that the model works at whichever one the probe measures."""
        alpha = torch.where(batch.slots[:, 0] >= 0, batch.draws[:, ALPHA], 1.0)
        return alpha, self.pipe.config.fusion_total - alpha

    def text(self, batch: Batch) -> Tensor:
        ids = self.pipe.tokenize(self.prompts(batch))
        hidden = self._disguised(batch) | (batch.draws[:, HIDE_WORDS] < RARE_WORD_DROPOUT)
        hidden = hidden[:, None] & self.is_rare[ids].to(hidden.device)
        ids = ids.to(hidden.device).masked_fill(hidden, self.pipe.tokenizer.unk_token_id)
        return self.pipe.text_encoder(ids).last_hidden_state

    def features(self, references: Tensor) -> Tensor:
        return self.pipe.patch_features(self.pipe.preprocess_references(references))

    def augment(self, batch: Batch) -> Batch:
        """A small data set is soon learnt by heart. A disguised object must be read off its references."""
        if batch.references is None:
            return batch
        identity = torch.eye(3, device=batch.draws.device)
        colours = torch.where(self._disguised(batch)[:, None, None], colour_matrices(batch.draws), identity)
        rows, columns = (batch.slots > 0).nonzero(as_tuple=True)
        framing = batch.draws[:, FRAMING].unflatten(1, (REFERENCE_COUNT, 4))[rows, columns]
        views = len(batch.targets) // len(colours)
        targets = recolour(batch.targets.float(), colours.repeat_interleave(views, dim=0))
        references = recolour(reframe(batch.references.float(), framing), colours[rows])
        return batch._replace(targets=targets, references=references)

    def _disguised(self, batch: Batch) -> Tensor:
        return (batch.slots[:, 0] > 0) & (batch.draws[:, DISGUISE] < self.settings.disguise_share)


def _sketcher(width: int) -> nn.Linear:
    layer = nn.Linear(width, VIEW_COUNT * 4 * SKETCH_SIDE**2)
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


def colour_matrices(draws: Tensor) -> Tensor:
    """[B, 3, 3]: turn or mirror the colour wheel and scale saturation. Greys stay as they are."""
    angle, gain = 2 * math.pi * draws[:, HUE], 0.8 + 0.3 * draws[:, SATURATION]
    sign = torch.where(draws[:, MIRROR_HUES] < 0.5, -1, 1)
    phases = torch.arange(3, device=draws.device) * 2 * math.pi / 3
    turned = phases[:, None] - sign[:, None, None] * phases + angle[:, None, None]
    return (1 + 2 * gain[:, None, None] * turned.cos()) / 3


def recolour(images: Tensor, matrices: Tensor) -> Tensor:
    return (matrices @ images.flatten(2)).reshape(images.shape).round_().clamp_(0, 255).byte()


def reframe(images: Tensor, draws: Tensor) -> Tensor:
    """Mirror, zoom and shift each image by its four uniform numbers."""
    mirror, zoom, across, down = (2 * draws - 1).unbind(1)
    scale, zero = 1 + MAX_ZOOM * zoom, torch.zeros_like(zoom)
    theta = torch.stack([scale.copysign(mirror), zero, MAX_SHIFT * across, zero, scale, MAX_SHIFT * down], 1)
    grid = affine_grid(theta.reshape(-1, 2, 3), list(images.shape), align_corners=False)
    return grid_sample(images, grid, padding_mode="reflection", align_corners=False)
