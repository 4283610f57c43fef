import pytest
from PIL import Image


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
