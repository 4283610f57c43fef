"""A limit applies before what it limits is read."""

import json
import os
import struct
import subprocess
import sys
import zipfile

import pytest

from mvrag.config import RenderSettings
from mvrag.rendering.model_files import MODEL_SUFFIXES, OverLimit, check_model
from mvrag.sources.objects.folder import folder_objects

# To hash one file of this size would take minutes.
HUGE = 300 * 10**9
CAPPED_SCAN = """
import resource, sys
from pathlib import Path
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
from mvrag.sources.objects.folder import folder_objects
from mvrag.store import Workspace
for item in folder_objects(Workspace.create(Path(sys.argv[1])), Path(sys.argv[2])):
    print(item.id, item.state, item.reason)
"""


def sparse(path, size, beginning=b""):
    path.write_bytes(beginning)
    os.truncate(path, size)
    return path


def test_huge_models_and_side_files_are_not_read_while_a_folder_is_scanned(tmp_path):
    (folder := tmp_path / "objects").mkdir()
    for name in "big.mtl", "big.png", "big.bin", *(f"huge{suffix}" for suffix in MODEL_SUFFIXES):
        sparse(folder / name, HUGE)
    (folder / "library.obj").write_text("mtllib big.mtl")
    (folder / "texture.dae").write_text("<init_from>big.png</init_from>")
    (folder / "buffer.gltf").write_text('{"buffers": [{"uri": "big.bin"}]}')
    os.mkfifo(folder / "pipe.obj")
    (folder / "small.stl").write_text("solid")
    command = [sys.executable, "-c", CAPPED_SCAN, tmp_path / "work", folder]
    rows = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout.splitlines()
    assert sum("rejected" in row and "max_file_megabytes" in row for row in rows) == len(MODEL_SUFFIXES) + 3
    assert [row.split()[0] for row in rows if "computed" in row] == ["small.stl"]


def test_raising_the_limit_lets_a_scanned_model_through(store, tmp_path):
    (folder := tmp_path / "objects").mkdir()
    sparse(folder / "a.stl", 2 * 10**6)
    limits = [RenderSettings(max_file_megabytes=megabytes) for megabytes in (1, 3)]
    assert [folder_objects(store.workspace, folder, one)[0].state for one in limits] == ["rejected", "computed"]


def test_what_a_header_states_is_refused_without_blender(tmp_path):
    strip = {"meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "mode": 5}]}], "accessors": [{"count": 2000}]}
    meshopt = {"bufferViews": [{"extensions": {"EXT_meshopt_compression": {"count": 10**9, "byteStride": 12}}}]}
    for name, gltf in {"strip": strip, "meshopt": meshopt, "zeros": {"accessors": [{"count": 10**9}]}}.items():
        (tmp_path / f"{name}.gltf").write_text(json.dumps(gltf))
    sparse(tmp_path / "binary.stl", 84 + 50 * 2000, struct.pack("<80xI", 2000))
    (tmp_path / "text.stl").write_text("endfacet\n" * 2000)
    (tmp_path / "a.obj").write_text("f 1 2 3\n" * 2000)
    (tmp_path / "a.ply").write_text("ply\nelement face 2000\nend_header\n")
    with zipfile.ZipFile(tmp_path / "a.usdz", "w", zipfile.ZIP_DEFLATED) as package:
        package.writestr("a.usda", bytes(2 * 10**6))
    for model in tmp_path.iterdir():
        with pytest.raises(OverLimit, match=r"raise max_(faces|file_megabytes)"):
            check_model(model, tmp_path, RenderSettings(max_faces=1000, max_file_megabytes=1))


def test_a_textures_size_is_taken_from_its_header(textured_square, rendered, tmp_path):
    (tmp_path / "sky.hdr").write_bytes(b"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y 20000 +X 20000\n")
    (tmp_path / "wall.tga").write_bytes(struct.pack("<2xB9xHHBx", 2, 20000, 20000, 24))
    for name in "sky.hdr", "wall.tga":
        with pytest.raises(OverLimit, match="20000×20000"):
            rendered(textured_square(tmp_path, name))
