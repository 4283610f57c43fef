import numpy as np
import pytest
import trimesh

from mvrag.common import Rejected
from mvrag.reconstruction.shape_scores import glb_triangles, shape_scores
from tests.support.scenes import RENDERING

CRATE = trimesh.creation.box((1, 0.6, 0.4)).triangles


def test_size_place_and_hidden_faces_do_not_count():
    stuffed = np.concatenate([CRATE, 0.8 * CRATE, 0.5 * CRATE])
    scores = shape_scores(7 * CRATE + [3, -2, 1], stuffed)
    assert scores["f_score"] > 0.995 and scores["chamfer"] < 0.006


def test_a_missing_part_costs_its_share_of_the_surface():
    ball = trimesh.creation.icosphere(3, 0.5)
    moon = trimesh.creation.icosphere(3, 0.25).apply_translation((0, 0, 0.2))
    # Half of the truth is missing: precision is 1 and recall 1/2.
    pair = np.concatenate([moon.triangles + np.array([x, y, 0]) for x in (-1, 1) for y in (-1, 1)])
    diagonal = np.concatenate([moon.triangles + np.array([x, x, 0]) for x in (-1, 1)])
    assert shape_scores(diagonal, pair)["f_score"] == pytest.approx(2 / 3, abs=0.02)
    assert shape_scores(ball.triangles, CRATE)["f_score"] < 0.3


def test_an_empty_mesh_is_refused():
    with pytest.raises(Rejected, match="empty"):
        shape_scores(CRATE[:0], CRATE)


def test_the_true_surface_is_what_blender_renders_in_the_axes_of_our_glb(blender, marked, result):
    truth = blender.triangles(marked, RENDERING)
    assert np.linalg.norm(truth, axis=2).max() == pytest.approx(0.5, abs=1e-3)
    assert shape_scores(glb_triangles(marked), truth)["f_score"] > 0.995
    ours = glb_triangles(result[0] / "model.glb")
    assert shape_scores(ours, truth)["chamfer"] < 0.7 * shape_scores(ours * [-1, -1, 1], truth)["chamfer"]
