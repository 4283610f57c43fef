"""Upright planes about which an object may be symmetric. Each doubles the outlines that bound it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numba
import numpy as np
from scipy import ndimage

from mvrag.reconstruction.outlines import edge_points
from mvrag.reconstruction.pictures import View, depths, ray_directions
from mvrag.reconstruction.volume import Grid, value_at

ANGLES = 60
# A plane counts if its miss is below this, and this share of those of the planes turned a little either way.
MOST_MISS, NOTCH = 0.06, 0.5
MOST_MIRRORS = 8
MOST_RAYS = 640
# A ray that misses by more than this belongs to a part that has no twin, however far it misses.
WORST_MISS = 2.0


@dataclass(frozen=True)
class Mirror:
    normal: np.ndarray
    offset: float
    miss: float
    """By how much, on average, the outlines overreach the hull once it is made symmetric."""

    def reflect(self, points: np.ndarray) -> np.ndarray:
        return points - 2 * (points @ self.normal - self.offset)[:, None] * self.normal


def mirrors(grid: Grid, hull: np.ndarray, views: Sequence[View], unit: float) -> list[Mirror]:
    """`hull` holds the distances into the visual hull on the grid. Misses are measured in lengths of `unit`."""
    rays = np.concatenate([_edge_rays(grid, view, MOST_RAYS // len(views) + 1) for view in views]).astype(np.float32)
    hull, voxels = (hull / unit).astype(np.float32), unit / grid.step
    insides = ndimage.map_coordinates(hull, np.moveaxis(rays, 2, 0), order=1, cval=-99)
    # The deepest points first, since one of them usually settles the matter.
    order = np.argsort(-insides, axis=1)
    rays, insides = np.take_along_axis(rays, order[..., None], 1), np.take_along_axis(insides, order, 1)
    centre = np.argwhere(hull > -0.5).mean(0)

    def best(angle: float, beside: float = 0.0, steps: Sequence[float] = (1.5, 0.4)) -> tuple[float, float, float]:
        normal = np.array([np.cos(angle), np.sin(angle), 0])
        for step in steps:
            tries = beside + step * voxels * np.arange(-3, 4)
            miss, beside = min((_miss(hull, rays, insides, normal, centre @ normal + one), one) for one in tries)
        return miss, angle, beside

    turn = np.pi / ANGLES
    coarse = np.array([best(turn * index) for index in range(ANGLES)])
    misses = coarse[:, 0]
    ridges = np.minimum(*(np.max([np.roll(misses, way * far) for far in range(1, 7)], axis=0) for way in (-1, 1)))
    found = []
    for index in np.flatnonzero((misses <= ndimage.minimum_filter1d(misses, 5, mode="wrap")) & (misses < 0.3)):
        _, angle, beside = coarse[index]
        miss, angle, beside = min(best(angle + turn * part, beside, [0.12]) for part in np.linspace(-0.6, 0.6, 7))
        if miss < MOST_MISS and miss + 0.001 < NOTCH * ridges[index]:
            normal = np.array([np.cos(angle), np.sin(angle), 0])
            found.append(Mirror(normal, (grid.corner + grid.step * centre) @ normal + grid.step * beside, miss))
    return sorted(found, key=lambda mirror: mirror.miss)[:MOST_MIRRORS]


def _edge_rays(grid: Grid, view: View, count: int) -> np.ndarray:
    """[rays, points, 3], in voxels: along the rays that graze the object."""
    camera, span = view.camera, np.array(grid.shape) * grid.step
    middle = depths(camera, grid.corner + span / 2 - view.target)
    along = middle + np.linalg.norm(span) * np.linspace(-0.5, 0.5, int(np.linalg.norm(grid.shape)))[:, None]
    directions = ray_directions(camera, edge_points(view, count))[:, None]
    return (camera.camera_to_world[:3, 3] + view.target + along * directions - grid.corner) / grid.step


@numba.njit(cache=True, fastmath=True)
def _miss(hull: np.ndarray, rays: np.ndarray, insides: np.ndarray, normal: np.ndarray, offset: float) -> float:
    total = 0.0
    for ray in range(len(rays)):
        reached = min(insides[ray, 0], 0.0)
        best = reached - WORST_MISS
        for index in range(rays.shape[1]):
            if min(insides[ray, index], reached) <= best:
                break
            x, y, z = rays[ray, index, 0], rays[ray, index, 1], rays[ray, index, 2]
            across = 2 * (x * normal[0] + y * normal[1] - offset)
            twin = value_at(hull, x - across * normal[0], y - across * normal[1], z)
            best = max(best, min(twin, insides[ray, index], reached))
        total += reached - best
    return total / len(rays)
