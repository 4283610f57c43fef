import json
import logging
import random
import shutil
from pathlib import Path

import pytest
from PIL import ImageOps

from benchmarks.photo_choice import nine_photos
from mvrag.config.loading import load_config
from mvrag.retrieval.choice import choose
from tests.support import layouts
from tests.support.pictures import picture


@pytest.fixture
def search(mvrag):
    def names(*arguments, **settings):
        return [Path(hit["path"]).stem for hit in json.loads(mvrag("search", *arguments, "--json", **settings))]

    return names


@pytest.mark.parametrize("concept", ["pineapple", "oatly_oat_milk", "sunflower"])
def test_nine_phone_photos(shared, tmp_path, search, concept):
    photos = nine_photos(sorted((shared / "data" / "photos" / concept).glob("*.jpg")), random.Random(0))
    (tmp_path / "phone").mkdir()
    for number, photo in enumerate(photos):
        photo.save(tmp_path / "phone" / f"IMG_{4100 + number}.jpg")
    chosen = [int(name[-1]) for name in search("my object", "--photos", "phone")]
    assert len(chosen) == 4 and 3 not in chosen and sum(number < 3 for number in chosen) <= 1
    assert search("my object", "--photos", "phone", **{"retrieval.choice": "top"}) == [f"IMG_410{n}" for n in range(4)]


def test_the_paper_keeps_its_plain_top_four():
    assert load_config(overrides={"profile": "paper"}).retrieval.choice == "top"


def test_copies_never_fill_a_place_and_a_better_match_beats_variety(tmp_path):
    files = {f"{number}.jpg": layouts.picture(0, size=48 + number) for number in range(30)}
    layouts.write(tmp_path, files | {f"{number}.jpg": layouts.picture(number) for number in range(30, 36)})
    photos = [{"file": f"{number}.jpg", "score": 100 - number} for number in range(36)]
    settings = load_config().retrieval
    assert len(choose(tmp_path, photos[:30], settings)) == 1
    assert choose(tmp_path, photos, settings)[1:] == photos[30:33]
    assert choose(tmp_path, photos[1:], settings, beside=photos[:1]) == photos[30:33]


def test_the_mirror_image_of_a_side_is_another_view(tmp_path):
    picture(0).save(tmp_path / "left.png")
    ImageOps.mirror(picture(0)).save(tmp_path / "right.png")
    assert len(choose(tmp_path, [{"file": "left.png"}, {"file": "right.png"}], load_config().retrieval)) == 2


def test_a_flat_folder_of_named_photos_is_not_one_object(tmp_path, search):
    names = ["garlic", "leek", "PlayStation 5"]
    layouts.write(tmp_path / "photos", {f"{name}.jpg": layouts.picture(len(name)) for name in names})
    assert search("PlayStation 5", "--photos", "photos") == ["PlayStation 5"]
    assert search("Labubu doll", "--photos", "photos") == []


def test_search_and_generate_agree_on_a_plain_folder_with_a_subfolder(tmp_path, search, mvrag):
    names = ["IMG_0001", "IMG_0002", "day1/IMG_0003", "front"]
    layouts.write(tmp_path / "photos", {f"{name}.jpg": layouts.picture(n) for n, name in enumerate(names)})
    found = search("front loader", "--photos", "photos")
    assert sorted(found) == [Path(name).name for name in names]
    quick = ["--model", "starter", "--steps", 1, "--probe-steps", 1]
    folder = Path(mvrag("generate", "front loader", "--photos", "photos", *quick).strip())
    assert [Path(one["file"]).stem for one in json.loads((folder / "record.json").read_bytes())["references"]] == found
    assert not (folder / "credits.csv").exists()
    assert mvrag("search", "front loader", "--photos", "photos").startswith("-\t")


def test_photos_follow_a_moved_project_or_else_the_message_says_so(tmp_path, search, mvrag, caplog):
    files = {"okapi/IMG_2.jpg": layouts.picture(0), "okapi.tar": layouts.tar({"IMG_1.jpg": layouts.picture(1)})}
    layouts.write(tmp_path / "old" / "data" / "photos", files)
    mvrag("run", "bm25_index", "--photos", "old/data/photos", "--workdir", "old/work")
    shutil.move("old", "new")
    assert len(search("okapi", "--workdir", "new/work")) == 2

    Path("new/data/photos/okapi/IMG_2.jpg").write_bytes(layouts.picture(2))
    Path("new/data/photos/okapi.tar").unlink()
    with caplog.at_level(logging.INFO):
        assert search("okapi", "--workdir", "new/work") == []
    assert "If their folder has moved" in caplog.text and "gate" not in caplog.text
