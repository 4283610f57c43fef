import io
import tarfile

import numpy as np
import pytest
from PIL import Image, ImageDraw

from mvrag.curation.aesthetics import aesthetic_scores
from mvrag.curation.class_subset import filter_classes
from mvrag.curation.shards import SHARD, pack_classes
from mvrag.sources.photos.stage import load_classes
from mvrag.store import Manifest
from mvrag_model.training.augment import augment
from mvrag_model.training.settings import AugmentSettings

STILL = {"perspective": 0, "rotation": 0, "min_crop": 1, "colour_jitter": 0, "hue_jitter": 0}


def striped(colours, size=64, hidden=(0, 0, 0)):
    view = Image.new("RGBA", (64, 64), (*hidden, 0))
    for row in range(8):
        ImageDraw.Draw(view).rectangle((16, 16 + 4 * row, 47, 19 + 4 * row), colours[row % len(colours)])
    return view.resize((size, size), Image.Resampling.NEAREST)


def test_each_score_follows_its_own_criterion():
    grey, red, stripes = (aesthetic_scores([striped(c)] * 4) for c in (["grey"], ["red"], ["red", "blue"]))
    assert grey["colour_diversity"] < red["colour_diversity"] < stripes["colour_diversity"]
    assert red["texture_complexity"] == 0 < stripes["texture_complexity"]
    assert stripes["consistency"] == 1
    mixed = aesthetic_scores([striped(["red", "blue"]), striped(["green", "yellow"])] * 2)
    assert mixed["consistency"] == pytest.approx(1 / 3, abs=0.01)


def test_scores_ignore_the_background_and_the_size():
    scores = aesthetic_scores([striped(["red", "blue"])] * 4)
    assert aesthetic_scores([striped(["red", "blue"], 256, hidden=(0, 255, 0))] * 4) == scores


def test_blank_views_score_zero():
    assert aesthetic_scores([Image.new("RGBA", (64, 64))] * 4)["score"] == 0


@pytest.mark.parametrize(
    "change", [{"perspective": 0.3}, {"rotation": 30}, {"min_crop": 0.4}, {"colour_jitter": 0.5}, {"hue_jitter": 0.2}]
)
def test_each_augmentation_changes_the_picture_and_follows_the_seed(change):
    def made(**settings):
        return np.asarray(
            augment(striped(["red", "blue"]), AugmentSettings(**settings), np.random.default_rng(3)), float
        )

    assert np.abs(made(**STILL | change) - made(**STILL)).mean() > 1
    assert np.array_equal(made(**STILL | change), made(**STILL | change))


def test_a_reference_is_never_mirrored_and_keeps_its_object():
    view = striped(["red"])
    view.paste((0, 0, 255, 255), (32, 16, 48, 48))
    for seed in range(40):
        pixels = np.asarray(augment(view, AugmentSettings(), np.random.default_rng(seed)), int)
        red, blue = (np.nonzero(sign * (pixels[..., 0] - pixels[..., 2]) > 80)[1] for sign in (1, -1))
        assert min(len(red), len(blue)) > 200
        assert red.mean() < blue.mean()


def test_a_shard_holds_upright_rgb_jpegs_and_copies_those_that_are_so_already(store, configure, tmp_path):
    folder, wide, turned = tmp_path / "photos" / "mug", Image.new("RGB", (48, 32), "red"), Image.Exif()
    folder.mkdir(parents=True)
    turned[0x0112] = 6
    wide.save(folder / "plain.jpg")
    wide.save(folder / "turned.jpg", exif=turned)
    wide.save(folder / "other.png")
    wide.convert("CMYK").save(folder / "print.jpg")
    wide.resize((96, 64)).save(folder / "large.jpg")
    config = configure(classes={"folder": str(folder.parent)}, class_filter={"judge": "none", "photo_size": 32})
    photos = load_classes(store, config)
    [shard] = pack_classes(store, config, photos, filter_classes(store, config, photos), Manifest([])).items
    with tarfile.open(store.folder(shard) / SHARD) as archive:
        packed = [archive.extractfile(member).read() for member in archive if member.name.endswith(".jpg")]
    found = sorted((image.format, image.mode, image.size) for image in map(Image.open, map(io.BytesIO, packed)))
    assert found == [("JPEG", "RGB", (32, 48))] + 4 * [("JPEG", "RGB", (48, 32))]
    assert (folder / "plain.jpg").read_bytes() in packed
