"""Agreement with the outputs of the authors' code, and with the tensors of their full-size models."""

import json

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

from mvrag_model import MVRAGPipeline, original, published
from mvrag_model.cpu import cpu_has_bfloat16
from mvrag_model.embedder import prior_confidence
from mvrag_model.tuning import tuned_process
from mvrag_model.weights import Weights
from tests.support.reference import TINY_MVRAG, full_size_tensors


@pytest.fixture(scope="module")
def released():
    return MVRAGPipeline.from_pretrained(TINY_MVRAG / "checkpoint")


@pytest.fixture(scope="module")
def case():
    return json.loads((TINY_MVRAG / "generation.json").read_text())


@torch.no_grad()
def test_layers(released):
    data = load_file(TINY_MVRAG / "layers.safetensors")
    latents, timesteps, text, cameras = (data[name] for name in ("latents", "timesteps", "text", "cameras"))
    fusion = {"tokens": data["tokens"], "text_weight": 0.4, "retrieval_weight": 1.1}
    outputs = {
        "noise_fused": released.unet(latents, timesteps, text, cameras, **fusion),
        "noise_text_only": released.unet(latents, timesteps, text, cameras),
        "noise_2d": released.unet(latents[::4], timesteps[::4], text, **fusion),
        "resampler_out": released.resampler(data["resampler_in"]),
    }
    for name, output in outputs.items():
        assert (output - data[name]).norm() / data[name].norm() < 1e-4, name


def assert_generates(released, case, name, error=1e-3, **arguments):
    """Returns the α that the pipeline reports."""
    data = load_file(TINY_MVRAG / "generation.safetensors")
    settings = {key: case[key] for key in case.keys() - {"references", "similarity_case"} if "alpha" not in key}
    output = released(latents=data["latents"], **settings, **arguments)
    assert np.abs(output.images - data[name].numpy()).mean() < error
    return output.alpha


def test_generation_from_text(released, case):
    assert assert_generates(released, case, "views_text_only") == 1


@pytest.mark.parametrize(
    ("name", "alpha", "reported"), [("views_auto_alpha", None, 0), ("views_fixed_alpha", 0.4, 0.4)]
)
def test_generation_from_photos(released, shared, case, name, alpha, reported):
    images = [Image.open(shared / path) for path in case["references"]]
    assert assert_generates(released, case, name, images=images, alpha=alpha) == reported


@pytest.mark.parametrize(
    ("dtype", "error"),
    # Emulated, bfloat16 takes a minute.
    [pytest.param(torch.bfloat16, 5e-3, marks=() if cpu_has_bfloat16() else pytest.mark.long), (torch.float16, 1e-3)],
)
def test_generation_in_the_precisions_of_the_commands(case, dtype, error):
    with tuned_process():
        halved = MVRAGPipeline.from_pretrained(TINY_MVRAG / "checkpoint", dtype=dtype)
        assert_generates(halved, case, "views_text_only", error)
    assert halved.precision == dtype


def test_similarity(released, shared, case):
    views, references = (
        released.probe([Image.open(shared / path) for path in paths])
        for paths in (case["similarity_case"]["views"], case["references"])
    )
    assert prior_confidence(views, references) == pytest.approx(case["similarity_case"]["alpha"], abs=0.005)


def listed_weights(name):
    return Weights(full_size_tensors(name), name)


@pytest.mark.parametrize(
    ("unet", "resampler", "parameters"),
    [
        ("mvdream_unet", None, 867_572_164),
        ("imagedream_unet", None, 941_672_900),
        ("mvrag_unet", "mvrag_resampler", 893_131_204 + 48_541_696),
    ],
)
def test_full_size_tensors_load_strictly(unet, resampler, parameters):
    weights = listed_weights(unet)
    config = original.ldm_config(weights)
    assert config == published.FULL_SIZE
    parts = published.load_unet(weights, config, torch.float16, resampler and listed_weights(resampler))
    assert sum(parts[name].num_parameters() for name in ("unet", "resampler") if parts[name]) == parameters
