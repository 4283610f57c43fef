from dataclasses import replace

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from mvrag.reconstruction.fit import fit_surface
from mvrag.reconstruction.fusion import gaussians_of, surface_of
from mvrag.reconstruction.mesh import textured_mesh
from mvrag.reconstruction.outlines import aligned
from mvrag.reconstruction.painting import Painter
from mvrag.reconstruction.pictures import View
from mvrag.reconstruction.splatting import render
from mvrag.reconstruction.volume import Grid
from mvrag.views import Camera
from tests.support.scenes import traced

ASKEW = Rotation.from_euler("z", 35, degrees=True).as_matrix()


def box(*halves, turn=None):
    return lambda points: (abs(points if turn is None else points @ turn) < halves).all(-1)


def barrel(points):
    return (np.linalg.norm(points[..., :2], axis=-1) < 0.3) & (abs(points[..., 2]) < 0.3)


def mesh_of(surface):
    return trimesh.Trimesh(surface.points, surface.faces, process=False)


@pytest.mark.parametrize(
    ("solid", "volume", "diagonals"),
    [
        (box(0.3, 0.3, 0.3), 0.216, [0.424, 0.424]),
        (barrel, 0.17, [0.3, 0.3]),
        (box(0.4, 0.15, 0.2, turn=ASKEW), 0.096, [0.42, 0.217]),
    ],
    ids=["crate", "barrel", "askew"],
)
def test_shapes_with_rectangular_outlines_are_told_apart(solid, volume, diagonals):
    mesh = mesh_of(fit_surface(traced(solid), 48)[0])
    assert mesh.is_watertight
    assert mesh.volume == pytest.approx(volume, rel=0.2)
    assert (mesh.vertices[:, :2] @ [[1, 1], [1, -1]]).max(0) / 2**0.5 == pytest.approx(diagonals, abs=0.04)


@pytest.mark.parametrize("elevation", [-20, 0, 45])
def test_a_thin_sheet_survives(elevation):
    surface, _ = fit_surface(traced(box(0.35, 0.012, 0.35), elevation), 24)
    assert np.ptp(surface.points, axis=0)[[0, 2]] == pytest.approx([0.7, 0.7], abs=0.12)


def test_an_object_that_touches_the_frame_ends_there():
    views = traced(lambda points: (np.linalg.norm(points[..., :2], axis=-1) < 0.55) & (abs(points[..., 2]) < 0.1))
    assert abs(fit_surface(views, 32)[0].points[:, :2]).max() < 0.58


def test_views_that_agree_are_left_alone_and_shifted_ones_are_brought_back():
    views = traced(box(0.3, 0.2, 0.1))
    assert [view.camera for view in aligned(views)] == [view.camera for view in views]
    views[1] = replace(views[1], picture=np.roll(views[1].picture, 4, axis=0))
    assert mesh_of(fit_surface(views, 40)[0]).volume == pytest.approx(0.048, rel=0.2)
    rises = [view.target[2] for view in aligned(views)]
    assert rises[1] - rises[0] == pytest.approx(4 / 64 * 1.1, abs=0.025)


def test_a_hidden_part_does_not_take_the_colour_of_what_hides_it():
    def two_balls(points):
        return 0.15 - np.minimum(*(np.linalg.norm(points - [0, y, 0], axis=-1) for y in (-0.3, 0.3)))

    grid = Grid.spanning(np.full(3, -0.5), np.full(3, 0.5), 48)
    paint = Painter(grid.surface(grid.sample(two_balls)), traced(lambda points: two_balls(points) > 0, elevation=0))
    # The far ball's side that faces the near one: its green is that of y = 0.15, not of y = −0.45.
    [(_, green, _)] = paint(np.array([[0, 0.15, 0]]), np.array([[0, -1.0, 0]]))
    hidden_by = 0.5 + 0.5 * np.sin(9 * -0.45)
    assert green > 0.95 > hidden_by


def test_gaussians_become_a_textured_mesh_of_their_shape_and_colours():
    grid = Grid.spanning(np.full(3, -0.3), np.full(3, 0.3), 20)
    ball = grid.surface(grid.sample(lambda points: 0.3 - np.linalg.norm(points, axis=1)))
    centre = np.array([0.1, 0, -0.1])
    gaussians = gaussians_of(ball, 0.5 + 1.5 * ball.points).moved(Rotation.identity(), centre)
    surface = surface_of(gaussians, Camera(15, 0, 1.6, 40), 32)
    camera = Camera(15, 0, 1.6, 40)
    front = View(render(gaussians, [camera], 96)[0, ..., :4], camera)
    mesh = textured_mesh(surface, Painter(surface, [front], gaussians), faces=500, texture_size=128)
    assert 400 < len(mesh.faces) <= 500
    assert np.linalg.norm(mesh.vertices - centre, axis=1) == pytest.approx(0.285, abs=0.03)
    colours = trimesh.visual.uv_to_color(mesh.uv, mesh.texture)[:, :3] / 255
    assert abs(colours - (0.5 + 1.5 * (mesh.vertices - centre))).mean() < 0.025
