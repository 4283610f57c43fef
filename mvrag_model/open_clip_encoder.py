"""An OpenCLIP image tower in the place of transformers' `CLIPVisionModel`."""

from pathlib import Path
from typing import Any

import open_clip
import torch
from accelerate import init_empty_weights
from diffusers import ConfigMixin, ModelMixin
from diffusers.configuration_utils import register_to_config
from torch import Tensor
from transformers import CLIPImageProcessor
from transformers.modeling_outputs import BaseModelOutput

from mvrag_model.errors import MVRAGError
from mvrag_model.sources import HubOptions, fetch, read_json
from mvrag_model.weights import Weights

CONFIG_FILE, WEIGHTS_FILE = "open_clip_config.json", "open_clip_model.safetensors"
# open_clip builds towers only in pairs.
UNUSED_TEXT_TOWER = {"vocab_size": 1, "width": 1, "heads": 1, "layers": 1}


class OpenCLIPImageEncoder(ModelMixin, ConfigMixin):
    @register_to_config
    def __init__(self, embed_dim: int, vision_cfg: dict[str, Any], quick_gelu: bool, hidden_size: int) -> None:
        super().__init__()
        if vision_cfg.get("timm_model_name") or not isinstance(vision_cfg.get("layers"), int):
            raise MVRAGError("This OpenCLIP image tower is not a plain ViT: use one such as ViT-H-14")
        self.visual = open_clip.CLIP(embed_dim, vision_cfg, UNUSED_TEXT_TOWER, quick_gelu).visual

    def forward(self, pixels: Tensor, output_hidden_states: bool = True) -> BaseModelOutput:
        """The last two layers as `hidden_states`, each with the class token first."""
        layers = self.visual.forward_intermediates(
            pixels, indices=2, output_fmt="NLC", output_extra_tokens=True, intermediates_only=True
        )
        pairs = zip(layers["image_intermediates_prefix"], layers["image_intermediates"], strict=True)
        states = tuple(torch.cat(pair, dim=1) for pair in pairs)
        return BaseModelOutput(last_hidden_state=states[-1], hidden_states=states)


def load_open_clip(source: str | Path, dtype: torch.dtype, hub: HubOptions) -> dict[str, Any]:
    """The image encoder and feature extractor from a hub id or folder in open_clip's layout."""
    folder = fetch(source, [CONFIG_FILE, WEIGHTS_FILE], hub)
    config = read_json(folder / CONFIG_FILE)
    weights = Weights.read(folder / WEIGHTS_FILE).take("visual.")
    return image_tower(weights, config.get("model_cfg", config), config.get("preprocess_cfg", {}), dtype)


def image_tower(
    weights: Weights, model: dict[str, Any], preprocessing: dict[str, Any], dtype: torch.dtype
) -> dict[str, Any]:
    with init_empty_weights():
        width, quick_gelu = weights.shape("class_embedding")[0], model.get("quick_gelu", False)
        encoder = OpenCLIPImageEncoder(model["embed_dim"], model["vision_cfg"], quick_gelu, hidden_size=width)
    weights.fill(encoder.visual, dtype)
    side = encoder.visual.image_size[0]
    processor = CLIPImageProcessor(
        size={"shortest_edge": side},
        crop_size={"height": side, "width": side},
        image_mean=preprocessing.get("mean", open_clip.OPENAI_DATASET_MEAN),
        image_std=preprocessing.get("std", open_clip.OPENAI_DATASET_STD),
    )
    return {"image_encoder": encoder.eval(), "feature_extractor": processor}
