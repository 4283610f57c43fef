"""The solid that the views' outlines bound, and moving generated views so that their outlines agree."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage
from scipy.optimize import least_squares

from mvrag.common import Rejected
from mvrag.reconstruction.pictures import View, half_width, pixel_indices, ray_directions
from mvrag.reconstruction.volume import NO_SOLID, Grid, Solid

# How far outside the object the picture's edge counts as being, as a share of its side.
FRAME_MARGIN = 0.04
RAYS_PER_VIEW = 64
SAMPLES_PER_RAY = 96
# A ray may seem to miss by this much, in half-widths of the picture, only because it is sampled.
SLACK = 1.2 / SAMPLES_PER_RAY
# How firmly each view's shift and zoom, and the shared perspective, are held at what the folder states.
STIFFNESS = 0.3
PERSPECTIVE_STIFFNESS = 0.02
# Diffusion models draw no more views. More come with true cameras, and aligning takes time as their cube.
MOST_ALIGNED_VIEWS = 8
# In voxels. Without it, a leaf thinner than a voxel slips between two layers of the grid.
GROWTH = 0.25
# A separate piece must add this share to the outlines.
LEAST_PIECE, MOST_PIECES = 0.004, 100


def outline_distance(view: View) -> View:
    """One channel: how far inside the outline a pixel is, in world units at the origin."""
    alpha = view.picture[..., 3]
    inside = alpha > 0.5
    pixels = np.where(inside, ndimage.distance_transform_edt(inside), -ndimage.distance_transform_edt(~inside))
    # Next to the outline, coverage places it more finely than the pixel grid does.
    pixels = np.where(abs(pixels) <= 1, alpha - 0.5, pixels - np.sign(pixels) / 2)
    # Lookups beyond the frame repeat its edge, which would draw an object that touches it out without end.
    frame = np.pad(np.zeros((len(alpha) - 2,) * 2, bool), 1, constant_values=True)
    pixels[frame] = pixels[frame].clip(max=-FRAME_MARGIN * len(alpha))
    distances = pixels * 2 * half_width(view.camera) / len(alpha)
    return replace(view, picture=distances[..., None].astype(np.float32))


def hull(outlines: Sequence[View], points: np.ndarray) -> np.ndarray:
    """Positive for points inside every outline."""
    return np.min([outline.at(points)[:, 0] for outline in outlines], axis=0)


class Hull:
    """The visual hull on a grid. Arrays of one value per voxel list only the voxels in or next to it."""

    def __init__(self, grid: Grid, views: Sequence[View], solid: Solid) -> None:
        self.exact = grid.sample(solid)
        distances = self.exact + GROWTH * grid.step
        if distances.max() <= 0:
            raise Rejected(NO_SOLID)
        self.grid, self.views, self.distances = grid, views, distances
        self.near = distances > -1.5 * grid.step
        self.points = grid.points[self.near.ravel()]
        self.inside = distances[self.near] > 0
        # Rays are pixels a little wider than a voxel, so that each one meets every layer of the grid.
        self.size = int(2 * min(half_width(view.camera) for view in views) / (1.3 * grid.step)) + 1
        self.rays = np.array([pixel_indices(v.camera, self.points - v.target, self.size) for v in views])

    def most_along(self, rays: np.ndarray, values: np.ndarray, among: np.ndarray) -> np.ndarray:
        """For each ray, the greatest value among the chosen voxels on it."""
        most = np.full(self.size**2, -np.inf)
        np.maximum.at(most, rays[among], values[among])
        return most

    def needed_range(self, axis: int, solid: np.ndarray) -> tuple[float, float]:
        """The stretch of an axis without which a solid would leave rays empty.

        Rays that converge or slope leave a ridge of hull beyond it, even over a flat face.
        """
        ends = []
        for values in (self.points[:, axis], -self.points[:, axis]):
            best = np.concatenate([self.most_along(rays, values, solid) for rays in self.rays])
            ends.append(np.quantile(best[np.isfinite(best)], 0.002))
        return ends[0], -ends[1]

    def without_floaters(self, values: np.ndarray) -> np.ndarray:
        """Fills sealed cavities, and drops each piece that adds next to nothing to the outlines of larger ones."""
        pieces, _ = ndimage.label(values > 0)
        sizes, owners = np.bincount(pieces.ravel()), pieces[self.near]
        covered, kept = np.zeros((len(self.rays), self.size**2), bool), list[int]()
        for piece in 1 + np.argsort(-sizes[1:])[:MOST_PIECES]:
            grown = covered.copy()
            np.put_along_axis(grown, self.rays[:, owners == piece], True, axis=1)
            if not kept or grown.sum() > (1 + LEAST_PIECE) * covered.sum():
                covered = grown
                kept.append(piece)
        solid = ndimage.binary_fill_holes(np.isin(pieces, kept))
        return np.where(solid == (pieces > 0), values, np.where(solid, self.grid.step, -self.grid.step))


def aligned(views: Sequence[View]) -> list[View]:
    """Shifts and zooms each view, and changes their perspective, until the hull reaches every outline.

    A diffusion model's cameras are only nominal, and the hull loses whatever one view puts elsewhere.
    Views that already agree stay as they are.
    """
    if len(views) > MOST_ALIGNED_VIEWS:
        return list(views)
    outlines = [outline_distance(view) for view in views]
    reach = half_width(views[0].camera)
    edges = [edge_points(view, RAYS_PER_VIEW) for view in views]
    along = np.linspace(-1.1, 1.1, SAMPLES_PER_RAY)[:, None, None] * reach

    def misses(changes: np.ndarray) -> np.ndarray:
        moved = adjusted(outlines, changes)
        gaps = []
        for outline, edge in zip(moved, edges, strict=True):
            camera = outline.camera
            origin = camera.camera_to_world[:3, 3] + outline.target
            points = origin + (camera.distance + along) * ray_directions(camera, edge)
            depth = hull([other for other in moved if other is not outline], points.reshape(-1, 3))
            gaps.append((-depth.reshape(SAMPLES_PER_RAY, -1).max(0) / reach - SLACK).clip(min=0))
        return np.concatenate([*gaps, STIFFNESS * changes[:-1], PERSPECTIVE_STIFFNESS * changes[-1:]])

    unchanged = np.zeros(3 * len(views) + 1)
    if misses(unchanged).mean() < SLACK / 50:
        return list(views)

    def slopes(changes: np.ndarray) -> np.ndarray:
        # Steps of about a pixel: the default ones would measure rounding error.
        here, step = misses(changes), 0.005
        return np.stack([(misses(changes + step * axis) - here) / step for axis in np.eye(len(changes))], axis=1)

    limits = np.append(np.full(3 * len(views), 0.25), 0.8)
    best = least_squares(misses, unchanged, slopes, (-limits, limits), loss="soft_l1", f_scale=0.02, max_nfev=8)
    return adjusted(views, best.x)


def adjusted(views: Sequence[View], changes: np.ndarray) -> list[View]:
    """`changes` holds (right, up, log zoom) for each view, then the log of a factor on their distance."""
    moved = []
    for view, (right, up, zoom) in zip(views, changes[:-1].reshape(-1, 3), strict=True):
        camera, reach = view.camera, half_width(view.camera)
        distance = camera.distance * np.exp(changes[-1])
        fov = 2 * np.degrees(np.arctan(reach * np.exp(zoom) / distance))
        target = reach * camera.camera_to_world[:3, :2] @ [right, up]
        moved.append(View(view.picture, replace(camera, distance=distance, fov=fov), target))
    return moved


def edge_points(view: View, count: int) -> np.ndarray:
    """[N, 2]: pixels spread along the outline, as (x, y) fractions of the picture."""
    inside = view.picture[..., 3] > 0.5
    edge = np.argwhere(inside & ~ndimage.binary_erosion(inside))[:, ::-1]
    return (edge[np.linspace(0, len(edge) - 1, count).astype(int)] + 0.5) / len(inside)
