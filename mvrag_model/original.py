"""The original .pt files of MVDream and ImageDream: flat state dicts with no configuration.

Sizes come from the tensors. What tensors cannot tell is as in Stable Diffusion 2.1 base.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from accelerate import init_empty_weights
from diffusers import AutoencoderKL
from open_clip import SimpleTokenizer
from transformers import CLIPTextConfig, CLIPTextModel, CLIPTokenizer

from mvrag_model.errors import MVRAGError
from mvrag_model.open_clip_encoder import image_tower
from mvrag_model.published import load_unet, rename, stable_diffusion_scheduler
from mvrag_model.weights import Weights, reading

UNET_HEAD_WIDTH, TEXT_HEAD_WIDTH, IMAGE_HEAD_WIDTH = 64, 64, 80
LATENT_SIZE = 32

# Ours → the file's, applied in order. diffusers' converters drop a stray tensor silently, and lose the file's names.
VAE_RENAMES = {
    r"(down|up)_blocks\.(\d+)\.resnets": r"\1.\2.block",
    r"(down|up)_blocks\.(\d+)\.\w+samplers\.0": r"\1.\2.\1sample",
    r"mid_block\.resnets\.0": "mid.block_1",
    r"mid_block\.resnets\.1": "mid.block_2",
    r"mid_block\.attentions\.0": "mid.attn_1",
    r"to_out\.0": "proj_out",
    r"to_([qkv])": r"\1",
    r"group_norm": "norm",
    r"conv_shortcut": "nin_shortcut",
    r"conv_norm_out": "norm_out",
}
TEXT_RENAMES = {
    r"^text_model\.": "",
    r"embeddings\.position_embedding\.weight": "positional_embedding",
    r"embeddings\.": "",
    r"encoder\.layers": "transformer.resblocks",
    r"final_layer_norm": "ln_final",
    r"layer_norm": "ln_",
    r"self_attn": "attn",
    r"([qkv])_proj\.(\w+)": r"in_proj_\2[\1]",
    r"fc1": "c_fc",
    r"fc2": "c_proj",
}


def load_original(file: Path, dtype: torch.dtype, wanted: Sequence[str]) -> dict[str, Any]:
    """The wanted components that the file holds."""
    with reading(file):
        state = torch.load(file, map_location="cpu", weights_only=True, mmap=True)
    if not isinstance(state, dict):
        raise MVRAGError(f"{file} is not a state dict: give a .pt file of MVDream or ImageDream")
    # Names without a dot are the buffers of the noise schedule.
    weights = Weights({name: value for name, value in state.get("state_dict", state).items() if "." in name}, file)
    unet = weights.take("model.diffusion_model.")
    config = ldm_config(unet)
    is_imagedream = any(name.startswith(("vae_model.", "clip_model.")) for name in weights.tensors)
    vae = weights.take("vae_model." if is_imagedream else "first_stage_model.")
    text = weights.take("clip_model.model." if is_imagedream else "cond_stage_model.model.")
    visual = text.take("visual.")
    weights.refuse_others()

    parts = load_unet(unet, config, dtype) | {"scheduler": stable_diffusion_scheduler()}
    if "vae" in wanted and vae.tensors:
        parts["vae"] = _load_vae(vae, dtype)
    if "text_encoder" in wanted and text.tensors:
        parts |= {"text_encoder": _load_text_encoder(text, dtype), "tokenizer": clip_tokenizer()}
    if "image_encoder" in wanted and visual.tensors:
        parts |= image_tower(visual, _image_config(visual), {}, dtype)
    return parts


def clip_tokenizer() -> CLIPTokenizer:
    """CLIP's tokenizer, from the vocabulary inside open_clip. Like open_clip, it pads with id 0."""
    bpe = SimpleTokenizer()
    special = {"<start_of_text>": "<|startoftext|>", "<end_of_text>": "<|endoftext|>"}
    vocabulary = {special.get(token, token): index for token, index in bpe.encoder.items()}
    return CLIPTokenizer(vocab=vocabulary, merges=list(bpe.bpe_ranks), pad_token="!", model_max_length=77)


def ldm_config(weights: Weights) -> dict[str, Any]:
    """The arguments of the LDM U-Net that has these tensors."""
    width, channels = weights.shape("input_blocks.0.0.weight")[:2]
    blocks = weights.count("input_blocks.")
    depth = next((n - 1 for n in range(blocks) if f"input_blocks.{n}.0.op.weight" in weights.tensors), blocks - 1)
    firsts = [f"input_blocks.{number}" for number in range(1, blocks, depth + 1)]
    attends = [any(name.startswith(f"{first}.1.") for name in weights.tensors) for first in firsts]
    return {
        "image_size": LATENT_SIZE,
        "in_channels": channels,
        "out_channels": weights.shape("out.2.weight")[0],
        "model_channels": width,
        "channel_mult": [weights.shape(f"{first}.0.in_layers.2.weight")[0] // width for first in firsts],
        "num_res_blocks": depth,
        "attention_resolutions": [2**level for level, present in enumerate(attends) if present],
        "num_head_channels": UNET_HEAD_WIDTH,
        "context_dim": weights.shape("middle_block.1.transformer_blocks.0.attn2.to_k.weight")[1],
    }


def _load_vae(weights: Weights, dtype: torch.dtype) -> AutoencoderKL:
    levels = weights.count("encoder.down.")
    with init_empty_weights():
        vae = AutoencoderKL(
            block_out_channels=[weights.shape(f"encoder.down.{n}.block.0.conv1.weight")[0] for n in range(levels)],
            down_block_types=["DownEncoderBlock2D"] * levels,
            up_block_types=["UpDecoderBlock2D"] * levels,
            layers_per_block=weights.count("encoder.down.0.block."),
            latent_channels=weights.shape("post_quant_conv.weight")[0],
            sample_size=LATENT_SIZE * 2 ** (levels - 1),
        )

    def stored_as(name: str) -> list[str]:
        # LDM numbers the decoder's levels from the output, and diffusers from the input.
        name = re.sub(r"(?<=up_blocks\.)\d+", lambda level: str(levels - 1 - int(level[0])), name)
        return [rename(name, VAE_RENAMES)]

    return weights.fill(vae, dtype, stored_as)


def _load_text_encoder(weights: Weights, dtype: torch.dtype) -> CLIPTextModel:
    """The U-Net reads the penultimate layer, so the last one and the projection are dropped."""
    layers = weights.count("transformer.resblocks.") - 1
    for unused in (f"transformer.resblocks.{layers}.", "text_projection", "logit_scale", "attn_mask"):
        weights.take(unused)
    for layer in range(layers):
        for kind in ("weight", "bias"):
            name = f"transformer.resblocks.{layer}.attn.in_proj_{kind}"
            weights.require([name])
            thirds = weights.tensors.pop(name).tensor_split(3)
            weights.tensors |= {f"{name}[{part}]": third for part, third in zip("qkv", thirds, strict=True)}
    vocabulary, width = weights.shape("token_embedding.weight")
    config = CLIPTextConfig(
        vocab_size=vocabulary,
        hidden_size=width,
        intermediate_size=weights.shape("transformer.resblocks.0.mlp.c_fc.weight")[0],
        num_hidden_layers=layers,
        num_attention_heads=width // TEXT_HEAD_WIDTH,
        hidden_act="gelu",
    )
    with init_empty_weights():
        encoder = CLIPTextModel(config)
    return weights.fill(encoder, dtype, lambda name: [rename(name, TEXT_RENAMES)])


def _image_config(weights: Weights) -> dict[str, Any]:
    width, _, patch, _ = weights.shape("conv1.weight")
    grid = round((weights.shape("positional_embedding")[0] - 1) ** 0.5)
    vision = {
        "image_size": grid * patch,
        "patch_size": patch,
        "width": width,
        "head_width": IMAGE_HEAD_WIDTH,
        "layers": weights.count("transformer.resblocks."),
    }
    return {"embed_dim": weights.shape("proj")[1], "vision_cfg": vision}
