import numpy as np
import pytest
import torch
from PIL import Image

from mvrag.common import Failed, Rejected
from mvrag.config.reconstruction import SegmentationSettings
from mvrag.reconstruction.segmentation import Segmenter
from tests.support.tiny_models import save_detector, save_segmenter

PHOTO = Image.fromarray(np.random.default_rng(0).integers(0, 255, (60, 90, 3), np.uint8))


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("grounded_sam")
    save_detector(folder / "detector")
    save_segmenter(folder / "segmenter")
    return {name: str(folder / name) for name in ("detector", "segmenter")}


def test_the_best_box_goes_to_sam_and_its_best_mask_becomes_the_alpha(models):
    segmenter = Segmenter(SegmentationSettings(**models, threshold=0))
    seen = {}

    def detect(_model, _args, inputs, output):
        seen["words"] = segmenter.detector[0].tokenizer.convert_ids_to_tokens(inputs["input_ids"][0])
        output.logits[:] = -3
        output.logits[0, 3, 1] = 3
        output.pred_boxes[0, 3] = torch.tensor([0.25, 0.5, 0.6, 0.5])

    def outline(_model, _args, inputs, output):
        seen["box"] = inputs["input_boxes"].flatten().tolist()
        output.iou_scores[:] = torch.tensor([0.1, 0.9, 0.2])
        output.pred_masks[:] = -1
        output.pred_masks[0, 0, 1, :, :8] = 1

    segmenter.detector[1].register_forward_hook(detect, with_kwargs=True)
    segmenter.segmenter[1].register_forward_hook(outline, with_kwargs=True)
    cutout = segmenter.segment(PHOTO, " St. Bernard")
    assert seen["words"] == ["[CLS]", "st", "bernard", ".", "[SEP]"]
    assert seen["box"] == pytest.approx(np.array([0, 15, 49.5, 45]) * 64 / 90, abs=0.3)
    assert cutout.convert("RGB") == PHOTO and PHOTO.mode == "RGB"
    assert cutout.getbbox() == (0, 0, 45, 60)


def test_random_models_give_a_binary_mask_even_for_a_long_caption(models):
    cutout = Segmenter(SegmentationSettings(**models, threshold=0)).segment(PHOTO.convert("L"), "bernard " * 400)
    assert cutout.size == PHOTO.size and set(np.unique(np.asarray(cutout)[..., 3])) == {0, 255}


def test_no_detection_is_a_rejection(models):
    with pytest.raises(Rejected, match="No 'bernard' was found"):
        Segmenter(SegmentationSettings(**models, threshold=1)).segment(PHOTO, "bernard")


def test_a_missing_model_names_its_setting(tmp_path):
    with pytest.raises(Failed, match="set `detector`"):
        Segmenter(SegmentationSettings(detector=str(tmp_path))).segment(PHOTO, "bernard")
