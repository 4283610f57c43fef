import json
import shutil
import subprocess
from itertools import pairwise

import numpy as np
import pytest
import trimesh
from pxr import Usd, UsdGeom, UsdValidation

from mvrag.common.images import read_rgba
from mvrag.reconstruction.builder import AssetBuilder
from mvrag.reconstruction.exporters import node_name, to_glb, write_mesh
from mvrag.reconstruction.mesh import TexturedMesh
from mvrag.rendering.model_headers import read_gltf
from mvrag.views import CAMERAS_FILE, Camera, view_path
from tests.support.scenes import QUICK, RENDERING, TITLE, iou, mark_pixels
from tests.support.splats import read_ply

HEIGHT = 0.75
FORMATS = ("glb", "usdz", "fbx", "obj", "stl")
CAMERAS = [Camera(25, 40, 1.6, 40)]
VALIDATE = """
const bytes = new Uint8Array(require("fs").readFileSync(process.argv[1]));
require("gltf-validator").validateBytes(bytes).then((report) => console.log(JSON.stringify(report.issues)));
"""


@pytest.fixture(scope="module")
def assets(renders, tmp_path_factory):
    folder = tmp_path_factory.mktemp("assets")
    settings = QUICK.changed(height=HEIGHT, formats=FORMATS, lods=2, render_size=32)
    AssetBuilder(settings).build(renders, folder, title=TITLE, file="my 椅子.glb")
    return folder


@pytest.fixture(scope="module")
def seen_by_blender(blender, tmp_path_factory):
    def look(path):
        """The picture, and how Blender had to move and scale the object to frame it."""
        blender.render(path, CAMERAS, folder := tmp_path_factory.mktemp("seen"), RENDERING)
        return read_rgba(view_path(folder, 0)), json.loads((folder / CAMERAS_FILE).read_bytes())

    return look


@pytest.fixture
def tile(assets):
    mesh = trimesh.load_mesh(assets / "my 椅子.lod2.glb", process=False)
    texture = mesh.visual.material.baseColorTexture
    return TexturedMesh(mesh.vertices, mesh.vertex_normals, mesh.faces, mesh.visual.uv, texture)


@pytest.mark.parametrize("suffix", FORMATS)
def test_each_format_reopens_upright_at_its_size_with_its_texture(suffix, assets, marked, seen_by_blender):
    true, _ = seen_by_blender(marked)
    ours, framing = seen_by_blender(assets / f"my 椅子.{suffix}")
    assert framing["centre"] == pytest.approx([0, 0, HEIGHT / 2], abs=1e-4)
    assert iou(ours, true) > 0.8
    for name, pixels in mark_pixels(true).items() if suffix != "stl" else ():
        assert mark_pixels(ours)[name].mean(0) == pytest.approx(pixels.mean(0), abs=4), name


@pytest.mark.parametrize("material", ["matte", "unlit"])
def test_the_glb_passes_the_khronos_validator(material, assets, tile, tmp_path):
    probe = ["node", "-e", "require.resolve('gltf-validator')"]
    if not shutil.which("node") or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("node cannot find the npm package gltf-validator; install it and set NODE_PATH")
    (unlit := tmp_path / "unlit.glb").write_bytes(to_glb(tile, TITLE, "unlit"))
    path = unlit if material == "unlit" else assets / "my 椅子.glb"
    issues = json.loads(subprocess.check_output(["node", "-e", VALIDATE, path]))
    assert issues["numErrors"] == issues["numWarnings"] == 0, issues["messages"]
    assert read_gltf(path).get("extensionsUsed") == (["KHR_materials_unlit"] if material == "unlit" else None)


def test_the_usdz_passes_the_validators_of_openusd_and_is_y_up_in_metres(assets):
    stage = Usd.Stage.Open(str(assets / "my 椅子.usdz"))
    validators = UsdValidation.ValidationRegistry().GetOrLoadAllValidators()
    assert [error.GetErrorAsString() for error in UsdValidation.ValidationContext(validators).Validate(stage)] == []
    assert (UsdGeom.GetStageUpAxis(stage), UsdGeom.GetStageMetersPerUnit(stage)) == ("Y", 1)
    box = UsdGeom.BBoxCache(0, ["default"]).ComputeWorldBound(stage.GetDefaultPrim()).ComputeAlignedRange()
    assert (box.min[1], box.max[1]) == pytest.approx((0, HEIGHT), abs=1e-5)
    assert TITLE in [prim.GetDisplayName() for prim in stage.Traverse()]
    assert all(str(prim.GetPath()).isascii() for prim in stage.Traverse())


def test_the_name_is_on_the_node(assets):
    assert read_gltf(assets / "my 椅子.glb")["nodes"] == [{"name": TITLE, "mesh": 0}]
    assert read_gltf(assets / "my 椅子.lod1.glb")["nodes"][0]["name"] == f"{TITLE}_LOD1"
    assert f"{TITLE}\0\1Model".encode() in (assets / "my 椅子.fbx").read_bytes()
    assert f"\no {TITLE}\n" in (assets / "my 椅子.obj").read_text(encoding="utf-8")


@pytest.mark.parametrize("title", ["world", " ", "../a\nv 9 9 9\\", "3 #1 \ud83d", "😀" * 200])
def test_any_name_leaves_the_mesh_whole(title, tile, blender, tmp_path):
    for suffix in FORMATS:
        write_mesh(tile, tmp_path / f"a.{suffix}", node_name(title), "matte", blender)
    for suffix in ("glb", "obj"):
        assert trimesh.load_mesh(tmp_path / f"a.{suffix}").area == pytest.approx(trimesh.load(tmp_path / "a.stl").area)
    stage = Usd.Stage.Open(str(tmp_path / "a.usdz"))
    assert node_name(title) in [prim.GetDisplayName() for prim in stage.Traverse()]
    assert f"{node_name(title)}\0\1Model".encode() in (tmp_path / "a.fbx").read_bytes()


def test_levels_of_detail_halve_the_faces_and_stand_in_one_place_with_the_splat(assets):
    levels = [trimesh.load_mesh(assets / f"my 椅子{level}.glb") for level in ("", ".lod1", ".lod2")]
    for finer, coarser in pairwise(levels):
        assert 0.4 < len(coarser.faces) / len(finer.faces) <= 0.5
        assert coarser.bounds == pytest.approx(levels[0].bounds, abs=0.05)
    assert all((assets / f"my 椅子.lod2.{suffix}").exists() for suffix in FORMATS)
    splat = read_ply(assets / "my 椅子.splat.ply")
    assert np.ptp(splat.positions, axis=0) == pytest.approx(levels[0].extents, abs=0.06)


def test_the_stl_is_closed(assets):
    assert trimesh.load_mesh(assets / "my 椅子.stl").is_volume
