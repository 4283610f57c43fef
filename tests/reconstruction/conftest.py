import numpy as np
import pytest
import trimesh

from mvrag.reconstruction.builder import AssetBuilder
from mvrag.views import Camera
from tests.support.scenes import MARKS, QUICK, RENDERING, TITLE


@pytest.fixture(scope="session")
def marked(tmp_path_factory):
    """An off-centre GLB with no symmetry: a yellow body, and a block of its own colour on each positive axis."""
    boxes = []
    for centre, sides, colour in [((0, 0, 0), (0.5, 0.4, 0.3), (230, 200, 30)), *MARKS.values()]:
        box = trimesh.creation.box(sides).apply_translation(np.add(centre, (-0.03, -0.08, -0.05)))
        box.unmerge_vertices()
        box.visual = trimesh.visual.TextureVisuals(
            material=trimesh.visual.material.PBRMaterial(baseColorFactor=[*colour, 255], metallicFactor=0.0)
        )
        boxes.append(box)
    path = tmp_path_factory.mktemp("marked") / "marked.glb"
    trimesh.Scene(boxes).export(path)
    return path


@pytest.fixture(scope="session")
def renders(blender, marked):
    """Four views that start at the back, as a view folder."""
    folder = marked.parent / "renders"
    cameras = [Camera(15, azimuth, 1.6, 40) for azimuth in (180, 270, 0, 90)]
    blender.render(marked, cameras, folder, RENDERING, normalise=False)
    return folder


@pytest.fixture(scope="session")
def result(renders):
    """The output folder and the facts of one reconstruction."""
    folder = renders.parent / "result"
    return folder, AssetBuilder(QUICK).build(renders, folder, title=TITLE)
