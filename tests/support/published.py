"""Random weights in the repositories that the defaults name, written without the project's own model classes."""

import os
import shutil

import torch
import transformers
from huggingface_hub import snapshot_download
from safetensors.torch import load_file, save_file

from mvrag.config.reconstruction import PUBLISHED_LGM
from mvrag_model.sources import DEFAULT_MODEL, PROBE_MODEL
from tests.support import tiny_models
from tests.support.pipelines import edit_json, writable_copy
from tests.support.reference import TINY_LGM, TINY_MVRAG, full_size_tensors

REAL_VAE = "stabilityai/sd-vae-ft-mse"
LGM_FILE = "model_fp16_fixrot.safetensors"
UNET_FILE = "unet/diffusion_pytorch_model.safetensors"
# The U-Net's last convolution then gives a plain field, with a frame where it meets its padding.
NEARLY_FLAT = {"out.0.weight": 0.01, "out.0.bias": 3.0}
UNET = {"model_channels": 320, "channel_mult": [1, 2, 4, 4], "num_head_channels": 64, "context_dim": 1024}
ENCODERS = {
    "text_encoder": ("text_model.", {"hidden_size": 1024, "num_hidden_layers": 23, "vocab_size": 49408}),
    "image_encoder": ("vision_model.", {"hidden_size": 1280, "num_hidden_layers": 32}),
}


def save_random(shapes, file, fills=None):
    """In float16, and scaled so that activations keep their size from layer to layer."""
    generator = torch.Generator().manual_seed(0)

    def values(name, like):
        if like.dim() == 1:
            return torch.full(like.shape, (fills or {}).get(name, float(name.endswith("weight"))))
        return torch.empty(like.shape).uniform_(-1, 1, generator=generator).mul_(like[0].numel() ** -0.5)

    file.parent.mkdir(exist_ok=True)
    save_file({name: values(name, like).half() for name, like in shapes.items()}, file, {"format": "pt"})


def _enlarge(model):
    edit_json(model / "unet/config.json", **UNET)
    save_random(full_size_tensors("mvrag_resampler"), model / "resampler/model.safetensors")
    # The prefixes are those of the transformers that wrote the published files.
    for name, (prefix, sizes) in ENCODERS.items():
        edit_json(model / name / "config.json", **sizes, intermediate_size=4 * sizes["hidden_size"])
        edit_json(model / name / "config.json", num_attention_heads=16)
        config = transformers.AutoConfig.from_pretrained(model / name)
        with torch.device("meta"):
            shapes = getattr(transformers, config.architectures[0])(config).state_dict(prefix=prefix)
        save_random(shapes, model / name / "model.safetensors")


def _save_dinov2(folder, width):
    config = transformers.Dinov2Config(hidden_size=width, num_attention_heads=width // 64, image_size=518)
    tiny_models.seeded(transformers.Dinov2Model(config)).save_pretrained(folder)
    transformers.BitImageProcessor(size={"shortest_edge": 256}).save_pretrained(folder)


def drawing_a_shape(model, folder):
    """The same model with its output read as the picture, since noise has no object to reconstruct."""
    shutil.copytree(model, folder, copy_function=os.symlink, ignore=shutil.ignore_patterns("scheduler"))
    scheduler = writable_copy(model / "scheduler", folder / "scheduler")
    edit_json(scheduler / "scheduler_config.json", prediction_type="sample")
    return folder


def write_repositories(root, full_size):
    """By hub id. At full size they take 5 GB. At either size the VAE is Stable Diffusion's own."""
    model, lgm = writable_copy(TINY_MVRAG / "checkpoint", root / "mvrag"), root / "lgm"
    vae = snapshot_download(REAL_VAE, allow_patterns=["config.json", "diffusion_pytorch_model.safetensors"])
    shutil.copytree(vae, model / "vae", dirs_exist_ok=True)
    # Training ends with a grid of samples, at the model's own number of steps.
    edit_json(model / "model_index.json", num_inference_steps=1)
    shapes = full_size_tensors("mvrag_unet") if full_size else load_file(model / UNET_FILE)
    save_random(shapes, model / UNET_FILE, NEARLY_FLAT)
    probes = {PROBE_MODEL: 768, "facebook/dinov2-small": 384}
    if full_size:
        _enlarge(model)
        save_random(full_size_tensors("lgm_big"), lgm / LGM_FILE)
    else:
        (writable_copy(TINY_LGM, lgm) / "model.safetensors").rename(lgm / LGM_FILE)
    for name, width in probes.items():
        _save_dinov2(root / name, width) if full_size else tiny_models.save_dinov2(root / name)
    return {DEFAULT_MODEL: model, PUBLISHED_LGM: lgm} | {name: root / name for name in probes}
