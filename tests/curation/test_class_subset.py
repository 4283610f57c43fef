import numpy as np
import pytest

from mvrag.common.images import load_image
from mvrag.curation.class_subset import filter_classes
from mvrag.models.encoders import DINOv2
from mvrag.sources.photos.folder import folder_photos
from mvrag.store import Manifest
from tests.support.lab import write_photos


def test_a_close_call_is_made_in_float32_and_a_clear_one_is_not_made_again(store, configure, dinov2, tmp_path):
    photos = Manifest(folder_photos(store, write_photos(tmp_path / "photos", ["red jug"], 5)))
    vectors = DINOv2(str(dinov2)).images([load_image(photo.facts["file"]) for photo in photos.items])
    exact = float((vectors @ vectors.T)[~np.eye(5, dtype=bool)].mean())

    def judged(least):
        config = configure(class_filter={"embedding_model": str(dinov2), "min_coherence": least})
        subset = filter_classes(store, config, photos)
        assert subset.facts["judge_model"] == dinov2.name
        return subset.rows[0]

    assert [judged(least).state for least in (-1, exact - 0.5)] == ["computed", "reused"]
    assert [judged(exact + change).usable for change in (-1e-5, 1e-5)] == [True, False]
    assert judged(exact).facts == {"coherence": pytest.approx(exact, abs=1e-6), "rough": False}
