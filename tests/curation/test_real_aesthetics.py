import numpy as np
import pytest
import trimesh
from PIL import Image

from mvrag.config import AestheticSettings
from mvrag.curation.aesthetics import aesthetic_scores, rate_renders
from mvrag.demo.concepts import concept, write_object
from mvrag.rendering.stage import render_objects
from mvrag.sources.objects.folder import folder_objects
from tests.support.shapes import RED, ball, box, paint, toy, write_glb


@pytest.fixture
def score(rendered):
    def of(model, **changes):
        pictures = rendered(model, **{"size": 64} | changes).astype(np.uint8)
        return aesthetic_scores([Image.fromarray(picture) for picture in pictures])["score"]

    return of


def painted(model, *colours):
    """The model's shape, in horizontal bands of these colours."""
    mesh = trimesh.load_mesh(model).subdivide_to_size(0.1)
    bands = (10 * mesh.vertices[:, 1] / mesh.extents[1] + 100).astype(int) % len(colours)
    path = model.with_name("painted.ply")
    trimesh.Trimesh(mesh.vertices, mesh.faces, vertex_colors=np.uint8(colours)[bands], process=False).export(path)
    return path


@pytest.mark.parametrize("index", [0, 1, 7])
def test_the_same_shape_scores_by_its_paint(index, score, tmp_path):
    write_object(concept("demo", index), model := tmp_path / "object.glb")
    bare, red, zebra = (
        score(painted(model, *colours)) for colours in ([[200] * 3], [[200, 40, 40]], [[10] * 3, [240] * 3])
    )
    assert bare < AestheticSettings().min_score < min(zebra, score(model))
    assert bare < red < min(zebra, score(model))


def test_one_threshold_serves_small_noisy_and_large_denoised_renders(score, tmp_path):
    write_object(concept("demo", 7), model := tmp_path / "object.glb")
    assert score(model, size=128, denoise=True) == pytest.approx(score(model), abs=0.05)


def test_an_empty_or_featureless_render_is_dropped_even_from_your_own_folder(store, configure, tmp_path):
    (folder := tmp_path / "objects").mkdir()
    models = {
        "toy": toy(),
        "untextured": [box((1, 1, 1))],
        "rod": [box((0.02, 1, 0.02), colour=RED)],
        "specks": [*toy(), *(part.apply_translation((60, 0, 0)) for part in toy())],
        "disc": [ball(1, (0, 0, 0, 255), emissiveFactor=(0.4, 0.6, 1))],
        "ground": [paint(trimesh.creation.box((30, 0.01, 30)) + trimesh.creation.box((0.2, 0.2, 0.2)))],
    }
    for name, meshes in models.items():
        write_glb(folder / f"{name}.glb", meshes)
    config = configure(**{"objects.folder": str(folder), "render.size": 64, "render.elevation": 20})
    renders = render_objects(store, config, folder_objects(store.workspace, folder))
    dropped = {row.id: row.reason.partition(":")[0] for row in rate_renders(store, config, renders).dropped}
    featureless = dict.fromkeys(["disc.glb", "ground.glb"], "The render is featureless")
    assert dropped == {"specks.glb": "The render is nearly empty", **featureless}
