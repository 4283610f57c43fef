import json
import zipfile

import numpy as np
import pytest
import trimesh
from PIL import Image

from mvrag.common import Rejected
from mvrag.rendering.model_files import MODEL_SUFFIXES, OverLimit
from mvrag.views import Camera
from tests.support.model_writers import write_collada, write_fbx

FRONT = [Camera(0, 0, 2, 30)]
USD_SQUARE = """#usda 1.0
(upAxis = "Y")
def Mesh "square" (prepend apiSchemas = ["MaterialBindingAPI"]) {
    int[] faceVertexCounts = [4]
    int[] faceVertexIndices = [0, 1, 2, 3]
    point3f[] points = [(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)]
    rel material:binding = </paint>
}
def Material "paint" {
    token outputs:surface.connect = </paint/surface.outputs:surface>
    def Shader "surface" {
        uniform token info:id = "UsdPreviewSurface"
        color3f inputs:diffuseColor.connect = </paint/texture.outputs:rgb>
        token outputs:surface
    }
    def Shader "texture" {
        uniform token info:id = "UsdUVTexture"
        asset inputs:file = @TEXTURE@
        float3 outputs:rgb
    }
}
"""
COLLADA_TRIANGLE = """<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
<asset><up_axis>Y_UP</up_axis></asset>
<library_geometries><geometry id="g"><mesh>
<source id="p"><float_array id="a" count="9">0 0 0 2 0 0 1 2 0</float_array><technique_common>
<accessor source="#a" count="3" stride="3"><param name="X" type="float"/><param name="Y" type="float"/>
<param name="Z" type="float"/></accessor></technique_common></source>
<vertices id="v"><input semantic="POSITION" source="#p"/></vertices>
<triangles count="1"><input semantic="VERTEX" source="#v" offset="0"/><p>0 1 2</p></triangles>
</mesh></geometry></library_geometries>
<library_visual_scenes><visual_scene id="s"><node id="n"><instance_geometry url="#g"/></node></visual_scene>
</library_visual_scenes><scene><instance_visual_scene url="#s"/></scene></COLLADA>"""


def is_red(pixel):
    return pixel[0] > 180 and max(pixel[1:3]) < 80 and pixel[3] == 255


def write_gltf(folder, edit=lambda gltf: None):
    """A red box as box.gltf and box.bin."""
    box = trimesh.creation.box()
    material = trimesh.visual.material.PBRMaterial(baseColorFactor=[255, 0, 0, 255], metallicFactor=0)
    box.visual = trimesh.visual.TextureVisuals(material=material)
    files = trimesh.exchange.gltf.export_gltf(box, merge_buffers=True)
    gltf = json.loads(files["model.gltf"])
    folder.mkdir(exist_ok=True)
    (folder / "box.bin").write_bytes(files[gltf["buffers"][0]["uri"]])
    gltf["buffers"][0]["uri"] = "box.bin"
    edit(gltf)
    (folder / "box.gltf").write_text(json.dumps(gltf))
    return folder / "box.gltf"


def write_usdz(folder, texture):
    Image.new("RGB", (8, 8), "red").save(folder / "red.png")
    with zipfile.ZipFile(folder / "square.usdz", "w") as package:
        package.writestr("square.usda", USD_SQUARE.replace("TEXTURE", texture))
        package.write(folder / "red.png", "red.png")
    return folder / "square.usdz"


def test_awkward_objects_are_centred_and_in_their_own_colours(shared, rendered):
    strongest_channel = {
        "armchair": 2,
        "camera": 2,
        "coin": 0,
        "coincident": 0,
        "draco": 0,
        "dumpster": 1,
        "skinned": 0,
    }
    models = [file for file in (shared / "data/awkward_objects").rglob("*") if file.suffix.lower() in MODEL_SUFFIXES]
    assert len(models) == 18
    # From afar and level, the picture shows the bounding box.
    cameras = [Camera(0, azimuth, 28, 2.1) for azimuth in (0, 90, 180)]
    for model in models:
        pictures = rendered(model, cameras)
        spans = []
        # The flat square is invisible from the side.
        for picture in pictures[::2] if model.stem.startswith("flat") else pictures:
            covered = np.argwhere(picture[..., 3] > 0)
            assert (covered.min(axis=0) + covered.max(axis=0) + 1) / 2 == pytest.approx([24, 24], abs=1.5), model
            spans.append(np.ptp(covered, axis=0).max() + 1)
        assert 26 <= max(spans) <= 48, model
        assert np.abs(pictures[0, ..., 3] - pictures[2, :, ::-1, 3]).mean() < 4, f"{model} moved"
        colours = pictures[pictures[..., 3] == 255][:, :3]
        if (name := model.stem.split("_")[0]) in strongest_channel:
            assert colours.mean(axis=0).argmax() == strongest_channel[name], model
            assert (colours.max(axis=1) < 15).mean() < 0.03, f"{model} has black patches"
        if name == "vertex":
            assert np.ptp(colours, axis=1).mean() > 20, f"{model} is grey"


def test_a_texture_is_found_where_the_authors_own_path_is_not(textured_square, rendered, tmp_path):
    model = textured_square(tmp_path, r"C:\Users\Ann Lee\paint.png").rename(tmp_path / "SQUARE.OBJ")
    assert is_red(rendered(model, FRONT)[0, 24, 24])


def test_usdz_and_collada(rendered, tmp_path):
    assert is_red(rendered(write_usdz(tmp_path, "red.png"), FRONT)[0, 24, 24])
    (tmp_path / "triangle.dae").write_text(COLLADA_TRIANGLE)
    widths = (rendered(tmp_path / "triangle.dae", FRONT)[0, ..., 3] > 0).sum(axis=1)
    assert widths[36] > widths[16] > 0


def test_an_unlit_material_keeps_its_exact_colour(rendered, tmp_path):
    def unlit(gltf):
        gltf["extensionsUsed"] = ["KHR_materials_unlit"]
        gltf["materials"][0]["extensions"] = {"KHR_materials_unlit": {}}

    assert rendered(write_gltf(tmp_path, unlit), FRONT)[0, 24, 24].tolist() == [255, 0, 0, 255]


def test_a_translucent_material_shows_in_alpha(rendered, tmp_path):
    def glassy(gltf):
        gltf["materials"][0] |= {"alphaMode": "BLEND", "doubleSided": True}
        gltf["materials"][0]["pbrMetallicRoughness"]["baseColorFactor"][3] = 0.5

    alpha = rendered(write_gltf(tmp_path, glassy), FRONT)[0, 16:32, 16:32, 3] / 255
    assert alpha.mean() == pytest.approx(0.75, abs=0.03)
    assert alpha.std() < 0.08


@pytest.mark.parametrize("inside_out", [False, True])
def test_faces_in_the_same_place_do_not_darken(rendered, tmp_path, inside_out):
    box, copy = trimesh.creation.box(), trimesh.creation.box().subdivide()
    if inside_out:
        copy.invert()
    box.export(tmp_path / "single.glb")
    trimesh.Scene([box, copy]).export(tmp_path / "double.glb")
    assert np.abs(rendered(tmp_path / "double.glb") - rendered(tmp_path / "single.glb")).mean() < 1


def test_other_scenes_and_stray_vertices_do_not_shrink_the_object(rendered, tmp_path):
    def add_scene(gltf):
        gltf["nodes"].append({"mesh": 0, "translation": [50, 0, 0]})
        gltf["scenes"].append({"nodes": [len(gltf["nodes"]) - 1]})

    alone = rendered(write_gltf(tmp_path), FRONT)
    assert (rendered(write_gltf(tmp_path, add_scene), FRONT) == alone).all()
    (tmp_path / "stray.obj").write_text(trimesh.creation.box().export(file_type="obj") + "\nv 90 0 0\nl 1 9\n")
    assert np.abs(rendered(tmp_path / "stray.obj", FRONT) - alone)[..., 3].mean() < 1


@pytest.mark.parametrize("suffix", sorted(MODEL_SUFFIXES))
@pytest.mark.parametrize("content", [b"", b"<html>Not found</html>"])
def test_a_file_that_is_no_model_is_rejected(rendered, tmp_path, suffix, content):
    model = tmp_path / f"bad{suffix}"
    model.write_bytes(content)
    with pytest.raises(Rejected, match=rf"^bad\{suffix} (cannot be read|has no faces)[^\n]*$"):
        rendered(model)


@pytest.mark.parametrize("kind", ["glb", "stl", "ply"])
def test_a_truncated_file_is_rejected(rendered, tmp_path, kind):
    content = trimesh.creation.icosphere().export(file_type=kind)
    (tmp_path / f"half.{kind}").write_bytes(content[: len(content) * 3 // 4])
    with pytest.raises(Rejected, match=r"truncated|cannot be read|damaged"):
        rendered(tmp_path / f"half.{kind}")


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (lambda gltf: gltf.update(nodes=[{}], scenes=[{"nodes": [0]}]), "no faces"),
        (lambda gltf: gltf["meshes"][0]["primitives"][0].update(mode=0), "no faces"),
        (lambda gltf: gltf["nodes"][-1].update(scale=[0, 0, 0]), "no size"),
        (lambda gltf: gltf["materials"][0].update(alphaMode="MASK", alphaCutoff=2), "invisible"),
        (lambda gltf: gltf["buffers"][0].update(uri="gone.bin"), "'gone.bin', which is missing"),
        (lambda gltf: gltf.update(extensionsRequired=["X_new"], extensionsUsed=["X_new"]), "X_new"),
    ],
)
def test_a_scene_with_nothing_to_show_is_rejected(rendered, tmp_path, edit, reason):
    with pytest.raises(Rejected, match=reason):
        rendered(write_gltf(tmp_path, edit))


def test_a_missing_or_damaged_texture_is_named(textured_square, rendered, tmp_path):
    model = textured_square(tmp_path, "gone.png")
    with pytest.raises(Rejected, match=r"'gone\.png', which is missing"):
        rendered(model)
    with pytest.raises(Rejected, match=r"gone\.png.*missing"):
        rendered(write_usdz(tmp_path, "gone.png"))
    for name in "half.png", "half.jpg":
        Image.effect_noise((64, 64), 50).save(tmp_path / name)
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:1500])
        with pytest.raises(Rejected, match=f"damaged texture, '{name}'"):
            rendered(textured_square(tmp_path, name))


def test_a_model_cannot_use_files_outside_its_source_folder(textured_square, rendered, tmp_path):
    textured_square(tmp_path)
    write_gltf(tmp_path)
    source = tmp_path / "source"

    def refused(model, *copies_inside):
        for name in copies_inside:
            (source / name).unlink()
        with pytest.raises(Rejected, match=r"outside its (source folder|package)"):
            rendered(model)

    for uri in "../box.bin", "%2E%2E/box.bin", "data:/../../box.bin", str(tmp_path / "box.bin"):
        refused(write_gltf(source, lambda gltf, uri=uri: gltf["buffers"][0].update(uri=uri)), "box.bin")
    (source / "link.png").symlink_to(tmp_path / "paint.png")
    for texture in "link.png", tmp_path / "paint.png", "../paint.png":
        refused(write_fbx(source / "pyramid.fbx", texture=str(texture)))
        refused(write_collada(source / "ball.dae", image=texture))
        refused(model := textured_square(source, texture), "paint.png")
    assert is_red(rendered(model, FRONT, root=tmp_path)[0, 24, 24])
    model.write_text(model.read_text().replace("paint.mtl", "\\\n../paint.mtl"))
    refused(model, "paint.mtl")
    refused(write_usdz(source, str(tmp_path / "paint.png")))


def test_limits_name_their_setting(textured_square, rendered, tmp_path):
    def twice(gltf):
        gltf["nodes"] = [{"mesh": 0}, {"mesh": 0, "translation": [2, 0, 0]}]
        gltf["scenes"] = [{"nodes": [0, 1]}]

    box, square = write_gltf(tmp_path, twice), textured_square(tmp_path)
    for model, name, value in [
        (box, "max_faces", 11),
        (box, "max_faces", 23),
        (square, "max_faces", 1),
        (square, "max_texture_pixels", 63),
        (square, "max_file_megabytes", (square.stat().st_size + 1) / 1e6),
    ]:
        with pytest.raises(OverLimit, match=name):
            rendered(model, **{name: value})
    assert rendered(box, max_faces=24).any()
