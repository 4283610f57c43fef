"""Where a file's object lies, and which way up."""

import json
import subprocess

import numpy as np
import pytest
import trimesh

from mvrag.common import Rejected
from mvrag.rendering.environment import worker_python
from mvrag.rendering.stage import render_objects
from mvrag.store import Item
from mvrag.views import Camera, four_views
from tests.support.shapes import toy, write_glb

CAMERAS = [Camera(10, 0, 2, 30), Camera(10, 90, 2, 30)]
ON_A_MAP = np.array([500_000.3, 300.1, 5_400_000.7])
AXES = {sign + name: np.eye(3)[index] * int(f"{sign}1") for index, name in enumerate("xyz") for sign in ("", "-")}
COLLADA = """<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
<asset><up_axis>{up}_UP</up_axis></asset><library_geometries><geometry id="g"><mesh>
<source id="p"><float_array id="a" count="{values}">{points}</float_array><technique_common>
<accessor source="#a" count="{count}" stride="3"><param name="X" type="float"/><param name="Y" type="float"/>
<param name="Z" type="float"/></accessor></technique_common></source>
<vertices id="v"><input semantic="POSITION" source="#p"/></vertices>
<triangles count="{faces}"><input semantic="VERTEX" source="#v" offset="0"/><p>{corners}</p></triangles>
</mesh></geometry></library_geometries>
<library_visual_scenes><visual_scene id="s"><node id="n"><instance_geometry url="#g"/></node></visual_scene>
</library_visual_scenes><scene><instance_visual_scene url="#s"/></scene></COLLADA>"""
FBX = """; FBX 7.4.0 project file
FBXHeaderExtension: {{
  FBXVersion: 7400
}}
GlobalSettings: {{
  Properties70: {{
    P: "UpAxis", "int", "Integer", "",1
    P: "FrontAxis", "int", "Integer", "",2
    P: "CoordAxis", "int", "Integer", "",0
  }}
}}
Objects: {{
  Geometry: 1, "Geometry::g", "Mesh" {{
    Vertices: *{values} {{
      a: {points}
    }}
    PolygonVertexIndex: *{count} {{
      a: {corners}
    }}
  }}
  Model: 2, "Model::m", "Mesh" {{
  }}
}}
Connections: {{
  C: "OO",2,0
  C: "OO",1,2
}}
"""
PLY = """ply\nformat {} 1.0\nelement vertex {}\nproperty {kind} x\nproperty {kind} y\nproperty {kind} z
element face {}\nproperty list int int vertex_indices\nend_header\n"""
# Blender's exporter has only 32 bits to give, so the offset is added to what it wrote.
BINARY_FBX = """
import sys, bpy, numpy
from io_scene_fbx import fbx_utils, export_fbx_bin
write, offset = export_fbx_bin.elem_data_single_float64_array, numpy.array(sys.argv[2:], float)
def moved(parent, name, values):
    return write(parent, name, (values.reshape(-1, 3) + offset).ravel() if name == b"Vertices" else values)
export_fbx_bin.elem_data_single_float64_array = moved
bpy.data.batch_remove(bpy.data.objects)
bpy.ops.mesh.primitive_ico_sphere_add(radius=0.5)
bpy.ops.export_scene.fbx(filepath=sys.argv[1])
"""


def figure():
    """With no symmetry: Y up, a nose at +Z and an arm at +X."""
    boxes = [((0.4, 1, 0.3), (0, 0, 0)), ((0.1, 0.1, 0.4), (0, 0.4, 0.3)), ((0.5, 0.1, 0.1), (0.4, 0.1, 0))]
    return trimesh.util.concatenate([trimesh.creation.box(size).apply_translation(at) for size, at in boxes])


def write(folder, kind, mesh):
    path, points, faces = folder / f"model.{kind.split()[0]}", mesh.vertices, mesh.faces
    counted = np.c_[np.full(len(faces), 3), faces]

    def text(values, separator=" "):
        return separator.join(map(str, values.ravel().tolist()))

    match kind.split():
        case ["dae", up]:
            counts = {"values": points.size, "count": len(points), "faces": len(faces)}
            path.write_text(COLLADA.format(up=up, points=text(points), corners=text(faces), **counts))
        case ["fbx"]:
            corners = text(faces ^ [0, 0, -1], ",")
            path.write_text(FBX.format(values=points.size, points=text(points, ","), count=faces.size, corners=corners))
        case ["ply", "text"]:
            rows = "".join(f"{text(row)}\n" for row in [*points, *counted])
            path.write_text(PLY.format("ascii", len(points), len(faces), kind="float") + rows)
        case ["ply", "doubles"]:
            header = PLY.format("binary_little_endian", len(points), len(faces), kind="double").encode()
            path.write_bytes(header + points.astype("<f8").tobytes() + counted.astype("<i4").tobytes())
        case ["stl", "text"]:
            mesh.export(path, file_type="stl_ascii")
        case _:
            mesh.export(path)
    return path


def difference(pictures, others):
    return np.abs(np.asarray(pictures, int) - others).mean()


@pytest.mark.parametrize("kind", ["obj", "ply text", "ply doubles", "stl text", "dae Z", "fbx"])
def test_map_coordinates_keep_the_shape(rendered, tmp_path, kind):
    near = rendered(write(tmp_path, kind, figure()), CAMERAS)
    assert difference(rendered(write(tmp_path, kind, figure().apply_translation(ON_A_MAP)), CAMERAS), near) < 0.5
    if kind == "obj":
        centre = json.loads((tmp_path / "out/cameras.json").read_bytes())["centre"]
        assert centre == pytest.approx(ON_A_MAP[[0, 2, 1]] * [1, -1, 1], abs=1)


def test_map_coordinates_in_a_binary_fbx(rendered, tmp_path):
    subprocess.run([worker_python(), "-c", BINARY_FBX, tmp_path / "ball.fbx", *map(str, ON_A_MAP)], check=True)
    ball = write(tmp_path, "obj", trimesh.creation.icosphere(1))
    assert difference(rendered(tmp_path / "ball.fbx", CAMERAS)[..., 3], rendered(ball, CAMERAS)[..., 3]) < 6


@pytest.mark.parametrize("far", ["parent", "each"])
def test_map_coordinates_in_the_nodes_of_a_gltf(rendered, tmp_path, far):
    def place(tree, parent, each):
        nodes = [{"mesh": mesh, "translation": (each + np.array([0.2 * mesh, 0, 0])).tolist()} for mesh in (0, 1)]
        tree["nodes"] = [*nodes, {"children": [0, 1], "translation": list(parent)}]
        tree["scenes"] = [{"nodes": [2]}]

    offsets = (ON_A_MAP[::-1], np.zeros(3))[:: 1 if far == "parent" else -1]
    near = rendered(write_glb(tmp_path / "near.glb", toy(), lambda tree: place(tree, *np.zeros((2, 3)))), CAMERAS)
    moved = rendered(write_glb(tmp_path / "far.glb", toy(), lambda tree: place(tree, *offsets)), CAMERAS)
    assert difference(moved, near) < 0.5


@pytest.mark.parametrize("kind", ["glb", "stl"])
def test_a_shape_that_its_file_has_rounded_away_is_refused(rendered, tmp_path, kind):
    with pytest.raises(Rejected, match="so far from the origin"):
        rendered(write(tmp_path, kind, figure().apply_translation(ON_A_MAP)))


def turned(up, front):
    turn = np.eye(4)
    turn[:3, :3] = np.stack([np.cross(AXES[up], AXES[front]), AXES[up], AXES[front]], axis=1)
    return figure().apply_transform(turn)


@pytest.mark.parametrize("kind", ["obj", "ply", "stl", "glb", "dae X", "dae Z", "fbx"])
def test_up_and_front_name_the_axes_of_the_file(rendered, tmp_path, kind):
    upright = rendered(write(tmp_path, "obj", figure()), CAMERAS)[..., 3]
    for up, front in ("z", "x"), ("-x", "-y"):
        pictures = rendered(write(tmp_path, kind, turned(up, front)), CAMERAS, up=up, front=front)
        assert difference(pictures[..., 3], upright) < 0.5


@pytest.mark.parametrize("kind", ["obj", "stl"])
def test_up_alone_takes_the_usual_front(rendered, tmp_path, kind):
    upright = rendered(write(tmp_path, "obj", figure()), CAMERAS)
    for up, front in ("z", "-y"), ("y", "z"):
        assert difference(rendered(write(tmp_path, kind, turned(up, front)), CAMERAS, up=up), upright) < 0.5


def test_a_table_comes_before_the_settings_and_a_bad_row_costs_only_itself(store, configure, tmp_path):
    rows = {
        "by the settings": (turned("z", "-y"), {}),
        "by its row": (turned("-x", "z"), {"up": "−X", "front": "+Z"}),
        "misspelt": (figure(), {"up": "top"}),
        "impossible": (figure(), {"front": "-z"}),
    }
    objects = []
    for name, (mesh, axes) in rows.items():
        (folder := tmp_path / name).mkdir()
        facts = {"file": str(write(folder, "obj", mesh)), "root": str(folder), "caption": name, **axes}
        objects.append(Item(name, "the same content", "computed", facts))
    fixed = {"up": "Z", "size": 32, "azimuth_start": 0, "elevation": 10, "fov": 30, "fill": 1, "random_views": 0}
    config = configure(**{f"render.{name}": value for name, value in fixed.items()})
    first, second, misspelt, impossible = render_objects(store, config, objects).rows
    assert difference(*(np.array(four_views(store.folder(row))) for row in (first, second))) < 0.5
    assert misspelt.reason == "model.obj has 'top' as its up axis. Write x, y, z, -x, -y or -z."
    assert "cannot have z up and -z in front" in impossible.reason
