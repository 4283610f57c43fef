"""The U-Net and the Resampler as MVDream, ImageDream and MV-RAG publish them, with LDM's tensor names."""

import re
from typing import Any

import torch
from accelerate import init_empty_weights
from diffusers import DDIMScheduler

from mvrag_model.resampler import HEAD_WIDTH, Resampler
from mvrag_model.unet import MultiViewUNet
from mvrag_model.weights import Weights

REFERENCE_SIZE = 256
FULL_SIZE = {
    "image_size": 32,
    "in_channels": 4,
    "out_channels": 4,
    "model_channels": 320,
    "channel_mult": [1, 2, 4, 4],
    "num_res_blocks": 2,
    "attention_resolutions": [1, 2, 4],
    "num_head_channels": 64,
    "context_dim": 1024,
}

# Ours → LDM's, applied in order once the block has been renamed.
UNET_RENAMES = {
    r"^conv_in": "input_blocks.0.0",
    r"^conv_norm_out": "out.0",
    r"^conv_out": "out.2",
    r"^time_embedding": "time_embed",
    r"^class_embedding": "camera_embed",
    r"linear_1": "0",
    r"linear_2": "2",
    r"(?<=\.)to_out": "to_out.0",
}
RESNET_LAYERS = {
    "norm1": "in_layers.0",
    "conv1": "in_layers.2",
    "time_emb_proj": "emb_layers.1",
    "norm2": "out_layers.0",
    "conv2": "out_layers.3",
    "conv_shortcut": "skip_connection",
}
BLOCK_NAME = re.compile(r"(down|mid|up)_blocks?\.(?:(\d+)\.)?(\w+)\.(\d+)\.(\w+)\.(.+)")


def stable_diffusion_scheduler() -> DDIMScheduler:
    return DDIMScheduler(
        beta_start=0.00085,
        beta_end=0.012,
        beta_schedule="scaled_linear",
        clip_sample=False,
        set_alpha_to_one=False,
        steps_offset=1,
    )


def unet_config(ldm: dict[str, Any]) -> dict[str, Any]:
    """diffusers' configuration for the arguments of LDM's U-Net."""
    widths = [ldm["model_channels"] * factor for factor in ldm["channel_mult"]]
    kinds = ["CrossAttn" if 2**level in ldm["attention_resolutions"] else "" for level in range(len(widths))]
    return {
        "sample_size": ldm["image_size"],
        "in_channels": ldm["in_channels"],
        "out_channels": ldm["out_channels"],
        "block_out_channels": widths,
        "layers_per_block": ldm["num_res_blocks"],
        "down_block_types": [f"{kind}DownBlock2D" for kind in kinds],
        "up_block_types": [f"{kind}UpBlock2D" for kind in reversed(kinds)],
        # Despite its name, diffusers reads this as the number of heads.
        "attention_head_dim": [width // ldm["num_head_channels"] for width in widths],
        "transformer_layers_per_block": ldm.get("transformer_depth", 1),
        "cross_attention_dim": ldm["context_dim"],
        "use_linear_projection": True,
    }


def ldm_unet_names(name: str, config: dict[str, Any]) -> list[str]:
    """Where LDM's U-Net keeps one of our tensors. Our fused projection is three of theirs."""
    if match := BLOCK_NAME.fullmatch(name):
        side, level, kind, index, layer, rest = match.groups()
        depth = config["layers_per_block"]
        first = int(level or 0) * (depth + 1)
        if kind == "downsamplers":
            block, layer = f"input_blocks.{first + depth + 1}.0", "op"
        elif kind == "upsamplers":
            position = 2 if config["up_block_types"][int(level)].startswith("CrossAttn") else 1
            block = f"output_blocks.{first + depth}.{position}"
        elif side == "mid":
            block = f"middle_block.{2 * int(index) + (kind == 'attentions')}"
        else:
            group, number = ("input", first + int(index) + 1) if side == "down" else ("output", first + int(index))
            block = f"{group}_blocks.{number}.{int(kind == 'attentions')}"
        name = f"{block}.{RESNET_LAYERS[layer] if kind == 'resnets' else layer}.{rest}"
    name = rename(name, UNET_RENAMES)
    return [name.replace("to_qkv", f"to_{part}") for part in "qkv"] if "to_qkv" in name else [name]


def rename(name: str, rules: dict[str, str]) -> str:
    for pattern, replacement in rules.items():
        name = re.sub(pattern, replacement, name)
    return name


def load_unet(
    weights: Weights, ldm_config: dict[str, Any], dtype: torch.dtype, resampler: Weights | None = None
) -> dict[str, Any]:
    """The U-Net, and the Resampler if there is one. ImageDream keeps its own inside the U-Net."""
    # MV-RAG was initialised from ImageDream, whose Resampler may remain in its U-Net, unused.
    inner = weights.take("image_embed.")
    resampler = resampler or (inner if inner.tensors else None)
    config = unet_config(ldm_config)
    with init_empty_weights():
        unet = MultiViewUNet(retrieval=resampler is not None, **config)
    return {
        "unet": weights.fill(unet, dtype, lambda name: ldm_unet_names(name, config)),
        "resampler": resampler and load_resampler(resampler, dtype),
        "reference_size": REFERENCE_SIZE,
        "mvrag_recipe": resampler not in (None, inner),
    }


def load_resampler(weights: Weights, dtype: torch.dtype) -> Resampler:
    """It is published without a configuration, so its sizes come from the tensors."""
    _, queries, width = weights.shape("latents")
    with init_empty_weights():
        resampler = Resampler(
            feature_width=weights.shape("proj_in.weight")[1],
            output_width=weights.shape("proj_out.weight")[0],
            width=width,
            depth=weights.count("layers."),
            heads=weights.shape("layers.0.0.to_q.weight")[0] // HEAD_WIDTH,
            queries=queries,
            feed_forward_factor=weights.shape("layers.0.1.1.weight")[0] // width,
        )
    return weights.fill(resampler, dtype)
