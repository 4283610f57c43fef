from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

from mvrag.reconstruction.painting import Painter
from mvrag.reconstruction.pictures import View, ray_directions
from mvrag.reconstruction.raster import depth_map
from mvrag.reconstruction.volume import Grid
from mvrag.views import Camera
from tests.support.scenes import dots

RADIUS = 0.4
RING = [Camera(0, azimuth, 3, 20) for azimuth in (0, 90, 180, 270)]
# From the first camera's side, anticlockwise.
EQUATOR = Rotation.from_euler("z", np.arange(360)[:, None], degrees=True).apply([0, -1, 0])


def ball(radius=RADIUS):
    grid = Grid.spanning(np.full(3, -radius), np.full(3, radius), 48)
    return grid.surface(grid.sample(lambda points: radius - np.linalg.norm(points, axis=1)))


def view_of_ball(camera, colour_of, size=128):
    """Traced exactly. `colour_of` takes normals."""
    origin = camera.camera_to_world[:3, 3]
    rays = ray_directions(camera, (np.indices((size, size)).T + 0.5) / size)
    rays /= np.linalg.norm(rays, axis=-1, keepdims=True)
    along = -rays @ origin
    chord = RADIUS**2 - origin @ origin + along**2
    points = origin + (along - np.sqrt(chord.clip(min=0)))[..., None] * rays
    return View(np.dstack([colour_of(points / RADIUS), chord > 0]).astype(np.float32), camera)


def plain(colour):
    return lambda normals: np.broadcast_to(colour, normals.shape)


def test_the_depth_of_a_slanted_triangle_is_that_of_its_plane():
    corners, camera = np.array([[-1.0, -1, -1], [1, 1, -1], [0, 0, 1]]), Camera(0, 0, 3, 60)
    depth = depth_map(corners, np.array([[0, 1, 2]]), camera, 32)
    hit = np.isfinite(depth)
    points = [0, -3, 0] + depth[hit, None] * ray_directions(camera, (np.argwhere(hit)[:, ::-1] + 0.5) / 32)
    assert points[:, 0] == pytest.approx(points[:, 1])
    (ax, ay), (bx, by) = np.diff(camera.project(corners, 32), axis=0)
    assert hit.sum() == pytest.approx(abs(ax * by - ay * bx) / 2, rel=0.05)


@pytest.mark.parametrize("radius", [RADIUS, 1.1 * RADIUS])
def test_an_eye_between_two_views_is_painted_once_even_on_a_swollen_head(radius):
    def with_eye(normals):
        return np.where((normals @ EQUATOR[45] > np.cos(np.radians(5)))[..., None], 0, [0.9, 0.8, 0.1])

    paint = Painter(ball(radius), [view_of_ball(camera, with_eye) for camera in RING])
    red = paint(radius * EQUATOR, EQUATOR)[:, 0]
    assert ndimage.label(red < 0.7)[1] == 1
    assert red[45] < 0.15 and 8 <= (red < 0.7).sum() <= 13


def test_views_that_differ_in_brightness_meet_without_a_seam():
    views = [view_of_ball(camera, plain(grey)) for camera, grey in zip(RING, (0.4, 0.6, 0.4, 0.6), strict=True)]
    greys = Painter(ball(), views)(RADIUS * EQUATOR, EQUATOR)[:, 0]
    assert abs(np.diff(greys)).max() < 1.5 / 255
    assert greys[[0, 90]] == pytest.approx([0.4, 0.6], abs=0.03)


def test_the_underside_comes_from_a_further_view_or_the_gaussians_or_its_surroundings():
    views = [view_of_ball(camera, plain([1, 0, 0])) for camera in RING]
    below = view_of_ball(replace(RING[0], elevation=-70), plain([0, 1, 0]))
    blue = dots(RADIUS * EQUATOR, [(0, 0, 1)] * 360)
    down, front = np.array([0, 0, -1.0]), EQUATOR[0]
    for arguments, expected in [([views], 0), ([[*views, below]], 1), ([views, blue], 2)]:
        colours = Painter(ball(), *arguments)(RADIUS * np.array([down, front]), np.array([down, front]))
        assert colours == pytest.approx(np.eye(3)[[expected, 0]], abs=0.1)
