import numpy as np
import pytest
import trimesh
from scipy import ndimage

from mvrag.reconstruction.mesh import corner_normals
from mvrag.reconstruction.simplifying import simplified, tidied
from mvrag.reconstruction.volume import Grid


def box(points, centre, sides):
    return (np.divide(sides, 2) - abs(points - centre)).min(1)


def table(points):
    legs = [box(points, (x, y, 0), (0.07, 0.07, 0.6)) for x in (-0.4, 0.4) for y in (-0.2, 0.2)]
    return np.max([box(points, (0, 0, 0.3), (1, 0.6, 0.06)), *legs], axis=0)


def test_a_table_needs_few_faces_and_keeps_its_legs():
    grid = Grid.spanning(np.full(3, -0.52), np.full(3, 0.52), 80)
    surface = grid.surface(grid.sample(table))
    dense = trimesh.Trimesh(surface.points, surface.faces, process=False)
    light = simplified(dense, 8000, 0.004)
    assert len(dense.faces) > 8000 and len(light.faces) < 500 and light.is_volume
    assert light.volume == pytest.approx(dense.volume, rel=0.03)
    assert light.bounds == pytest.approx(dense.bounds, abs=0.01)


@pytest.mark.parametrize("size", [0.001, 1000])
@pytest.mark.parametrize("tolerance", [0.002, 0.01])
def test_a_ball_of_any_size_uses_its_tolerance_and_no_more(tolerance, size):
    light = simplified(trimesh.creation.icosphere(4, size / 2), 8000, tolerance)
    errors = abs(np.linalg.norm(trimesh.sample.sample_surface(light, 5000, seed=1)[0], axis=1) / size - 0.5)
    assert tolerance / 2 < np.quantile(errors, 0.99) < 1.2 * tolerance


def test_a_bumpy_solid_gets_no_faces_back_to_back():
    grid = Grid.spanning(np.full(3, -0.5), np.full(3, 0.5), 32)
    bumps = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=grid.shape), 1)
    surface = grid.surface(grid.sample(lambda points: 0.35 - np.linalg.norm(points, axis=1)) + 0.5 * bumps)
    assert simplified(trimesh.Trimesh(surface.points, surface.faces), 400, 0).unique_faces().all()


def test_tidying_closes_pits_and_keeps_a_wire():
    grid = Grid.spanning(np.full(3, -0.5), np.full(3, 0.5), 48)
    ball = grid.sample(lambda points: 0.25 - np.linalg.norm(points, axis=1))
    wire = grid.sample(lambda points: box(points, (0, 0, 0.25), (0.01, 0.01, 0.4)))
    noise = np.random.default_rng(0).normal(0, 0.6 * grid.step, grid.shape) * (abs(ball) < grid.step)
    surface = grid.surface(np.maximum(ball + noise, wire))
    tidy = tidied(surface)
    assert trimesh.Trimesh(surface.points, surface.faces).euler_number != 2 == tidy.euler_number
    assert tidy.bounds == pytest.approx(np.array([[-0.25, -0.25, -0.25], [0.25, 0.25, 0.45]]), abs=0.015)


def test_the_most_faces_beat_the_tolerance():
    for tolerance in (0, 0.0001):
        assert 180 < len(simplified(trimesh.creation.icosphere(4), 200, tolerance).faces) <= 200


def test_a_cube_is_shaded_flat_and_a_ball_round():
    cube, ball = trimesh.creation.box(), trimesh.creation.icosphere(1)
    assert corner_normals(cube) == pytest.approx(cube.face_normals.repeat(3, axis=0))
    assert corner_normals(ball) == pytest.approx(ball.triangles.reshape(-1, 3), abs=0.03)
