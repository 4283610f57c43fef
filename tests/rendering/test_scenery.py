"""What is left out of a picture, what must stay in it, and what the camera sees of single-sided faces."""

import json
import subprocess

import numpy as np
import pytest
import trimesh
from PIL import Image

from mvrag.common import Rejected
from mvrag.config import RenderSettings
from mvrag.rendering.environment import worker_python, worker_script
from mvrag.rendering.model_files import MODEL_SUFFIXES
from mvrag.rendering.worker import render_request
from mvrag.views import Camera
from tests.support.shapes import RED, ball, box, paint, sheet, toy, write_glb

FRONT, BACK = Camera(0, 0, 2, 30), Camera(0, 180, 2, 30)
PATTERN = Image.fromarray(np.random.default_rng(0).integers(0, 256, (16, 16, 3), np.uint8))
BLOB = Image.merge("LA", [Image.new("L", (256, 256)), Image.radial_gradient("L").point(lambda value: 255 - value)])
UPRIGHT = trimesh.transformations.rotation_matrix(np.pi / 2, (1, 0, 0))


def sweep():
    profile = [(0, 8), (0, -3), (0.6, -4.4), (2, -5), (8, -5)]
    corners = [(x, y, z) for y, z in profile for x in (-6, 6)]
    faces = [face for n in range(0, 8, 2) for face in ((n, n + 1, n + 3), (n, n + 3, n + 2))]
    return paint(trimesh.Trimesh(corners, faces))


@pytest.fixture
def drawn(blender, tmp_path):
    """The notes, without their names, and the picture."""

    def draw(model):
        notes = blender.render(model, [Camera(20, 30, 2, 30)], tmp_path, RenderSettings(size=24, denoise=False))
        kinds = {note.removeprefix("is drawn without ").partition(",")[0] for note in notes}
        return kinds, np.array(Image.open(tmp_path / "view_0.png"), int)

    return draw


SCENERY = {
    "plain floor": ([sheet(3)], "a floor"),
    "patterned floor": ([sheet(12, texture=PATTERN)], "a floor"),
    "slab": ([box((20, 0.1, 20), (0, -0.05, 0))], "a floor"),
    "studio sweep": ([sweep()], "a floor"),
    "wall": ([sheet(10).apply_transform(UPRIGHT).apply_translation((0, 4, -2))], "a backdrop"),
    "blob shadow": ([sheet(0.9, colour=None, texture=BLOB.convert("RGBA"), alphaMode="BLEND")], "a shadow"),
    "shadow catcher": ([sheet(1.2, colour=(0, 0, 0, 80), alphaMode="BLEND")], "a shadow"),
    "tinted shadow on its side": (
        [sheet(3, -0.3, (9, 0, 0, 200), texture=PATTERN, alphaMode="BLEND").apply_transform(UPRIGHT)],
        "a shadow",
    ),
    "sky": ([ball(20, inside_out=True)], "a sky"),
    "sky, seen from both sides": ([ball(4, inside_out=True, doubleSided=True)], "a sky"),
    "glowing sky box": ([box((9, 9, 9), emissiveFactor=(0.4, 0.6, 1), doubleSided=True)], "a sky"),
    "specks": ([box((0.01,) * 3, (40, 0, 0)), box((0.01,) * 3, (0, -5, 0))], "a far-off stray"),
    "large stray": ([sheet(5, 90)], "a far-off stray"),
    "collider": ([box((3, 3, 3), colour=(0, 0, 0, 0), alphaMode="BLEND")], "an invisible part"),
    "empty decal": ([sheet(1.5, 2, None, texture=Image.new("RGBA", (4, 4)), alphaMode="BLEND")], "an invisible part"),
    "a whole set": (
        [sheet(30), ball(50, inside_out=True), box((0.01,) * 3, (9, 3, 0))],
        "a floor|a sky|a far-off stray",
    ),
}
LEGS = [box((0.05, 0.7, 0.05), (x, -0.35, z)) for x in (-0.9, 0.9) for z in (-0.9, 0.9)]
OBJECTS = {
    "rug": [sheet(3, texture=PATTERN)],
    "toy on a rug": [sheet(3, texture=PATTERN), *toy()],
    "rug with a tag": [sheet(3, texture=PATTERN), box((0.1, 0.01, 0.05), (1.4, 0.005, 1.4))],
    "poster with a pin": [
        sheet(2, texture=PATTERN).apply_transform(UPRIGHT),
        ball(0.03).apply_translation((0, 0.9, 0)),
    ],
    "door with a knob": [box((0.9, 2, 0.02)), ball(0.03).apply_translation((0.3, 0, 0.04))],
    "table": [sheet(2), *LEGS],
    "low table on one foot": [box((2, 0.02, 2)), ball(0.1).apply_translation((0, -0.11, 0))],
    "toy on a stand": [box((3, 0.05, 3), (0, -0.025, 0)), *toy()],
    "toy on a pane of glass": [sheet(1.5, colour=(200, 230, 255, 80), alphaMode="BLEND"), *toy()],
    "tinted window": [sheet(0.6, 0.26, (0, 0, 0, 80), alphaMode="BLEND").apply_transform(UPRIGHT), *toy()],
    "fruit with a stone": [ball(1), ball(0.05)],
    "snow globe": [ball(4, (255, 255, 255, 40), inside_out=True, alphaMode="BLEND"), *toy()],
    "balloon": [*toy(), ball(0.1).apply_translation((0, 2.5, 0))],
    "pair": [*toy(), *(part.apply_translation((30, 0, 0)) for part in toy())],
    "swarm": [box((0.1,) * 3, at) for at in np.random.default_rng(0).uniform(-5, 5, (20, 3))],
}


@pytest.mark.parametrize("name", SCENERY)
def test_scenery_is_left_out_and_named(drawn, tmp_path, name):
    scenery, kinds = SCENERY[name]
    _, alone = drawn(write_glb(tmp_path / "toy.glb", toy()))
    found, picture = drawn(write_glb(tmp_path / "set.glb", [*toy(), *scenery]))
    assert found == set(kinds.split("|"))
    assert np.abs(picture - alone).mean() < 0.5


@pytest.mark.parametrize("name", OBJECTS)
def test_an_object_that_looks_like_scenery_stays_whole(drawn, tmp_path, name):
    assert drawn(write_glb(tmp_path / "object.glb", OBJECTS[name]))[0] == set()


@pytest.mark.parametrize("suffix", ["obj", "stl", "ply"])
def test_scenery_in_one_mesh_with_the_object(drawn, tmp_path, suffix):
    def write(meshes):
        mesh = trimesh.util.concatenate([trimesh.Trimesh(one.vertices, one.faces) for one in meshes])
        mesh.apply_transform(UPRIGHT if suffix == "stl" else np.eye(4)).export(tmp_path / f"one.{suffix}")
        return tmp_path / f"one.{suffix}"

    _, alone = drawn(write(toy()))
    found, picture = drawn(write([*toy(), sheet(30).subdivide(), box((0.01,) * 3, (400, 0, 0))]))
    assert found == {"a floor", "a far-off stray"}
    assert np.abs(picture - alone).mean() < 0.5


def test_a_hidden_node_hides_its_children(drawn, tmp_path):
    def hide(tree, meshes=(2,)):
        tree["extensionsUsed"] = tree["extensionsRequired"] = ["KHR_node_visibility"]
        hidden = {"children": meshes, "extensions": {"KHR_node_visibility": {"visible": False}}}
        tree["nodes"] = [{"mesh": 0}, {"mesh": 1}, {"mesh": 2}, hidden]
        tree["scenes"] = [{"nodes": [node for node in range(4) if node not in meshes]}]

    meshes = [*toy(), box((3, 3, 3))]
    found, picture = drawn(write_glb(tmp_path / "boxed.glb", meshes, hide))
    assert found == {"a hidden part"}
    assert (picture == drawn(write_glb(tmp_path / "toy.glb", toy()))[1]).all()
    with pytest.raises(Rejected, match="invisible"):
        drawn(write_glb(tmp_path / "none.glb", meshes, lambda tree: hide(tree, (0, 1, 2))))


def test_a_cartoon_outline_is_a_rim_and_casts_no_shade(rendered, tmp_path):
    (bare,) = rendered(write_glb(tmp_path / "bare.glb", [ball(0.4, RED)]), [FRONT], normalise=False, samples=32)
    outlined = write_glb(tmp_path / "toon.glb", [ball(0.4, RED), ball(0.48, (0, 0, 0, 255), inside_out=True)])
    (picture,) = rendered(outlined, [FRONT], normalise=False, samples=32)
    assert np.abs(picture - bare)[16:32, 16:32].mean() < 2
    assert bare[24, 4, 3] == 0 and picture[24, 4, 3] == 255 and picture[24, 4, :3].max() < 90


@pytest.mark.parametrize(("double", "mirror"), [(False, 1), (False, -1), (True, 1)])
def test_only_a_double_sided_sheet_has_a_back(rendered, tmp_path, double, mirror):
    def scale(tree):
        next(node for node in tree["nodes"] if "mesh" in node)["scale"] = [mirror, 1, 1]

    poster = write_glb(tmp_path / "poster.glb", [sheet(1, doubleSided=double).apply_transform(UPRIGHT)], scale)
    assert rendered(poster, [FRONT, BACK])[:, 24, 24, 3].tolist() == [255, 255 * double]


def test_the_background_does_not_show_through_the_seams_of_a_single_sided_box(rendered, tmp_path):
    cube = trimesh.creation.box()
    cube.unmerge_vertices()
    (picture,) = rendered(write_glb(tmp_path / "cube.glb", [paint(cube)]), [Camera(35, 45, 2, 30)], size=128)
    assert (picture[34:94, 34:94, 3] == 255).all()


BUILD_EACH = """
import json, pathlib, sys
import bpy
bpy.utils.expose_bundled_modules()
import scene
notes = {}
for request in json.load(sys.stdin):
    others = [thing for thing in bpy.data.objects if thing != bpy.context.scene.camera]
    bpy.data.batch_remove([*others, *bpy.data.meshes, *bpy.data.materials, *bpy.data.images])
    notes[pathlib.Path(request["path"]).name] = scene.build(request, pathlib.Path(sys.argv[1])).notes
pathlib.Path(sys.argv[1], "notes.json").write_text(json.dumps(notes))
"""


def test_no_real_object_loses_a_part(shared, tmp_path):
    files = [*(shared / "data/objects").iterdir(), *(shared / "data/awkward_objects").rglob("*")]
    models = [file for file in files if file.suffix.lower() in MODEL_SUFFIXES]
    requests = [render_request(model, [], tmp_path, RenderSettings()) for model in models]
    command = [worker_python(), "-EsB", "-c", BUILD_EACH, tmp_path]
    subprocess.run(command, cwd=worker_script().parent, input=json.dumps(requests).encode(), check=True)
    notes = json.loads((tmp_path / "notes.json").read_bytes())
    assert len(notes) == 132 + 18
    assert {name: said for name, said in notes.items() if said} == {}
