"""A tiny random pipeline, and ways to call and alter one."""

import json
import shutil
import string

import pytest
import torch
from diffusers import AutoencoderKL
from transformers import (
    BitImageProcessor,
    CLIPImageProcessor,
    CLIPTextConfig,
    CLIPTextModel,
    CLIPTokenizer,
    CLIPVisionConfig,
    CLIPVisionModel,
    Dinov2Config,
    Dinov2Model,
)

from mvrag_model import MultiViewUNet, MVRAGPipeline, Resampler
from mvrag_model.published import stable_diffusion_scheduler

TRANSFORMER = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
CROP = {"size": {"shortest_edge": 32}, "crop_size": {"height": 32, "width": 32}}


def tiny_unet(**config):
    return MultiViewUNet(
        sample_size=8,
        block_out_channels=[16, 16],
        down_block_types=["DownBlock2D", "CrossAttnDownBlock2D"],
        up_block_types=["CrossAttnUpBlock2D", "UpBlock2D"],
        layers_per_block=1,
        norm_num_groups=4,
        attention_head_dim=2,
        cross_attention_dim=16,
        **config,
    )


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """The folder of a tiny random pipeline, with a probe model of its own."""
    torch.manual_seed(0)
    probe, folder = tmp_path_factory.mktemp("probe"), tmp_path_factory.mktemp("pipeline")
    Dinov2Model(Dinov2Config(**TRANSFORMER, image_size=32, patch_size=8)).save_pretrained(probe)
    BitImageProcessor(**CROP).save_pretrained(probe)
    letters = [*string.printable[:94]]
    tokens = [*letters, *(f"{letter}</w>" for letter in letters), "<|startoftext|>", "<|endoftext|>"]
    text = CLIPTextConfig(**TRANSFORMER, vocab_size=len(tokens), bos_token_id=188, eos_token_id=189)
    MVRAGPipeline(
        unet=tiny_unet(),
        text_encoder=CLIPTextModel(text),
        tokenizer=CLIPTokenizer({token: n for n, token in enumerate(tokens)}, model_max_length=32),
        scheduler=stable_diffusion_scheduler(),
        vae=AutoencoderKL(
            block_out_channels=[8, 8],
            down_block_types=["DownEncoderBlock2D"] * 2,
            up_block_types=["UpDecoderBlock2D"] * 2,
            norm_num_groups=4,
        ),
        resampler=Resampler(feature_width=16, output_width=16, width=16, depth=1, heads=1, queries=4),
        image_encoder=CLIPVisionModel(CLIPVisionConfig(**TRANSFORMER, image_size=32, patch_size=8)),
        feature_extractor=CLIPImageProcessor(**CROP),
        probe_model=str(probe),
        num_inference_steps=3,
        num_probe_steps=2,
    ).save_pretrained(folder)
    return folder


def views(pipe, prompt="a jug", images=None, seed=0, **options):
    return pipe(prompt, images, generator=torch.Generator().manual_seed(seed), **options).images


def writable_copy(source, target):
    for file in source.rglob("*.*"):
        (target / file.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, target / file.relative_to(source))
    return target


def edit_json(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))
