from functools import partial

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from mvrag.reconstruction.fit import fit_surface
from mvrag.reconstruction.mirrors import mirrors
from mvrag.reconstruction.outlines import hull, outline_distance
from mvrag.reconstruction.pictures import View, ray_directions
from mvrag.reconstruction.raster import depth_map
from mvrag.reconstruction.refining import refined_prediction
from mvrag.reconstruction.volume import Grid
from mvrag.views import Camera

GRID = Grid.spanning(np.full(3, -0.45), np.full(3, 0.45), 48)
TURN = Rotation.from_euler("z", 35, degrees=True).as_matrix()


def crate(points, halves=(0.35, 0.25, 0.2)):
    return (np.array(halves) - abs(points @ TURN)).min(1)


def tray(points):
    """Its floor lies at a height of 0.1, and no outline shows that."""
    return np.minimum(crate(points), -crate(points - [0, 0, 0.3], (0.29, 0.19, 0.2)))


def table(points):
    top = (np.array([0.38, 0.3, 0.04]) - abs(points - [0, 0, 0.11])).min(1)
    return np.maximum(top, (np.array([0.035, 0.035, 0.15]) - abs(abs(points) - [0.32, 0.24, 0])).min(1))


def seen(solid, azimuths=(0, 90, 180, 270), size=128, plain=False):
    surface, views = GRID.surface(GRID.sample(solid)), []
    for azimuth in azimuths:
        camera = Camera(35, azimuth, 2, 32)
        depth = depth_map(surface.points, surface.faces, camera, size)[..., None]
        rays = ray_directions(camera, (np.indices((size, size)).T + 0.5) / size)
        points = camera.camera_to_world[:3, 3] + depth.clip(max=9) * rays
        colours = 0.5 + 0.4 * np.sin(points @ [[17, 5, -7], [4, -19, 11], [9, 8, 15]])
        if plain:
            grain = np.random.default_rng(azimuth).normal(0, 0.01, points.shape)
            colours = 0.5 + grain + 0.15 * (points[..., 2:] > 0.145)
        views.append(View(np.dstack([colours, np.isfinite(depth)]).astype(np.float32), camera))
    return views


def top_of_middle(surface):
    middle = surface.points[np.linalg.norm(surface.points[:, :2], axis=1) < 0.06, 2]
    return middle[middle > -0.05].mean()


def test_matching_brings_a_crate_that_stands_askew_nearer_the_truth(monkeypatch):
    refined, _ = fit_surface(seen(crate), 48)
    monkeypatch.setattr("mvrag.reconstruction.refining.can_match", lambda views: False)
    guessed, _ = fit_surface(seen(crate), 48)
    assert abs(crate(refined.points)).mean() < 0.8 * abs(crate(guessed.points)).mean()


def test_colours_from_five_sides_carve_what_no_outline_shows():
    surface, _ = fit_surface(seen(tray, (0, 65, 140, 215, 290)), 48)
    assert top_of_middle(surface) == pytest.approx(0.1, abs=0.03)
    assert np.median(abs(tray(surface.points))) < 0.012
    assert trimesh.Trimesh(surface.points, surface.faces).body_count == 1


def test_a_plain_table_is_flat_above_and_below():
    surface, _ = fit_surface(seen(table, plain=True), 64)
    heights = surface.points[(abs(surface.points[:, :2]) < [0.24, 0.16]).all(1), 2]
    for face, level in (heights[heights > 0.11], 0.15), (heights[heights < 0.11], 0.07):
        assert face.mean() == pytest.approx(level, abs=0.015)
        assert face.std() < 0.002
    assert np.mean(abs(table(surface.points)) < 0.02 * 0.76) > 0.9


def test_a_prediction_is_brought_to_the_views_and_loses_its_floater():
    def predicted(points):
        shallow = np.minimum(crate(points), -crate(points - [0, 0, 0.345], (0.29, 0.19, 0.2)))
        return np.maximum(shallow, 0.03 - np.linalg.norm(points - [0, 0, -0.27], axis=1))

    surface = refined_prediction(GRID.surface(GRID.sample(predicted)), seen(tray))
    assert top_of_middle(surface) < 0.13
    assert surface.points[:, 2].min() == pytest.approx(-0.2, abs=0.02)


def test_a_separate_part_that_the_views_show_is_kept():
    views = seen(lambda points: np.maximum(crate(points), 0.06 - np.linalg.norm(points - [0.3, 0.3, 0.35], axis=1)))
    assert np.linalg.norm(fit_surface(views, 48)[0].points - [0.3, 0.3, 0.35], axis=1).min() < 0.07


def test_only_true_mirror_planes_are_found():
    def angles(solid):
        views = seen(solid)
        distances = GRID.sample(partial(hull, [outline_distance(view) for view in views]))
        planes = mirrors(GRID, distances, views, 0.8 / 64)
        return sorted(np.degrees(np.arctan2(plane.normal[1], plane.normal[0])) % 180 for plane in planes)

    assert angles(crate) == pytest.approx([35, 125], abs=1.5)
    assert angles(lambda points: np.maximum(crate(points), crate(points - [0.15, 0.2, 0.25], (0.1, 0.1, 0.15)))) == []
