import diffusers
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps
from torchvision.transforms.v2.functional import pil_to_tensor
from transformers import CLIPImageProcessor

from mvrag_model import MVRAGPipeline
from mvrag_model.cameras import orthogonal_cameras
from mvrag_model.errors import MVRAGError
from mvrag_model.pixels import reference_pixels
from tests.support.pipelines import tiny_unet, views


def differ(first, second):
    return np.abs(first - second).max() > 1e-3


def test_output_of_one_prompt(pipe, photos):
    output = pipe("a jug", photos[:2], elevation=20, azimuth_start=30, width=24)
    assert output.images.shape == (4, 16, 24, 3) and 0 <= output.images.min() < output.images.max() <= 1
    assert isinstance(output.alpha, float) and 0 < output.alpha < 1
    assert_array_equal(output.cameras, orthogonal_cameras(20, 30))


def test_output_types_show_the_same_views(pipe):
    arrays = views(pipe)
    assert_allclose(np.stack(views(pipe, output_type="pil")) / 255, arrays, atol=1 / 255)
    assert_array_equal(views(pipe, output_type="pt").permute(0, 2, 3, 1), arrays)
    decoded = pipe.decode_latents(views(pipe, output_type="latent")).detach()
    assert_allclose(decoded.permute(0, 2, 3, 1), arrays, atol=1e-5)


@pytest.mark.parametrize("options", [{}, {"guidance_scale": 1.0}, {"eta": 1.0}])
def test_a_batch_equals_its_prompts_one_by_one(pipe, photos, options):
    prompts, groups, alphas = ["jug", "cup", "hat"], [photos[:1], [], photos[1:]], [0.3, None, None]
    generators = [torch.Generator().manual_seed(seed) for seed in range(3)]
    batch = pipe(prompts, groups, alpha=alphas, generator=generators, **options)
    assert batch.alpha[:2] == [0.3, 1] and batch.cameras.shape == (3, 4, 4, 4)
    for row in range(3):
        alone = views(pipe, prompts[row], groups[row], seed=row, alpha=alphas[row], **options)
        assert_allclose(batch.images[row], alone, atol=2e-4)


def test_every_condition_matters(pipe, photos):
    usual = {"images": photos[:2], "alpha": 0.5}
    plain = views(pipe, **usual)
    assert_array_equal(views(pipe, "a jug.", **usual), plain)
    changes = {"seed": 1, "prompt": "cup", "images": photos[2:4], "alpha": 0.9, "negative_prompt": "red"}
    for name, value in (changes | {"elevation": -60, "guidance_scale": 2}).items():
        assert differ(views(pipe, **usual | {name: value}), plain), name


def test_the_reported_alpha_reproduces_the_views(pipe, photos):
    first = pipe("a jug", photos[:2], eta=1.0, generator=torch.Generator().manual_seed(0))
    assert_array_equal(views(pipe, images=photos[:2], eta=1.0, alpha=first.alpha), first.images)


def test_unseeded_calls_differ(pipe):
    assert differ(pipe("a jug").images, pipe("a jug").images)


def test_guidance_of_one_or_less_ignores_the_negative_prompt(pipe):
    assert_array_equal(views(pipe, guidance_scale=0, negative_prompt="red"), views(pipe, guidance_scale=1))


@pytest.mark.parametrize("name", ["EulerAncestralDiscrete", "DPMSolverMultistep", "UniPCMultistep", "DDPM"])
def test_other_schedulers_are_seeded(pipe, photos, name):
    usual = views(pipe, images=photos[:1])
    pipe.scheduler = getattr(diffusers, f"{name}Scheduler").from_config(pipe.scheduler.config)
    other = views(pipe, images=photos[:1])
    assert differ(other, usual)
    assert_array_equal(views(pipe, images=photos[:1]), other)


def test_callback_sees_the_main_pass_and_may_replace_latents(pipe, photos):
    seen = []

    def callback(pipeline, step, timestep, tensors):
        seen.append((step, int(timestep)))
        return {"latents": torch.zeros_like(tensors["latents"])}

    assert not views(pipe, images=photos[:1], callback_on_step_end=callback, output_type="latent").any()
    assert seen == [(0, 667), (1, 334), (2, 1)]


def test_fast_preset_takes_fewer_steps(saved):
    pipe, steps = MVRAGPipeline.from_pretrained(saved, num_inference_steps=50), []
    pipe.use_fast_preset()
    views(pipe, callback_on_step_end=lambda _, step, *rest: steps.append(step))
    assert len(steps) == 20


def test_an_overlong_prompt_is_reported(pipe, caplog):
    views(pipe, "jug " * 40)
    assert "only the first 32 tokens" in caplog.text


def test_overflow_is_an_error_and_not_a_black_picture(pipe):
    pipe.unet.conv_out.bias.data.fill_(torch.inf)
    with pytest.raises(MVRAGError, match="float32"):
        views(pipe)


def test_bad_arguments_are_named(pipe):
    cases = {
        "height and width": {"height": 15},
        "alpha must": {"alpha": float("nan")},
        "elevation must": {"elevation": 100},
        "num_inference_steps": {"num_inference_steps": 0},
        "num_probe_steps": {"num_probe_steps": 2.5},
        "guidance_scale": {"guidance_scale": -1},
        "output_type": {"output_type": "jpeg"},
        "load_image": {"images": ["jug.jpg"]},
        "images has 1 entries for 2": {"prompt": ["jug", "cup"], "images": [[]]},
        "prompt must": {"prompt": []},
        r"latents must have the shape \[4, 4, 8, 8\]": {"latents": torch.zeros(1, 4, 8, 8)},
    }
    for message, arguments in cases.items():
        with pytest.raises(MVRAGError, match=message):
            pipe(**{"prompt": "jug"} | arguments)


@pytest.mark.parametrize("size", [(300, 180), (41, 97), (2600, 2100)])
def test_preprocessing_matches_pillow(photos, size):
    photo, side, processor = photos[0].resize(size), max(size), CLIPImageProcessor()
    square = ImageOps.pad(photo, (side, side)).resize((256, 256), Image.Resampling.BILINEAR)
    expected = processor(square, return_tensors="pt").pixel_values
    for images in ([photo], [pil_to_tensor(photo) / 255], pil_to_tensor(photo)[None]):
        assert (reference_pixels(images, processor, 256, torch.device("cpu")) - expected).abs().mean() < 0.005


def test_references_may_be_grey_or_have_a_palette(pipe, photos):
    odd = [photos[0].convert("L"), photos[1].convert("P"), photos[2].convert("RGBA")]
    assert_array_equal(views(pipe, images=odd), views(pipe, images=[image.convert("RGB") for image in odd]))


def test_a_model_without_a_vae_denoises_pixels(saved, photos, tmp_path):
    unet = tiny_unet(in_channels=3, out_channels=3)
    MVRAGPipeline.from_pretrained(saved, vae=None, unet=unet).save_pretrained(tmp_path)
    pipe = MVRAGPipeline.from_pretrained(tmp_path)
    images = views(pipe, images=photos[:1], output_type="pt")
    assert images.shape == (4, 3, 8, 8)
    torch.testing.assert_close(pipe.decode_latents(pipe.encode_latents(images)), images)


@torch.no_grad()
def test_a_tiny_autoencoder_serves_as_the_vae(saved):
    sizes = {f"{half}_block_out_channels": (8, 8) for half in ("encoder", "decoder")}
    vae = diffusers.AutoencoderTiny(**sizes, num_encoder_blocks=(1, 1), num_decoder_blocks=(1, 1))
    pipe = MVRAGPipeline.from_pretrained(saved, vae=vae)
    images = views(pipe, output_type="pt")
    assert images.shape == (4, 3, 16, 16) and pipe.encode_latents(images).shape == (4, 4, 8, 8)


def test_the_toy_label_changes_no_pixel(saved, photos):
    toy, real = (MVRAGPipeline.from_pretrained(saved, toy=label) for label in (True, False))
    assert_array_equal(views(toy, images=photos[:2]), views(real, images=photos[:2]))
