from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from mvrag.reconstruction import splatting
from mvrag.reconstruction.gaussians import write_ply
from mvrag.reconstruction.splatting import render
from mvrag.views import Camera
from tests.support.scenes import dots, random_gaussians
from tests.support.splats import read_ply

ABOVE = Camera(elevation=30, azimuth=0, distance=2, fov=90)


@pytest.mark.parametrize(
    ("point", "depth", "up"),
    [((0.5, 0, 0), 2, 0), ((0, 0, 0.5), 1.75, 0.433), ((0, -0.5, 0), 1.567, -0.25), ((-0.4, 0.5, 0), 2.433, 0.25)],
)
def test_a_gaussian_appears_at_its_pixel_for_a_camera_above(point, depth, up):
    [picture] = render(dots([point], [(1, 0.5, 0)], scale=0.04), [ABOVE], 100)
    alpha = picture[..., 3]
    row, column = ((np.indices(alpha.shape) + 0.5) * alpha).sum((1, 2)) / alpha.sum()
    assert (column, row) == pytest.approx((50 + 50 * point[0] / depth, 50 - 50 * up / depth), abs=0.03)
    assert picture[int(row), int(column), [0, 1, 2, 4]] == pytest.approx([1, 0.5, 0, depth], abs=1e-3)


def draw_one_by_one(gaussians, camera, size):
    """The definition, with the projection's Jacobian taken numerically."""
    pixels = np.indices((size, size)).T + 0.5
    colour, transmittance = np.zeros((size, size, 3)), np.ones((size, size))
    for index in np.argsort(-gaussians.positions @ camera.camera_to_world[:3, 2]):
        position = gaussians.positions[index : index + 1]
        axes = gaussians.orientations[index].apply(np.diag(gaussians.scales[index]))
        spread = (camera.project(position + 1e-6 * axes, size) - camera.project(position, size)) / 1e-6
        offsets = pixels - camera.project(position, size)
        squared = np.einsum("yxi,ij,yxj->yx", offsets, np.linalg.inv(spread.T @ spread + 0.3 * np.eye(2)), offsets)
        alpha = np.minimum(0.99, gaussians.opacities[index] * np.exp(-squared / 2))
        alpha[alpha < 1 / 255] = 0
        colour += (transmittance * alpha)[..., None] * gaussians.colours[index]
        transmittance *= 1 - alpha
    return colour, 1 - transmittance


@pytest.mark.parametrize("seed", range(3))
def test_rendering_equals_blending_one_gaussian_at_a_time(seed):
    gaussians, camera = random_gaussians(150, seed), Camera(25 * seed - 20, 70 * seed, 2.5, 40)
    [picture] = render(gaussians, [camera], 40)
    colour, alpha = draw_one_by_one(gaussians, camera, 40)
    np.testing.assert_allclose(picture[..., 3], alpha, atol=1e-3)
    np.testing.assert_allclose(picture[..., :3] * picture[..., 3:4], colour, atol=1e-3)


@pytest.mark.parametrize("point", [(0, -5, 3), (40, 0, 0)])
def test_a_gaussian_behind_the_camera_or_outside_the_frame_draws_nothing(point):
    assert not render(dots([point], [(1, 1, 1)]), [ABOVE], 16).any()


def test_gsplat_draws_the_same_picture():
    if not splatting.gsplat_kernel():
        pytest.skip("gsplat needs a CUDA GPU")
    scene = random_gaussians(300, 0), [ABOVE], 64
    assert abs(render(*scene) - render(*scene, splatting.draw_on_cpu))[..., :4].mean() < 2e-3


def test_moving_the_gaussians_equals_moving_the_camera():
    gaussians = random_gaussians(50, 1)
    moved = gaussians.moved(Rotation.from_euler("z", 40, degrees=True), np.zeros(3), 2)
    expected = render(gaussians, [ABOVE], 32)[..., 3]
    np.testing.assert_allclose(render(moved, [Camera(30, 40, 4, 90)], 32)[..., 3], expected, atol=1e-4)


def test_the_ply_round_trips(tmp_path):
    gaussians = random_gaussians(100, 2)
    write_ply(gaussians, tmp_path / "splat.ply")
    for name, values in vars(read_ply(tmp_path / "splat.ply")).items():
        np.testing.assert_allclose(values, getattr(gaussians, name), atol=1e-6)


def test_the_ply_has_the_standard_layout_with_y_down_and_drops_what_is_invisible(tmp_path):
    gaussians = dots([(1, 2, 3)] * 3, [(1, 0.5, 0)] * 3, scale=np.e**-2)
    write_ply(replace(gaussians, opacities=np.array([0.5, 0.004, 1])), tmp_path / "splat.ply")
    header, body = (tmp_path / "splat.ply").read_bytes().split(b"end_header\n")
    names = b" ".join(line.split()[2] for line in header.splitlines()[3:])
    assert names == b"x y z f_dc_0 f_dc_1 f_dc_2 opacity scale_0 scale_1 scale_2 rot_0 rot_1 rot_2 rot_3"
    half, solid = np.frombuffer(body, "<f4").reshape(2, 14)
    assert half == pytest.approx([-1, -2, 3, 1.772454, 0, -1.772454, 0, -2, -2, -2, 0, 0, 0, 1], abs=1e-6)
    assert np.isfinite(solid).all()
