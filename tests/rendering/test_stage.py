import json

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError
from scipy.spatial import ConvexHull

from mvrag.config import RenderSettings
from mvrag.config.rendering import OBJECT_RADIUS
from mvrag.rendering.stage import sample_cameras
from mvrag.views import Camera, read_cameras

# By outward normal, in glTF's axes.
FACES = {
    (0, 0, 1): (1, 0, 0),
    (1, 0, 0): (0, 1, 0),
    (0, 0, -1): (0, 0, 1),
    (-1, 0, 0): (1, 1, 0),
    (0, 1, 0): (0, 1, 1),
    (0, -1, 0): (1, 0, 1),
}
OFFSET = np.array([30, -7, 12])


@pytest.fixture
def cube(tmp_path):
    """Six face colours, and a white nose at the upper right of the front."""
    body = trimesh.creation.box((2, 2, 2))
    body.unmerge_vertices()
    colours = [FACES[tuple(normal)] for normal in body.face_normals.round()]
    body.visual.vertex_colors = 255 * np.repeat(colours, 3, axis=0).astype(np.uint8)
    nose = trimesh.creation.box((0.5, 0.5, 0.01)).apply_translation((0.5, 0.5, 1))
    nose.visual.vertex_colors = [255, 255, 255]
    (body + nose).apply_translation(OFFSET).export(tmp_path / "cube.glb")
    return tmp_path / "cube.glb"


def to_world(points):
    return np.asarray(points)[:, [0, 2, 1]] * [1, -1, 1]


def hue(pixel):
    return tuple(int(channel > 128) for channel in pixel[:3])


def test_each_camera_sees_its_own_face_unmirrored(cube, rendered):
    angles = [(0, 0), (0, 90), (0, 180), (0, 270), (80, 0), (-80, 0)]
    pictures = rendered(cube, [Camera(elevation, azimuth, 2, 30) for elevation, azimuth in angles])
    assert [hue(picture[24, 24]) for picture in pictures] == list(FACES.values())
    quadrants = [hue(pictures[0][y, x]) for y in (16, 32) for x in (16, 32)]
    assert quadrants == [(1, 0, 0), (1, 1, 1), (1, 0, 0), (1, 0, 0)]


def test_stored_cameras_project_the_corners_within_a_pixel(cube, rendered, tmp_path):
    size = 128
    pictures = rendered(cube, sample_cameras(RenderSettings(), seed=3), size=size, denoise=True)
    stored = json.loads((tmp_path / "out/cameras.json").read_text())
    corners = (to_world(trimesh.creation.box((2, 2, 2)).vertices + OFFSET) - stored["centre"]) * stored["scale"]
    centres = np.stack(np.meshgrid(np.arange(size), np.arange(size)), axis=-1) + 0.5
    for camera, picture in zip(read_cameras(tmp_path / "out")[0], pictures, strict=True):
        outline = ConvexHull(camera.project(corners, size))
        outside_by = (centres @ outline.equations[:, :2].T + outline.equations[:, 2]).max(axis=-1)
        assert (picture[outside_by < -0.75, 3] == 255).all()
        assert (picture[outside_by > 0.75, 3] == 0).all()
        for corner in outline.points[outline.vertices]:
            assert np.linalg.norm(centres[picture[..., 3] > 0] - corner, axis=1).min() < 1


def test_smoothing_brings_a_slanted_outline_nearer_to_the_truth(cube, rendered):
    def alpha(**changes):
        return rendered(cube, [Camera(25, 20, 2, 30)], size=96, **changes)[..., 3]

    truth = alpha(samples=64)
    assert np.square(alpha(samples=4, denoise=True) - truth).sum() < 0.7 * np.square(alpha(samples=4) - truth).sum()


def test_an_object_can_stay_where_it_is(rendered, tmp_path):
    trimesh.creation.icosphere(2, 0.1).apply_translation((0.3, 0.2, 0)).export(tmp_path / "ball.glb")
    camera = Camera(0, 0, 2, 30)
    (picture,) = rendered(tmp_path / "ball.glb", [camera], normalise=False)
    seen = np.argwhere(picture[..., 3] > 127).mean(axis=0)[::-1] + 0.5
    assert seen == pytest.approx(camera.project(to_world([[0.3, 0.2, 0]]), 48)[0], abs=0.5)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.integers(0, 2**60))
def test_default_cameras_follow_the_paper_and_crop_nothing(seed):
    cameras = sample_cameras(RenderSettings(), seed)
    assert cameras == sample_cameras(RenderSettings(), seed)
    assert len(cameras) in (6, 7)
    assert len({(camera.elevation, camera.distance, camera.fov) for camera in cameras[:4]}) == 1
    assert -5 <= cameras[0].elevation <= 30
    assert np.diff([camera.azimuth for camera in cameras[:4]]) % 360 == pytest.approx([90] * 3)
    sphere = trimesh.creation.icosphere(3, OBJECT_RADIUS).vertices
    for camera in cameras:
        assert 0.88 < np.abs(camera.project(sphere, 2) - 1).max() <= 1


def test_only_picture_settings_change_the_cache_key():
    key = RenderSettings().cache_key()
    assert RenderSettings(timeout=1, max_faces=1, max_file_megabytes=1, max_texture_pixels=1).cache_key() == key
    assert RenderSettings(samples=9).cache_key() != key
    assert RenderSettings(fov=30).cache_key() == RenderSettings(fov=(30.0, 30.0)).cache_key() != key


def test_one_number_fixes_a_range_also_as_text(configure):
    assert configure(**{"render.random_views": "0", "render.fov": "30"}).render.fov == (30, 30)


@pytest.mark.parametrize("bad", [{"elevation": (30, -5)}, {"fov": 0}, {"random_views": -1}, {"fill": (0, 1)}])
def test_impossible_ranges_are_refused(bad):
    with pytest.raises(ValidationError, match=next(iter(bad))):
        RenderSettings(**bad)
