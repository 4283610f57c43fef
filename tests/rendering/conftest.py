import numpy as np
import pytest
from PIL import Image

from mvrag.rendering.cameras import sample_cameras
from mvrag.rendering.settings import RenderSettings
from mvrag.rendering.worker import BlenderWorker
from mvrag.views import view_path


@pytest.fixture(scope="session")
def blender():
    with BlenderWorker(threads=1) as worker:
        yield worker


@pytest.fixture
def views(blender, tmp_path):
    """Render into tmp_path/out, and return the pictures as [views, size, size, 4]."""

    def render(path, cameras=None, root=None, worker=blender, normalise=True, **changes):
        defaults = {"size": 48, "denoise": False, "azimuth_start": 0, "elevation": 15, "fov": 30, "random_views": 0}
        settings = RenderSettings(**defaults | changes)
        cameras = cameras or sample_cameras(settings, 0)
        out = tmp_path / "out"
        worker.render(path, cameras, out, settings, root, normalise=normalise)
        return np.stack([np.array(Image.open(view_path(out, index))) for index in range(len(cameras))]).astype(int)

    return render


@pytest.fixture
def textured_square():
    """Write folder/square.obj, facing the front, whose library names `texture`."""

    def write(folder, texture="paint.png", colour="red"):
        folder.mkdir(exist_ok=True)
        (folder / "square.obj").write_text(
            "mtllib paint.mtl\nusemtl paint\nv 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nvt .5 .5\nf 1/1 2/1 3/1 4/1\n"
        )
        (folder / "paint.mtl").write_text(f"newmtl paint\nKs 0 0 0\nmap_Kd -s 1 1 1 {texture}\n")
        Image.new("RGB", (8, 8), colour).save(folder / "paint.png")
        return folder / "square.obj"

    return write
