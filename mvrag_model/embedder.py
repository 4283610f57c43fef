"""DINOv2 class tokens, for prior-guided attention and for any other comparison of images."""

from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn
from transformers import AutoImageProcessor, AutoModel

from mvrag_model.cpu import CPU_BATCH_SIZE, cpu_has_bfloat16, tune_for_cpu
from mvrag_model.pixels import Images, as_batches, preprocess
from mvrag_model.sources import DEFAULT_HUB, PROBE_MODEL, HubOptions, fetch
from mvrag_model.weights import load_pretrained, reading

BATCH_SIZE = 32


class ImageEmbedder(nn.Module):
    def __init__(self, model: Any, processor: Any) -> None:
        super().__init__()
        self.model, self.processor = tune_for_cpu(model).eval().requires_grad_(False), processor
        if model.config.model_type == "dinov2":
            # Only the class token is read, so the last feed-forward layer skips the patches.
            model.encoder.layer[-1].mlp.register_forward_pre_hook(_class_token_only)

    @classmethod
    def from_pretrained(cls, source: str | Path = PROBE_MODEL, hub: HubOptions = DEFAULT_HUB) -> Self:
        """Load a DINOv2 model by hub id or folder, in float32 on the CPU."""
        folder = fetch(source, ["*.json", "model*.safetensors"], hub)
        with reading(folder):
            processor = AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
        return cls(load_pretrained(AutoModel, folder, torch.float32), processor)

    @torch.no_grad()
    def forward(self, images: Images, rough: bool = False) -> Tensor:
        """Unit class tokens, [images, width] in float32 on the model's device.

        `rough` lets a CPU that has bfloat16 use it, for a third of the time and cosines within about 0.005.
        """
        halved = rough and self.model.device.type == "cpu" and cpu_has_bfloat16()
        tokens = [torch.empty(0, self.model.config.hidden_size, device=self.model.device)]
        size = CPU_BATCH_SIZE if self.model.device.type == "cpu" else BATCH_SIZE
        for start in range(0, len(images), size):
            batches = as_batches(images[start : start + size], self.model.device)
            pixels = preprocess(batches, self.processor).to(self.model.dtype)
            with torch.autocast("cpu", torch.bfloat16, enabled=halved):
                tokens.append(self.model(pixels).last_hidden_state[:, 0].float())
        return nn.functional.normalize(torch.cat(tokens), dim=-1)


def _class_token_only(_: nn.Module, inputs: tuple[Tensor]) -> Tensor:
    return inputs[0][:, :1]


def prior_confidence(views: Tensor, references: Tensor) -> Tensor:
    """α of paper section 3.5 from unit embeddings: the best view's mean cosine to the references, floor 0."""
    return (views @ references.T).mean(dim=1).max().clamp(0, 1)
