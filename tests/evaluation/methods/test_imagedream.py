from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from mvrag.common import MVRAGError, Rejected
from mvrag.common.images import GREY
from mvrag.config import Config
from mvrag.evaluation.methods.imagedream import ImageDream
from mvrag.evaluation.pictures import centred
from mvrag.views import read_cameras
from mvrag_model import MVRAGPipeline
from mvrag_model.sources import STARTER_FOLDER
from tests.support import tiny_models
from tests.support.pictures import generation, picture, read_views
from tests.support.pipelines import edit_json, writable_copy
from tests.support.tiny_models import save_detector, save_segmenter

# Final latents [:, ::2, 3, 5] from `i2i` in bytedance/ImageDream at 26c3972, for the same weights and inputs.
# The pixel controller's tolerance covers Pillow's and torchvision's different rounding of the resized reference.
AUTHORS = {
    "pixel": ([1.291, 5.1419, -10.8897, 5.3735, -6.6689, 6.9485, -3.9205, 5.0837], 0.02),
    "local": ([2.1572, 5.155, -10.9831, 4.9317, -6.3494, 6.9456, -4.5702, 5.2241], 0.001),
}


def imagedream(source, controller, segment=False, **segmentation):
    config = Config(evaluation={"imagedream": {"segment": segment}, "segmentation": segmentation})
    return ImageDream(Path(), config, str(source), "", controller)


@pytest.mark.parametrize("controller", AUTHORS)
def test_output_matches_the_authors_code(imagedream_folder, controller):
    pipeline = imagedream(imagedream_folder, controller).pipeline.to("cpu", torch.float32)
    noise = torch.from_numpy(np.random.RandomState(1).standard_normal((4, 4, 8, 8)))
    latents = pipeline("a red jug", [picture(0, (28, 28))], alpha=1, latents=noise, output_type="latent").images
    expected, tolerance = AUTHORS[controller]
    np.testing.assert_allclose(latents[:, ::2, 3, 5].flatten(), expected, atol=tolerance)


@pytest.mark.parametrize("controller", AUTHORS)
@pytest.mark.parametrize("guidance", [1, 5])
def test_the_views_follow_the_reference_and_not_an_earlier_one(imagedream_folder, tmp_path, controller, guidance):
    baseline = imagedream(imagedream_folder, controller)

    def views(photo):
        baseline.generate(generation("a jug", [photo], 3, 90, elevation=10, steps=2, guidance=guidance), tmp_path)
        return read_views(tmp_path)

    first, other, again = map(views, (picture(0), picture(1, (20, 50)), picture(0)))
    assert abs(first - again).mean() < 0.5 < abs(first - other).mean()
    cameras, front = read_cameras(tmp_path)
    assert [camera.azimuth for camera in cameras] == [90, 180, 270, 0] and front == 90


def test_a_reference_is_cut_out_and_one_without_the_object_is_rejected(imagedream_folder, tmp_path):
    class FindsRed:
        def segment(self, photo, subject):
            red = (np.asarray(photo) == (255, 0, 0)).all(axis=-1)
            if not red.any():
                raise Rejected(f"No {subject!r} was found in the photo.")
            return Image.merge("RGBA", [*photo.split(), Image.fromarray(red).convert("L")])

    baseline = imagedream(imagedream_folder, "pixel", True)
    baseline.segmenter = FindsRed()
    photo = picture(0)
    photo.paste((255, 0, 0), (2, 3, 18, 11))
    baseline.generate(generation("a jug", [photo], steps=1), tmp_path)
    expected = Image.new("RGB", (20, 20), GREY)
    expected.paste((255, 0, 0), (2, 6, 18, 14))
    np.testing.assert_array_equal(Image.open(tmp_path / "reference.png"), expected)
    with pytest.raises(Rejected, match="No 'a jug' was found"):
        baseline.generate(generation("a jug", [picture(1)]), tmp_path)


def test_grounded_sam_runs_ahead_of_the_model(imagedream_folder, tmp_path):
    torch.manual_seed(0)
    save_detector(tmp_path / "detector")
    save_segmenter(tmp_path / "segmenter")
    models = {name: str(tmp_path / name) for name in ("detector", "segmenter")}
    baseline = imagedream(imagedream_folder, "local", True, **models, threshold=0)
    baseline.generate(generation("bernard", [picture(0)], steps=1), tmp_path)
    reference = Image.open(tmp_path / "reference.png")
    assert reference.width == reference.height and reference.getpixel((0, 0)) == GREY
    assert len(reference.getcolors(10_000)) > 1 and read_views(tmp_path).shape == (4, 16, 16, 3)


def test_a_whole_photo_keeps_its_black_parts():
    assert centred(Image.new("RGB", (4, 2)), 1).getcolors() == [(8, GREY), (8, (0, 0, 0))]


def test_the_starter_stands_in_for_the_local_controller_only(tmp_path):
    jug = generation("a jug", [picture(0, (64, 64))])
    imagedream("starter", "local").generate(jug, tmp_path)
    pipeline = MVRAGPipeline.from_pretrained("starter", device="auto")
    direct = pipeline("a jug", jug.images, alpha=0.5, generator=torch.Generator().manual_seed(0)).images
    assert abs(read_views(tmp_path) - 255 * direct).max() < 1
    with pytest.raises(MVRAGError, match="fifth view"):
        imagedream("starter", "pixel").generate(jug, tmp_path)


@pytest.mark.parametrize(
    ("model", "controller"), [("starter", "local"), ("imagedream", "local"), ("imagedream", "pixel")]
)
def test_the_toy_label_changes_no_pixel(imagedream_folder, tmp_path, model, controller):
    folder = writable_copy(STARTER_FOLDER if model == "starter" else imagedream_folder, tmp_path / "model")
    jug, results = generation("a jug", [picture(0)], steps=2, guidance=3), []
    for toy in (True, False):
        edit_json(folder / "model_index.json", toy=toy)
        baseline = imagedream(folder, controller)
        baseline.generate(jug, tmp_path)
        assert baseline.pipeline.config.toy == toy
        results.append(read_views(tmp_path))
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize("recipe", [True, False])
def test_the_recipe_decides_the_text_weight_and_the_unconditional_image(tmp_path, recipe):
    folder = tiny_models.save_imagedream(tmp_path, mvrag_recipe=recipe)
    pipeline = imagedream(folder, "local").pipeline
    assert pipeline.config.fusion_total == (1.5 if recipe else 2)
    assert pipeline.unconditional_features().any() == recipe
