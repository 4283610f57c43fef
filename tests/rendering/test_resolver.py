import os
from pathlib import Path

import pytest

from mvrag.config import RenderSettings
from mvrag.rendering.model_files import model_key
from mvrag.rendering.resolver import Resolver
from mvrag.sources.objects.folder import folder_objects


def find(root, name, *files):
    for file in files:
        (root / file).parent.mkdir(parents=True, exist_ok=True)
        (root / file).touch()
    return Resolver(root / "chair/source/chair.fbx", root).find(name)


@pytest.mark.parametrize(
    ("name", "meant", "others"),
    [
        (r".\maps\skin.png", "source/maps/skin.png", ["source/skin.png"]),
        (r"MAPS\Skin.PNG", "source/maps/skin.png", ["source/skin.png"]),
        ("Skin.png", "source/Skin.png", ["source/skin.png"]),
        (r"..\Shared\skin.png", "shared/skin.png", ["source/skin.png"]),
        (r"E:\work\oak\skin.png", "source/oak/skin.png", ["source/pine/skin.png", "textures/skin.png"]),
        (r"\\server\share\skin.png", "source/skin.png", []),
        ("/Users/ann/oak/skin.png", "textures/oak/skin.png", ["textures/skin.png"]),
        ("file:///C:/My%20Maps/old%20oak.png", "source/old oak.png", []),
        ("black &amp; white.png", "source/black & white.png", []),
        ("100%25.png", "source/100%25.png", ["source/100%.png"]),
        ('"old oak.jpg"', "Textures/old_oak.jpeg", []),
        ("skin.png", "source/chair.fbm/skin.png", ["textures/skin.png"]),
        ("skin.tga", "textures/skin.tga.png", ["source/skin.png"]),
        ("cre\u0300me.png", "source/cr\u00e8me.png", []),
        (os.fsdecode("木纹.jpg".encode("gbk")), "source/木纹.jpg", []),
        (os.fsdecode("maps\\表.jpg".encode("cp932")), "source/maps/表.jpg", []),
        (os.fsdecode("Дуб.jpg".encode("cp1251")), "source/дуб.jpg", []),
    ],
)
def test_a_name_leads_to_the_file_that_its_author_meant(tmp_path, name, meant, others):
    found = find(tmp_path, name, *(f"chair/{file}" for file in [meant, *others]))
    assert found["file"] == str(tmp_path / "chair" / meant)


@pytest.mark.parametrize("name", ["skin.png", "chair.tga", "x" * 5000, "a\0b", "", "..", "/"])
def test_no_other_objects_texture_and_no_preview_is_taken(tmp_path, name):
    others = "table/textures/skin.png", "chair/old/skin.png", "chair/skin.png", "chair/source/chair.png"
    assert "which is missing" in find(tmp_path, name, *others)["problem"]


def test_a_name_that_fits_two_files_names_both(tmp_path):
    problem = find(tmp_path, "skin.png", "chair/source/Skin.png", "chair/source/SKIN.png")["problem"]
    assert "'SKIN.png' and 'Skin.png'" in problem


def test_nothing_outside_the_folder_is_taken_or_listed(tmp_path):
    find(tmp_path, "", "chair/textures/skin.png", "chair/source/chair.fbx")
    root = tmp_path / "chair/source"
    (root / "maps").symlink_to(tmp_path / "chair/textures")
    resolver = Resolver(root / "chair.fbx", root)
    for name in "skin.png", "../textures/skin.png", r"..\TEXTURES\skin.png", "maps/skin.png":
        assert resolver.find(name)["file"] is None
    assert all(path.is_relative_to(root) for path in resolver.watched)


def test_the_key_follows_what_each_name_leads_to(store, tmp_path):
    (folder := tmp_path / "objects").mkdir()
    keys = []

    def write(name, text):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)

    def is_new():
        keys.append(folder_objects(store.workspace, folder)[0].key)
        return keys[-1] not in keys[:-1]

    write("a.obj", "mtllib A.MTL\nusemtl wood")
    assert is_new()
    write("a.mtl", "newmtl wood\nmap_Kd C:\\top.png\nbump side.png")
    assert is_new()
    write("Textures/TOP.png", "red")
    assert is_new()
    write("Textures/TOP.png", "green")
    assert is_new()
    (folder / "Textures/TOP.png").rename(folder / "Textures/side.png")
    assert is_new()
    write("side.png", "nearer")
    assert is_new()
    write("unrelated.png", "blue")
    assert not is_new()
    assert folder_objects(store.workspace, folder.rename(tmp_path / "moved"))[0].key == keys[-1]


def test_side_files_of_real_models(shared):
    root = (shared / "data/awkward_objects").resolve()
    expected = {
        "fbx/armchair.fbx": {"furniturebits_texture.png"},
        "glb_external_texture/coin.glb": {"colormap.png"},
        "gltf_side_files/lamp_table.gltf": {"lamp_table.bin", "furniturebits_texture.png"},
        "obj_mtl/dumpster.obj": {"dumpster.mtl", "citybits_texture.png"},
        "flat_square_with_cameras.gltf": set(),
    }
    for model, names in expected.items():
        _, watched = model_key(root / model, root, RenderSettings())
        assert {file.name for file in filter(Path.is_file, watched)} == names
