"""What names say of photos and objects."""

import pytest

from mvrag.common import concept_key
from mvrag.sources.file_names import object_captions
from mvrag.sources.photos.folder import list_photos, names_say_nothing
from tests.support import layouts


@pytest.fixture(params=["loose", "packed"])
def named(request, store, tmp_path):
    """The concept and caption of each."""

    def named(*names):
        files = dict.fromkeys(names, b"")
        files = files if request.param == "loose" else {"00000.tar": layouts.tar(files)}
        photos = list_photos(store, layouts.write(tmp_path / "shelf", files))
        return {name.rpartition("#")[2]: (one["concept"], one["caption"]) for name, one in photos.items()}

    return named


def test_a_concept_keeps_its_name_above_folders_that_say_nothing(named):
    expected = {
        "Citroën DS/front/IMG_1.jpg": ("Citroën DS", "Citroën DS"),
        "Citroën DS/top/DSC01234.JPG": ("Citroën DS", "Citroën DS"),
        "Vespa/front/IMG_1.jpg": ("Vespa", "Vespa"),
        "Vespa/day1/2024-05-01/red_02.jpg": ("Vespa", "Vespa red"),
        "Tatra 87/images/Left Side.png": ("Tatra 87", "Tatra 87"),
        "Cadillac_341/JPEGImages/0.jpg": ("Cadillac 341", "Cadillac 341"),
        "train/axolotl/1.jpg": ("axolotl", "axolotl"),
        "test/axolotl/1.jpg": ("axolotl", "axolotl"),
        "Toys/train/1.jpg": ("train", "Toys train"),
        "Tesla/Model 3/1.jpg": ("Model 3", "Tesla Model 3"),
        "Porsche/911/1.jpg": ("Porsche 911", "Porsche 911"),
        "Apple/Apple pie/1.jpg": ("Apple pie", "Apple pie"),
        "Isetta/vorne/1.jpg": ("Isetta vorne", "Isetta vorne"),
        "Trabant/vorne/1.jpg": ("Trabant vorne", "Trabant vorne"),
        "猫/照片/1.jpg": ("猫", "猫"),
        "images/garlic.jpg": ("garlic", "garlic"),
    }
    assert named(*expected) == expected


def test_a_number_is_dropped_only_where_it_counts_copies(named):
    expected = {"PlayStation 5": "PlayStation 5", "PlayStation 4": "PlayStation 4", "Air Jordan 1": "Air Jordan 1"}
    expected |= {"iPhone": "iPhone", "iPhone_15": "iPhone 15", "B52": "B52", "leek_1": "leek", "P38": "P38"}
    expected |= dict.fromkeys([f"mug {number}" for number in range(1, 12)], "mug")
    expected |= dict.fromkeys(["jug", "jug 2", "jug (3)", "jug - Copy (2)", "jug_004"], "jug")
    found = named(*(f"{name}.jpg" for name in expected))
    assert {name[:-4]: caption for name, (_, caption) in found.items()} == expected


SILENT = ["IMG_0042.jpg", "day1/IMG_E0043.HEIC", "PXL_20240101_101500123.MP.jpg", "_MG_1234.jpg", "P1010001.JPG"]
SILENT += ["WhatsApp Image 2024-01-01 at 10.15.00 PM (1).jpeg", "IMG-20240101-WA0001.jpg", "DCIM/100CANON/DSCF1.jpg"]
SILENT += ["front.png", "top.png", "b.jpg", "9f86d081884c7d659a2feaa0c55ad015.webp", "Screenshot 2024-01-01 101500.png"]


@pytest.mark.parametrize(
    ("more", "nothing"),
    [
        ([], True),
        (["garlic.jpg"], False),
        (["猫.jpg"], False),
        (["Vespa/1.jpg"], False),
        (["1/1.jpg", "2/1.jpg"], False),
    ],
)
def test_whether_a_folder_says_nothing(more, nothing):
    photos = [{"id": name, "written": False} for name in SILENT + more]
    assert names_say_nothing(photos) == nothing
    assert not names_say_nothing([*photos, {"id": "1.jpg", "written": True}])


def test_an_object_is_named_by_its_file_or_the_nearest_folder_that_says_something():
    expected = {"old_chair/source/model.fbx": "old chair", "Teapot/meshes/model_normalized.obj": "Teapot"}
    expected |= {"toys/train.glb": "train", "toys/top.stl": "top", "PlayStation 5.glb": "PlayStation 5"}
    expected |= {"Vespa/scene.gltf": "Vespa", "scene.gltf": "", "frame.obj": "frame"}
    assert object_captions(expected) == expected


def test_concepts_are_told_apart_in_any_script():
    names = ["माला", "मूली", "Galaxy S24", "Galaxy S24+", "C", "C++", "C#", "ม้า", "มา", "かき", "かぎ", "🍎", "🍐"]
    keys = list(map(concept_key, names))
    assert len(set(keys)) == len(names) and all(keys) and list(map(concept_key, keys)) == keys
    assert set(map(concept_key, ["A Red_Apple.", "red+apple", "RÉD apple 🍎"])) == {"red apple"}
