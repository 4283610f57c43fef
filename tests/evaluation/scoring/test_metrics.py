"""`mvrag score` against each library's direct result on the same pictures."""

import json
import shutil
from functools import partial

import numpy as np
import open_clip
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy import linalg, stats
from skimage.metrics import peak_signal_noise_ratio, structural_similarity
from torchmetrics.functional.image import lpips
from torchmetrics.image.fid import FrechetInceptionDistance, NoTrainInceptionV3
from torchmetrics.image.inception import InceptionScore
from transformers import AutoImageProcessor, AutoModel, AutoProcessor

from mvrag.common import MVRAGError
from mvrag.common.images import GREY
from mvrag.evaluation.intervals import bootstrap, jackknife, paired_difference
from mvrag.evaluation.scoring.metrics import frechet_distance
from mvrag_model.backgrounds import on_background
from tests.support import tiny_models
from tests.support.lab import draw_views, photo

pytestmark = pytest.mark.filterwarnings("ignore:Metric `InceptionScore`")
PROMPTS = ["red jug", "tall lamp", "old boot"]


def read_views(folder):
    return [on_background(Image.open(folder / f"view_{index}.png"), GREY) for index in range(4)]


def as_tensor(images):
    return torch.from_numpy(np.stack(images)).permute(0, 3, 1, 2)


def cosines(ours, theirs):
    return torch.nn.functional.normalize(ours) @ torch.nn.functional.normalize(theirs).T


@pytest.fixture
def scored(mvrag, metric_models, tmp_path):
    """Each prompt's views, true views and photos, and the command's scores."""
    pictures = []
    for prompt in PROMPTS:
        truth, made = draw_views(tmp_path / "truth" / prompt, prompt), tmp_path / "made" / prompt
        photos = [photo(prompt, index) for index in range(2)]
        for index, one in enumerate(photos):
            one.save(truth / f"photo {index}.png")
        pictures.append((read_views(draw_views(made, f"not {prompt}")), read_views(truth), photos))
    return pictures, json.loads(mvrag("score", "made", "--benchmark", "truth", "--json", **metric_models))


@torch.no_grad()
def test_every_metric_agrees_with_its_library(scored, metric_models, monkeypatch):
    pictures, printed = scored
    path = {name.partition(".")[2].rpartition("_")[0]: value for name, value in metric_models.items()}
    clip, _, for_clip = open_clip.create_model_and_transforms(f"local-dir:{path['clip']}")
    tokenizer = open_clip.get_tokenizer(f"local-dir:{path['clip']}")
    dinov2, for_dinov2 = AutoModel.from_pretrained(path["dinov2"]), AutoImageProcessor.from_pretrained(path["dinov2"])
    siglip, for_siglip = AutoModel.from_pretrained(path["siglip"]), AutoProcessor.from_pretrained(path["siglip"])
    ir, for_ir = tiny_models.instance_retrieval_model(), open_clip.image_transform(50, is_train=False)
    encoders = {
        "clip": lambda images: clip.eval().encode_image(torch.stack([*map(for_clip, images)])),
        "dinov2": lambda images: dinov2(**for_dinov2(images, return_tensors="pt")).pooler_output,
        "ir": lambda images: ir.fc1(ir.backbone(torch.stack([*map(for_ir, images)]))),
    }
    backbone = tiny_models.alexnet_features()
    monkeypatch.setattr(lpips, "_get_tv_model_features", lambda *_: backbone)
    # torchmetrics reads its own heads, which are in a format that PyTorch loads only when told to.
    monkeypatch.setattr(torch, "load", partial(torch.load, weights_only=False))
    direct = []
    for prompt, (views, truth, photos) in zip(PROMPTS, pictures, strict=True):
        ours, theirs = np.stack(views), np.stack(truth)
        both = siglip(**for_siglip(text=[prompt], images=views, padding="max_length", return_tensors="pt"))
        options = {"channel_axis": -1, "gaussian_weights": True, "use_sample_covariance": False}
        # torchmetrics pads by reflection where scikit-image leaves out the border.
        padded = [np.pad(four, [(0, 0), (5, 5), (5, 5), (0, 0)], "reflect") for four in (ours, theirs)]
        direct.append(
            {name: 100 * cosines(encode(views), encode(photos)).mean() for name, encode in encoders.items()}
            | {
                "dinov2_views": 100 * cosines(*map(encoders["dinov2"], (views, truth))).diagonal().mean(),
                "psnr": peak_signal_noise_ratio(theirs, ours),
                "ssim": np.mean([structural_similarity(*two, **options) for two in zip(*padded, strict=True)]),
                "lpips": lpips.learned_perceptual_image_patch_similarity(
                    as_tensor(views) / 255, as_tensor(truth) / 255, normalize=True
                ),
                "clip_text": 250
                * cosines(encoders["clip"](views), clip.encode_text(tokenizer([prompt]))).relu().mean(),
                "siglip_text": 250 * cosines(both.image_embeds, both.text_embeds).relu().mean(),
            }
        )
    expected = {name: np.mean([float(one[name]) for one in direct]) for name in direct[0]}
    views, photos = (as_tensor([one for case in pictures for one in case[side]]) for side in (0, 2))
    fid = FrechetInceptionDistance(feature_extractor_weights_path=path["inception"], antialias=False)
    fid.update(views, real=False)
    fid.update(photos, real=True)
    # In the order of the cases, which decides the splits.
    in_order = as_tensor([view for _, case in sorted(zip(PROMPTS, pictures, strict=True)) for view in case[0]])
    inception = InceptionScore(NoTrainInceptionV3("inception", ["logits_unbiased"], path["inception"], antialias=False))
    inception.update(in_order)
    torch.manual_seed(0)
    expected |= {"is": float(inception.compute()[0]), "fid": float(fid.compute())}

    cells = printed["unseen"]["made"]
    assert {name: cell["value"] for name, cell in cells.items()} == pytest.approx(expected, rel=1e-3, abs=1e-4)
    assert expected["fid"] > 0.1 and expected["is"] > 1.001 and expected["lpips"] > 0.01
    assert [cells["fid"][part] for part in ("n", "views", "photos")] == [3, 12, 6]
    assert cells["fid"]["low"] < cells["fid"]["value"] < cells["fid"]["high"]
    assert printed["not_computed"] == {} and printed["unseen"]["flat_grey"].keys() == cells.keys()


def test_identical_sets_get_the_ideal_values(mvrag, metric_models, tmp_path):
    for prompt in PROMPTS:
        folder = draw_views(tmp_path / "made" / prompt, prompt)
        for index, view in enumerate(read_views(folder)):
            view.save(folder / f"view_{index}.png")
        truth = shutil.copytree(folder, tmp_path / "truth" / prompt)
        for index in range(4):
            shutil.copy(truth / f"view_{index}.png", truth / f"photo {index}.png")
    cells = json.loads(mvrag("score", "made", "--benchmark", "truth", "--json", **metric_models))["unseen"]["made"]
    ideal = {"psnr": 100, "ssim": 1, "lpips": 0, "dinov2_views": 100, "fid": 0}
    assert {name: cells[name]["value"] for name in ideal} == pytest.approx(ideal, abs=1e-3)


def test_weights_of_another_network_leave_a_gap_and_no_other_number(mvrag, metric_models, tmp_path):
    draw_views(tmp_path / "made" / "jug", "jug")
    swapped = {
        "evaluation.inception_weights": metric_models["evaluation.alexnet_weights"],
        "evaluation.alexnet_weights": metric_models["evaluation.ir_weights"],
        "evaluation.ir_weights": "null",
        "evaluation.clip_model": tmp_path / "absent",
    }
    printed = mvrag("score", "made", "--benchmark", "made", **metric_models | swapped)
    for gap in ("fid, is. ", "lpips. ", "ir. evaluation.ir_weights is not set", "clip, clip_text. No model at"):
        assert f"Not computed: {gap}" in printed
    assert {line.split()[0] for line in printed.splitlines() if line.startswith(" ")} == {
        *("psnr", "ssim", "dinov2_views", "siglip_text")
    }
    with pytest.raises(MVRAGError, match="does not exist"):
        mvrag("score", "absent", "--benchmark", "made", **metric_models)


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.integers(2, 30), st.integers(2, 30), st.integers(1, 40))
def test_fid_is_the_closed_form_with_more_or_fewer_samples_than_features(made, real, width):
    rng = np.random.default_rng([made, real, width])
    ours, theirs = rng.normal(1, 2, (made, width)), rng.normal(size=(real, width))
    a, b = ((one - one.mean(0)) / np.sqrt(len(one) - 1) for one in (ours, theirs))
    spread = (a**2).sum() + (b**2).sum() - 2 * linalg.svdvals(a @ b.T).sum()
    assert frechet_distance(ours, theirs) == pytest.approx(((ours.mean(0) - theirs.mean(0)) ** 2).sum() + spread, 1e-5)


def test_intervals_agree_with_scipy():
    values = np.random.default_rng(0).exponential(size=40)
    ours, theirs = bootstrap(values), stats.bootstrap([values], np.mean, method="percentile", rng=0)
    assert (ours["low"], ours["high"]) == pytest.approx(theirs.confidence_interval, abs=0.02)
    ours = jackknife(values.mean(), [np.delete(values, index).mean() for index in range(40)], 40)
    assert (ours["low"], ours["high"]) == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())
    assert bootstrap([3]) == {"value": 3, "low": None, "high": None, "n": 1}


def test_a_difference_is_paired_by_case():
    gain = paired_difference({"a": 11, "b": 91, "c": 0}, {"d": 7, "b": 90, "a": 10})
    assert gain == {"value": 1, "low": 1, "high": 1, "n": 2}
    assert paired_difference({"a": 1}, {"b": 1}) is None
