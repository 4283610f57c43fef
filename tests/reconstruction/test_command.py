import logging
import subprocess
import sys

import pytest
import trimesh
from typer.testing import CliRunner

from mvrag.cli import app
from mvrag.common import MVRAGError
from tests.support.scenes import QUICK

SETTINGS = QUICK.model_dump(exclude_unset=True) | {"render_size": 32}


def reconstruct(views, out, **changes):
    settings = [f"--set=reconstruction.{name}={value}" for name, value in (SETTINGS | changes).items()]
    return CliRunner().invoke(app, ["reconstruct", str(views), "--out", str(out), *settings], catch_exceptions=False)


def test_every_output_lies_beside_the_glb_and_the_method_is_named(renders, tmp_path, caplog):
    caplog.set_level(logging.INFO, "mvrag")
    out = tmp_path / "new" / "toy.v2.GLB"
    names = ["GLB", "cutouts", "novel", "splat.ply", "turntable.webp", "viewer.html"]
    assert reconstruct(renders, out).stdout.splitlines() == [str(out.with_name(f"toy.v2.{name}")) for name in names]
    assert len(list(out.parent.iterdir())) == len(names)
    assert f"Reconstructed by fit: {len(trimesh.load_mesh(out).faces)} faces" in caplog.text


def test_the_fit_loads_no_torch(renders, tmp_path):
    code = "import sys; from mvrag.cli import app; app(standalone_mode=False); print(*sys.modules)"
    settings = [f"--set=reconstruction.{name}={value}" for name, value in SETTINGS.items()]
    command = [sys.executable, "-c", code, "reconstruct", renders, "--out", tmp_path / "toy.glb", *settings]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert "numba" in loaded and "torch" not in loaded


def test_mistakes_are_named(renders, tmp_path):
    for views, out, cause in [
        (renders, "toy.blend", "must name a .glb, .usdz"),
        (tmp_path / "gone", "toy.glb", "gone does not exist"),
        (renders.parent, "toy.glb", "one of the folders in it"),
    ]:
        with pytest.raises(MVRAGError, match=cause):
            reconstruct(views, tmp_path / out)
    assert not list(tmp_path.iterdir())


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_only_its_own_unchanged_files_are_replaced(renders, tmp_path):
    out, texture = tmp_path / "my toy.obj", tmp_path / "my_toy.png"

    def is_refused_for(path):
        before = contents(tmp_path)
        with pytest.raises(MVRAGError, match=f"{path.name} is in the way"):
            reconstruct(renders, out)
        assert contents(tmp_path) == before

    texture.write_text("a photo")
    is_refused_for(texture)
    texture.unlink()
    reconstruct(renders, out)
    reconstruct(renders, out, height=2)
    assert trimesh.load_mesh(out).extents[1] == pytest.approx(2) and not list(tmp_path.glob("*.glb"))
    out.write_text(out.read_text() + "# edited")
    is_refused_for(out)
