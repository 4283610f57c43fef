import subprocess
import sys

import pytest
import trimesh

from mvrag.common.images import read_rgba
from mvrag.views import read_cameras, view_path


def render(*arguments, cwd):
    command = [sys.executable, "-m", "mvrag", "render", *arguments, "--out", "out"]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True)


def test_a_messy_folder_renders_and_a_bad_file_costs_only_itself(tmp_path):
    for name in "a/chair.glb", "b/Chair.STL", ".hidden.glb", "b/old.off":
        (path := tmp_path / "models" / name).parent.mkdir(parents=True, exist_ok=True)
        trimesh.creation.box().export(path, file_type=name[-3:].lower())
    for name in "a/half.glb", "a/._chair.glb", "Thumbs.db":
        (tmp_path / "models" / name).write_bytes((tmp_path / "models/a/chair.glb").read_bytes()[:300])

    done = render("models", "models/.hidden.glb", "--size", "24", "--set", "compute.workers=1", cwd=tmp_path)

    assert done.returncode == 1
    assert sorted(done.stdout.split()) == ["out/.hidden", "out/Chair-2", "out/chair"]
    assert f"out/Chair-2 shows {tmp_path / 'models/b/Chair.STL'}" in done.stderr
    assert "half.glb cannot be read (truncated" in done.stderr and "Rendered 3 of 4" in done.stderr
    assert "Skipped b/old.off. Export it from MeshLab" in done.stderr
    assert len(list((tmp_path / "out").iterdir())) == 3
    cameras, front = read_cameras(tmp_path / "out/chair")
    assert [camera.azimuth - front for camera in cameras[:4]] == [0, 90, 180, 270]
    assert {read_rgba(view_path(tmp_path / "out/chair", view)).size for view in range(len(cameras))} == {(24, 24)}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["gone.glb"], "gone.glb does not exist"), (["."], "no 3D files"), ([".", "--size", "2"], "render.size")],
)
def test_a_mistake_gets_one_line(arguments, cause, tmp_path):
    (tmp_path / "notes.txt").touch()
    done = render(*arguments, cwd=tmp_path)
    assert done.returncode == 1 and cause in done.stderr and done.stderr.count("\n") == 1
