"""Agreement with the outputs of the authors' code, and with the tensors of their full-size models."""

import json

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

from mvrag_model import MVRAGPipeline, original, published
from mvrag_model.embedder import prior_confidence
from mvrag_model.weights import Weights


@pytest.fixture(scope="module")
def released(reference):
    return MVRAGPipeline.from_pretrained(reference / "checkpoint")


@pytest.fixture(scope="module")
def case(reference):
    return json.loads((reference / "generation.json").read_text())


@torch.no_grad()
def test_layers(released, reference):
    data = load_file(reference / "layers.safetensors")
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


@pytest.mark.parametrize(
    ("name", "alpha", "reported"),
    [("views_auto_alpha", None, 0), ("views_fixed_alpha", 0.4, 0.4), ("views_text_only", None, 1)],
)
def test_generation(released, reference, shared, case, name, alpha, reported):
    data = load_file(reference / "generation.safetensors")
    images = [] if name == "views_text_only" else [Image.open(shared / path) for path in case["references"]]
    settings = {key: case[key] for key in case.keys() - {"references", "similarity_case"} if "alpha" not in key}
    output = released(images=images, alpha=alpha, latents=data["latents"], **settings)
    assert np.abs(output.images - data[name].numpy()).mean() < 1e-3
    assert output.alpha == reported


def test_similarity(released, shared, case):
    views, references = (
        released.probe([Image.open(shared / path) for path in paths])
        for paths in (case["similarity_case"]["views"], case["references"])
    )
    assert prior_confidence(views, references) == pytest.approx(case["similarity_case"]["alpha"], abs=0.005)


def listed_weights(shared, name):
    rows = (line.split("\t") for line in (shared / "reference/tensor_names" / name).read_text().splitlines())
    return Weights({key: torch.empty([*map(int, size.split("x"))], device="meta") for key, size in rows}, name)


@pytest.mark.parametrize(
    ("unet", "resampler", "parameters"),
    [
        ("mvdream_unet.tsv", None, 867_572_164),
        ("imagedream_unet.tsv", None, 941_672_900),
        ("mvrag_unet.tsv", "mvrag_resampler.tsv", 893_131_204 + 48_541_696),
    ],
)
def test_full_size_tensors_load_strictly(shared, unet, resampler, parameters):
    weights = listed_weights(shared, unet)
    config = original.ldm_config(weights)
    assert config == published.FULL_SIZE
    parts = published.load_unet(weights, config, torch.float16, resampler and listed_weights(shared, resampler))
    assert sum(parts[name].num_parameters() for name in ("unet", "resampler") if parts[name]) == parameters
