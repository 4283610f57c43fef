"""A model of the published size with random weights, and random data for it, so that nothing is downloaded."""

import io
import json
import string
import tarfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers as hf
from diffusers import AutoencoderKL
from PIL import Image

from mvrag_model import published
from mvrag_model.cameras import orthogonal_cameras
from mvrag_model.devices import best_device
from mvrag_model.pipeline import MVRAGPipeline
from mvrag_model.resampler import Resampler
from mvrag_model.unet import MultiViewUNet

Shards = tuple[list[Path], list[Path]]


def full_size_pipeline(device: torch.device) -> MVRAGPipeline:
    """In float16, and without its probe."""

    def transformer(width: int, layers: int) -> dict[str, Any]:
        sizes = {"hidden_size": width, "intermediate_size": 4 * width, "num_hidden_layers": layers}
        return sizes | {"num_attention_heads": 16, "hidden_act": "gelu"}

    tokens = [letter + end for letter in string.printable for end in ("", "</w>")]
    vocabulary = {token: index for index, token in enumerate([*tokens, "<|startoftext|>", "<|endoftext|>"])}
    with device:
        networks = {
            "unet": MultiViewUNet(**published.unet_config(published.FULL_SIZE)).half(),
            "image_encoder": hf.CLIPVisionModel(hf.CLIPVisionConfig(**transformer(1280, 32), patch_size=14)).half(),
            "text_encoder": hf.CLIPTextModel(hf.CLIPTextConfig(**transformer(1024, 23))).half(),
            "vae": AutoencoderKL(
                block_out_channels=[128, 256, 512, 512],
                down_block_types=["DownEncoderBlock2D"] * 4,
                up_block_types=["UpDecoderBlock2D"] * 4,
                layers_per_block=2,
            ).half(),
            "resampler": Resampler().half(),
        }
    return MVRAGPipeline(
        **{name: network.eval() for name, network in networks.items()},
        tokenizer=hf.CLIPTokenizer(vocabulary, model_max_length=77),
        scheduler=published.stable_diffusion_scheduler(),
        feature_extractor=hf.CLIPImageProcessor(),
        reference_size=published.REFERENCE_SIZE,
    )


def full_size_probe() -> tuple[Any, Any]:
    """DINOv2-base and its processor."""
    model = hf.Dinov2Model(hf.Dinov2Config(image_size=518, patch_size=14))
    return model, hf.BitImageProcessor(size={"shortest_edge": 256})


def write_random_model(folder: Path) -> None:
    """4.5 GB."""
    hf.utils.logging.disable_progress_bar()
    torch.manual_seed(0)
    for part in full_size_probe():
        part.save_pretrained(folder / "probe")
    pipe = full_size_pipeline(best_device()[0])
    pipe.register_to_config(probe_model=str(folder / "probe"))
    pipe.save_pretrained(folder)


def random_photos() -> list[Image.Image]:
    blocks = np.random.default_rng(0).integers(0, 256, (4, 12, 16, 3), dtype=np.uint8)
    return [Image.fromarray(block).resize((640, 480)) for block in blocks]


def write_shards(folder: Path) -> Shards:
    """48 objects at 256 px and 24 classes of photos at 512 × 384, as hard to decode as detailed pictures."""
    random = np.random.default_rng(0)

    def picture(size: tuple[int, int], kind: str) -> bytes:
        encoded = io.BytesIO()
        Image.fromarray(random.integers(0, 256, (32, 32, 3), np.uint8)).resize(size).save(encoded, kind, quality=92)
        return encoded.getvalue()

    def add(tar: tarfile.TarFile, name: str, content: bytes) -> None:
        entry = tarfile.TarInfo(name)
        entry.size = len(content)
        tar.addfile(entry, io.BytesIO(content))

    label = {"caption": "a vintage car", "cameras": orthogonal_cameras(15, 0).tolist()}
    with tarfile.open(folder / "objects.tar", "w") as objects, tarfile.open(folder / "photos.tar", "w") as photos:
        for key in range(48):
            add(objects, f"{key}.json", json.dumps(label).encode())
            for view in range(4):
                add(objects, f"{key}.target_{view}.png", picture((256, 256), "PNG"))
                add(objects, f"{key}.reference_{view}.jpg", picture((256, 256), "JPEG"))
        for key in range(120):
            add(photos, f"{key}.json", json.dumps(label | {"class": f"class {key // 5}"}).encode())
            add(photos, f"{key}.jpg", picture((512, 384), "JPEG"))
    return [folder / "objects.tar"], [folder / "photos.tar"]
