"""A surface for Gaussians, fused from their depth maps; and Gaussians for a surface."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy import ndimage

from mvrag.common import Rejected
from mvrag.reconstruction.gaussians import Gaussians
from mvrag.reconstruction.pictures import View, depths, half_width
from mvrag.reconstruction.splatting import render
from mvrag.reconstruction.volume import Grid, Surface, bounds
from mvrag.views import Camera

RINGS = {0: range(0, 360, 45), 45: range(20, 380, 90), -45: range(65, 425, 90), 89: [0], -89: [0]}
PICTURE_SIZE = 256
# In voxels: how far behind a depth map a point still counts as observed.
TRUNCATION = 4
# In voxels: overlapping discs thicken an outline by about this much.
INSET = 0.5


def surface_of(gaussians: Gaussians, like: Camera, resolution: int) -> Surface:
    if not len(gaussians):
        raise Rejected("the Gaussians are all transparent")
    cameras = [Camera(e, a, 1.2 * like.distance, like.fov) for e, azimuths in RINGS.items() for a in azimuths]
    pictures = render(gaussians, cameras, PICTURE_SIZE)
    # Depth times alpha, since straight depth cannot be interpolated across an outline.
    maps = [View(np.dstack([p[..., 3], p[..., 3] * p[..., 4]]), c) for p, c in zip(pictures, cameras, strict=True)]
    reach = half_width(cameras[0])
    grid = Grid.spanning(*bounds(partial(fuse, maps, reach / 10), reach), resolution)
    values = grid.sample(partial(fuse, maps, TRUNCATION * grid.step))
    return grid.surface(ndimage.gaussian_filter(values, 0.6))


def fuse(maps: Sequence[View], truncation: float, points: np.ndarray) -> np.ndarray:
    """The mean truncated distance over the views that observe a point. One that none observes is inside."""
    sums, counts = np.full(len(points), 1e-3 * truncation), np.full(len(points), 1e-3)
    for view in maps:
        alpha, depth = view.at(points).T
        behind = np.where(alpha > 0.5, depths(view.camera, points) - depth / alpha.clip(min=0.5), -truncation)
        observed = behind < truncation
        sums += observed * behind.clip(min=-truncation)
        counts += observed
    return sums / counts


def gaussians_of(surface: Surface, colours: np.ndarray) -> Gaussians:
    """A flat disc at each point, wide enough to meet its neighbours."""
    # A disc is the same from both sides, and the upper side avoids the pole of the formula below.
    x, y, z = (surface.normals * np.where(surface.normals[:, 2:] < 0, -1, 1)).T
    rotations = np.stack([1 + z, -y, x, np.zeros_like(z)], axis=1)
    positions = surface.points - INSET * surface.spacing * surface.normals
    scales = np.tile(surface.spacing * np.array([0.55, 0.55, 0.05]), (len(colours), 1))
    rotations = rotations / np.linalg.norm(rotations, axis=1, keepdims=True)
    return Gaussians(positions, np.full(len(colours), 0.95), scales, rotations, colours)
