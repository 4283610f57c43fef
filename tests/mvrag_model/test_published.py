"""MVDream, ImageDream and OpenCLIP, as small models in their published layouts."""

import fractions
import json
import shutil

import open_clip
import pytest
import torch
from diffusers.loaders.single_file_utils import convert_ldm_vae_checkpoint
from numpy.testing import assert_array_equal
from safetensors.torch import load_file, save_file

from mvrag_model import MVRAGPipeline, original
from mvrag_model.errors import MVRAGError
from mvrag_model.sources import IMAGEDREAM
from tests.support.pipelines import edit_json, views, writable_copy
from tests.support.reference import TINY_MVRAG

UNET = "unet/diffusion_pytorch_model.safetensors"
QUICK = {"num_inference_steps": 1, "height": 64, "width": 64, "alpha": 0.4}
CLIP = {
    "embed_dim": 8,
    "vision_cfg": {"image_size": 28, "patch_size": 14, "width": 48, "head_width": 24, "layers": 3},
    "text_cfg": {"width": 32, "heads": 2, "layers": 3},
}


def prefixed(prefix, tensors):
    return {prefix + name: value for name, value in tensors.items()}


@pytest.fixture(scope="module")
def family(tmp_path_factory):
    """The released model taken apart into the two that it was made from."""
    released = TINY_MVRAG / "checkpoint"
    unet, resampler = load_file(released / UNET), load_file(released / "resampler/model.safetensors")
    mvdream, imagedream = (writable_copy(released, tmp_path_factory.mktemp(name)) for name in ("mv", "image"))
    save_file({name: value for name, value in unet.items() if "_ip" not in name}, mvdream / UNET)
    save_file(unet | prefixed("image_embed.", resampler), imagedream / UNET)
    for folder, absent in [(mvdream, ["image_encoder", "feature_extractor"]), (imagedream, [])]:
        for name in ["resampler", *absent]:
            shutil.rmtree(folder / name)
            edit_json(folder / "model_index.json", **{name: [None, None]})
    return {"mvrag": released, "mvdream": mvdream, "imagedream": imagedream}


@pytest.fixture(scope="module")
def released(family):
    return MVRAGPipeline.from_pretrained(family["mvrag"])


def test_mvdream_is_the_text_only_model(family, released, photos):
    mvdream = MVRAGPipeline.from_pretrained(family["mvdream"])
    assert_array_equal(views(mvdream, **QUICK), views(released, **QUICK))
    with pytest.raises(MVRAGError, match="text-only"):
        views(mvdream, images=photos[:1])
    with pytest.raises(MVRAGError, match="no adapter to take"):
        MVRAGPipeline.from_pretrained(family["mvdream"], adapter=family["mvdream"])


def test_the_papers_starting_point_and_checkpoints_of_it(family, released, photos, hub, tmp_path):
    hub.repos |= {"lab/mvdream": family["mvdream"], IMAGEDREAM: family["imagedream"]}
    start = MVRAGPipeline.from_pretrained("lab/mvdream", adapter=IMAGEDREAM)
    assert not [path for path in hub.requests if IMAGEDREAM in path and "text_encoder" in path]
    start.save_adapter(tmp_path / "run", "lab/mvdream")
    expected = views(released, images=photos[:2], **QUICK)
    for pipe in (start, *map(MVRAGPipeline.from_pretrained, [tmp_path / "run", IMAGEDREAM])):
        assert_array_equal(views(pipe, images=photos[:2], **QUICK), expected)


def test_a_model_knows_which_recipe_trained_its_adapter(family, tmp_path):
    def recipe(source, **options):
        return MVRAGPipeline.from_pretrained(source, **options).config.mvrag_recipe

    assert recipe(family["mvrag"]) and recipe("starter") and recipe(family["mvdream"], adapter=family["mvrag"])
    assert not recipe(family["imagedream"]) and not recipe(family["mvrag"], adapter=family["imagedream"])
    pipe = MVRAGPipeline.from_pretrained(family["imagedream"])
    pipe.save_pretrained(tmp_path / "copy")
    pipe.save_adapter(tmp_path / "adapter", family["imagedream"])
    pipe.load_adapter(tmp_path / "adapter")
    pipe.save_pretrained(tmp_path / "merged")
    assert [recipe(tmp_path / name) for name in ("copy", "adapter", "merged")] == [False, True, True]


def test_errors_use_the_published_names(family, tmp_path):
    tensors = load_file(family["mvrag"] / UNET)
    name = "output_blocks.3.1.transformer_blocks.0.attn1.to_k.weight"
    writable_copy(family["mvrag"], tmp_path)
    damaged = {
        f"lacks tensor {name}": {key: value for key, value in tensors.items() if key != name},
        "left-over tensor input_blocks.1.2.weight": tensors | {"input_blocks.1.2.weight": torch.ones(1)},
        f"misshapen tensor {name}": tensors | {name: torch.ones(2, 2)},
    }
    for message, content in damaged.items():
        save_file(content, tmp_path / UNET)
        with pytest.raises(MVRAGError, match=message):
            MVRAGPipeline.from_pretrained(tmp_path)


def test_a_resampler_left_in_the_unet_is_ignored(family, released, tmp_path):
    tensors = load_file(family["mvrag"] / UNET) | {"image_embed.latents": torch.ones(1)}
    save_file(tensors, writable_copy(family["mvrag"], tmp_path) / UNET)
    assert MVRAGPipeline.from_pretrained(tmp_path).resampler.latents.equal(released.resampler.latents)


@pytest.fixture(scope="module")
def clip():
    torch.manual_seed(0)
    return open_clip.CLIP(**CLIP).eval()


@pytest.fixture
def small_heads(monkeypatch):
    for name, width in {"UNET": 16, "TEXT": 16, "IMAGE": 24}.items():
        monkeypatch.setattr(original, f"{name}_HEAD_WIDTH", width)


def ldm_vae(widths=(32, 64)):
    """The tensors of LDM's autoencoder with two levels and one block to a level."""
    low, high = widths
    layers = {"quant_conv": (8, 8, 1, 1), "post_quant_conv": (4, 4, 1, 1)}
    layers |= {
        "encoder.conv_in": (low, 3, 3, 3),
        "encoder.norm_out": (high,),
        "encoder.conv_out": (8, high, 3, 3),
    }
    layers |= {
        "decoder.conv_in": (high, 4, 3, 3),
        "decoder.norm_out": (low,),
        "decoder.conv_out": (3, low, 3, 3),
    }
    layers["encoder.down.0.downsample.conv"] = (low, low, 3, 3)
    layers["decoder.up.1.upsample.conv"] = (high, high, 3, 3)
    blocks = {"encoder.down.0.block.0": (low, low), "encoder.down.1.block.0": (low, high)}
    blocks |= {"decoder.up.0.block.0": (high, low), "decoder.up.0.block.1": (low, low)}
    blocks |= {f"decoder.up.1.block.{n}": (high, high) for n in (0, 1)}
    for half in ("encoder", "decoder"):
        blocks |= {f"{half}.mid.block_{n}": (high, high) for n in (1, 2)}
        attention = dict.fromkeys(["q", "k", "v", "proj_out"], (high, high, 1, 1)) | {"norm": (high,)}
        layers |= prefixed(f"{half}.mid.attn_1.", attention)
    for name, (before, after) in blocks.items():
        block = {
            "norm1": (before,),
            "conv1": (after, before, 3, 3),
            "norm2": (after,),
            "conv2": (after, after, 3, 3),
        }
        layers |= prefixed(f"{name}.", block | ({"nin_shortcut": (after, before, 1, 1)} if before != after else {}))
    weights = {f"{name}.weight": torch.randn(shape) / 10 for name, shape in layers.items()}
    return weights | {f"{name}.bias": torch.randn(shape[0]) for name, shape in layers.items()}


def penultimate(transformer, run):
    outputs = []
    with transformer.resblocks[-2].register_forward_hook(lambda _, inputs, output: outputs.append(output)):
        run()
    return outputs[0]


@pytest.mark.parametrize(
    ("model", "vae_prefix", "clip_prefix"),
    [
        ("mvdream", "first_stage_model.", "cond_stage_model.model."),
        ("imagedream", "vae_model.", "clip_model.model."),
    ],
)
@torch.no_grad()
def test_original_files(family, released, clip, photos, hub, small_heads, tmp_path, model, vae_prefix, clip_prefix):
    vae, with_images = ldm_vae(), model == "imagedream"
    towers = {name: value for name, value in clip.state_dict().items() if with_images or "visual" not in name}
    state = prefixed("model.diffusion_model.", load_file(family[model] / UNET)) | {"betas": torch.ones(1000)}
    hub.repos["lab/model"] = folder = tmp_path / "repo"
    folder.mkdir()
    torch.save(state | prefixed(vae_prefix, vae) | prefixed(clip_prefix, towers), folder / "4view.pt")
    pipe = MVRAGPipeline.from_pretrained("lab/model/4view.pt")

    assert all(value.equal(released.unet.get_parameter(name)) for name, value in pipe.unet.named_parameters())
    assert pipe.unet.config.attention_head_dim == released.unet.config.attention_head_dim
    assert pipe.scheduler.alphas_cumprod.equal(released.scheduler.alphas_cumprod)
    torch.testing.assert_close(dict(pipe.vae.state_dict()), convert_ldm_vae_checkpoint(vae, pipe.vae.config))
    prompts = ["A Citroën 2CV, 3d asset", ""]
    text = penultimate(clip.transformer, lambda: clip.encode_text(open_clip.tokenize(prompts)))
    torch.testing.assert_close(pipe.encode_text(prompts), clip.ln_final(text), atol=1e-4, rtol=0)
    assert views(pipe, images=photos[:with_images], **QUICK | {"height": 16, "width": 16}).std() > 0
    assert (pipe.resampler is not None) == with_images


def test_an_original_file_borrows_the_encoders_it_lacks(family, released, photos, hub, small_heads, tmp_path):
    hub.repos[IMAGEDREAM], hub.token = family["imagedream"], "made-up"
    torch.save(prefixed("model.diffusion_model.", load_file(family["imagedream"] / UNET)), tmp_path / "a.pt")
    pipe = MVRAGPipeline.from_pretrained(tmp_path, token=hub.token)
    assert_array_equal(views(pipe, images=photos[:1], **QUICK), views(released, images=photos[:1], **QUICK))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"a.b": fractions.Fraction(1, 2)}, "plain weights"),
        ([1], "not a state dict"),
        ({"a.b": torch.ones(1)}, "lacks tensor model.diffusion_model.input_blocks.0.0.weight"),
    ],
)
def test_other_pt_files_are_refused(tmp_path, content, message):
    torch.save(content, tmp_path / "model.pt")
    with pytest.raises(MVRAGError, match=message):
        MVRAGPipeline.from_pretrained(tmp_path / "model.pt")


@torch.no_grad()
def test_open_clip_image_encoder(family, saved, clip, photos, tmp_path):
    (tmp_path / "open_clip_config.json").write_text(json.dumps({"model_cfg": CLIP}))
    save_file(clip.state_dict(), tmp_path / "open_clip_model.safetensors")
    pipe = MVRAGPipeline.from_pretrained(family["mvrag"], image_encoder=tmp_path)
    pipe.save_pretrained(tmp_path / "whole")
    pipe.save_adapter(tmp_path / "adapter", family["mvrag"])
    for each in (pipe, *(MVRAGPipeline.from_pretrained(tmp_path / name) for name in ("whole", "adapter"))):
        pixels = each.preprocess_references(photos[:2])
        expected = penultimate(clip.visual.transformer, lambda pixels=pixels: clip.encode_image(pixels))
        torch.testing.assert_close(each.patch_features(pixels), expected)
    with pytest.raises(MVRAGError, match=r"48 wide, but .* reads 16"):
        MVRAGPipeline.from_pretrained(saved, image_encoder=tmp_path)
